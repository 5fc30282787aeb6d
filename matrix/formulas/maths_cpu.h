/* The functions that are inline on the CPU. For formulas/maths.h. */
#ifndef KM_MATRIX_FORMULAS_MATHS_CPU_H
#define KM_MATRIX_FORMULAS_MATHS_CPU_H

#include <kmat/detail/float_maths.h>

#if KM_BITS == 32
#define KM_INLINE_MATHS(name) km_float_##name

/* |x|^p. */
KM_FORMULA float real_pow(float x, float p) { return km_float_pow(x, p); }
#else
#define KM_INLINE_MATHS(name) km_double_##name

/* The long series are evaluated four terms at a time, which shortens their dependency chains. */
KM_FORMULA double evaluate_quadratic(double x, double a, double b, double c) {
  return (c * x + b) * x + a;
}
KM_FORMULA double evaluate_cubic(double x, double a, double b, double c, double d) {
  return evaluate_quadratic(x, b, c, d) * x + a;
}

KM_FORMULA double km_double_exp_series(double x) {
  const double x4 = (x * x) * (x * x);
  double p =
      evaluate_quadratic(x, 2.755727347871858e-07, 2.5105312729622103e-08, 2.09147553258932e-09);
  p = p * x4 + evaluate_cubic(x, 0.0013888888888883711, 0.0001984126987500228,
                              2.480158732567746e-05, 2.755725517000089e-06);
  return p * x4 +
         evaluate_cubic(x, 0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326084);
}

KM_FORMULA double km_double_expm1_series(double x) { return km_double_exp_series(x); }

/* (2 atanh(s) / s - 2) / s^2, in powers of s^2. */
KM_FORMULA double km_double_log_series(double x) {
  const double x4 = (x * x) * (x * x);
  double p = evaluate_quadratic(x, 0.18182889433757515, 0.15331711346672997, 0.14616576421644387);
  return p * x4 + evaluate_cubic(x, 0.666666666666667, 0.3999999999989945, 0.28571428626001427,
                                 0.22222211130560726);
}

KM_FORMULA double km_double_tanh_series(double x) {
  const double x4 = (x * x) * (x * x);
  double p = evaluate_cubic(x, -0.0002375906496055562, 9.257116129556769e-05, -3.12011014257974e-05,
                            6.485163482793113e-06);
  p = p * x4 + evaluate_cubic(x, -0.008863235103240878, 0.0035921217511549622,
                              -0.0014557754120478055, 0.0005896606577757043);
  return p * x4 + evaluate_cubic(x, -0.3333333333333333, 0.13333333333333042, -0.05396825396789699,
                                 0.021869488519008305);
}

KM_FORMULA double km_double_sinh_series(double x) {
  const double x4 = (x * x) * (x * x);
  double p =
      evaluate_quadratic(x, 2.5052117695907823e-08, 1.6057679623801638e-10, 7.746178593018827e-13);
  return p * x4 + evaluate_cubic(x, 0.16666666666666666, 0.008333333333333299,
                                 0.00019841269841324198, 2.7557319191381816e-06);
}

/* From log(1 + f) = 2 atanh(s). */
KM_FORMULA double km_double_log_nonlinear_terms(double f, double addend) {
  const double s = f / (2 + f), z = s * s, half_square = f * f / 2;
  return (s * (z * km_double_log_series(z) + half_square) + addend) - half_square;
}

#define KM_T double
#define KM_T_WORD uint64_t
#define KM_F(name) km_double_##name
#define KM_T_LIBM(name) name
#define KM_T_LIMIT(name) DBL_##name
#define KM_T_LN2_HIGH 0x1.62e42feep-1
#define KM_T_LN2_LOW 1.9082149292705877e-10
#define KM_T_EXP_MIN (-746)
#define KM_T_EXP_MAX 711
#include <kmat/detail/real_maths.h>
#endif

#define X(name) \
  KM_FORMULA Real real_##name(Real x) { return KM_INLINE_MATHS(name)(x); }
KM_TUNED_MATHS(X)
X(exp_nonpositive)
#undef X

#endif
