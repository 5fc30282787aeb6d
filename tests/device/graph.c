/* Record and replay. */
#include "tests/device/support.h"

typedef struct Work {
  KmCuMatrix x, y;
  int call_count, call_index;
} Work;

static Work make_work(double x) {
  return (Work){make_filled_matrix(30, 40, x), make_filled_matrix(30, 40, 0)};
}

static void free_work(Work *w) {
  km_cu_matrix_free(&w->x);
  km_cu_matrix_free(&w->y);
}

/* y += 2x, through temporaries. */
static void add_doubled_input(void *user) {
  Work *w = user;
  w->call_count++;
  for (int i = 0; i < 2; i++) {
    KmCuMatrix temporary = {0};
    km_cu_matrix_resize(&temporary, 40, 30, KM_SET_ZERO);
    km_cu_matrix_add_mat(&temporary, 1, &w->x, KM_TRANS);
    km_cu_matrix_add_mat(&w->y, 1, &temporary, KM_TRANS);
    km_cu_matrix_free(&temporary);
  }
}

START_TEST(a_replay_repeats_the_work_on_new_inputs) {
  Work w = make_work(1);
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, add_doubled_input, &w));
  ck_assert(is_filled_with(&w.y, 2));
  km_cu_matrix_set(&w.x, 10);
  ck_ok(km_graph_replay(&graph));
  ck_ok(km_graph_replay(&graph));
  km_graph_free(&graph);
  ck_assert(is_filled_with(&w.y, 42));
  ck_assert_int_eq(w.call_count, 1);
  ck_fails(km_graph_replay(&graph), KM_ERR_ARGUMENT, "no recording");
  km_graph_free(&graph);
  km_graph_free(nullptr);
  free_work(&w);
}

/* The first product of a recording creates its cuBLAS handle. */
static void multiply_by_transpose(void *user) {
  Work *w = user;
  km_cu_matrix_resize(&w->y, 30, 30, KM_UNDEFINED);
  km_cu_matrix_add_mat_mat(&w->y, 1, &w->x, KM_NO_TRANS, &w->x, KM_TRANS, 0);
}

START_TEST(products_and_resizes_are_recorded) {
  Work w = make_work(1);
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, multiply_by_transpose, &w));
  km_cu_matrix_set(&w.x, 2);
  ck_ok(km_graph_replay(&graph));
  ck_assert(w.y.cols == 30 && is_filled_with(&w.y, 160));
  km_graph_free(&graph);
  free_work(&w);
}

START_TEST(a_graph_keeps_the_memory_that_it_uses) {
  ck_ok(km_pool_enable(_i));
  Work w = make_work(1);
  KmCuMatrix unrelated = make_filled_matrix(4096, 4096, 0), others[8];
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, add_doubled_input, &w));
  km_cu_matrix_free(&unrelated);
  ck_ok(km_pool_trim());
  ck_assert_int_le(get_pool_stats().reserved_bytes, 2 * MIB);
  for (int i = 0; i < 8; i++) others[i] = make_filled_matrix(30, 40, 5);
  ck_ok(km_graph_replay(&graph));
  ck_assert(is_filled_with(&w.y, 4));
  ck_assert_int_eq(w.call_count, 1);
  for (int i = 0; i < 8; i++) {
    ck_assert(is_filled_with(&others[i], 5));
    km_cu_matrix_free(&others[i]);
  }
  free_work(&w);
  km_graph_free(&graph);
  ck_ok(km_pool_enable(true));
  ck_ok(km_pool_trim());
  ck_assert_int_eq(get_pool_stats().reserved_bytes, 0);
}

static void make_invalid_call(void *user) {
  Work *w = user;
  KmGraph inner = {0};
  KmRng rng = km_rng(1);
  float values[30 * 40] = {0};
  const KmMatrix host = km_matrix_wrap(values, KM_F32, 30, 40, 40);
  switch (w->call_index) {
    case 0: km_cu_matrix_add_mat(&w->y, 1, &w->x, KM_TRANS); break;
    case 1: km_graph_record(&inner, add_doubled_input, w); break;
    case 2: km_cu_matrix_sum(&w->x); break;
    case 3: km_cu_matrix_get(&w->x, 0, 0); break;
    case 4: km_cu_matrix_copy_from_host(&w->x, &host, KM_NO_TRANS); break;
    case 5: km_cu_matrix_set_randn(&w->y, &rng); break;
    default: km_device_synchronize();
  }
  km_cu_matrix_set(&w->y, 0);
}

