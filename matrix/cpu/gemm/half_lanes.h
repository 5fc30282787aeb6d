/* Loads one SIMD register from any real dtype. */
#ifndef KM_MATRIX_CPU_GEMM_HALF_LANES_H
#define KM_MATRIX_CPU_GEMM_HALF_LANES_H

#include "matrix/formulas/convert.h"
#include "matrix/formulas/lanes.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

/* `dtype` is a constant. */
KM_INLINE Lanes load_lanes(const void *src, KmDtype dtype) {
  if (dtype == REAL_DTYPE) return lanes_load(src, LANES);
#if KM_BITS == 32 && LANE_BYTES == 64
  const __m256i x = _mm256_loadu_si256(src);
  return dtype == KM_F16 ? (Lanes)_mm512_cvtph_ps(x)
                         : (Lanes)((LaneBits)_mm512_cvtepu16_epi32(x) << 16);
#elif KM_BITS == 32 && LANE_BYTES == 32
  const __m128i x = _mm_loadu_si128(src);
  return dtype == KM_F16 ? (Lanes)_mm256_cvtph_ps(x)
                         : (Lanes)((LaneBits)_mm256_cvtepu16_epi32(x) << 16);
#elif KM_BITS == 32 && defined(__aarch64__)
  const uint16x4_t x = vld1_u16(src);
  return dtype == KM_F16 ? (Lanes)vcvt_f32_f16((float16x4_t)x) : (Lanes)vshll_n_u16(x, 16);
#else
  Real x[LANES];
  km_load_elements(x, src, dtype, 0, LANES);
  return lanes_load(x, LANES);
#endif
}

#endif
