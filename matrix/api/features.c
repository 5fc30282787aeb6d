/* The functions of <kmat/features.h>. */
#include <kmat/features.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/fft/features/features.h"

KmStatus km_matrix_compute_fbank(KmMatrix *dst, const KmVector *samples,
                                 const KmFbankOptions *options) {
  RETURN_AFTER_UPDATE(
      dst, km_compute_fbank(&updated, AS_DENSE(samples), options, km_host_get_default_device));
}

KmStatus km_matrix_compute_mfcc(KmMatrix *dst, const KmVector *samples,
                                const KmMfccOptions *options) {
  RETURN_AFTER_UPDATE(
      dst, km_compute_mfcc(&updated, AS_DENSE(samples), options, km_host_get_default_device));
}

KmStatus km_matrix_compute_log_mel(KmMatrix *dst, const KmVector *samples,
                                   const KmLogMelOptions *options) {
  RETURN_AFTER_UPDATE(
      dst, km_compute_log_mel(&updated, AS_DENSE(samples), options, km_host_get_default_device));
}
