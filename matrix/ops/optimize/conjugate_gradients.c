/* Conjugate gradients, on f64 copies of the operands. */
#include <math.h>

#include "matrix/ops/linalg/condition.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/optimize/optimize.h"
#include "matrix/ops/packed/packed.h"
#include "matrix/ops/reduce/reduce.h"

/* r = b - a x, and its squared norm. */
static KmStatus compute_residual(const KmDense *r, const KmStructuredOperand *a, const KmDense *x,
                                 const KmDense *b, double squared[2]) {
  KM_TRY(km_copy_dense(r, b, KM_NO_TRANS));
  KM_TRY(km_add_packed_vec(r, -1, a, KM_NO_TRANS, x, 1));
  return km_compute_dot(r, r, squared);
}

/* The rounding error of p^T a p. A smaller value shows that a, scaled to a unit diagonal, is
 * singular or indefinite. */
static double compute_min_curvature(const KmStructuredOperand *a, const KmDense *p) {
  const double *packed = a->stored.data, *direction = p->data;
  double sum = 0;
  for (int64_t i = 0; i < a->rows; i++) {
    sum += fabs(packed[km_get_packed_index(i, i)]) * direction[i] * direction[i];
  }
  return sum / km_get_condition_limit(KM_F64);
}

/* Sets *has_diverged if the residual norm has grown. */
static KmStatus run_iterations(const KmDense *x, const KmStructuredOperand *a, const KmDense *b,
                               KmCgdOptions options, int64_t *iteration_count, bool *has_diverged) {
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KmDense r, p, ap;
  double initial_square[2] = {0}, square[2] = {0}, b_square[2] = {0}, curvature[2] = {0};
  KM_TRY(km_allocate_scratch(&scratch, &r, 1, x->cols));
  KM_TRY(km_allocate_scratch(&scratch, &ap, 1, x->cols));
  KM_TRY(compute_residual(&r, a, x, b, initial_square));
  KM_TRY(km_copy_to_scratch(&scratch, &p, &r, KM_NO_TRANS));
  KM_TRY(km_compute_dot(b, b, b_square));
  const double target_square =
      fmax(options.max_error * options.max_error, DBL_EPSILON * DBL_EPSILON * b_square[0]);
  double recomputed_square = square[0] = initial_square[0];
  for (*iteration_count = 0; *iteration_count < options.max_iters && square[0] > target_square;
       ++*iteration_count) {
    const double previous_square = square[0];
    KM_TRY(km_add_packed_vec(&ap, 1, a, KM_NO_TRANS, &p, 0));
    KM_TRY(km_compute_dot(&p, &ap, curvature));
    const double min_curvature = compute_min_curvature(a, &p);
    if (!(curvature[0] > min_curvature)) {
      /* A consistent singular system reaches this point after it has converged. */
      if (square[0] <= DBL_EPSILON * b_square[0]) break;
      return KM_FAIL(KM_ERR_NUMERIC,
                     "a is not positive definite: iteration %" PRId64
                     " has curvature %g; expected more than %g",
                     *iteration_count + 1, curvature[0], min_curvature);
    }
    KM_TRY(km_run_axpby(x, previous_square / curvature[0], (KmMapInput){&p}, 1));
    KM_TRY(km_run_axpby(&r, -previous_square / curvature[0], (KmMapInput){&ap}, 1));
    KM_TRY(km_compute_dot(&r, &r, square));
    /* The updated residual drifts from the true residual as its norm changes. */
    if (square[0] < 1e-4 * recomputed_square || square[0] > 1e4 * recomputed_square) {
      KM_TRY(compute_residual(&r, a, x, b, square));
      recomputed_square = square[0];
    }
    KM_TRY(km_run_axpby(&p, 1, (KmMapInput){&r}, square[0] / previous_square));
  }
  *has_diverged = !(square[0] <= initial_square[0] + 1e-10 * b_square[0]);
  return KM_OK;
}

KmStatus km_solve_by_cgd(const KmStructuredOperand *x, const KmStructuredOperand *a,
                         const KmStructuredOperand *b, const KmCgdOptions *user_options,
                         int64_t *iterations) {
  KmCgdOptions options = user_options ? *user_options : (KmCgdOptions){0};
  if (options.max_iters < 0) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->max_iters is %" PRId64 "; expected 0 or more",
                   options.max_iters);
  }
  if (!(options.max_error >= 0)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->max_error is %g; expected 0 or more",
                   options.max_error);
  }
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KmDense solution, right_side;
  KmStructuredOperand a_f64 = *a;
  KM_TRY(km_copy_finite_operand(&scratch, &solution, x, 1, x->cols));
  KM_TRY(km_copy_finite_operand(&scratch, &right_side, b, 1, x->cols));
  KM_TRY(km_check_structured_operand(x, a, x->cols, x->cols));
  KM_TRY(km_copy_finite_operand(&scratch, &a_f64.stored, KM_REF(km_wrap_general(&a->stored)), 1,
                                a->stored.cols));
  options.max_iters = km_min(options.max_iters ? options.max_iters : INT64_MAX, a->rows + 5);
  int64_t iteration_count = 0;
  bool has_diverged = false;
  KM_TRY(run_iterations(&solution, &a_f64, &right_side, options, &iteration_count, &has_diverged));
  KM_TRY(has_diverged ? km_maximize_quadratic(x, a, b, nullptr, nullptr, nullptr)
                      : km_store_finite(x, &solution, KM_NO_TRANS));
  if (iterations) *iterations = iteration_count;
  return KM_OK;
}
