/* Factorizations, inverses and eigenvalues.
 *
 * The caller sizes the outputs, which may overlap the inputs and may be f32 or f64. The computation
 * uses the dtype of the input. Singular, indefinite or non-finite input returns KM_ERR_NUMERIC and
 * changes nothing. A matrix is singular if its estimated condition number, after scaling its rows
 * and columns, is 1 / (4 epsilon) or more. An optional pointer may be NULL. */
#ifndef KMAT_LINALG_H
#define KMAT_LINALG_H

#include <kmat/packed.h>

KM_BEGIN_DECLS

/* l = the lower-triangular L with L L^T = a, and the optional inverse = inv(L). A dense a is read
 * on and below its diagonal. */
KM_MUST_USE KmStatus km_matrix_cholesky(KmMatrix *l, const KmMatrix *a, KmMatrix *inverse);
KM_MUST_USE KmStatus km_tp_matrix_cholesky(KmTpMatrix *l, const KmSpMatrix *a);
/* dst = inv(a), for a positive definite a that is read on and below its diagonal. */
KM_MUST_USE KmStatus km_matrix_sym_invert_pos_def(KmMatrix *dst, const KmMatrix *a);
/* Whether a has a Cholesky factor and is not singular. */
bool km_sp_matrix_is_pos_def(const KmSpMatrix *a);

/* dst = inv(a), and optionally log |det a| and its sign. The _double functions compute in f64. */
KM_MUST_USE KmStatus km_matrix_invert(KmMatrix *dst, const KmMatrix *a, double *log_det,
                                      double *sign);
KM_MUST_USE KmStatus km_sp_matrix_invert(KmSpMatrix *dst, const KmSpMatrix *a, double *log_det,
                                         double *sign);
KM_MUST_USE KmStatus km_tp_matrix_invert(KmTpMatrix *dst, const KmTpMatrix *a);
KM_MUST_USE KmStatus km_matrix_invert_double(KmMatrix *dst, const KmMatrix *a, double *log_det,
                                             double *sign);
KM_MUST_USE KmStatus km_sp_matrix_invert_double(KmSpMatrix *dst, const KmSpMatrix *a,
                                                double *log_det, double *sign);
KM_MUST_USE KmStatus km_tp_matrix_invert_double(KmTpMatrix *dst, const KmTpMatrix *a);

/* x = inv(op(a)) b. */
KM_MUST_USE KmStatus km_matrix_solve(KmMatrix *x, const KmMatrix *a, KmTrans trans,
                                     const KmMatrix *b);
KM_MUST_USE KmStatus km_matrix_solve_tp(KmMatrix *x, const KmTpMatrix *a, KmTrans trans,
                                        const KmMatrix *b);
KM_MUST_USE KmStatus km_vector_solve(KmVector *x, const KmTpMatrix *a, KmTrans trans,
                                     const KmVector *b);

/* log |det a|, and optionally its sign: -inf and 0 if a is singular. NaN on an error. */
double km_matrix_log_det(const KmMatrix *a, double *sign);
double km_sp_matrix_log_det(const KmSpMatrix *a, double *sign);
/* log det a. Sets an error and returns NaN unless a is positive definite. */
double km_sp_matrix_log_pos_def_det(const KmSpMatrix *a);

/* a = u diag(s) vt, with s in descending order. For k = min(rows, cols), the optional u is rows x k
 * and the optional vt is k x cols. */
KM_MUST_USE KmStatus km_matrix_svd(const KmMatrix *a, KmVector *s, KmMatrix *u, KmMatrix *vt);
/* Sorts s in descending order, by magnitude if by_abs, and applies the same permutation to the
 * columns of the optional u and the rows of the optional vt. Ties keep their order. */
KmStatus km_vector_sort_svd(KmVector *s, KmMatrix *u, KmMatrix *vt, bool by_abs);
/* In order: the ratio of the largest singular value to the smallest (inf if that is 0) for both
 * types, the smallest singular value, and the largest. They return NaN on an error. */
