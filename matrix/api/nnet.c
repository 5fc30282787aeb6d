/* The functions of <kmat/nnet.h>. */
#include <kmat/nnet.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/nn/nnet.h"

KmStatus km_matrix_sigmoid(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sigmoid, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_sigmoid(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sigmoid, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_soft_hinge(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_soft_hinge, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_soft_hinge(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_soft_hinge, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_apply_gelu(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_gelu, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_apply_gelu(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_gelu, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_apply_silu(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_silu, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_apply_silu(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_silu, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_diff_gelu(KmMatrix *dst, const KmMatrix *src, const KmMatrix *diff) {
  return KM_RUN(km_run_binary_map(KM_MAP_diff_gelu, AS_DENSE(dst), AS_DENSE(src), AS_DENSE(diff)));
}

KmStatus km_vector_diff_gelu(KmVector *dst, const KmVector *src, const KmVector *diff) {
  return KM_RUN(km_run_binary_map(KM_MAP_diff_gelu, AS_DENSE(dst), AS_DENSE(src), AS_DENSE(diff)));
}

KmStatus km_matrix_diff_silu(KmMatrix *dst, const KmMatrix *src, const KmMatrix *diff) {
  return KM_RUN(km_run_binary_map(KM_MAP_diff_silu, AS_DENSE(dst), AS_DENSE(src), AS_DENSE(diff)));
}

KmStatus km_vector_diff_silu(KmVector *dst, const KmVector *src, const KmVector *diff) {
  return KM_RUN(km_run_binary_map(KM_MAP_diff_silu, AS_DENSE(dst), AS_DENSE(src), AS_DENSE(diff)));
}

KmStatus km_matrix_diff_sigmoid(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff) {
  return KM_RUN(
      km_run_binary_map(KM_MAP_diff_sigmoid, AS_DENSE(dst), AS_DENSE(value), AS_DENSE(diff)));
}

KmStatus km_vector_diff_sigmoid(KmVector *dst, const KmVector *value, const KmVector *diff) {
  return KM_RUN(
      km_run_binary_map(KM_MAP_diff_sigmoid, AS_DENSE(dst), AS_DENSE(value), AS_DENSE(diff)));
}

KmStatus km_matrix_diff_tanh(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff) {
  return KM_RUN(
      km_run_binary_map(KM_MAP_diff_tanh, AS_DENSE(dst), AS_DENSE(value), AS_DENSE(diff)));
}

KmStatus km_vector_diff_tanh(KmVector *dst, const KmVector *value, const KmVector *diff) {
  return KM_RUN(
      km_run_binary_map(KM_MAP_diff_tanh, AS_DENSE(dst), AS_DENSE(value), AS_DENSE(diff)));
}

KmStatus km_matrix_parametric_relu(KmMatrix *dst, const KmMatrix *src, const KmVector *alpha,
                                   const KmVector *beta) {
  return KM_RUN(
      km_apply_prelu(AS_DENSE(dst), AS_DENSE(src), AS_DENSE(src), AS_DENSE(alpha), AS_DENSE(beta)));
}

KmStatus km_matrix_diff_parametric_relu(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff,
                                        const KmVector *alpha, const KmVector *beta) {
  return KM_RUN(km_apply_prelu(AS_DENSE(dst), AS_DENSE(value), AS_DENSE(diff), AS_DENSE(alpha),
                               AS_DENSE(beta)));
}

KmStatus km_matrix_regularize_l1(KmMatrix *w, KmMatrix *grad, double l1, double lr) {
  return KM_RUN(km_regularize_l1(AS_DENSE(w), AS_DENSE(grad), l1, lr));
}

double km_matrix_softmax(KmMatrix *dst, const KmMatrix *src) {
  RETURN_SCALAR(km_reduce_and_emit_all(KM_REDUCE_softmax, AS_DENSE(dst), AS_DENSE(src), values),
                NAN);
}

double km_vector_softmax(KmVector *dst, const KmVector *src) {
  RETURN_SCALAR(km_reduce_and_emit_all(KM_REDUCE_softmax, AS_DENSE(dst), AS_DENSE(src), values),
                NAN);
}

double km_matrix_log_softmax(KmMatrix *dst, const KmMatrix *src) {
  RETURN_SCALAR(km_reduce_and_emit_all(KM_REDUCE_log_softmax, AS_DENSE(dst), AS_DENSE(src), values),
                NAN);
}

double km_vector_log_softmax(KmVector *dst, const KmVector *src) {
  RETURN_SCALAR(km_reduce_and_emit_all(KM_REDUCE_log_softmax, AS_DENSE(dst), AS_DENSE(src), values),
                NAN);
}

KmStatus km_matrix_softmax_per_row(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_reduce_and_emit_rows(KM_REDUCE_softmax, AS_DENSE(dst), AS_DENSE(src), nullptr));
}

KmStatus km_matrix_log_softmax_per_row(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(
      km_reduce_and_emit_rows(KM_REDUCE_log_softmax, AS_DENSE(dst), AS_DENSE(src), nullptr));
}

KmStatus km_matrix_diff_softmax_per_row(KmMatrix *dst, const KmMatrix *value,
                                        const KmMatrix *diff) {
  return KM_RUN(km_reduce_and_emit_rows(KM_REDUCE_diff_softmax, AS_DENSE(dst), AS_DENSE(value),
                                        AS_DENSE(diff)));
}

KmStatus km_matrix_diff_log_softmax_per_row(KmMatrix *dst, const KmMatrix *value,
                                            const KmMatrix *diff) {
  return KM_RUN(km_reduce_and_emit_rows(KM_REDUCE_diff_log_softmax, AS_DENSE(dst), AS_DENSE(value),
                                        AS_DENSE(diff)));
}

KmStatus km_matrix_normalize_per_row(KmMatrix *dst, const KmMatrix *src, double target_rms,
                                     bool add_log_stddev) {
  return KM_RUN(km_normalize_per_row(AS_DENSE(dst), AS_DENSE(src), target_rms, add_log_stddev));
}

KmStatus km_matrix_diff_normalize_per_row(KmMatrix *in_deriv, const KmMatrix *src,
                                          const KmMatrix *out_deriv, double target_rms,
                                          bool add_log_stddev) {
  return KM_RUN(km_diff_normalize_per_row(AS_DENSE(in_deriv), AS_DENSE(src), AS_DENSE(out_deriv),
                                          target_rms, add_log_stddev));
}

KmStatus km_matrix_group_pnorm(KmMatrix *dst, const KmMatrix *src, double p) {
  return KM_RUN(km_compute_group_pnorm(AS_DENSE(dst), AS_DENSE(src), p));
}

KmStatus km_matrix_group_max(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_compute_group_max(AS_DENSE(dst), AS_DENSE(src)));
}

KmStatus km_matrix_group_pnorm_deriv(KmMatrix *dst, const KmMatrix *in, const KmMatrix *out,
                                     double p) {
  return KM_RUN(km_diff_group_pnorm(AS_DENSE(dst), AS_DENSE(in), AS_DENSE(out), nullptr, p));
}

KmStatus km_matrix_diff_group_pnorm(KmMatrix *dst, const KmMatrix *in, const KmMatrix *out,
                                    const KmMatrix *out_deriv, double p) {
  return KM_RUN(
      km_diff_group_pnorm(AS_DENSE(dst), AS_DENSE(in), AS_DENSE(out), AS_DENSE(out_deriv), p));
}

KmStatus km_matrix_group_max_deriv(KmMatrix *dst, const KmMatrix *in, const KmMatrix *out) {
  return KM_RUN(km_run_map(KM_MAP_equal, AS_DENSE(dst),
                           KM_INPUTS({AS_DENSE(in)}, {AS_DENSE(out), KM_GROUPED}), 0, 0));
}
