#include "matrix/ops/nn/training/optimizer_checks.h"

#include <math.h>

KmStatus km_check_optimizer_scalar(const char *name, double value) {
  if (value >= 0 && isfinite(value)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected a finite value >= 0", name, value);
}

static KmStatus complete_beta(const char *name, double *beta, double default_value) {
  *beta = *beta < 0 ? 0 : *beta == 0 ? default_value : *beta;
  if (*beta < 1) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected a value less than 1", name, *beta);
}

static KmStatus check_unused(const char *name, double value, const char *method) {
  if (value == 0) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected 0, because method is %s", name, value,
                 method);
}

static KmStatus complete_method_options(KmOptimizerOptions *options) {
  if (options->method == KM_SGD) {
    KM_TRY(check_unused("beta1", options->beta1, "KM_SGD"));
    KM_TRY(check_unused("beta2", options->beta2, "KM_SGD"));
    KM_TRY(check_unused("epsilon", options->epsilon, "KM_SGD"));
    return km_check_optimizer_scalar("momentum", options->momentum);
  }
  if (options->method != KM_ADAMW) {
    return KM_FAIL(KM_ERR_ARGUMENT, "method is %d; expected KM_SGD or KM_ADAMW",
                   (int)options->method);
  }
  KM_TRY(check_unused("momentum", options->momentum, "KM_ADAMW"));
  KM_TRY(check_unused("uses_nesterov", options->uses_nesterov, "KM_ADAMW"));
  KM_TRY(complete_beta("beta1", &options->beta1, 0.9));
  KM_TRY(complete_beta("beta2", &options->beta2, 0.999));
  if (options->epsilon == 0) options->epsilon = 1e-8;
  return km_check_optimizer_scalar("epsilon", options->epsilon);
}

KmStatus km_complete_optimizer_options(KmOptimizerOptions *options) {
  if (options->learning_rate == 0) options->learning_rate = 0.001;
  if (options->gradient_scale == 0) options->gradient_scale = 1;
  KM_TRY(km_check_optimizer_scalar("learning_rate", options->learning_rate));
  KM_TRY(km_check_optimizer_scalar("weight_decay", options->weight_decay));
  KM_TRY(km_check_optimizer_scalar("gradient_scale", options->gradient_scale));
  if (options->max_gradient_norm != INFINITY)
    KM_TRY(km_check_optimizer_scalar("max_gradient_norm", options->max_gradient_norm));
  return complete_method_options(options);
}

static KmStatus check_same_precision(const KmDense *first, const KmDense *other) {
  if (km_get_compute_dtype(first->dtype) == km_get_compute_dtype(other->dtype)) return KM_OK;
  return KM_FAIL(KM_ERR_DTYPE, "%s has dtype %s; expected %s, because the first value has dtype %s",
                 km_get_name(other), km_dtype_name(other->dtype),
                 first->dtype == KM_F64 ? "f64" : "f32, f16 or bf16", km_dtype_name(first->dtype));
}

static KmStatus check_parameter(const KmParameterView *parameter, KmDense *first_value) {
  const KmDense *value = &parameter->value, *gradient = &parameter->gradient;
  KM_TRY(km_check_any_real_operand(value));
  KM_TRY(km_check_any_real_operand(gradient));
  KM_TRY(km_check_shape(gradient, value->rows, value->cols));
  KM_TRY(km_check_optimizer_scalar("learning_rate_factor", parameter->learning_rate_factor));
  if (km_is_empty(value)) return KM_OK;
  if (km_is_empty(first_value)) *first_value = *value;
  KM_TRY(check_same_precision(first_value, value));
  KM_TRY(check_same_precision(first_value, gradient));
  KM_TRY(km_check_same_device(first_value, value));
  return km_check_same_device(value, gradient);
}

/* Each value must be disjoint from every other value and from every gradient. */
static KmStatus check_overlaps(const KmParameterList *list, int64_t index) {
  const KmDense value = list->get_item(list->items, index).value;
  for (int64_t i = 0; i < list->count; i++) {
    const KmParameterView other = list->get_item(list->items, i);
    const bool overlaps_value = i > index && km_views_overlap(&value, &other.value);
    if (!overlaps_value && !km_views_overlap(&value, &other.gradient)) continue;
    return KM_FAIL(KM_ERR_OVERLAP,
                   "parameters[%" PRId64 "].value overlaps parameters[%" PRId64
                   "].%s; expected disjoint memory",
                   index, i, overlaps_value ? "value" : "gradient");
  }
  return KM_OK;
}

KmStatus km_check_parameters(const KmParameterList *list, KmDense *first_value) {
  constexpr int MAX_PARAMETER_COUNT = 1 << 16;
  if (list->count < 0 || list->count > MAX_PARAMETER_COUNT) {
    return KM_FAIL(KM_ERR_ARGUMENT, "count is %" PRId64 "; expected a value from 0 to %d",
                   list->count, MAX_PARAMETER_COUNT);
  }
  if (!list->items && list->count) return KM_FAIL(KM_ERR_ARGUMENT, "parameters is a null pointer");
  for (int64_t i = 0; i < list->count; i++) {
    const KmParameterView parameter = list->get_item(list->items, i);
    const KmStatus status = check_parameter(&parameter, first_value);
    if (status == KM_OK) continue;
    km_add_error_context("parameters[%" PRId64 "]", i);
    return status;
  }
  for (int64_t i = 0; i < list->count; i++) KM_TRY(check_overlaps(list, i));
  return KM_OK;
}
