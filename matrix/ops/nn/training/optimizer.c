/* Creates optimizers, and submits their steps. */
#include "matrix/core/operation.h"
#include "matrix/core/recording.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/nn/training/optimizer_checks.h"

/* The contents of KmOptimizer.configuration. It does not change after initialization. */
typedef struct Configuration {
  KmOptimizerStepArgs step; /* with the operands that the optimizer had then */
  int64_t parameter_count;
  KmDenseParameter parameters[]; /* first_tile counts from the first of all */
} Configuration;

static int64_t count_tiles(const KmDense *value) {
  return km_ceil_div(value->rows * value->cols, KM_OPTIMIZER_TILE_SIZE);
}

void km_free_optimizer(KmDenseOptimizer *optimizer) {
  km_free_dense(&optimizer->state);
  km_free_dense(&optimizer->scalars);
  km_free_dense(&optimizer->workspace);
  km_free_dense(&optimizer->configuration);
}

static KmStatus set_learning_rate(const KmDense *scalars, double learning_rate) {
  const KmDense element = km_make_submatrix(scalars, 0, 1, KM_OPTIMIZER_LEARNING_RATE, 1);
  return km_fill_dense(&element, learning_rate);
}

/* `step` has no operands yet. On failure, the caller frees the optimizer. */
static KmStatus create_optimizer(KmDenseOptimizer *optimizer, const KmParameterList *list,
                                 KmOptimizerStepArgs step, int device_id) {
  const size_t bytes = sizeof(Configuration) + list->count * sizeof(KmDenseParameter);
  KM_TRY(km_allocate_dense(&optimizer->configuration, 1,
                           km_ceil_div((int64_t)bytes, sizeof(double)), KM_F64, KM_HOST));
  Configuration *configuration = optimizer->configuration.data;
  configuration->parameter_count = 0;
  int64_t column_count = 0, tile_count = 0;
  bool has_master_weights = false;
  for (int64_t i = 0; i < list->count; i++) {
    const KmParameterView item = list->get_item(list->items, i);
    if (km_is_empty(&item.value)) continue;
    configuration->parameters[configuration->parameter_count++] =
        (KmDenseParameter){item.value,
                           item.gradient,
                           item.learning_rate_factor == 0 ? 1 : item.learning_rate_factor,
                           item.skips_weight_decay ? 0 : step.options.weight_decay,
                           column_count,
                           tile_count};
    column_count += km_round_up(item.value.rows * item.value.cols, 16);
    tile_count += count_tiles(&item.value);
    has_master_weights |= item.value.dtype != step.compute_dtype;
  }
  KM_TRY(km_allocate_dense(&optimizer->state, step.moment_count + has_master_weights, column_count,
                           step.compute_dtype, device_id));
  KM_TRY(km_allocate_dense(&optimizer->scalars, 1, KM_OPTIMIZER_SCALAR_COUNT, KM_F64, device_id));
  KM_TRY(km_allocate_dense(&optimizer->workspace, 1, KM_STEP_TILE_SUMS + tile_count, KM_F64,
                           device_id));
  step.state = optimizer->state, step.scalars = optimizer->scalars;
  configuration->step = step;
  KM_TRY(km_fill_dense(&optimizer->state, 0));
  KM_TRY(km_fill_dense(&optimizer->scalars, 0));
  return set_learning_rate(&optimizer->scalars, step.options.learning_rate);
}

KmStatus km_initialize_optimizer(KmDenseOptimizer *optimizer, const KmParameterList *list,
                                 const KmOptimizerOptions *options,
                                 KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_any_operand(&optimizer->state));
  KM_TRY(km_check_not_recording("initializing an optimizer"));
  KmOptimizerStepArgs step = {.options = options ? *options : (KmOptimizerOptions){0}};
  KM_TRY(km_complete_optimizer_options(&step.options));
  KmDense first_value = {0};
  KM_TRY(km_check_parameters(list, &first_value));
  step.moment_count = step.options.method == KM_ADAMW ? 2 : step.options.momentum > 0;
  step.compute_dtype = km_get_compute_dtype(first_value.dtype);
  int device_id = km_get_device_id(&first_value);
  if (km_is_empty(&first_value)) KM_TRY(get_default_device(&device_id));
  KmDenseOptimizer result = {0};
  const KmStatus status = create_optimizer(&result, list, step, device_id);
  km_free_optimizer(status == KM_OK ? optimizer : &result);
  if (status == KM_OK) *optimizer = result;
  return status;
}

