/* The maths functions that neural networks use most, inline and branch-free so that CPU loops
 * vectorise them. Not for direct use. Include this once per precision, after defining:
 *
 *   KM_T, KM_T_WORD          the type, and an unsigned integer of its size
 *   KM_F, KM_T_LIBM, _LIMIT  the name of a function here, of one in libm, and of a limit in float.h
 *   KM_T_LN2_HIGH, _LOW      ln 2 in two terms; the first is exact when multiplied by any exponent
 *   KM_T_EXP_MIN, _MAX       outside these, e^x and half of it are 0 or infinite
 *   exp_series(r)            (e^r - 1 - r) / r^2, for |r| <= ln 2 / 2
 *   expm1_series(r)          the same, with a small error relative to e^r - 1
 *   log_nonlinear_terms(f, s) log(1 + f) - f + s, for 1 + f in [sqrt(1/2), sqrt(2)]
 *   tanh_series(x^2)         (tanh(x) / x - 1) / x^2, for |x| < 0.625
 *   sinh_series(x^2)         likewise, for |x| < 1
 *
 * The series are near-minimax fits. */

#define KM_T_FRACTION_BITS (KM_T_LIMIT(MANT_DIG) - 1)
#define KM_T_BIAS (KM_T_LIMIT(MAX_EXP) - 1)

KM_DETAIL_INLINE KM_T_WORD KM_F(bits)(KM_T x) {
  KM_T_WORD bits;
  __builtin_memcpy(&bits, &x, sizeof x);
  return bits;
}

