/* The steps that the forward and the backward convolution share. */
#ifndef KM_MATRIX_OPS_NN_LAYERS_CONV_PLAN_H
#define KM_MATRIX_OPS_NN_LAYERS_CONV_PLAN_H

#include "matrix/ops/nn/layers/conv.h"

/* conv_validation.c */

/* Sets `shape` for weights of w_rows x w_cols with tap_count taps. */
KmStatus km_make_conv_shape(KmConvShape *shape, int64_t w_rows, int64_t w_cols, int tap_count,
                            const KmDenseConv *options);
/* Checks x, w and the shape of w, and sets `shape`. */
KmStatus km_infer_conv_shape(KmConvShape *shape, const KmDense *x, const KmDense *w,
                             const KmDenseConv *options);
/* Given args->shape and a checked x, checks the columns of x, the shape of dst and the segments,
 * and sets args->dst, args->input and args->dst_segments. */
KmStatus km_check_conv_rows(KmConvArgs *args, const KmDense *dst, const KmDense *x,
                            const KmDenseConv *options, bool is_dst_written);

/* conv_weights.c */

/* With fewer input channels than this, a tap is too narrow for the GEMM kernels. */
constexpr int KM_MIN_GEMM_CHANNELS = 16;

static inline bool km_is_gemm_conv(const KmConvShape *shape) {
  return shape->group_count == 1 && shape->group_inputs >= KM_MIN_GEMM_CHANNELS;
}

/* Without dilation, the taps of a row are contiguous, and form one tap of the GEMM. */
static inline int km_count_gemm_taps(const KmConvShape *shape) {
  return shape->dilation == 1 ? 1 : shape->tap_count;
}

typedef enum KmWeightOrder : uint8_t {
  KM_ORDER_PUBLIC,  /* [output][input][tap] */
  KM_ORDER_GEMM,    /* [output][tap][input] */
  KM_ORDER_NARROW,  /* [tap][input][output] */
  KM_ORDER_GROUPED, /* [group][tap][input][output in group] */
  KM_ORDER_REVERSED /* as a source only: the public weights of the transposed convolution */
} KmWeightOrder;

/* Allocates weights that are uninitialized and have this order. */
KmStatus km_allocate_conv_weights(KmDense *weights, KmWeightOrder order, const KmConvShape *shape,
                                  KmDtype dtype, int device_id);
KmStatus km_reorder_conv_weights(const KmDense *dst, KmWeightOrder dst_order, const KmDense *src,
                                 KmWeightOrder src_order, const KmConvShape *shape);
/* Allocates `weights` and copies w to it, in the order that km_submit_conv needs. */
KmStatus km_copy_conv_weights(KmDense *weights, const KmDense *w, KmWeightOrder order,
                              const KmConvShape *shape);

/* conv.c */

KmConvStaging km_make_conv_staging(const KmConvArgs *args);
/* The number of GEMM rows, without the last gap. */
static inline int64_t km_count_staged_rows(const KmConvStaging *staging) {
  return km_get_staged_row(staging, staging->dst_segments.count) - staging->gap;
}
/* Allocates `staged` and fills it with the input rows of a convolution with this stride and span.
 */
KmStatus km_stage_input(KmDense *staged, KmDtype dtype, int device_id, const KmConvInput *input,
                        const KmConvStaging *staging, int stride, int64_t span);
/* Whether an utterance of dst may have an element. */
static inline bool km_has_conv_output(const KmConvArgs *args) {
  return !km_is_empty(&args->dst) && args->dst_segments.count && args->dst_segments.max_length;
}
/* Runs a valid convolution that has output. `prepared` may be null; if not, it replaces
 * args->weights in a GEMM. A GEMM does not advance the state. */
KmStatus km_submit_conv(const KmConvArgs *args, const KmDenseWeights *prepared);

#endif
