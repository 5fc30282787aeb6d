/* The functions that set a sparse matrix. */
#include "tests/sparse/support.h"

#define VALUES(...) ((const double[]){__VA_ARGS__})

static KmCuSparseMatrix create_two_by_three(KmDtype dtype) {
  static const KmElement elements[] = {{1, 2, 4}, {0, 1, 1},  {1, 1, 5}, {1, 0, 3},
                                       {0, 1, 1}, {1, 1, -5}, {0, 0, 0}};
  KmCuSparseMatrix s = {.dtype = dtype};
  ck_ok(km_cu_sparse_matrix_assign_elements(&s, 2, 3, elements, COUNT_OF(elements)));
  return s;
}

START_TEST(elements_are_sorted_added_and_pruned) {
  KmCuSparseMatrix s = create_two_by_three(_i);
  check_cu_sparse(&s, 2, 3, VALUES(0, 2, 0, 3, 0, 4));
  ck_assert_int_eq(s.count, 3);
  ck_fails(km_cu_sparse_matrix_assign_elements(&s, 2, 2, (KmElement[]){{0, 0, 1}, {1, 2, 1}}, 2),
           KM_ERR_RANGE, "elements[1] is at (1, 2)");
  ck_fails(km_cu_sparse_matrix_assign_elements(&s, 2, 2, nullptr, 1), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_sparse_matrix_assign_elements(&s, -1, 2, nullptr, 0), KM_ERR_SHAPE, "-1x2");
  ck_fails(km_cu_sparse_matrix_resize(&s, 1, 1LL << 31, KM_SET_ZERO), KM_ERR_SHAPE, "2^31");
  check_cu_sparse(&s, 2, 3, VALUES(0, 2, 0, 3, 0, 4));
  ck_ok(km_cu_sparse_matrix_assign_elements(&s, 1, 2, (KmElement[]){{0, 1, 1}, {0, 1, -1}}, 2));
  check_cu_sparse(&s, 1, 2, VALUES(0, 0));
  km_cu_sparse_matrix_free(&s);
  ck_assert_int_eq(s.dtype, _i);
}
END_TEST

START_TEST(copies_transposes_and_resizes) {
  KmCuSparseMatrix s = create_two_by_three(_i), other = {.dtype = !_i};
  KmSparseMatrix host = {0};
  ck_ok(km_cu_sparse_matrix_assign(&other, &s, KM_TRANS));
  check_cu_sparse(&other, 3, 2, VALUES(0, 3, 2, 0, 0, 4));
  ck_ok(km_cu_sparse_matrix_assign_to_host(&other, &host, KM_TRANS));
  ck_ok(km_sparse_matrix_assign(&host, &host, KM_TRANS));
  ck_ok(km_cu_sparse_matrix_assign_from_host(&s, &host, KM_NO_TRANS));
  check_cu_sparse(&s, 3, 2, VALUES(0, 3, 2, 0, 0, 4));
  ck_ok(km_cu_sparse_matrix_resize(&s, 2, 3, KM_COPY_DATA));
  check_cu_sparse(&s, 2, 3, VALUES(0, 3, 0, 2, 0, 0));
  ck_ok(km_cu_sparse_matrix_resize(&s, 3, 1, KM_COPY_DATA));
  check_cu_sparse(&s, 3, 1, VALUES(0, 2, 0));
  ck_ok(km_cu_sparse_matrix_resize(&s, INT32_MAX, 5, KM_SET_ZERO));
  ck_ok(km_cu_sparse_matrix_assign(&s, &s, KM_TRANS));
  ck_assert(s.rows == 5 && s.cols == INT32_MAX && s.count == 0);
  km_cu_sparse_matrix_free(&other);
  km_sparse_matrix_free(&host);
}
END_TEST

