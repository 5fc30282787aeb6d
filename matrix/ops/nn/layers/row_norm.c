/* Validates and submits the layers that work on each row: layer norm, RMS norm and GLU. */
#include "matrix/ops/map/map.h"
#include "matrix/ops/nn/layers/norm.h"
#include "matrix/ops/nn/layers/temporaries.h"
#include "matrix/ops/nn/layers/validation.h"

static KmStatus check_output_overlaps(const KmDense *output, const KmRowNormArgs *args) {
  KM_TRY(km_check_disjoint_or_alias(output, &args->src));
  if (args->residual.data) KM_TRY(km_check_disjoint_or_alias(output, &args->residual));
  return KM_CHECK_DISJOINT_OUTPUTS(1, output, &args->gain, &args->bias);
}

KmStatus km_run_row_norm(const KmRowNormArgs *args, bool needs_residual) {
  const KmDense *src = &args->src, *dst = &args->dst;
  KM_TRY(km_check_operand(src, KM_ACCEPTED_DTYPES(row_norm)));
  KM_TRY(km_check_layer_operand(src, dst, src->rows, src->cols));
  KM_TRY(km_check_optional_operand(src, &args->gain, 1, src->cols));
  KM_TRY(km_check_optional_operand(src, &args->bias, 1, src->cols));
  if (needs_residual) KM_TRY(km_check_layer_operand(src, &args->residual, src->rows, src->cols));
  KM_TRY(km_check_optional_operand(src, &args->sum, src->rows, src->cols));
  KM_TRY(km_check_epsilon(args->epsilon));
  KM_TRY(check_output_overlaps(dst, args));
  if (args->sum.data) {
    KM_TRY(check_output_overlaps(&args->sum, args));
    KM_TRY(km_check_disjoint(dst, &args->sum));
  }
  if (km_is_empty(dst)) return km_accept_empty(dst);
  return KM_SUBMIT(row_norm, km_get_device_id(src), args, {dst, KM_WRITES_ALL},
                   {&args->sum, KM_WRITES_ALL}, {src, KM_READS}, {&args->residual, KM_READS},
                   {&args->gain, KM_READS}, {&args->bias, KM_READS});
}

static KmStatus check_backward(const KmRowNormBackwardArgs *args, const KmDense *gain_deriv,
                               const KmDense *bias_deriv) {
  const KmDense *src = &args->src, *src_deriv = &args->src_deriv;
  KM_TRY(km_check_operand(src, KM_ACCEPTED_DTYPES(row_norm_backward)));
  KM_TRY(km_check_layer_operand(src, &args->dst_deriv, src->rows, src->cols));
  KM_TRY(km_check_optional_operand(src, src_deriv, src->rows, src->cols));
  KM_TRY(km_check_optional_operand(src, &args->gain, 1, src->cols));
  KM_TRY(km_check_optional_operand(src, gain_deriv, 1, src->cols));
  KM_TRY(km_check_optional_operand(src, bias_deriv, 1, src->cols));
  KM_TRY(km_check_epsilon(args->epsilon));
  KM_TRY(KM_CHECK_DISJOINT_OUTPUTS(3, src_deriv, gain_deriv, bias_deriv, src, &args->gain));
  KM_TRY(KM_CHECK_DISJOINT_OUTPUTS(2, gain_deriv, bias_deriv, &args->dst_deriv));
  return km_check_disjoint_or_alias(src_deriv, &args->dst_deriv);
}

/* `sums` is empty if src has no rows. */
static KmStatus store_parameter_deriv(const KmDense *deriv, const KmDense *sums, int column_block) {
  if (!deriv->data) return KM_OK;
  if (km_is_empty(sums)) return km_fill_dense(deriv, 0);
  const KmDense block = km_make_submatrix(sums, 0, 1, column_block * deriv->cols, deriv->cols);
  return km_copy_dense(deriv, &block, KM_NO_TRANS);
}

KmStatus km_backprop_row_norm(KmRowNormBackwardArgs *args, const KmDense *gain_deriv,
                              const KmDense *bias_deriv) {
  constexpr int MIN_SLICE_ROWS = 4;
  constexpr int MAX_SLICE_COUNT = 1024;
  KM_TRY(check_backward(args, gain_deriv, bias_deriv));
  const KmDense *src = &args->src;
  const int device_id = km_get_device_id(src);
  KM_TEMPORARY(partials);
  KM_TEMPORARY(sums);
  if (km_is_empty(src)) {
    km_accept_empty(src);
  } else {
    /* About sqrt(32 * rows) slices, so that the partial sums are a small fraction of the data. */
    args->slice_count = km_min(km_ceil_div(src->rows, MIN_SLICE_ROWS),
                               km_min((int64_t)sqrt(32.0 * (double)src->rows), MAX_SLICE_COUNT));
    if (gain_deriv->data || bias_deriv->data) {
      const KmDtype dtype = km_get_compute_dtype(src->dtype);
      KM_TRY(km_allocate_dense(&partials, args->slice_count, 2 * src->cols, dtype, device_id));
      KM_TRY(km_allocate_dense(&sums, 1, 2 * src->cols, dtype, device_id));
    }
    args->partials = partials;
    KM_TRY(KM_SUBMIT(row_norm_backward, device_id, args, {&args->src_deriv, KM_WRITES_ALL},
                     {&args->partials, KM_WRITES_ALL}, {src, KM_READS}, {&args->gain, KM_READS},
                     {&args->dst_deriv, KM_READS}));
    if (sums.data) KM_TRY(km_sum_rows(&sums, &partials));
  }
  KM_TRY(store_parameter_deriv(gain_deriv, &sums, 0));
  return store_parameter_deriv(bias_deriv, &sums, 1);
}

KmStatus km_run_glu(const KmDense *dst, const KmDense *src) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_matching_any_real_operand(dst, src));
  KM_TRY(km_check_shape(src, dst->rows, 2 * dst->cols));
  const KmDense values = km_make_submatrix(src, 0, src->rows, 0, dst->cols);
  const KmDense gates = km_make_submatrix(src, 0, src->rows, dst->cols, dst->cols);
  return km_run_map(KM_MAP_glu, dst, KM_INPUTS({&values}, {&gates}), 0, 0);
}
