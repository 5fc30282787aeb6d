/* For sources that the build compiles once per precision, with KM_BITS set to 32 or 64. */
#ifndef KM_BASE_REAL_H
#define KM_BASE_REAL_H

#include <float.h>
#include <stdint.h>

#include "base/inline.h"

#if KM_BITS == 32
typedef float Real;
typedef int32_t RealBits;
typedef uint32_t RealWord;
#define REAL_DTYPE KM_F32
#define REAL_MAX FLT_MAX
#define REAL_MIN FLT_MIN
#define REAL(literal) literal##f
#define REAL_NAME(name) name##_f32
#elif KM_BITS == 64
typedef double Real;
typedef int64_t RealBits;
typedef uint64_t RealWord;
#define REAL_DTYPE KM_F64
#define REAL_MAX DBL_MAX
#define REAL_MIN DBL_MIN
#define REAL(literal) literal
#define REAL_NAME(name) name##_f64
#else
#error "KM_BITS must be 32 or 64"
#endif

KM_FORMULA RealBits real_bits(Real x) {
  RealBits bits;
  __builtin_memcpy(&bits, &x, sizeof x);
  return bits;
}

KM_FORMULA Real real_from_bits(RealBits bits) {
  Real x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

#endif
