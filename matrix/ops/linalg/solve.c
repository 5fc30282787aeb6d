/* Inverses, determinants and linear systems: of triangles directly, and otherwise through LU. */
#include <math.h>

#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/linalg/lu.h"
#include "matrix/ops/reduce/reduce.h"

static KmStatus invert_by_lu(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                             KmDtype dtype, KmLu *lu, bool needs_sign) {
  KM_SCRATCH(scratch, dtype, km_get_device_id(&a->stored));
  KM_TRY(km_factorize_lu(&scratch, lu, a, needs_sign));
  KM_TRY(km_check_nonsingular(lu));
  return km_store_lu_inverse(dst, lu);
}

KmStatus km_invert_square(const KmStructuredOperand *dst, const KmStructuredOperand *a,
                          bool uses_f64, double *log_det, double *sign) {
  KM_TRY(km_check_square_pair(dst, a));
  const KmDtype dtype = uses_f64 ? KM_F64 : a->stored.dtype;
  KmLu lu;
  lu.log_det = 0;
  lu.sign = 1;
  KmStatus status = a->rows ? KM_ERR_NUMERIC : KM_OK;
  if (a->rows && a->structure == KM_SYMMETRIC) {
    status = km_try_definite_inverse(dst, a, dtype, log_det ? &lu.log_det : nullptr);
  }
  KM_TRY(status == KM_ERR_NUMERIC ? invert_by_lu(dst, a, dtype, &lu, sign) : status);
  if (log_det) *log_det = lu.log_det;
  if (sign) *sign = lu.sign;
  return KM_OK;
}

KmStatus km_compute_log_det(const KmStructuredOperand *a, double *log_det, double *sign) {
  KM_TRY(km_check_structured_square(a));
  KM_SCRATCH_LIKE(scratch, a);
  KmLu lu;
  lu.log_det = 0;
  lu.sign = 1;
  KmStatus status = a->rows ? KM_ERR_NUMERIC : KM_OK;
  if (a->structure == KM_SYMMETRIC) status = km_compute_pos_def_log_det(a, &lu.log_det);
  KM_TRY(status == KM_ERR_NUMERIC ? km_factorize_lu(&scratch, &lu, a, sign) : status);
  *log_det = lu.log_det;
  if (sign) *sign = lu.sign;
  return KM_OK;
}

/* *w = op(t), which is finite and has no zero on its diagonal. No condition estimate is needed:
 * row and column scaling brings such a matrix arbitrarily close to the identity. */
static KmStatus unpack_nonsingular(KmScratch *scratch, KmDense *w, const KmStructuredOperand *t,
                                   KmTrans trans) {
  double max_magnitude, *pivots;
  KM_TRY(km_unpack_to_scratch(scratch, w, t, trans));
  KM_TRY(km_check_finite(w, trans, &max_magnitude));
  const KmDense diagonal = km_make_diagonal_view(w);
  KM_TRY(km_fetch_doubles(scratch, &pivots, &diagonal));
  for (int64_t i = 0; i < t->rows; i++) {
    if (pivots[i] == 0) return km_report_zero_pivot(w, i + 1);
  }
  return KM_OK;
}

KmStatus km_invert_triangular(const KmStructuredOperand *dst, const KmStructuredOperand *t,
                              bool uses_f64) {
  KM_TRY(km_check_square_pair(dst, t));
  if (t->rows == 0) return KM_OK;
  KM_SCRATCH(scratch, uses_f64 ? KM_F64 : t->stored.dtype, km_get_device_id(&t->stored));
  KmDense u;
  KM_TRY(unpack_nonsingular(&scratch, &u, t, KM_TRANS));
  KM_TRY(km_run_upper_inverse(&u, false));
  return km_store_finite(dst, &u, KM_TRANS);
}

/* Whether the system can be solved on the packed triangle. Unpacking is much slower, but is used
 * for invalid input because it reports the offending element. */
static bool can_solve_packed(const KmStructuredOperand *t, const KmDense *rows) {
  if (rows->rows > 1 || !km_get_linalg_traits(rows)->is_host_memory) return false;
  for (int64_t i = 0; i < t->rows; i++) {
    if (km_read_host_real(&t->stored, 0, km_get_packed_index(i, i)) == 0) return false;
  }
  double sum[2];
  return km_reduce_all(KM_REDUCE_sum, &t->stored, nullptr, 0, 0, sum) == KM_OK && isfinite(sum[0]);
}

KmStatus km_solve_system(const KmDense *x, const KmStructuredOperand *a, KmTrans trans,
                         const KmDense *b, bool is_per_column) {
  KM_TRY(km_check_structured_square(a));
  KM_TRY(km_check_trans(trans));
  const KmStructuredOperand right_side = km_wrap_general(b), solution = km_wrap_general(x);
  KM_TRY(km_check_factorable(&right_side));
  KM_TRY(km_check_structured_operand(a, &right_side, is_per_column ? a->rows : 1,
                                     is_per_column ? b->cols : a->rows));
  KM_TRY(km_check_structured_operand(a, &solution, b->rows, b->cols));
  if (km_is_empty(b)) return KM_OK;
  KM_SCRATCH_LIKE(scratch, a);
  const KmTrans to_rows = is_per_column ? KM_TRANS : KM_NO_TRANS;
  KmDense rows, w;
  double max_magnitude;
  KM_TRY(km_copy_to_scratch(&scratch, &rows, b, to_rows));
  KM_TRY(km_check_finite(&rows, to_rows, &max_magnitude));
  if (a->structure == KM_TRIANGULAR && can_solve_packed(a, &rows)) {
    KM_TRY(km_run_triangular_solve(&a->stored, trans, &rows, true));
  } else if (a->structure == KM_TRIANGULAR) {
    KM_TRY(unpack_nonsingular(&scratch, &w, a, KM_NO_TRANS));
    KM_TRY(km_run_triangular_solve(&w, trans, &rows, false));
  } else {
    KmLu lu;
    KM_TRY(km_factorize_lu(&scratch, &lu, a, false));
    KM_TRY(km_check_nonsingular(&lu));
    KM_TRY(km_solve_lu(&lu, trans, &rows));
  }
  return km_store_finite(&solution, &rows, to_rows);
}
