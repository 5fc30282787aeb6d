#include "matrix/ops/fft/features/options.h"

#include <float.h>
#include <math.h>

#include "matrix/core/allocation.h"

static double apply_default(double value, double default_value) {
  return value == 0 ? default_value : value;
}

/* For an option whose negative values stand for 0. */
static double apply_default_or_zero(double value, double default_value) {
  return value < 0 ? 0 : apply_default(value, default_value);
}

static KmStatus check_interval(const char *name, double value, double min, double max) {
  if (value >= min && value <= max) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected a value from %g to %g", name, value, min,
                 max);
}

static KmStatus check_order(const char *low_name, double low, const char *high_name, double high) {
  if (low < high) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g Hz; expected less than %s, which is %g Hz", low_name,
                 low, high_name, high);
}

/* Kaldi stores the options as floats, and truncates their product. */
static KmStatus convert_to_sample_count(const char *name, double ms, double sample_rate,
                                        int min_count, int max_count, int64_t *sample_count) {
  const double count = trunc((float)sample_rate * 0.001 * (float)ms);
  if (!(count >= min_count && count <= max_count)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g, which is %g samples at %g Hz; expected %d to %d",
                   name, ms, count, sample_rate, min_count, max_count);
  }
  *sample_count = (int64_t)count;
  return KM_OK;
}

static KmStatus plan_frames(KmFeaturePlan *plan, int64_t sample_count,
                            const KmFbankOptions *options) {
  KmMelFeaturesArgs *args = &plan->args;
  KmMelSpec *spec = &args->spec;
  spec->sample_rate = apply_default(options->sample_rate, 16000);
  KM_TRY(check_interval("sample_rate", spec->sample_rate, 1, 1e9));
  int64_t length;
  KM_TRY(convert_to_sample_count("frame_length_ms", apply_default(options->frame_length_ms, 25),
                                 spec->sample_rate, 2, KM_MAX_FRAME_LENGTH, &length));
  KM_TRY(convert_to_sample_count("frame_shift_ms", apply_default(options->frame_shift_ms, 10),
                                 spec->sample_rate, 1, INT32_MAX, &args->frame_shift));
  if (options->uses_unpadded_fft && length % 2) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "uses_unpadded_fft is set, and a frame has %" PRId64
                   " samples; expected an even number",
                   length);
  }
  spec->frame_length = (int32_t)length;
  spec->window_period = spec->frame_length - 1;
  spec->fft_size = options->uses_unpadded_fft ? spec->frame_length : 2;
  while (spec->fft_size < length) spec->fft_size *= 2;

  const int64_t shift = args->frame_shift;
  args->signal_length = sample_count;
  args->repeats_edge_sample = true;
  if (options->reflects_edges) {
    args->first_sample = shift / 2 - length / 2;
    plan->frame_count = (sample_count + shift / 2) / shift;
  } else {
    plan->frame_count = sample_count < length ? 0 : 1 + (sample_count - length) / shift;
  }
  return KM_OK;
}

static KmStatus plan_vtln(KmMelSpec *spec, const KmFbankOptions *options) {
  const double warp = spec->vtln_warp = apply_default(options->vtln_warp, 1);
  KM_TRY(check_interval("vtln_warp", warp, 0.1, 10));
  if (warp == 1) return KM_OK;
  spec->vtln_low = apply_default(options->vtln_low, 100);
  spec->vtln_high = apply_default(options->vtln_high, -500);
  if (spec->vtln_high < 0) spec->vtln_high += spec->sample_rate / 2;
  KM_TRY(check_order("low_frequency", spec->low_frequency, "vtln_low", spec->vtln_low));
  KM_TRY(check_order("vtln_high", spec->vtln_high, "high_frequency", spec->high_frequency));
  return check_order("the warped vtln_low", spec->vtln_low * fmax(1, warp), "the warped vtln_high",
                     spec->vtln_high * fmin(1, warp));
}

static KmStatus plan_filters(KmMelSpec *spec, const KmFbankOptions *options) {
  const double nyquist = spec->sample_rate / 2;
  spec->bin_count = options->bin_count ? options->bin_count : 23;
  KM_TRY(check_interval("bin_count", spec->bin_count, 1, KM_MAX_MEL_BIN_COUNT));
  KM_TRY(check_interval("high_frequency", options->high_frequency, -nyquist, nyquist));
  spec->low_frequency = apply_default_or_zero(options->low_frequency, 20);
  spec->high_frequency = options->high_frequency + (options->high_frequency <= 0 ? nyquist : 0);
  KM_TRY(check_order("low_frequency", spec->low_frequency, "high_frequency", spec->high_frequency));
  return plan_vtln(spec, options);
}

static KmStatus plan_preprocessing(KmFeaturePlan *plan, const KmFbankOptions *options) {
  KmMelFeaturesArgs *args = &plan->args;
  if ((unsigned)options->window_type > KM_WINDOW_BLACKMAN) {
    return KM_FAIL(KM_ERR_ARGUMENT, "window_type is %d; expected a KmWindowType",
                   (int)options->window_type);
  }
  args->spec.window_type = options->window_type;
  args->spec.sample_scale = apply_default(options->sample_scale, 1);
  KM_TRY(check_interval("sample_scale", args->spec.sample_scale, 1e-10, 1e10));
  args->preemphasis = apply_default_or_zero(options->preemphasis, 0.97);
  KM_TRY(check_interval("preemphasis", args->preemphasis, 0, 1));
  KM_TRY(check_interval("dither", options->dither, 0, FLT_MAX));
  plan->dither = options->dither / args->spec.sample_scale;
  plan->rng = options->rng;
  args->removes_dc_offset = !options->keeps_dc_offset;
  return KM_OK;
}

