/* The functions of <kmat/optimize.h>, which have no Cu counterparts. */
#include "matrix/ops/optimize/optimize.h"

#include <stdlib.h>

#include "matrix/api/packed_operands.h"

#define AS_ROW(v) KM_REF(km_wrap_general(AS_DENSE(v)))

KmStatus km_solve_quadratic_problem(KmVector *x, const KmSpMatrix *h, const KmVector *g,
                                    const KmSolverOptions *options, double *gain) {
  return KM_RUN_MUST_USE(
      km_maximize_quadratic(AS_ROW(x), AS_STRUCTURED(h), AS_ROW(g), nullptr, options, gain));
}

KmStatus km_solve_quadratic_matrix_problem(KmMatrix *m, const KmSpMatrix *q, const KmMatrix *y,
                                           const KmSpMatrix *p, const KmSolverOptions *options,
                                           double *gain) {
  return KM_RUN_MUST_USE(km_maximize_quadratic(AS_STRUCTURED(m), AS_STRUCTURED(q), AS_STRUCTURED(y),
                                               AS_STRUCTURED(p), options, gain));
}

KmStatus km_solve_double_quadratic_matrix_problem(KmMatrix *m, const KmMatrix *g,
                                                  const KmSpMatrix *p1, const KmSpMatrix *p2,
                                                  const KmSpMatrix *q1, const KmSpMatrix *q2,
                                                  const KmSolverOptions *options, double *gain) {
  const KmStructuredOperand p[] = {*AS_STRUCTURED(p1), *AS_STRUCTURED(p2)},
                            q[] = {*AS_STRUCTURED(q1), *AS_STRUCTURED(q2)};
  return KM_RUN_MUST_USE(
      km_maximize_double_quadratic(AS_STRUCTURED(m), AS_STRUCTURED(g), p, q, options, gain));
}

KmStatus km_linear_cgd(KmVector *x, const KmSpMatrix *a, const KmVector *b,
                       const KmCgdOptions *options, int64_t *iterations) {
  return KM_RUN_MUST_USE(
      km_solve_by_cgd(AS_ROW(x), AS_STRUCTURED(a), AS_ROW(b), options, iterations));
}

KmStatus km_lbfgs_new(KmLbfgs **lbfgs, const KmVector *x, const KmLbfgsOptions *options) {
  return KM_RUN_MUST_USE(km_create_optimizer(lbfgs, AS_DENSE(x), options));
}

void km_lbfgs_free(KmLbfgs *lbfgs) { free(lbfgs); }

KmStatus km_lbfgs_get_proposed_value(const KmLbfgs *lbfgs, KmVector *x) {
  return KM_RUN(km_get_optimizer_point(lbfgs, AS_DENSE(x), false, nullptr));
}

KmStatus km_lbfgs_do_step(KmLbfgs *lbfgs, double value, const KmVector *gradient,
                          const KmVector *hessian) {
  return KM_RUN(km_advance_optimizer(lbfgs, value, AS_DENSE(gradient),
                                     hessian ? AS_DENSE(hessian) : nullptr));
}

KmStatus km_lbfgs_get_value(const KmLbfgs *lbfgs, KmVector *x, double *value) {
  return KM_RUN(km_get_optimizer_point(lbfgs, AS_DENSE(x), true, value));
}

double km_lbfgs_recent_step_length(const KmLbfgs *lbfgs) {
  double mean;
  return KM_RUN_VALUE(km_get_mean_step_length(lbfgs, &mean), mean, NAN);
}