double km_matrix_cond(const KmMatrix *a);
double km_sp_matrix_cond(const KmSpMatrix *a);
double km_matrix_min_singular_value(const KmMatrix *a);
double km_sp_matrix_max_abs_eig(const KmSpMatrix *a);

/* a = p diag(s) p^T, with s in descending order and the eigenvectors in the columns of the optional
 * p. A dense a is read on and below its diagonal. */
KM_MUST_USE KmStatus km_sp_matrix_eig(const KmSpMatrix *a, KmVector *s, KmMatrix *p);
KM_MUST_USE KmStatus km_matrix_sym_eig(const KmMatrix *a, KmVector *s, KmMatrix *p);
/* The same, with negative eigenvalues set to 0. One below -tolerance * s[0] is an error. */
KM_MUST_USE KmStatus km_sp_matrix_sym_pos_semi_def_eig(const KmSpMatrix *a, KmVector *s,
                                                       KmMatrix *p, double tolerance);
KM_MUST_USE KmStatus km_matrix_sym_pos_semi_def_eig(const KmMatrix *a, KmVector *s, KmMatrix *p,
                                                    double tolerance);

/* Functions of the eigenvalues. The optional count receives the number of eigenvalues that were
 * raised. A semidefinite matrix may have eigenvalues down to -0.001 times the largest, which are
 * treated as 0. */

/* dst = a^power, for a semidefinite a. A negative power needs a nonsingular a. */
KM_MUST_USE KmStatus km_sp_matrix_pow(KmSpMatrix *dst, const KmSpMatrix *a, double power);
/* dst = a with its eigenvalues raised to at least `floor`. */
KM_MUST_USE KmStatus km_sp_matrix_floor(KmSpMatrix *dst, const KmSpMatrix *a, double floor,
                                        int64_t *count);
/* The same in the basis where the positive definite `floor` is the identity, so that
 * dst - alpha * floor is semidefinite. alpha > 0. */
KM_MUST_USE KmStatus km_sp_matrix_floor_sp(KmSpMatrix *dst, const KmSpMatrix *a,
                                           const KmSpMatrix *floor, double alpha, int64_t *count);
/* dst = a semidefinite a with its eigenvalues raised to max(largest / max_cond, 1e-40), or the
 * inverse of that. max_cond > 1. */
KM_MUST_USE KmStatus km_sp_matrix_limit_cond(KmSpMatrix *dst, const KmSpMatrix *a, double max_cond,
                                             bool invert, int64_t *count);

/* a p = p D, for any square a, with the eigenvalues re + i im in descending order of re. D has re
 * on its diagonal. A conjugate pair is at indexes j and j + 1, with D(j, j + 1) = im[j] > 0 and
 * D(j + 1, j) = -im[j]; those columns of p are the real and imaginary parts of a unit eigenvector.
 * Each output is optional. */
KM_MUST_USE KmStatus km_matrix_eig(const KmMatrix *a, KmMatrix *p, KmVector *re, KmVector *im);
/* dst = the principal power of a, computed in f64. It is an error if a is defective, if an
 * eigenvalue has no real power, or if a is singular and the power is negative. */
KM_MUST_USE KmStatus km_matrix_power(KmMatrix *dst, const KmMatrix *a, double power);

/* dst = the Gram-Schmidt orthonormalization of the rows of src, where rows <= cols. A row that
 * depends on earlier rows becomes an arbitrary unit vector orthogonal to them. */
KM_MUST_USE KmStatus km_matrix_orthogonalize_rows(KmMatrix *dst, const KmMatrix *src);
/* The rows of u become the leading eigenvectors of x^T x, and the optional a = x u^T. No mean is
 * subtracted. u.rows <= min(x.rows, x.cols). All three have one dtype and must not overlap. */
KM_MUST_USE KmStatus km_matrix_compute_pca(const KmMatrix *x, KmMatrix *u, KmMatrix *a);

KM_END_DECLS
#endif