KmStatus km_plan_fbank(KmFeaturePlan *plan, int64_t sample_count, const KmFbankOptions *options) {
  static const KmFbankOptions defaults;
  if (!options) options = &defaults;
  if (sample_count < 0 || sample_count > KM_MAX_ELEMENTS) {
    return KM_FAIL(KM_ERR_ARGUMENT, "sample_count is %" PRId64 "; expected a value from 0 to 2^48",
                   sample_count);
  }
  KM_TRY(check_interval("energy_floor", options->energy_floor, 0, FLT_MAX));
  *plan = (KmFeaturePlan){.args = {.uses_windowed_energy = options->uses_windowed_energy,
                                   .uses_magnitude = options->uses_magnitude,
                                   .is_linear = options->is_linear,
                                   .energy_column = -1,
                                   .energy_floor = fmax(options->energy_floor, FLT_EPSILON),
                                   .mel_floor = FLT_EPSILON,
                                   .log_scale = 1}};
  KmMelFeaturesArgs *args = &plan->args;
  KM_TRY(plan_frames(plan, sample_count, options));
  KM_TRY(plan_preprocessing(plan, options));
  KM_TRY(plan_filters(&args->spec, options));
  plan->column_count = args->spec.bin_count + options->adds_energy;
  if (options->adds_energy) {
    args->energy_column = options->is_htk_compatible ? args->spec.bin_count : 0;
    args->first_column = !options->is_htk_compatible;
  }
  return KM_OK;
}

KmStatus km_plan_mfcc(KmFeaturePlan *plan, int64_t sample_count, const KmMfccOptions *options) {
  static const KmMfccOptions defaults;
  if (!options) options = &defaults;
  const KmFbankOptions *fbank = &options->fbank;
  if (fbank->adds_energy || fbank->uses_magnitude || fbank->is_linear) {
    return KM_FAIL(KM_ERR_ARGUMENT, "fbank.%s is true; expected false for MFCC",
                   fbank->adds_energy ? "adds_energy"
                   : fbank->is_linear ? "is_linear"
                                      : "uses_magnitude");
  }
  KM_TRY(km_plan_fbank(plan, sample_count, fbank));
  KmMelSpec *spec = &plan->args.spec;
  plan->column_count = spec->cepstrum_count =
      options->cepstrum_count ? options->cepstrum_count : 13;
  KM_TRY(check_interval("cepstrum_count", spec->cepstrum_count, 1, spec->bin_count));
  spec->lifter = apply_default_or_zero(options->lifter, 22);
  spec->is_htk_compatible = fbank->is_htk_compatible;
  if (!options->keeps_c0)
    plan->args.energy_column = fbank->is_htk_compatible ? spec->cepstrum_count - 1 : 0;
  return check_interval("lifter", spec->lifter, 0, 1e6);
}

KmStatus km_plan_log_mel(KmFeaturePlan *plan, int64_t sample_count,
                         const KmLogMelOptions *options) {
  constexpr int FRAME_LENGTH = 400;
  constexpr int FRAME_SHIFT = 160;
  static const KmLogMelOptions defaults;
  if (!options) options = &defaults;
  const int32_t bin_count = options->bin_count ? options->bin_count : 80;
  const double min_frame_count = apply_default_or_zero((double)options->min_frame_count, 3000);
  KM_TRY(check_interval("bin_count", bin_count, 1, KM_MAX_MEL_BIN_COUNT));
  KM_TRY(check_interval("min_frame_count", min_frame_count, 0, INT32_MAX));
  const int64_t signal_length = km_max(sample_count, (int64_t)min_frame_count * FRAME_SHIFT);
  const KmMelSpec spec = {.frame_length = FRAME_LENGTH,
                          .fft_size = FRAME_LENGTH,
                          .bin_count = bin_count,
                          .window_type = KM_WINDOW_HANNING,
                          .window_period = FRAME_LENGTH,
                          .uses_slaney_filters = true,
                          .sample_rate = 16000,
                          .sample_scale = 1,
                          .high_frequency = 8000,
                          .vtln_warp = 1};
  /* The kernel computes (log10(x) + 4) / 4, in which the range of 8 becomes 2. */
  *plan = (KmFeaturePlan){.args = {.spec = spec,
                                   .signal_length = signal_length,
                                   .first_sample = -FRAME_LENGTH / 2,
                                   .frame_shift = FRAME_SHIFT,
                                   .energy_column = -1,
                                   .mel_floor = 1e-10,
                                   .log_scale = M_LOG10E / 4,
                                   .log_offset = 1},
                          .frame_count = signal_length / FRAME_SHIFT,
                          .column_count = bin_count,
                          .range = 2};
  return KM_OK;
}
