/* The functions of <kmat/gather.h>. */
#include <kmat/gather.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/index/gather.h"

KmStatus km_matrix_copy_rows(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes) {
  return KM_RUN(
      km_run_gather(KM_MAP_copy, AS_DENSE(dst), 1, AS_DENSE(src), KM_ROW_INDEX, AS_DENSE(indexes)));
}

KmStatus km_matrix_add_rows(KmMatrix *dst, double alpha, const KmMatrix *src,
                            const KmArray *indexes) {
  return KM_RUN(km_run_gather(KM_MAP_axpby, AS_DENSE(dst), alpha, AS_DENSE(src), KM_ROW_INDEX,
                              AS_DENSE(indexes)));
}

KmStatus km_matrix_mul_rows(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes) {
  return KM_RUN(
      km_run_gather(KM_MAP_mul, AS_DENSE(dst), 1, AS_DENSE(src), KM_ROW_INDEX, AS_DENSE(indexes)));
}

KmStatus km_matrix_copy_to_rows(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes) {
  return KM_RUN(km_scatter_rows(AS_DENSE(dst), false, 1, AS_DENSE(src), AS_DENSE(indexes)));
}

KmStatus km_matrix_add_to_rows(KmMatrix *dst, double alpha, const KmMatrix *src,
                               const KmArray *indexes) {
  return KM_RUN(km_scatter_rows(AS_DENSE(dst), true, alpha, AS_DENSE(src), AS_DENSE(indexes)));
}

KmStatus km_matrix_copy_cols(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes) {
  return KM_RUN(
      km_run_gather(KM_MAP_copy, AS_DENSE(dst), 1, AS_DENSE(src), KM_COL_INDEX, AS_DENSE(indexes)));
}

KmStatus km_matrix_add_cols(KmMatrix *dst, const KmMatrix *src, const KmArray *indexes) {
  return KM_RUN(km_run_gather(KM_MAP_axpby, AS_DENSE(dst), 1, AS_DENSE(src), KM_COL_INDEX,
                              AS_DENSE(indexes)));
}

KmStatus km_matrix_splice(KmMatrix *dst, const KmMatrix *src, const KmArray *offsets) {
  return KM_RUN(km_splice_rows(AS_DENSE(dst), AS_DENSE(src), AS_DENSE(offsets)));
}

KmStatus km_matrix_copy_range_from_mat_clamped(KmMatrix *dst, const KmMatrix *src, int64_t start,
                                               int64_t end, int64_t low, int64_t high) {
  return KM_RUN(km_copy_clamped_rows(AS_DENSE(dst), AS_DENSE(src), start, end, low, high));
}

KmStatus km_matrix_sum_column_ranges(KmMatrix *dst, const KmMatrix *src, const KmArray *ranges) {
  return KM_RUN(
      km_sum_ranges(KM_SUMS_COLUMN_RANGES, AS_DENSE(dst), AS_DENSE(src), AS_DENSE(ranges)));
}

KmStatus km_matrix_add_row_ranges(KmMatrix *dst, const KmMatrix *src, const KmArray *ranges) {
  return KM_RUN(km_sum_ranges(KM_SUMS_ROW_RANGES, AS_DENSE(dst), AS_DENSE(src), AS_DENSE(ranges)));
}

KmStatus km_matrix_add_mat_blocks(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans) {
  return KM_RUN(km_add_blocks(AS_DENSE(dst), alpha, AS_DENSE(a), trans));
}

KmStatus km_matrix_add_elements(KmMatrix *dst, double alpha, const KmElement *elements,
                                int64_t count) {
  return KM_RUN(km_add_element_list(AS_DENSE(dst), alpha, elements, count));
}

KmStatus km_matrix_add_elements_at(KmMatrix *dst, double alpha, const KmArray *pairs,
                                   const KmVector *values) {
  return KM_RUN(km_add_at_pairs(AS_DENSE(dst), alpha, AS_DENSE(pairs), AS_DENSE(values)));
}

KmStatus km_matrix_add_to_elements(KmMatrix *dst, double alpha, const KmArray *indexes) {
  return KM_RUN(km_add_in_rows(AS_DENSE(dst), alpha, AS_DENSE(indexes)));
}

KmStatus km_matrix_lookup(const KmMatrix *m, const KmArray *pairs, KmVector *dst) {
  return KM_RUN(km_look_up_elements(AS_DENSE(dst), AS_DENSE(m), KM_INDEX_PAIR, AS_DENSE(pairs)));
}

KmStatus km_vector_copy_elements(KmVector *dst, const KmMatrix *m, KmTrans trans,
                                 const KmArray *indexes) {
  return KM_RUN(km_look_up_in_rows(AS_DENSE(dst), AS_DENSE(m), trans, AS_DENSE(indexes)));
}

KmStatus km_matrix_diff_xent(KmMatrix *probs, const KmArray *targets, KmVector *log_post) {
  KmDense resized = RESIZABLE_DENSE(log_post);
  const KmStatus status = KM_RUN(km_diff_xent(AS_DENSE(probs), AS_DENSE(targets), &resized));
  if (status == KM_OK) *log_post = to_vector(&resized);
  return status;
}

KmStatus km_matrix_comp_objf_and_deriv(KmMatrix *deriv, const KmElement *labels, int64_t count,
                                       const KmMatrix *probs, double *objf, double *total_weight) {
  return KM_RUN(km_compute_objf_and_deriv(AS_DENSE(deriv), labels, count, AS_DENSE(probs), objf,
                                          total_weight));
}
