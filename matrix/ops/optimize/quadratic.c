/* The quadratic solvers, on f64 copies of their operands. */
#include <math.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/linalg/linalg.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/optimize/optimize.h"
#include "matrix/ops/reduce/reduce.h"

KmStatus km_copy_finite_operand(KmScratch *scratch, KmDense *copy, const KmStructuredOperand *a,
                                int64_t rows, int64_t cols) {
  double max_magnitude;
  KM_TRY(km_check_structured_operand(a, a, rows, cols));
  KM_TRY(km_unpack_to_scratch(scratch, copy, a, KM_NO_TRANS));
  return km_check_finite(copy, KM_NO_TRANS, &max_magnitude);
}

static KmStatus resolve_options(KmSolverOptions *options, const KmSolverOptions *user_options) {
  *options = user_options ? *user_options : (KmSolverOptions){0};
  if (options->max_cond == 0) options->max_cond = 1e4;
  if (options->least_eigenvalue == 0) options->least_eigenvalue = 1e-40;
  if (!(options->max_cond > 1)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->max_cond is %g; expected more than 1",
                   options->max_cond);
  }
  if (options->least_eigenvalue > 0) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "options->least_eigenvalue is %g; expected more than 0",
                 options->least_eigenvalue);
}

static KmStatus multiply_to_scratch(KmScratch *scratch, KmDense *product, const KmDense *a,
                                    KmTrans trans_a, const KmDense *b, KmTrans trans_b) {
  KM_TRY(km_allocate_scratch(scratch, product, km_get_op_rows(a, trans_a),
                             km_get_op_cols(b, trans_b)));
  return km_run_gemm(&(KmGemm){*product, *a, *b, trans_a, trans_b, 1, 0});
}

static KmStatus scale_rows_and_cols(const KmDense *q, const KmDense *factors) {
  KM_TRY(km_update_elements(KM_MAP_mul, q, factors, KM_PER_ROW));
  return km_update_elements(KM_MAP_mul, q, factors, KM_PER_COL);
}

static KmStatus compute_floored_inverse(const KmDense *inverse, const KmDense *q,
                                        const KmSolverOptions *options) {
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KmDense factors;
  KM_TRY(km_allocate_scratch(&scratch, &factors, 1, q->rows));
  for (int64_t i = 0; i < q->rows; i++) {
    const double diagonal = *(const double *)km_get_element_address(q, i, i);
    ((double *)factors.data)[i] =
        options->diagonal_precondition && diagonal > 0 ? 1 / sqrt(diagonal) : 1;
  }
  KM_TRY(km_copy_dense(inverse, q, KM_NO_TRANS));
  KM_TRY(scale_rows_and_cols(inverse, &factors));
  const KmStructuredOperand a = km_wrap_general(inverse);
  KM_TRY(km_limit_condition(&a, &a, options->max_cond, options->least_eigenvalue, true, nullptr));
  return scale_rows_and_cols(inverse, &factors);
}

/* Maximizes F = trace(m^T p y) - trace(p m q m^T) / 2 over m. A null p is the identity. */
typedef struct QuadraticProblem {
  KmDense m, q, y;
  const KmDense *p;
  bool tries_exact_inverse; /* before the inverse with floored eigenvalues */
} QuadraticProblem;

/* Updates m unless that lowers F, and adds the increase to *gain. That is computed from the step,
 * because near the maximum the difference of two values of F is mostly rounding error. */
static KmStatus update_solution(const QuadraticProblem *problem, const KmSolverOptions *options,
                                double *gain) {
  double max_magnitude, increase[2] = {0};
  KM_TRY(km_check_finite(&problem->q, KM_NO_TRANS, &max_magnitude));
  if (max_magnitude == 0 || km_is_empty(&problem->m)) return KM_OK;
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KmDense inverse, gradient, step, weighted;
  KM_TRY(km_allocate_scratch(&scratch, &inverse, problem->q.rows, problem->q.rows));
  inverse.name = problem->q.name;
  const KmStructuredOperand q = km_wrap_general(&problem->q), result = km_wrap_general(&inverse);
  const KmStatus status = problem->tries_exact_inverse
                              ? km_try_definite_inverse(&result, &q, KM_F64, nullptr)
                              : KM_ERR_NUMERIC;
  KM_TRY(status == KM_ERR_NUMERIC ? compute_floored_inverse(&inverse, &problem->q, options)
                                  : status);

  KM_TRY(km_copy_to_scratch(&scratch, &gradient, &problem->y, KM_NO_TRANS));
  KM_TRY(km_run_gemm(&(KmGemm){gradient, problem->m, problem->q, .alpha = -1, .beta = 1}));
  KM_TRY(multiply_to_scratch(&scratch, &step, options->from_zero ? &problem->y : &gradient,
                             KM_NO_TRANS, &inverse, KM_NO_TRANS));
  if (options->from_zero) KM_TRY(km_run_axpby(&step, -1, (KmMapInput){&problem->m}, 1));
  KM_TRY(km_run_gemm(&(KmGemm){gradient, step, problem->q, .alpha = -0.5, .beta = 1}));
  weighted = step;
  if (problem->p)
    KM_TRY(multiply_to_scratch(&scratch, &weighted, problem->p, KM_NO_TRANS, &step, KM_NO_TRANS));
  KM_TRY(km_reduce_pair(KM_REDUCE_dot, &weighted, &gradient, KM_NO_TRANS, increase));
  if (!(increase[0] >= 0)) return KM_OK;
  *gain += increase[0];
  return km_run_axpby(&problem->m, 1, (KmMapInput){&step}, 1);
}

