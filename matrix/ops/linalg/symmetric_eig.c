/* The symmetric eigenproblem, and functions of a matrix through its eigenvalues. */
#include <math.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/condition.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/map.h"

/* A semidefinite matrix may have eigenvalues down to -this times the largest. */
constexpr double DEFAULT_TOLERANCE = 0.001;
/* How much larger the rounding error of the eigensolver can be than that of a factorization. */
constexpr double EIGENVALUE_ERROR_FACTOR = 4;

/* LAPACK and cuSOLVER sort in ascending order, so they are given -a. */
KmStatus km_compute_eigenpairs(KmScratch *scratch, KmDense *values, KmDense *vectors,
                               const KmStructuredOperand *a) {
  KmDense w;
  double scale;
  KM_TRY(km_allocate_scratch(scratch, &w, a->rows, a->rows));
  KM_TRY(km_allocate_scratch(scratch, values, 1, a->rows));
  KmTriangleCopyArgs load = {
      w,  a->stored, KM_TRIANGLE_UPPER, km_get_triangle_layout(a, KM_TRIANGLE_LOWER), a->rows,
      -1, 0};
  KM_TRY(km_copy_triangle(load));
  w.name = values->name = a->stored.name;
  const KmStatus status = km_normalize_range(&w, KM_TRANS, &scale);
  if (status == KM_ERR_NUMERIC) {
    /* Reloads without negation, so that the message shows the caller's value. */
    load.alpha = 1;
    KM_TRY(km_copy_triangle(load));
    KM_TRY(km_check_finite(&w, KM_TRANS, &(double){0}));
  }
  KM_TRY(status);
  KM_TRY(km_run_symmetric_eig(&w, values, vectors));
  if (vectors) *vectors = w;
  KM_TRY(km_run_unary_map(KM_MAP_scale, values, values, -1, 0));
  return scale == 1 ? KM_OK : km_store_unscaled(values, values, scale);
}

/* Fetches the descending eigenvalues, and sets negative ones within `tolerance` to 0. */
static KmStatus fetch_semidefinite(KmScratch *scratch, double **s, const KmDense *values,
                                   double tolerance) {
  KM_TRY(km_fetch_doubles(scratch, s, values));
  const double largest = (*s)[0], min_eigenvalue = (*s)[values->cols - 1];
  if (-min_eigenvalue > tolerance * fmax(largest, 0)) {
    return KM_FAIL(KM_ERR_NUMERIC,
                   "%s is not positive semidefinite: its eigenvalues range from %g to %g; expected "
                   "at least %g times the largest",
                   km_get_name(values), min_eigenvalue, largest, -tolerance);
  }
  for (int64_t i = 0; i < values->cols; i++) (*s)[i] = (*s)[i] > 0 ? (*s)[i] : 0;
  return KM_OK;
}

static KmStatus decompose_symmetric(const KmStructuredOperand *a, const KmDense *s,
                                    const KmDense *p, const double *tolerance) {
  KM_TRY(km_check_structured_square(a));
  KM_TRY(km_check_vector_operand(a, s, a->rows));
  KM_TRY(km_check_optional_output(a, p, a->rows, a->rows));
  KM_TRY(km_check_outputs_disjoint(s, p, nullptr));
  if (a->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, a);
  KmDense values, vectors;
  KM_TRY(km_compute_eigenpairs(&scratch, &values, p ? &vectors : nullptr, a));
  if (tolerance) {
    double *raised;
    KM_TRY(fetch_semidefinite(&scratch, &raised, &values, *tolerance));
    const KmDense row = km_wrap_host_row(raised, a->rows);
    KM_TRY(km_transfer_dense(&values, &row, KM_NO_TRANS));
  }
  KM_TRY(km_store_unscaled(s, &values, 1));
  return p ? km_copy_dense(p, &vectors, KM_TRANS) : KM_OK;
}

KmStatus km_compute_symmetric_eig(const KmStructuredOperand *a, const KmDense *s,
                                  const KmDense *p) {
  return decompose_symmetric(a, s, p, nullptr);
}

