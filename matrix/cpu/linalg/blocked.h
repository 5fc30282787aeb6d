/* Recursive blocked factorizations and triangular operations on kmat's threads. The blocks depend
 * only on the shapes, so the result is the same for any thread count. Operands are row-major and
 * not empty. */
#ifndef KM_MATRIX_CPU_LINALG_BLOCKED_H
#define KM_MATRIX_CPU_LINALG_BLOCKED_H

#include <cblas.h>
#include <lapack.h>

#include "matrix/core/dense.h"

/* b = b inv(op(t)), where t is `triangle` of `matrix`. */
KmStatus km_solve_triangular_blocked(const KmDense *matrix, enum CBLAS_UPLO triangle, KmTrans trans,
                                     const KmDense *b);

/* TRTRI and LAUUM: the upper triangle U of `u` becomes inv(U), or that of U U^T. */
KmStatus km_invert_upper_blocked(const KmDense *u);
KmStatus km_multiply_upper_by_transpose(const KmDense *u);

/* POTRF on the upper triangle. *info is LAPACK's. */
KmStatus km_factor_cholesky_blocked(const KmDense *w, int64_t *info);

/* GETRF on the transpose of w, where w->rows <= w->cols. `pivots` has w->rows elements. */
KmStatus km_factor_lu_blocked(const KmDense *w, lapack_int *pivots);
/* The lu_solve operation; see KmLuArgs. */
KmStatus km_solve_lu_blocked(const KmDense *w, const lapack_int *pivots, KmTrans trans,
                             const KmDense *b);

#endif
