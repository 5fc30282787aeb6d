/* Cholesky factorization and the functions based on it. The factor is computed transposed, so that
 * LAPACK and cuSOLVER see a lower triangle, for which they are faster. */
#include <math.h>

#include "matrix/ops/linalg/condition.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/map/mirror.h"
#include "matrix/ops/reduce/reduce.h"

static KmStatus load_upper(const KmDense *u, const KmStructuredOperand *a) {
  return km_copy_triangle((KmTriangleCopyArgs){*u, a->stored, KM_TRIANGLE_UPPER,
                                               km_get_triangle_layout(a, KM_TRIANGLE_LOWER),
                                               a->rows, 1, 0});
}

/* A non-finite element always causes a failed pivot, so the input is scanned only after a failure.
 */
static KmStatus factorize_cholesky(KmScratch *scratch, KmDense *u, const KmStructuredOperand *a,
                                   double *inverse_norm) {
  KM_TRY(km_allocate_scratch(scratch, u, a->rows, a->rows));
  u->name = a->stored.name;
  KM_TRY(load_upper(u, a));
  int64_t pivot;
  KM_TRY(km_run_cholesky(&(KmCholeskyArgs){*u, &pivot, inverse_norm}));
  if (pivot == 0) return KM_OK;
  double max_magnitude;
  KM_TRY(load_upper(u, a));
  KM_TRY(km_check_finite(u, KM_TRANS, &max_magnitude));
  return KM_FAIL(KM_ERR_NUMERIC,
                 KM_OPERAND " is not positive definite: pivot %" PRId64 " is not positive",
                 KM_STRUCTURED_OPERAND_OF(a), pivot);
}

/* *scales = the factors that scale the rows and columns of a to a unit diagonal. That scaling is
 * nearly optimal for a positive definite matrix, and limits its 2-norm to a->rows. */
static KmStatus compute_unit_scales(KmScratch *scratch, KmDense *scales,
                                    const KmStructuredOperand *a) {
  KmDense diagonal;
  KM_TRY(km_extract_diagonal(scratch, &diagonal, a));
  KM_TRY(km_allocate_scratch(scratch, scales, 1, a->rows));
  KM_TRY(km_copy_dense(KM_REF(km_make_column_view(scales)), &diagonal, KM_NO_TRANS));
  return km_run_unary_map(KM_MAP_pow_minus_half, scales, scales, 0, 0);
}

/* An O(n) upper bound for a host matrix: with a unit diagonal, no eigenvalue is below det / e. */
static double bound_condition(const KmStructuredOperand *a, const KmDense *factor) {
  double det = 1;
  for (int64_t i = 0; i < a->rows; i++) {
    const double root = km_read_host_real(factor, i, i);
    const double diagonal = a->structure == KM_GENERAL
                                ? km_read_host_real(&a->stored, i, i)
                                : km_read_host_real(&a->stored, 0, km_get_packed_index(i, i));
    det *= root * root / diagonal;
  }
  return (double)a->rows * M_E / det;
}

/* Factorizes a and checks its condition number. *layout is the triangle of l that holds the factor,
 * which is transposed to the lower one only if the condition number must be estimated. */
static KmStatus factorize_and_check(KmScratch *scratch, KmDense *l, KmTriangleLayout *layout,
                                    const KmStructuredOperand *a) {
  double inverse_norm = INFINITY;
  KM_TRY(factorize_cholesky(scratch, l, a, &inverse_norm));
  *layout = KM_TRIANGLE_UPPER;
  const double limit = km_get_condition_limit(l->dtype);
  const double bound = km_get_linalg_traits(l)->is_host_memory
                           ? bound_condition(a, l)
                           : (double)a->rows * inverse_norm * inverse_norm;
  if (bound < limit) return KM_OK;
  KM_TRY(km_run_mirror(l, KM_MIRROR_SWAP, 0));
  *layout = KM_TRIANGLE_LOWER;
  KM_SCRATCH(workspace, l->dtype, km_get_device_id(l));
  KmDense scales;
  double condition;
  KM_TRY(compute_unit_scales(&workspace, &scales, a));
  KM_TRY(km_estimate_condition(
      &(KmConditionArgs){l, .row_scales = &scales, .norm_bound = sqrt((double)a->rows),
                         .threshold = sqrt(limit)},
      &condition));
  return km_check_condition(condition * condition, l->dtype, l);
}

KmStatus km_compute_cholesky_factor(KmScratch *scratch, KmDense *l, const KmStructuredOperand *a) {
  KmTriangleLayout layout;
  KM_TRY(factorize_and_check(scratch, l, &layout, a));
  return layout == KM_TRIANGLE_LOWER ? KM_OK : km_run_mirror(l, KM_MIRROR_SWAP, 0);
}

