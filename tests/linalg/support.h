/* Operands on the device under test, and f64 reference arithmetic on the host. Every result is
 * freed when the test ends. */
#ifndef KM_TESTS_LINALG_SUPPORT_H
#define KM_TESTS_LINALG_SUPPORT_H

#include <float.h>
#include <math.h>

#include "tests/support/harness.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A host matrix of doubles. A vector is one row. */
typedef KmMatrix Reference;
#define AT(m, r, c) (((double *)(m).data)[(r) * (m).cols + (c)])

/* Seeds the test, and sets the dtype of the operands: f32 for an even loop index, or else f64. */
void begin_test(int loop_index);
extern KmDtype dtype;
double get_epsilon(void);
/* The rounding error allowed to a stable algorithm of this size, relative to the norm. */
double get_tolerance(int64_t n);
void free_operands(void);

Reference make_zeros(int64_t rows, int64_t cols);
Reference make_from_values(int64_t rows, int64_t cols, const double *values);
#define MAKE_LITERAL(rows, cols, ...) make_from_values(rows, cols, (const double[]){__VA_ARGS__})
/* These are exact in the test's dtype. */
Reference make_random(int64_t rows, int64_t cols);
Reference make_random_symmetric(int64_t n);
/* Singular values that decrease geometrically from 1 to 1 / cond. */
Reference make_conditioned(int64_t rows, int64_t cols, double cond);
Reference make_positive_definite(int64_t n, double cond);

Reference make_identity(int64_t n);
Reference make_diagonal(Reference v);
Reference transpose_matrix(Reference a);
Reference apply_trans(Reference a, KmTrans trans);
Reference extract_lower(Reference a);
Reference multiply_matrices(Reference a, Reference b);
Reference add_scaled(double alpha, Reference a, double beta, Reference b);
/* a b a^T */
Reference compute_congruence(Reference a, Reference b);
double compute_norm(Reference a);
double compute_distance(Reference a, Reference b);
#define ck_near(a, b, limit) ck_assert_double_le(compute_distance(a, b), limit)

/* A matrix is an unaligned view with NaN around it. */
KmCuMatrix *upload_matrix(Reference a);
KmCuVector *upload_vector(Reference v);
KmCuSpMatrix *upload_sp(Reference a);
KmCuTpMatrix *upload_tp(Reference a);
/* A matrix of NaN, to initialize outputs. */
Reference make_nans(int64_t rows, int64_t cols);

Reference download_matrix(const KmCuMatrix *m);
Reference download_vector(const KmCuVector *v);
Reference download_sp(const KmCuSpMatrix *m);
Reference download_tp(const KmCuTpMatrix *m);

void add_packed_tests(TCase *tests);
void add_inverse_tests(TCase *tests);
void add_conditioning_tests(TCase *tests);
void add_spectrum_tests(TCase *tests);
void add_optimize_tests(TCase *tests);
void add_file_tests(TCase *tests);
void add_invalid_input_tests(TCase *tests);

#endif
