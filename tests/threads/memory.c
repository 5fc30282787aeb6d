/* Calls under an address-space limit (ulimit -v) succeed or return KM_ERR_MEMORY. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/threads/threads.h"

static void limit_address_space(rlim_t free_mebibytes) {
  FILE *file = fopen("/proc/self/statm", "r");
  ck_assert_ptr_nonnull(file);
  char text[128];
  ck_assert_ptr_nonnull(fgets(text, sizeof text, file));
  fclose(file);
  struct rlimit limit;
  ck_assert_int_eq(getrlimit(RLIMIT_AS, &limit), 0);
  limit.rlim_cur = strtoull(text, nullptr, 10) * sysconf(_SC_PAGESIZE) + (free_mebibytes << 20);
  ck_assert_int_eq(setrlimit(RLIMIT_AS, &limit), 0);
}

START_TEST(missing_blas_buffer_is_an_error) {
  KmMatrix a = create_random_matrix(TILED_ORDER, TILED_ORDER, KM_F32, 1);
  KmMatrix z = create_random_matrix(8, 8, KM_C64, 2), w = create_random_matrix(8, 8, KM_C64, 3);
  KmMatrix dst = create_random_matrix(TILED_ORDER, TILED_ORDER, KM_F32, 4), original = {};
  KmVector values = {};
  ck_ok(km_matrix_assign(&original, &dst, KM_NO_TRANS));
  ck_ok(km_vector_resize(&values, TILED_ORDER, KM_SET_ZERO));
  km_set_num_threads(4);
  limit_address_space(100);
  ck_fails(km_matrix_add_mat_mat(&dst, 1, &a, KM_NO_TRANS, &a, KM_TRANS, 0), KM_ERR_MEMORY, "BLAS");
  ck_fails(km_matrix_add_mat_mat(&w, 1, &z, KM_NO_TRANS, &z, KM_TRANS, 0), KM_ERR_MEMORY, "BLAS");
  ck_fails(km_matrix_sym_add_mat2(&dst, 1, &a, KM_NO_TRANS, 0), KM_ERR_MEMORY, "BLAS");
  ck_fails(km_matrix_invert(&dst, &a, nullptr, nullptr), KM_ERR_MEMORY, "BLAS");
  ck_fails(km_matrix_svd(&a, &values, &dst, nullptr), KM_ERR_MEMORY, "BLAS");
  ck_assert(have_same_bits(&dst, &original));

  /* One buffer suffices for any thread count. */
  limit_address_space(150);
  ck_ok(run_checked_product());
  ck_ok(km_matrix_invert(&dst, &a, nullptr, nullptr));
}
END_TEST

START_TEST(thread_creation_failure_is_tolerated) {
  km_set_num_threads(1);
  ck_ok(run_checked_product());
  KmMatrix matrix = {};
  ck_ok(km_matrix_resize(&matrix, 2000, 2000, KM_SET_ZERO));
  km_set_num_threads(64);
  limit_address_space(_i ? 20 : 3);
  ck_ok(run_checked_product());
  ck_ok(km_matrix_set(&matrix, 2));
  ck_assert_double_eq(km_matrix_sum(&matrix), 2.0 * 2000 * 2000);
}
END_TEST

void add_memory_tests(TCase *tests) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  const bool is_sanitized = true; /* its runtime aborts when mmap fails */
#else
  const bool is_sanitized = false;
#endif
  if (is_sanitized) return;
  tcase_add_test(tests, missing_blas_buffer_is_an_error);
  tcase_add_loop_test(tests, thread_creation_failure_is_tolerated, 0, 2);
}
