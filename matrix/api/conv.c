/* The functions of <kmat/conv.h>. */
#include <kmat/conv.h>

#include "matrix/api/segments_operands.h"
#include "matrix/api/weights_operands.h"
#include "matrix/ops/nn/layers/conv.h"

static KmDenseConv from_conv_options(const KmConv1d *options) {
  static const KmConv1d defaults;
  if (!options) options = &defaults;
  return (KmDenseConv){
      options->stride,
      options->dilation,
      options->left_padding,
      options->right_padding,
      options->group_count,
      from_segments(options->segments, "options->segments"),
      from_segments(options->dst_segments, "options->dst_segments"),
      *AS_DENSE(options->state),
      {*AS_DENSE(options->bias), *AS_DENSE(options->scale), *AS_DENSE(options->shift),
       *AS_DENSE(options->residual), options->residual_scale, options->activation}};
}

static KmDenseConvWeights from_conv_weights(const KmConvWeights *w) {
  return w ? (KmDenseConvWeights){from_weights(&w->weights), w->tap_count, w->dilation,
                                  w->group_count}
           : (KmDenseConvWeights){0};
}

int64_t km_count_conv1d_rows(int64_t row_count, int tap_count, const KmConv1d *options) {
  const KmDenseConv conv = from_conv_options(options);
  int64_t result = 0;
  return KM_RUN_VALUE(km_count_conv_rows(row_count, tap_count, &conv, &result), result, -1);
}

KmStatus km_matrix_apply_conv1d(KmMatrix *dst, const KmMatrix *x, const KmMatrix *w,
                                const KmConv1d *options) {
  const KmDenseConv conv = from_conv_options(options);
  return KM_RUN(km_run_conv(AS_DENSE(dst), AS_DENSE(x), AS_DENSE(w), &conv));
}

KmStatus km_conv_weights_prepare(KmConvWeights *weights, const KmMatrix *w, int tap_count,
                                 const KmConv1d *options) {
  const KmDenseConv conv = from_conv_options(options);
  KmDenseConvWeights updated = from_conv_weights(weights);
  KM_TRY(KM_RUN(weights ? km_prepare_conv_weights(&updated, AS_DENSE(w), tap_count, &conv)
                        : KM_FAIL(KM_ERR_ARGUMENT, "weights is a null pointer")));
  if (weights) {
    *weights = (KmConvWeights){to_weights(&updated.weights), updated.tap_count, updated.dilation,
                               updated.group_count};
  }
  return KM_OK;
}

void km_conv_weights_free(KmConvWeights *weights) {
  if (!weights) return;
  KmDenseWeights updated = from_weights(&weights->weights);
  km_free_dense_weights(&updated);
  *weights = (KmConvWeights){to_weights(&updated)};
}

KmStatus km_matrix_apply_conv1d_prepared(KmMatrix *dst, const KmMatrix *x,
                                         const KmConvWeights *weights, const KmConv1d *options) {
  const KmDenseConv conv = from_conv_options(options);
  const KmDenseConvWeights prepared = from_conv_weights(weights);
  return KM_RUN(km_run_prepared_conv(AS_DENSE(dst), AS_DENSE(x), &prepared, &conv));
}

KmStatus km_matrix_backprop_conv1d(KmMatrix *x_deriv, KmMatrix *w_deriv, KmVector *bias_deriv,
                                   const KmMatrix *x, const KmMatrix *w, const KmMatrix *dst_deriv,
                                   const KmConv1d *options) {
  const KmDenseConv conv = from_conv_options(options);
  return KM_RUN(km_backprop_conv(AS_DENSE(x_deriv), AS_DENSE(w_deriv), AS_DENSE(bias_deriv),
                                 AS_DENSE(x), AS_DENSE(w), AS_DENSE(dst_deriv), &conv));
}
