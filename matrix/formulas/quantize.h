/* Symmetric quantization. The elements of a block are integers from -max_level to max_level, times
 * one float scale. max_level is KM_INT8_MAX_LEVEL for weights. */
#ifndef KM_MATRIX_FORMULAS_QUANTIZE_H
#define KM_MATRIX_FORMULAS_QUANTIZE_H

#include "base/half.h"

constexpr float KM_INT8_MAX_LEVEL = 127;

/* The integer maximum of these over a block gives its maximum magnitude, and propagates NaN. */
KM_FORMULA int32_t km_get_magnitude_bits(float x) {
  return (int32_t)(km_get_float_bits(x) & 0x7fffffff);
}

typedef struct KmQuantizer {
  float scale;  /* NaN if the block has an infinity or a NaN */
  float factor; /* approximately 1 / scale */
} KmQuantizer;

/* The maximum magnitude is raised to at least 2^-100, so that both fields are normal. */
KM_FORMULA KmQuantizer km_make_quantizer(int32_t max_magnitude_bits, float max_level) {
  constexpr int32_t MIN_BITS = (127 - 100) << 23;
  const int32_t bits = max_magnitude_bits < MIN_BITS      ? MIN_BITS
                       : max_magnitude_bits >= 0x7f800000 ? 0x7fc00000
                                                          : max_magnitude_bits;
  const float max_magnitude = km_make_float((uint32_t)bits);
  const KmQuantizer quantizer = {max_magnitude / max_level, max_level / max_magnitude};
  return quantizer;
}

/* Rounds to nearest even. The result is 0 if `factor` is NaN. */
KM_FORMULA int32_t km_quantize(float x, float factor) {
  const float level = __builtin_rintf(x * factor);
  return (int32_t)(level == level ? level : 0);
}

#endif
