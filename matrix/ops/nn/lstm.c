#include "matrix/ops/nn/lstm.h"

#include "matrix/core/operation.h"

static bool is_given(const KmDense *d) { return d->memory.role != KM_NULL; }

static KmStatus check_operand(const KmDense *d, const KmDense *params, KmDtype dtype, int64_t rows,
                              int64_t cols) {
  KM_TRY(km_check_real_operand(d));
  if (d->dtype != dtype) {
    km_describe_invalid_operand(d, KM_DTYPE_BIT(dtype));
    return KM_ERR_DTYPE;
  }
  KM_TRY(km_check_same_device(params, d));
  return km_check_shape(d, rows, cols);
}

static KmStatus check_cell(const KmDense *params, const KmDense *input) {
  KM_TRY(check_operand(params, params, params->dtype, 3, params->cols));
  const int64_t gate_cols = 5 * params->cols;
  return check_operand(input, params, params->dtype, input->rows,
                       input->cols == gate_cols + 3 ? gate_cols + 3 : gate_cols);
}

KmStatus km_run_lstm(const KmLstmArgs *args) {
  const KmDense *params = &args->matrix, *output = &args->output;
  KM_TRY(check_cell(params, &args->input));
  KM_TRY(check_operand(output, params, params->dtype, args->input.rows, 2 * params->cols));
  KM_TRY(km_check_disjoint(output, params));
  KM_TRY(km_check_disjoint(output, &args->input));
  return km_is_empty(output)
             ? KM_OK
             : KM_SUBMIT(lstm, km_get_device_id(params), args, {output, KM_WRITES_ALL},
                         {params, KM_READS}, {&args->input, KM_READS});
}

static KmStatus check_repair(const KmLstmBackwardArgs *args) {
  const KmDense *params = &args->matrix;
  if (!is_given(&args->deriv_sum_in) && !is_given(&args->config)) return KM_OK;
  KM_TRY(check_operand(&args->deriv_sum_in, params, KM_F64, 5, params->cols));
  KM_TRY(check_operand(&args->config, params, params->dtype, 1, 10));
  if (args->count_in >= 0) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "count_in is %g; expected a value >= 0", args->count_in);
}

static KmStatus check_statistics(const KmLstmBackwardArgs *args) {
  if (!is_given(&args->params_deriv) && !is_given(&args->value_sum) &&
      !is_given(&args->deriv_sum) && !is_given(&args->repair_sum)) {
    return KM_OK;
  }
  const KmDense *params = &args->matrix;
  const int64_t cell_count = params->cols;
  KM_TRY(check_operand(&args->params_deriv, params, params->dtype, 3, cell_count));
  KM_TRY(check_operand(&args->value_sum, params, KM_F64, 5, cell_count));
  KM_TRY(check_operand(&args->deriv_sum, params, KM_F64, 5, cell_count));
  return check_operand(&args->repair_sum, params, params->dtype, 5, cell_count);
}

static KmStatus check_overlaps(const KmLstmBackwardArgs *args) {
  constexpr int OUTPUT_COUNT = 5;
  constexpr int OPERAND_COUNT = 10;
  const KmDense *operands[OPERAND_COUNT] = {
      &args->input_deriv,  &args->params_deriv, &args->value_sum, &args->deriv_sum,
      &args->repair_sum,   &args->matrix,       &args->input,     &args->output_deriv,
      &args->deriv_sum_in, &args->config};
  for (int i = 0; i < OUTPUT_COUNT; i++) {
    for (int j = i + 1; is_given(operands[i]) && j < OPERAND_COUNT; j++) {
      const bool may_alias = operands[i] == &args->deriv_sum && operands[j] == &args->deriv_sum_in;
      if (!may_alias || !km_views_alias(operands[i], operands[j]))
        KM_TRY(km_check_disjoint(operands[i], operands[j]));
    }
  }
  return KM_OK;
}

KmStatus km_run_lstm_backward(const KmLstmBackwardArgs *args) {
  const KmDense *params = &args->matrix, *input = &args->input;
  KM_TRY(check_cell(params, input));
  KM_TRY(check_operand(&args->output_deriv, params, params->dtype, input->rows, 2 * params->cols));
  if (is_given(&args->input_deriv)) {
    KM_TRY(check_operand(&args->input_deriv, params, params->dtype, input->rows, input->cols));
  }
  KM_TRY(check_repair(args));
  KM_TRY(check_statistics(args));
  KM_TRY(check_overlaps(args));
  if (km_is_empty(params) || (!args->input_deriv.data && !args->params_deriv.data)) return KM_OK;
  return KM_SUBMIT(lstm_backward, km_get_device_id(params), args, {&args->input_deriv, KM_UPDATES},
                   {&args->params_deriv, KM_WRITES_ALL}, {&args->value_sum, KM_UPDATES},
                   {&args->deriv_sum, KM_UPDATES}, {&args->repair_sum, KM_WRITES_ALL},
                   {params, KM_READS}, {input, KM_READS}, {&args->output_deriv, KM_READS},
                   {&args->deriv_sum_in, KM_READS}, {&args->config, KM_READS});
}
