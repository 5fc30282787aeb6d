/* Random calls from many threads, with allocations failing, against a model. SOAK_SEED, SOAK_STEPS
 * (for each thread and round), SOAK_THREADS and SOAK_CASE change the run. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/stress/heap.h"
#include "tests/stress/soak/model.h"

constexpr int ROUNDS = 3;

static int64_t read_setting(const char *name, int64_t default_value) {
  const char *text = getenv(name);
  return text ? strtoll(text, nullptr, 10) : default_value;
}

static void *run_worker(void *context) {
  Worker *w = context;
  for (int i = 0; i < 2 * SLOT_COUNT; i++)
    w->slot[i % 2][i / 2] = make_model_matrix(i % 2, i / SLOT_COUNT, 0, 0);
  for (const int64_t steps = read_setting("SOAK_STEPS", on_gpu() ? 150 : 1000);
       w->steps < steps && !w->first_failure[0]; w->steps++) {
    w->is_cu = draw_below(w, on_gpu() ? 4 : 2);
    w->overlap = false;
    (draw_below(w, 3) ? run_compute_step : run_storage_step)(w);
  }
  w->step = "the end";
  for (int i = 0; i < 2 * SLOT_COUNT; i++) {
    verify_matrix(w, &w->slot[i % 2][i / 2]);
    free_model_matrix(&w->slot[i % 2][i / 2]);
  }
  km_cu_queue_free(&w->queue);
  return nullptr;
}

static ModelMatrix make_random_matrix(Worker *w, bool is_cu, KmDtype dtype, int64_t rows,
                                      int64_t cols) {
  ModelMatrix result = make_model_matrix(is_cu, dtype, rows, cols);
  ck_ok(CALL_API(is_cu, matrix_resize, as_argument(&result.object), rows, cols, KM_UNDEFINED));
  fill_random(w, &result);
  return result;
}

static void verify_and_free(Worker *w, ModelMatrix *shared) {
  verify_matrix(w, shared);
  free_model_matrix(shared);
}

static void run_round(SharedState *shared_state, int threads, uint64_t seed) {
  Worker main_worker = {shared_state, km_rng(seed), .number = -1, .step = "shared objects"};
  for (int is_cu = 0; is_cu < 2; is_cu++) {
    shared_state->handoff[is_cu] = make_random_matrix(&main_worker, is_cu, KM_F32, 3, 4);
    for (int d = 0; d < COUNT_OF(SOAK_DTYPES); d++) {
      const KmDtype dtype = SOAK_DTYPES[d];
      shared_state->constant[is_cu][dtype] =
          make_random_matrix(&main_worker, is_cu, dtype, MAX_DIMENSION, MAX_DIMENSION);
      shared_state->partitioned[is_cu][dtype] =
          make_random_matrix(&main_worker, is_cu, dtype, 37, (int64_t)threads * COLS_PER_THREAD);
    }
  }
  static Worker workers[MAX_THREADS];
  pthread_t ids[MAX_THREADS];
  for (int i = 0; i < threads; i++) {
    workers[i] = (Worker){shared_state, km_rng_stream(seed, i + 1), .number = i};
    ck_assert_int_eq(pthread_create(&ids[i], nullptr, run_worker, &workers[i]), 0);
  }
  int failure_count = 0;
  for (int i = 0; i < threads; i++) {
    pthread_join(ids[i], nullptr);
    if (workers[i].first_failure[0])
      failure_count++, fprintf(stderr, "FAIL %s\n", workers[i].first_failure);
    main_worker.steps += workers[i].steps;
    main_worker.success_count += workers[i].success_count;
    main_worker.out_of_memory_count += workers[i].out_of_memory_count;
  }
  ck_assert_msg(failure_count == 0, "%d threads failed with seed %" PRIu64, failure_count, seed);
  ck_ok(km_cu_queue_wait_event(&shared_state->handoff_event));
  km_cu_event_free(&shared_state->handoff_event);
  for (int is_cu = 0; is_cu < 2; is_cu++) {
    verify_and_free(&main_worker, &shared_state->handoff[is_cu]);
    for (int d = 0; d < COUNT_OF(SOAK_DTYPES); d++) {
      const KmDtype dtype = SOAK_DTYPES[d];
      verify_and_free(&main_worker, &shared_state->constant[is_cu][dtype]);
      verify_and_free(&main_worker, &shared_state->partitioned[is_cu][dtype]);
    }
  }
  ck_assert_msg(!main_worker.first_failure[0], "seed %" PRIu64 ", %s", seed,
                main_worker.first_failure);
  printf("seed %" PRIu64 ": %" PRId64 " steps, %" PRId64 " out of memory\n", seed,
         main_worker.steps, main_worker.out_of_memory_count);
  fflush(stdout);
  ck_assert_int_gt(main_worker.success_count, main_worker.steps / 3);
  if (shared_state->host_failures || shared_state->pool_failures)
    ck_assert_int_gt(main_worker.out_of_memory_count, 0);
}

/* Case 0 has no failures, 1 has the host's, and 2, for a GPU, the pool's. */
START_TEST(many_threads_match_the_model) {
  const int threads = read_setting("SOAK_THREADS", 8);
  ck_assert(threads >= 1 && threads <= MAX_THREADS);
  install_heap_hooks();
  preallocate_block_records(64 * threads);
  const int64_t live_count = count_live_allocations();
  KmPoolStats before, after;
  ck_ok(km_pool_stats(&before));
  for (int round = 0; round < ROUNDS; round++) {
    SharedState shared_state = {.lock = PTHREAD_MUTEX_INITIALIZER, _i == 1, _i == 2};
    km_profile_enable(round == 1);
    run_round(&shared_state, threads, read_setting("SOAK_SEED", 1) + round);
    ck_ok(km_pool_stats(&after));
    ck_assert_int_eq(after.live_blocks, before.live_blocks);
    ck_assert_int_eq(after.live_bytes, before.live_bytes);
    /* Each thread's objects come to under 16 MiB. */
    ck_assert_int_le(after.reserved_bytes, before.reserved_bytes + (threads + 4) * (16LL << 20));
    /* Records of imports are kept. So are allocations of CUDA's runtime, which is linked in. */
    ck_assert_int_le(count_live_allocations(), live_count + (on_gpu() ? 400 : threads));
  }
  ck_ok(km_pool_trim());
  ck_ok(km_pool_stats(&after));
  ck_assert_int_le(after.reserved_bytes, before.reserved_bytes);
}
END_TEST

void add_tests(TCase *tests) {
  const int only = read_setting("SOAK_CASE", -1);
  tcase_add_loop_test(tests, many_threads_match_the_model, only < 0 ? 0 : only,
                      only < 0 ? 2 + on_gpu() : only + 1);
}
