/* The front end of the solvers in <kmat/optimize.h>. Each function validates its arguments. */
#ifndef KM_MATRIX_OPS_OPTIMIZE_OPTIMIZE_H
#define KM_MATRIX_OPS_OPTIMIZE_OPTIMIZE_H

#include <kmat/optimize.h>

#include "matrix/ops/packed/operand.h"

/* *copy = a, which must be finite and have shape rows x cols. */
KmStatus km_copy_finite_operand(KmScratch *scratch, KmDense *copy, const KmStructuredOperand *a,
                                int64_t rows, int64_t cols);
/* km_solve_quadratic_matrix_problem. A null p is the identity. */
KmStatus km_maximize_quadratic(const KmStructuredOperand *m, const KmStructuredOperand *q,
                               const KmStructuredOperand *y, const KmStructuredOperand *p,
                               const KmSolverOptions *user_options, double *gain);
KmStatus km_maximize_double_quadratic(const KmStructuredOperand *m, const KmStructuredOperand *g,
                                      const KmStructuredOperand p[2],
                                      const KmStructuredOperand q[2],
                                      const KmSolverOptions *user_options, double *gain);

KmStatus km_solve_by_cgd(const KmStructuredOperand *x, const KmStructuredOperand *a,
                         const KmStructuredOperand *b, const KmCgdOptions *user_options,
                         int64_t *iterations);

KmStatus km_advance_optimizer(KmLbfgs *lbfgs, double value, const KmDense *gradient,
                              const KmDense *hessian);
KmStatus km_create_optimizer(KmLbfgs **result, const KmDense *x,
                             const KmLbfgsOptions *user_options);
/* x = the best point so far if is_best, or else the proposed point. */
KmStatus km_get_optimizer_point(const KmLbfgs *lbfgs, const KmDense *x, bool is_best,
                                double *value);
KmStatus km_get_mean_step_length(const KmLbfgs *lbfgs, double *mean);

#endif
