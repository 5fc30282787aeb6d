/* The pool's logic, on host memory. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "tests/device/source.h"
#include "tests/support/harness.h"

#define MIB INT64_C(1048576)

/* A block whose first and last bytes equal `canary`. */
typedef struct Allocation {
  KmMemory memory;
  unsigned char *data;
  int64_t bytes;
  unsigned char canary;
} Allocation;

static KmStatus try_allocate(KmPool *pool, int64_t bytes, int canary, Allocation *block) {
  void *data;
  KM_TRY(km_pool_allocate(pool, bytes, &block->memory, &data));
  *block = (Allocation){block->memory, data, bytes, canary};
  block->data[0] = block->data[bytes - 1] = block->canary;
  return KM_OK;
}

static Allocation allocate_block(KmPool *pool, int64_t bytes) {
  Allocation block;
  ck_assert_int_eq(try_allocate(pool, bytes, (int)(bytes % 251), &block), KM_OK);
  return block;
}

/* Returns whether the canaries were intact. */
static bool free_block(Allocation *block) {
  const bool is_intact = !block->data || (block->data[0] == block->canary &&
                                          block->data[block->bytes - 1] == block->canary);
  km_memory_release(block->memory);
  *block = (Allocation){0};
  return is_intact;
}

static void check_no_leak(KmPool *pool) {
  km_pool_free_idle_memory(pool);
  const KmPoolStats stats = km_pool_get_stats(pool);
  ck_assert_int_eq(
      stats.live_blocks + stats.live_bytes + stats.reserved_bytes + source.allocated_bytes, 0);
  ck_assert_int_eq(stats.driver_allocations, stats.driver_frees);
}

/* The sizes are distributed evenly over the powers of two. */
static int64_t draw_size(uint64_t *seed, int bits) {
  return 1 + draw_integer(seed, INT64_C(2) << draw_integer(seed, bits));
}

static bool are_disjoint(const Allocation *a, const Allocation *b) {
  return !a->data || !b->data || a->data + a->bytes <= b->data || b->data + b->bytes <= a->data;
}

START_TEST(the_first_chunk_is_small_on_any_gpu) {
  KmPool *pool = create_test_pool();
  source.capacity = (_i ? 80 : 8) * 1024 * MIB;
  allocate_block(pool, 400);
  ck_assert_int_eq(source.allocated_bytes, 2 * MIB);
}

START_TEST(a_repeated_size_calls_the_source_once) {
  const int64_t sizes[] = {1, 2 * MIB, 2 * MIB + 1, 64 * MIB, 64 * MIB + 1, 1000 * MIB};
  KmPool *pool = create_test_pool();
  for (int i = 0; i < 1000; i++) {
    Allocation block = allocate_block(pool, sizes[_i]);
    free_block(&block);
  }
  ck_assert_int_eq(source.call_count, 1);
}

START_TEST(trim_frees_idle_chunks_and_keeps_live_blocks) {
  KmPool *pool = create_test_pool();
  Allocation before = allocate_block(pool, 1000), big = allocate_block(pool, 256 * MIB),
             after = allocate_block(pool, 3 * MIB);
  const int64_t allocated_bytes = source.allocated_bytes;
  free_block(&big);
  Allocation late = allocate_block(pool, 100);
  km_pool_free_idle_memory(pool);
  ck_assert_int_le(source.allocated_bytes, allocated_bytes - 256 * MIB);
  ck_assert(free_block(&before) && free_block(&after) && free_block(&late));
  check_no_leak(pool);
}

START_TEST(a_failed_chunk_allocation_is_retried_smaller) {
  KmPool *pool = create_test_pool();
  allocate_block(pool, 1024 * MIB);
  source.max_chunk_bytes = MIB;
  allocate_block(pool, MIB);
  ck_assert_int_eq(source.allocated_bytes, 1025 * MIB);
}

