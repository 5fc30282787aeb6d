/* <kmat/elementwise.h>, <kmat/maths.h> and <kmat/broadcast.h>. */
#include "tests/ops/reference/reference.h"

/* One rounding, and one more if an input has the other precision. */
#define ONE_ROUNDING 1.5, .checks_zero_sign = true

MAP(scale, P(0) * X(0), 0.5, .accepts_extremes = true, .checks_zero_sign = true)
MAP(add, X(0) + P(0), 0.51, .accepts_extremes = true)
REFERENCE(matrix_add_to_diag, 0.51) {
  for (int64_t i = 0; i < ROWS(0) && i < COLS(0); i++)
    expect_element(t, 0, i, i, AT(0, i, i) + P(0), 0);
}
MAP_SUM(matrix_add_mat, P(0) * OP(1, P(1), r, c), X(0), 2)
MAP_SUM(vector_add_vec, P(0) * X(1), SCALED_DESTINATION(P(1)), 2)
MAP_SUM(vector_add_vec2, P(0) * X(1) * X(1), X(0), 4)

MAP(mul_elements, X(0) * X(1), ONE_ROUNDING)
MAP(div_elements, X(0) / X(1), ONE_ROUNDING)
MAP(invert_elements, 1 / X(0), 0.51, .accepts_extremes = true, .checks_zero_sign = true)
MAP(max_elements, isnan(X(1)) || X(1) > X(0) ? X(1) : X(0), 0, .accepts_extremes = true)
MAP(min_elements, isnan(X(1)) || X(1) < X(0) ? X(1) : X(0), 0, .accepts_extremes = true)
MAP_SUM(matrix_add_mat_mat_elements, P(0) * X(1) * X(2), SCALED_DESTINATION(P(1)), 3)
MAP_SUM(vector_add_vec_vec, P(0) * X(1) * X(2), SCALED_DESTINATION(P(1)), 3)
MAP_SUM(vector_add_vec_div_vec, P(0) * X(1) / X(2), SCALED_DESTINATION(P(1)), 3)
MAP(matrix_set_mat_mat_div_mat, X(3) != 0 ? X(1) * (X(2) / X(3)) : X(1), 2)

MAP(replace_value, X(0) == P(0) || (isnan(P(0)) && isnan(X(0))) ? P(1) : X(0), EXACTLY)
MAP(equal_element_mask, X(1) == X(2), EXACTLY)
MAP(heaviside, X(1) > 0, EXACTLY)
MAP(floor, X(1) < P(0) ? P(0) : X(1), 0, .accepts_extremes = true)
MAP(ceiling, X(1) > P(0) ? P(0) : X(1), 0, .accepts_extremes = true)

REFERENCE(floor_count, 0, .accepts_extremes = true) {
  int64_t count = 0;
  EACH_ELEMENT(t, 1) count += X(1) < P(0);
  expect_integer(t, "count", t->result, count);
  check_floor(t);
}

REFERENCE(ceiling_count, 0, .accepts_extremes = true) {
  int64_t count = 0;
  EACH_ELEMENT(t, 1) count += X(1) > P(0);
  expect_integer(t, "count", t->result, count);
  check_ceiling(t);
}

REFERENCE(vector_floor_vec, 0, .accepts_extremes = true) {
  int64_t count = 0;
  EACH_ELEMENT(t, 0) {
    count += X(0) < X(1);
    expect_element(t, 0, r, c, X(0) < X(1) ? X(1) : X(0), 0);
  }
  expect_integer(t, "count", t->result, count);
}

MAP(ensure_nonzero, fabs(X(1)) < P(0) ? (X(1) >= 0 ? P(0) : -P(0)) : X(1), EXACTLY)

MAP(square, X(1) * X(1), 0.51, .accepts_extremes = true, .checks_zero_sign = true)
MAP(pow, compute_power(X(1), P(0)), 2, .gpu_ulps = 4, .accepts_extremes = true,
    .checks_zero_sign = true)
