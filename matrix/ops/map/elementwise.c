#include "matrix/ops/map/elementwise.h"

#include <math.h>

#include "base/half.h"
#include "matrix/ops/map/widen.h"

KmStatus km_apply_pow(const KmDense *dst, const KmDense *src, double power) {
  KM_TRY(km_reject_complex(dst));
  const KmMapOp op = power == 1      ? KM_MAP_scale
                     : power == 2    ? KM_MAP_square
                     : power == -1   ? KM_MAP_invert
                     : power == 0.5  ? KM_MAP_pow_half
                     : power == -0.5 ? KM_MAP_pow_minus_half
                                     : KM_MAP_pow;
  const double negative_factor = power != trunc(power)           ? NAN
                                 : power / 2 != trunc(power / 2) ? -1
                                                                 : 1;
  return km_run_unary_map(op, dst, src, power, negative_factor);
}

KmStatus km_apply_pow_abs(const KmDense *dst, const KmDense *src, double power, bool include_sign) {
  return km_run_unary_map(KM_MAP_pow_abs, dst, src, power, include_sign ? -1 : 1);
}

KmStatus km_apply_exp_limited(const KmDense *dst, const KmDense *src, double low, double high) {
  if (!(low <= high)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "low is %g; expected at most high, which is %g", low, high);
  }
  return km_run_unary_map(KM_MAP_exp_limited, dst, src, low, high);
}

KmStatus km_ensure_nonzero(const KmDense *dst, const KmDense *src, double eps) {
  const double stored_eps = km_is_storage_only(dst->dtype) ? km_round_to_half(eps, dst->dtype)
                            : dst->dtype == KM_F32         ? (float)eps
                                                           : eps;
  if (!(stored_eps > 0)) {
    return KM_FAIL(KM_ERR_ARGUMENT, "eps is %g; expected a value that is above 0 as %s", eps,
                   km_dtype_name(dst->dtype));
  }
  return km_run_unary_map(KM_MAP_ensure_nonzero, dst, src, eps, 0);
}

KmStatus km_add_outer_product_plus_minus(const KmDense *plus, const KmDense *minus, double alpha,
                                         const KmDense *a, const KmDense *b) {
  const KmMapInput rows = {a, KM_PER_ROW, .converts = true},
                   cols = {b, KM_PER_COL, .converts = true};
  const KmMapInput minus_inputs[] = {rows, cols, {minus}};
  KM_TRY(km_check_real_map(KM_MAP_add_negative, minus, minus_inputs));
  KM_TRY(km_check_any_real_operand(plus));
  KM_TRY(km_check_disjoint_or_alias(plus, minus));
  KM_TRY(km_run_map(KM_MAP_add_positive, plus, KM_INPUTS(rows, cols, {plus}), alpha, 0));
  return km_run_map(KM_MAP_add_negative, minus, minus_inputs, alpha, 0);
}

typedef struct L1Step {
  KmDense w, grad;
  double l1, lr;
} L1Step;

static KmStatus run_l1_step(const void *args) {
  const L1Step *step = args;
  return km_run_map(KM_MAP_regularize_l1, &step->w, KM_INPUTS({&step->w}, {&step->grad}), step->l1,
                    step->lr);
}

KmStatus km_regularize_l1(const KmDense *w, const KmDense *grad, double l1, double lr) {
  const KmMapInput in[] = {{w}, {grad}};
  KM_TRY(km_check_real_map(KM_MAP_regularize_l1, w, in));
  KM_TRY(km_check_disjoint(w, grad));
  L1Step step = {*w, *grad, l1, lr};
  return km_submit_widened(run_l1_step, &step, (KmWidenedOperand){&step.w, KM_UPDATES},
                           (KmWidenedOperand){&step.grad, KM_UPDATES});
}
