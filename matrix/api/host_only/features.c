/* The function of <kmat/features.h> that has no Cu counterpart. */
#include "matrix/ops/fft/features/features.h"

int64_t km_count_fbank_frames(int64_t sample_count, const KmFbankOptions *options) {
  int64_t frame_count = -1;
  return KM_RUN_VALUE(km_get_fbank_frame_count(sample_count, options, &frame_count), frame_count,
                      -1);
}
