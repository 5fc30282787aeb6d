/* <kmat/nnet.h>. */

#include "tests/ops/reference/reference.h"

/* As a `scale`, this lets a result that is below the normal numbers be flushed to 0. */
static Exact get_underflow_scale(const TestRun *t) {
  const RealFormat *format = get_real_format(t->test_case.dtype);
  return format->min_normal / format->epsilon;
}

REFERENCE(sigmoid, 4, .accepts_extremes = true) {
  EACH_ELEMENT(t, 0) expect_element(t, 0, r, c, 1 / (1 + exp(-X(1))), get_underflow_scale(t));
}
MAP(soft_hinge, X(1) > 100 ? X(1) : log1p(exp(X(1))), 4, .accepts_extremes = true)

/* The activations and their derivatives are constant beyond this, so infinities need no cases. */
static Exact clamp_input(Exact x) { return fabs(x) > 10000 ? copysign(10000, x) : x; }
static Exact compute_normal_cdf(Exact x) { return erfc(-x / sqrt(2.0L)) / 2; }
/* The rounding error of x^2 is magnified in exp(-x^2 / 2). */
static Exact get_tail_error_growth(Exact x) { return x < 0 ? 1 + x * x / 4 : 1; }

REFERENCE(apply_gelu, 5, .gpu_ulps = 8, .accepts_extremes = true) {
  EACH_ELEMENT(t, 0) {
    const Exact x = clamp_input(X(1)), value = (x < 0 ? x : X(1)) * compute_normal_cdf(x);
    expect_element(t, 0, r, c, value,
                   fabs(value) * get_tail_error_growth(x) + get_underflow_scale(t));
  }
}

REFERENCE(apply_silu, 4, .gpu_ulps = 6, .accepts_extremes = true) {
  EACH_ELEMENT(t, 0) {
    const Exact x = clamp_input(X(1));
    expect_element(t, 0, r, c, (x < 0 ? x : X(1)) / (1 + exp(-x)), get_underflow_scale(t));
  }
}

/* Checks diff * (first + second), where the terms of the derivative can cancel. */
static void expect_gradient(TestRun *t, int64_t r, int64_t c, Exact first, Exact second,
                            Exact error_growth) {
  const Exact scale = (fabs(first) + fabs(second)) * error_growth + 4 * get_underflow_scale(t);
  expect_element(t, 0, r, c, X(2) * (first + second), fabs(X(2)) * scale);
}

/* Whether the derivative at an infinite input underflows to 0 depends on the precision. */
static void make_diff_finite(TestRun *t) {
  EACH_ELEMENT(t, 2) if (isinf(X(2))) set_input(t, 2, r, c, 2);
}

REFERENCE(diff_gelu, 6, .gpu_ulps = 10, .prepare = make_diff_finite) {
  EACH_ELEMENT(t, 0) {
    const Exact x = clamp_input(X(1)), density = exp(-x * x / 2) / sqrt(2 * acos(-1.0L));
    expect_gradient(t, r, c, compute_normal_cdf(x), x * density, get_tail_error_growth(x));
  }
}

REFERENCE(diff_silu, 8, .gpu_ulps = 12, .prepare = make_diff_finite) {
  EACH_ELEMENT(t, 0) {
    const Exact x = clamp_input(X(1)), sigmoid = 1 / (1 + exp(-x));
    expect_gradient(t, r, c, sigmoid, x * sigmoid / (1 + exp(x)), 1);
  }
}

MAP(diff_sigmoid, X(2) * X(1) * (1 - X(1)), 3)

REFERENCE(diff_tanh, 3) {
  EACH_ELEMENT(t, 0) expect_element(t, 0, r, c, X(2) * (1 - X(1) * X(1)), fabs(X(2)));
}

MAP(matrix_parametric_relu, X(1) * V(X(1) > 0 ? 2 : 3, c), 0.51)
MAP(matrix_diff_parametric_relu, X(2) * V(X(1) > 0 ? 3 : 4, c), 0.51)

