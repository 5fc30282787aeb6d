/* Operations that change an object's shape or its owner. */
#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

#define expect_elements(v, ...) \
  expect_all(v, (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))

static void expect_all(const KmCuVector *v, const double *values, int count) {
  KmVector host = {.dtype = KM_F64};
  ck_ok(km_cu_vector_assign_to_host(v, &host));
  ck_assert_int_eq(host.dim, count);
  for (int i = 0; i < count; i++) ck_assert_double_eq(km_vector_get(&host, i), values[i]);
  km_vector_free(&host);
}

static KmCuVector make_sequence_vector(int64_t last, KmDtype dtype) {
  KmCuVector v = {.dtype = dtype};
  ck_ok(km_cu_vector_resize(&v, last, KM_UNDEFINED));
  ck_ok(km_cu_vector_set_sequence(&v, 1, 1));
  return v;
}

START_TEST(vectors_are_swapped_assigned_and_shortened) {
  KmCuVector a = make_sequence_vector(2, KM_F32), b = make_sequence_vector(6, KM_F64);
  ck_assert_int_eq(km_cu_vector_device(&a), km_device_current());
  ck_ok(km_cu_vector_swap(&a, &b));
  ck_assert(a.dtype == KM_F64 && b.dtype == KM_F32);
  expect_elements(&b, 1, 2);

  ck_ok(km_cu_vector_remove_element(&a, 1));
  ck_fails(km_cu_vector_remove_element(&a, 5), KM_ERR_RANGE, "remove_element");
  ck_fails(km_cu_vector_remove_element(&a, -1), KM_ERR_RANGE, "remove_element");
  ck_fails(km_cu_vector_swap(&b, KM_REF(km_cu_vector_range(&a, 0, 2))), KM_ERR_ARGUMENT, "view");
  expect_elements(&a, 1, 3, 4, 5, 6);

  ck_ok(km_cu_vector_assign(&b, &a));
  ck_assert_int_eq(b.dtype, KM_F32);
  ck_ok(km_cu_vector_assign(&b, KM_REF(km_cu_vector_range(&b, 1, 3))));
  expect_elements(&b, 3, 4, 5);
  km_cu_vector_free(&a);
  km_cu_vector_free(&b);
}
END_TEST

START_TEST(rows_are_strided_and_removed) {
  KmCuVector numbers = make_sequence_vector(10, KM_F32);
  KmCuMatrix m = {0};
  ck_ok(km_cu_matrix_assign(&m, KM_REF(km_cu_vector_as_matrix(&numbers, 5, 2)), KM_NO_TRANS));
  ck_ok(km_cu_matrix_scale(KM_REF(km_cu_matrix_row_step(&m, 1, 2, 3)), -1));
  ck_assert_int_eq(km_cu_matrix_row_step(&m, 2, 2, 3).rows, -1);
  ck_fails(km_error(), KM_ERR_RANGE, "row_step");

  ck_ok(km_cu_matrix_remove_row(&m, 2));
  ck_fails(km_cu_matrix_remove_row(&m, 4), KM_ERR_RANGE, "remove_row");
  expect_elements(KM_REF(km_cu_matrix_as_vector(&m)), 1, 2, -3, -4, 7, 8, -9, -10);
  while (m.rows) ck_ok(km_cu_matrix_remove_row(&m, 0));
  ck_assert_int_eq(m.cols, 2);
  km_cu_matrix_free(&m);
  km_cu_vector_free(&numbers);
}
END_TEST

START_TEST(contents_are_swapped_with_the_host) {
  KmCuVector v = make_sequence_vector(3, KM_F64);
  KmVector host_vector = {0};
  ck_ok(km_cu_vector_copy_from_host(KM_REF(km_cu_vector_range(&v, 1, 2)),
                                    KM_REF(km_vector_wrap((float[]){7, 8}, KM_F32, 2))));
  ck_ok(km_cu_vector_swap_host(&v, &host_vector));
  ck_assert(v.dim == 0 && v.dtype == KM_F32 && host_vector.dtype == KM_F64);
  ck_ok(km_cu_vector_swap_host(&v, &host_vector));
  expect_elements(&v, 1, 7, 8);

  KmCuMatrix m = {.dtype = KM_F64};
  KmMatrix host = {0};
  ck_ok(km_cu_matrix_assign(&m, KM_REF(km_cu_vector_as_matrix(&v, 3, 1)), KM_NO_TRANS));
  ck_ok(km_matrix_resize(&host, 2, 2, KM_UNDEFINED));
  ck_ok(km_matrix_set_unit(&host));
  ck_ok(km_cu_matrix_swap_host(&m, &host));
  ck_assert(host.rows == 3 && host.dtype == KM_F64 && km_matrix_get(&host, 2, 0) == 8);
  expect_elements(KM_REF(km_cu_matrix_as_vector(&m)), 1, 0, 0, 1);
  km_matrix_free(&host);
  km_vector_free(&host_vector);
  km_cu_matrix_free(&m);
  km_cu_vector_free(&v);
}
END_TEST

void add_storage_tests(TCase *tests) {
  if (!is_operation_selected("storage")) return;
  tcase_add_test(tests, vectors_are_swapped_assigned_and_shortened);
  tcase_add_test(tests, rows_are_strided_and_removed);
  tcase_add_test(tests, contents_are_swapped_with_the_host);
}
