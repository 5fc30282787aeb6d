/* The indexing that the convolution kernels of both backends share. */
#ifndef KM_MATRIX_FORMULAS_CONV_H
#define KM_MATRIX_FORMULAS_CONV_H

#include "matrix/core/conv.h"
#include "matrix/formulas/convert.h"

KM_FORMULA int km_get_element_bytes(KmDtype dtype) {
  return KM_BITS == 64 || dtype == KM_F32 ? (int)sizeof(Real) : 2;
}

/* One utterance of a KmConvInput. */
typedef struct KmConvSequence {
  const KmConvInput *input;
  int64_t utterance;
  KmSegment segment;
} KmConvSequence;

KM_FORMULA KmConvSequence km_get_conv_sequence(const KmConvInput *input, int64_t utterance) {
  const KmConvSequence sequence = {input, utterance, km_get_segment(&input->segments, utterance)};
  return sequence;
}

/* Returns the address of column c of row `position` >= 0, or null if that row is zeros. */
KM_FORMULA const void *km_get_sequence_address(const KmConvSequence *sequence, int64_t position,
                                               int64_t c) {
  const KmConvInput *input = sequence->input;
  const int element_bytes = km_get_element_bytes(input->x.dtype);
  int64_t t = position - input->left_padding;
  if (t < 0) {
    if (!input->state.data) return nullptr;
    const int64_t r = sequence->utterance * input->left_padding + position;
    return (const char *)input->state.data + (r * input->state.stride + c) * element_bytes;
  }
  if (input->upsampling > 1) {
    if (t % input->upsampling) return nullptr;
    t /= input->upsampling;
  }
  if (t >= sequence->segment.length) return nullptr;
  return (const char *)input->x.data +
         ((sequence->segment.start + t) * input->x.stride + c) * element_bytes;
}

/* The rows of args->staged that belong to an utterance. */
KM_FORMULA KmSegment km_get_staged_input_rows(const KmStageInputArgs *args, int64_t utterance) {
  const int64_t start = args->stride * km_get_staged_row(&args->staging, utterance);
  const int64_t end = args->stride * km_get_staged_row(&args->staging, utterance + 1);
  const KmSegment rows = {start, km_min(end, args->staged.rows) - start};
  return rows;
}

/* The numbers of output rows and of taps whose input rows fit in a buffer of window_rows rows. */
typedef struct KmConvWindow {
  int rows, tap_count;
} KmConvWindow;

/* max_rows <= window_rows. The output rows span at most max_rows input rows. */
KM_INLINE KmConvWindow km_plan_conv_window(const KmConvShape *shape, int max_rows, int max_taps,
                                           int window_rows) {
  const int rows = (max_rows - 1) / shape->stride + 1;
  const int tap_count = (window_rows - 1 - (rows - 1) * shape->stride) / shape->dilation + 1;
  const KmConvWindow window = {rows, tap_count < max_taps ? tap_count : max_taps};
  return window;
}

/* The input channel with this index within the group of an output channel. */
KM_FORMULA int64_t km_get_conv_input_col(const KmConvShape *shape, int64_t output, int64_t index) {
  return (shape->group_outputs == 1 ? output : output / shape->group_outputs) *
             shape->group_inputs +
         index;
}

/* Copies the element (index[0], index[1], index[2], index[3]). */
KM_FORMULA void km_permute_element(const KmPermuteArgs *args, const int64_t index[4],
                                   KmDtype dst_dtype, KmDtype src_dtype) {
  int64_t dst_offset = 0, src_offset = args->src_offset;
  for (int i = 0; i < 4; i++)
    dst_offset += index[i] * args->dst_strides[i], src_offset += index[i] * args->src_strides[i];
  km_store_element(args->dst.data, dst_dtype, dst_offset,
                   km_load_element(args->src.data, src_dtype, src_offset));
}

#endif
