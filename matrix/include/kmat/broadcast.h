/* Operations that broadcast a vector, or one value per group, across a matrix. The broadcast
 * operand may have a different precision from dst, and must not overlap it. With beta = 0, the
 * previous contents of dst are ignored. */
#ifndef KMAT_BROADCAST_H
#define KMAT_BROADCAST_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* dst(r, c) = alpha * v[c] + beta * dst(r, c). */
KmStatus km_matrix_add_vec_to_rows(KmMatrix *dst, double alpha, const KmVector *v, double beta);
/* dst(r, c) = alpha * v[r] + beta * dst(r, c). */
KmStatus km_matrix_add_vec_to_cols(KmMatrix *dst, double alpha, const KmVector *v, double beta);
/* dst(r, c) *= v[c]. */
KmStatus km_matrix_mul_cols_vec(KmMatrix *dst, const KmVector *v);
/* dst(r, c) *= v[r]. */
KmStatus km_matrix_mul_rows_vec(KmMatrix *dst, const KmVector *v);
/* dst(r, c) /= v[r]. */
KmStatus km_matrix_div_rows_vec(KmMatrix *dst, const KmVector *v);
/* dst(r, c) *= src(r, c / g), where g = dst.cols / src.cols must be an integer. */
KmStatus km_matrix_mul_rows_group_mat(KmMatrix *dst, const KmMatrix *src);
/* dst(r, c) = alpha * v[r] * op(a)(r, c) + beta * dst(r, c). */
KmStatus km_matrix_add_diag_vec_mat(KmMatrix *dst, double alpha, const KmVector *v,
                                    const KmMatrix *a, KmTrans trans, double beta);
/* dst(r, c) = alpha * op(a)(r, c) * v[c] + beta * dst(r, c). */
KmStatus km_matrix_add_mat_diag_vec(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans,
                                    const KmVector *v, double beta);
/* dst(r, c) += alpha * a[r] * b[c]. */
KmStatus km_matrix_add_vec_vec(KmMatrix *dst, double alpha, const KmVector *a, const KmVector *b);
/* With t = alpha * a[r] * b[c]: plus(r, c) += t where t > 0, else minus(r, c) -= t. */
KmStatus km_matrix_add_outer_product_plus_minus(KmMatrix *plus, KmMatrix *minus, double alpha,
                                                const KmVector *a, const KmVector *b);

KM_END_DECLS
#endif
