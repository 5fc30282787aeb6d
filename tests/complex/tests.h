/* The test groups of the suite, and the operands that they share. */
#ifndef KM_TESTS_COMPLEX_TESTS_H
#define KM_TESTS_COMPLEX_TESTS_H

#include <complex.h>
#include <float.h>
#include <math.h>

#include "tests/support/harness.h"

void add_arithmetic_tests(TCase *tests);
void add_file_tests(TCase *tests);
void add_function_tests(TCase *tests);
void add_integer_tests(TCase *tests);
void add_product_tests(TCase *tests);
void add_validation_tests(TCase *tests);
void add_storage_tests(TCase *tests);

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
/* Keeps signed zeros, infinities and NaN as they are. */
#define Z(re, im) __builtin_complex((double)(re), (double)(im))

typedef long double complex Exact;

static inline bool is_single(KmDtype dtype) { return dtype == KM_F32 || dtype == KM_C64; }
static inline KmDtype get_real_dtype(KmDtype dtype) { return is_single(dtype) ? KM_F32 : KM_F64; }
static inline double get_epsilon(KmDtype dtype) {
  return is_single(dtype) ? FLT_EPSILON : DBL_EPSILON;
}

/* A random Cu operand, real or complex. If `padded`, it is a view at an odd offset, surrounded by
 * NaNs. */
typedef struct Sample {
  KmCuMatrix m, parent;
  KmCuVector v;     /* its first row */
  KmMatrix initial; /* its initial contents, as KM_C128 */
} Sample;

Sample make_sample(KmDtype dtype, int64_t rows, int64_t cols, bool padded, uint64_t seed);
/* Also checks that the padding is still NaN. */
void free_sample(Sample *s);
/* Element (r, c) of op(s->initial). */
Exact get_initial_element(const Sample *s, KmTrans trans, int64_t r, int64_t c);
/* A copy on the host, as KM_C128. */
KmMatrix copy_to_host(const KmCuMatrix *m);

void expect_near(KmC128 actual, Exact expected, long double tolerance, const char *description);

/* Each element (r, c) of the sample is now within `tolerance` of `expected`. */
#define EXPECT_EACH(s, expected, tolerance)                                                    \
  do {                                                                                         \
    KmMatrix actual_matrix = copy_to_host(&(s)->m);                                            \
    for (int64_t r = 0; r < actual_matrix.rows; r++) {                                         \
      for (int64_t c = 0; c < actual_matrix.cols; c++) {                                       \
        expect_near(km_matrix_row_c128(&actual_matrix, r)[c], expected, tolerance, #expected); \
      }                                                                                        \
    }                                                                                          \
    km_matrix_free(&actual_matrix);                                                            \
  } while (0)

#endif