KmStatus km_compute_semidefinite_eig(const KmStructuredOperand *a, const KmDense *s,
                                     const KmDense *p, double tolerance) {
  if (tolerance >= 0) return decompose_symmetric(a, s, p, &tolerance);
  return KM_FAIL(KM_ERR_ARGUMENT, "tolerance is %g; expected 0 or more", tolerance);
}

KmStatus km_store_from_eig(const KmStructuredOperand *dst, const KmDense *vectors, double *s) {
  KM_SCRATCH(scratch, vectors->dtype, km_get_device_id(vectors));
  const KmDense row = km_wrap_host_row(s, dst->rows);
  KmDense values, scaled, product;
  KM_TRY(km_copy_to_scratch(&scratch, &values, &row, KM_NO_TRANS));
  KM_TRY(km_allocate_scratch(&scratch, &scaled, dst->rows, dst->rows));
  KM_TRY(km_allocate_scratch(&scratch, &product, dst->rows, dst->rows));
  KM_TRY(km_add_product(&scaled, 1, (KmMapInput){vectors}, (KmMapInput){&values, KM_PER_ROW}, 0));
  KM_TRY(km_run_gemm(&(KmGemm){product, *vectors, scaled, KM_TRANS, KM_NO_TRANS, 1, 0}));
  return km_store_finite(dst, &product, KM_NO_TRANS);
}

/* Raises eigenvalues to `floor`, and returns how many were below it. */
static int64_t apply_floor(double *s, int64_t n, double floor) {
  int64_t count = 0;
  for (; count < n && s[n - 1 - count] < floor; count++) s[n - 1 - count] = floor;
  return count;
}

static KmStatus check_scalar(const char *name, double value, double lower_bound) {
  if (isfinite(value) && value > lower_bound) return KM_OK;
  if (!isfinite(value))
    return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected a finite value", name, value);
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected more than %g", name, value, lower_bound);
}

/* A negative power of a matrix whose small eigenvalues are below the eigensolver's rounding error.
 * Unless a is singular, they are the large singular values of its inverse Cholesky factor. */
static KmStatus compute_power_from_factor(const KmStructuredOperand *dst,
                                          const KmStructuredOperand *a, double power) {
  KM_SCRATCH_LIKE(scratch, a);
  KmDense factor, inverse, values, columns, vectors;
  double *singular_values;
  const KmStatus status = km_compute_cholesky_factor(&scratch, &factor, a);
  if (status == KM_ERR_NUMERIC) {
    return KM_FAIL(
        status, KM_OPERAND " is singular in %s; expected a positive definite matrix for power = %g",
        KM_STRUCTURED_OPERAND_OF(a), km_dtype_name(scratch.dtype), power);
  }
  KM_TRY(status);
  scratch.dtype = KM_F64;
  KM_TRY(km_copy_to_scratch(&scratch, &inverse, &factor, KM_TRANS));
  KM_TRY(km_run_upper_inverse(&inverse, false));
  KM_TRY(km_allocate_scratch(&scratch, &values, 1, a->rows));
  KM_TRY(km_allocate_scratch(&scratch, &columns, a->rows, a->rows));
  KM_TRY(km_compute_svd(KM_REF(km_wrap_general(&inverse)), &values, &columns, nullptr));
  KM_TRY(km_copy_to_scratch(&scratch, &vectors, &columns, KM_TRANS));
  KM_TRY(km_fetch_doubles(&scratch, &singular_values, &values));
  for (int64_t i = 0; i < a->rows; i++) singular_values[i] = pow(singular_values[i], -2 * power);
  return km_store_from_eig(dst, &vectors, singular_values);
}

KmStatus km_compute_symmetric_power(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                                    double power) {
  KM_TRY(km_check_square_pair(dst, a));
  KM_TRY(check_scalar("power", power, -INFINITY));
  if (a->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, a);
  KmDense values, vectors;
  double *s;
  KM_TRY(km_compute_eigenpairs(&scratch, &values, &vectors, a));
  KM_TRY(fetch_semidefinite(&scratch, &s, &values, DEFAULT_TOLERANCE));
  if (power < 0 &&
      !(s[0] / s[a->rows - 1] < km_get_condition_limit(values.dtype) / EIGENVALUE_ERROR_FACTOR)) {
    return compute_power_from_factor(dst, a, power);
  }
  for (int64_t i = 0; i < a->rows; i++) s[i] = pow(s[i], power);
  return km_store_from_eig(dst, &vectors, s);
}