START_TEST(a_failure_in_the_body_keeps_the_old_recording) {
  Work w = make_work(1);
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, add_doubled_input, &w));
  ck_assert_int_eq(km_graph_record(&graph, nullptr, &w), KM_ERR_ARGUMENT); /* stays in km_error() */
  w.call_index = _i;
  ck_fails(km_graph_record(&graph, make_invalid_call, &w), _i ? KM_ERR_UNSUPPORTED : KM_ERR_SHAPE,
           _i ? "cannot be recorded" : "km_cu_matrix_add_mat");
  km_cu_matrix_set(&w.y, 1);
  ck_ok(km_graph_replay(&graph));
  ck_assert(is_filled_with(&w.y, 3));
  ck_ok(km_graph_record(&graph, add_doubled_input, &w));
  ck_assert(is_filled_with(&w.y, 5));
  km_graph_free(&graph);
  free_work(&w);
}

typedef struct Gather {
  KmCuMatrix src, dst;
  KmCuArray indexes;
} Gather;

static void gather_next_rows(void *user) {
  Gather *g = user;
  km_cu_array_add(&g->indexes, 1);
  km_cu_matrix_copy_rows(&g->dst, &g->src, &g->indexes);
}

START_TEST(a_replay_reports_a_bad_index) {
  Gather g = {make_filled_matrix(3, 4, 1), make_filled_matrix(2, 4, 0)};
  ck_ok(km_cu_array_resize(&g.indexes, 2, KM_SET_ZERO));
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, gather_next_rows, &g));
  ck_ok(km_graph_replay(&graph));
  ck_ok(km_error());
  km_graph_replay(&graph);
  ck_fails(km_error(), KM_ERR_RANGE, "");
  km_graph_free(&graph);
  km_cu_array_free(&g.indexes);
  km_cu_matrix_free(&g.src);
  km_cu_matrix_free(&g.dst);
}

static void do_nothing(void *user) { (void)user; }

START_TEST(an_empty_body_and_profiling_succeed) {
  Work w = make_work(1);
  KmGraph graph = {0};
  ck_fails(km_graph_record(nullptr, do_nothing, nullptr), KM_ERR_ARGUMENT, "null");
  ck_ok(km_graph_record(&graph, do_nothing, nullptr));
  ck_ok(km_graph_replay(&graph));
  km_profile_enable(true);
  km_graph_record(&graph, add_doubled_input, &w);
  km_graph_replay(&graph);
  km_profile_enable(false);
  km_profile_reset();
  ck_ok(km_error());
  ck_assert(is_filled_with(&w.y, 4));
  km_graph_free(&graph);
  free_work(&w);
}

/* Half of the threads record, while the others compute, wait and trim. */
static void *record_or_compute(void *number) {
  const int thread_index = *(int *)number;
  Work w = make_work(thread_index);
  KmGraph graph = {0};
  bool is_correct = true;
  for (int round = 1; round <= 20; round++) {
    if (thread_index % 2) {
      km_graph_record(&graph, add_doubled_input, &w);
      km_graph_replay(&graph);
    } else {
      KmCuMatrix large = make_filled_matrix(1000, 100 * round, 0);
      add_doubled_input(&w);
      add_doubled_input(&w);
      km_cu_matrix_free(&large);
      km_device_synchronize();
      km_pool_trim();
    }
    is_correct &= is_filled_with(&w.y, 4 * thread_index * round);
  }
  km_graph_free(&graph);
  free_work(&w);
  if (km_error() != KM_OK) fprintf(stderr, "%s\n", km_first_error_message());
  return is_correct && km_error() == KM_OK ? number : nullptr;
}

START_TEST(other_threads_are_not_recorded) { run_threads(6, record_or_compute); }

void add_graph_tests(TCase *tests) {
  tcase_add_test(tests, a_replay_repeats_the_work_on_new_inputs);
  tcase_add_test(tests, products_and_resizes_are_recorded);
  tcase_add_loop_test(tests, a_failure_in_the_body_keeps_the_old_recording, 0, 7);
  tcase_add_test(tests, a_replay_reports_a_bad_index);
  tcase_add_test(tests, an_empty_body_and_profiling_succeed);
  tcase_add_test(tests, other_threads_are_not_recorded);
  if (on_gpu()) tcase_add_loop_test(tests, a_graph_keeps_the_memory_that_it_uses, 0, 2);
}
