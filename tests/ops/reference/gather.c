/* <kmat/gather.h> and <kmat/select.h>. */
#include <stdlib.h>

#include "tests/ops/reference/reference.h"

static int64_t clamp(int64_t i, int64_t low, int64_t high) {
  return i < low ? low : i > high ? high : i;
}

#define GATHERED_ROW(otherwise) (INDEX(2, r) < 0 ? (otherwise) : AT(1, INDEX(2, r), c))
#define GATHERED_COL (INDEX(2, c) < 0 ? 0 : AT(1, r, INDEX(2, c)))

MAP(matrix_copy_rows, GATHERED_ROW(0), EXACTLY)
MAP_SUM(matrix_add_rows, P(1) * GATHERED_ROW(0), X(0), 2)
MAP(matrix_mul_rows, X(0) * GATHERED_ROW(1), 0.51)
MAP(matrix_copy_cols, GATHERED_COL, EXACTLY)
MAP_SUM(matrix_add_cols, GATHERED_COL, X(0), 0.51)
MAP(matrix_splice, AT(1, clamp(r + INDEX(2, c / COLS(1)), 0, ROWS(1) - 1), c % COLS(1)), EXACTLY)
MAP(vector_copy_elements, INDEX(2, c) < 0 ? 0 : OP(1, P(0), c, INDEX(2, c)), EXACTLY)

REFERENCE(matrix_copy_range_from_mat_clamped, EXACTLY) {
  const int64_t cut = (int64_t)(P(1) * ROWS(0));
  EACH_ELEMENT(t, 0)
  expect_element(t, 0, r, c, AT(1, clamp(r + (int64_t)P(0), cut, ROWS(0) - cut), c), 0);
}

REFERENCE(matrix_lookup, EXACTLY) {
  EACH_ELEMENT(t, 2) expect_element(t, 2, r, c, AT(0, INDEX(1, 2 * c), INDEX(1, 2 * c + 1)), 0);
}

/* A sum for each element of the first operand. */
static Sum *allocate_sums(const TestRun *t) {
  Sum *sums = calloc(ROWS(0) * COLS(0) + 1, sizeof(Sum));
  if (!sums) abort();
  return sums;
}

#define SUM_AT(r, c) (&sums[(r) * COLS(0) + (c)])

/* Frees the sums. Elements with no term must keep their bits. */
static void expect_added(TestRun *t, double alpha, Sum *sums) {
  EACH_ELEMENT(t, 0) {
    Sum sum = *SUM_AT(r, c);
    /* A scatter may round after each source. */
    if (t->test_case.dtype == KM_F32) sum.magnitude *= 1 + sum.term_count / 16.0;
    if (sum.term_count) expect_update(t, r, c, alpha, sum, 1);
  }
  free(sums);
}

REFERENCE(matrix_copy_to_rows, EXACTLY) {
  Sum *sums = allocate_sums(t);
  EACH_ELEMENT(t, 1) if (INDEX(2, r) >= 0) * SUM_AT(INDEX(2, r), c) = (Sum){X(1), .term_count = 1};
  EACH_ELEMENT(t, 0)
  if (SUM_AT(r, c)->term_count) expect_element(t, 0, r, c, SUM_AT(r, c)->value, 0);
  free(sums);
}

REFERENCE(matrix_add_to_rows, 4) {
  Sum *sums = allocate_sums(t);
  EACH_ELEMENT(t, 1) if (INDEX(2, r) >= 0) add_term(SUM_AT(INDEX(2, r), c), X(1));
  expect_added(t, P(1), sums);
}

REFERENCE(matrix_sum_column_ranges, 4) {
  EACH_ELEMENT(t, 0) {
    Sum sum = {0};
    for (int64_t j = INDEX(2, 2 * c); j < INDEX(2, 2 * c + 1); j++) add_term(&sum, AT(1, r, j));
    expect_update(t, r, c, 1, sum, 0);
  }
}

