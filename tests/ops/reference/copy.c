/* <kmat/copy.h> and <kmat/compare.h>. */
#include "tests/ops/reference/reference.h"

MAP(set_zero, 0, EXACTLY)
MAP(set, P(0), EXACTLY)
MAP_SUM(set_sequence, P(0), (r * COLS(0) + c) * (Exact)P(1), 1)
MAP(matrix_set_unit, r == c, EXACTLY)
MAP(matrix_set_zero_above_diag, c > r ? 0 : X(0), EXACTLY)

MAP(matrix_copy_from_mat, OP(1, P(0), r, c), EXACTLY)
MAP(vector_copy_from_vec, X(1), EXACTLY)
MAP(matrix_copy_rows_from_vec, V(1, P(0) ? r *COLS(0) + c : c), EXACTLY)
MAP(matrix_copy_cols_from_vec, V(1, P(0) ? c *ROWS(0) + r : r), EXACTLY)
MAP(matrix_copy_row_from_vec, r == ROWS(0) / 2 ? V(1, c) : X(0), EXACTLY)
MAP(matrix_copy_col_from_vec, c == COLS(0) / 2 ? V(1, r) : X(0), EXACTLY)
MAP(matrix_copy_diag_from_vec, r == c ? V(1, r) : X(0), EXACTLY)
MAP(vector_copy_rows_from_mat, AT(1, c / COLS(1), c % COLS(1)), EXACTLY)
MAP(vector_copy_cols_from_mat, AT(1, c % ROWS(1), c / ROWS(1)), EXACTLY)
MAP(vector_copy_row_from_mat, AT(1, ROWS(1) / 2, c), EXACTLY)
MAP(vector_copy_col_from_mat, AT(1, c, COLS(1) / 2), EXACTLY)
MAP(vector_copy_diag_from_mat, AT(1, c, c), EXACTLY)
MAP(matrix_copy_lower_to_upper, OP(0, c > r, r, c), EXACTLY)
MAP(matrix_copy_upper_to_lower, OP(0, c < r, r, c), EXACTLY)

/* Random inputs would make every comparison false. These functions make it true, and then perturb
 * one element with probability 0.5. */

static void perturb_one_element(TestRun *t, int operand) {
  static const double changes[] = {0.0625, -0.3, 1000, NAN, INFINITY};
  if (ROWS(operand) * COLS(operand) == 0 || draw_below(t, 2)) return;
  const int64_t r = draw_below(t, ROWS(operand)), c = draw_below(t, COLS(operand));
  set_input(t, operand, r, c,
            (double)X(operand) + changes[draw_below(t, t->test_case.fill == FILL_SPECIAL ? 5 : 3)]);
}

static void make_equal(TestRun *t) {
  EACH_ELEMENT(t, 0) set_input(t, 1, r, c, (double)X(0));
  perturb_one_element(t, 1);
}

static void make_close(TestRun *t) {
  const double factor = 1 + P(0) * (draw_below(t, 4) ? 0.9 : 1.1);
  EACH_ELEMENT(t, 0) set_input(t, 1, r, c, (double)X(0) * factor);
  perturb_one_element(t, 1);
}

static double scale_to_tolerance(const TestRun *t, Exact x) {
  return fabs(x) < 2 ? (double)x * P(0) / 2 : P(0);
}

static void make_zero(TestRun *t) {
  EACH_ELEMENT(t, 0) set_input(t, 0, r, c, scale_to_tolerance(t, X(0)));
  perturb_one_element(t, 0);
}

static void make_unit(TestRun *t) {
  EACH_ELEMENT(t, 0) set_input(t, 0, r, c, (r == c) + scale_to_tolerance(t, X(0)));
  perturb_one_element(t, 0);
}

static void make_diagonal(TestRun *t) {
  const double longer = fmax(ROWS(0), COLS(0));
  EACH_ELEMENT(t, 0) set_input(t, 0, r, c, r == c ? -1 : scale_to_tolerance(t, X(0)) / longer);
  perturb_one_element(t, 0);
}

static void make_symmetric(TestRun *t) {
  const double factor = draw_below(t, 4) ? 1.2 : 1.9;
  EACH_ELEMENT(t, 0) if (c < r) set_input(t, 0, c, r, (double)X(0) * factor);
  perturb_one_element(t, 0);
}

/* The result says whether a <= b, unless rounding could decide that. */
static void expect_at_most(TestRun *t, Exact a, Exact b) {
  if (a == 0 || !(fabs(a - b) < 1e-4 * a)) expect_integer(t, "answer", t->result, a <= b);
}

REFERENCE(approx_equal, .accepts_extremes = true, .prepare = make_close) {
  Exact distance = 0;
  EACH_ELEMENT(t, 0) distance += (X(0) - X(1)) * (X(0) - X(1));
  expect_at_most(t, isinf(distance) ? NAN : sqrt(distance),
                 P(0) * compute_norm(t, get_full_span(t, 0), 2));
}

REFERENCE(equal, .accepts_extremes = true, .prepare = make_equal) {
  bool all = true;
  EACH_ELEMENT(t, 0) all &= X(0) == X(1);
  expect_integer(t, "answer", t->result, all);
}

REFERENCE(is_zero, .prepare = make_zero) {
  expect_integer(t, "answer", t->result, find_max(t, get_full_span(t, 0), 0) <= P(0));
}

REFERENCE(matrix_is_unit, .prepare = make_unit) {
  bool all = true;
  EACH_ELEMENT(t, 0) all &= fabs(X(0) - (r == c)) <= P(0);
  expect_integer(t, "answer", t->result, all);
}

REFERENCE(matrix_is_diagonal, .prepare = make_diagonal) {
  Exact sums[2] = {0};
  EACH_ELEMENT(t, 0) sums[r == c] += fabs(X(0));
  expect_at_most(t, sums[0], P(0) * sums[1]);
}

REFERENCE(matrix_is_symmetric, .prepare = make_symmetric) {
  Exact antisymmetric_sum = 0, symmetric_sum = 0;
  EACH_ELEMENT(t, 0) {
    if (c > r) continue;
    antisymmetric_sum += fabs(X(0) - AT(0, c, r));
    symmetric_sum += fabs(X(0) + AT(0, c, r));
  }
  expect_at_most(t, antisymmetric_sum, P(0) * symmetric_sum);
}
