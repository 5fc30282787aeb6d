/* Validates the options of <kmat/features.h>, and applies their defaults. */
#ifndef KM_MATRIX_OPS_FFT_FEATURES_OPTIONS_H
#define KM_MATRIX_OPS_FFT_FEATURES_OPTIONS_H

#include "matrix/core/features.h"

typedef struct KmFeaturePlan {
  KmMelFeaturesArgs args; /* without its operands */
  int64_t frame_count, column_count;
  double dither; /* relative to the samples before sample_scale */
  KmRng *rng;
  double range; /* if not 0, no feature is further than this below the maximum */
} KmFeaturePlan;

/* `options` may be null. */
KmStatus km_plan_fbank(KmFeaturePlan *plan, int64_t sample_count, const KmFbankOptions *options);
KmStatus km_plan_mfcc(KmFeaturePlan *plan, int64_t sample_count, const KmMfccOptions *options);
KmStatus km_plan_log_mel(KmFeaturePlan *plan, int64_t sample_count, const KmLogMelOptions *options);

#endif
