/* Transforms against their defining sums. */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/operands.h"

typedef enum Layout { COMPLEX, PACKED, UNPACKED } Layout;

/* Point k of a row that holds complex points, or the spectrum of `points` real ones. */
static double complex get_point(const KmMatrix *m, int64_t r, Layout layout, int64_t points,
                                int64_t k) {
  if (layout != COMPLEX && k == 0) return get_op_element(m, KM_NO_TRANS, r, 0);
  if (layout != COMPLEX && 2 * k == points)
    return get_op_element(m, KM_NO_TRANS, r, layout == PACKED ? 1 : points);
  const bool mirrored = layout != COMPLEX && 2 * k > points;
  const int64_t c = 2 * (mirrored ? points - k : k);
  return get_op_element(m, KM_NO_TRANS, r, c) +
         (mirrored ? -1 : 1) * get_op_element(m, KM_NO_TRANS, r, c + 1) * I;
}

static void compute_expected_row(Expected *e, const KmMatrix *src, int64_t r, Layout layout,
                                 bool forward, int64_t points) {
  double complex *x = calloc(2 * points, sizeof *x), *roots = x + points;
  double energy = 0;
  for (int64_t n = 0; n < points; n++) {
    x[n] = layout != COMPLEX && forward ? get_op_element(src, KM_NO_TRANS, r, n)
                                        : get_point(src, r, layout, points, n);
    roots[n] = cexp((forward ? -2 : 2) * M_PI * (double)n / (double)points * I);
    energy += creal(x[n] * conj(x[n]));
  }
  double *expected = km_matrix_row_f64(&e->value, r);
  for (int64_t k = 0; k < (layout != COMPLEX && forward ? points / 2 + 1 : points); k++) {
    double complex sum = 0;
    for (int64_t n = 0; n < points; n++) sum += x[n] * roots[k * n % points];
    if (layout != COMPLEX && !forward) {
      expected[k] = creal(sum);
    } else if (layout == PACKED && 2 * k == points) {
      expected[1] = creal(sum);
    } else {
      expected[2 * k] = creal(sum);
      expected[2 * k + 1] = cimag(sum);
    }
  }
  /* An FFT's error is spread evenly, in proportion to the norm of the row. */
  ck_ok(km_matrix_set(KM_REF(km_matrix_row_range(&e->size, r, 1)), 2 * sqrt(energy)));
  free(x);
}

static void check_transform(int64_t rows, int64_t cols, KmDtype dtype, Layout layout,
                            bool forward) {
  const int64_t spectrum_cols = layout == UNPACKED ? cols + 2 : cols;
  const bool in_place = layout != UNPACKED && draw_below(2);
  Operand src =
      create_operand(dtype, rows, forward ? cols : spectrum_cols, KM_NO_TRANS, draw_below(2));
  Operand other =
      create_operand(dtype, rows, forward ? spectrum_cols : cols, KM_NO_TRANS, draw_below(2));
  Operand *dst = in_place ? &src : &other;
  Expected e = expect_scaled(&dst->host, 0),
           unchanged = expect_scaled(in_place ? &other.host : &src.host, 1);
  for (int64_t r = 0; r < rows; r++)
    compute_expected_row(&e, &src.host, r, layout, forward, layout == COMPLEX ? cols / 2 : cols);
  ck_ok((layout == COMPLEX ? km_matrix_complex_fft : km_matrix_real_fft)(&dst->host, &src.host,
                                                                         forward));
  ck_ok((layout == COMPLEX ? km_cu_matrix_complex_fft : km_cu_matrix_real_fft)(&dst->cu, &src.cu,
                                                                               forward));
  char description[96];
  snprintf(description, sizeof description, "%ldx%ld, %s, layout %d, forward %d, in place %d",
           (long)rows, (long)cols, km_dtype_name(dtype), layout, forward, in_place);
  check_result(dst, &e, description);
  check_result(in_place ? &other : &src, &unchanged, description);
  free_operand(&src);
  free_operand(&other);
}

/* Powers of two, small factors, and primes on both sides of the threshold for Bluestein's
 * algorithm, with one row in each SIMD lane and with rows that are split across the lanes. */
static const int64_t shapes[][2] = {
    {0, 8},    {3, 2},   {1, 4},   {35, 6},   {18, 512}, {5, 400},   {17, 122}, {19, 134},
    {1, 2018}, {1, 512}, {2, 400}, {1, 1072}, {9, 64},   {11, 1022}, {9, 2112}, {10, 630}};

START_TEST(transforms_match_their_definition) {
  seed_random(_i);
  for (int c = 0; c < 12; c++) check_transform(shapes[_i][0], shapes[_i][1], c & 1, c >> 2, c & 2);
}
END_TEST