START_TEST(a_source_failure_frees_the_cache) {
  KmPool *pool = create_test_pool();
  source.capacity = 100 * MIB;
  Allocation blocks[9];
  for (int i = 0; i < 9; i++) blocks[i] = allocate_block(pool, 10 * MIB);
  for (int i = 0; i < 9; i++) free_block(&blocks[i]);
  allocate_block(pool, 95 * MIB);
  ck_assert_int_eq(try_allocate(pool, 10 * MIB, 0, blocks), KM_ERR_MEMORY);
  ck_assert_ptr_nonnull(
      strstr(km_get_pending_message(), "cannot allocate 10485760 bytes on GPU 0"));
  ck_assert_int_eq(try_allocate(pool, INT64_MAX, 0, blocks), KM_ERR_MEMORY);
}

START_TEST(the_pool_recovers_from_each_source_failure) {
  for (int n = 1, failure_count = 1; failure_count; n++) {
    KmPool *pool = create_test_pool();
    source.first_failing_call = n;
    source.failure_status = _i ? KM_ERR_DEVICE : KM_ERR_MEMORY;
    Allocation blocks[64] = {0};
    uint64_t seed = 1;
    failure_count = 0;
    for (int i = 0; i < 64; i++) {
      const int64_t bytes = draw_size(&seed, 28);
      const KmStatus status = try_allocate(pool, bytes, i, &blocks[i]);
      if (status == KM_OK) continue;
      ck_assert_int_eq(status, source.failure_status);
      ck_assert_int_eq(km_pool_get_stats(pool).live_blocks, i);
      failure_count++;
      source.first_failing_call = 0;
      blocks[i] = allocate_block(pool, bytes);
    }
    for (int i = 0; i < 64; i++) ck_assert(free_block(&blocks[i]));
    check_no_leak(pool);
  }
}

START_TEST(the_cap_is_enforced) {
  KmPool *pool = create_test_pool();
  Allocation a = allocate_block(pool, 40 * MIB), b = allocate_block(pool, 40 * MIB), c;
  km_pool_set_limit(pool, 50 * MIB);
  free_block(&a);
  ck_assert_int_le(source.allocated_bytes, 50 * MIB);
  ck_assert_int_eq(try_allocate(pool, 20 * MIB, 0, &c), KM_ERR_MEMORY);
  ck_assert_ptr_nonnull(strstr(km_get_pending_message(), "cap"));
  free_block(&b);
  allocate_block(pool, 50 * MIB);
}

START_TEST(with_the_pool_off_sizes_are_exact) {
  KmPool *pool = create_test_pool();
  Allocation old = allocate_block(pool, 100);
  km_pool_set_caching(pool, false);
  free_block(&old);
  Allocation exact = allocate_block(pool, 100);
  ck_assert_int_eq(source.allocated_bytes, 100);
  km_pool_set_caching(pool, true);
  free_block(&exact);
  ck_assert_int_eq(source.allocated_bytes, 0);
}

START_TEST(a_stale_release_does_nothing) {
  KmPool *pool = create_test_pool();
  Allocation first = allocate_block(pool, 1000);
  const KmMemory stale = first.memory;
  free_block(&first);
  const Allocation second = allocate_block(pool, 1000);
  km_memory_release(stale);
  const Allocation third = allocate_block(pool, 1000);
  ck_assert(km_memory_is_stale(stale) && !km_memory_is_stale(second.memory));
  ck_assert(are_disjoint(&second, &third));
}

START_TEST(live_blocks_never_overlap) {
  constexpr int BLOCK_COUNT = 48;
  KmPool *pool = create_test_pool();
  source.capacity = _i % 2 ? 300 * MIB : 0;
  Allocation blocks[BLOCK_COUNT] = {0};
  uint64_t seed = _i;
  for (int iteration = 0; iteration < 5000; iteration++) {
    Allocation *block = &blocks[draw_integer(&seed, BLOCK_COUNT)];
    ck_assert(free_block(block));
    if (draw_integer(&seed, 300) == 0) km_pool_free_idle_memory(pool);
    if (draw_integer(&seed, 300) == 0) km_pool_set_caching(pool, draw_integer(&seed, 4));
    try_allocate(pool, draw_size(&seed, 28), iteration, block);
    int64_t live = 0;
    bool is_valid = (uintptr_t)block->data % 256 == 0;
    for (const Allocation *other = blocks; other < blocks + BLOCK_COUNT; other++) {
      live += other->bytes;
      is_valid &= other == block || are_disjoint(block, other);
    }
    const KmPoolStats stats = km_pool_get_stats(pool);
    ck_assert(is_valid && stats.live_bytes == live &&
              stats.reserved_bytes == source.allocated_bytes);
  }
  for (int i = 0; i < BLOCK_COUNT; i++) ck_assert(free_block(&blocks[i]));
  check_no_leak(pool);
}

