/* KM_SUM, and ranges with no operand. */
#include "tests/kernel/tests.h"

KM_KERNEL(compute_moments,
          (KM_IN(real, x), KM_SUM(real, first), KM_SUM(double, second), KM_SUM(int, positive)), {
            first = x;
            second = (double)x * x;
            positive = x > 0;
          });

START_TEST(sums_match_and_repeat) {
  static const int64_t shapes[][2] = {{0, 40}, {1, 1}, {33, 39}, {2, 70001}, {4000, 300}};
  const int64_t rows = shapes[_i / 2][0], cols = shapes[_i / 2][1];
  KmCuMatrix parent = create_matrix(_i % 2 ? KM_F64 : KM_F32, rows, cols + _i % 3);
  KmCuMatrix x = km_cu_matrix_col_range(&parent, _i % 3, cols);
  KmRng rng = km_rng(_i);
  ck_ok(km_cu_matrix_set_randn(&parent, &rng));
  KmMatrix host = download_as_f64(&x);
  long double expected[2] = {0};
  int64_t expected_count = 0;
  /* Sums in chunks, because a sequential long double sum would be less accurate than the kernel. */
  for (int64_t start = 0; start < rows * cols; start += 1000) {
    long double chunk_sums[2] = {0};
    for (int64_t i = start; i < rows * cols && i < start + 1000; i++) {
      const long double value = ((double *)host.data)[i];
      chunk_sums[0] += value;
      chunk_sums[1] += value * value;
      expected_count += value > 0;
    }
    for (int i = 0; i < 2; i++) expected[i] += chunk_sums[i];
  }
  double actual[3][2];
  for (int pass = 0; pass < 3; pass++) {
    int64_t count = -1;
    km_set_num_threads(pass + 1);
    ck_ok(KM_CALL(compute_moments, &x, &actual[pass][0], &actual[pass][1], &count));
    ck_assert_int_eq(count, expected_count);
    ck_assert_mem_eq(actual[pass], actual[0], sizeof actual[0]);
  }
  km_set_num_threads(0);
  for (int i = 0; i < 2; i++) ck_assert(fabsl(actual[0][i] - expected[i]) <= 1e-15 * expected[1]);

  KmCuVector first = create_vector(KM_F32, 1);
  KmCuArray count = create_array(KM_I64, 1);
  ck_ok(km_cu_array_set(&count, -1));
  ck_ok(KM_CALL(compute_moments, &x, &first, &actual[1][1], &count));
  ck_assert_float_eq(km_cu_vector_get(&first, 0), (float)actual[0][0]);
  ck_assert_double_eq(actual[1][1], actual[0][1]);
  ck_assert_int_eq(km_cu_array_get(&count, 0), expected_count);
  km_cu_vector_free(&first);
  km_cu_array_free(&count);
  km_matrix_free(&host);
  km_cu_matrix_free(&parent);
}
END_TEST

KM_KERNEL(sum_constant, (KM_ROWS, KM_COLS, KM_VALUE(double, x), KM_SUM(double, total)),
          { total = x; });

START_TEST(error_does_not_grow) {
  double total;
  for (int64_t rows = 1; rows <= 1 << 16; rows *= 16) {
    ck_ok(KM_CALL(sum_constant, rows, 4096, 0.1, &total));
    ck_assert_double_eq_tol(total / (4096.0 * rows), 0.1, 4e-16);
  }
  ck_ok(KM_CALL(sum_constant, 300, 5000, INFINITY, &total));
  ck_assert(total == INFINITY);
  ck_ok(KM_CALL(sum_constant, 300, 5000, NAN, &total));
  ck_assert_double_nan(total);
}
END_TEST

KM_KERNEL(sum_high_bits, (KM_ROWS, KM_COLS, KM_SUM(int32_t, total)),
          { total = (int32_t)(index >> 32); });

START_TEST(sums_a_range_beyond_32_bits) {
  int64_t total;
  ck_ok(KM_CALL(sum_high_bits, 1, (INT64_C(1) << 32) + 12345, &total));
  ck_assert_int_eq(total, 12345);
}
END_TEST

KM_KERNEL(mark_last_row, (KM_OUT(float, y)), { y = row == rows - 1 ? index >> 32 : 0; });

START_TEST(fills_a_matrix_beyond_32_bits) {
  KmCuMatrix y = {0};
  if (km_cu_matrix_resize(&y, 65537, 65537, KM_UNDEFINED) == KM_ERR_MEMORY) return;
  ck_ok(KM_CALL(mark_last_row, &y));
  ck_assert_double_eq(km_cu_matrix_sum(KM_REF(km_cu_matrix_row_range(&y, 65535, 2))), 65537);
  km_cu_matrix_free(&y);
}
END_TEST

START_TEST(sums_compile) { ck_compiles(compute_moments); }
END_TEST

void add_sum_tests(TCase *tests) {
  tcase_add_loop_test(tests, sums_match_and_repeat, 0, 10);
  tcase_add_test(tests, error_does_not_grow);
  tcase_add_test(tests, sums_a_range_beyond_32_bits);
  if (on_gpu()) tcase_add_test(tests, fills_a_matrix_beyond_32_bits);
  tcase_add_test(tests, sums_compile);
}
