/* The eigenproblem of a real square matrix, and its powers. */
#include <complex.h>
#include <math.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/linalg/lu.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/compare.h"
#include "matrix/ops/reduce/reduce.h"

/* `values` receives two rows, real and imaginary. The members of a conjugate pair are adjacent and
 * have the same real part, so the stable sort keeps them adjacent. */
static KmStatus compute_sorted_eigenpairs(KmScratch *scratch, KmDense *values, KmDense *vectors,
                                          const KmDense *a) {
  KmDense w;
  double scale, *components;
  KM_TRY(km_copy_to_scratch(scratch, &w, a, KM_TRANS));
  KM_TRY(km_normalize_range(&w, KM_TRANS, &scale));
  KM_TRY(km_allocate_scratch(scratch, values, 2, a->rows));
  if (vectors) KM_TRY(km_allocate_scratch(scratch, vectors, a->rows, a->rows));
  KM_TRY(km_run_general_eig(&w, values, vectors));
  KM_TRY(km_store_unscaled(values, values, scale));
  KM_TRY(km_fetch_doubles(scratch, &components, values));
  if (vectors) KM_TRY(km_sort_rows_by_key(vectors, KM_NO_TRANS, components));
  return km_sort_rows_by_key(values, KM_TRANS, components);
}

KmStatus km_compute_general_eig(const KmDense *a, const KmDense *p, const KmDense *re,
                                const KmDense *im) {
  const KmStructuredOperand square = km_wrap_general(a);
  KM_TRY(km_check_structured_square(&square));
  KM_TRY(km_check_optional_output(&square, p, a->rows, a->rows));
  KM_TRY(km_check_optional_output(&square, re, 1, a->rows));
  KM_TRY(km_check_optional_output(&square, im, 1, a->rows));
  KM_TRY(km_check_outputs_disjoint(p, re, im));
  if (a->rows == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, &square);
  KmDense values, vectors;
  KM_TRY(compute_sorted_eigenpairs(&scratch, &values, p ? &vectors : nullptr, a));
  const KmDense real = km_make_submatrix(&values, 0, 1, 0, a->rows);
  const KmDense imaginary = km_make_submatrix(&values, 1, 1, 0, a->rows);
  if (re) KM_TRY(km_copy_dense(re, &real, KM_NO_TRANS));
  if (im) KM_TRY(km_copy_dense(im, &imaginary, KM_NO_TRANS));
  return p ? km_copy_dense(p, &vectors, KM_TRANS) : KM_OK;
}

/* Fills the zeroed n x n `d` with the real block form of the eigenvalues' principal powers. */
static KmStatus fill_power_blocks(double *d, const double *components, int64_t n, double power) {
  for (int64_t i = 0; i < n; i++) {
    const double re = components[i], im = components[n + i];
    if (im == 0 && (re < 0 ? power != rint(power) : re == 0 && power < 0)) {
      return KM_FAIL(KM_ERR_NUMERIC,
                     "eigenvalue %" PRId64 " of a is %g, which has no real power for power = %g",
                     i + 1, re, power);
    }
    const double complex raised =
        im == 0 ? pow(re, power) : cpow(re + im * (double complex)I, power);
    d[i * n + i] = creal(raised);
    if (im != 0) d[i * n + (im > 0 ? i + 1 : i - 1)] = cimag(raised);
  }
  return KM_OK;
}

/* The error of P D inv(P) grows with the condition of P, which is infinite for a defective matrix.
 */
static KmStatus check_independent(const KmStructuredOperand *vectors) {
  double range[2];
  KM_TRY(km_compute_singular_range(vectors, range));
  const double min_ratio = 100 * sqrt(DBL_EPSILON);
  if (range[1] > min_ratio * range[0]) return KM_OK;
  return KM_FAIL(KM_ERR_NUMERIC,
                 "a is defective or nearly so: its eigenvectors have condition number %g; expected "
                 "less than %g",
                 range[0] / range[1], 1 / min_ratio);
}

/* Relative to the largest eigenvalue. */
constexpr double MIN_RELATIVE_EIGENVALUE = 1e-6;

/* Uses the faster symmetric solver if a is symmetric and its eigenvalues are safely positive. */
static KmStatus try_definite_power(const KmStructuredOperand *dst, const KmDense *a, double power,
                                   bool *is_done) {
  bool is_symmetric = false;
  KM_TRY(km_is_symmetric(a, 0, &is_symmetric));
  if (!is_symmetric) return KM_OK;
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KmDense a_f64, values, vectors;
  KM_TRY(km_copy_to_scratch(&scratch, &a_f64, a, KM_NO_TRANS));
  const KmStructuredOperand square = km_wrap_general(&a_f64);
  KM_TRY(km_compute_eigenpairs(&scratch, &values, &vectors, &square));
  double *s = values.data;
  *is_done = s[a->rows - 1] > MIN_RELATIVE_EIGENVALUE * s[0];
  if (!*is_done) return KM_OK;
  for (int64_t i = 0; i < a->rows; i++) s[i] = pow(s[i], power);
  return km_store_from_eig(dst, &vectors, s);
}

/* A zero eigenvalue is rarely computed as zero, so the eigenvalues cannot show this. */
static KmStatus check_invertible(const KmStructuredOperand *a) {
  KM_SCRATCH(scratch, KM_F64, km_get_device_id(&a->stored));
  KmLu lu;
  KM_TRY(km_factorize_lu(&scratch, &lu, a, false));
  return km_check_nonsingular(&lu);
}

KmStatus km_compute_general_power(const KmDense *dst, const KmDense *a, double power) {
  const KmStructuredOperand square = km_wrap_general(a), result = km_wrap_general(dst);
  KM_TRY(km_check_square_pair(&result, &square));
  if (!isfinite(power))
    return KM_FAIL(KM_ERR_ARGUMENT, "power is %g; expected a finite value", power);
  const int64_t n = a->rows;
  if (n == 0) return KM_OK;
  bool is_done = false;
  if (km_get_linalg_traits(a)->is_host_memory)
    KM_TRY(try_definite_power(&result, a, power, &is_done));
  if (is_done) return KM_OK;
  if (power < 0) KM_TRY(check_invertible(&square));
  KM_SCRATCH(scratch, KM_F64, km_get_device_id(a));
  KM_SCRATCH(host, KM_F64, KM_HOST);
  KmDense values, vectors, blocks, d, product;
  double *components;
  KM_TRY(compute_sorted_eigenpairs(&scratch, &values, &vectors, a));
  const KmStructuredOperand pt = km_wrap_general(&vectors);
  KM_TRY(check_independent(&pt));
  KM_TRY(km_fetch_doubles(&host, &components, &values));
  KM_TRY(km_allocate_scratch(&host, &blocks, n, n));
  KM_TRY(km_fill_dense(&blocks, 0));
  KM_TRY(fill_power_blocks(blocks.data, components, n, power));
  KM_TRY(km_copy_to_scratch(&scratch, &d, &blocks, KM_NO_TRANS));
  KM_TRY(km_allocate_scratch(&scratch, &product, n, n));
  /* P^T result^T = D^T P^T. */
  KM_TRY(km_run_gemm(&(KmGemm){product, d, vectors, KM_TRANS, KM_NO_TRANS, 1, 0}));
  KM_TRY(km_solve_system(&product, &pt, KM_NO_TRANS, &product, true));
  return km_store_finite(&result, &product, KM_TRANS);
}