/* The benchmark's pattern, and then the same with a new size for every allocation. */
START_TEST(reserved_stays_near_the_peak_of_live_bytes) {
  KmPool *pool = create_test_pool();
  const bool has_fixed_sizes = _i < 8;
  uint64_t seed = _i;
  Allocation blocks[256] = {0};
  int64_t sizes[256] = {0};
  for (int iteration = 0; iteration < 1 << 17; iteration++) {
    const int64_t slot = draw_integer(&seed, 256), r = 1 + draw_integer(&seed, 10),
                  c = 1 + draw_integer(&seed, 10);
    if (!has_fixed_sizes || !sizes[slot])
      sizes[slot] = 4 * (16 * r * r) * (16 * c * c + (has_fixed_sizes ? 0 : slot));
    if (blocks[slot].data) {
      km_memory_release(blocks[slot].memory);
      blocks[slot].data = nullptr;
    } else if (km_pool_allocate(pool, sizes[slot], &blocks[slot].memory,
                                (void **)&blocks[slot].data)) {
      ck_abort();
    }
  }
  const KmPoolStats stats = km_pool_get_stats(pool);
  ck_assert_double_le((double)stats.peak_reserved_bytes / (double)stats.peak_live_bytes,
                      has_fixed_sizes ? 1.4 : 1.8);
}

START_TEST(a_growing_matrix_does_not_accumulate_chunks) {
  KmPool *pool = create_test_pool();
  Allocation block = {0};
  for (int64_t bytes = MIB; bytes <= 500 * MIB; bytes += MIB) {
    const Allocation larger = allocate_block(pool, bytes);
    free_block(&block);
    block = larger;
  }
  const KmPoolStats stats = km_pool_get_stats(pool);
  ck_assert_int_le(stats.peak_reserved_bytes, 2 * stats.peak_live_bytes + 64 * MIB);
}

START_TEST(small_blocks_are_split_from_an_idle_cache) {
  KmPool *pool = create_test_pool();
  Allocation blocks[32];
  for (int i = 0; i < 32; i++) blocks[i] = allocate_block(pool, 64 * MIB);
  for (int i = 0; i < 32; i++) free_block(&blocks[i]);
  for (int i = 0; i < 32 * 16; i++) allocate_block(pool, 4 * MIB);
  const KmPoolStats stats = km_pool_get_stats(pool);
  ck_assert_double_le((double)stats.reserved_bytes / (double)stats.live_bytes, 1.4);
}

START_TEST(oversized_blocks_shrink_on_a_full_gpu) {
  KmPool *pool = create_test_pool();
  source.capacity = 2048 * MIB;
  Allocation blocks[32];
  for (int i = 0; i < 32; i++) blocks[i] = allocate_block(pool, 64 * MIB);
  for (int i = 0; i < 16; i++) free_block(&blocks[i]);
  for (int i = 0; i < 15 * 16; i++) allocate_block(pool, 4 * MIB);
  ck_assert_int_eq(km_pool_get_stats(pool).live_bytes, source.capacity - 64 * MIB);
}