START_TEST(builds_from_indexes_and_selects_rows) {
  KmCuSparseMatrix s = {.dtype = _i};
  KmCuArray indexes = {0};
  KmCuVector weights = {0};
  ck_ok(km_cu_array_assign_values(&indexes, (int32_t[]){1, -1, 1, 0}, 4));
  ck_ok(km_cu_vector_assign_from_host(&weights,
                                      KM_REF(km_vector_wrap((float[]){5, 6, 7, 8}, KM_F32, 4))));
  ck_ok(km_cu_sparse_matrix_assign_indexes(&s, &indexes, nullptr, 2, KM_NO_TRANS));
  check_cu_sparse(&s, 4, 2, VALUES(0, 1, 0, 0, 0, 1, 1, 0));
  ck_ok(km_cu_sparse_matrix_assign_indexes(&s, &indexes, &weights, 2, KM_NO_TRANS));
  check_cu_sparse(&s, 4, 2, VALUES(0, 5, 0, 0, 0, 7, 8, 0));
  ck_fails(km_cu_sparse_matrix_assign_indexes(&s, &indexes, nullptr, 1, KM_NO_TRANS), KM_ERR_RANGE,
           "indexes[0] is 1");
  ck_ok(km_cu_sparse_matrix_assign_indexes(&s, &indexes, &weights, 2, KM_TRANS));
  check_cu_sparse(&s, 2, 4, VALUES(0, 0, 0, 8, 5, 0, 7, 0));
  ck_fails(km_cu_sparse_matrix_assign_indexes(&s, &indexes, nullptr, 1, KM_TRANS), KM_ERR_RANGE,
           "indexes[0] is 1");
  ck_ok(km_cu_sparse_matrix_select_rows(&s, &indexes, &s));
  check_cu_sparse(&s, 4, 4, VALUES(5, 0, 7, 0, 0, 0, 0, 0, 5, 0, 7, 0, 0, 0, 0, 8));
  ck_ok(km_cu_array_put(&indexes, 2, 4));
  ck_fails(km_cu_sparse_matrix_select_rows(&s, &indexes, &s), KM_ERR_RANGE, "indexes[2] is 4");
  km_cu_sparse_matrix_free(&s);
  km_cu_array_free(&indexes);
  km_cu_vector_free(&weights);
}
END_TEST

START_TEST(appends_rows) {
  KmCuSparseMatrix parts[4] = {create_two_by_three(_i), {0}, {0}, create_two_by_three(KM_F32)};
  ck_ok(km_cu_sparse_matrix_resize(&parts[2], 1, 4, KM_SET_ZERO));
  ck_fails(km_cu_sparse_matrix_append_rows(parts, parts, 4), KM_ERR_SHAPE,
           "parts[2] has shape 1x4");
  ck_ok(km_cu_sparse_matrix_resize(&parts[2], 1, 3, KM_SET_ZERO));
  ck_ok(km_cu_sparse_matrix_append_rows(parts, parts, 4));
  check_cu_sparse(parts, 5, 3, VALUES(0, 2, 0, 3, 0, 4, 0, 0, 0, 0, 2, 0, 3, 0, 4));
  for (int i = 0; i < 4; i++) km_cu_sparse_matrix_free(&parts[i]);
}
END_TEST

/* A GPU builds the transpose from the column index, so this checks that index too. */
static void check_equal(const KmCuSparseMatrix *cu, const KmSparseMatrix *host) {
  KmMatrix expected = {.dtype = KM_F64};
  KmCuSparseMatrix transposed = {.dtype = cu->dtype};
  ck_ok(km_matrix_resize(&expected, host->rows, host->cols, KM_UNDEFINED));
  ck_ok(km_sparse_matrix_copy_to_mat(host, &expected, KM_NO_TRANS));
  check_cu_sparse(cu, expected.rows, expected.cols, expected.data);
  ck_ok(km_matrix_transpose(&expected));
  ck_ok(km_cu_sparse_matrix_assign(&transposed, cu, KM_TRANS));
  check_cu_sparse(&transposed, expected.rows, expected.cols, expected.data);
  km_cu_sparse_matrix_free(&transposed);
  km_matrix_free(&expected);
}

