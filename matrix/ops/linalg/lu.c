#include "matrix/ops/linalg/lu.h"

#include <math.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/condition.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/copy.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"

/* A matrix is factorized as it is if its squared row and column norms are within this ratio of each
 * other, and within this factor of 1. */
constexpr double MAX_SQUARED_NORM_RATIO = 0x1p12;
constexpr double MAX_SQUARED_NORM = 0x1p48;
constexpr int MAX_REFINEMENTS = 5;

/* *squares = the squared norms of the rows of a, then those of its columns, on the host. */
static KmStatus fetch_squared_norms(KmScratch *scratch, double **squares, const KmDense *a) {
  KmDense all;
  KM_TRY(km_allocate_scratch(scratch, &all, 2, a->rows));
  for (int i = 0; i < 2; i++) {
    KM_TRY(km_reduce_axis(KM_REDUCE_squares, i ? KM_AXIS_COLUMN : KM_AXIS_ROW,
                          KM_REF(km_make_submatrix(&all, i, 1, 0, a->rows)), 1, a, nullptr,
                          KM_NO_TRANS, 0));
  }
  return km_fetch_doubles(scratch, squares, &all);
}

/* False also if an element is not finite. */
static bool is_well_scaled(const double *squares, int64_t count) {
  double min_square = MAX_SQUARED_NORM, max_square = 0;
  for (int64_t i = 0; i < count; i++) {
    if (!(squares[i] > 1 / MAX_SQUARED_NORM && squares[i] < MAX_SQUARED_NORM)) return false;
    min_square = squares[i] < min_square ? squares[i] : min_square;
    max_square = squares[i] > max_square ? squares[i] : max_square;
  }
  return max_square <= MAX_SQUARED_NORM_RATIO * min_square;
}

/* Factorizes `matrix` and sets the scalars of *lu. `row_squares` holds its squared row norms, or is
 * NULL if they are at most 1. */
static KmStatus factorize_and_estimate(KmLu *lu, const KmDense *matrix, const double *row_squares,
                                       bool needs_sign) {
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  bool is_odd = false;
  double *pivots;
  KM_TRY(km_copy_dense(&lu->factors, matrix, KM_NO_TRANS));
  KM_TRY(km_run_lu(&lu->factors, &lu->swaps, needs_sign ? &is_odd : nullptr));
  KM_TRY(km_fetch_doubles(&scratch, &pivots, KM_REF(km_make_diagonal_view(&lu->factors))));
  lu->log_det = lu->is_scaled ? -lu->scaling.log_det : 0;
  lu->sign = is_odd ? -1 : 1;
  lu->condition = INFINITY;
  lu->zero_pivot = 0;
  double square_sum = 0, min_square = INFINITY, max_pivot = 0, normalized_det_squared = 1;
  for (int64_t i = 0; i < matrix->rows; i++) {
    const double pivot = fabs(pivots[i]), square = row_squares ? row_squares[i] : 1;
    if (pivot == 0) lu->zero_pivot = i + 1;
    if (pivot == 0 || !isfinite(pivot)) return KM_OK;
    lu->log_det += log(pivot);
    if (pivots[i] < 0) lu->sign = -lu->sign;
    square_sum += square;
    min_square = square < min_square ? square : min_square;
    max_pivot = pivot > max_pivot ? pivot : max_pivot;
    normalized_det_squared *= pivot * pivot / square;
  }
  const double limit = km_get_condition_limit(lu->dtype);
  /* Pivots above the norm show element growth, which multiplies the rounding error. */
  const double norm_bound = sqrt(square_sum), growth = fmax(1, max_pivot / norm_bound);
  /* With rows of norm at most 1, the smallest singular value is at least |det| / sqrt(e). */
  double condition = norm_bound * sqrt(M_E / (normalized_det_squared * min_square));
  if (!(condition * growth < limit)) {
    KM_TRY(km_estimate_condition(
        &(KmConditionArgs){matrix, nullptr, &lu->factors, &lu->swaps, .norm_bound = norm_bound,
                           .threshold = limit / growth},
        &condition));
  }
  lu->condition = condition * growth;
  return KM_OK;
}

static KmStatus scale_and_factorize(KmLu *lu, const KmDense *a, bool needs_sign) {
  KM_TRY(km_apply_scales(&lu->scaled, a, &lu->scaling.row_scales, &lu->scaling.col_scales));
  lu->is_scaled = true;
  return factorize_and_estimate(lu, &lu->scaled, nullptr, needs_sign);
}

/* Equilibration can leave a banded or triangular matrix far from its best scaling, which costs
 * accuracy. It is refined if it has not converged, and before the matrix is declared singular. */
static KmStatus factorize_with_scaling(KmScratch *scratch, KmLu *lu, const KmDense *a,
                                       bool needs_sign) {
  double max_magnitude;
  bool is_converged;
  KM_TRY(km_check_finite(a, KM_NO_TRANS, &max_magnitude));
  KM_TRY(km_equilibrate(scratch, &lu->scaling, a, &is_converged));
  KM_TRY(km_allocate_scratch(scratch, &lu->scaled, a->rows, a->rows));
  if (is_converged) {
    KM_TRY(scale_and_factorize(lu, a, needs_sign));
    if (lu->condition < km_get_condition_limit(lu->dtype)) return KM_OK;
  }
  is_converged = false;
  for (int i = 0; i < MAX_REFINEMENTS && !is_converged; i++) {
    KM_TRY(km_refine_scaling(&lu->scaling, a, &is_converged));
  }
  /* Refined scales need the exponent range of f64. */
  if (lu->dtype != KM_F64) {
    scratch->dtype = KM_F64;
    KM_TRY(km_allocate_scratch(scratch, &lu->factors, a->rows, a->rows));
    KM_TRY(km_allocate_scratch(scratch, &lu->scaled, a->rows, a->rows));
    scratch->dtype = lu->dtype;
  }
  lu->needs_iterative_refinement = true;
  return scale_and_factorize(lu, a, needs_sign);
}

