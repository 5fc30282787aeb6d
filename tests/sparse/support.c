#include "tests/sparse/support.h"

void add_tests(TCase *tests) {
  add_arithmetic_tests(tests);
  add_building_tests(tests);
}

Sample create_sample(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans, double density) {
  Sample s = {create_operand(dtype, rows, cols, trans, true), {.dtype = dtype}, {.dtype = dtype}};
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0; c < cols; c++) {
      if (draw_uniform() >= density) set_op_element(&s.dense.host, trans, r, c, 0);
    }
  }
  upload_operand(&s.dense);
  ck_ok(km_sparse_matrix_assign_mat(&s.host, &s.dense.host));
  ck_ok(km_cu_sparse_matrix_assign_mat(&s.cu, &s.dense.cu));
  return s;
}

void free_sample(Sample *s) {
  free_operand(&s->dense);
  km_sparse_matrix_free(&s->host);
  km_cu_sparse_matrix_free(&s->cu);
}

void check_sparse(const KmSparseMatrix *s, int64_t rows, int64_t cols, const double *expected) {
  ck_assert_int_eq(s->rows, rows);
  ck_assert_int_eq(s->cols, cols);
  const KmVector values = km_sparse_matrix_values(s);
  int64_t k = 0;
  for (int64_t r = 0; r < rows; r++) {
    if (s->count) ck_assert_int_eq(s->starts[r], k);
    for (int64_t c = 0; c < cols; c++) {
      const bool stored = s->count && k < s->starts[r + 1] && s->columns[k] == c;
      const double actual = stored ? km_vector_get(&values, k++) : 0;
      /* Check spends a system call on each assertion that passes. */
      if (actual != expected[r * cols + c]) ck_assert_double_eq(actual, expected[r * cols + c]);
    }
  }
  ck_assert_int_eq(s->count, k);
}

void check_cu_sparse(const KmCuSparseMatrix *s, int64_t rows, int64_t cols,
                     const double *expected) {
  KmSparseMatrix host = {.dtype = s->dtype};
  ck_ok(km_cu_sparse_matrix_assign_to_host(s, &host, KM_NO_TRANS));
  check_sparse(&host, rows, cols, expected);
  km_sparse_matrix_free(&host);
}