static KmStatus store_solution(const KmStructuredOperand *m, const KmDense *result, double total,
                               double *gain) {
  KM_TRY(km_store_finite(m, result, KM_NO_TRANS));
  if (gain) *gain = total;
  return KM_OK;
}

KmStatus km_maximize_quadratic(const KmStructuredOperand *m, const KmStructuredOperand *q,
                               const KmStructuredOperand *y, const KmStructuredOperand *p,
                               const KmSolverOptions *user_options, double *gain) {
  KmSolverOptions options;
  KM_TRY(resolve_options(&options, user_options));
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KmDense weights;
  QuadraticProblem problem = {.p = p ? &weights : nullptr};
  KM_TRY(km_copy_finite_operand(&scratch, &problem.m, m, m->rows, m->cols));
  KM_TRY(km_copy_finite_operand(&scratch, &problem.q, q, m->cols, m->cols));
  KM_TRY(km_copy_finite_operand(&scratch, &problem.y, y, m->rows, m->cols));
  if (p) KM_TRY(km_copy_finite_operand(&scratch, &weights, p, m->rows, m->rows));
  double total = 0;
  KM_TRY(update_solution(&problem, &options, &total));
  return store_solution(m, &problem.m, total, gain);
}

/* Computes t and d such that t p1 t^T = I and t p2 t^T = diag(d). */
static KmStatus diagonalize_pair(KmScratch *scratch, KmDense *t, KmDense *d, const KmDense *p1,
                                 const KmDense *p2) {
  KmDense x, left_product, whitened, vectors;
  KM_TRY(km_compute_cholesky_factor(scratch, &x, KM_REF(km_wrap_general(p1))));
  KM_TRY(km_copy_dense(&x, &x, KM_TRANS));
  KM_TRY(km_run_upper_inverse(&x, false));
  KM_TRY(multiply_to_scratch(scratch, &left_product, &x, KM_TRANS, p2, KM_NO_TRANS));
  KM_TRY(multiply_to_scratch(scratch, &whitened, &left_product, KM_NO_TRANS, &x, KM_NO_TRANS));
  KM_TRY(km_compute_eigenpairs(scratch, d, &vectors, KM_REF(km_wrap_general(&whitened))));
  return multiply_to_scratch(scratch, t, &vectors, KM_NO_TRANS, &x, KM_TRANS);
}

/* Substituting m = t^T n gives an independent problem for each row of n. */
KmStatus km_maximize_double_quadratic(const KmStructuredOperand *m, const KmStructuredOperand *g,
                                      const KmStructuredOperand p[2],
                                      const KmStructuredOperand q[2],
                                      const KmSolverOptions *user_options, double *gain) {
  KmSolverOptions options;
  KM_TRY(resolve_options(&options, user_options));
  KM_SCRATCH(scratch, KM_F64, KM_HOST);
  KM_SCRATCH(basis_scratch, KM_F64, KM_HOST);
  KmDense start, linear, ps[2], qs[2], t, d, left_product, n, y, sum;
  KM_TRY(km_copy_finite_operand(&scratch, &start, m, m->rows, m->cols));
  KM_TRY(km_copy_finite_operand(&scratch, &linear, g, m->rows, m->cols));
  for (int i = 0; i < 2; i++) {
    KM_TRY(km_copy_finite_operand(&scratch, &ps[i], &p[i], m->rows, m->rows));
    KM_TRY(km_copy_finite_operand(&scratch, &qs[i], &q[i], m->cols, m->cols));
  }
  if (km_is_empty(&start)) return store_solution(m, &start, 0, gain);
  KM_TRY(diagonalize_pair(&basis_scratch, &t, &d, &ps[0], &ps[1]));
  KM_TRY(multiply_to_scratch(&scratch, &left_product, &ps[0], KM_NO_TRANS, &start, KM_NO_TRANS));
  KM_TRY(multiply_to_scratch(&scratch, &n, &t, KM_NO_TRANS, &left_product, KM_NO_TRANS));
  KM_TRY(multiply_to_scratch(&scratch, &y, &t, KM_NO_TRANS, &linear, KM_NO_TRANS));
  KM_TRY(km_allocate_scratch(&scratch, &sum, m->cols, m->cols));
  double total = 0;
  for (int64_t r = 0; r < m->rows; r++) {
    const double weight = ((const double *)d.data)[r];
    KM_TRY(km_run_map(KM_MAP_axpby, &sum, KM_INPUTS({&qs[1]}, {&qs[0]}), weight, 1));
    const QuadraticProblem row = {km_make_submatrix(&n, r, 1, 0, n.cols), sum,
                                  km_make_submatrix(&y, r, 1, 0, n.cols),
                                  .tries_exact_inverse = true};
    KM_TRY(update_solution(&row, &options, &total));
  }
  KM_TRY(km_run_gemm(&(KmGemm){start, t, n, KM_TRANS, KM_NO_TRANS, 1, 0}));
  return store_solution(m, &start, total, gain);
}
