/* The CUDA definitions for formulas/maths.h. */
#ifndef KM_MATRIX_FORMULAS_MATHS_CUDA_H
#define KM_MATRIX_FORMULAS_MATHS_CUDA_H
#ifdef __CUDACC__

#define X(name) \
  KM_FORMULA Real real_##name(Real x) { return KM_LIBM(name)(x); }
KM_LIBRARY_MATHS(X)
KM_TUNED_MATHS(X)
#undef X

static __device__ __attribute__((noinline)) Real compute_library_pow(Real x, Real p) {
  return KM_LIBM(pow)(x, p);
}

/* |x|^p. Normal floats use a faster method than powf, within the same 4 ulp: log2 as a high and a
 * low term, from the series in s = (m - 1) / (m + 1). */
KM_FORMULA Real real_pow(Real x, Real p) {
  x = real_abs(x);
#if KM_BITS == 32
  const int exponent = (real_bits(x) - 0x3f3504f3) & 0xff800000;
  const float e = exponent >> 23, f = real_from_bits(real_bits(x) - exponent) - 1;
  const float reciprocal = __fdividef(1, f + 2), s = __fmul_rn(f, reciprocal), z = s * s;
  const float s_low = fmaf(-s, f, fmaf(-2, s, f)) * reciprocal;
  constexpr double scale = 2 * M_LOG2E;
  constexpr float scale_high = scale, scale_low = scale - scale_high;
  const float high = fmaf(s, scale_high, e);
  const float series =
      z * (((0.341447277f * z + 0.4116247f) * z + 0.577084664f) * z + 0.961796664f);
  const float low = fmaf(s, scale_high, e - high) + fmaf(s, series + scale_low, s_low * scale_high);
  const float rounded = fmaf(p, high, 0x1.8p23f), integer_part = rounded - 0x1.8p23f;
  if (x >= FLT_MIN && x <= FLT_MAX && fabsf(integer_part) < 125 && fabsf(p) <= 16) {
    const float y = exp2f(fmaf(p, low, fmaf(p, high, -integer_part)));
    return real_from_bits(real_bits(y) + (real_bits(rounded) << 23));
  }
#endif
  return compute_library_pow(x, p);
}

KM_FORMULA Real real_log10(Real x) {
#if KM_BITS == 32
  /* The error of log10f exceeds 3e-7 for small arguments. */
  if (x > 0 && x < 0x1p-8f) {
    int e;
    const float m = frexpf(x, &e);
    return e * 0x1.344p-2f + (e * 4.6050389812e-6f + log10f(m));
  }
#endif
  return KM_LIBM(log10)(x);
}

#endif
#endif
