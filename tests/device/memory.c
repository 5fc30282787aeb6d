/* The pool through the public API. pool.c tests its logic. */
#include "tests/device/support.h"

static int64_t get_free_bytes(void) {
  int64_t bytes;
  ck_ok(km_device_memory(&bytes, nullptr));
  return bytes;
}

START_TEST(the_first_matrix_reserves_one_small_chunk) {
  KmCuMatrix m = make_filled_matrix(8, 8, 1);
  const KmPoolStats stats = get_pool_stats();
  ck_assert_int_eq(stats.live_bytes, on_gpu() ? 256 : 0);
  ck_assert_int_eq(stats.reserved_bytes, on_gpu() ? 2 * MIB : 0);
  km_cu_matrix_free(&m);
}

START_TEST(trim_returns_memory_to_the_driver) {
  KmCuMatrix before = make_filled_matrix(100, 100, 1), big = make_filled_matrix(8192, 8192, 2),
             after = make_filled_matrix(999, 99, 3);
  const int64_t initial_free_bytes = get_free_bytes();
  km_cu_matrix_free(&big);
  ck_ok(km_pool_trim());
  ck_assert_int_ge(get_free_bytes() - initial_free_bytes, 256 * MIB);
  ck_assert(is_filled_with(&before, 1) && is_filled_with(&after, 3));
  km_cu_matrix_free(&before);
  km_cu_matrix_free(&after);
}

START_TEST(a_failed_resize_keeps_the_matrix) {
  KmCuMatrix m = make_filled_matrix(10, 10, 7);
  ck_fails(km_cu_matrix_resize(&m, 1 << 20, 1 << 20, KM_UNDEFINED), KM_ERR_MEMORY,
           "cannot allocate");
  ck_ok(km_pool_set_cap(16 * MIB));
  ck_fails(km_cu_matrix_resize(&m, 4096, 4096, KM_COPY_DATA), KM_ERR_MEMORY, "cap");
  ck_ok(km_pool_set_cap(0));
  ck_assert(m.rows == 10 && is_filled_with(&m, 7));
  ck_ok(km_cu_matrix_resize(&m, 4096, 4096, KM_COPY_DATA));
  ck_assert_double_eq(km_cu_matrix_sum(&m), 700);
  km_cu_matrix_free(&m);
}

START_TEST(the_pool_can_be_switched_off) {
  ck_ok(km_pool_enable(false));
  const int64_t reserved = get_pool_stats().reserved_bytes;
  KmCuMatrix m = make_filled_matrix(5, 5, 1);
  ck_assert_int_eq(get_pool_stats().reserved_bytes, reserved + 100);
  km_cu_matrix_free(&m);
  ck_assert_int_eq(get_pool_stats().reserved_bytes, reserved);
  ck_ok(km_pool_enable(true));
}

START_TEST(a_stale_copy_cannot_free_a_new_owner) {
  KmCuMatrix first = make_filled_matrix(9, 9, 1), copy = first;
  km_cu_matrix_free(&first);
  KmCuMatrix second = make_filled_matrix(9, 9, 2);
  km_cu_matrix_free(&copy);
  KmCuMatrix third = make_filled_matrix(9, 9, 3);
  ck_assert(is_filled_with(&second, 2) && is_filled_with(&third, 3));
  km_cu_matrix_free(&second);
  km_cu_matrix_free(&third);
}

/* Each block is freed with work still queued on it, while other threads request the same sizes. */
static void *fill_and_free(void *number) {
  const int thread_index = *(int *)number;
  bool is_correct = true;
  for (int round = 0; round < 12; round++) {
    KmCuMatrix temporary = make_filled_matrix(256 << round % 3, 256, -1);
    for (int i = 0; i < 4; i++) km_cu_matrix_scale(&temporary, 2);
    km_cu_matrix_free(&temporary);
    KmCuMatrix m = make_filled_matrix(256 << (round + thread_index) % 3, 256, thread_index);
    km_cu_matrix_add(&m, round);
    if (round == thread_index) km_pool_trim();
    is_correct &= is_filled_with(&m, thread_index + round);
    km_cu_matrix_free(&m);
  }
  return is_correct && km_error() == KM_OK ? number : nullptr;
}

START_TEST(threads_need_no_set_up) {
  run_threads(16, fill_and_free);
  ck_assert_int_eq(get_pool_stats().live_blocks, 0);
}

void add_memory_tests(TCase *tests) {
  tcase_add_test(tests, the_first_matrix_reserves_one_small_chunk);
  tcase_add_test(tests, a_stale_copy_cannot_free_a_new_owner);
  tcase_add_test(tests, threads_need_no_set_up);
  if (!on_gpu()) return;
  tcase_add_test(tests, trim_returns_memory_to_the_driver);
  tcase_add_test(tests, a_failed_resize_keeps_the_matrix);
  tcase_add_test(tests, the_pool_can_be_switched_off);
}
