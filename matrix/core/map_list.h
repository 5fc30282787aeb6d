/* Every element-wise formula, as X(name, input count, KmAccessModes, cost, complex form, value).
 *
 * - The cost is the CPU time for one element, as a multiple of the time to copy one.
 * - The complex form is the formula in matrix/core/complex.h that runs when dst is complex, or
 *   `none` if a complex dst is an error.
 * - The value is an expression in the inputs a, b, c, d and the scalars p, q.
 *   matrix/formulas/map.h compiles it as map_NAME for each backend, and defines the functions that
 *   it calls. Conditions are joined with & and | so that the CPU loops vectorise. */
#ifndef KM_MATRIX_CORE_MAP_LIST_H
#define KM_MATRIX_CORE_MAP_LIST_H

// clang-format off
#define KM_MAPS(X) \
  X(set, 0, KM_MODES_DIRECT, 1, set, p) \
  X(copy, 1, KM_MODES_ALL, 1, copy, a) \
  X(scale, 1, KM_MODES_BROADCAST, 1, copy, p * a) \
  X(shift, 1, KM_MODES_DIRECT, 1, shift, a + p) \
  X(axpby, 2, KM_MODES_ALL, 1, copy, real_multiply_add(p, a, q * b)) \
  X(mul, 2, KM_MODES_ALL, 1, product, a * b) \
  X(div, 2, KM_MODES_BROADCAST, 2, quotient, a / b) \
  X(invert, 1, KM_MODES_DIRECT, 2, invert, 1 / a) \
  X(max, 2, KM_MODES_DIRECT, 1, none, real_max(a, b)) \
  X(min, 2, KM_MODES_DIRECT, 1, none, real_min(a, b)) \
  X(product, 2, KM_MODES_ALL, 1, product, p * a * b) \
  X(add_product, 3, KM_MODES_ALL, 1, product, real_multiply_add(p * a, b, q * c)) \
  X(add_positive, 3, KM_MODES_BROADCAST, 2, none, add_if_positive(real_multiply(p * a, b), c)) \
  X(add_negative, 3, KM_MODES_BROADCAST, 2, none, \
    subtract_unless_positive(real_multiply(p * a, b), c)) \
  X(quotient, 2, KM_MODES_DIRECT, 2, quotient, p * (a / b)) \
  X(add_quotient, 3, KM_MODES_DIRECT, 2, quotient, real_multiply_add(p, a / b, q * c)) \
  X(mul_ratio, 3, KM_MODES_DIRECT, 2, none, c == 0 ? a : a * (b / c)) \
  X(replace, 1, KM_MODES_DIRECT, 1, none, (a == p) | (real_is_nan(a) & real_is_nan(p)) ? q : a) \
  X(equal, 2, KM_MODES_BROADCAST, 1, none, a == b ? 1 : 0) \
  X(heaviside, 1, KM_MODES_DIRECT, 1, none, a > 0 ? 1 : 0) \
  X(floor, 1, KM_MODES_DIRECT, 1, none, a < p ? p : a) \
  X(ceiling, 1, KM_MODES_DIRECT, 1, none, a > p ? p : a) \
  X(floor_by, 2, KM_MODES_DIRECT, 1, none, a < b ? b : a) \
  X(ensure_nonzero, 1, KM_MODES_DIRECT, 1, none, real_abs(a) < p ? (a < 0 ? -p : p) : a) \
  X(square, 1, KM_MODES_DIRECT, 1, product, a * a) \
  X(pow_half, 1, KM_MODES_DIRECT, 3, none, a == -REAL_INF ? REAL_INF : real_sqrt(a + 0)) \
  X(pow_minus_half, 1, KM_MODES_DIRECT, 4, none, a == -REAL_INF ? 0 : 1 / real_sqrt(a + 0)) \
  X(pow, 1, KM_MODES_DIRECT, 16, none, compute_pow(a, p, q)) \
  X(pow_abs, 1, KM_MODES_DIRECT, 16, none, real_pow(a, p) * (a < 0 ? q : 1)) \
  X(exp_limited, 1, KM_MODES_DIRECT, 4, none, real_exp(a > p ? (a > q ? q : a) : p)) \
  X(exp_special, 1, KM_MODES_DIRECT, 4, none, \
    real_exp_nonpositive(-real_abs(a)) * (a < 0 ? 1 : 0) + (a < 0 ? 0 : a + 1)) \
  X(ceil, 1, KM_MODES_DIRECT, 1, none, real_ceil(a)) \
  X(round_down, 1, KM_MODES_DIRECT, 1, none, real_floor(a)) \
  X(fabs, 1, KM_MODES_DIRECT, 1, none, real_abs(a)) \
  X(exp, 1, KM_MODES_DIRECT, 4, exp, real_exp(a)) \
  X(expm1, 1, KM_MODES_DIRECT, 8, none, real_expm1(a)) \
  X(log, 1, KM_MODES_DIRECT, 4, log, real_log(a)) \
  X(log1p, 1, KM_MODES_DIRECT, 16, none, real_log1p(a)) \
  X(log10, 1, KM_MODES_DIRECT, 16, log10, real_log10(a)) \
  X(sqrt, 1, KM_MODES_DIRECT, 3, sqrt, real_sqrt(a)) \
  X(sin, 1, KM_MODES_DIRECT, 16, sin, real_sin(a)) \
  X(cos, 1, KM_MODES_DIRECT, 16, cos, real_cos(a)) \
  X(tan, 1, KM_MODES_DIRECT, 16, tan, real_tan(a)) \
  X(asin, 1, KM_MODES_DIRECT, 16, asin, real_asin(a)) \
  X(acos, 1, KM_MODES_DIRECT, 16, acos, real_acos(a)) \
  X(atan, 1, KM_MODES_DIRECT, 16, atan, real_atan(a)) \
  X(sinh, 1, KM_MODES_DIRECT, 16, sinh, real_sinh(a)) \
  X(cosh, 1, KM_MODES_DIRECT, 16, cosh, real_cosh(a)) \
  X(tanh, 1, KM_MODES_DIRECT, 8, tanh, real_tanh(a)) \
  X(asinh, 1, KM_MODES_DIRECT, 16, asinh, compute_asinh(a)) \
  X(acosh, 1, KM_MODES_DIRECT, 16, acosh, compute_acosh(a)) \
  X(atanh, 1, KM_MODES_DIRECT, 16, atanh, compute_atanh(a)) \
  X(erf, 1, KM_MODES_DIRECT, 8, none, compute_erf(a)) \
  X(gelu, 1, KM_MODES_DIRECT, 8, none, compute_gelu(a)) \
  X(silu, 1, KM_MODES_DIRECT, 8, none, compute_silu(a)) \
  X(sigmoid, 1, KM_MODES_DIRECT, 8, none, real_sigmoid(a)) \
  X(glu, 2, KM_MODES_DIRECT, 8, none, a * real_sigmoid(b)) \
  X(soft_hinge, 1, KM_MODES_DIRECT, 16, none, \
    (a > 0 ? a : 0) + real_log1p(real_exp_nonpositive(-real_abs(a)))) \
  X(diff_sigmoid, 2, KM_MODES_DIRECT, 1, none, b * a * (1 - a)) \
  X(diff_tanh, 2, KM_MODES_DIRECT, 1, none, b * ((1 - a) * (1 + a))) \
  X(diff_gelu, 2, KM_MODES_DIRECT, 8, none, b * compute_gelu_slope(a)) \
  X(diff_silu, 2, KM_MODES_DIRECT, 8, none, b * compute_silu_slope(a)) \
  X(prelu, 4, KM_MODES_DIRECT, 2, none, b * (a > 0 ? c : d)) \
  X(pnorm_slope, 2, KM_MODES_BROADCAST, 16, none, get_pnorm_slope(a, b, p)) \
  X(simple_norm_slope, 2, KM_MODES_BROADCAST, 3, none, get_simple_norm_slope(a, b, p)) \
  X(diff_pnorm, 3, KM_MODES_BROADCAST, 16, none, get_pnorm_slope(a, b, p) * c) \
  X(diff_simple_norm, 3, KM_MODES_BROADCAST, 3, none, get_simple_norm_slope(a, b, p) * c)

/* These have a second value, map_NAME_second, which replaces their second input. */
#define KM_PAIR_MAPS(X) \
  X(regularize_l1, 2, KM_MODES_DIRECT, 2, none, \
    crosses_zero(a, b, p, q) ? 0 : a == 0 ? a : a - (a < 0 ? -p : p), \
    crosses_zero(a, b, p, q) ? 0 : b)

/* These have only a complex form, of the same name: X(name, input count). */
#define KM_COMPLEX_ONLY_MAPS(X) \
  X(conj, 1) X(from_parts, 2) X(real_part, 1) X(imag_part, 1) X(abs, 1) X(arg, 1)
// clang-format on

#endif
