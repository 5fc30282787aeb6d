/* Reductions. Long sums are kept in double, so their error does not grow with their length. On the
 * CPU, up to 64 float terms are first added as floats, unless dst is double. A NaN in the input
 * gives NaN unless noted. A function that returns a scalar returns NaN on an error. */
#ifndef KMAT_REDUCE_H
#define KMAT_REDUCE_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Returns the sum of all elements. */
double km_matrix_sum(const KmMatrix *a);
double km_vector_sum(const KmVector *a);
/* Returns the maximum element, or -inf if a is empty. */
double km_matrix_max(const KmMatrix *a);
double km_vector_max(const KmVector *a);
/* Returns the minimum element, or +inf if a is empty. */
double km_matrix_min(const KmMatrix *a);
double km_vector_min(const KmVector *a);
/* Returns the maximum |element|, or 0 if a is empty. */
double km_matrix_largest_abs_elem(const KmMatrix *a);
double km_vector_largest_abs_elem(const KmVector *a);
/* Returns the sum of log(element). */
double km_matrix_sum_log(const KmMatrix *a);
double km_vector_sum_log(const KmVector *a);
/* Returns log(sum of exp(element)) without overflow, or -inf if a is empty. */
double km_matrix_log_sum_exp(const KmMatrix *a);
double km_vector_log_sum_exp(const KmVector *a);
/* Returns the sum of a(i, i). If check_square is set, a must be square. */
double km_matrix_trace(const KmMatrix *a, bool check_square);
/* Returns sqrt(sum of element^2), without overflow or underflow. */
double km_matrix_frobenius_norm(const KmMatrix *a);
/* Returns (sum of |element|^p)^(1/p), for p >= 0. For p = 0 it returns the number of nonzero
 * elements, and for p = inf the maximum |element|. */
double km_vector_norm(const KmVector *a, double p);
/* Returns the maximum element that is not NaN, and sets *index to its first index. If there is no
 * such element, it returns -inf and sets *index to -1. */
double km_vector_max_index(const KmVector *a, int64_t *index);
/* Returns the minimum element that is not NaN, and sets *index to its first index. If there is no
 * such element, it returns +inf and sets *index to -1. */
double km_vector_min_index(const KmVector *a, int64_t *index);

/* Returns the sum of a[i] * b[i]. The precisions of a and b may differ. */
double km_vector_vec_vec(const KmVector *a, const KmVector *b);
/* Returns the sum of a[r] * m(r, c) * b[c]. */
double km_vector_vec_mat_vec(const KmVector *a, const KmMatrix *m, const KmVector *b);
/* Returns trace(a op(b)). With KM_TRANS, that is the sum of a(r, c) * b(r, c). */
double km_matrix_trace_mat_mat(const KmMatrix *a, const KmMatrix *b, KmTrans trans);

/* The following functions compute one result for each row or column. dst may have either
 * precision, so float data can be accumulated in double statistics. dst must not overlap an input.
 * If beta is 0, its old contents are ignored. */

/* dst[c] = alpha * (sum over r of m(r, c)) + beta * dst[c]. */
KmStatus km_vector_add_row_sum_mat(KmVector *dst, double alpha, const KmMatrix *m, double beta);
/* dst[r] = alpha * (sum over c of m(r, c)) + beta * dst[r]. */
KmStatus km_vector_add_col_sum_mat(KmVector *dst, double alpha, const KmMatrix *m, double beta);
/* dst = alpha * op(m) x + beta * dst. */
KmStatus km_vector_add_mat_vec(KmVector *dst, double alpha, const KmMatrix *m, KmTrans trans,
                               const KmVector *x, double beta);
/* dst[i] = alpha * (sum over k of op(m)(i, k)^2) + beta * dst[i]. */
KmStatus km_vector_add_diag_mat2(KmVector *dst, double alpha, const KmMatrix *m, KmTrans trans,
                                 double beta);
/* dst[i] = alpha * (sum over k of op(m)(i, k) * op(n)(k, i)) + beta * dst[i]. */
KmStatus km_vector_add_diag_mat_mat(KmVector *dst, double alpha, const KmMatrix *m, KmTrans trans_m,
                                    const KmMatrix *n, KmTrans trans_n, double beta);
/* dst[r] = log(sum over c of exp(m(r, c))). */
KmStatus km_vector_log_sum_exp_per_row(KmVector *dst, const KmMatrix *m);
/* Computes each column's mean and variance in one numerically stable pass. The variance is divided
 * by m.rows, not m.rows - 1. If m has no rows, both are NaN. */
KmStatus km_vector_mean_var_per_col(KmVector *mean, KmVector *var, const KmMatrix *m);
/* Resizes ids to m.rows, and sets ids[r] to the first column index of the maximum of row r. NaN
 * is skipped, and a row with no other element gives -1. */
KmStatus km_matrix_find_row_max_id(const KmMatrix *m, KmArray *ids);

KM_END_DECLS
#endif