/* Given u, original = u^T a u. If no eigenvalue is raised, dst is an exact copy of `original`. */
static KmStatus floor_in_basis(const KmStructuredOperand *dst, const KmStructuredOperand *original,
                               const KmStructuredOperand *a, const KmDense *u, double floor,
                               int64_t *count) {
  KM_SCRATCH_LIKE(scratch, a);
  KmDense values, vectors, mapped;
  double *s;
  KM_TRY(km_compute_eigenpairs(&scratch, &values, &vectors, a));
  KM_TRY(km_fetch_doubles(&scratch, &s, &values));
  const int64_t raised = apply_floor(s, a->rows, floor);
  if (raised == 0) {
    KM_TRY(km_store_triangle(dst, KM_TRIANGLE_BOTH, &original->stored, KM_TRIANGLE_PACKED));
  } else if (u) {
    KM_TRY(km_allocate_scratch(&scratch, &mapped, a->rows, a->rows));
    KM_TRY(km_run_gemm(&(KmGemm){mapped, vectors, *u, .alpha = 1}));
    KM_TRY(km_store_from_eig(dst, &mapped, s));
  } else {
    KM_TRY(km_store_from_eig(dst, &vectors, s));
  }
  if (count) *count = raised;
  return KM_OK;
}

static KmStatus store_zero_count(int64_t *count) {
  if (count) *count = 0;
  return KM_OK;
}

KmStatus km_floor_eigenvalues(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                              double floor, int64_t *count) {
  KM_TRY(km_check_square_pair(dst, a));
  KM_TRY(check_scalar("floor", floor, -INFINITY));
  return a->rows ? floor_in_basis(dst, a, a, nullptr, floor, count) : store_zero_count(count);
}

KmStatus km_floor_by_matrix(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                            const KmStructuredOperand *floor, double alpha, int64_t *count) {
  KM_TRY(km_check_square_pair(dst, a));
  KM_TRY(km_check_square_pair(floor, a));
  KM_TRY(check_scalar("alpha", alpha, 0));
  if (a->rows == 0) return store_zero_count(count);
  KM_SCRATCH_LIKE(scratch, a);
  KmDense u, l, half_whitened, whitened;
  double max_magnitude;
  KM_TRY(km_compute_cholesky_factor(&scratch, &l, floor));
  KM_TRY(km_copy_to_scratch(&scratch, &u, &l, KM_TRANS));
  KM_TRY(km_unpack_to_scratch(&scratch, &half_whitened, a, KM_NO_TRANS));
  KM_TRY(km_check_finite(&half_whitened, KM_TRANS, &max_magnitude));
  KM_TRY(km_run_triangular_solve(&l, KM_NO_TRANS, &half_whitened, false));
  KM_TRY(km_copy_to_scratch(&scratch, &whitened, &half_whitened, KM_TRANS));
  KM_TRY(km_run_triangular_solve(&l, KM_NO_TRANS, &whitened, false));
  const KmStructuredOperand relative = km_wrap_general(&whitened);
  return floor_in_basis(dst, a, &relative, &u, alpha, count);
}

KmStatus km_limit_condition(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                            double max_cond, double min_eigenvalue, bool invert, int64_t *count) {
  KM_TRY(km_check_square_pair(dst, a));
  KM_TRY(check_scalar("max_cond", max_cond, 1));
  if (a->rows == 0) return store_zero_count(count);
  KM_SCRATCH_LIKE(scratch, a);
  KmDense values, vectors;
  double *s;
  KM_TRY(km_compute_eigenpairs(&scratch, &values, &vectors, a));
  KM_TRY(fetch_semidefinite(&scratch, &s, &values, DEFAULT_TOLERANCE));
  const int64_t raised = apply_floor(s, a->rows, fmax(s[0] / max_cond, min_eigenvalue));
  for (int64_t i = 0; invert && i < a->rows; i++) s[i] = 1 / s[i];
  KM_TRY(km_store_from_eig(dst, &vectors, s));
  if (count) *count = raised;
  return KM_OK;
}
