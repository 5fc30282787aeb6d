/* Validates and submits the statistics of each utterance, and the group norm that uses them. */
#include "matrix/ops/nn/layers/norm.h"
#include "matrix/ops/nn/layers/temporaries.h"
#include "matrix/ops/nn/layers/validation.h"

/* Completes `merge`, whose outputs are on device_id and not empty, and runs it on src. */
static KmStatus submit_statistics(KmMergeMomentsArgs *merge, const KmDense *src, int device_id) {
  constexpr int MIN_SLICE_ROWS = 256;
  constexpr int MIN_SLICE_ELEMENTS = 16384;
  const KmSegmentsView *segments = &merge->segments;
  merge->cols = src->cols;
  merge->compute_dtype = km_get_compute_dtype(src->dtype);
  merge->slice_rows = km_max(MIN_SLICE_ROWS, MIN_SLICE_ELEMENTS / src->cols);
  KM_TEMPORARY(moments);
  if (segments->max_length == 0) {
    km_accept_empty(src);
  } else {
    KM_TRY(km_allocate_dense(&moments, segments->count * src->cols,
                             2 * km_ceil_div(segments->max_length, merge->slice_rows), KM_F64,
                             device_id));
    const KmSliceMomentsArgs args = {moments, *src, *segments, merge->slice_rows};
    KM_TRY(KM_SUBMIT(slice_moments, device_id, &args, {&args.moments, KM_WRITES_ALL},
                     {&args.src, KM_READS}, KM_SEGMENTS_OPERANDS(&args.segments)));
  }
  merge->moments = moments;
  return KM_SUBMIT(merge_moments, device_id, merge, {&merge->mean, KM_WRITES_ALL},
                   {&merge->variance, KM_WRITES_ALL}, {&merge->deviation, KM_WRITES_ALL},
                   {&merge->scaling, KM_WRITES_ALL}, {&merge->gain, KM_READS},
                   {&merge->bias, KM_READS}, {&merge->moments, KM_READS},
                   KM_SEGMENTS_OPERANDS(segments));
}

static KmStatus check_source(const KmDense *src, KmSegmentsView *segments, bool is_written) {
  KM_TRY(km_check_operand(src, KM_ACCEPTED_DTYPES(slice_moments)));
  return km_check_segments(segments, src, is_written);
}

static KmStatus check_statistic(const KmDense *dst, int64_t cols, const KmDense *src,
                                const KmSegmentsView *segments) {
  KM_TRY(km_check_layer_operand(src, dst, segments->count, cols));
  if (km_has_segments(segments)) KM_TRY(km_check_same_device(dst, &segments->lengths));
  return km_check_disjoint(dst, src);
}

KmStatus km_compute_segment_moments(const KmDense *mean, const KmDense *variance,
                                    const KmDense *src, KmSegmentsView segments) {
  KM_TRY(check_source(src, &segments, false));
  if (km_is_present(mean)) KM_TRY(check_statistic(mean, src->cols, src, &segments));
  if (km_is_present(variance)) KM_TRY(check_statistic(variance, src->cols, src, &segments));
  KM_TRY(km_check_same_device(mean, variance));
  KM_TRY(km_check_disjoint(mean, variance));
  const KmDense *output = mean->data ? mean : variance;
  if (!output->data) return km_accept_empty(src);
  KmMergeMomentsArgs merge = {*mean, *variance, .segments = segments, .group_cols = 1};
  return submit_statistics(&merge, src, km_get_device_id(output));
}

KmStatus km_pool_segment_statistics(const KmDense *dst, const KmDense *src, KmSegmentsView segments,
                                    double epsilon) {
  KM_TRY(check_source(src, &segments, false));
  KM_TRY(check_statistic(dst, 2 * src->cols, src, &segments));
  KM_TRY(km_check_epsilon(epsilon));
  if (km_is_empty(dst)) return km_accept_empty(dst);
  KmMergeMomentsArgs merge = {
      .mean = km_make_submatrix(dst, 0, dst->rows, 0, src->cols),
      .deviation = km_make_submatrix(dst, 0, dst->rows, src->cols, src->cols),
      .segments = segments,
      .group_cols = 1,
      .epsilon = epsilon};
  return submit_statistics(&merge, src, km_get_device_id(dst));
}

static KmStatus check_activation(KmActivation activation) {
#define X(enumerator, formula) || activation == (enumerator)
  if (activation == KM_IDENTITY KM_ACTIVATIONS(X)) return KM_OK;
#undef X
  return KM_FAIL(KM_ERR_ARGUMENT, "activation is %d; expected a KmActivation", (int)activation);
}

KmStatus km_run_group_norm(KmScaleSegmentsArgs *args, int64_t group_count, const KmDense *gain,
                           const KmDense *bias, double epsilon) {
  const KmDense *src = &args->src, *dst = &args->dst;
  KM_TRY(check_source(src, &args->segments, true));
  KM_TRY(km_check_layer_operand(src, dst, src->rows, src->cols));
  if (group_count < (src->cols > 0) || (group_count > 0 && src->cols % group_count)) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "group_count is %" PRId64 "; expected a divisor of src->cols, %" PRId64,
                   group_count, src->cols);
  }
  KM_TRY(km_check_optional_operand(src, gain, 1, src->cols));
  KM_TRY(km_check_optional_operand(src, bias, 1, src->cols));
  KM_TRY(km_check_epsilon(epsilon));
  KM_TRY(check_activation(args->activation));
  KM_TRY(km_check_disjoint_or_alias(dst, src));
  KM_TRY(KM_CHECK_DISJOINT_OUTPUTS(1, dst, gain, bias));
  if (group_count == 0 || km_is_empty(dst) || args->segments.max_length == 0 ||
      args->segments.count == 0)
    return km_accept_empty(dst);

  const int device_id = km_get_device_id(src);
  KM_TEMPORARY(scaling);
  KM_TRY(km_allocate_dense(&scaling, args->segments.count, 3 * src->cols,
                           km_get_compute_dtype(src->dtype), device_id));
  KmMergeMomentsArgs merge = {.scaling = scaling,
                              *gain,
                              *bias,
                              .segments = args->segments,
                              .group_cols = src->cols / group_count,
                              .epsilon = epsilon};
  KM_TRY(submit_statistics(&merge, src, device_id));
  args->scaling = scaling;
  return KM_SUBMIT(scale_segments, device_id, args,
                   {dst, km_has_segments(&args->segments) ? KM_UPDATES : KM_WRITES_ALL},
                   {src, KM_READS}, {&args->scaling, KM_READS},
                   KM_SEGMENTS_OPERANDS(&args->segments));
}
