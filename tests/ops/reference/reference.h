/* The expected result of each operation, computed in long double from the headers' formulas.
 * Nothing here shares code with the library. */
#ifndef KM_TESTS_OPS_REFERENCE_REFERENCE_H
#define KM_TESTS_OPS_REFERENCE_REFERENCE_H

#include <tgmath.h>

#include "tests/ops/driver/test_run.h"

#undef I
typedef long double Exact;

typedef struct Reference {
  const char *formula;
  /* Calls `expect_element` once for each element that the call writes, and for its result. */
  void (*check_results)(TestRun *t);
  double ulps;           /* the largest error allowed */
  double gpu_ulps;       /* CUDA's documented bound, where that is larger */
  bool accepts_extremes; /* it holds for values whose squares or exponentials overflow */
  bool checks_zero_sign; /* zeros have the right sign */
  bool is_reduction;     /* its error follows the least precise operand, not the output */
  /* Adjusts the inputs if random ones would be invalid or trivial. */
  void (*prepare)(TestRun *t);
} Reference;

void register_reference(const Reference *reference);
/* NULL if there is none. */
const Reference *find_reference(const Operation *operation);
/* Records the failures of an executed test run. This overwrites `after`. */
void check_results(TestRun *t);

/* The element is `value` within the reference's ulps, taken at the larger of |value| and `scale`.
 * Where terms can cancel, `scale` is the sum of their magnitudes. */
void expect_element(TestRun *t, int operand, int64_t r, int64_t c, Exact value, Exact scale);
void expect_number(TestRun *t, const char *what, double actual, Exact value, Exact scale);
void expect_integer(TestRun *t, const char *what, double actual, int64_t value);

typedef struct Sum {
  Exact value, magnitude;
  int64_t term_count;
} Sum;

static inline void add_term(Sum *sum, Exact term) {
  sum->value += term;
  sum->magnitude += fabs(term);
  sum->term_count++;
}

/* The `scale` of a sum. Only the rounding of a double accumulator may grow with its length. */
Exact get_error_scale(Sum sum);
/* Element (r, c) of the first operand is alpha * sum + beta * its previous value. */
void expect_update(TestRun *t, int64_t r, int64_t c, double alpha, Sum sum, double beta);

/* A submatrix of an operand. */
typedef struct Span {
  int operand;
  int64_t row, rows, col, cols;
} Span;

#define EACH_IN(span)                                             \
  for (int64_t r = (span).row; r < (span).row + (span).rows; r++) \
    for (int64_t c = (span).col; c < (span).col + (span).cols; c++)

static inline Span get_full_span(const TestRun *t, int operand) {
  return (Span){operand, 0, t->image[operand].rows, 0, t->image[operand].cols};
}
static inline Span get_row_span(const TestRun *t, int operand, int64_t r) {
  return (Span){operand, r, 1, 0, t->image[operand].cols};
}

/* powl, but faster. */
Exact compute_power(Exact x, Exact p);
/* The largest of sign * element, or of |element| for sign 0; NaN if there is one. */
Exact find_max(const TestRun *t, Span span, int sign);
Exact compute_log_sum_exp(const TestRun *t, Span span);
Exact compute_norm(const TestRun *t, Span span, double p);
/* Returns 1, or more if the rounding error of an f64 sum over the span is significant. */
Exact get_error_growth(Span span);
/* The same for a p-norm, whose root magnifies the sum's error by 1 / p. */
static inline Exact get_norm_error_growth(Span span, double p) {
  return get_error_growth(span) / (p > 0 && p < 1 ? p : 1);
}

/* Notation. X(i) is operand i at (r, c), V(i, k) element k of a vector, OP(i, trans, r, c) an
 * element of op(operand i), P(i) a scalar. */
#define AT(i, r, c) ((Exact)get_input(t, i, r, c))
#define X(i) AT(i, r, c)
#define V(i, k) AT(i, 0, k)
#define OP(i, trans, r, c) ((trans) ? AT(i, c, r) : AT(i, r, c))
#define INDEX(i, k) ((int64_t)get_input(t, i, 0, k))
#define P(i) (t->test_case.setting.p[i])
#define ROWS(i) (t->image[i].rows)
#define COLS(i) (t->image[i].cols)

/* REFERENCE(formula, fields of its Reference) { the body of check_results } */
#define REFERENCE(name, ...)                                               \
  static void check_##name(TestRun *t);                                    \
  [[gnu::constructor]] static void add_##name(void) {                      \
    static const Reference reference = {#name, check_##name, __VA_ARGS__}; \
    register_reference(&reference);                                        \
  }                                                                        \
  static void check_##name(TestRun *t)

/* Each element of the first operand is `value`, or the sum of two terms. */
#define MAP(name, value, ...) \
  REFERENCE(name, __VA_ARGS__) { EACH_ELEMENT(t, 0) expect_element(t, 0, r, c, value, 0); }
#define MAP_SUM(name, first, second, ...)                   \
  REFERENCE(name, __VA_ARGS__) {                            \
    EACH_ELEMENT(t, 0) {                                    \
      const Exact a = (first), b = (second);                \
      expect_element(t, 0, r, c, a + b, fabs(a) + fabs(b)); \
    }                                                       \
  }
/* beta times the first operand, which beta = 0 ignores. */
#define SCALED_DESTINATION(beta) ((beta) == 0 ? 0 : (beta) * X(0))

/* Moves bits, or rounds them to the other precision. */
#define EXACTLY 0, .accepts_extremes = true, .checks_zero_sign = true

#endif