/* The program may have loaded a public field from a file, which can change its storage. */
static KmStatus check_public_field(const KmDense *field, const KmDense *original) {
  KM_TRY(km_check_operand(field, KM_DTYPE_BIT(original->dtype)));
  if (!km_is_empty(field) || !km_is_empty(original))
    KM_TRY(km_check_shape(field, original->rows, original->cols));
  if (field->memory.role == KM_OWNER) return km_check_same_device(field, original);
  return KM_FAIL(KM_ERR_ARGUMENT, KM_OPERAND " is a view; expected an owner", KM_OPERAND_OF(field));
}

static KmStatus check_optimizer(const KmDenseOptimizer *optimizer) {
  KM_TRY(km_check_any_operand(&optimizer->state));
  KM_TRY(km_check_any_operand(&optimizer->configuration));
  KM_TRY(km_check_any_operand(&optimizer->workspace));
  const Configuration *configuration = optimizer->configuration.data;
  if (!configuration) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "optimizer is empty; expected one from km_optimizer_initialize");
  }
  KM_TRY(check_public_field(&optimizer->state, &configuration->step.state));
  return check_public_field(&optimizer->scalars, &configuration->step.scalars);
}

KmStatus km_set_optimizer_learning_rate(const KmDenseOptimizer *optimizer, double learning_rate) {
  KM_TRY(check_optimizer(optimizer));
  KM_TRY(km_check_optimizer_scalar("learning_rate", learning_rate));
  return set_learning_rate(&optimizer->scalars, learning_rate);
}

static KmStatus check_live_parameters(const Configuration *configuration) {
  for (int64_t i = 0; i < configuration->parameter_count; i++) {
    const KmDenseParameter *parameter = &configuration->parameters[i];
    const bool has_value = km_is_usable(&parameter->value);
    if (has_value && km_is_usable(&parameter->gradient)) continue;
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "a parameter's " KM_OPERAND
                   " has been freed or resized; expected the memory that km_optimizer_initialize "
                   "received",
                   KM_OPERAND_OF(has_value ? &parameter->gradient : &parameter->value));
  }
  return KM_OK;
}

/* `kind` is sum_gradient_squares or update_parameters. */
static KmStatus submit_batches(KmOperationKind kind, const KmOptimizerStepArgs *step,
                               const Configuration *configuration) {
  const bool is_update = kind == KM_OPERATION_update_parameters;
  for (int64_t first = 0; first < configuration->parameter_count;
       first += KM_MAX_BATCH_PARAMETERS) {
    KmParameterBatchArgs args;
    args.step = *step;
    args.first_tile = configuration->parameters[first].first_tile;
    args.tile_count = 0;
    args.parameter_count =
        (int)km_min(configuration->parameter_count - first, KM_MAX_BATCH_PARAMETERS);
    KmOperand operands[2 * KM_MAX_BATCH_PARAMETERS + 3];
    int operand_count = 0;
    operands[operand_count++] =
        (KmOperand){&args.step.workspace, is_update ? KM_READS : KM_UPDATES};
    if (is_update) {
      operands[operand_count++] = (KmOperand){&args.step.scalars, KM_READS};
      operands[operand_count++] = (KmOperand){&args.step.state, KM_UPDATES};
    }
    for (int i = 0; i < args.parameter_count; i++) {
      KmDenseParameter *parameter = &args.parameters[i];
      *parameter = configuration->parameters[first + i];
      parameter->first_tile = args.tile_count;
      args.tile_count += count_tiles(&parameter->value);
      operands[operand_count++] = (KmOperand){&parameter->gradient, KM_READS};
      if (is_update) operands[operand_count++] = (KmOperand){&parameter->value, KM_UPDATES};
    }
    KM_TRY(km_submit_operation(
        &(KmOperation){kind, km_get_device_id(&step->scalars), &args, operands, operand_count}));
  }
  return KM_OK;
}

KmStatus km_run_optimizer_step(const KmDenseOptimizer *optimizer) {
  KM_TRY(check_optimizer(optimizer));
  const Configuration *configuration = optimizer->configuration.data;
  KM_TRY(check_live_parameters(configuration));
  KmOptimizerStepArgs step = configuration->step;
  step.state = optimizer->state, step.scalars = optimizer->scalars;
  step.workspace = optimizer->workspace;
  if (step.options.max_gradient_norm > 0)
    KM_TRY(submit_batches(KM_OPERATION_sum_gradient_squares, &step, configuration));
  KM_TRY(KM_SUBMIT(begin_optimizer_step, km_get_device_id(&step.scalars), &step,
                   {&step.scalars, KM_UPDATES}, {&step.workspace, KM_UPDATES}));
  return submit_batches(KM_OPERATION_update_parameters, &step, configuration);
}
