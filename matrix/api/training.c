/* The functions of <kmat/training.h>. */
#include <kmat/training.h>

#include "matrix/api/segments_operands.h"
#include "matrix/ops/nn/training/training.h"

KmStatus km_matrix_compute_ctc_loss(KmVector *losses, KmMatrix *logits_deriv,
                                    const KmMatrix *logits, const KmSegments *logit_segments,
                                    const KmArray *labels, const KmSegments *label_segments,
                                    const KmCtcOptions *options) {
  KmCtcArgs args = {*AS_DENSE(losses),
                    *AS_DENSE(logits_deriv),
                    *AS_DENSE(logits),
                    *AS_DENSE(labels),
                    from_segments(logit_segments, "logit_segments"),
                    from_segments(label_segments, "label_segments"),
                    options ? *options : (KmCtcOptions){0}};
  return KM_RUN(km_run_ctc_loss(&args));
}

static KmDenseOptimizer from_optimizer(const KmOptimizer *optimizer) {
  if (!optimizer) return (KmDenseOptimizer){from_matrix(nullptr, "optimizer")};
  return (KmDenseOptimizer){from_resizable_matrix(&optimizer->state, "optimizer->state"),
                            from_resizable_vector(&optimizer->scalars, "optimizer->scalars"),
                            from_resizable_vector(&optimizer->workspace, "optimizer"),
                            from_resizable_vector(&optimizer->configuration, "optimizer")};
}

static void store_optimizer(KmOptimizer *optimizer, const KmDenseOptimizer *dense) {
  if (!optimizer) return;
  *optimizer = (KmOptimizer){to_matrix(&dense->state), to_vector(&dense->scalars),
                             to_vector(&dense->workspace), to_vector(&dense->configuration)};
}

static KmParameterView get_parameter_view(const void *parameters, int64_t index) {
  const KmModelParameter *parameter = (const KmModelParameter *)parameters + index;
  return (KmParameterView){from_matrix(&parameter->value, "value"),
                           from_matrix(&parameter->gradient, "gradient"),
                           parameter->learning_rate_factor, parameter->skips_weight_decay};
}

KmStatus km_optimizer_initialize(KmOptimizer *optimizer, const KmModelParameter *parameters,
                                 int64_t count, const KmOptimizerOptions *options) {
  KmDenseOptimizer updated = from_optimizer(optimizer);
  const KmParameterList list = {parameters, count, get_parameter_view};
  KM_TRY(KM_RUN(km_initialize_optimizer(&updated, &list, options, km_host_get_default_device)));
  store_optimizer(optimizer, &updated);
  return KM_OK;
}

KmStatus km_optimizer_set_learning_rate(KmOptimizer *optimizer, double learning_rate) {
  const KmDenseOptimizer dense = from_optimizer(optimizer);
  return KM_RUN(km_set_optimizer_learning_rate(&dense, learning_rate));
}

KmStatus km_optimizer_update_parameters(KmOptimizer *optimizer) {
  const KmDenseOptimizer dense = from_optimizer(optimizer);
  return KM_RUN(km_run_optimizer_step(&dense));
}

void km_optimizer_free(KmOptimizer *optimizer) {
  KmDenseOptimizer updated = from_optimizer(optimizer);
  km_free_optimizer(&updated);
  store_optimizer(optimizer, &updated);
}
