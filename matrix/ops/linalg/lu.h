/* LU factorization, with scaling where the matrix needs it, and a condition estimate. */
#ifndef KM_MATRIX_OPS_LINALG_LU_H
#define KM_MATRIX_OPS_LINALG_LU_H

#include "matrix/ops/linalg/scaling.h"
#include "matrix/ops/packed/operand.h"

typedef struct KmLu {
  KmDense factors, swaps; /* of the scaled matrix, if is_scaled */
  KmDtype dtype;          /* the working precision; the factors may be wider */
  KmScaling scaling;
  KmDense scaled; /* the scaled matrix, if is_scaled */
  bool is_scaled, needs_iterative_refinement;
  int64_t zero_pivot;   /* the 1-based index of the first pivot that is zero, or 0 */
  double condition;     /* after scaling; overestimated only where it is below the limit */
  double log_det, sign; /* of the matrix itself; -inf and 0 if it is singular */
} KmLu;

/* Factorizes the non-empty a in scratch->dtype. A singular a is not an error here. The sign is
 * correct only if `needs_sign`, which costs a transfer from the device. */
KmStatus km_factorize_lu(KmScratch *scratch, KmLu *lu, const KmStructuredOperand *a,
                         bool needs_sign);
/* Returns KM_ERR_NUMERIC if the matrix is singular. */
KmStatus km_check_nonsingular(const KmLu *lu);
/* Returns KM_ERR_NUMERIC, with a message that names pivot `number` of `matrix`. */
KmStatus km_report_zero_pivot(const KmDense *matrix, int64_t number);
/* Each row x of `rows` becomes inv(op(a)) x. */
KmStatus km_solve_lu(const KmLu *lu, KmTrans trans, const KmDense *rows);
/* dst = inv(a), if that is finite in dst's dtype. */
KmStatus km_store_lu_inverse(const KmStructuredOperand *dst, const KmLu *lu);

#endif
