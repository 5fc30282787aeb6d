/* Shapes that select the GPU's kernels for a few long rows, and for many packed odd rows. */
#include "tests/map/tests.h"

START_TEST(columns_of_long_rows_are_gathered) {
  enum { ROW_COUNT = 9, SOURCE_COLS = 120001, COL_COUNT = 60003 };
  const KmDtype dtype = _i % 2 ? KM_F64 : KM_F32;
  const bool adds = _i / 2;
  KmRng rng = km_rng(_i);
  KmCuMatrix src = {.dtype = dtype}, dst = {.dtype = dtype};
  KmCuArray indexes = {0};
  static int32_t cols[COL_COUNT];
  for (int c = 0; c < COL_COUNT; c++)
    cols[c] = c % 100 ? (int32_t)km_rand_int(0, SOURCE_COLS - 1, &rng) : -1;
  ck_ok(km_cu_array_assign_values(&indexes, cols, COL_COUNT));
  ck_ok(km_cu_matrix_resize(&src, ROW_COUNT, SOURCE_COLS, KM_UNDEFINED));
  ck_ok(km_cu_matrix_resize(&dst, ROW_COUNT, COL_COUNT, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set_sequence(&src, 0, 1));
  ck_ok(km_cu_matrix_set(&dst, 0.5));
  ck_ok((adds ? km_cu_matrix_add_cols : km_cu_matrix_copy_cols)(&dst, &src, &indexes));
  KmMatrix actual = make_zeros(ROW_COUNT, COL_COUNT);
  ck_ok(km_cu_matrix_copy_to_host(&dst, &actual, KM_NO_TRANS));
  for (int64_t r = 0; r < ROW_COUNT; r++) {
    for (int64_t c = 0; c < COL_COUNT; c++) {
      const double expected = (cols[c] < 0 ? 0 : (double)(r * SOURCE_COLS + cols[c])) + 0.5 * adds;
      if (AT(actual, r, c) != expected) ck_assert_double_eq(AT(actual, r, c), expected);
    }
  }
  km_matrix_free(&actual);
  km_cu_array_free(&indexes);
  km_cu_matrix_free(&src);
  km_cu_matrix_free(&dst);
}
END_TEST

/* The elements are small integers, so every sum is exact. */
START_TEST(columns_of_a_packed_odd_width_are_summed) {
  static const KmDtype dtypes[] = {KM_F32, KM_F64, KM_F16, KM_BF16};
  const int64_t cols = _i / 4 ? 83 : 3, rows = 1100000 / cols / 8 * 8 + 5;
  KmMatrix values = make_zeros(rows, cols), expected = make_zeros(2, cols);
  KmRng rng = km_rng(_i);
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0; c < cols; c++) {
      const double x = AT(values, r, c) = (double)km_rand_int(-3, 4, &rng);
      AT(expected, 0, c) += x;
      AT(expected, 1, c) += x * x;
    }
  }
  KmCuMatrix m = {.dtype = dtypes[_i % 4]};
  KmCuVector sums = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_assign_from_host(&m, &values, KM_NO_TRANS));
  ck_ok(km_cu_vector_resize(&sums, cols, KM_UNDEFINED));
  for (int i = 0; i < 2; i++) {
    ck_ok(i ? km_cu_vector_add_diag_mat_mat(&sums, 1, &m, KM_TRANS, &m, KM_NO_TRANS, 0)
            : km_cu_vector_add_row_sum_mat(&sums, 1, &m, 0));
    for (int64_t c = 0; c < cols; c++)
      ck_assert_double_eq(km_cu_vector_get(&sums, c), AT(expected, i, c));
  }
  km_matrix_free(&values);
  km_matrix_free(&expected);
  km_cu_matrix_free(&m);
  km_cu_vector_free(&sums);
}
END_TEST

void add_large_shape_tests(TCase *tests) {
  tcase_add_loop_test(tests, columns_of_long_rows_are_gathered, 0, 4);
  tcase_add_loop_test(tests, columns_of_a_packed_odd_width_are_summed, 0, 8);
}
