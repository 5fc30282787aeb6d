/* Cu operands with guard columns, and the f64 host matrices on which references compute. */
#ifndef KM_TESTS_SUPPORT_GUARDED_MATRIX_H
#define KM_TESTS_SUPPORT_GUARDED_MATRIX_H

#include <math.h>
#include <stdlib.h>

#include "tests/support/harness.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define AT(m, r, c) (((double *)(m).data)[(r) * (m).stride + (c)])

/* A loop test's index encodes its dtype, then its layout, then its case. */
constexpr int VARIANT_COUNT = 4;
static inline KmDtype get_test_dtype(int test_index) { return test_index % 2 ? KM_F64 : KM_F32; }
static inline int get_case_index(int test_index) { return test_index / VARIANT_COUNT; }
static inline double get_test_epsilon(int test_index) { return test_index % 2 ? 0x1p-52 : 0x1p-23; }

KmMatrix make_zeros(int64_t rows, int64_t cols);
/* Returns normally distributed values that f32 represents exactly. */
KmMatrix make_random_matrix(int64_t rows, int64_t cols, uint64_t seed);

/* A Cu matrix that is packed, or else an unaligned view with guard columns on both sides. */
typedef struct GuardedMatrix {
  KmCuMatrix view, storage;
} GuardedMatrix;

GuardedMatrix upload_guarded(const KmMatrix *values, int test_index);
/* Checks the guard columns, frees the operand and returns its values. */
KmMatrix download_and_free(GuardedMatrix *x);
void free_guarded(GuardedMatrix *x);
/* Asserts that each element is within tolerance * (1 + |expected|). Frees both arguments. */
void assert_and_free(GuardedMatrix *x, KmMatrix *expected, double tolerance);

#endif
