/* The language of a body: macros, shared declarations, loops, maths and complex numbers. */
#include <complex.h>
#include <float.h>

#include "tests/kernel/tests.h"

#define TWICE(x) (2 * (x))

KM_SHARED(typedef struct Pair { int low, high; } Pair; enum {BASE = 10};
          static const int weights[3] = {1, 10, 100};);
KM_FUNCTION(Pair, split_digits, (int n), {
  const Pair digits = {n % BASE, n / BASE};
  return digits;
});

KM_KERNEL(weigh_digits, (KM_OUT(int32_t, y)), {
  if (index == 3) continue;
  const Pair digits = split_digits((int)index);
  const bool odd = index % 2;
  for (int i = 0, n = 3; i < n; i++)
    y += weights[i] * (i == 0 ? digits.high : i == 1 ? digits.low : TWICE(odd));
});

START_TEST(supports_macros_functions_and_loops) {
  ck_compiles(weigh_digits);
  KmCuArray y = create_array(KM_I32, 100);
  int32_t actual[100];
  ck_ok(km_cu_array_set(&y, -1));
  ck_ok(KM_CALL(weigh_digits, &y));
  ck_ok(km_cu_array_copy_to_values(&y, actual, 100));
  for (int i = 0; i < 100; i++)
    ck_assert_int_eq(actual[i], i == 3 ? 0 : i / 10 + i % 10 * 10 + i % 2 * 200);
  km_cu_array_free(&y);
}
END_TEST

KM_KERNEL(select_multiples,
          (KM_OUT(float, y), KM_OUT(float, z), KM_IN(float, x), KM_VALUE(int, selector)), {
            const float multiples[4] = {x, 2 * x, 3 * x, 4 * x};
            const Pair digits = {.low = (int)index & 3, .high = 0};
            y = (float)index;
            z = multiples[selector] + multiples[digits.low];
          });

/* Vectorised positions must not share a local array, and an in-place kernel must load its input
 * before it stores its output. */
START_TEST(positions_are_independent) {
  ck_compiles(select_multiples);
  const int64_t rows = 300, cols = 39;
  KmCuMatrix parent = create_matrix(KM_F32, rows, cols + _i), z = create_matrix(KM_F32, rows, cols);
  KmCuMatrix x = km_cu_matrix_col_range(&parent, 0, cols);
  for (int pass = 0; pass < 2; pass++) ck_ok(KM_CALL(select_multiples, &x, &z, &x, 2));
  KmMatrix actual = download_as_f64(&z);
  int64_t match_count = 0;
  for (int64_t i = 0; i < rows * cols; i++)
    match_count += ((double *)actual.data)[i] == i * (4 + i % 4);
  ck_assert_int_eq(match_count, rows * cols);
  km_matrix_free(&actual);
  km_cu_matrix_free(&parent);
  km_cu_matrix_free(&z);
}
END_TEST

/* NOLINTBEGIN(performance-type-promotion-in-math-fn): a GPU must promote too. */
KM_KERNEL(test_constants, (KM_COLS, KM_VALUE(float, one), KM_SUM(int, match_count)), {
  match_count = !!isnan(one * NAN) + !!isinf(one * INFINITY) + !!isfinite(one * FLT_MAX) +
                !!signbit(-one) + (one * DBL_MAX < HUGE_VAL) + (one * DBL_EPSILON < FLT_EPSILON) +
                (one * M_PI > 3) + (INT64_MAX > INT32_MAX * (int64_t)one) +
                (fabs(exp(one) - M_E) < 1e-15);
});
/* NOLINTEND(performance-type-promotion-in-math-fn) */

START_TEST(supports_standard_macros) {
  ck_compiles(test_constants);
  int64_t match_count;
  ck_ok(KM_CALL(test_constants, 1, 1, &match_count));
  ck_assert_int_eq(match_count, 9);
}
END_TEST

KM_KERNEL(rotate_complex, (KM_OUT(KmC128, w), KM_IN(KmC64, z), KM_VALUE(KmC128, rotation)), {
  w = (z * rotation + 1) / (2 - conjf(z)) - CMPLX(cabsf(z), cimagf(z)) * 0.5;
  w *= rotation;
});

START_TEST(supports_complex_numbers) {
  ck_compiles(rotate_complex);
  KmC64 values[] = {CMPLXF(3, 4), CMPLXF(-6, 8), CMPLXF(0, -1)};
  KmC128 actual[3];
  const KmC128 rotation = CMPLX(0.6, -0.8);
  KmCuVector z = create_vector(KM_C64, 3), w = create_vector(KM_C128, 3);
  ck_ok(km_cu_vector_copy_from_host(&z, KM_REF(km_vector_wrap(values, KM_C64, 3))));
  ck_ok(KM_CALL(rotate_complex, &w, &z, rotation));
  ck_ok(km_cu_vector_copy_to_host(&w, KM_REF(km_vector_wrap(actual, KM_C128, 3))));
  for (int i = 0; i < 3; i++) {
    const long double complex x = values[i];
    const long double complex expected =
        ((x * rotation + 1) / (2 - conjl(x)) - (cabsl(x) + cimagl(x) * I) / 2) * rotation;
    ck_assert(cabsl(actual[i] - expected) < 1e-14);
  }
  km_cu_vector_free(&z);
  km_cu_vector_free(&w);
}
END_TEST

void add_language_tests(TCase *tests) {
  tcase_add_test(tests, supports_macros_functions_and_loops);
  tcase_add_loop_test(tests, positions_are_independent, 0, 2);
  tcase_add_test(tests, supports_standard_macros);
  tcase_add_test(tests, supports_complex_numbers);
}
