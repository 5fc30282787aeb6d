/* The front end of the factorizations. Each function validates its arguments and works on copies,
 * so a failure changes nothing and outputs may overlap inputs. An absent output is null. */
#ifndef KM_MATRIX_OPS_LINALG_LINALG_H
#define KM_MATRIX_OPS_LINALG_LINALG_H

#include <float.h>

#include "matrix/ops/linalg/submit.h"
#include "matrix/ops/packed/operand.h"

/* Helpers for the files in this directory and for the solvers. */

typedef struct KmRealLimits {
  double epsilon, max;
  int max_exponent;
} KmRealLimits;

static inline KmRealLimits km_get_real_limits(KmDtype dtype) {
  static const KmRealLimits limits[KM_DTYPE_COUNT] = {
      [KM_F32] = {FLT_EPSILON, FLT_MAX, FLT_MAX_EXP},
      [KM_F64] = {DBL_EPSILON, DBL_MAX, DBL_MAX_EXP}};
  return limits[dtype];
}

/* a is valid, and its dimensions fit the 32-bit integers of LAPACK. */
KmStatus km_check_factorable(const KmStructuredOperand *a);
/* a is square, and dst has its shape and device. */
KmStatus km_check_square_pair(const KmStructuredOperand *dst, const KmStructuredOperand *a);
/* Sets *max_magnitude, or fails with a message that gives a non-finite element of w. `trans` tells
 * whether w is the transpose of the parameter that the message names. */
KmStatus km_check_finite(const KmDense *w, KmTrans trans, double *max_magnitude);
/* The same check. If the squares of w could overflow or underflow, also multiplies w by a power of
 * two, *scale. */
KmStatus km_normalize_range(const KmDense *w, KmTrans trans, double *scale);
/* Returns KM_ERR_NUMERIC for a result that `dtype` cannot represent. */
KmStatus km_report_overflow(const char *name, KmDtype dtype);
/* dst = op(result), if that is finite in dst's dtype. A packed dst takes a triangle of it. */
KmStatus km_store_finite(const KmStructuredOperand *dst, const KmDense *result, KmTrans trans);
/* Divides `values` by the scale from km_normalize_range, and calls km_store_finite. */
KmStatus km_store_unscaled(const KmDense *dst, const KmDense *values, double scale);
/* *values = an f64 host copy of d, allocated in `scratch`. */
KmStatus km_fetch_doubles(KmScratch *scratch, double **values, const KmDense *d);
static inline KmDense km_wrap_host_row(double *values, int64_t count) {
  return (KmDense){values, 1, count, count, KM_F64, {.role = KM_VIEW}};
}
/* The non-null outputs do not overlap each other. */
KmStatus km_check_outputs_disjoint(const KmDense *a, const KmDense *b, const KmDense *c);
/* d is null, or has shape rows x cols and is on the device of a. */
KmStatus km_check_optional_output(const KmStructuredOperand *a, const KmDense *d, int64_t rows,
                                  int64_t cols);
/* *l = the lower-triangular Cholesky factor of a, which is not empty. KM_ERR_NUMERIC if a is
 * indefinite or singular in scratch->dtype. */
KmStatus km_compute_cholesky_factor(KmScratch *scratch, KmDense *l, const KmStructuredOperand *a);
/* The descending eigenvalues of the non-empty a and, optionally, its eigenvectors as rows. */
KmStatus km_compute_eigenpairs(KmScratch *scratch, KmDense *values, KmDense *vectors,
                               const KmStructuredOperand *a);
/* dst = vectors^T diag(s) vectors. */
KmStatus km_store_from_eig(const KmStructuredOperand *dst, const KmDense *vectors, double *s);

/* The implementations of the public functions. A dense matrix that represents a symmetric one is
 * read on and below its diagonal. uses_f64 selects f64 arithmetic for any dtype of a. */

KmStatus km_compute_cholesky(const KmStructuredOperand *l, const KmStructuredOperand *a,
                             const KmStructuredOperand *inverse);
KmStatus km_invert_pos_def(const KmStructuredOperand *dst, const KmStructuredOperand *a);
KmStatus km_compute_pos_def_log_det(const KmStructuredOperand *a, double *log_det);
KmStatus km_is_pos_def(const KmStructuredOperand *a, bool *result);
/* dst = inv(a) by Cholesky factorization in `dtype`, without validation. Returns KM_ERR_NUMERIC if
 * a is indefinite or singular. */
KmStatus km_try_definite_inverse(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                                 KmDtype dtype, double *log_det);
KmStatus km_invert_triangular(const KmStructuredOperand *dst, const KmStructuredOperand *t,
                              bool uses_f64);

KmStatus km_invert_square(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                          bool uses_f64, double *log_det, double *sign);
KmStatus km_compute_log_det(const KmStructuredOperand *a, double *log_det, double *sign);
/* Solves op(a) x = b for each column of b if is_per_column, or else for its one row. */
KmStatus km_solve_system(const KmDense *x, const KmStructuredOperand *a, KmTrans trans,
                         const KmDense *b, bool is_per_column);

KmStatus km_compute_svd(const KmStructuredOperand *a, const KmDense *s, const KmDense *u,
                        const KmDense *vt);
/* The largest and the smallest singular value. */
KmStatus km_compute_singular_range(const KmStructuredOperand *a, double range[2]);
KmStatus km_sort_svd(const KmDense *s, const KmDense *u, const KmDense *vt, bool by_abs);
/* Sorts the rows of op(m) by descending key. The sort is stable. */
KmStatus km_sort_rows_by_key(const KmDense *m, KmTrans trans, const double *keys);
KmStatus km_orthogonalize_rows(const KmDense *dst, const KmDense *src);
KmStatus km_compute_pca(const KmDense *x, const KmDense *u, const KmDense *a);

KmStatus km_compute_symmetric_eig(const KmStructuredOperand *a, const KmDense *s, const KmDense *p);
KmStatus km_compute_semidefinite_eig(const KmStructuredOperand *a, const KmDense *s,
                                     const KmDense *p, double tolerance);
KmStatus km_compute_symmetric_power(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                                    double power);
KmStatus km_floor_eigenvalues(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                              double floor, int64_t *count);
KmStatus km_floor_by_matrix(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                            const KmStructuredOperand *floor, double alpha, int64_t *count);
/* Also raises the eigenvalues to at least min_eigenvalue. */
KmStatus km_limit_condition(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                            double max_cond, double min_eigenvalue, bool invert, int64_t *count);

KmStatus km_compute_general_eig(const KmDense *a, const KmDense *p, const KmDense *re,
                                const KmDense *im);
KmStatus km_compute_general_power(const KmDense *dst, const KmDense *a, double power);

/* The condition number for the `range` that km_compute_singular_range gives. */
static inline double km_compute_condition_ratio(const double range[2]) {
  return range[1] == 0 ? (double)INFINITY : range[0] / range[1];
}

#endif
