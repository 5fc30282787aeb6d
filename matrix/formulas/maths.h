/* The C maths functions on Real, as real_NAME, for formulas that both backends compile. On the CPU
 * each one vectorises under `omp simd`. */
#ifndef KM_MATRIX_FORMULAS_MATHS_H
#define KM_MATRIX_FORMULAS_MATHS_H

#include <math.h>

#include "base/inline.h"
#include "base/real.h"

#if KM_BITS == 32
#define KM_LIBM(name) name##f
#else
#define KM_LIBM(name) name
#endif

#define REAL_INF ((Real)INFINITY)
#define REAL_NAN ((Real)NAN)

KM_FORMULA Real real_abs(Real x) { return KM_LIBM(fabs)(x); }
KM_FORMULA Real real_sqrt(Real x) { return KM_LIBM(sqrt)(x); }
KM_FORMULA Real real_ceil(Real x) { return KM_LIBM(ceil)(x); }
KM_FORMULA Real real_floor(Real x) { return KM_LIBM(floor)(x); }
KM_FORMULA Real real_copysign(Real x, Real sign) { return KM_LIBM(copysign)(x, sign); }
KM_FORMULA bool real_is_nan(Real x) { return __builtin_isnan(x); }
KM_FORMULA bool real_is_finite(Real x) { return real_abs(x) <= REAL_MAX; }
/* NaN if a or b is NaN. */
KM_FORMULA Real real_max(Real a, Real b) { return real_is_nan(a) ? a : a > b ? a : b; }
KM_FORMULA Real real_min(Real a, Real b) { return real_is_nan(a) ? a : a < b ? a : b; }

/* Functions from a maths library: CUDA's on the GPU and SLEEF on the CPU. Those in the second list
 * have faster inline implementations on the CPU. */
#define KM_LIBRARY_MATHS(X) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan)
#define KM_TUNED_MATHS(X) X(exp) X(expm1) X(log) X(log1p) X(sinh) X(cosh) X(tanh)

#ifdef __CUDACC__
#include "matrix/formulas/maths_cuda.h"

/* exp, for x <= 0. */
KM_FORMULA Real real_exp_nonpositive(Real x) { return real_exp(x); }
#else
#include "matrix/formulas/maths_cpu.h"
#include "matrix/formulas/maths_sleef.h"
#endif

KM_FORMULA Real real_sigmoid(Real x) {
  const Real e = real_exp_nonpositive(-real_abs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

#endif