KmStatus km_compute_cholesky(const KmStructuredOperand *l, const KmStructuredOperand *a,
                             const KmStructuredOperand *inverse) {
  KM_TRY(km_check_square_pair(l, a));
  if (inverse) {
    KM_TRY(km_check_square_pair(inverse, a));
    KM_TRY(km_check_disjoint(&l->stored, &inverse->stored));
  }
  if (a->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, a);
  KmDense factor, x;
  KmTriangleLayout layout;
  KM_TRY(factorize_and_check(&scratch, &factor, &layout, a));
  if (inverse) {
    KM_TRY(km_copy_to_scratch(&scratch, &x, &factor,
                              layout == KM_TRIANGLE_LOWER ? KM_TRANS : KM_NO_TRANS));
    KM_TRY(km_run_upper_inverse(&x, false));
    KM_TRY(km_store_finite(inverse, &x, KM_TRANS));
  }
  return km_store_triangle(l, KM_TRIANGLE_LOWER, &factor, layout);
}

static KmStatus compute_factor_log_det(const KmDense *u, double *log_det) {
  const KmDense diagonal = km_make_diagonal_view(u);
  double values[2] = {0};
  KM_TRY(km_reduce_all(KM_REDUCE_sum_log, &diagonal, nullptr, 0, 0, values));
  *log_det = 2 * values[0];
  return KM_OK;
}

/* The upper triangle of `inverse` is that of inv(a); its lower triangle may be overwritten. The sum
 * of a(i, i) inv(a)(i, i) is the trace of the scaled inverse, which bounds its norm and usually
 * makes the estimate unnecessary. */
static KmStatus check_inverse(const KmStructuredOperand *a, const KmDense *inverse) {
  KM_SCRATCH(scratch, inverse->dtype, km_get_device_id(inverse));
  const double n = (double)a->rows, limit = km_get_condition_limit(inverse->dtype);
  KmDense diagonal, products, scales, symmetric;
  double trace[2] = {0}, condition;
  KM_TRY(km_extract_diagonal(&scratch, &diagonal, a));
  KM_TRY(km_allocate_scratch(&scratch, &products, 1, a->rows));
  const KmDense column = km_make_column_view(&products),
                inverse_diagonal = km_make_diagonal_view(inverse);
  KM_TRY(km_add_product(&column, 1, (KmMapInput){&inverse_diagonal},
                        (KmMapInput){&diagonal, .converts = true}, 0));
  KM_TRY(km_reduce_all(KM_REDUCE_sum, &products, nullptr, 0, 0, trace));
  if (n * trace[0] < limit) return KM_OK;
  if (!isfinite(trace[0])) {
    return km_report_overflow("the inverse", inverse->dtype);
  }
  KM_TRY(compute_unit_scales(&scratch, &scales, a));
  KM_TRY(km_allocate_scratch(&scratch, &symmetric, a->rows, a->rows));
  KM_TRY(km_copy_triangle((KmTriangleCopyArgs){symmetric, a->stored, KM_TRIANGLE_BOTH,
                                               km_get_triangle_layout(a, KM_TRIANGLE_LOWER),
                                               a->rows, 1, 0}));
  KM_TRY(km_run_mirror(inverse, KM_MIRROR_UPPER_TO_LOWER, 0));
  KM_TRY(km_estimate_condition(
      &(KmConditionArgs){&symmetric, inverse, .row_scales = &scales, .col_scales = &scales,
                         .norm_bound = n, .threshold = limit},
      &condition));
  return km_check_condition(condition, inverse->dtype, inverse);
}

KmStatus km_try_definite_inverse(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                                 KmDtype dtype, double *log_det) {
  KM_SCRATCH(scratch, dtype, km_get_device_id(&a->stored));
  KmDense u;
  KM_TRY(factorize_cholesky(&scratch, &u, a, nullptr));
  if (log_det) KM_TRY(compute_factor_log_det(&u, log_det));
  KM_TRY(km_run_upper_inverse(&u, true));
  KM_TRY(check_inverse(a, &u));
  if (km_dtype_size(dst->stored.dtype) < km_dtype_size(dtype)) {
    KM_TRY(km_copy_triangle(
        (KmTriangleCopyArgs){u, u, KM_TRIANGLE_BOTH, KM_TRIANGLE_UPPER, u.rows, 1, 0}));
    return km_store_finite(dst, &u, KM_NO_TRANS);
  }
  return km_store_triangle(dst, KM_TRIANGLE_BOTH, &u, KM_TRIANGLE_UPPER);
}

KmStatus km_invert_pos_def(const KmStructuredOperand *dst, const KmStructuredOperand *a) {
  KM_TRY(km_check_square_pair(dst, a));
  return a->rows ? km_try_definite_inverse(dst, a, a->stored.dtype, nullptr) : KM_OK;
}

KmStatus km_compute_pos_def_log_det(const KmStructuredOperand *a, double *log_det) {
  KM_TRY(km_check_structured_square(a));
  *log_det = 0;
  if (a->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, a);
  KmDense factor;
  KmTriangleLayout layout;
  KM_TRY(factorize_and_check(&scratch, &factor, &layout, a));
  return compute_factor_log_det(&factor, log_det);
}

KmStatus km_is_pos_def(const KmStructuredOperand *a, bool *result) {
  double log_det;
  const KmStatus status = km_compute_pos_def_log_det(a, &log_det);
  *result = status == KM_OK;
  return status == KM_ERR_NUMERIC ? KM_OK : status;
}
