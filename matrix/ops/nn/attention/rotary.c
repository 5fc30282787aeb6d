#include <math.h>

#include "matrix/core/operation.h"
#include "matrix/ops/nn/attention/attention.h"
#include "matrix/ops/nn/attention/cache.h"

static KmStatus resolve_pairs(KmRotaryArgs *args, int rotary_dim) {
  if (args->head_count == 0) args->head_count = 1;
  KM_TRY(km_check_head_count(&args->src, "head_count", args->head_count));
  args->head_size = args->src.cols / args->head_count;
  const int64_t dim = rotary_dim ? rotary_dim : args->head_size,
                max_dim = km_min(args->head_size, KM_MAX_HEAD_SIZE);
  if (dim < 0 || dim > max_dim || dim % 2 != 0) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "options->rotary_dim is %d with heads of %" PRId64
                   " columns; expected an even number of rotated columns, at most %" PRId64,
                   rotary_dim, args->head_size, max_dim);
  }
  args->pair_count = (int)(dim / 2);
  return KM_OK;
}

static void set_frequencies(KmRotaryArgs *args, double base, bool is_inverse) {
  const double ratio = pow(base, -1.0 / args->pair_count);
  double frequency = 0x1p63 / M_PI;
  for (int i = 0; i < args->pair_count; i++) {
    args->frequencies[i] = is_inverse ? -(uint64_t)frequency : (uint64_t)frequency;
    frequency *= ratio;
  }
}

KmStatus km_run_rotary(KmRotaryArgs *args, int rotary_dim, double base, bool is_inverse) {
  const KmDense *dst = &args->dst, *src = &args->src;
  KM_TRY(km_check_operand(src, KM_ACCEPTED_DTYPES(rotary)));
  KM_TRY(km_check_matching_any_real_operand(src, dst));
  KM_TRY(km_check_shape(dst, src->rows, src->cols));
  KM_TRY(km_check_disjoint_or_alias(dst, src));
  KM_TRY(resolve_pairs(args, rotary_dim));
  if (base != 0 && !(base >= 1 && isfinite(base))) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->base is %g; expected 0 or a finite value >= 1", base);
  }
  if (args->first_position < INT32_MIN || args->first_position > INT32_MAX) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "options->first_position is %" PRId64 "; expected a value in [-2^31, 2^31)",
                   args->first_position);
  }
  KM_TRY(km_check_position_segments(dst, &args->segments, &args->cache_segments));
  if (km_is_empty(dst) || args->segments.max_length == 0) return km_accept_empty(dst);
  set_frequencies(args, base != 0 ? base : 10000, is_inverse);
  const bool is_updated = km_has_segments(&args->segments) || km_views_alias(dst, src);
  return KM_SUBMIT(rotary, km_get_device_id(dst), args,
                   {dst, is_updated ? KM_UPDATES : KM_WRITES_ALL}, {src, KM_READS},
                   KM_SEGMENTS_OPERANDS(&args->segments),
                   KM_SEGMENTS_OPERANDS(&args->cache_segments));
}
