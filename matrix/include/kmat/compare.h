/* Comparisons. Each returns false on an error, and those that read elements return false on NaN. */
#ifndef KMAT_COMPARE_H
#define KMAT_COMPARE_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Returns whether the shapes match. */
bool km_matrix_same_dim(const KmMatrix *a, const KmMatrix *b);
bool km_vector_same_dim(const KmVector *a, const KmVector *b);
/* Returns whether the shapes and the strides match. */
bool km_matrix_same_dim_and_stride(const KmMatrix *a, const KmMatrix *b);

/* Returns whether the shapes match and |a - b| <= tol * |a| in the Frobenius norm. Kaldi's default
 * tol is 0.01. An infinite element gives false. */
bool km_matrix_approx_equal(const KmMatrix *a, const KmMatrix *b, double tol);
bool km_vector_approx_equal(const KmVector *a, const KmVector *b, double tol);
/* Returns whether the shapes match and every pair of elements compares equal. */
bool km_matrix_equal(const KmMatrix *a, const KmMatrix *b);
bool km_vector_equal(const KmVector *a, const KmVector *b);

/* Returns whether every |element| <= cutoff. */
bool km_matrix_is_zero(const KmMatrix *m, double cutoff);
bool km_vector_is_zero(const KmVector *v, double cutoff);
/* Returns whether every |m(r, c) - (r == c)| <= cutoff. m may have any shape. */
bool km_matrix_is_unit(const KmMatrix *m, double cutoff);
/* Returns whether the sum of |m(r, c)| off the diagonal is at most cutoff times the sum on it. */
bool km_matrix_is_diagonal(const KmMatrix *m, double cutoff);
/* Returns whether m is square and, over its lower triangle and diagonal, the sum of
 * |m(r, c) - m(c, r)| is at most cutoff times the sum of |m(r, c) + m(c, r)|. */
bool km_matrix_is_symmetric(const KmMatrix *m, double cutoff);

KM_END_DECLS
#endif
