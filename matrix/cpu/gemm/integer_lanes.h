/* SIMD integer arithmetic for int8 layers. It wraps around, which is exact because every final sum
 * fits an int32. */
#ifndef KM_MATRIX_CPU_GEMM_INTEGER_LANES_H
#define KM_MATRIX_CPU_GEMM_INTEGER_LANES_H

#include "matrix/cpu/gemm/strip.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef uint32_t Words __attribute__((vector_size(LANE_BYTES)));
typedef uint16_t HalfWords __attribute__((vector_size(LANE_BYTES)));

KM_INLINE Words load_words(const void *src) {
  Words x;
  memcpy(&x, src, sizeof x);
  return x;
}

KM_INLINE void store_words(void *dst, Words x) { memcpy(dst, &x, sizeof x); }

KM_INLINE Words broadcast_word(const void *src) {
  uint32_t word;
  memcpy(&word, src, sizeof word);
  return word + (Words){0};
}

/* The even or the odd bytes of int8 weights, as 16-bit integers. */
KM_INLINE Words widen_weights(Words weights, bool is_odd) {
  typedef int16_t Signed __attribute__((vector_size(LANE_BYTES)));
  const HalfWords pairs = (HalfWords)weights;
  if (WEIGHT_OFFSET != 0) return (Words)(is_odd ? pairs >> 8 : pairs & 255);
  return (Words)((Signed)(is_odd ? pairs : pairs << 8) >> 8);
}

KM_INLINE Words add_int16(Words a, Words b) { return (Words)((HalfWords)a + (HalfWords)b); }

/* The dot product of the two int16 in each word. */
KM_INLINE Words multiply_int16_pairs(Words a, Words b) {
#if LANE_BYTES == 64
  return (Words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif LANE_BYTES == 32
  return (Words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
  return (Words)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
  const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
  return (Words)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
  const LaneBits low = ((LaneBits)(a << 16) >> 16) * ((LaneBits)(b << 16) >> 16);
  return (Words)(low + ((LaneBits)a >> 16) * ((LaneBits)b >> 16));
#endif
}

/* sum + the dot product of the four bytes in each word. It requires has_int8_dot. */
KM_INLINE Words add_int8_dot_products(Words sum, Words weights, Words inputs) {
#ifdef __aarch64__
  ADD_DOT_PRODUCTS("dotprod", "sdot %0.4s, %1.16b, %2.16b");
#else
  ADD_DOT_PRODUCTS("vpdpbusd");
#endif
  return sum;
}

/* sum + multiply_int16_pairs(weights, inputs). On x86 it requires has_int8_dot. */
KM_INLINE Words add_int16_dot_products(Words sum, Words weights, Words inputs) {
#ifdef __aarch64__
  sum += multiply_int16_pairs(weights, inputs);
#else
  ADD_DOT_PRODUCTS("vpdpwssd");
#endif
  return sum;
}

#endif
