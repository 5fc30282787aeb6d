/* Cases that the catalog's rows cannot express. */
#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

/* Holds 0, 1, 2, ... in row order. */
static KmCuMatrix make_sequence_matrix(int64_t rows, int64_t cols) {
  KmCuMatrix m = {0};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set_sequence(&m, 0, 1));
  return m;
}

START_TEST(shapes_are_compared) {
  KmCuMatrix wide = make_sequence_matrix(10, 10), narrow = make_sequence_matrix(10, 9),
             view = km_cu_matrix_col_range(&wide, 1, 9);
  ck_assert(km_cu_matrix_same_dim(&(KmCuMatrix){0}, &(KmCuMatrix){0}));
  ck_assert(!km_cu_matrix_same_dim(&wide, &narrow));
  ck_assert(km_cu_matrix_same_dim(&view, &narrow));
  ck_assert(!km_cu_matrix_same_dim_and_stride(&view, &narrow));
  ck_assert(km_cu_matrix_same_dim_and_stride(&view, KM_REF(km_cu_matrix_col_range(&wide, 0, 9))));
  const KmCuVector row = km_cu_matrix_row(&narrow, 0);
  ck_assert(km_cu_vector_same_dim(&row, KM_REF(km_cu_matrix_row(&view, 3))));
  ck_assert(!km_cu_vector_same_dim(&row, KM_REF(km_cu_matrix_row(&wide, 0))));
  ck_assert(!km_cu_matrix_is_symmetric(&narrow, 1e9));
  ck_ok(km_error());
  ck_fails(km_cu_matrix_copy_lower_to_upper(&narrow), KM_ERR_SHAPE, "10x9");
  ck_fails(km_cu_matrix_copy_upper_to_lower(&narrow), KM_ERR_SHAPE, "10x9");
  km_cu_matrix_free(&wide);
  km_cu_matrix_free(&narrow);
}
END_TEST

START_TEST(only_elements_in_use_count_as_overlap) {
  KmCuMatrix m = make_sequence_matrix(4, 4);
  KmCuVector row = km_cu_matrix_row(&m, 1);
  ck_fails(km_cu_matrix_copy_col_from_vec(&m, &row, 2), KM_ERR_OVERLAP, "overlap");
  ck_fails(km_cu_matrix_copy_diag_from_vec(&m, &row), KM_ERR_OVERLAP, "overlap");
  ck_fails(km_cu_vector_copy_col_from_mat(&row, &m, 2), KM_ERR_OVERLAP, "overlap");
  ck_fails(km_cu_vector_copy_diag_from_mat(&row, &m), KM_ERR_OVERLAP, "overlap");
  ck_ok(km_cu_matrix_copy_row_from_vec(&m, &row, 3));
  ck_assert(km_cu_matrix_get(&m, 3, 2) == 6);
  ck_ok(km_cu_matrix_square(KM_REF(km_cu_matrix_col_range(&m, 0, 2)),
                            KM_REF(km_cu_matrix_col_range(&m, 2, 2))));
  ck_assert(km_cu_matrix_get(&m, 2, 1) == 121);
  km_cu_matrix_free(&m);
}
END_TEST

/* A float accumulator would stop growing long before the end. */
START_TEST(long_sums_keep_their_precision) {
  const int64_t n = 1 << 22;
  const double total = (double)n * 0.1F, tolerance = total * 5e-7;
  KmCuMatrix m = make_sequence_matrix(n / 2, 2);
  KmCuVector all = km_cu_matrix_as_vector(&m), sums = {0};
  ck_ok(km_cu_matrix_set(&m, 0.1));
  ck_ok(km_cu_vector_resize(&sums, 2, KM_UNDEFINED));
  ck_assert_double_eq_tol(km_cu_matrix_sum(&m), total, tolerance);
  ck_assert_double_eq_tol(km_cu_vector_vec_vec(&all, &all) / 0.1F, total, tolerance);
  ck_ok(km_cu_vector_add_row_sum_mat(&sums, 1, &m, 0));
  ck_assert_double_eq_tol(km_cu_vector_sum(&sums), total, tolerance);
  ck_ok(km_cu_vector_add_col_sum_mat(&sums, 1, KM_REF(km_cu_matrix_reshape(&m, 2, n / 2)), 0));
  ck_assert_double_eq_tol(km_cu_vector_sum(&sums), total, tolerance);
  km_cu_vector_free(&sums);
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(null_pointers_are_rejected) {
  KmCuMatrix m = make_sequence_matrix(2, 3);
  ck_fails(km_cu_matrix_set_randn(&m, nullptr), KM_ERR_ARGUMENT, "set_randn");
  ck_fails(km_cu_matrix_add_elements(&m, 1, nullptr, 1), KM_ERR_ARGUMENT, "add_elements");
  ck_assert(km_cu_matrix_sum(&m) == 15);
  km_cu_matrix_free(&m);
}
END_TEST

void add_special_case_tests(TCase *tests) {
  if (!is_operation_selected("cases")) return;
  tcase_add_test(tests, shapes_are_compared);
  tcase_add_test(tests, only_elements_in_use_count_as_overlap);
  tcase_add_test(tests, long_sums_keep_their_precision);
  tcase_add_test(tests, null_pointers_are_rejected);
}
