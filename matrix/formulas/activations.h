/* GELU, SiLU, their derivatives, and erf. All are branch-free, and none subtracts nearly equal
 * numbers for negative inputs. The polynomials are near-minimax fits. */
#ifndef KM_MATRIX_FORMULAS_ACTIVATIONS_H
#define KM_MATRIX_FORMULAS_ACTIVATIONS_H

#include "matrix/formulas/maths.h"

/* a * b + c. Where c is a product too, this fixes which of the two a GPU fuses with the addition.
 */
KM_FORMULA Real real_multiply_add(Real a, Real b, Real c) {
#ifdef __CUDACC__
  return KM_LIBM(fma)(a, b, c);
#else
  return a * b + c;
#endif
}

/* a * b, which a GPU does not fuse with an addition. For a product that has other uses too, that
 * choice would depend on the kernel, and a graph's chain would round differently from a map. */
KM_FORMULA Real real_multiply(Real a, Real b) {
#if !defined(__CUDACC__)
  return a * b;
#elif KM_BITS == 32
  return __fmul_rn(a, b);
#else
  return __dmul_rn(a, b);
#endif
}

/* MAX_NORMAL_ARGUMENT: from here on, exp(-a^2 / 2) rounds to 0.
 * TAIL_OFFSET, TAIL_COEFFICIENTS: for a >= 0 and s = a / (a + TAIL_OFFSET), the normal distribution
 * has P(X > a) = exp(-a^2 / 2) * polynomial(s) / (a + TAIL_OFFSET).
 * ERF_COEFFICIENTS: erf(x) / x - 1 in powers of x^2, for |x| < 1. */
// clang-format off
#if KM_BITS == 32
#define MAX_NORMAL_ARGUMENT 14.5f
#define TAIL_OFFSET 3.5f
#define TAIL_COEFFICIENTS \
  {1.75f, -3.13703299f, 2.69439006f, -0.707947195f, -0.488555521f, 0.187457308f, 0.220677376f, \
   -0.120671488f}
#define ERF_COEFFICIENTS \
  {0.128379166f, -0.376126289f, 0.11283619f, -0.0268551745f, 0.00519084465f, -0.00080318359f, \
   7.92413048e-05f}
#else
#define MAX_NORMAL_ARGUMENT 39.0
#define TAIL_OFFSET 4.0
#define TAIL_COEFFICIENTS \
  {2.0, -4.383076486422989, 5.23384702716774, -3.1923040545151897, 0.29539571435492545, \
   0.7160320865724608, -0.12030383361765386, -0.2179976826536809, -0.0009455004431656737, \
   0.06469399320727982, 0.05017221706853234, -0.09998548943784938, 0.2085912527260788, \
   -0.4613836603430707, 0.7284602337712357, -0.8672119283754561, 0.7799902872940991, \
   -0.49805745501386955, 0.2083029687542056, -0.05070717023292135, 0.005429760245797946}
#define ERF_COEFFICIENTS \
  {0.12837916709551256, -0.37612638903183476, 0.11283791670943444, -0.026866170643060277, \
   0.0052239776059881254, -0.0008548325931338027, 0.00012055293795691218, -1.492471853871006e-05, \
   1.6447225788446482e-06, -1.6207127881366676e-07, 1.371478457849578e-08, -7.786942291183439e-10}
#endif
// clang-format on

/* The sum of coefficients[i] * x^i over the `size` bytes of coefficients. */
KM_FORMULA Real evaluate_polynomial(Real x, const Real *coefficients, int size) {
  const int degree = size / (int)sizeof(Real) - 1;
  Real sum = coefficients[degree];
#ifdef __CUDACC__
#pragma unroll
#else
#pragma GCC unroll 32
#endif
  for (int i = degree - 1; i >= 0; i--) sum = sum * x + coefficients[i];
  return sum;
}

