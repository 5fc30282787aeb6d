/* Quadratic problems, conjugate gradients and L-BFGS, for the host types. They accept f32 and f64
 * operands and compute in f64. A failure changes nothing. `options` may be NULL, and a field that
 * is 0 takes its default. */
#ifndef KMAT_OPTIMIZE_H
#define KMAT_OPTIMIZE_H

#include <kmat/packed.h>

KM_BEGIN_DECLS

/* The solvers invert a semidefinite matrix after raising its eigenvalues to
 * max(least_eigenvalue, largest / max_cond). */
typedef struct KmSolverOptions {
  double max_cond;            /* default 1e4; must exceed 1 */
  double least_eigenvalue;    /* default 1e-40 */
  bool from_zero;             /* solve for the solution, not for its change from the start */
  bool diagonal_precondition; /* first scale the matrix to a unit diagonal */
} KmSolverOptions;

/* Each moves its first operand towards the maximum of F, unless that would lower F, and sets the
 * optional gain to the increase in F. h, q, q1, q2 and p2 are semidefinite, and p1 is positive
 * definite. */

/* F = g^T x - x^T h x / 2. */
KM_MUST_USE KmStatus km_solve_quadratic_problem(KmVector *x, const KmSpMatrix *h, const KmVector *g,
                                                const KmSolverOptions *options, double *gain);
/* F = trace(m^T p y) - trace(p m q m^T) / 2. */
KM_MUST_USE KmStatus km_solve_quadratic_matrix_problem(KmMatrix *m, const KmSpMatrix *q,
                                                       const KmMatrix *y, const KmSpMatrix *p,
                                                       const KmSolverOptions *options,
                                                       double *gain);
/* F = trace(m^T g) - trace(p1 m q1 m^T) / 2 - trace(p2 m q2 m^T) / 2. The options apply only where
 * an exact inverse does not exist. */
KM_MUST_USE KmStatus km_solve_double_quadratic_matrix_problem(
    KmMatrix *m, const KmMatrix *g, const KmSpMatrix *p1, const KmSpMatrix *p2,
    const KmSpMatrix *q1, const KmSpMatrix *q2, const KmSolverOptions *options, double *gain);

typedef struct KmCgdOptions {
  int64_t max_iters; /* the default and the maximum are rows + 5 */
  double max_error;  /* stop once |a x - b| is this small */
} KmCgdOptions;

/* Conjugate gradients for a x = b, from the given x, for a positive definite a. If the residual
 * ends larger than it began, km_solve_quadratic_problem is used instead. */
KM_MUST_USE KmStatus km_linear_cgd(KmVector *x, const KmSpMatrix *a, const KmVector *b,
                                   const KmCgdOptions *options, int64_t *iterations);

/* L-BFGS with a loop that the caller writes: get the proposed point, evaluate the objective there,
 * and do a step, until the objective stops improving. */
typedef struct KmLbfgs KmLbfgs;

typedef struct KmLbfgsOptions {
  bool maximize;
  int m; /* the number of stored pairs; default 10 */
  /* The first positive field determines the first step: its length, the improvement that it should
   * give, or the factor on the gradient (default 1). */
  double first_step_length, first_step_impr, first_step_learning_rate;
  double c1, c2;             /* Wolfe constants, c1 < c2 < 1; defaults 1e-4 and 0.9 */
  double d;                  /* the line search's initial step factor, above 1; default 2 */
  int max_line_search_iters; /* default 25 */
  int avg_step_length;       /* steps in km_lbfgs_recent_step_length; default 4 */
} KmLbfgsOptions;

/* Starts at x. Proposed points are exact in x's dtype. */
KM_MUST_USE KmStatus km_lbfgs_new(KmLbfgs **lbfgs, const KmVector *x,
                                  const KmLbfgsOptions *options);
void km_lbfgs_free(KmLbfgs *lbfgs);
/* x = the point at which to evaluate next. */
KmStatus km_lbfgs_get_proposed_value(const KmLbfgs *lbfgs, KmVector *x);
/* Takes the value and the gradient at the proposed point. If they are not finite the step is
 * shortened; at the start that is an error. The optional `hessian` is a diagonal approximation,
 * negative when maximizing, which is used from then on. */
KmStatus km_lbfgs_do_step(KmLbfgs *lbfgs, double value, const KmVector *gradient,
                          const KmVector *hessian);
/* x = the best point so far, and optionally its value. */
KmStatus km_lbfgs_get_value(const KmLbfgs *lbfgs, KmVector *x, double *value);
/* The mean length of the latest steps: inf before the first, and 0 after two that did not move. */
double km_lbfgs_recent_step_length(const KmLbfgs *lbfgs);

KM_END_DECLS
#endif
