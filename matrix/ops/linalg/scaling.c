#include "matrix/ops/linalg/scaling.h"

#include <math.h>

#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/copy.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"

constexpr int SINKHORN_ITERATIONS = 10;
constexpr double SINKHORN_TOLERANCE = 0.02;
constexpr int MIN_PERRON_ITERATIONS = 2;
constexpr int MAX_PERRON_ITERATIONS = 12;
/* In a reducible matrix the scales of the diagonal blocks diverge with each iteration. This bounds
 * their growth after MIN_PERRON_ITERATIONS, so that no element underflows. */
constexpr double MAX_PERRON_GROWTH = 0x1p60;
/* The scaling has converged if refinement reduces the condition number by less than this factor. */
constexpr double MIN_IMPROVEMENT = 64;
constexpr double MAX_SCALE = 0x1p1022;

KmStatus km_apply_scales(const KmDense *dst, const KmDense *src, const KmDense *row_scales,
                         const KmDense *col_scales) {
  KM_SCRATCH(scratch, KM_F64, km_get_device_id(src));
  KmDense product = *dst;
  if (dst->dtype != KM_F64) KM_TRY(km_allocate_scratch(&scratch, &product, dst->rows, dst->cols));
  KM_TRY(km_copy_dense(&product, src, KM_NO_TRANS));
  if (row_scales) KM_TRY(km_update_elements(KM_MAP_mul, &product, row_scales, KM_PER_ROW));
  if (col_scales) KM_TRY(km_update_elements(KM_MAP_mul, &product, col_scales, KM_PER_COL));
  return dst->dtype == KM_F64 ? KM_OK : km_copy_dense(dst, &product, KM_NO_TRANS);
}

/* dst = 1 / (op(magnitudes) scales), limited to MAX_SCALE. */
static KmStatus invert_weighted_sums(const KmDense *dst, const KmDense *magnitudes, KmTrans trans,
                                     const KmDense *scales) {
  KM_TRY(km_add_mat_vec(dst, 1, magnitudes, trans, scales, 0));
  KM_TRY(km_run_unary_map(KM_MAP_floor, dst, dst, 1 / MAX_SCALE, 0));
  return km_run_unary_map(KM_MAP_invert, dst, dst, 0, 0);
}

/* The column scales follow the row scales in memory. */
static KmDense view_all_scales(const KmScaling *scaling) {
  const int64_t count = 2 * scaling->row_scales.cols;
  return km_make_strided_view(&scaling->row_scales, 1, count, count);
}

/* Rounds all factors down to powers of two, and sets scaling->log_det. `scales` is a host copy of
 * the row scales followed by the column scales. */
static KmStatus round_scales(KmScaling *scaling, double *scales) {
  const int64_t count = 2 * scaling->row_scales.cols;
  int64_t exponent_sum = 0;
  for (int64_t i = 0; i < count; i++) {
    const int exponent = ilogb(fmin(fmax(scales[i], DBL_TRUE_MIN), MAX_SCALE));
    scales[i] = ldexp(1, exponent);
    exponent_sum += exponent;
  }
  scaling->log_det = (double)exponent_sum * log(2);
  return km_transfer_dense(KM_REF(view_all_scales(scaling)),
                           KM_REF(km_wrap_host_row(scales, count)), KM_NO_TRANS);
}

KmStatus km_equilibrate(KmScratch *scratch, KmScaling *scaling, const KmDense *a,
                        bool *is_converged) {
  const int64_t n = a->rows;
  const KmDtype dtype = scratch->dtype;
  KmDense all_scales, magnitudes;
  scratch->dtype = KM_F64;
  KM_TRY(km_allocate_scratch(scratch, &all_scales, 3, n));
  scratch->dtype = dtype;
  *scaling = (KmScaling){km_make_submatrix(&all_scales, 0, 1, 0, n),
                         km_make_submatrix(&all_scales, 1, 1, 0, n)};
  const KmDense *row_scales = &scaling->row_scales, *col_scales = &scaling->col_scales;
  const KmDense previous_col_scales = km_make_submatrix(&all_scales, 2, 1, 0, n);

  KM_SCRATCH(workspace, KM_F64, km_get_device_id(a));
  KM_TRY(km_copy_to_scratch(&workspace, &magnitudes, a, KM_NO_TRANS));
  KM_TRY(km_run_unary_map(KM_MAP_fabs, &magnitudes, &magnitudes, 0, 0));
  /* With 1 / n, the first sums cannot overflow. */
  KM_TRY(km_fill_dense(col_scales, 1 / (double)n));
  KM_TRY(invert_weighted_sums(row_scales, &magnitudes, KM_NO_TRANS, col_scales));
  for (int i = 0; i < SINKHORN_ITERATIONS; i++) {
    KM_TRY(km_copy_dense(&previous_col_scales, col_scales, KM_NO_TRANS));
    KM_TRY(invert_weighted_sums(col_scales, &magnitudes, KM_TRANS, row_scales));
    KM_TRY(invert_weighted_sums(row_scales, &magnitudes, KM_NO_TRANS, col_scales));
  }
  double *scales;
  KM_TRY(km_fetch_doubles(&workspace, &scales, &all_scales));
  *is_converged = true;
  for (int64_t i = 0; i < n; i++) {
    *is_converged &= fabs(scales[n + i] / scales[2 * n + i] - 1) < SINKHORN_TOLERANCE;
  }
  return round_scales(scaling, scales);
}