START_TEST(a_graph_retains_its_blocks) {
  KmPool *pool = create_test_pool();
  Allocation outer = allocate_block(pool, 5000);
  const void *outer_data = outer.data;
  KmGraphAllocations allocations;
  km_open_graph_allocations(&allocations, pool);
  ck_assert_int_eq(km_retain_for_graph(&allocations, outer.memory), KM_OK);
  KmMemory memory;
  void *first, *second;
  ck_assert_int_eq(km_allocate_for_graph(&allocations, 5000, &memory, &first), KM_OK);
  km_memory_release(memory);
  free_block(&outer);
  ck_assert_int_eq(km_allocate_for_graph(&allocations, 4000, &memory, &second), KM_OK);
  ck_assert_ptr_eq(first, second);
  km_close_graph_allocations(&allocations);
  km_memory_release(memory);
  km_pool_free_idle_memory(pool);
  Allocation other = allocate_block(pool, 5000);
  ck_assert(other.data != first && other.data != outer_data);
  free_block(&other);
  km_release_graph_allocations(&allocations);
  check_no_leak(pool);
}

static void *allocate_repeatedly(void *pool) {
  Allocation blocks[8] = {0};
  uint64_t seed = (uintptr_t)blocks;
  bool is_valid = true;
  for (int iteration = 0; iteration < 20000; iteration++) {
    Allocation *block = &blocks[draw_integer(&seed, 8)];
    is_valid &= free_block(block);
    is_valid &=
        try_allocate(pool, draw_size(&seed, 19), (int)draw_integer(&seed, 256), block) == KM_OK;
  }
  for (int i = 0; i < 8; i++) is_valid &= free_block(&blocks[i]);
  return is_valid ? pool : nullptr;
}

START_TEST(threads_share_a_pool_across_forks) {
  KmPool *pool = create_test_pool();
  Allocation inherited = allocate_block(pool, 1000);
  pthread_t threads[16];
  for (int i = 0; i < 16; i++) pthread_create(&threads[i], nullptr, allocate_repeatedly, pool);
  for (int i = 0; i < 8; i++) {
    const pid_t child = fork();
    if (child == 0) _exit(!free_block(&inherited));
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
  }
  for (int i = 0; i < 16; i++) {
    void *is_valid;
    pthread_join(threads[i], &is_valid);
    ck_assert_ptr_nonnull(is_valid);
  }
  free_block(&inherited);
  check_no_leak(pool);
}

/* The second thread revokes the lock's bias, here while the first is using the pool. */
START_TEST(the_lock_bias_is_revoked_safely) {
  for (int round = 0; round < 20; round++) {
    KmPool *pool = create_test_pool();
    Allocation first = allocate_block(pool, 1);
    pthread_t second;
    pthread_create(&second, nullptr, allocate_repeatedly, pool);
    void *is_valid = allocate_repeatedly(pool), *is_second_valid;
    pthread_join(second, &is_second_valid);
    ck_assert(is_valid && is_second_valid && free_block(&first));
    check_no_leak(pool);
  }
}

void add_tests(TCase *tests) {
  add_pending_free_tests(tests);
  add_graph_allocation_tests(tests);
  add_recording_tests(tests);
  tcase_add_loop_test(tests, the_first_chunk_is_small_on_any_gpu, 0, 2);
  tcase_add_loop_test(tests, a_repeated_size_calls_the_source_once, 0, 6);
  tcase_add_test(tests, trim_frees_idle_chunks_and_keeps_live_blocks);
  tcase_add_test(tests, a_failed_chunk_allocation_is_retried_smaller);
  tcase_add_test(tests, a_source_failure_frees_the_cache);
  tcase_add_loop_test(tests, the_pool_recovers_from_each_source_failure, 0, 2);
  tcase_add_test(tests, the_cap_is_enforced);
  tcase_add_test(tests, with_the_pool_off_sizes_are_exact);
  tcase_add_test(tests, a_stale_release_does_nothing);
  tcase_add_loop_test(tests, live_blocks_never_overlap, 0, 6);
  tcase_add_loop_test(tests, reserved_stays_near_the_peak_of_live_bytes, 0, 12);
  tcase_add_test(tests, a_growing_matrix_does_not_accumulate_chunks);
  tcase_add_test(tests, small_blocks_are_split_from_an_idle_cache);
  tcase_add_test(tests, oversized_blocks_shrink_on_a_full_gpu);
  tcase_add_test(tests, a_graph_retains_its_blocks);
  tcase_add_test(tests, the_lock_bias_is_revoked_safely);
  tcase_add_test(tests, threads_share_a_pool_across_forks);
}