REFERENCE(matrix_regularize_l1, 0.51) {
  EACH_ELEMENT(t, 0) {
    const Exact w = X(0), step = w == 0 ? 0 : w < 0 ? -P(0) : P(0);
    const bool crosses = w != 0 && (w - P(1) * X(1) - step > 0) != (w > 0);
    expect_element(t, 0, r, c, crosses ? 0 : w - step, 0);
    expect_element(t, 1, r, c, crosses ? 0 : X(1), 0);
  }
}

/* Checks the softmax of a span of operand 1, or its logarithm. */
static void expect_softmax(TestRun *t, Span span, bool logarithm) {
  const Exact max_value = find_max(t, span, 1);
  int64_t max_count = 0;
  Exact sum = 0;
  EACH_IN(span) {
    max_count += X(1) == max_value;
    sum += X(1) == max_value ? 1 : exp(X(1) - max_value);
  }
  const bool undefined =
      isnan(max_value) || max_value == -INFINITY || (max_value == INFINITY && max_count > 1);
  const Exact log_sum = undefined ? NAN : log(sum), spread = get_error_growth(span);
  EACH_IN(span) {
    const Exact below = X(1) == max_value ? 0 : X(1) - max_value;
    /* Rounding the exponent costs as many ulps as the exponent is large. */
    const Exact scale = spread + fabs(below) + log_sum;
    const Exact value = logarithm ? below - log_sum : exp(below - log_sum);
    expect_element(t, 0, r, c, value, logarithm ? scale : value * scale + get_underflow_scale(t));
  }
}

static void expect_full_softmax(TestRun *t, bool logarithm) {
  const Span all = get_full_span(t, 1);
  expect_softmax(t, all, logarithm);
  expect_number(t, "result", t->result, compute_log_sum_exp(t, all),
                fabs(find_max(t, all, 1)) + get_error_growth(all));
}

REFERENCE(softmax, 4, .accepts_extremes = true) { expect_full_softmax(t, false); }
REFERENCE(log_softmax, 4, .accepts_extremes = true) { expect_full_softmax(t, true); }
REFERENCE(matrix_softmax_per_row, 4, .accepts_extremes = true) {
  for (int64_t r = 0; r < ROWS(0); r++) expect_softmax(t, get_row_span(t, 1, r), false);
}
REFERENCE(matrix_log_softmax_per_row, 4, .accepts_extremes = true) {
  for (int64_t r = 0; r < ROWS(0); r++) expect_softmax(t, get_row_span(t, 1, r), true);
}

REFERENCE(matrix_diff_softmax_per_row, 4) {
  for (int64_t r = 0; r < ROWS(0); r++) {
    Sum dot = {0};
    for (int64_t c = 0; c < COLS(0); c++) add_term(&dot, X(1) * X(2));
    const Exact scale = get_error_scale(dot);
    for (int64_t c = 0; c < COLS(0); c++) {
      expect_element(t, 0, r, c, X(1) * (X(2) - dot.value), fabs(X(1)) * (fabs(X(2)) + scale));
    }
  }
}

REFERENCE(matrix_diff_log_softmax_per_row, 6) {
  for (int64_t r = 0; r < ROWS(0); r++) {
    Sum sum = {0};
    for (int64_t c = 0; c < COLS(0); c++) add_term(&sum, X(2));
    const Exact scale = get_error_scale(sum);
    for (int64_t c = 0; c < COLS(0); c++) {
      const Exact weight = exp(X(1));
      expect_element(t, 0, r, c, X(2) - weight * sum.value, fabs(X(2)) + weight * scale);
    }
  }
}

static const Exact MIN_Q = 0x1p-66L;

/* Row r's q before its floor. */
static Exact compute_mean_square(const TestRun *t, int64_t r) {
  const Exact length = compute_norm(t, get_row_span(t, 1, r), 2);
  return length * length / (COLS(1) * P(0) * P(0));
}

