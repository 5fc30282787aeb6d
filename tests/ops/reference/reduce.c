/* <kmat/reduce.h>. */
#include "tests/ops/reference/reference.h"

#define SUMS 4, .is_reduction = true

/* The result is the sum of `term` over the elements of an operand. */
#define TOTAL(name, operand, term, ...)                                     \
  REFERENCE(name, __VA_ARGS__) {                                            \
    Sum sum = {0};                                                          \
    EACH_ELEMENT(t, operand) add_term(&sum, term);                          \
    expect_number(t, "result", t->result, sum.value, get_error_scale(sum)); \
  }

TOTAL(sum, 0, X(0), SUMS)
TOTAL(sum_log, 0, log(X(0)), SUMS, .accepts_extremes = true)
TOTAL(matrix_trace, 0, r == c ? X(0) : 0, SUMS)
TOTAL(vector_vec_vec, 0, X(0) * X(1), SUMS)
TOTAL(matrix_trace_mat_mat, 0, X(0) * OP(1, P(0), c, r), SUMS)

/* With infinite elements the result depends on the grouping, which the header leaves open. */
static void drop_infinities(TestRun *t) {
  for (int i = 0; i < t->plan.count; i++) {
    EACH_ELEMENT(t, i) if (isinf(X(i))) set_input(t, i, r, c, 2);
  }
}
TOTAL(vector_vec_mat_vec, 1, V(0, r) * X(1) * V(2, c), SUMS, .prepare = drop_infinities)

#define RESULT(name, value, ...)                           \
  REFERENCE(name, __VA_ARGS__, .accepts_extremes = true) { \
    expect_number(t, "result", t->result, value, 0);       \
  }

RESULT(max, find_max(t, get_full_span(t, 0), 1), 0)
RESULT(min, -find_max(t, get_full_span(t, 0), -1), 0)
RESULT(largest_abs_elem, find_max(t, get_full_span(t, 0), 0), 0)

REFERENCE(log_sum_exp, SUMS, .accepts_extremes = true) {
  const Span all = get_full_span(t, 0);
  expect_number(t, "result", t->result, compute_log_sum_exp(t, all),
                fabs(find_max(t, all, 1)) + get_error_growth(all));
}

static void expect_norm(TestRun *t, double p) {
  const Exact value = compute_norm(t, get_full_span(t, 0), p);
  expect_number(t, "norm", t->result, value, value * get_norm_error_growth(get_full_span(t, 0), p));
}
REFERENCE(matrix_frobenius_norm, SUMS, .accepts_extremes = true) { expect_norm(t, 2); }
REFERENCE(vector_norm, 8, .accepts_extremes = true) { expect_norm(t, P(0)); }

/* The first column of the largest sign * element that is not NaN, or -1. */
static int64_t find_best_column(const TestRun *t, int64_t r, int sign) {
  int64_t best = -1;
  for (int64_t c = 0; c < COLS(0); c++) {
    if (!isnan(X(0)) && (best < 0 || sign * X(0) > sign * AT(0, r, best))) best = c;
  }
  return best;
}

static void expect_best(TestRun *t, int sign) {
  const int64_t best = find_best_column(t, 0, sign);
  expect_integer(t, "index", (double)t->call.position, best);
  expect_number(t, "result", t->result, best < 0 ? -sign * INFINITY : V(0, best), 0);
}
REFERENCE(vector_max_index, 0, .accepts_extremes = true) { expect_best(t, 1); }
REFERENCE(vector_min_index, 0, .accepts_extremes = true) { expect_best(t, -1); }

REFERENCE(matrix_find_row_max_id, 0, .accepts_extremes = true) {
  for (int64_t r = 0; r < ROWS(0); r++) expect_element(t, 1, 0, r, find_best_column(t, r, 1), 0);
}

/* dst[i] = P(0) * (the sum over k of `term`) + beta * dst[i], where k runs along a row of
 * op(operand 1), whose element is m. */
#define PER_SLICE(name, trans, term, beta)                          \
  REFERENCE(name, SUMS) {                                           \
    for (int64_t i = 0; i < COLS(0); i++) {                         \
      Sum sum = {0};                                                \
      for (int64_t k = 0; k < ((trans) ? ROWS(1) : COLS(1)); k++) { \
        const Exact m = OP(1, trans, i, k);                         \
        add_term(&sum, term);                                       \
      }                                                             \
      expect_update(t, 0, i, P(0), sum, beta);                      \
    }                                                               \
  }

PER_SLICE(vector_add_row_sum_mat, true, m, P(1))
PER_SLICE(vector_add_col_sum_mat, false, m, P(1))
PER_SLICE(vector_add_mat_vec, P(1), V(2, k) * m, P(2))
PER_SLICE(vector_add_diag_mat2, P(1), (m * m), P(2))
PER_SLICE(vector_add_diag_mat_mat, P(1), OP(2, P(2), k, i) * m, P(3))

REFERENCE(vector_log_sum_exp_per_row, SUMS, .accepts_extremes = true) {
  for (int64_t r = 0; r < ROWS(1); r++) {
    const Span row = get_row_span(t, 1, r);
    expect_element(t, 0, 0, r, compute_log_sum_exp(t, row),
                   fabs(find_max(t, row, 1)) + get_error_growth(row));
  }
}

/* A mean far larger than the standard deviation exposes cancellation in a sum of squares. */
static void move_from_zero(TestRun *t) {
  drop_infinities(t);
  if (draw_below(t, 2)) return;
  EACH_ELEMENT(t, 2) set_input(t, 2, r, c, (double)X(2) + 1e4);
}

REFERENCE(vector_mean_var_per_col, 16, .is_reduction = true, .prepare = move_from_zero) {
  for (int64_t c = 0; c < COLS(2); c++) {
    Sum sum = {0}, squares = {0};
    for (int64_t r = 0; r < ROWS(2); r++) add_term(&sum, X(2));
    const Exact mean = sum.value / ROWS(2);
    for (int64_t r = 0; r < ROWS(2); r++) add_term(&squares, (X(2) - mean) * (X(2) - mean));
    const Exact variance = squares.value / ROWS(2);
    /* In one pass, deviations are taken from an estimate of the mean, which may be any element and
     * has its own last bit. Only doubles have no precision to spare for that. */
    Exact drift = 0;
    for (int64_t r = 0; r < ROWS(2) && t->test_case.dtype == KM_F64; r++) {
      drift = fmax(drift, (X(2) - mean) * (X(2) - mean) + fabs(mean) * sqrt(variance));
    }
    expect_element(t, 0, 0, c, mean, get_error_scale(sum) / ROWS(2));
    expect_element(t, 1, 0, c, variance, get_error_scale(squares) / ROWS(2) + drift);
  }
}
