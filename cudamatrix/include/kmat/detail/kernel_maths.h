/* The maths functions of a body on the CPU. A call to libm would prevent vectorisation, so local
 * constants bind the same names to inline functions, or to functions that have vector forms. Not
 * for direct use. */
#ifndef KMAT_DETAIL_KERNEL_MATHS_H
#define KMAT_DETAIL_KERNEL_MATHS_H

#include <kmat/detail/simd_maths.h>
#include <math.h>

/* clang has no macro that says whether it may reorder additions. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wfloat-equal"
#if defined(__clang__) && __clang_major__ >= 12 && defined(__x86_64__)
#pragma float_control(precise, on, push)
#include <kmat/detail/float_maths.h>
#pragma float_control(pop)
#else
#include <kmat/detail/float_maths.h>
#endif
#pragma GCC diagnostic pop

/* Square roots that do not set errno, declared separately so that the program's own calls still do.
 */
#if defined(__clang__)
__attribute__((const)) float km_sqrtf_without_errno(float x) __asm__("sqrtf");
__attribute__((const)) double km_sqrt_without_errno(double x) __asm__("sqrt");
#elif !defined(__cplusplus)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wredundant-decls"
__extension__ __attribute__((const)) _Float32 __builtin_sqrtf32(_Float32 x);
__extension__ __attribute__((const)) _Float64 __builtin_sqrtf64(_Float64 x);
#pragma GCC diagnostic pop
#define km_sqrtf_without_errno __builtin_sqrtf32
#define km_sqrt_without_errno __builtin_sqrtf64
#else
#define km_sqrtf_without_errno __builtin_sqrtf
#define km_sqrt_without_errno __builtin_sqrt
#endif

#define KM_DETAIL_EXACT_MATHS(T)                                                                \
  KM_DETAIL_INLINE T km_##T##_fmin(T a, T b) { return ((a < b) | __builtin_isnan(b)) ? a : b; } \
  KM_DETAIL_INLINE T km_##T##_fmax(T a, T b) { return ((a > b) | __builtin_isnan(b)) ? a : b; }
KM_DETAIL_EXACT_MATHS(float)
KM_DETAIL_EXACT_MATHS(double)
KM_DETAIL_INLINE float km_float_sqrt(float x) { return km_sqrtf_without_errno(x); }
KM_DETAIL_INLINE double km_double_sqrt(double x) { return km_sqrt_without_errno(x); }

/* gcc does not vectorise a choice between five values, and the logarithm's own has four. */
KM_DETAIL_INLINE float km_float_log_with_barrier(float x) {
#if __GNUC__ >= 12 && !defined(__CUDACC__)
  return __builtin_assoc_barrier(km_float_log(x));
#else
  return km_float_log(x);
#endif
}

KM_DETAIL_INLINE float km_float_signed_pow(float x, float p) {
  const float y = km_float_pow(x, p), magnitude = fabsf(p);
  const int32_t integer_power = (int32_t)(magnitude < (1 << 24) ? magnitude : 0);
  const bool is_fractional = !((magnitude >= (1 << 24)) | ((float)integer_power >= magnitude));
  const float sign = (integer_power & !is_fractional) ? x : 1;
  return (is_fractional & (x < 0) & (x > -INFINITY)) ? NAN : copysignf(y, sign);
}

#define KM_DETAIL_ARGUMENTS_1(T) (T)
#define KM_DETAIL_ARGUMENTS_2(T) (T, T)
#define KM_DETAIL_ALIAS(T, name, count, function) \
  T(*const name) KM_DETAIL_ARGUMENTS_##count(T) __attribute__((unused)) = function;

/* These rely on the order of their additions, and on NaN. */
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__ || \
    __FLT_EVAL_METHOD__ == 2
#define KM_DETAIL_POLYNOMIALS
#else
#define KM_DETAIL_POLYNOMIALS                                \
  KM_DETAIL_ALIAS(float, expf, 1, km_float_exp)              \
  KM_DETAIL_ALIAS(float, expm1f, 1, km_float_expm1)          \
  KM_DETAIL_ALIAS(float, logf, 1, km_float_log_with_barrier) \
  KM_DETAIL_ALIAS(float, log1pf, 1, km_float_log1p)          \
  KM_DETAIL_ALIAS(float, powf, 2, km_float_signed_pow)       \
  KM_DETAIL_ALIAS(float, sinhf, 1, km_float_sinh)            \
  KM_DETAIL_ALIAS(float, coshf, 1, km_float_cosh)            \
  KM_DETAIL_ALIAS(float, tanhf, 1, km_float_tanh)
#endif

#ifdef KM_DETAIL_HAS_SIMD_MATHS
#define KM_DETAIL_SIMD_FLOAT_ALIAS(name) KM_DETAIL_ALIAS(float, name##f, 1, km_simd_##name##_f32)
#define KM_DETAIL_SIMD_DOUBLE_ALIAS(name) KM_DETAIL_ALIAS(double, name, 1, km_simd_##name##_f64)
#define KM_DETAIL_SIMD_ALIASES                      \
  KM_DETAIL_SIMD_MATHS(KM_DETAIL_SIMD_FLOAT_ALIAS)  \
  KM_DETAIL_SIMD_MATHS(KM_DETAIL_SIMD_DOUBLE_ALIAS) \
  KM_DETAIL_SIMD_DOUBLE_MATHS(KM_DETAIL_SIMD_DOUBLE_ALIAS)
#else
#define KM_DETAIL_SIMD_ALIASES
#endif

#define KM_DETAIL_INLINE_MATHS                     \
  KM_DETAIL_SIMD_ALIASES                           \
  KM_DETAIL_POLYNOMIALS                            \
  KM_DETAIL_ALIAS(float, sqrtf, 1, km_float_sqrt)  \
  KM_DETAIL_ALIAS(float, fminf, 2, km_float_fmin)  \
  KM_DETAIL_ALIAS(float, fmaxf, 2, km_float_fmax)  \
  KM_DETAIL_ALIAS(double, sqrt, 1, km_double_sqrt) \
  KM_DETAIL_ALIAS(double, fmin, 2, km_double_fmin) \
  KM_DETAIL_ALIAS(double, fmax, 2, km_double_fmax)

/* X(name, arguments, ...) for each km_NAME on `real`. */
/* clang-format off */
#define KM_DETAIL_REAL_MATHS(X, context)                                                   \
  X(exp, 1, context) X(expm1, 1, context) X(log, 1, context) X(log1p, 1, context) X(pow, 2, context)   \
  X(sqrt, 1, context) X(sin, 1, context) X(cos, 1, context) X(tan, 1, context) X(asin, 1, context)     \
  X(acos, 1, context) X(atan, 1, context) X(atan2, 2, context) X(sinh, 1, context) X(cosh, 1, context) \
  X(tanh, 1, context) X(erf, 1, context) X(fabs, 1, context) X(fmin, 2, context) X(fmax, 2, context)   \
  X(floor, 1, context) X(ceil, 1, context) X(copysign, 2, context)
/* clang-format on */
#define KM_DETAIL_REAL_ALIAS(name, count, suffix) \
  KM_DETAIL_ALIAS(real, km_##name, count, name##suffix)
#define KM_DETAIL_MATHS_float KM_DETAIL_INLINE_MATHS KM_DETAIL_REAL_MATHS(KM_DETAIL_REAL_ALIAS, f)
#define KM_DETAIL_MATHS_double KM_DETAIL_INLINE_MATHS KM_DETAIL_REAL_MATHS(KM_DETAIL_REAL_ALIAS, )

#endif
