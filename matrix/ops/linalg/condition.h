/* The criterion for numerical singularity, and an O(n^2) estimate of the 2-norm condition number.
 */
#ifndef KM_MATRIX_OPS_LINALG_CONDITION_H
#define KM_MATRIX_OPS_LINALG_CONDITION_H

#include "matrix/core/dense.h"

/* The condition number from which a matrix is singular in `dtype`. */
double km_get_condition_limit(KmDtype dtype);
/* Returns KM_ERR_NUMERIC unless `condition` is below that limit. The message names `matrix`. */
KmStatus km_check_condition(double condition, KmDtype dtype, const KmDense *matrix);

/* The inverse of `matrix` is given by `inverse`, or by the backend's `lu_factors` and `lu_swaps`.
 * With neither, `matrix` is lower triangular. All have one dtype and device. */
typedef struct KmConditionArgs {
  const KmDense *matrix, *inverse, *lu_factors, *lu_swaps;
  /* Optional: the estimate is for diag(row_scales) matrix diag(col_scales). */
  const KmDense *row_scales, *col_scales;
  double norm_bound; /* at least the 2-norm of that product */
  double threshold;  /* a condition number below this may be overestimated, up to this value */
} KmConditionArgs;

/* Synchronizes with the device. *condition is infinite if the estimate overflows. */
KmStatus km_estimate_condition(const KmConditionArgs *args, double *condition);

#endif
