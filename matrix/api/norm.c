/* The functions of <kmat/norm.h>. */
#include <kmat/norm.h>

#include "matrix/api/segments_operands.h"
#include "matrix/ops/nn/layers/norm.h"
#include "matrix/ops/nn/layers/validation.h"

KmStatus km_matrix_apply_layer_norm(KmMatrix *dst, const KmMatrix *src, const KmVector *gain,
                                    const KmVector *bias, double epsilon) {
  const KmRowNormArgs args = {
      *AS_DENSE(dst),    *AS_DENSE(src),    *AS_DENSE(gain), *AS_DENSE(bias),
      KM_ABSENT_OPERAND, KM_ABSENT_OPERAND, epsilon,         true};
  return KM_RUN(km_run_row_norm(&args, false));
}

KmStatus km_matrix_apply_rms_norm(KmMatrix *dst, const KmMatrix *src, const KmVector *gain,
                                  double epsilon) {
  const KmRowNormArgs args = {
      *AS_DENSE(dst),    *AS_DENSE(src),    *AS_DENSE(gain), KM_ABSENT_OPERAND,
      KM_ABSENT_OPERAND, KM_ABSENT_OPERAND, epsilon,         false};
  return KM_RUN(km_run_row_norm(&args, false));
}

KmStatus km_matrix_apply_residual_layer_norm(KmMatrix *dst, KmMatrix *sum, const KmMatrix *src,
                                             const KmMatrix *residual, const KmVector *gain,
                                             const KmVector *bias, double epsilon) {
  const KmRowNormArgs args = {*AS_DENSE(dst),      *AS_DENSE(src), *AS_DENSE(gain), *AS_DENSE(bias),
                              *AS_DENSE(residual), *AS_DENSE(sum), epsilon,         true};
  return KM_RUN(km_run_row_norm(&args, true));
}

KmStatus km_matrix_apply_residual_rms_norm(KmMatrix *dst, KmMatrix *sum, const KmMatrix *src,
                                           const KmMatrix *residual, const KmVector *gain,
                                           double epsilon) {
  const KmRowNormArgs args = {
      *AS_DENSE(dst),      *AS_DENSE(src), *AS_DENSE(gain), KM_ABSENT_OPERAND,
      *AS_DENSE(residual), *AS_DENSE(sum), epsilon,         false};
  return KM_RUN(km_run_row_norm(&args, true));
}

KmStatus km_matrix_backprop_layer_norm(KmMatrix *src_deriv, KmVector *gain_deriv,
                                       KmVector *bias_deriv, const KmMatrix *src,
                                       const KmVector *gain, const KmMatrix *dst_deriv,
                                       double epsilon) {
  KmRowNormBackwardArgs args = {*AS_DENSE(src_deriv), .src = *AS_DENSE(src), *AS_DENSE(gain),
                                *AS_DENSE(dst_deriv), .epsilon = epsilon,    .is_centered = true};
  return KM_RUN(km_backprop_row_norm(&args, AS_DENSE(gain_deriv), AS_DENSE(bias_deriv)));
}

KmStatus km_matrix_backprop_rms_norm(KmMatrix *src_deriv, KmVector *gain_deriv, const KmMatrix *src,
                                     const KmVector *gain, const KmMatrix *dst_deriv,
                                     double epsilon) {
  KmRowNormBackwardArgs args = {*AS_DENSE(src_deriv), .src = *AS_DENSE(src), *AS_DENSE(gain),
                                *AS_DENSE(dst_deriv), .epsilon = epsilon};
  return KM_RUN(km_backprop_row_norm(&args, AS_DENSE(gain_deriv), &KM_ABSENT_OPERAND));
}

KmStatus km_matrix_compute_mean_and_variance(KmMatrix *mean, KmMatrix *variance,
                                             const KmMatrix *src, const KmSegments *segments) {
  return KM_RUN(km_compute_segment_moments(AS_DENSE(mean), AS_DENSE(variance), AS_DENSE(src),
                                           from_segments(segments, "segments")));
}

KmStatus km_matrix_pool_statistics(KmMatrix *dst, const KmMatrix *src, const KmSegments *segments,
                                   double epsilon) {
  return KM_RUN(km_pool_segment_statistics(AS_DENSE(dst), AS_DENSE(src),
                                           from_segments(segments, "segments"), epsilon));
}

KmStatus km_matrix_apply_group_norm(KmMatrix *dst, const KmMatrix *src, const KmSegments *segments,
                                    int64_t group_count, const KmVector *gain, const KmVector *bias,
                                    double epsilon, KmActivation activation) {
  KmScaleSegmentsArgs args = {*AS_DENSE(dst), *AS_DENSE(src),
                              .segments = from_segments(segments, "segments"), activation};
  return KM_RUN(km_run_group_norm(&args, group_count, AS_DENSE(gain), AS_DENSE(bias), epsilon));
}

KmStatus km_matrix_apply_glu(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_glu(AS_DENSE(dst), AS_DENSE(src)));
}
