/* Resampling, for km_audio_resample and km_audio_load. */
#ifndef KM_AUDIO_RESAMPLE_H
#define KM_AUDIO_RESAMPLE_H

#include "audio/status.h"

/* The dtype in which the samples for `dst` are computed. */
static inline KmDtype km_audio_get_compute_dtype(const KmVector *dst) {
  return dst->dtype == KM_F64 ? KM_F64 : KM_F32;
}

KmStatus km_audio_check_rate(const char *name, double rate);
/* Assigns the resampled src to dst. Both are checked, and src has dst's compute dtype. */
KmStatus km_audio_convert_rate(KmVector *dst, const KmVector *src, double src_rate,
                               double dst_rate);

#endif