/* a / b within 2 ulp, for 1 <= b < 2^100. */
KM_FORMULA Real divide_approximately(Real a, Real b) {
#if defined(__CUDACC__) && KM_BITS == 32
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
  return a * reciprocal;
#else
  return a / b;
#endif
}

/* exp(-a^2 / 2). Rounding the exponent costs up to a^2 ulp. */
KM_FORMULA Real compute_gaussian(Real a) {
#if defined(__CUDACC__) && KM_BITS == 32
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(a * a * (float)(-M_LOG2E / 2)));
  return y;
#else
  return real_exp_nonpositive(a * a * REAL(-0.5));
#endif
}

/* min(|x|, limit), or `limit` for NaN. */
KM_FORMULA Real clamp_magnitude(Real x, Real limit) {
#ifdef __CUDACC__
  return KM_LIBM(fmin)(real_abs(x), limit);
#else
  return real_abs(x) < limit ? real_abs(x) : limit;
#endif
}

/* a * P(X > a) / exp(-a^2 / 2) for the normal distribution, where a >= 0. */
KM_FORMULA Real compute_scaled_tail_moment(Real a) {
  const Real coefficients[] = TAIL_COEFFICIENTS, s = divide_approximately(a, a + TAIL_OFFSET);
  return s * evaluate_polynomial(s, coefficients, sizeof coefficients);
}

/* The same without the factor a. */
KM_FORMULA Real compute_scaled_tail(Real a) {
  const Real coefficients[] = TAIL_COEFFICIENTS;
  const Real reciprocal = divide_approximately(1, a + TAIL_OFFSET);
  return reciprocal * evaluate_polynomial(a * reciprocal, coefficients, sizeof coefficients);
}

/* x * P(X < x) = max(x, 0) - |x| * P(X > |x|). */
KM_FORMULA Real compute_gelu(Real x) {
  const Real a = clamp_magnitude(x, MAX_NORMAL_ARGUMENT);
  return real_multiply_add(-compute_scaled_tail_moment(a), compute_gaussian(a), x < 0 ? 0 : x);
}

KM_FORMULA Real compute_gelu_slope(Real x) {
  const Real a = real_abs(x) > MAX_NORMAL_ARGUMENT ? MAX_NORMAL_ARGUMENT : real_abs(x);
  const Real slope_at_minus_a = real_multiply(
      real_multiply_add(a, REAL(-0.3989422804014327), compute_scaled_tail(a)), compute_gaussian(a));
  return x < 0 ? slope_at_minus_a : 1 - slope_at_minus_a;
}

KM_FORMULA Real compute_erf(Real x) {
  const Real coefficients[] = ERF_COEFFICIENTS;
  const Real small_result = x + x * evaluate_polynomial(x * x, coefficients, sizeof coefficients);
  const Real a = real_multiply(clamp_magnitude(x, 7), (Real)M_SQRT2);
  const Real large_result = real_multiply_add(-2 * compute_scaled_tail(a), compute_gaussian(a), 1);
  return real_abs(x) >= 1 ? real_copysign(large_result, x) : small_result;
}

/* exp(-MAX_SIGMOID_ARGUMENT) is 0. Clamping to it avoids the product of 0 and infinity. */
#define MAX_SIGMOID_ARGUMENT 1000

/* x * sigmoid(x). */
KM_FORMULA Real compute_silu(Real x) {
  const Real e = real_exp_nonpositive(-real_abs(x));
  return divide_approximately(x < 0 ? -clamp_magnitude(x, MAX_SIGMOID_ARGUMENT) * e : x, 1 + e);
}

KM_FORMULA Real compute_silu_slope(Real x) {
  const Real e = real_exp_nonpositive(-real_abs(x)), sigmoid = divide_approximately(1, 1 + e);
  const Real slope_at_minus_a = real_multiply(
      e * sigmoid, real_multiply_add(-clamp_magnitude(x, MAX_SIGMOID_ARGUMENT), sigmoid, 1));
  return x < 0 ? slope_at_minus_a : 1 - slope_at_minus_a;
}

#endif
