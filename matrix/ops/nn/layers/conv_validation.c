/* Validates the options and the shapes of a convolution. */
#include <limits.h>

#include "matrix/core/allocation.h"
#include "matrix/ops/nn/layers/conv_plan.h"
#include "matrix/ops/nn/layers/validation.h"

static KmStatus check_options(const KmDenseConv *options) {
  static const char *const names[] = {"stride", "dilation", "left_padding", "right_padding",
                                      "group_count"};
  const int values[] = {options->stride, options->dilation, options->left_padding,
                        options->right_padding, options->group_count};
  for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
    if (values[i] < 0)
      return KM_FAIL(KM_ERR_ARGUMENT, "options->%s is %d; expected at least 0", names[i],
                     values[i]);
  }
  return KM_OK;
}

static KmStatus set_taps(KmConvShape *shape, int tap_count, const KmDenseConv *options) {
  KM_TRY(check_options(options));
  if (tap_count < 1)
    return KM_FAIL(KM_ERR_ARGUMENT, "tap_count is %d; expected at least 1", tap_count);
  *shape = (KmConvShape){km_max(options->group_count, 1), .tap_count = tap_count,
                         (int)km_max(options->stride, 1), (int)km_max(options->dilation, 1)};
  if (km_get_conv_span(shape) <= INT_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "options->dilation is %d; expected %d taps to span less than 2^31 rows",
                 options->dilation, tap_count);
}

static int64_t count_output_rows(int64_t row_count, const KmConvShape *shape,
                                 const KmDenseConv *options) {
  const int64_t excess =
      row_count + options->left_padding + options->right_padding - km_get_conv_span(shape);
  return excess < 0 ? 0 : excess / shape->stride + 1;
}

KmStatus km_count_conv_rows(int64_t row_count, int tap_count, const KmDenseConv *options,
                            int64_t *output_row_count) {
  KmConvShape shape;
  KM_TRY(set_taps(&shape, tap_count, options));
  if (row_count < 0 || row_count > KM_MAX_ELEMENTS)
    return KM_FAIL(KM_ERR_ARGUMENT, "row_count is %" PRId64 "; expected 0 to 2^48", row_count);
  *output_row_count = count_output_rows(row_count, &shape, options);
  return KM_OK;
}

KmStatus km_make_conv_shape(KmConvShape *shape, int64_t w_rows, int64_t w_cols, int tap_count,
                            const KmDenseConv *options) {
  KM_TRY(set_taps(shape, tap_count, options));
  shape->group_outputs = w_rows / shape->group_count;
  shape->group_inputs = w_cols / tap_count;
  if (w_rows % shape->group_count == 0 && w_cols % tap_count == 0) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "w has shape " KM_SHAPE "; expected a multiple of %" PRId64
                 " rows (options->group_count) and of %d columns (tap_count)",
                 w_rows, w_cols, shape->group_count, tap_count);
}

KmStatus km_infer_conv_shape(KmConvShape *shape, const KmDense *x, const KmDense *w,
                             const KmDenseConv *options) {
  KM_TRY(km_check_operand(x, KM_ACCEPTED_DTYPES(conv)));
  KM_TRY(km_check_layer_operand(x, w, w->rows, w->cols));
  KM_TRY(check_options(options));
  const int64_t group_count = km_max(options->group_count, 1), group_inputs = x->cols / group_count;
  if (x->cols % group_count) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "x->cols is %" PRId64 "; expected a multiple of options->group_count, %d",
                   x->cols, options->group_count);
  }
  const int64_t tap_count = group_inputs ? w->cols / group_inputs : 1;
  if (tap_count < 1 || tap_count > INT_MAX || tap_count * group_inputs != w->cols) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "w->cols is %" PRId64 "; expected the number of taps times %" PRId64
                   " (x->cols / options->group_count)",
                   w->cols, group_inputs);
  }
  return km_make_conv_shape(shape, w->rows, w->cols, (int)tap_count, options);
}

static KmStatus check_dst_segments(KmConvArgs *args, const KmDenseConv *options,
                                   bool is_dst_written) {
  const KmSegmentsView *segments = &args->input.segments;
  KmSegmentsView *dst_segments = &args->dst_segments;
  const int64_t max_length = count_output_rows(segments->max_length, &args->shape, options);
  *dst_segments = options->dst_segments;
  if (km_has_segments(segments) && !km_has_segments(dst_segments)) {
    const int64_t padding = (int64_t)options->left_padding + options->right_padding;
    if (args->shape.stride > 1 || padding != km_get_conv_span(&args->shape) - 1) {
      return KM_FAIL(KM_ERR_ARGUMENT,
                     "options->dst_segments is a null pointer; expected the utterances of the "
                     "output, because stride %d and padding %" PRId64 " change their lengths",
                     args->shape.stride, padding);
    }
    *dst_segments = *segments;
  }
  if (!km_has_segments(dst_segments))
    KM_TRY(km_check_shape(&args->dst, max_length, args->dst.cols));
  KM_TRY(km_check_segments(dst_segments, &args->dst, is_dst_written));
  KM_TRY(km_check_same_segment_count(segments, dst_segments));
  if (km_has_segments(segments)) KM_TRY(km_check_same_device(&args->dst, &segments->lengths));
  /* The max_length of a cache is only its capacity. */
  if (dst_segments->max_length == max_length || segments->count == 0 ||
      segments->layout == KM_SEGMENTS_RESERVED ||
      (dst_segments->layout == KM_SEGMENTS_RESERVED && dst_segments->max_length > max_length)) {
    return KM_OK;
  }
  return KM_FAIL(KM_ERR_SHAPE,
                 "options->dst_segments->max_length is %" PRId64 "; expected %" PRId64
                 ", the output rows for %" PRId64 " input rows",
                 dst_segments->max_length, max_length, segments->max_length);
}

KmStatus km_check_conv_rows(KmConvArgs *args, const KmDense *dst, const KmDense *x,
                            const KmDenseConv *options, bool is_dst_written) {
  const KmConvShape *shape = &args->shape;
  KM_TRY(km_check_shape(x, x->rows, shape->group_count * shape->group_inputs));
  KM_TRY(km_check_layer_operand(x, dst, dst->rows, shape->group_count * shape->group_outputs));
  if (x->cols == 0 && !km_is_empty(dst))
    return KM_FAIL(KM_ERR_SHAPE, "x->cols is 0; expected at least one input channel");
  args->dst = *dst;
  args->input = (KmConvInput){*x, options->state, options->segments, options->left_padding, 1};
  KM_TRY(km_check_segments(&args->input.segments, x, false));
  return check_dst_segments(args, options, is_dst_written);
}
