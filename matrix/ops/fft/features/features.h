/* The front end of <kmat/features.h>. On success, *dst may have new storage. */
#ifndef KM_MATRIX_OPS_FFT_FEATURES_FEATURES_H
#define KM_MATRIX_OPS_FFT_FEATURES_FEATURES_H

#include "matrix/core/allocation.h"
#include "matrix/core/features.h"

KmStatus km_get_fbank_frame_count(int64_t sample_count, const KmFbankOptions *options,
                                  int64_t *frame_count);
KmStatus km_compute_fbank(KmDense *dst, const KmDense *samples, const KmFbankOptions *options,
                          KmDefaultDeviceFn get_default_device);
KmStatus km_compute_mfcc(KmDense *dst, const KmDense *samples, const KmMfccOptions *options,
                         KmDefaultDeviceFn get_default_device);
KmStatus km_compute_log_mel(KmDense *dst, const KmDense *samples, const KmLogMelOptions *options,
                            KmDefaultDeviceFn get_default_device);

#endif
