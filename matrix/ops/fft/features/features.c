#include "matrix/ops/fft/features/features.h"

#include "matrix/core/operation.h"
#include "matrix/ops/fft/features/options.h"
#include "matrix/ops/random.h"
#include "matrix/ops/reduce/reduce.h"
#include "matrix/ops/scratch.h"

static KmStatus submit_mel_features(const KmMelFeaturesArgs *args) {
  return KM_SUBMIT(mel_features, km_get_device_id(&args->dst), args, {&args->dst, KM_WRITES_ALL},
                   {&args->samples, KM_READS});
}

static KmStatus compute_range_limited_features(KmScratch *scratch, KmMelFeaturesArgs *args,
                                               double range) {
  KmLimitRangeArgs limit = {.dst = args->dst, .range = range};
  KM_TRY(km_allocate_scratch(scratch, &limit.src, limit.dst.rows, limit.dst.cols));
  KM_TRY(km_allocate_scratch(scratch, &limit.max_value, 1, 1));
  args->dst = limit.src;
  KM_TRY(submit_mel_features(args));
  const int64_t element_count = limit.src.rows * limit.src.cols;
  const KmDense elements = km_make_strided_view(&limit.src, 1, element_count, element_count);
  KM_TRY(km_reduce_axis(KM_REDUCE_max, KM_AXIS_ROW, &limit.max_value, 1, &elements, nullptr,
                        KM_NO_TRANS, 0));
  return KM_SUBMIT(limit_range, scratch->device_id, &limit, {&limit.dst, KM_WRITES_ALL},
                   {&limit.src, KM_READS}, {&limit.max_value, KM_READS});
}

/* dst has the plan's shape. */
static KmStatus compute_features(const KmDense *dst, const KmDense *samples,
                                 const KmFeaturePlan *plan) {
  if (km_is_empty(samples)) KM_TRY(km_accept_empty(samples));
  if (km_is_empty(dst)) {
    km_report_storage_use(samples->memory, KM_STORAGE_REFERENCED);
    return km_accept_empty(dst);
  }
  KM_SCRATCH(scratch, km_get_compute_dtype(dst->dtype), km_get_device_id(dst));
  KmMelFeaturesArgs args = plan->args;
  args.dst = *dst;
  args.samples = *samples;
  if (!km_is_empty(samples) && (samples->dtype != scratch.dtype || plan->dither > 0))
    KM_TRY(km_copy_to_scratch(&scratch, &args.samples, samples, KM_NO_TRANS));
  if (plan->dither > 0) {
    KM_TRY(
        km_fill_random(KM_FILL_ADD_NORMAL, &args.samples, &args.samples, plan->dither, plan->rng));
  }
  return plan->range > 0 ? compute_range_limited_features(&scratch, &args, plan->range)
                         : submit_mel_features(&args);
}

/* Computes into new storage, so that *dst is unchanged on failure. */
static KmStatus replace_by_features(KmDense *dst, const KmDense *samples, const KmFeaturePlan *plan,
                                    KmDefaultDeviceFn get_default_device) {
  int device_id = km_get_device_id(km_is_empty(samples) ? dst : samples);
  if (km_is_empty(samples) && km_is_empty(dst)) KM_TRY(get_default_device(&device_id));
  KmDense result;
  KM_TRY(km_allocate_dense(&result, plan->frame_count, plan->column_count, dst->dtype, device_id));
  const KmStatus status = compute_features(&result, samples, plan);
  km_free_dense(status == KM_OK ? dst : &result);
  if (status == KM_OK) *dst = result;
  return status;
}

static KmStatus run_feature_plan(KmDense *dst, const KmDense *samples, const KmFeaturePlan *plan,
                                 KmDefaultDeviceFn get_default_device) {
  if (plan->dither > 0 && !plan->rng)
    return KM_FAIL(KM_ERR_ARGUMENT, "rng is a null pointer; expected a KmRng, because dither > 0");
  const bool has_shape = dst->rows == plan->frame_count && dst->cols == plan->column_count;
  if (!has_shape && dst->memory.role == KM_OWNER)
    return replace_by_features(dst, samples, plan, get_default_device);
  KM_TRY(km_check_shape(dst, plan->frame_count, plan->column_count));
  KM_TRY(km_check_disjoint(dst, samples));
  return compute_features(dst, samples, plan);
}

static KmStatus check_operands(const KmDense *dst, const KmDense *samples) {
  KM_TRY(km_check_operand(dst, KM_ACCEPTED_DTYPES(mel_features)));
  KM_TRY(km_check_any_real_operand(samples));
  return km_check_same_device(dst, samples);
}

KmStatus km_get_fbank_frame_count(int64_t sample_count, const KmFbankOptions *options,
                                  int64_t *frame_count) {
  KmFeaturePlan plan;
  KM_TRY(km_plan_fbank(&plan, sample_count, options));
  *frame_count = plan.frame_count;
  return KM_OK;
}

KmStatus km_compute_fbank(KmDense *dst, const KmDense *samples, const KmFbankOptions *options,
                          KmDefaultDeviceFn get_default_device) {
  KmFeaturePlan plan;
  KM_TRY(check_operands(dst, samples));
  KM_TRY(km_plan_fbank(&plan, samples->cols, options));
  return run_feature_plan(dst, samples, &plan, get_default_device);
}

KmStatus km_compute_mfcc(KmDense *dst, const KmDense *samples, const KmMfccOptions *options,
                         KmDefaultDeviceFn get_default_device) {
  KmFeaturePlan plan;
  KM_TRY(check_operands(dst, samples));
  KM_TRY(km_plan_mfcc(&plan, samples->cols, options));
  return run_feature_plan(dst, samples, &plan, get_default_device);
}

KmStatus km_compute_log_mel(KmDense *dst, const KmDense *samples, const KmLogMelOptions *options,
                            KmDefaultDeviceFn get_default_device) {
  KmFeaturePlan plan;
  KM_TRY(check_operands(dst, samples));
  KM_TRY(km_plan_log_mel(&plan, samples->cols, options));
  return run_feature_plan(dst, samples, &plan, get_default_device);
}
