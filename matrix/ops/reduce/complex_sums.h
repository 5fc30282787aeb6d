/* Sums and norms of complex operands. Each function validates its own arguments. */
#ifndef KM_MATRIX_OPS_REDUCE_COMPLEX_SUMS_H
#define KM_MATRIX_OPS_REDUCE_COMPLEX_SUMS_H

#include "matrix/ops/reduce/reduce.h"

/* The sum of a or, if b is not null, of a * b; with `conjugates_b`, of a * conj(b). */
KmStatus km_compute_complex_sum(const KmDense *a, const KmDense *b, bool conjugates_b, KmC128 *sum);
KmStatus km_compute_complex_trace(const KmDense *a, bool check_square, KmC128 *trace);
/* trace(a op(b)). */
KmStatus km_compute_complex_product_trace(const KmDense *a, const KmDense *b, KmTrans trans,
                                          KmC128 *trace);

KmStatus km_compute_complex_norm(const KmDense *a, double p, double values[2]);
KmStatus km_add_complex_axis_sums(KmAxis axis, const KmDense *dst, double alpha, const KmDense *m,
                                  double beta);

/* values[0] = the p-norm of a, which is real or complex. */
static inline KmStatus km_compute_norm(const KmDense *a, double p, double values[2]) {
  return km_is_complex(a->dtype) ? km_compute_complex_norm(a, p, values)
                                 : km_compute_real_norm(a, p, values);
}

/* dst = alpha * (the sum of each row or column of m) + beta * dst, for real or complex operands. */
static inline KmStatus km_add_axis_sums(KmAxis axis, const KmDense *dst, double alpha,
                                        const KmDense *m, double beta) {
  if (km_is_complex(dst->dtype)) return km_add_complex_axis_sums(axis, dst, alpha, m, beta);
  return km_reduce_axis(KM_REDUCE_sum, axis, dst, alpha, m, nullptr, KM_NO_TRANS, beta);
}

#endif
