/* Defines map_NAME(a, b, c, d, p, q) for each row of matrix/core/map_list.h, and the functions that
 * the longer formulas call. */
#ifndef KM_MATRIX_FORMULAS_MAP_H
#define KM_MATRIX_FORMULAS_MAP_H

#include "matrix/core/map_list.h"
#include "matrix/formulas/activations.h"
#include "matrix/formulas/maths.h"

/* From this magnitude on, sqrt(x^2 + 1) and sqrt(x^2 - 1) round to x. */
#define LARGE_ARGUMENT REAL(0x1p60)

/* log(1 + x + addend). For x >= LARGE_ARGUMENT it ignores `addend` and returns log(2x). */
KM_FORMULA Real compute_log1p_sum(Real x, Real addend) {
  const Real is_large = real_copysign(REAL(0.5), x - LARGE_ARGUMENT) + REAL(0.5);
  return real_log1p(x + addend * (1 - is_large)) + is_large * (Real)M_LN2;
}

KM_FORMULA Real compute_asinh(Real a) {
  const Real x = real_abs(a), clamped = x < LARGE_ARGUMENT ? x : LARGE_ARGUMENT;
  const Real square = real_multiply(clamped, clamped);
  return real_copysign(compute_log1p_sum(x, square / (1 + real_sqrt(1 + square))), a);
}

KM_FORMULA Real compute_acosh(Real a) {
  const Real x = a - 1, clamped = x < LARGE_ARGUMENT ? x : LARGE_ARGUMENT;
  return compute_log1p_sum(x, real_sqrt(clamped * (real_abs(clamped) + 2)));
}

KM_FORMULA Real compute_atanh(Real a) {
  const Real x = real_abs(a);
  return real_copysign(REAL(0.5) * real_log1p(2 * x / (1 - x)), a);
}

/* a^p. `negative_factor` is (-1)^p, which is NaN unless p is an integer. */
KM_FORMULA Real compute_pow(Real a, Real p, Real negative_factor) {
  const bool is_special = (a == 0) | (a == -REAL_INF);
  const bool is_positive = (real_copysign(1, a) > 0) | (is_special & real_is_nan(negative_factor));
  return real_pow(a, p) * (is_positive ? 1 : negative_factor);
}

/* The derivative of `norm` with respect to its element a. */
KM_FORMULA Real get_pnorm_slope(Real a, Real norm, Real power_minus_one) {
  const bool is_zero = (a == 0) | (norm == 0);
  return real_copysign(real_pow(is_zero ? 1 : a / norm, power_minus_one), a) * (is_zero ? 0 : 1);
}

/* The same for a power of 0, 1, 2 or infinity. */
KM_FORMULA Real get_simple_norm_slope(Real a, Real norm, Real power) {
  const Real sign = real_is_nan(a) ? a : real_copysign(1, a);
  const Real slope = power == 2 ? a / norm : (power == 1) | (real_abs(a) == norm) ? sign : 0;
  return (a == 0) | (norm == 0) | (power == 0) ? 0 : slope;
}

/* c + product if the product is positive, or else c. */
KM_FORMULA Real add_if_positive(Real product, Real c) { return product > 0 ? c + product : c; }
KM_FORMULA Real subtract_unless_positive(Real product, Real c) {
  return product > 0 ? c : c - product;
}

/* Whether one update with L1 decay `l1` and learning rate `lr` changes the sign of the weight w. */
KM_FORMULA bool crosses_zero(Real w, Real grad, Real l1, Real lr) {
  return (w != 0) & ((w - lr * grad - (w < 0 ? -l1 : l1) > 0) != (w > 0));
}

#define KM_ARGUMENT [[maybe_unused]] Real
#define KM_DEFINE_FORMULA(function, value)                                             \
  KM_FORMULA Real function(KM_ARGUMENT a, KM_ARGUMENT b, KM_ARGUMENT c, KM_ARGUMENT d, \
                           KM_ARGUMENT p, KM_ARGUMENT q) {                             \
    return value;                                                                      \
  }
#define X(name, input_count, modes, cost, complex_form, value) KM_DEFINE_FORMULA(map_##name, value)
KM_MAPS(X)
#undef X
#define X(name, input_count, modes, cost, complex_form, value, second_value) \
  KM_DEFINE_FORMULA(map_##name, value) KM_DEFINE_FORMULA(map_##name##_second, second_value)
KM_PAIR_MAPS(X)
#undef X

#endif
