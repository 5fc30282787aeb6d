/* Invalid arguments, and bodies that cannot run. */
#include "tests/kernel/tests.h"

KM_KERNEL(scale_columns,
          (KM_OUT(real, y), KM_IN(real, x), KM_PER_COL(real, gain), KM_VALUE(int, k)),
          { y = k * gain * x + 1; });
KM_KERNEL(read_first, (KM_OUT(float, y), KM_READ(float, table)), { y = table[0]; });
KM_KERNEL(count_positions, (KM_ROWS, KM_COLS, KM_SUM(int, n)), { n = 1; });

START_TEST(rejects_invalid_arguments) {
  KmCuMatrix y = create_matrix(KM_F32, 4, 6), x = create_matrix(KM_F32, 4, 6);
  KmCuMatrix transposed = create_matrix(KM_F32, 6, 4), doubles = create_matrix(KM_F64, 4, 6);
  KmCuVector gain = create_vector(KM_F32, 6);
  ck_fails(KM_CALL(scale_columns, &y, &transposed, &gain, 1), KM_ERR_SHAPE,
           "x has shape 6x4; expected 4x6");
  ck_fails(KM_CALL(scale_columns, &y, &x, KM_REF(km_cu_vector_range(&gain, 0, 4)), 1), KM_ERR_SHAPE,
           "gain");
  ck_fails(KM_CALL(scale_columns, &y, &doubles, &gain, 1), KM_ERR_DTYPE, "x (4x6) has dtype f64");
  ck_fails(KM_CALL(read_first, &doubles, &x), KM_ERR_DTYPE, "f32");
  ck_fails(KM_CALL(scale_columns, &y, &x, &gain, 1.5), KM_ERR_DTYPE,
           "k is the floating-point number 1.5");
  ck_fails(KM_CALL(scale_columns, &y, &x, &gain, INT64_MAX), KM_ERR_RANGE, "32 bits");
  ck_fails(KM_CALL(scale_columns, &y, &x, 1, &gain), KM_ERR_ARGUMENT,
           "gain is a number; expected a matrix");
  ck_fails(KM_CALL(scale_columns, &y, &x, &gain, &gain), KM_ERR_ARGUMENT,
           "k is a matrix, vector or array; expected a number");
  ck_fails(KM_CALL(scale_columns, (const KmCuMatrix *)&y, &x, &gain, 1), KM_ERR_ARGUMENT, "const");
  ck_fails(KM_CALL(scale_columns, &y, (KmCuMatrix *)nullptr, &gain, 1), KM_ERR_ARGUMENT,
           "x is a null pointer");

  KmCuMatrix top = km_cu_matrix_row_range(&y, 0, 3), bottom = km_cu_matrix_row_range(&y, 1, 3);
  ck_fails(KM_CALL(scale_columns, &top, &bottom, &gain, 1), KM_ERR_OVERLAP, "overlaps x");
  ck_fails(KM_CALL(scale_columns, &y, &x, KM_REF(km_cu_matrix_row(&y, 2)), 1), KM_ERR_OVERLAP,
           "overlaps gain");
  ck_fails(KM_CALL(read_first, &y, &y), KM_ERR_OVERLAP, "overlaps table");
  if (on_gpu()) {
    float values[6] = {0};
    ck_fails(KM_CALL(read_first, &y, KM_REF(km_vector_wrap(values, KM_F32, 6))), KM_ERR_DEVICE,
             "table");
  }
  const KmCuMatrix stale = x;
  km_cu_matrix_free(&x);
  ck_fails(KM_CALL(scale_columns, &y, &stale, &gain, 1), KM_ERR_ARGUMENT, "x (4x6) has been freed");
  ck_assert(km_cu_matrix_is_zero(&y, 0));
  km_cu_matrix_free(&y);
  km_cu_matrix_free(&transposed);
  km_cu_matrix_free(&doubles);
  km_cu_vector_free(&gain);
}
END_TEST

START_TEST(rejects_invalid_ranges_and_sums) {
  int64_t n = -1;
  double real;
  ck_fails(KM_CALL(count_positions, -1, 3, &n), KM_ERR_SHAPE, "-1x3");
  ck_fails(KM_CALL(count_positions, INT64_MAX, INT64_MAX, &n), KM_ERR_SHAPE, "count_positions");
  ck_fails(KM_CALL(count_positions, 2.5, 3, &n), KM_ERR_DTYPE,
           "rows is the floating-point number 2.5");
  ck_fails(KM_CALL(count_positions, 2, 3, &real), KM_ERR_ARGUMENT, "an int64_t");
  ck_fails(KM_CALL(count_positions, 2, 3, (int64_t *)nullptr), KM_ERR_ARGUMENT,
           "n is a null pointer");
  KmCuArray two = create_array(KM_I64, 2);
  ck_fails(KM_CALL(count_positions, 2, 3, &two), KM_ERR_SHAPE, "1x1");
  ck_assert_int_eq(n, -1);
  ck_ok(KM_CALL(count_positions, 0, 3, &n));
  ck_assert_int_eq(n, 0);
  km_cu_array_free(&two);
}
END_TEST

KM_KERNEL(return_early, (KM_COLS, KM_SUM(int, n)), {
  if (index == 1) return;
  n = 1;
});

static int get_host_value(void) { return 2; }
KM_KERNEL(call_host_function, (KM_COLS, KM_SUM(int, n)), { n = get_host_value(); });

START_TEST(rejects_invalid_bodies) {
  int64_t n = 0;
  ck_fails(KM_CALL(return_early, 3, &n), KM_ERR_ARGUMENT, "contains `return`");
#ifdef HAVE_CUDA
  ck_fails(KM_COMPILE(call_host_function), KM_ERR_ARGUMENT,
           "identifier \"get_host_value\" is undefined");
  ck_fails(KM_COMPILE(call_host_function), KM_ERR_ARGUMENT, "validation.c(");
#endif
  if (on_gpu()) {
    ck_fails(KM_CALL(call_host_function, 3, &n), KM_ERR_ARGUMENT, "get_host_value");
  } else {
    ck_ok(KM_CALL(call_host_function, 3, &n));
  }
  ck_assert_int_eq(n, on_gpu() ? 0 : 6);
}
END_TEST

void add_validation_tests(TCase *tests) {
  tcase_add_test(tests, rejects_invalid_arguments);
  tcase_add_test(tests, rejects_invalid_ranges_and_sums);
  tcase_add_test(tests, rejects_invalid_bodies);
}