MAP(pow_abs, compute_power(fabs(X(1)), P(0)) * (P(1) && X(1) < 0 ? -1 : 1), 2, .gpu_ulps = 4,
    .accepts_extremes = true)
MAP(exp_limited, exp(X(1) > P(1) ? P(1) : X(1) > P(0) ? X(1) : P(0)), 2, .accepts_extremes = true)
MAP(exp_special, X(1) < 0 ? exp(X(1)) : X(1) + 1, 2, .accepts_extremes = true)

/* CUDA counts its ulps from the correctly rounded result, which is itself up to half of one away.
 */
#define C_FUNCTION(name, cuda_ulps)                                                 \
  MAP(name, name(X(1)), 2, .gpu_ulps = (cuda_ulps) + 0.5, .accepts_extremes = true, \
      .checks_zero_sign = true)

MAP(ceil, ceil(X(1)), EXACTLY)
MAP(round_down, floor(X(1)), EXACTLY)
MAP(fabs, fabs(X(1)), EXACTLY)
MAP(sqrt, sqrt(X(1)), 0.51, .accepts_extremes = true, .checks_zero_sign = true)
C_FUNCTION(exp, 2)
C_FUNCTION(expm1, 1)
C_FUNCTION(log, 1)
C_FUNCTION(log1p, 1)
C_FUNCTION(log10, 2)
C_FUNCTION(sin, 2)
C_FUNCTION(cos, 2)
C_FUNCTION(tan, 4)
C_FUNCTION(asin, 2)
C_FUNCTION(acos, 2)
C_FUNCTION(atan, 2)
C_FUNCTION(sinh, 3)
C_FUNCTION(cosh, 2)
C_FUNCTION(tanh, 2)
MAP(asinh, asinh(X(1)), 3, .accepts_extremes = true, .checks_zero_sign = true)
MAP(acosh, acosh(X(1)), 3, .accepts_extremes = true, .checks_zero_sign = true)
MAP(erf, erf(X(1)), 2, .accepts_extremes = true, .checks_zero_sign = true)
MAP(atanh, atanh(X(1)), 3, .accepts_extremes = true, .checks_zero_sign = true)

MAP_SUM(matrix_add_vec_to_rows, P(0) * V(1, c), SCALED_DESTINATION(P(1)), 2)
MAP_SUM(matrix_add_vec_to_cols, P(0) * V(1, r), SCALED_DESTINATION(P(1)), 2)
MAP(matrix_mul_cols_vec, X(0) * V(1, c), ONE_ROUNDING)
MAP(matrix_mul_rows_vec, X(0) * V(1, r), ONE_ROUNDING)
MAP(matrix_div_rows_vec, X(0) / V(1, r), ONE_ROUNDING)
MAP(matrix_mul_rows_group_mat, X(0) * AT(1, r, c / (int64_t)P(0)), ONE_ROUNDING)
MAP_SUM(matrix_add_diag_vec_mat, P(0) * V(1, r) * OP(2, P(1), r, c), SCALED_DESTINATION(P(2)), 3)
MAP_SUM(matrix_add_mat_diag_vec, P(0) * OP(1, P(1), r, c) * V(2, c), SCALED_DESTINATION(P(2)), 3)
MAP_SUM(matrix_add_vec_vec, P(0) * V(1, r) * V(2, c), X(0), 4)

REFERENCE(matrix_add_outer_product_plus_minus, 4) {
  EACH_ELEMENT(t, 0) {
    const Exact term = P(0) * V(2, r) * V(3, c);
    const Exact plus = term > 0 ? term : 0, minus = term > 0 ? 0 : -term;
    expect_element(t, 0, r, c, X(0) + plus, fabs(X(0)) + plus);
    expect_element(t, 1, r, c, X(1) + minus, fabs(X(1)) + minus);
  }
}
