/* The front end of <kmat/conv.h>, which documents the public behavior. */
#ifndef KM_MATRIX_OPS_NN_LAYERS_CONV_H
#define KM_MATRIX_OPS_NN_LAYERS_CONV_H

#include "matrix/core/conv.h"
#include "matrix/ops/gemm/affine.h"

/* KmConv1d and KmConvWeights, for both APIs. An operand that the caller omits has the role KM_NULL.
 */
typedef struct KmDenseConv {
  int stride, dilation, left_padding, right_padding, group_count;
  KmSegmentsView segments, dst_segments;
  KmDense state;
  KmConvEpilogue epilogue;
} KmDenseConv;

/* Unless the convolution runs as a GEMM, weights.unpacked has the layout of KmConvArgs. */
typedef struct KmDenseConvWeights {
  KmDenseWeights weights;
  int tap_count, dilation, group_count;
} KmDenseConvWeights;

KmStatus km_count_conv_rows(int64_t row_count, int tap_count, const KmDenseConv *options,
                            int64_t *output_row_count);
KmStatus km_run_conv(const KmDense *dst, const KmDense *x, const KmDense *w,
                     const KmDenseConv *options);
KmStatus km_prepare_conv_weights(KmDenseConvWeights *weights, const KmDense *w, int tap_count,
                                 const KmDenseConv *options);
KmStatus km_run_prepared_conv(const KmDense *dst, const KmDense *x,
                              const KmDenseConvWeights *weights, const KmDenseConv *options);
KmStatus km_backprop_conv(const KmDense *x_deriv, const KmDense *w_deriv, const KmDense *bias_deriv,
                          const KmDense *x, const KmDense *w, const KmDense *dst_deriv,
                          const KmDenseConv *options);

#endif