/* A prime number of points would take hours by the defining sum. */
START_TEST(long_vectors_make_round_trips) {
  const int64_t dim = _i % 2 ? 2 * 100003 : 1 << 18;
  KmRng rng = km_rng(_i);
  KmCuVector x = {0}, y = {0};
  ck_ok(km_cu_vector_resize(&x, dim, KM_UNDEFINED));
  ck_ok(km_cu_vector_resize(&y, dim, KM_UNDEFINED));
  ck_ok(km_cu_vector_set_randn(&x, &rng));
  const bool real = _i >= 2;
  ck_ok((real ? km_cu_vector_real_fft : km_cu_vector_complex_fft)(&y, &x, true));
  if (real) ck_assert_double_eq_tol(km_cu_vector_get(&y, 0), km_cu_vector_sum(&x), 0.01);
  ck_ok((real ? km_cu_vector_real_fft : km_cu_vector_complex_fft)(&y, &y, false));
  ck_ok(km_cu_vector_scale(&y, (real ? 1.0 : 2.0) / (double)dim));
  ck_assert(km_cu_vector_approx_equal(&x, &y, 4e-6));
  km_cu_vector_free(&x);
  km_cu_vector_free(&y);
}
END_TEST

START_TEST(rows_are_independent_at_any_thread_count) {
  seed_random(1);
  Operand x = create_operand(KM_F32, 300, 256, KM_NO_TRANS, false);
  KmCuMatrix results[2] = {0};
  for (int run = 0; run < 2; run++) {
    km_set_num_threads(1 + 2 * run);
    ck_ok(km_cu_matrix_put(&x.cu, 0, 5, run ? NAN : 1));
    ck_ok(km_cu_matrix_resize(&results[run], 300, 256, KM_UNDEFINED));
    ck_ok(km_cu_matrix_real_fft(&results[run], &x.cu, true));
  }
  km_set_num_threads(0);
  ck_assert_double_nan(km_cu_matrix_get(&results[1], 0, 0));
  ck_assert(km_cu_matrix_equal(KM_REF(km_cu_matrix_row_range(&results[0], 1, 299)),
                               KM_REF(km_cu_matrix_row_range(&results[1], 1, 299))));
  for (int run = 0; run < 2; run++) km_cu_matrix_free(&results[run]);
  free_operand(&x);
}
END_TEST

START_TEST(invalid_operands_are_rejected) {
  Operand x = create_operand(KM_F32, 2, 12, KM_NO_TRANS, false),
          exact = create_operand(KM_F64, 2, 12, KM_NO_TRANS, false);
  Expected e = expect_scaled(&x.host, 1);
  KmCuMatrix odd = km_cu_matrix_col_range(&x.cu, 0, 5), four = km_cu_matrix_col_range(&x.cu, 0, 4);
  KmCuMatrix six = km_cu_matrix_col_range(&x.cu, 6, 6),
             shifted = km_cu_matrix_col_range(&x.cu, 2, 4);
  ck_fails(km_cu_matrix_real_fft(&odd, &odd, true), KM_ERR_SHAPE, "5 values");
  ck_fails(km_cu_matrix_complex_fft(&six, &four, true), KM_ERR_SHAPE, "2x6");
  ck_fails(km_cu_matrix_real_fft(&six, &four, false), KM_ERR_SHAPE, "2x4");
  ck_fails(km_cu_matrix_real_fft(&shifted, &four, true), KM_ERR_OVERLAP, "overlaps");
  ck_fails(km_cu_matrix_real_fft(&x.cu, &exact.cu, true), KM_ERR_DTYPE, "f64");
  ck_fails(km_cu_matrix_real_fft(&x.cu, nullptr, true), KM_ERR_ARGUMENT, "null");
  check_result(&x, &e, "after rejected calls");
  free_operand(&x);
  free_operand(&exact);
}
END_TEST

START_TEST(dct_rows_are_orthonormal_cosines) {
  Operand dct = create_operand(_i, 13, 23, KM_NO_TRANS, true);
  ck_ok(km_matrix_compute_dct_matrix(&dct.host));
  ck_ok(km_cu_matrix_compute_dct_matrix(&dct.cu));
  const double tolerance = _i == KM_F32 ? 2e-7 : 1e-14;
  ck_assert_double_eq_tol(get_op_element(&dct.host, KM_NO_TRANS, 2, 11), -sqrt(2.0 / 23),
                          tolerance);
  Expected gram = expect_scaled(KM_REF(km_matrix_col_range(&dct.host, 0, 13)), 0);
  expect_product(&gram, 1, &dct.host, KM_NO_TRANS, &dct.host, KM_TRANS);
  ck_assert(km_matrix_is_unit(&gram.value, tolerance));
  km_matrix_free(&gram.value);
  km_matrix_free(&gram.size);
  Expected same = expect_scaled(&dct.host, 1);
  check_result(&dct, &same, "DCT");
  free_operand(&dct);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, transforms_match_their_definition, 0, COUNT_OF(shapes));
  tcase_add_loop_test(tests, long_vectors_make_round_trips, 0, 4);
  tcase_add_test(tests, rows_are_independent_at_any_thread_count);
  tcase_add_test(tests, invalid_operands_are_rejected);
  tcase_add_loop_test(tests, dct_rows_are_orthonormal_cosines, KM_F32, KM_F64 + 1);
}
