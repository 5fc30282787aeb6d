/* Known answers at the edges: non-finite values, and sizes past 32 bits and past a launch grid. */
#include "tests/core/tests.h"

START_TEST(non_finite_values_follow_the_maths) {
  KmCuMatrix m = make_sequence_matrix(1, 3, _i);
  km_cu_matrix_put(&m, 0, 0, NAN);
  km_cu_matrix_put(&m, 0, 1, INFINITY);
  km_cu_matrix_scale(&m, 0);
  km_cu_matrix_floor(&m, &m, 0);
  ck_assert_double_nan(km_cu_matrix_get(&m, 0, 0));
  ck_assert_double_nan(km_cu_matrix_get(&m, 0, 1));
  ck_assert_double_eq(km_cu_matrix_get(&m, 0, 2), 0);

  km_cu_matrix_set(&m, 1000);
  km_cu_matrix_put(&m, 0, 2, -INFINITY);
  km_cu_matrix_softmax_per_row(&m, &m);
  ck_assert_double_eq(km_cu_matrix_get(&m, 0, 0), 0.5);
  ck_assert_double_eq(km_cu_matrix_get(&m, 0, 2), 0);
  ck_ok(km_error());
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(noise_is_not_approximately_zero) {
  KmCuMatrix zeros = {.dtype = _i}, noise = {.dtype = _i};
  KmRng rng = km_rng(1);
  ck_assert(km_cu_matrix_same_dim(&zeros, &noise) &&
            km_cu_matrix_approx_equal(&zeros, &noise, 0.01));
  km_cu_matrix_resize(&zeros, 10, 10, KM_SET_ZERO);
  km_cu_matrix_resize(&noise, 10, 9, KM_SET_ZERO);
  ck_assert(!km_cu_matrix_same_dim(&zeros, &noise) &&
            !km_cu_matrix_approx_equal(&zeros, &noise, 0.01));
  km_cu_matrix_resize(&noise, 10, 10, KM_UNDEFINED);
  km_cu_matrix_set_randn(&noise, &rng);
  km_cu_matrix_scale(&noise, 10);
  ck_assert(!km_cu_matrix_approx_equal(&zeros, &noise, 0.01));
  ck_ok(km_error());
  km_cu_matrix_free(&zeros);
  km_cu_matrix_free(&noise);
}
END_TEST

/* diag(m m) needs one operand transposed, which at this size takes several tiles. */
START_TEST(a_transposed_operand_is_reduced_in_tiles) {
  const int64_t n = 2100;
  KmCuMatrix m = make_sequence_matrix(n, n, KM_F64);
  KmCuVector diagonal = {.dtype = KM_F64};
  km_cu_vector_resize(&diagonal, n, KM_UNDEFINED);
  km_cu_vector_set(&diagonal, 1);
  km_cu_vector_add_diag_mat_mat(&diagonal, 2, &m, _i, &m, _i, 3);
  double expected = 0;
  for (int64_t k = 0; k < n; k++) expected += (double)(((n - 1) * n + k + 1) * (k * n + n));
  ck_assert(km_approx_equal(km_cu_vector_get(&diagonal, n - 1), 2 * expected + 3, 1e-14));
  ck_assert(km_approx_equal(2 * km_cu_matrix_trace_mat_mat(&m, &m, KM_NO_TRANS) + 3.0 * n,
                            km_cu_vector_sum(&diagonal), 1e-13));
  km_cu_matrix_free(&m);
  km_cu_vector_free(&diagonal);
}
END_TEST

START_TEST(offsets_exceed_32_bits) {
  static const int64_t shapes[][2] = {{65537, 32768}, {3, 715827884}, {715827884, 3}};
  const int64_t rows = shapes[_i][0], cols = shapes[_i][1];
  KmCuMatrix m = {0};
  KmCuVector sums = {.dtype = KM_F64};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  km_cu_matrix_set(&m, 1);
  ck_assert_double_eq(km_cu_vector_sum(KM_REF(km_cu_matrix_row(&m, rows - 1))), cols);
  km_cu_matrix_add(KM_REF(km_cu_matrix_col_range(&m, 1, cols - 1)), 1);
  ck_assert_double_eq(km_cu_matrix_sum(&m), rows * (2 * cols - 1));
  if (rows < cols) {
    km_cu_vector_resize(&sums, rows, KM_UNDEFINED);
    km_cu_vector_add_col_sum_mat(&sums, 1, &m, 0);
  } else {
    km_cu_vector_resize(&sums, cols, KM_UNDEFINED);
    km_cu_vector_add_row_sum_mat(&sums, 1, &m, 0);
  }
  ck_assert_double_eq(km_cu_vector_get(&sums, sums.dim - 1), rows < cols ? 2 * cols - 1 : 2 * rows);
  km_cu_matrix_softmax_per_row(&m, &m);
  ck_assert(km_approx_equal(km_cu_matrix_sum(&m), rows, 1e-6));
  km_cu_matrix_free(&m);
  km_cu_vector_free(&sums);
  ck_ok(km_pool_trim());
}
END_TEST

void add_value_tests(TCase *tests) {
  tcase_add_loop_test(tests, non_finite_values_follow_the_maths, 0, 2);
  tcase_add_loop_test(tests, noise_is_not_approximately_zero, 0, 2);
  tcase_add_loop_test(tests, a_transposed_operand_is_reduced_in_tiles, 0, 2);
  int64_t free_bytes = 0;
  if (on_gpu() && km_device_memory(&free_bytes, nullptr) == KM_OK && free_bytes > 10L << 30) {
    tcase_add_loop_test(tests, offsets_exceed_32_bits, 0, 3);
  }
}
