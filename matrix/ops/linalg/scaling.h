/* Row and column scale factors that reduce the condition number of a square matrix. */
#ifndef KM_MATRIX_OPS_LINALG_SCALING_H
#define KM_MATRIX_OPS_LINALG_SCALING_H

#include "matrix/ops/scratch.h"

/* The scaled matrix is diag(row_scales) a diag(col_scales), and its rows have 1-norms of at most 1.
 * The factors are f64 powers of two on the device of a, so scaling is exact. */
typedef struct KmScaling {
  KmDense row_scales, col_scales;
  double log_det; /* the sum of the logarithms of all factors */
} KmScaling;

/* Allocates *scaling in `scratch` and balances the row and column norms of a, in O(n^2). The fixed
 * number of iterations usually converges unless a is sparse. */
KmStatus km_equilibrate(KmScratch *scratch, KmScaling *scaling, const KmDense *a,
                        bool *is_converged);
/* Moves *scaling towards the one that minimizes the condition number, in O(n^3). *is_converged is
 * false if another call may improve it further. */
KmStatus km_refine_scaling(KmScaling *scaling, const KmDense *a, bool *is_converged);
/* dst = diag(row_scales) src diag(col_scales), computed in f64. Either vector may be NULL, and dst
 * may be src. */
KmStatus km_apply_scales(const KmDense *dst, const KmDense *src, const KmDense *row_scales,
                         const KmDense *col_scales);

#endif