REFERENCE(matrix_add_row_ranges, 4) {
  EACH_ELEMENT(t, 0) {
    Sum sum = {0};
    for (int64_t j = INDEX(2, 2 * r); j < INDEX(2, 2 * r + 1); j++) add_term(&sum, AT(1, j, c));
    expect_update(t, r, c, 1, sum, 1);
  }
}

REFERENCE(matrix_add_mat_blocks, 4) {
  const int64_t rows = P(1) ? COLS(1) : ROWS(1), cols = P(1) ? ROWS(1) : COLS(1);
  EACH_ELEMENT(t, 0) {
    Sum sum = {0};
    for (int64_t i = r % rows; i < rows; i += ROWS(0)) {
      for (int64_t j = c % cols; j < cols; j += COLS(0)) add_term(&sum, OP(1, P(1), i, j));
    }
    expect_update(t, r, c, P(0), sum, 1);
  }
}

REFERENCE(matrix_add_elements, 4) {
  Sum *sums = allocate_sums(t);
  for (const KmElement *e = t->labels; e < t->labels + t->plan.labels; e++)
    add_term(SUM_AT(e->row, e->col), e->weight);
  expect_added(t, P(0), sums);
}

REFERENCE(matrix_add_elements_at, 4) {
  Sum *sums = allocate_sums(t);
  EACH_ELEMENT(t, 2) add_term(SUM_AT(INDEX(1, 2 * c), INDEX(1, 2 * c + 1)), X(2));
  expect_added(t, P(0), sums);
}

MAP(matrix_add_to_elements, c == INDEX(1, r) ? X(0) + P(0) : X(0), 0.51)

static Exact floor_probability(const TestRun *t, Exact p) {
  const Exact min_probability = round_to_dtype(1e-20, t->test_case.dtype);
  return p < min_probability ? min_probability : p;
}

REFERENCE(matrix_diff_xent, 2) {
  for (int64_t r = 0; r < ROWS(0); r++) {
    const int64_t c = INDEX(1, r);
    expect_element(t, 2, 0, r, c < 0 ? 0 : log(floor_probability(t, X(0))), 0);
    if (c >= 0) expect_element(t, 0, r, c, X(0) - 1, 0);
  }
}

REFERENCE(matrix_comp_objf_and_deriv, 4) {
  Sum *sums = allocate_sums(t), objective = {0}, weight = {0};
  for (const KmElement *e = t->labels; e < t->labels + t->plan.labels; e++) {
    const Exact p = floor_probability(t, AT(1, e->row, e->col));
    add_term(SUM_AT(e->row, e->col), e->weight / p);
    add_term(&objective, e->weight * log(p));
    add_term(&weight, e->weight);
  }
  expect_added(t, 1, sums);
  expect_number(t, "objective", t->call.totals[0], objective.value, get_error_scale(objective));
  expect_number(t, "total weight", t->call.totals[1], weight.value, 0);
}

typedef struct Entry {
  double value;
  int64_t col;
} Entry;

static int compare_entries(const void *first, const void *second) {
  const Entry *a = first, *b = second;
  if (!isnan(a->value) != !isnan(b->value)) return isnan(a->value) ? 1 : -1;
  if (islessgreater(a->value, b->value)) return a->value < b->value ? 1 : -1;
  return a->col < b->col ? -1 : 1;
}

REFERENCE(matrix_top_k_per_row, 0, .accepts_extremes = true) {
  Entry *entries = calloc(COLS(2) + 1, sizeof(Entry));
  if (!entries) abort();
  for (int64_t r = 0; r < ROWS(2); r++) {
    for (int64_t c = 0; c < COLS(2); c++) entries[c] = (Entry){get_input(t, 2, r, c), c};
    qsort(entries, COLS(2), sizeof(Entry), compare_entries);
    for (int64_t j = 0; j < COLS(0); j++) {
      expect_element(t, 0, r, j, entries[j].value, 0);
      expect_element(t, 1, 0, r * COLS(0) + j, entries[j].col, 0);
    }
  }
  free(entries);
}
