/* The operations of <kmat/features.h>. Their arguments have been validated, and `dst` is not empty.
 */
#ifndef KM_MATRIX_CORE_FEATURES_H
#define KM_MATRIX_CORE_FEATURES_H

#include <kmat/features.h>

#include "matrix/core/dense.h"

constexpr int KM_MAX_FRAME_LENGTH = 4096;
constexpr int KM_MAX_MEL_BIN_COUNT = 512;

/* What determines the window, the filters and the DCT. It has no padding, so memcmp compares it. */
typedef struct KmMelSpec {
  int32_t frame_length, fft_size, bin_count;
  int32_t cepstrum_count; /* 0 for no DCT */
  KmWindowType window_type;
  int32_t window_period; /* in samples */
  int32_t uses_slaney_filters, is_htk_compatible;
  double sample_rate, sample_scale, low_frequency, high_frequency;
  double vtln_warp, vtln_low, vtln_high;
  double lifter; /* 0 for none */
} KmMelSpec;

/* `samples` has the compute dtype of dst. Frame r starts at index first_sample + r * frame_shift of
 * a signal that is `samples`, padded with zeros to signal_length, and reflected at both ends. */
typedef struct KmMelFeaturesArgs {
  KmDense dst, samples;
  KmMelSpec spec;
  int64_t signal_length, first_sample, frame_shift;
  bool repeats_edge_sample; /* in the reflection */
  bool removes_dc_offset, uses_windowed_energy, uses_magnitude, is_linear;
  int first_column;  /* of the mel energies or the cepstra */
  int energy_column; /* -1 for none; it may replace a cepstrum */
  double preemphasis, energy_floor;
  double mel_floor, log_scale, log_offset; /* log(max(x, mel_floor)) * log_scale + log_offset */
} KmMelFeaturesArgs;

/* dst = max(src, max_value[0] - range). src and max_value have the compute dtype of dst, which has
 * at most KM_MAX_MEL_BIN_COUNT columns. */
typedef struct KmLimitRangeArgs {
  KmDense dst, src, max_value;
  double range;
} KmLimitRangeArgs;

#define KM_FEATURES_OPERATIONS(X)                    \
  X(mel_features, KmMelFeaturesArgs, KM_REAL_DTYPES) \
  X(limit_range, KmLimitRangeArgs, KM_REAL_DTYPES)

#endif
