/* Lanes: one SIMD register of Real, for the instruction set that this file is compiled for. */
#ifndef KM_MATRIX_FORMULAS_LANES_H
#define KM_MATRIX_FORMULAS_LANES_H

#include <string.h>

#include "base/inline.h"
#include "base/real.h"

#if defined(__AVX512F__)
#define LANE_BYTES 64
#elif defined(__AVX2__)
#define LANE_BYTES 32
#else
#define LANE_BYTES 16
#endif
#if LANE_BYTES > 16
#include <immintrin.h>
#endif

#define LANES (LANE_BYTES * 8 / KM_BITS)
/* The lanes in 16 bytes. Shuffles are cheapest within such a quad. */
#define QUAD (128 / KM_BITS)

typedef Real Lanes __attribute__((vector_size(LANE_BYTES)));
typedef RealBits LaneBits __attribute__((vector_size(LANE_BYTES)));

/* A loop over the lanes, whose body is a scalar formula and becomes one pass of vector code. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): l is being declared */
#define EACH_LANE(l) _Pragma("omp simd") for (int l = 0; (l) < LANES; (l)++)

// clang-format off
#if LANES == 16
#define LANE_INDEXES 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#elif LANES == 8
#define LANE_INDEXES 0, 1, 2, 3, 4, 5, 6, 7
#elif LANES == 4
#define LANE_INDEXES 0, 1, 2, 3
#else
#define LANE_INDEXES 0, 1
#endif
// clang-format on

KM_INLINE Lanes lanes_broadcast(Real x) { return x - (Lanes){0}; }
/* All bits set in the first n lanes. */
KM_INLINE LaneBits lanes_mask_first(int n) { return (LaneBits){LANE_INDEXES} < (RealBits)n; }
KM_INLINE Lanes lanes_select(LaneBits mask, Lanes if_true, Lanes if_false) {
  return (Lanes)((mask & (LaneBits)if_true) | (~mask & (LaneBits)if_false));
}

/* The first n <= LANES elements at `src`, followed by zeros. No later element is accessed. */
KM_INLINE Lanes lanes_load(const Real *src, int n) {
  Lanes x = {0};
  if (__builtin_constant_p(n) && n == LANES) {
    memcpy(&x, src, sizeof x);
    return x;
  }
#if LANE_BYTES == 64 && KM_BITS == 32
  x = _mm512_maskz_loadu_ps((1U << n) - 1, src);
#elif LANE_BYTES == 64
  x = _mm512_maskz_loadu_pd((1U << n) - 1, src);
#elif LANE_BYTES == 32
  x = (Lanes)_mm256_maskload_ps((const float *)src, (__m256i)lanes_mask_first(n));
#else
  for (int l = 0; l < LANES; l++) x[l] = l < n ? src[l] : 0;
#endif
  return x;
}

KM_INLINE void lanes_store(Real *dst, Lanes x, int n) {
  if (__builtin_constant_p(n) && n == LANES) {
    memcpy(dst, &x, sizeof x);
    return;
  }
#if LANE_BYTES == 64 && KM_BITS == 32
  _mm512_mask_storeu_ps(dst, (1U << n) - 1, x);
#elif LANE_BYTES == 64
  _mm512_mask_storeu_pd(dst, (1U << n) - 1, x);
#elif LANE_BYTES == 32
  /* AVX2's masked store is slow on AMD processors. */
  if (n == LANES) {
    memcpy(dst, &x, sizeof x);
    return;
  }
  __m128 remainder = _mm256_castps256_ps128((__m256)x);
  if (n & QUAD) {
    _mm_storeu_ps((float *)dst, remainder);
    remainder = _mm256_extractf128_ps((__m256)x, 1);
  }
  if (n & QUAD / 2) {
    _mm_storeu_si64(dst + (n & QUAD), (__m128i)remainder);
    remainder = _mm_movehl_ps(remainder, remainder);
  }
  if (n & QUAD / 4) _mm_store_ss((float *)dst + n - 1, remainder);
#else
  for (int l = 0; l < LANES; l++) {
    if (l < n) dst[l] = x[l];
  }
#endif
}

/* Bit l is set where lane l of a equals that of b. */
KM_INLINE unsigned lanes_compare_equal(Lanes a, Lanes b) {
#if LANE_BYTES == 64 && KM_BITS == 32
  return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
#elif LANE_BYTES == 64
  return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ);
#elif LANE_BYTES == 32 && KM_BITS == 32
  return _mm256_movemask_ps((__m256)(a == b));
#else
  unsigned bits = 0;
  for (int l = 0; l < LANES; l++) bits |= (unsigned)(a[l] == b[l]) << l;
  return bits;
#endif
}

/* dst and src are disjoint or identical. */
KM_INLINE void lanes_copy(Real *dst, const Real *src, int64_t count) {
  if (count < LANES) {
    lanes_store(dst, lanes_load(src, count), count);
    return;
  }
  const int64_t last = count - LANES;
  for (int64_t i = 0; i < last; i += LANES) lanes_store(dst + i, lanes_load(src + i, LANES), LANES);
  lanes_store(dst + last, lanes_load(src + last, LANES), LANES);
}

/* Lane l is lane indexes[l] of the concatenation of a and b. `indexes` is a constant. */
KM_INLINE Lanes lanes_shuffle(Lanes a, Lanes b, LaneBits indexes) {
#ifdef __clang__
  Lanes x;
#pragma unroll
  for (int l = 0; l < LANES; l++) x[l] = indexes[l] < LANES ? a[indexes[l]] : b[indexes[l] - LANES];
  return x;
#else
  return __builtin_shuffle(a, b, indexes);
#endif
}

/* In each pair of adjacent groups of `width` lanes, exchanges the second group of a with the first
 * group of b. */
KM_INLINE void lanes_exchange(Lanes *a, Lanes *b, RealBits width) {
  const Lanes x = *a, y = *b;
  const LaneBits lane = {LANE_INDEXES}, from_b = ((lane & width) != 0) & LANES;
  *a = lanes_shuffle(x, y, (lane & ~width) + from_b);
  *b = lanes_shuffle(x, y, (lane | width) + from_b);
}

/* Transposes each quad of these registers as a separate square. */
KM_INLINE void lanes_transpose_quads(Lanes x[QUAD]) {
  const LaneBits lane = {LANE_INDEXES};
  const LaneBits low = (lane & -QUAD) + ((lane & (QUAD - 1)) >> 1) + (lane & 1) * LANES;
#pragma GCC unroll 2
  for (int round = 1; round < QUAD; round *= 2) {
    Lanes y[QUAD];
#pragma GCC unroll 4
    for (int i = 0; i < QUAD; i++)
      y[i] = lanes_shuffle(x[i / 2], x[i / 2 + QUAD / 2], low + i % 2 * QUAD / 2);
#pragma GCC unroll 4
    for (int i = 0; i < QUAD; i++) x[i] = y[i];
  }
}

KM_INLINE void lanes_transpose(Lanes rows[LANES]) {
#pragma GCC unroll 4
  for (int i = 0; i < LANES; i += QUAD) lanes_transpose_quads(rows + i);
#pragma GCC unroll 4
  for (int width = QUAD; width < LANES; width *= 2) {
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) {
      if (!(i & width)) lanes_exchange(&rows[i], &rows[(i + width) % LANES], width);
    }
  }
}

#endif
