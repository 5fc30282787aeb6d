/* SLEEF's 1-ulp functions as scalar calls that the compiler can vectorise. For formulas/maths.h. */
#ifndef KM_MATRIX_FORMULAS_MATHS_SLEEF_H
#define KM_MATRIX_FORMULAS_MATHS_SLEEF_H

#define KM_SLEEF_MATHS(X) KM_LIBRARY_MATHS(X) X(log10)

#if defined(__x86_64__) && !defined(__clang__)
#define KM_VECTORISED __attribute__((const, nothrow, simd("notinbranch")))
#else
#define KM_VECTORISED __attribute__((const, nothrow))
#endif

#define X(name) KM_VECTORISED Real REAL_NAME(km_sleef_##name)(Real x);
KM_SLEEF_MATHS(X)
#undef X

#define X(name) \
  KM_FORMULA Real real_##name(Real x) { return REAL_NAME(km_sleef_##name)(x); }
KM_SLEEF_MATHS(X)
#undef X

#if KM_BITS == 64
KM_VECTORISED double km_sleef_pow_f64(double x, double p);

/* |x|^p. */
KM_FORMULA double real_pow(double x, double p) {
  const double upper_bound = p == 1 ? fabs(x) : INFINITY, y = km_sleef_pow_f64(fabs(x), p);
  return y > upper_bound ? upper_bound : y;
}
#endif

#endif
