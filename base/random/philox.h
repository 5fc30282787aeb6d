/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): cuRAND's on a GPU, and the same function on
 * the CPU, one block in each lane of a SIMD register. */
#ifndef KM_BASE_RANDOM_PHILOX_H
#define KM_BASE_RANDOM_PHILOX_H

#include <kmat/rng.h>
#include <string.h>

#include "base/inline.h"

/* A block's four 32-bit words in two halves, the earlier word of each in its low bits. */
typedef struct KmPhiloxBlock {
  uint64_t first, second;
} KmPhiloxBlock;

#ifdef __CUDACC__
#include <curand_philox4x32_x.h>

/* Returns the block `offset` blocks after the stream's position. */
KM_FORMULA KmPhiloxBlock km_generate_philox_block(const KmRng *rng, uint64_t offset) {
  const uint64_t n = rng->position + offset;
  const uint4 words = curand_Philox4x32_10(make_uint4(n, n >> 32, rng->stream, rng->stream >> 32),
                                           make_uint2(rng->seed, rng->seed >> 32));
  return {words.x | (uint64_t)words.y << 32, words.z | (uint64_t)words.w << 32};
}

#else
#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define KM_PHILOX_LANES 8
#define KM_PHILOX_LANE_INDEXES 0, 1, 2, 3, 4, 5, 6, 7
#define KM_PHILOX_ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define KM_PHILOX_ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#elif defined(__AVX2__)
#define KM_PHILOX_LANES 4
#define KM_PHILOX_LANE_INDEXES 0, 1, 2, 3
#define KM_PHILOX_ZIP_LOW 0, 4, 1, 5
#define KM_PHILOX_ZIP_HIGH 2, 6, 3, 7
#else
#define KM_PHILOX_LANES 2
#define KM_PHILOX_LANE_INDEXES 0, 1
#define KM_PHILOX_ZIP_LOW 0, 2
#define KM_PHILOX_ZIP_HIGH 1, 3
#endif

/* Each lane holds a word in its low half. The high half is ignored, so it need not be cleared. */
typedef uint64_t KmPhiloxLanes __attribute__((vector_size(8 * KM_PHILOX_LANES)));

#ifdef __clang__
#define KM_PHILOX_ZIP(a, b, order) __builtin_shufflevector(a, b, order)
#else
#define KM_PHILOX_ZIP(a, b, order) __builtin_shuffle(a, b, (KmPhiloxLanes){order})
#endif

KM_FORMULA KmPhiloxLanes km_multiply_widening(KmPhiloxLanes a, uint32_t factor) {
  const KmPhiloxLanes b = (KmPhiloxLanes){0} + factor;
#if defined(__AVX512F__)
  return (KmPhiloxLanes)_mm512_mul_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
  return (KmPhiloxLanes)_mm256_mul_epu32((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
  return (KmPhiloxLanes)_mm_mul_epu32((__m128i)a, (__m128i)b);
#else
  return (a & UINT32_MAX) * b;
#endif
}

/* Each round depends on the previous one, so this many independent registers are interleaved. */
constexpr int KM_PHILOX_CHAINS = 3;
constexpr int KM_PHILOX_BATCH = KM_PHILOX_CHAINS * KM_PHILOX_LANES;

/* Stores `chains` * KM_PHILOX_LANES blocks, starting `offset` blocks after the stream's
 * position. */
KM_FORMULA void km_generate_philox_blocks(KmPhiloxBlock *blocks, int chains, const KmRng *rng,
                                          uint64_t offset) {
  KmPhiloxLanes w[KM_PHILOX_CHAINS][4];
#pragma GCC unroll 4
  for (int i = 0; i < chains; i++) {
    w[i][0] = (KmPhiloxLanes){KM_PHILOX_LANE_INDEXES} +
              (rng->position + offset + (uint64_t)i * KM_PHILOX_LANES);
    w[i][1] = w[i][0] >> 32;
    w[i][2] = (KmPhiloxLanes){0} + rng->stream;
    w[i][3] = w[i][2] >> 32;
  }
#pragma GCC unroll 10
  for (uint64_t round = 0; round < 10; round++) {
    const uint64_t key0 = rng->seed + round * 0x9E3779B9U;
    const uint64_t key1 = (rng->seed >> 32) + round * 0xBB67AE85U;
#pragma GCC unroll 4
    for (int i = 0; i < chains; i++) {
      const KmPhiloxLanes p = km_multiply_widening(w[i][0], 0xD2511F53U);
      const KmPhiloxLanes q = km_multiply_widening(w[i][2], 0xCD9E8D57U);
      w[i][0] = (q >> 32) ^ w[i][1] ^ key0;
      w[i][1] = q;
      w[i][2] = (p >> 32) ^ w[i][3] ^ key1;
      w[i][3] = p;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < chains; i++) {
    const KmPhiloxLanes first = (w[i][0] & UINT32_MAX) | w[i][1] << 32;
    const KmPhiloxLanes second = (w[i][2] & UINT32_MAX) | w[i][3] << 32;
    const KmPhiloxLanes low = KM_PHILOX_ZIP(first, second, KM_PHILOX_ZIP_LOW);
    const KmPhiloxLanes high = KM_PHILOX_ZIP(first, second, KM_PHILOX_ZIP_HIGH);
    memcpy(blocks + i * KM_PHILOX_LANES, &low, sizeof low);
    memcpy(blocks + i * KM_PHILOX_LANES + KM_PHILOX_LANES / 2, &high, sizeof high);
  }
}

/* Returns the block `offset` blocks after the stream's position. */
KM_FORMULA KmPhiloxBlock km_generate_philox_block(const KmRng *rng, uint64_t offset) {
  KmPhiloxBlock blocks[KM_PHILOX_LANES];
  km_generate_philox_blocks(blocks, 1, rng, offset);
  return blocks[0];
}

#endif
#endif