START_TEST(host_and_cu_results_are_equal) {
  constexpr int SELECTED_COUNT = 300;
  seed_random(_i);
  const int64_t rows = _i < 2 ? 310 : 9, cols = _i < 2 ? 11 : 131;
  Sample s = create_sample(_i % 2, rows, cols, KM_NO_TRANS, 0.1);
  check_equal(&s.cu, &s.host);
  int32_t selected[SELECTED_COUNT];
  for (int i = 0; i < SELECTED_COUNT; i++) selected[i] = (int32_t)draw_below(rows + 1) - 1;
  KmCuArray indexes = {0};
  ck_ok(km_cu_array_assign_values(&indexes, selected, SELECTED_COUNT));
  KmCuSparseMatrix cu[] = {s.cu, {.dtype = KM_F64}};
  KmSparseMatrix host[] = {s.host, {.dtype = KM_F64}};
  ck_ok(km_cu_sparse_matrix_select_rows(&cu[1], &indexes, &s.cu));
  ck_ok(km_sparse_matrix_select_rows(&host[1], KM_REF(km_array_wrap(selected, SELECTED_COUNT)),
                                     &s.host));
  check_equal(&cu[1], &host[1]);
  ck_ok(km_cu_sparse_matrix_append_rows(&cu[1], cu, 2));
  ck_ok(km_sparse_matrix_append_rows(&host[1], host, 2));
  check_equal(&cu[1], &host[1]);
  km_cu_sparse_matrix_free(&cu[1]);
  km_sparse_matrix_free(&host[1]);
  km_cu_array_free(&indexes);
  free_sample(&s);
}
END_TEST

START_TEST(builds_and_selects_large_matrices_in_row_blocks) {
  constexpr int SELECTED_COUNT = 20011;
  static int32_t selected[SELECTED_COUNT];
  seed_random(_i);
  const int64_t rows = _i < 4 ? 9001 : 70, cols = _i < 4 ? 13 : 1500;
  Sample s = create_sample(_i % 2, rows, cols, KM_NO_TRANS, _i < 4 ? 0.15 : 0.003);
  KmMatrix all = {.dtype = KM_F64}, expected = {.dtype = KM_F64};
  KmSparseMatrix result = {.dtype = _i / 2 % 2 ? KM_F64 : s.host.dtype};
  ck_ok(km_matrix_assign(&all, &s.dense.host, KM_NO_TRANS));
  ck_ok(km_sparse_matrix_assign_mat(&result, &s.dense.host));
  check_sparse(&result, rows, cols, all.data);
  const int64_t count = _i < 4 ? SELECTED_COUNT : 100;
  ck_ok(km_matrix_resize(&expected, count, cols, KM_SET_ZERO));
  for (int64_t i = 0; i < count; i++) {
    selected[i] = i % 7 == 3 ? -1 : (int32_t)draw_below(rows);
    for (int64_t c = 0; selected[i] >= 0 && c < cols; c++)
      km_matrix_row_f64(&expected, i)[c] = km_matrix_row_f64(&all, selected[i])[c];
  }
  ck_ok(km_sparse_matrix_select_rows(&result, KM_REF(km_array_wrap(selected, count)), &s.host));
  check_sparse(&result, count, cols, expected.data);
  km_sparse_matrix_free(&result);
  km_matrix_free(&all);
  km_matrix_free(&expected);
  free_sample(&s);
}
END_TEST

void add_building_tests(TCase *tests) {
  tcase_add_loop_test(tests, elements_are_sorted_added_and_pruned, KM_F32, KM_F64 + 1);
  tcase_add_loop_test(tests, copies_transposes_and_resizes, KM_F32, KM_F64 + 1);
  tcase_add_loop_test(tests, builds_from_indexes_and_selects_rows, KM_F32, KM_F64 + 1);
  tcase_add_loop_test(tests, host_and_cu_results_are_equal, 0, 4);
  tcase_add_loop_test(tests, builds_and_selects_large_matrices_in_row_blocks, 0, 8);
  tcase_add_loop_test(tests, appends_rows, KM_F32, KM_F64 + 1);
}
