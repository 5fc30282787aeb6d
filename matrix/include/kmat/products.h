/* Matrix products. All operands have one dtype, except where a function allows several, and dst
 * must not overlap an input. beta = 0 ignores the previous contents of dst, and alpha = 0 ignores
 * the contents of the inputs. */
#ifndef KMAT_PRODUCTS_H
#define KMAT_PRODUCTS_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* dst = alpha * op(a) op(b) + beta * dst. This function and the next also accept any combination of
 * f32, f16 and bf16. They then accumulate in float, and round once when they store dst. */
KmStatus km_matrix_add_mat_mat(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                               const KmMatrix *b, KmTrans trans_b, double beta);
/* dst[i] = alpha * op(a[i]) op(b[i]) + beta * dst[i], over three arrays of `count` matrices. Shapes
 * may differ from one i to the next, but are fastest when equal. Inputs may repeat; no output may
 * overlap another output or any input. */
KmStatus km_matrix_add_mat_mat_batched(KmMatrix *dst, double alpha, const KmMatrix *a,
                                       KmTrans trans_a, const KmMatrix *b, KmTrans trans_b,
                                       double beta, int64_t count);
/* dst = alpha * op(a) op(a)^T + beta * dst, on and below the diagonal. The elements above the
 * diagonal are unchanged. */
KmStatus km_matrix_sym_add_mat2(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans,
                                double beta);
/* dst = alpha * op(a) op(b) op(c) + beta * dst, in the order that takes fewer multiplications. */
KmStatus km_matrix_add_mat_mat_mat(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                                   const KmMatrix *b, KmTrans trans_b, const KmMatrix *c,
                                   KmTrans trans_c, double beta);

/* trace(op(a) op(b) op(c)); NaN on an error. */
double km_matrix_trace_mat_mat_mat(const KmMatrix *a, KmTrans trans_a, const KmMatrix *b,
                                   KmTrans trans_b, const KmMatrix *c, KmTrans trans_c);
/* trace(op(a) op(b) op(c) op(d)); NaN on an error. */
double km_matrix_trace_mat_mat_mat_mat(const KmMatrix *a, KmTrans trans_a, const KmMatrix *b,
                                       KmTrans trans_b, const KmMatrix *c, KmTrans trans_c,
                                       const KmMatrix *d, KmTrans trans_d);

KM_END_DECLS
#endif