/* *inverse = |inv(a)|, for an f64 a whose rows have norms near 1. A pivot of zero, which poor
 * scaling can cause, is replaced by epsilon. */
static KmStatus compute_inverse_magnitudes(KmScratch *scratch, KmDense *inverse, const KmDense *a) {
  KmDense factors, swaps;
  KM_TRY(km_copy_to_scratch(scratch, &factors, a, KM_NO_TRANS));
  KM_TRY(km_allocate_scratch(scratch, &swaps, 1, a->rows));
  KM_TRY(km_allocate_scratch(scratch, inverse, a->rows, a->rows));
  KM_TRY(km_run_lu(&factors, &swaps, nullptr));
  const KmDense pivots = km_make_diagonal_view(&factors);
  KM_TRY(km_run_unary_map(KM_MAP_replace, &pivots, &pivots, 0, DBL_EPSILON));
  KM_TRY(km_set_unit(inverse));
  KM_TRY(km_run_lu_solve(&factors, &swaps, KM_TRANS, inverse));
  return km_run_unary_map(KM_MAP_fabs, inverse, inverse, 0, 0);
}

/* By Bauer's theorem, the column scales that minimize the infinity-norm condition number are the
 * Perron vector of |inv(a)| |a|. Balancing norms does not find them for banded or triangular a. */
KmStatus km_refine_scaling(KmScaling *scaling, const KmDense *a, bool *is_converged) {
  KM_SCRATCH(scratch, KM_F64, km_get_device_id(a));
  KmDense scaled, inverse, perron, previous, sums;
  KM_TRY(km_allocate_scratch(&scratch, &scaled, a->rows, a->rows));
  KM_TRY(km_allocate_scratch(&scratch, &perron, 1, a->rows));
  KM_TRY(km_allocate_scratch(&scratch, &previous, 1, a->rows));
  KM_TRY(km_allocate_scratch(&scratch, &sums, 1, a->rows));
  KM_TRY(km_apply_scales(&scaled, a, &scaling->row_scales, &scaling->col_scales));
  KM_TRY(compute_inverse_magnitudes(&scratch, &inverse, &scaled));
  KM_TRY(km_run_unary_map(KM_MAP_fabs, &scaled, &scaled, 0, 0));
  KM_TRY(km_fill_dense(&perron, 1));
  /* Each iteration's largest growth factor is the condition number under the previous scales. */
  double condition[2] = {0}, first_condition = 0, growth = 1, min_value[2] = {0}, *values;
  for (int i = 0; i < MAX_PERRON_ITERATIONS; i++) {
    if (i >= MIN_PERRON_ITERATIONS) growth *= condition[0];
    if (growth > MAX_PERRON_GROWTH) break;
    KM_TRY(km_copy_dense(&previous, &perron, KM_NO_TRANS));
    KM_TRY(km_add_mat_vec(&sums, 1, &scaled, KM_NO_TRANS, &previous, 0));
    KM_TRY(km_add_mat_vec(&perron, 1, &inverse, KM_NO_TRANS, &sums, 0));
    KM_TRY(km_run_map(KM_MAP_div, &sums, KM_INPUTS({&perron}, {&previous}), 0, 0));
    KM_TRY(km_reduce_all(KM_REDUCE_norm_inf, &sums, nullptr, 0, 0, condition));
    if (i == 0) first_condition = condition[0];
  }
  KM_TRY(km_reduce_all(KM_REDUCE_min, &perron, nullptr, 0, 0, min_value));
  *is_converged = true;
  if (!isfinite(condition[0]) || !isnormal(min_value[0])) return KM_OK;
  *is_converged = first_condition < MIN_IMPROVEMENT * condition[0];
  KM_TRY(km_run_unary_map(KM_MAP_scale, &perron, &perron, 1 / min_value[0], 0));
  KM_TRY(invert_weighted_sums(&sums, &scaled, KM_NO_TRANS, &perron));
  KM_TRY(km_update_elements(KM_MAP_mul, &scaling->row_scales, &sums, KM_DIRECT));
  KM_TRY(km_update_elements(KM_MAP_mul, &scaling->col_scales, &perron, KM_DIRECT));
  KM_TRY(km_fetch_doubles(&scratch, &values, KM_REF(view_all_scales(scaling))));
  return round_scales(scaling, values);
}
