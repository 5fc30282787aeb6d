#include "audio/resample.h"

#include <kmat/audio.h>
#include <kmat/storage.h>
#include <math.h>
#include <soxr.h>

KmStatus km_audio_check_rate(const char *name, double rate) {
  if (rate > 0 && isfinite(rate)) return KM_OK;
  return km_audio_fail(KM_ERR_ARGUMENT, "%s is %g; expected a finite value > 0", name, rate);
}

static KmStatus run_soxr(KmVector *dst, const KmVector *src, double src_rate, double dst_rate) {
  const int64_t sample_count = llround((double)src->dim * dst_rate / src_rate);
  KM_AUDIO_TRY(km_audio_forward_status(km_vector_resize(dst, sample_count, KM_SET_ZERO)));
  if (sample_count == 0) return KM_OK;
  const bool is_double = src->dtype == KM_F64;
  const soxr_datatype_t type = is_double ? SOXR_FLOAT64_I : SOXR_FLOAT32_I;
  const soxr_io_spec_t types = soxr_io_spec(type, type);
  const soxr_quality_spec_t quality = soxr_quality_spec(is_double ? SOXR_VHQ : SOXR_HQ, 0);
  const soxr_error_t error = soxr_oneshot(src_rate, dst_rate, 1, src->data, src->dim, nullptr,
                                          dst->data, dst->dim, nullptr, &types, &quality, nullptr);
  /* The arguments are valid, so only an allocation can fail. */
  return error ? km_audio_fail(KM_ERR_MEMORY, "soxr failed: %s", error) : KM_OK;
}

KmStatus km_audio_convert_rate(KmVector *dst, const KmVector *src, double src_rate,
                               double dst_rate) {
  constexpr int MAX_RATIO = 1024;
  if (src_rate == dst_rate) return km_audio_forward_status(km_vector_assign(dst, src));
  if (dst_rate > MAX_RATIO * src_rate || src_rate > MAX_RATIO * dst_rate) {
    return km_audio_fail(KM_ERR_ARGUMENT,
                         "cannot resample from %g Hz to %g Hz; expected a ratio of at most %d",
                         src_rate, dst_rate, MAX_RATIO);
  }
  KmVector resampled = {.dtype = src->dtype};
  KmStatus status = run_soxr(&resampled, src, src_rate, dst_rate);
  if (status == KM_OK) status = km_audio_forward_status(km_vector_assign(dst, &resampled));
  km_vector_free(&resampled);
  return status;
}

static KmStatus resample_vector(KmVector *dst, const KmVector *src, double src_rate,
                                double dst_rate) {
  KM_AUDIO_TRY(km_audio_check_vector("dst", dst));
  KM_AUDIO_TRY(km_audio_check_vector("src", src));
  KM_AUDIO_TRY(km_audio_check_rate("src_rate", src_rate));
  KM_AUDIO_TRY(km_audio_check_rate("dst_rate", dst_rate));
  KmVector converted = {.dtype = km_audio_get_compute_dtype(dst)};
  if (src->dtype == converted.dtype) return km_audio_convert_rate(dst, src, src_rate, dst_rate);
  KmStatus status = km_audio_forward_status(km_vector_assign(&converted, src));
  if (status == KM_OK) status = km_audio_convert_rate(dst, &converted, src_rate, dst_rate);
  km_vector_free(&converted);
  return status;
}

KmStatus km_audio_resample(KmVector *dst, const KmVector *src, double src_rate, double dst_rate) {
  return km_audio_end_call(__func__, resample_vector(dst, src, src_rate, dst_rate), true);
}
