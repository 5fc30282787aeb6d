/* Runs the operations of matrix/core/linalg.h, which describes the operands, and adds the steps
 * that the backend's traits require. These functions validate nothing. */
#ifndef KM_MATRIX_OPS_LINALG_SUBMIT_H
#define KM_MATRIX_OPS_LINALG_SUBMIT_H

#include "matrix/core/operation.h"

static inline KmStatus km_run_cholesky(const KmCholeskyArgs *args) {
  return KM_SUBMIT(cholesky, km_get_device_id(&args->matrix), args, {&args->matrix, KM_UPDATES});
}

static inline KmStatus km_run_triangular_solve(const KmDense *l, KmTrans trans, const KmDense *b,
                                               bool is_packed) {
  return KM_SUBMIT(triangular_solve, km_get_device_id(b),
                   (&(KmTriangularSolveArgs){*l, *b, trans, is_packed}), {l, KM_READS},
                   {b, KM_UPDATES});
}

static inline KmStatus km_run_lu_solve(const KmDense *w, const KmDense *swaps, KmTrans trans,
                                       const KmDense *b) {
  return KM_SUBMIT(lu_solve, km_get_device_id(w), (&(KmLuArgs){*w, *swaps, *b, trans}),
                   {w, KM_READS}, {swaps, KM_READS}, {b, KM_UPDATES});
}

/* The optional *is_odd receives the parity of the number of row exchanges. */
KmStatus km_run_lu(const KmDense *w, const KmDense *swaps, bool *is_odd);
KmStatus km_run_upper_inverse(const KmDense *w, bool is_squared);
KmStatus km_run_symmetric_eig(const KmDense *w, const KmDense *values, bool has_vectors);
/* w^T = left^T diag(values) right. Both or neither of `left` and `right` are null. */
KmStatus km_run_svd(const KmDense *w, const KmDense *values, const KmDense *left,
                    const KmDense *right);
KmStatus km_run_general_eig(const KmDense *w, const KmDense *values, const KmDense *vectors);
/* For w = R^T Q, w becomes Q and the column `diagonal` receives the diagonal of R. */
KmStatus km_run_qr(const KmDense *w, const KmDense *diagonal);

#endif
