#include "matrix/ops/reduce/compare.h"

#include <math.h>

#include "matrix/ops/reduce/reduce.h"
#include "matrix/ops/reduce/submit.h"

KmStatus km_compare_shapes(const KmDense *a, const KmDense *b, bool *result) {
  KM_TRY(km_check_operand(a, KM_REAL_DTYPES | KM_COMPLEX_DTYPES));
  KM_TRY(km_check_operand(b, KM_REAL_DTYPES | KM_COMPLEX_DTYPES));
  *result = a->rows == b->rows && a->cols == b->cols;
  return KM_OK;
}

/* Treats the components of complex operands as real elements. */
static KmStatus reduce_components(KmReduceOp op, const KmDense *a, const KmDense *b, double p,
                                  double values[2]) {
  KM_TRY(km_check_same_dtype(a, b));
  if (!km_is_complex(a->dtype)) return km_reduce_all(op, a, b, p, 0, values);
  return km_reduce_all(op, KM_REF(km_make_real_view(a)), KM_REF(km_make_real_view(b)), p, 0,
                       values);
}

KmStatus km_is_equal(const KmDense *a, const KmDense *b, bool *result) {
  bool has_same_shape;
  KM_TRY(km_compare_shapes(a, b, &has_same_shape));
  if (!has_same_shape) return KM_OK;
  double unequal_count[2];
  KM_TRY(reduce_components(KM_REDUCE_count_unequal, a, b, 0, unequal_count));
  *result = unequal_count[0] == 0;
  return KM_OK;
}

KmStatus km_is_approx_equal(const KmDense *a, const KmDense *b, double tol, bool *result) {
  if (!(tol >= 0)) return KM_FAIL(KM_ERR_ARGUMENT, "tol is %g; expected 0 or more", tol);
  bool has_same_shape;
  KM_TRY(km_compare_shapes(a, b, &has_same_shape));
  if (!has_same_shape) return KM_OK;
  double squares[2];
  KM_TRY(reduce_components(KM_REDUCE_distance, a, b, tol, squares));
  if (!isfinite(squares[0])) return KM_OK;
  /* The square of a nonzero difference may have underflowed. */
  if (squares[0] == 0 && tol == 0) return km_is_equal(a, b, result);
  *result = squares[0] == 0 || sqrt(squares[0]) <= tol * sqrt(squares[1]);
  return KM_OK;
}

KmStatus km_is_zero(const KmDense *m, double cutoff, bool *result) {
  double max_abs[2];
  KM_TRY(km_compute_real_norm(m, INFINITY, max_abs));
  *result = max_abs[0] <= cutoff;
  return KM_OK;
}

/* `op` has KM_B_IDENTITY. */
static KmStatus reduce_with_identity(KmReduceOp op, const KmDense *m, double values[2]) {
  KM_TRY(km_check_any_real_operand(m));
  KmReduction reduction;
  km_init_reduction(&reduction, op, KM_AXIS_ALL, m, nullptr);
  reduction.args.identity_b = !km_is_empty(m);
  reduction.args.scalars = values;
  return km_submit_widened_reduction(&reduction);
}

KmStatus km_is_unit(const KmDense *m, double cutoff, bool *result) {
  double max_error[2];
  KM_TRY(reduce_with_identity(KM_REDUCE_identity_error, m, max_error));
  *result = max_error[0] <= cutoff;
  return KM_OK;
}

KmStatus km_is_diagonal(const KmDense *m, double cutoff, bool *result) {
  double off_and_on_diagonal[2];
  KM_TRY(reduce_with_identity(KM_REDUCE_split_by_diagonal, m, off_and_on_diagonal));
  *result = off_and_on_diagonal[0] <= cutoff * off_and_on_diagonal[1];
  return KM_OK;
}

KmStatus km_is_symmetric(const KmDense *m, double cutoff, bool *result) {
  KM_TRY(km_check_any_real_operand(m));
  if (m->rows != m->cols) return KM_OK;
  const KmDense diagonal = km_make_diagonal_view(m);
  double diff_and_sum[2], diagonal_sum[2];
  KM_TRY(km_reduce_pair(KM_REDUCE_abs_diff_and_sum, m, m, KM_TRANS, diff_and_sum));
  KM_TRY(km_compute_real_norm(&diagonal, 1, diagonal_sum));
  *result = diff_and_sum[0] / 2 <= cutoff * (diff_and_sum[1] / 2 + diagonal_sum[0]);
  return KM_OK;
}
