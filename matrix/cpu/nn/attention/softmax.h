/* What the CPU attention kernels share. They exist only for float32. */
#ifndef KM_MATRIX_CPU_NN_ATTENTION_SOFTMAX_H
#define KM_MATRIX_CPU_NN_ATTENTION_SOFTMAX_H

#include "matrix/cpu/variants.h"
#include "matrix/formulas/attention.h"
#include "matrix/formulas/lanes.h"

/* Writes one head of one query, computed in double precision. */
void VARIANT(km_recompute_attention)(const KmAttentionArgs *args, const KmUtterance *utterance,
                                     int head, int query);

/* Returns b in the lanes where either is NaN. */
KM_INLINE Lanes get_lane_maximums(Lanes a, Lanes b) {
#if LANE_BYTES == 64
  return _mm512_max_ps(a, b);
#elif LANE_BYTES == 32
  return _mm256_max_ps(a, b);
#else
  return lanes_select(a > b, a, b);
#endif
}

/* 2^x for x <= 0, within 2e-7 of it. It is exactly 1 for 0, and 0 below -126.5, because subnormal
 * weights would slow the products. The general exponential takes twice as many instructions. */
KM_INLINE Lanes compute_weights(Lanes x) {
  /* In the sum, the low bits hold the biased exponent of the nearest power of two. */
  constexpr float ROUNDING_OFFSET = 0x1.8p23f + 127;
  x = get_lane_maximums(lanes_broadcast(-127), x);
  const Lanes rounded = x + ROUNDING_OFFSET, f = x - (rounded - ROUNDING_OFFSET);
  const Lanes series =
      1 + f * (0.693146978f +
               f * (0.240222421f + f * (0.0555073375f + f * (0.00967151272f + f * 0.0013264726f))));
  typedef uint32_t LaneWords __attribute__((vector_size(LANE_BYTES)));
  return series * (Lanes)((LaneWords)rounded << 23);
}

/* What to subtract from scores with these maximums. -infinity means that all are hidden. */
KM_INLINE Lanes get_score_offsets(Lanes maximums) {
  return (Lanes)((LaneBits)maximums & (maximums != -INFINITY));
}

KM_INLINE Lanes add_biases(Lanes scores, Lanes biases) {
  Lanes sums = {0};
  EACH_LANE (l) sums[l] = km_add_bias(scores[l], biases[l]);
  return sums;
}

/* The n <= LANES elements from data[offset], followed by zeros. */
KM_INLINE Lanes load_converted(const void *data, KmDtype dtype, int64_t offset, int n) {
  if (dtype == KM_F32) return lanes_load((const float *)data + offset, n);
  typedef uint16_t Halves __attribute__((vector_size(LANE_BYTES / 2)));
  Halves halves = {0};
  if (n == LANES) {
    memcpy(&halves, (const uint16_t *)data + offset, sizeof halves);
  } else {
    memcpy(&halves, (const uint16_t *)data + offset, n * sizeof(uint16_t));
  }
#if LANE_BYTES == 64
  return dtype == KM_F16 ? (Lanes)_mm512_cvtph_ps((__m256i)halves)
                         : (Lanes)_mm512_slli_epi32(_mm512_cvtepu16_epi32((__m256i)halves), 16);
#elif LANE_BYTES == 32
  return dtype == KM_F16 ? (Lanes)_mm256_cvtph_ps((__m128i)halves)
                         : (Lanes)_mm256_slli_epi32(_mm256_cvtepu16_epi32((__m128i)halves), 16);
#else
  Lanes x = {0};
  EACH_LANE (l) x[l] = km_decode_half(halves[l], dtype);
  return x;
#endif
}

#endif
