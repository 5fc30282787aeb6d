/* The functions of real_maths.h for floats, as km_float_NAME, for kmat's CPU loops and its users'.
 * Not for direct use. */
#ifndef KMAT_DETAIL_FLOAT_MATHS_H
#define KMAT_DETAIL_FLOAT_MATHS_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define KM_DETAIL_INLINE static inline __attribute__((always_inline, unused))
#define KM_DETAIL_LN2 0.69314718055994530942
#define KM_DETAIL_LOG2E 1.4426950408889634074

KM_DETAIL_INLINE float km_float_exp_series(float x) {
  float p = 0.00138145598902f;
  p = p * x + 0.00836873581175f;
  p = p * x + 0.0416683898765f;
  p = p * x + 0.166665204756f;
  return p * x + 0.499999934373f;
}

KM_DETAIL_INLINE float km_float_expm1_series(float x) {
  float p = 0.000198910805f;
  p = p * x + 0.00139337307f;
  p = p * x + 0.00833331084f;
  p = p * x + 0.0416664642f;
  p = p * x + 0.166666667f;
  return p * x + 0.500000001f;
}

KM_DETAIL_INLINE float km_float_log_series(float x) {
  float p = -0.0763228016122f;
  p = p * x + 0.127608687136f;
  p = p * x - 0.131606387428f;
  p = p * x + 0.142018815851f;
  p = p * x - 0.166233267276f;
  p = p * x + 0.200012207412f;
  p = p * x - 0.25000821688f;
  p = p * x + 0.333333317836f;
  return p * x - 0.5f;
}

KM_DETAIL_INLINE float km_float_tanh_series(float x) {
  float p = -0.00571704027393f;
  p = p * x + 0.0206505831686f;
  p = p * x - 0.0537434968666f;
  p = p * x + 0.133314912731f;
  return p * x - 0.333332839248f;
}

KM_DETAIL_INLINE float km_float_sinh_series(float x) {
  float p = 1.0f / 39916800;
  p = p * x + 1.0f / 362880;
  p = p * x + 1.0f / 5040;
  p = p * x + 1.0f / 120;
  return p * x + 1.0f / 6;
}

KM_DETAIL_INLINE float km_float_log_nonlinear_terms(float f, float addend) {
  return f * f * km_float_log_series(f) + addend;
}

#define KM_T float
#define KM_T_WORD uint32_t
#define KM_F(name) km_float_##name
#define KM_T_LIBM(name) name##f
#define KM_T_LIMIT(name) FLT_##name
#define KM_T_LN2_HIGH 0.693145751953125f
#define KM_T_LN2_LOW 1.4286068203e-6f
#define KM_T_EXP_MIN (-104)
#define KM_T_EXP_MAX 90
#include <kmat/detail/real_maths.h>

/* |x|^p. The logarithm is a double, since p magnifies its error. */
KM_DETAIL_INLINE float km_float_pow(float x, float p) {
  x = fabsf(x);
  float binary_exponent = 0;
  const float fraction = km_float_log_split(x, &binary_exponent);
  const float exponent =
      ((x > 0) & (x < INFINITY)) ? binary_exponent : km_float_log_special_case(x);
  const double f = fraction, s = f / (2 + f), z = s * s;
  double q = 0.236673217057;
  q = q * z + 0.285316500202;
  q = q * z + 0.400004607965;
  q = q * z + 0.666666646075;
  q = q * z + 2.00000000002;
  double t = p * (exponent * KM_DETAIL_LN2 + s * q);
  t = t < -104 ? -104 : t;
  t = t > 89 ? 89 : t;
  const float rounder = 1.5f * (1 << 23) + 254,
              rounded = (float)t * (float)KM_DETAIL_LOG2E + rounder;
  const float y =
      km_float_exp_from_parts(rounded, (float)(t - (double)(rounded - rounder) * KM_DETAIL_LN2));
  return ((x == 1) | (p == 0)) ? 1 : y;
}

#endif
