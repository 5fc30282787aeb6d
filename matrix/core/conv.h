/* The operations of <kmat/conv.h>. An operand that is absent has null `data`. Outputs are not
 * empty, and all operands have one compute dtype. */
#ifndef KM_MATRIX_CORE_CONV_H
#define KM_MATRIX_CORE_CONV_H

#include "matrix/core/gemm.h"
#include "matrix/core/segments.h"

typedef struct KmConvShape {
  int64_t group_count, group_inputs, group_outputs; /* the last two count channels */
  int tap_count, stride, dilation;
} KmConvShape;

/* The number of input rows from the first tap to the last. */
KM_INLINE int64_t km_get_conv_span(const KmConvShape *shape) {
  return (int64_t)(shape->tap_count - 1) * shape->dilation + 1;
}

/* Whether a kernel's tile of output channels spans several groups, each of which is then too narrow
 * to be a matrix product. */
KM_INLINE bool km_has_narrow_groups(const KmConvShape *shape) { return shape->group_outputs < 8; }

/* Each utterance of x as an unbounded sequence: left_padding rows of `state` or of zeros, then its
 * own rows at intervals of `upsampling`, and zeros elsewhere. left_padding may be negative. */
typedef struct KmConvInput {
  KmDense x, state;
  KmSegmentsView segments;
  int64_t left_padding;
  int upsampling;
} KmConvInput;

#define KM_CONV_INPUT_OPERANDS(input, state_use) \
  {&(input)->x, KM_READS}, {&(input)->state, state_use}, KM_SEGMENTS_OPERANDS(&(input)->segments)

typedef struct KmConvEpilogue {
  KmDense bias, scale, shift, residual;
  double residual_scale;
  KmActivation activation;
} KmConvEpilogue;

/* The result points into `e`. */
static inline KmEpilogue km_make_gemm_epilogue(const KmConvEpilogue *e) {
  const KmEpilogue epilogue = {e->bias.memory.role == KM_NULL ? nullptr : &e->bias,
                               e->scale.memory.role == KM_NULL ? nullptr : &e->scale,
                               e->shift.memory.role == KM_NULL ? nullptr : &e->shift,
                               e->residual.memory.role == KM_NULL ? nullptr : &e->residual,
                               e->residual_scale,
                               e->activation};
  return epilogue;
}

/* A convolution without GEMM, followed by advance_conv_state if there is a state. With narrow
 * groups, `weights` has the layout [tap][input in group] by [output], and otherwise
 * [group][tap][input in group] by [output in group]. */
typedef struct KmConvArgs {
  KmDense dst, weights;
  KmConvInput input;
  KmSegmentsView dst_segments;
  KmConvShape shape;
  KmConvEpilogue epilogue;
} KmConvArgs;

/* The rows of a GEMM that covers a batch. Each utterance of the output is followed by at least
 * `gap` rows, so that the input rows of two utterances are disjoint. */
typedef struct KmConvStaging {
  KmSegmentsView dst_segments;
  int64_t gap;
} KmConvStaging;

/* The first GEMM row of an utterance or, for an index of `count`, the total number of rows. */
KM_INLINE int64_t km_get_staged_row(const KmConvStaging *staging, int64_t utterance) {
  const KmSegmentsView *segments = &staging->dst_segments;
  if (segments->layout != KM_SEGMENTS_STACKED)
    return utterance * (segments->max_length + staging->gap);
  return utterance * staging->gap + (utterance == segments->count
                                         ? segments->row_count
                                         : km_get_segment(segments, utterance).start);
}

/* Fills `staged` with the sequence of each utterance, from row stride * km_get_staged_row on. */
typedef struct KmStageInputArgs {
  KmDense staged;
  KmConvInput input;
  KmConvStaging staging;
  int stride;
} KmStageInputArgs;

/* Each utterance of dst = its rows of `staged` + residual_scale * residual. */
typedef struct KmUnstageOutputArgs {
  KmDense dst, staged, residual;
  KmConvStaging staging;
  double residual_scale;
} KmUnstageOutputArgs;

/* Copies a four-dimensional array and converts its dtype. Strides and src_offset are in elements.
 */
typedef struct KmPermuteArgs {
  KmDense dst, src;
  int64_t sizes[4], dst_strides[4], src_strides[4], src_offset;
} KmPermuteArgs;

/* Row i of `partials` becomes the derivative of the weights, in the layout for narrow groups, from
 * the slice_rows rows of dst_deriv that start at i * slice_rows. The operands have a compute dtype,
 * and x and dst_deriv are staged. */
typedef struct KmConvWeightDerivArgs {
  KmDense partials, x, dst_deriv;
  KmConvShape shape;
  int64_t slice_rows;
} KmConvWeightDerivArgs;

/* advance_conv_state sets the state to the last rows of the state followed by the utterance. */
#define KM_CONV_OPERATIONS(X)                            \
  X(conv, KmConvArgs, KM_REAL_DTYPES)                    \
  X(stage_input, KmStageInputArgs, KM_REAL_DTYPES)       \
  X(unstage_output, KmUnstageOutputArgs, KM_REAL_DTYPES) \
  X(advance_conv_state, KmConvInput, KM_REAL_DTYPES)     \
  X(permute, KmPermuteArgs, KM_REAL_DTYPES)              \
  X(conv_weight_deriv, KmConvWeightDerivArgs, KM_COMPUTE_DTYPES)

#endif