KM_DETAIL_INLINE KM_T KM_F(from_bits)(KM_T_WORD bits) {
  KM_T x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

/* Both return x if it is NaN. */
KM_DETAIL_INLINE KM_T KM_F(clamp_below)(KM_T limit, KM_T x) { return limit > x ? limit : x; }
KM_DETAIL_INLINE KM_T KM_F(clamp_above)(KM_T limit, KM_T x) { return limit < x ? limit : x; }

/* From KM_T_INTEGER_THRESHOLD on, one ulp is at least 1. Adding KM_T_ROUNDER + k to a number leaves
 * its nearest integer, plus k, in the low bits. */
#define KM_T_INTEGER_THRESHOLD ((KM_T)((KM_T_WORD)1 << KM_T_FRACTION_BITS))
#define KM_T_ROUNDER (3 * KM_T_INTEGER_THRESHOLD / 2)

/* 2^(n - KM_T_BIAS), for the n in the low bits. */
KM_DETAIL_INLINE KM_T KM_F(power_of_two)(KM_T_WORD n) {
  return KM_F(from_bits)(n << KM_T_FRACTION_BITS);
}

KM_DETAIL_INLINE KM_T KM_F(subtract_ln2_multiple)(KM_T x, KM_T multiple) {
  return (x - multiple * KM_T_LN2_HIGH) - multiple * KM_T_LN2_LOW;
}
KM_DETAIL_INLINE KM_T KM_F(exp_near_zero)(KM_T r) { return 1 + (r + r * r * KM_F(exp_series)(r)); }

/* 2^n * e^r, where rounded = n + KM_T_ROUNDER + 2 * KM_T_BIAS. 2^n is applied as two factors so
 * that the result can be subnormal. */
KM_DETAIL_INLINE KM_T KM_F(exp_from_parts)(KM_T rounded, KM_T r) {
  const KM_T_WORD n = KM_F(bits)(rounded);
  return KM_F(exp_near_zero)(r) * KM_F(power_of_two)(n >> 1) * KM_F(power_of_two)(n - (n >> 1));
}

/* e^x * 2^shift, for x within the limits. */
KM_DETAIL_INLINE KM_T KM_F(shifted_exp)(KM_T x, KM_T shift) {
  const KM_T rounder = KM_T_ROUNDER + 2 * KM_T_BIAS + shift,
             rounded = x * (KM_T)KM_DETAIL_LOG2E + rounder;
  return KM_F(exp_from_parts)(rounded, KM_F(subtract_ln2_multiple)(x, rounded - rounder));
}

KM_DETAIL_INLINE KM_T KM_F(exp)(KM_T x) {
  return KM_F(shifted_exp)(KM_F(clamp_above)(KM_T_EXP_MAX, KM_F(clamp_below)(KM_T_EXP_MIN, x)), 0);
}

/* exp, for x <= 0. The intermediate is scaled by 2^64 so that the result can be subnormal. */
KM_DETAIL_INLINE KM_T KM_F(exp_nonpositive)(KM_T x) {
  x = KM_F(clamp_below)(KM_T_EXP_MIN, x);
  const KM_T rounder = KM_T_ROUNDER + KM_T_BIAS + 64, rounded = x * (KM_T)KM_DETAIL_LOG2E + rounder;
  return KM_F(exp_near_zero)(KM_F(subtract_ln2_multiple)(x, rounded - rounder)) *
         KM_F(power_of_two)(KM_F(bits)(rounded)) * (KM_T)5.42101086242752217e-20;
}

/* Computes half the result first, summing its large and small terms separately. */
KM_DETAIL_INLINE KM_T KM_F(expm1)(KM_T x) {
  const KM_T clamped = KM_F(clamp_above)(KM_T_EXP_MAX - 1, KM_F(clamp_below)(-40, x));
  const KM_T rounder = KM_T_ROUNDER + KM_T_BIAS - 1,
             rounded = clamped * (KM_T)KM_DETAIL_LOG2E + rounder;
  const KM_T n = rounded - rounder, high = clamped - n * KM_T_LN2_HIGH, low = n * -KM_T_LN2_LOW,
             r = high + low;
  const KM_T scale = KM_F(power_of_two)(KM_F(bits)(rounded));
  const KM_T half =
      (scale * high + (scale - (KM_T)0.5)) + scale * (r * r * KM_F(expm1_series)(r) + low);
  return KM_T_LIBM(fabs)(x) < (KM_T)1e-18 ? x : 2 * half;
}

/* Returns f, where x = 2^*exponent * (1 + f) and 1 + f is in [sqrt(1/2), sqrt(2)). */
KM_DETAIL_INLINE KM_T KM_F(log_split)(KM_T x, KM_T *exponent) {
  const bool is_subnormal = x < KM_T_LIMIT(MIN);
  const KM_T_WORD min_bits = KM_F(bits)((KM_T)0.70710678118654752440);
  const KM_T_WORD bits =
      KM_F(bits)(is_subnormal ? x * KM_T_INTEGER_THRESHOLD : x) + (KM_F(bits)(1) - min_bits);
  const KM_T biased =
      KM_F(from_bits)((bits >> KM_T_FRACTION_BITS) | KM_F(bits)(KM_T_INTEGER_THRESHOLD));
  *exponent = biased - (is_subnormal ? KM_T_INTEGER_THRESHOLD + KM_T_BIAS + KM_T_FRACTION_BITS
                                     : KM_T_INTEGER_THRESHOLD + KM_T_BIAS);
  return KM_F(from_bits)(bits % ((KM_T_WORD)1 << KM_T_FRACTION_BITS) + min_bits) - 1;
}

/* The logarithm of an x that is not positive and finite. */
KM_DETAIL_INLINE KM_T KM_F(log_special_case)(KM_T x) {
  return x == 0 ? -(KM_T)INFINITY : x < 0 ? (KM_T)NAN : x;
}

/* log(x) + extra, where |extra| is below the machine epsilon. */
KM_DETAIL_INLINE KM_T KM_F(log_plus)(KM_T x, KM_T extra) {
  KM_T e = 0;
  const KM_T f = KM_F(log_split)(x, &e);
  const KM_T y = e * KM_T_LN2_HIGH + (f + KM_F(log_nonlinear_terms)(f, e * KM_T_LN2_LOW + extra));
  return ((x > 0) & (x < (KM_T)INFINITY)) ? y : KM_F(log_special_case)(x);
}

KM_DETAIL_INLINE KM_T KM_F(log)(KM_T x) { return KM_F(log_plus)(x, (KM_T)-0.0); }

KM_DETAIL_INLINE KM_T KM_F(log1p)(KM_T x) {
  const KM_T u = 1 + x;
  return KM_T_LIBM(copysign)(KM_F(log_plus)(u, (x - (u - 1)) / u), x);
}

KM_DETAIL_INLINE KM_T KM_F(tanh)(KM_T x) {
  const KM_T a = KM_T_LIBM(fabs)(x), z = x * x;
  const KM_T large_result = 1 - 2 / (KM_F(shifted_exp)(2 * KM_F(clamp_above)(20, a), 0) + 1);
  return KM_T_LIBM(copysign)(a < (KM_T)0.625 ? a + a * z * KM_F(tanh_series)(z) : large_result, x);
}

/* (e^a + sign * e^-a) / 2, for a >= 0. */
KM_DETAIL_INLINE KM_T KM_F(half_exp_pair)(KM_T a, KM_T sign) {
  const KM_T half = KM_F(shifted_exp)(KM_F(clamp_above)(KM_T_EXP_MAX, a), -1);
  return half + sign / 4 / half;
}

KM_DETAIL_INLINE KM_T KM_F(sinh)(KM_T x) {
  const KM_T a = KM_T_LIBM(fabs)(x), z = x * x;
  return KM_T_LIBM(copysign)(a < 1 ? a + a * z * KM_F(sinh_series)(z) : KM_F(half_exp_pair)(a, -1),
                             x);
}

KM_DETAIL_INLINE KM_T KM_F(cosh)(KM_T x) { return KM_F(half_exp_pair)(KM_T_LIBM(fabs)(x), 1); }

#undef KM_T
#undef KM_F
#undef KM_T_WORD
#undef KM_T_LIBM
#undef KM_T_LIMIT
#undef KM_T_LN2_HIGH
#undef KM_T_LN2_LOW
#undef KM_T_EXP_MIN
#undef KM_T_EXP_MAX
#undef KM_T_FRACTION_BITS
#undef KM_T_BIAS
#undef KM_T_INTEGER_THRESHOLD
#undef KM_T_ROUNDER
