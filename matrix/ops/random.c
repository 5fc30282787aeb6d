#include "matrix/ops/random.h"

#include <math.h>

#include "base/half.h"
#include "base/random/rng.h"
#include "matrix/core/operation.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/map/widen.h"

static KmOperandUse get_fill_use(KmFill fill) {
  return km_fill_has_input(fill) ? KM_UPDATES : KM_WRITES_ALL;
}

static KmStatus submit_fill(const void *untyped_args) {
  const KmFillArgs *args = untyped_args;
  return KM_SUBMIT(fill, km_get_device_id(&args->matrix), args,
                   {&args->matrix, get_fill_use(args->fill)},
                   {km_fill_has_input(args->fill) ? &args->src : nullptr, KM_READS});
}

static KmStatus run_fill(KmFillArgs *args) {
  if (km_is_empty(&args->matrix)) return KM_OK;
  if (km_is_packed(&args->matrix) && km_is_packed(&args->src)) {
    const int64_t count = args->matrix.rows * args->matrix.cols;
    args->matrix.rows = args->src.rows = 1;
    args->matrix.cols = args->src.cols = count;
  }
  return km_submit_widened(
      submit_fill, args, (KmWidenedOperand){&args->matrix, get_fill_use(args->fill)},
      (KmWidenedOperand){km_fill_has_input(args->fill) ? &args->src : nullptr, KM_READS});
}

KmStatus km_fill_sequence(const KmDense *dst, double start, double step) {
  KM_TRY(km_check_any_real_operand(dst));
  return run_fill(&(KmFillArgs){*dst, *dst, KM_FILL_SEQUENCE, .start = start, .scale = step});
}

KmStatus km_fill_random(KmFill fill, const KmDense *dst, const KmDense *src, double scale,
                        KmRng *rng) {
  KM_TRY(km_check_rng(rng));
  KM_TRY(km_check_any_real_operand(dst));
  if (fill == KM_FILL_BINARIZE) {
    KM_TRY(km_check_matching_any_real_operand(dst, src));
    KM_TRY(km_check_shape(src, dst->rows, dst->cols));
    KM_TRY(km_check_disjoint_or_alias(dst, src));
  }
  KM_TRY(run_fill(&(KmFillArgs){*dst, *src, fill, *rng, .scale = scale, .source = rng}));
  if (fill == KM_FILL_UNIFORM && km_is_storage_only(dst->dtype)) {
    /* Rounding can give 1, which is replaced by the largest value below 1. */
    const double limit = dst->dtype == KM_F16 ? km_decode_f16(0x3bff) : km_decode_bf16(0x3f7f);
    KM_TRY(km_run_unary_map(KM_MAP_ceiling, dst, dst, limit, 0));
  }
  const int64_t variate_size = (int64_t)km_dtype_size(km_get_compute_dtype(dst->dtype));
  rng->position += km_ceil_div(dst->rows * dst->cols * variate_size, 16);
  return KM_OK;
}

/* Returns the chunk in which the running sum exceeds *target, and subtracts the earlier chunks from
 * *target. If rounding leaves *target beyond all chunks, returns the last one with a positive
 * sum. */
static int64_t find_chunk(const double *sums, int64_t chunk_count, double *target) {
  int64_t last = 0;
  for (int64_t i = 0; i < chunk_count; i++) {
    if (*target < sums[i]) return i;
    *target -= sums[i];
    if (sums[i] > 0) last = i;
  }
  *target = INFINITY;
  return last;
}

static KmStatus draw_target(const double *sums, int64_t chunk_count, KmRng *rng, double *target) {
  double total = 0;
  for (int64_t i = 0; i < chunk_count; i++) total += sums[i];
  if (isnan(total))
    return KM_FAIL(KM_ERR_ARGUMENT, "weights has a negative or NaN element; expected values >= 0");
  if (total == 0 || isinf(total))
    return KM_FAIL(KM_ERR_ARGUMENT, "weights sum to %g; expected a finite, positive sum", total);
  *target = total * km_draw_uniform(rng);
  return KM_OK;
}

static KmStatus submit_weight_sums(const void *untyped_args) {
  const KmWeightSumsArgs *args = untyped_args;
  return KM_SUBMIT(weight_sums, km_get_device_id(&args->matrix), args, {&args->matrix, KM_READS});
}

/* Sums the weights in chunks, selects one, and repeats within it until one element remains. */
KmStatus km_draw_categorical(const KmDense *weights, KmRng *rng, int64_t *choice) {
  KM_TRY(km_check_rng(rng));
  KM_TRY(km_check_any_real_operand(weights));
  if (km_is_empty(weights))
    return KM_FAIL(KM_ERR_SHAPE, "weights is empty; expected at least one element");
  double sums[KM_MAX_WEIGHT_CHUNKS], target = 0;
  KmRng advanced_rng = *rng;
  int64_t start = 0, count = weights->cols;
  do {
    const int64_t chunk_size = km_ceil_div(count, KM_MAX_WEIGHT_CHUNKS);
    KmWeightSumsArgs args = {km_make_submatrix(weights, 0, 1, start, count), chunk_size,
                             km_ceil_div(count, chunk_size), sums};
    KM_TRY(km_submit_widened(submit_weight_sums, &args, (KmWidenedOperand){&args.matrix, KM_READS},
                             (KmWidenedOperand){}));
    if (count == weights->cols) KM_TRY(draw_target(sums, args.chunk_count, &advanced_rng, &target));
    const int64_t skipped = find_chunk(sums, args.chunk_count, &target) * chunk_size;
    start += skipped;
    count = km_min(chunk_size, count - skipped);
  } while (count > 1);
  *rng = advanced_rng;
  *choice = start;
  return KM_OK;
}