REFERENCE(matrix_normalize_per_row, 4, .accepts_extremes = true) {
  for (int64_t r = 0; r < ROWS(0); r++) {
    const Exact q = compute_mean_square(t, r), root = sqrt(q < MIN_Q ? MIN_Q : q);
    const Exact spread = get_error_growth(get_row_span(t, 1, r));
    for (int64_t c = 0; c < COLS(1); c++)
      expect_element(t, 0, r, c, X(1) / root, fabs(X(1) / root) * spread);
    if (P(1)) expect_element(t, 0, r, COLS(1), log(P(0) * root), spread);
  }
}

/* The derivative at an infinite input is undefined. */
static void make_finite(TestRun *t) {
  for (int i = 1; i <= 2; i++) EACH_ELEMENT(t, i) if (isinf(X(i))) set_input(t, i, r, c, 2);
}

REFERENCE(matrix_diff_normalize_per_row, 8, .prepare = make_finite) {
  for (int64_t r = 0; r < ROWS(0); r++) {
    const Exact q = compute_mean_square(t, r), root = sqrt(q < MIN_Q ? MIN_Q : q);
    /* Twice the derivative with respect to q, which the floor cuts off. */
    Sum q_derivative = {0};
    if (!(q < MIN_Q)) {
      for (int64_t c = 0; c < COLS(1); c++) add_term(&q_derivative, -X(1) * X(2) / (q * root));
      if (P(1)) add_term(&q_derivative, AT(2, r, COLS(1)) / q);
    }
    const Exact scale = get_error_scale(q_derivative),
                spread = get_error_growth(get_row_span(t, 1, r));
    for (int64_t c = 0; c < COLS(1); c++) {
      const Exact scaled_destination = t->test_case.alias == 2 ? 0 : X(0),
                  input_factor = X(1) / (COLS(1) * P(0) * P(0));
      expect_element(
          t, 0, r, c, scaled_destination + X(2) / root + input_factor * q_derivative.value,
          fabs(scaled_destination) + fabs(X(2) / root) * spread + fabs(input_factor) * scale);
    }
  }
}

static Span get_group_span(const TestRun *t, int64_t r, int64_t j) {
  return (Span){1, r, 1, j * (int64_t)P(0), (int64_t)P(0)};
}

REFERENCE(matrix_group_pnorm, 8, .accepts_extremes = true) {
  EACH_ELEMENT(t, 0) {
    const Exact value = compute_norm(t, get_group_span(t, r, c), P(1));
    expect_element(t, 0, r, c, value, value * get_norm_error_growth(get_group_span(t, r, c), P(1)));
  }
}
MAP(matrix_group_max, find_max(t, get_group_span(t, r, c), 1), 0, .accepts_extremes = true)

/* Operand 2 becomes the output of the forward operation. */
static void store_norms(TestRun *t) {
  if (t->plan.is_invalid) return;
  EACH_ELEMENT(t, 2) set_input(t, 2, r, c, (double)compute_norm(t, get_group_span(t, r, c), P(1)));
}
static void store_maxima(TestRun *t) {
  EACH_ELEMENT(t, 2) set_input(t, 2, r, c, (double)find_max(t, get_group_span(t, r, c), 1));
}

#define OF_GROUP(i) AT(i, r, c / (int64_t)P(0))

static Exact compute_norm_derivative(Exact x, Exact y, double p) {
  if (x == 0 || y == 0 || p == 0) return 0;
  const Exact sign = x > 0 ? 1 : x < 0 ? -1 : NAN, ratio = fabs(x) / y;
  if (isinf(p)) return fabs(x) == y ? sign : 0;
  return sign * (p == 2 ? ratio : compute_power(ratio, p - 1));
}

MAP(matrix_group_pnorm_deriv, compute_norm_derivative(X(1), OF_GROUP(2), P(1)), 8,
    .prepare = store_norms)
MAP(matrix_diff_group_pnorm, compute_norm_derivative(X(1), OF_GROUP(2), P(1)) * OF_GROUP(3), 8,
    .prepare = store_norms)
MAP(matrix_group_max_deriv, X(1) == OF_GROUP(2), 0, .prepare = store_maxima)
