/* Over random shapes and parameters, a call fails exactly if one of its indexes is out of range.
 * The bodies have the forms whose indexes the CPU bounds from their text, and forms that only
 * resemble those. */
#include "tests/kernel/tests.h"

/* clang-format off */
#define BODIES(X, AT)                                                                             \
  X(guarded, {                                                                                    \
    y = (col > 0 ? AT(x, row, col - shift) : 0) + (row < rows - 1 ? AT(x, row + 1, col) : 0);     \
  })                                                                                              \
  X(reversed, { y = AT(x, (rows - row - shift) / 2, x_cols - 1 - col) + AT(x, 0, index % 3); })   \
  X(taps, {                                                                                       \
    for (int k = -1; k <= shift; ++k) {                                                           \
      const int64_t source_col = col, source_row = row + k;                                       \
      if (source_row >= 0 && source_row <= rows) y += AT(x, source_row, source_col);              \
    }                                                                                             \
  })                                                                                              \
  X(reassigned, {                                                                                 \
    int64_t source_col = col;                                                                     \
    if (row == rows / 2) (source_col) += shift;                                                   \
    y = AT(x, row, source_col);                                                                   \
  })                                                                                              \
  X(shadowed, {                                                                                   \
    const int64_t c = col + shift;                                                                \
    { const int64_t c = 0; y = AT(x, row, c); }                                                   \
    y += AT(x, row, c);                                                                           \
  })
/* clang-format on */

#define DEFINE_KERNEL(name, ...) \
  KM_KERNEL(name, (KM_OUT(double, y), KM_READ(double, x), KM_VALUE(int, shift)), __VA_ARGS__);
BODIES(DEFINE_KERNEL, KM_AT)

/* Element (r, c) of the source. */
static double get_element(int64_t r, int64_t c, int64_t cols) { return (double)(r * cols + c); }

/* NaN stands for an index out of range. */
#define GET_EXPECTED(x, r, c) \
  ((r) >= 0 && (r) < x_rows && (c) >= 0 && (c) < x_cols ? get_element(r, c, x_cols) : NAN)
#define COMPUTE_EXPECTED(name, ...) \
  if (form == form_index++) __VA_ARGS__
#define CALL_KERNEL(name, ...) \
  if (_i == form_index++) KM_CALL(name, &y, &x, shift);

#pragma GCC diagnostic ignored "-Wshadow"
static double compute_expected(int form, int64_t row, int64_t col, const KmCuMatrix *range,
                               const KmCuMatrix *x, int shift) {
  const int64_t rows = range->rows, index = row * range->cols + col;
  const int64_t x_rows = x->rows, x_cols = x->cols;
  int form_index = 0;
  double y = 0;
  BODIES(COMPUTE_EXPECTED, GET_EXPECTED)
  return y;
}

START_TEST(a_call_fails_exactly_if_an_index_is_out_of_range) {
  constexpr int ROUND_COUNT = 60;
  KmRng rng = km_rng(_i);
  int failure_count = 0;
  for (int round = 0; round < ROUND_COUNT; round++) {
    const int64_t rows = km_rand_int(3, 90, &rng), cols = 9000 / rows;
    KmCuMatrix y = create_matrix(KM_F64, rows, cols);
    const int64_t source_rows = rows + km_rand_int(-1, 2, &rng);
    KmCuMatrix x = create_matrix(KM_F64, source_rows, cols + km_rand_int(-1, 2, &rng));
    const int shift = (int)km_rand_int(-1, 2, &rng);
    ck_ok(km_cu_matrix_set_sequence(&x, 0, 1));
    int form_index = 0;
    BODIES(CALL_KERNEL, KM_AT)
    const KmStatus status = km_error();
    km_clear_error();
    KmMatrix actual = download_as_f64(&y);
    bool is_in_range = true;
    for (int64_t i = 0; i < rows * cols; i++) {
      const double expected = compute_expected(_i, i / cols, i % cols, &y, &x, shift);
      is_in_range &= !isnan(expected);
      if (status == KM_OK && km_matrix_get(&actual, i / cols, i % cols) != expected)
        ck_abort_msg("element %d in round %d differs from %g", (int)i, round, expected);
    }
    ck_assert_int_eq(status, is_in_range ? KM_OK : KM_ERR_RANGE);
    failure_count += !is_in_range;
    km_matrix_free(&actual);
    km_cu_matrix_free(&x);
    km_cu_matrix_free(&y);
  }
  ck_assert(failure_count > 0 && failure_count < ROUND_COUNT);
}
END_TEST

KM_KERNEL(add_corners, (KM_READ(float, x), KM_SUM(float, total), KM_VALUE(int64_t, down)),
          { total = KM_AT(x, 0, 0) + KM_AT(x, down, x_cols - 1); });

/* The operand spans more than 2^29 elements, of which only six are accessed. */
START_TEST(an_operand_with_a_large_span_is_indexed) {
  KmCuVector storage = {0};
  ck_ok(km_cu_vector_resize(&storage, (1 << 29) + 3, KM_UNDEFINED));
  KmCuMatrix x = km_cu_matrix_wrap(storage.data, KM_F32, 2, 3, 1 << 29);
  ck_ok(km_cu_matrix_set_sequence(&x, 1, 1));
  double total;
  ck_ok(KM_CALL(add_corners, &x, &total, 1));
  ck_assert_double_eq(total, 7);
  ck_fails(KM_CALL(add_corners, &x, &total, INT64_C(1) << 32), KM_ERR_RANGE, "shape 2x3");
  km_cu_vector_free(&storage);
}
END_TEST

void add_index_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_call_fails_exactly_if_an_index_is_out_of_range, 0, 5);
  if (on_gpu()) tcase_add_test(tests, an_operand_with_a_large_span_is_indexed);
}
