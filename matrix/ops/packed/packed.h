/* The front end of the packed matrices. Each function validates its arguments. */
#ifndef KM_MATRIX_OPS_PACKED_PACKED_H
#define KM_MATRIX_OPS_PACKED_PACKED_H

#include <kmat/packed.h>

#include "matrix/core/map.h"
#include "matrix/ops/packed/operand.h"

/* These two change *m only if they succeed. */
KmStatus km_packed_resize(KmStructuredOperand *m, int64_t rows, KmResize policy,
                          KmDefaultDeviceFn get_default_device);
KmStatus km_packed_assign(KmStructuredOperand *m, const KmStructuredOperand *src,
                          KmDefaultDeviceFn get_default_device);
KmStatus km_packed_get(const KmStructuredOperand *m, int64_t r, int64_t c, double *value);
KmStatus km_packed_put(const KmStructuredOperand *m, int64_t r, int64_t c, double value);

/* Sets each diagonal element d to op(d, value), where op is set, shift or scale. */
KmStatus km_packed_map_diagonal(const KmStructuredOperand *m, KmMapOp op, double value);
KmStatus km_packed_add_diag_vec(const KmStructuredOperand *m, double alpha, const KmDense *v);
KmStatus km_compute_packed_trace(const KmStructuredOperand *m, double values[2]);
/* dst = row *r of a symmetric m, or the diagonal if r is NULL. */
KmStatus km_packed_copy_slice(const KmDense *dst, const KmStructuredOperand *m, const int64_t *r);

KmStatus km_pack_symmetric(const KmStructuredOperand *dst, const KmDense *src, KmTake take);
KmStatus km_pack_triangular(const KmStructuredOperand *dst, const KmDense *src, KmTrans trans);
/* dst = alpha * op(src) + beta * dst, where src is packed and dst is dense or of src's kind. */
KmStatus km_add_packed(const KmStructuredOperand *dst, double alpha, const KmStructuredOperand *src,
                       KmTrans trans, double beta);

/* add_vec2 if w is NULL, and otherwise add_vec_vec. */
KmStatus km_add_outer_product(const KmStructuredOperand *dst, double alpha, const KmDense *v,
                              const KmDense *w);
/* dst = alpha * op(m) X op(m)^T + beta * dst. X is `middle` if that is symmetric, diag(middle) if
 * it is a dense row, or the identity if it is null. */
KmStatus km_add_congruence(const KmStructuredOperand *dst, double alpha,
                           const KmStructuredOperand *m, KmTrans trans,
                           const KmStructuredOperand *middle, double beta);
KmStatus km_add_vec2_sp(const KmStructuredOperand *dst, double alpha, const KmDense *v,
                        const KmStructuredOperand *s, double beta);
KmStatus km_add_packed_vec(const KmDense *dst, double alpha, const KmStructuredOperand *m,
                           KmTrans trans, const KmDense *x, double beta);
KmStatus km_add_mixed_product(const KmDense *dst, double alpha, const KmStructuredOperand *a,
                              KmTrans trans_a, const KmStructuredOperand *b, KmTrans trans_b,
                              double beta);
KmStatus km_compute_bilinear_form(const KmDense *a, const KmStructuredOperand *s, const KmDense *b,
                                  double values[2]);
KmStatus km_compute_sp_product_trace(const KmStructuredOperand *a, const KmStructuredOperand *b,
                                     double values[2]);
KmStatus km_are_packed_close(const KmStructuredOperand *a, const KmStructuredOperand *b, double tol,
                             bool *result);

#endif