KmStatus km_factorize_lu(KmScratch *scratch, KmLu *lu, const KmStructuredOperand *a,
                         bool needs_sign) {
  const int64_t n = a->rows;
  KmDense matrix = a->stored;
  if (a->structure != KM_GENERAL || matrix.dtype != scratch->dtype) {
    KM_TRY(km_unpack_to_scratch(scratch, &matrix, a, KM_NO_TRANS));
  }
  KM_TRY(km_allocate_scratch(scratch, &lu->factors, n, n));
  KM_TRY(km_allocate_scratch(scratch, &lu->swaps, 1, 2 * n));
  KM_SCRATCH(workspace, KM_F64, scratch->device_id);
  double *squares;
  KM_TRY(fetch_squared_norms(&workspace, &squares, &matrix));
  const double limit = km_get_condition_limit(matrix.dtype);
  lu->dtype = matrix.dtype;
  lu->is_scaled = lu->needs_iterative_refinement = false;
  lu->condition = INFINITY;
  if (is_well_scaled(squares, 2 * n)) {
    KM_TRY(factorize_and_estimate(lu, &matrix, squares, needs_sign));
  }
  if (lu->condition < limit) return KM_OK;
  KM_TRY(factorize_with_scaling(scratch, lu, &matrix, needs_sign));
  lu->factors.name = matrix.name;
  if (lu->condition < limit) return KM_OK;
  lu->log_det = -INFINITY;
  lu->sign = 0;
  return KM_OK;
}

KmStatus km_report_zero_pivot(const KmDense *matrix, int64_t number) {
  return KM_FAIL(KM_ERR_NUMERIC, KM_OPERAND " is singular: pivot %" PRId64 " is zero",
                 KM_OPERAND_OF(matrix), number);
}

KmStatus km_check_nonsingular(const KmLu *lu) {
  if (lu->zero_pivot) return km_report_zero_pivot(&lu->factors, lu->zero_pivot);
  return km_check_condition(lu->condition, lu->dtype, &lu->factors);
}

/* km_solve_lu for the matrix that was factorized. A nearly reducible matrix has many good scalings,
 * and the solution is accurate in all of them only after one step of iterative refinement. */
static KmStatus solve_factorized(const KmLu *lu, KmTrans trans, const KmDense *rows) {
  if (!lu->needs_iterative_refinement)
    return km_run_lu_solve(&lu->factors, &lu->swaps, trans, rows);
  KM_SCRATCH(scratch, rows->dtype, km_get_device_id(rows));
  KmDense residual;
  KM_TRY(km_copy_to_scratch(&scratch, &residual, rows, KM_NO_TRANS));
  KM_TRY(km_run_lu_solve(&lu->factors, &lu->swaps, trans, rows));
  KM_TRY(km_run_gemm(
      &(KmGemm){residual, *rows, lu->scaled, KM_NO_TRANS, trans ? KM_NO_TRANS : KM_TRANS, -1, 1}));
  KM_TRY(km_run_lu_solve(&lu->factors, &lu->swaps, trans, &residual));
  return km_run_axpby(rows, 1, (KmMapInput){&residual}, 1);
}

KmStatus km_solve_lu(const KmLu *lu, KmTrans trans, const KmDense *rows) {
  if (!lu->is_scaled) return solve_factorized(lu, trans, rows);
  KM_SCRATCH(scratch, lu->factors.dtype, km_get_device_id(rows));
  const KmDense *row_scales = &lu->scaling.row_scales, *col_scales = &lu->scaling.col_scales;
  KmDense scaled;
  KM_TRY(km_allocate_scratch(&scratch, &scaled, rows->rows, rows->cols));
  KM_TRY(km_apply_scales(&scaled, rows, nullptr, trans ? col_scales : row_scales));
  KM_TRY(solve_factorized(lu, trans, &scaled));
  return km_apply_scales(rows, &scaled, nullptr, trans ? row_scales : col_scales);
}

KmStatus km_store_lu_inverse(const KmStructuredOperand *dst, const KmLu *lu) {
  KM_SCRATCH(scratch, lu->factors.dtype, km_get_device_id(&lu->factors));
  KmDense inverse;
  KM_TRY(km_allocate_scratch(&scratch, &inverse, dst->rows, dst->rows));
  KM_TRY(km_set_unit(&inverse));
  KM_TRY(solve_factorized(lu, KM_TRANS, &inverse));
  if (!lu->is_scaled) return km_store_finite(dst, &inverse, KM_NO_TRANS);
  KmDense unscaled = inverse;
  scratch.dtype = KM_F64;
  if (inverse.dtype != KM_F64)
    KM_TRY(km_allocate_scratch(&scratch, &unscaled, dst->rows, dst->rows));
  KM_TRY(km_apply_scales(&unscaled, &inverse, &lu->scaling.col_scales, &lu->scaling.row_scales));
  return km_store_finite(dst, &unscaled, KM_NO_TRANS);
}
