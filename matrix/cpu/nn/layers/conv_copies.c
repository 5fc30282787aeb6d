/* The copies around a convolution: staging, the streaming state, and the order of the weights. */
#include "matrix/cpu/nn/layers/spans.h"
#include "matrix/formulas/conv.h"
#include "matrix/formulas/epilogue.h"

/* Sets row r of dst, which has the dtype of x or Real, to a row of the sequence. */
static void copy_sequence_row(const KmDense *dst, int64_t r, const KmConvSequence *sequence,
                              int64_t position) {
  const void *src = km_get_sequence_address(sequence, position, 0);
  const KmDtype dtype = sequence->input->x.dtype;
  void *row = km_get_element_address(dst, r, 0);
  const size_t byte_count = (size_t)(dst->cols * km_get_element_bytes(dst->dtype));
  if (!src) {
    memset(row, 0, byte_count);
  } else if (dst->dtype == dtype) {
    memmove(row, src, byte_count);
  } else {
    VARIANT(km_decode_span)(row, &(KmDense){(void *)src, .dtype = dtype}, 0, 0, dst->cols);
  }
}

static void stage_row_range(const void *context, int64_t begin, int64_t end) {
  const KmStageInputArgs *args = context;
  for (int64_t utterance = 0; utterance < args->input.segments.count; utterance++) {
    const KmSegment rows = km_get_staged_input_rows(args, utterance);
    const KmConvSequence sequence = km_get_conv_sequence(&args->input, utterance);
    for (int64_t r = km_max(begin, rows.start); r < km_min(end, rows.start + rows.length); r++)
      copy_sequence_row(&args->staged, r, &sequence, r - rows.start);
  }
}

KmStatus VARIANT(km_cpu_run_stage_input)(const KmStageInputArgs *args) {
  km_parallel_for(args->staged.rows, args->staged.rows * (args->staged.cols + 16), stage_row_range,
                  args);
  return KM_OK;
}

static void unstage_row(const KmUnstageOutputArgs *args, int64_t r, int64_t staged_row) {
  alignas(64) Real buffer[SPAN_SIZE], residual_buffer[SPAN_SIZE];
  const Real residual_scale = args->residual.data ? (Real)args->residual_scale : 0;
  for (int64_t c = 0; c < args->dst.cols; c += SPAN_SIZE) {
    const int64_t count = km_min(SPAN_SIZE, args->dst.cols - c);
    const Real *x = load_span(buffer, &args->staged, staged_row, c, count);
    const Real *residual = load_addends(residual_buffer, &args->residual, r, c, count);
    Real *y = get_output_span(buffer, &args->dst, r, c);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
      y[i] = km_apply_post_activation(x[i], 1, 0, residual_scale, residual[i]);
    store_span(&args->dst, r, c, y, count);
  }
}

static void unstage_row_range(const void *context, int64_t begin, int64_t end) {
  const KmUnstageOutputArgs *args = context;
  for (int64_t utterance = 0; utterance < args->staging.dst_segments.count; utterance++) {
    const KmSegment segment = km_get_segment(&args->staging.dst_segments, utterance);
    const int64_t start = km_get_staged_row(&args->staging, utterance);
    for (int64_t r = km_max(begin, start); r < km_min(end, start + segment.length); r++)
      unstage_row(args, segment.start + r - start, r);
  }
}

KmStatus VARIANT(km_cpu_run_unstage_output)(const KmUnstageOutputArgs *args) {
  km_parallel_for(args->staged.rows, args->staged.rows * (args->staged.cols + 16),
                  unstage_row_range, args);
  return KM_OK;
}

static void advance_state_range(const void *context, int64_t begin, int64_t end) {
  const KmConvInput *input = context;
  for (int64_t utterance = begin; utterance < end; utterance++) {
    const KmConvSequence sequence = km_get_conv_sequence(input, utterance);
    for (int64_t r = 0; r < input->left_padding; r++) {
      copy_sequence_row(&input->state, utterance * input->left_padding + r, &sequence,
                        sequence.segment.length + r);
    }
  }
}

KmStatus VARIANT(km_cpu_run_advance_conv_state)(const KmConvInput *input) {
  km_parallel_for(input->segments.count, input->state.rows * input->state.cols, advance_state_range,
                  input);
  return KM_OK;
}

KM_INLINE void permute_plane(const KmPermuteArgs *args, int64_t plane, KmDtype dst_dtype,
                             KmDtype src_dtype) {
  int64_t index[] = {plane / args->sizes[1], plane % args->sizes[1], 0, 0};
  for (index[2] = 0; index[2] < args->sizes[2]; index[2]++) {
    for (index[3] = 0; index[3] < args->sizes[3]; index[3]++)
      km_permute_element(args, index, dst_dtype, src_dtype);
  }
}

static void permute_plane_range(const void *context, int64_t begin, int64_t end) {
  const KmPermuteArgs args = *(const KmPermuteArgs *)context;
  for (int64_t plane = begin; plane < end; plane++) {
    if (KM_BITS == 64 || (args.dst.dtype == REAL_DTYPE && args.src.dtype == REAL_DTYPE)) {
      permute_plane(&args, plane, REAL_DTYPE, REAL_DTYPE);
    } else {
      permute_plane(&args, plane, args.dst.dtype, args.src.dtype);
    }
  }
}

KmStatus VARIANT(km_cpu_run_permute)(const KmPermuteArgs *args) {
  km_parallel_for(args->sizes[0] * args->sizes[1], 8 * args->dst.rows * args->dst.cols,
                  permute_plane_range, args);
  return KM_OK;
}
