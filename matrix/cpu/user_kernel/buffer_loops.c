#include "matrix/cpu/user_kernel/buffer_loops.h"

#include "base/real.h"

constexpr int LANES = 32;

static double sum_reals(const void *terms, int64_t count) {
  const Real *x = terms;
  double lanes[LANES] = {0};
  int64_t at = 0;
  for (; at + LANES <= count; at += LANES) {
    for (int i = 0; i < LANES; i++) lanes[i] += x[at + i];
  }
  double remainder_sum = 0;
  for (; at < count; at++) remainder_sum += x[at];
#pragma GCC unroll 5
  for (int half = LANES / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
  }
  return lanes[0] + remainder_sum;
}

static uint64_t sum_integers(const void *terms, int64_t count) {
  const RealBits *x = terms;
  uint64_t sum = 0;
  for (int64_t i = 0; i < count; i++) sum += (uint64_t)(int64_t)x[i];
  return sum;
}

const KmBufferLoops VARIANT(km_buffer_loops) = {sum_reals, sum_integers};
