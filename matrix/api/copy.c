/* The functions of <kmat/copy.h>. */
#include <kmat/copy.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/map/copy.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/map/mirror.h"
#include "matrix/ops/storage.h"

KmStatus km_matrix_set_zero(KmMatrix *dst) { return KM_RUN(km_fill_dense(AS_DENSE(dst), 0)); }

KmStatus km_vector_set_zero(KmVector *dst) { return KM_RUN(km_fill_dense(AS_DENSE(dst), 0)); }

KmStatus km_matrix_set(KmMatrix *dst, double value) {
  return KM_RUN(km_fill_dense(AS_DENSE(dst), value));
}

KmStatus km_vector_set(KmVector *dst, double value) {
  return KM_RUN(km_fill_dense(AS_DENSE(dst), value));
}

KmStatus km_matrix_set_sequence(KmMatrix *dst, double start, double step) {
  return KM_RUN(km_fill_sequence(AS_DENSE(dst), start, step));
}

KmStatus km_vector_set_sequence(KmVector *dst, double start, double step) {
  return KM_RUN(km_fill_sequence(AS_DENSE(dst), start, step));
}

KmStatus km_matrix_set_unit(KmMatrix *dst) { return KM_RUN(km_set_unit(AS_DENSE(dst))); }

KmStatus km_matrix_set_zero_above_diag(KmMatrix *dst) {
  return KM_RUN(km_run_mirror(AS_DENSE(dst), KM_MIRROR_ZERO_UPPER, 0));
}

KmStatus km_matrix_copy_from_mat(KmMatrix *dst, const KmMatrix *src, KmTrans trans) {
  return KM_RUN(km_transfer_dense(AS_DENSE(dst), AS_DENSE(src), trans));
}

KmStatus km_vector_copy_from_vec(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_transfer_dense(AS_DENSE(dst), AS_DENSE(src), KM_NO_TRANS));
}

KmStatus km_matrix_copy_rows_from_vec(KmMatrix *dst, const KmVector *v) {
  return KM_RUN(km_copy_to_slice(AS_DENSE(dst), KM_SLICE_ROWS, 0, AS_DENSE(v)));
}

KmStatus km_matrix_copy_cols_from_vec(KmMatrix *dst, const KmVector *v) {
  return KM_RUN(km_copy_to_slice(AS_DENSE(dst), KM_SLICE_COLS, 0, AS_DENSE(v)));
}

KmStatus km_matrix_copy_row_from_vec(KmMatrix *dst, const KmVector *v, int64_t r) {
  return KM_RUN(km_copy_to_slice(AS_DENSE(dst), KM_SLICE_ROW, r, AS_DENSE(v)));
}

KmStatus km_matrix_copy_col_from_vec(KmMatrix *dst, const KmVector *v, int64_t c) {
  return KM_RUN(km_copy_to_slice(AS_DENSE(dst), KM_SLICE_COL, c, AS_DENSE(v)));
}

KmStatus km_matrix_copy_diag_from_vec(KmMatrix *dst, const KmVector *v) {
  return KM_RUN(km_copy_to_slice(AS_DENSE(dst), KM_SLICE_DIAGONAL, 0, AS_DENSE(v)));
}

KmStatus km_vector_copy_rows_from_mat(KmVector *dst, const KmMatrix *m) {
  return KM_RUN(km_copy_from_slice(AS_DENSE(dst), AS_DENSE(m), KM_SLICE_ROWS, 0));
}

KmStatus km_vector_copy_cols_from_mat(KmVector *dst, const KmMatrix *m) {
  return KM_RUN(km_copy_from_slice(AS_DENSE(dst), AS_DENSE(m), KM_SLICE_COLS, 0));
}

KmStatus km_vector_copy_row_from_mat(KmVector *dst, const KmMatrix *m, int64_t r) {
  return KM_RUN(km_copy_from_slice(AS_DENSE(dst), AS_DENSE(m), KM_SLICE_ROW, r));
}

KmStatus km_vector_copy_col_from_mat(KmVector *dst, const KmMatrix *m, int64_t c) {
  return KM_RUN(km_copy_from_slice(AS_DENSE(dst), AS_DENSE(m), KM_SLICE_COL, c));
}

KmStatus km_vector_copy_diag_from_mat(KmVector *dst, const KmMatrix *m) {
  return KM_RUN(km_copy_from_slice(AS_DENSE(dst), AS_DENSE(m), KM_SLICE_DIAGONAL, 0));
}

KmStatus km_matrix_copy_lower_to_upper(KmMatrix *m) {
  return KM_RUN(km_run_mirror(AS_DENSE(m), KM_MIRROR_LOWER_TO_UPPER, 0));
}

KmStatus km_matrix_copy_upper_to_lower(KmMatrix *m) {
  return KM_RUN(km_run_mirror(AS_DENSE(m), KM_MIRROR_UPPER_TO_LOWER, 0));
}
