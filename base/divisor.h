/* Division by a loop-invariant divisor, computed as a multiplication. */
#ifndef KM_BASE_DIVISOR_H
#define KM_BASE_DIVISOR_H

#include "base/inline.h"

typedef struct KmDivisor {
  int64_t value;
  uint64_t inverse; /* floor((2^64 - 1) / value), so a quotient is too small by at most 1 */
} KmDivisor;

typedef struct KmQuotient {
  int64_t quotient, remainder;
} KmQuotient;

/* value >= 1. */
static inline KmDivisor km_make_divisor(int64_t value) {
  const KmDivisor divisor = {value, value == 1 ? UINT64_MAX : UINT64_MAX / (uint64_t)value};
  return divisor;
}

/* n >= 0. */
KM_FORMULA KmQuotient km_divide(int64_t n, KmDivisor divisor) {
#ifdef __CUDACC__
  const int64_t quotient = (int64_t)__umul64hi(n, divisor.inverse);
#else
  const int64_t quotient = (int64_t)(((__uint128_t)n * divisor.inverse) >> 64);
#endif
  const int64_t remainder = n - quotient * divisor.value;
  const KmQuotient result = {quotient + (remainder >= divisor.value),
                             remainder >= divisor.value ? remainder - divisor.value : remainder};
  return result;
}

#endif
