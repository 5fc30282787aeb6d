/* Cases in which 16-bit arithmetic, or plain rounding, would give a wrong result. */
#include "tests/half/tests.h"

static KmCuMatrix make_constant_matrix(KmDtype dtype, int64_t rows, int64_t cols, double value) {
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set(&m, value));
  return m;
}

START_TEST(sums_accumulate_in_at_least_f32) {
  const KmDtype dtype = HALF_DTYPES[_i];
  KmCuMatrix ones = make_constant_matrix(dtype, 3000, 2, 1),
             large = make_constant_matrix(dtype, 3, 2, 40000),
             results = make_constant_matrix(dtype, 2, 2, 0);
  KmCuVector first = km_cu_matrix_row(&results, 0), second = km_cu_matrix_row(&results, 1);
  ck_ok(km_cu_vector_add_row_sum_mat(&first, 1, &ones, 0));
  ck_assert_double_eq(km_cu_vector_get(&first, 1), round_reference(3000, dtype));
  ck_assert_double_eq(km_cu_matrix_sum(&ones), 6000);
  ck_ok(km_cu_vector_mean_var_per_col(&first, &second, &large));
  ck_assert_double_eq(km_cu_vector_get(&first, 1), round_reference(40000, dtype));
  km_cu_matrix_free(&ones);
  km_cu_matrix_free(&large);
  km_cu_matrix_free(&results);
}
END_TEST

START_TEST(uniform_values_are_below_one) {
  KmCuMatrix m = make_constant_matrix(HALF_DTYPES[_i], 300, 300, 0);
  KmRng rng = km_rng(1);
  ck_ok(km_cu_matrix_set_rand_uniform(&m, &rng));
  ck_assert_double_eq(km_cu_matrix_max(&m), m.dtype == KM_F16 ? 1 - 0x1p-11 : 1 - 0x1p-8);
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(element_scalars_are_rounded_to_the_dtype) {
  KmCuMatrix m = make_constant_matrix(HALF_DTYPES[_i], 2, 2, 0.1);
  ck_ok(km_cu_matrix_replace_value(&m, 0.1, 0));
  ck_assert_double_eq(km_cu_matrix_sum(&m), 0);
  ck_fails(km_cu_matrix_ensure_nonzero(&m, &m, 1e-42), KM_ERR_ARGUMENT, "eps");
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(storage_functions_preserve_elements) {
  KmCuMatrix m = make_constant_matrix(HALF_DTYPES[_i], 2, 3, 0);
  ck_ok(km_cu_matrix_set_sequence(&m, 1, 1));
  ck_assert_int_eq(km_cu_matrix_size_in_bytes(&m), 12);
  ck_assert_double_eq(km_cu_matrix_get(KM_REF(km_cu_matrix_reshape(&m, 3, 2)), 2, 0), 5);
  ck_ok(km_cu_matrix_resize(&m, 3, 3, KM_COPY_DATA));
  ck_ok(km_cu_matrix_transpose(&m));
  ck_ok(km_cu_matrix_remove_row(&m, 0));
  float actual[6];
  ck_ok(
      km_cu_matrix_copy_to_host(&m, KM_REF(km_matrix_wrap(actual, KM_F32, 2, 3, 3)), KM_NO_TRANS));
  static const float expected[] = {2, 5, 0, 3, 6, 0};
  for (int i = 0; i < 6; i++) ck_assert_float_eq(actual[i], expected[i]);
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(symmetric_products_and_factorizations_are_rejected) {
  KmCuMatrix a = make_constant_matrix(HALF_DTYPES[_i], 2, 2, 1),
             dst = make_constant_matrix(HALF_DTYPES[_i], 2, 2, 0);
  ck_fails(km_cu_matrix_sym_add_mat2(&dst, 1, &a, KM_NO_TRANS, 0), KM_ERR_DTYPE, "f16");
  ck_fails(km_cu_matrix_invert(&dst, &a, nullptr, nullptr), KM_ERR_DTYPE, "f16");
  ck_fails(km_cu_sp_matrix_resize(&(KmCuSpMatrix){.dtype = a.dtype}, 2, KM_SET_ZERO), KM_ERR_DTYPE,
           "f16");
  km_cu_matrix_free(&a);
  km_cu_matrix_free(&dst);
}
END_TEST

void add_special_case_tests(TCase *tests) {
  tcase_add_loop_test(tests, sums_accumulate_in_at_least_f32, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, uniform_values_are_below_one, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, element_scalars_are_rounded_to_the_dtype, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, storage_functions_preserve_elements, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, symmetric_products_and_factorizations_are_rejected, 0,
                      HALF_DTYPE_COUNT);
}
