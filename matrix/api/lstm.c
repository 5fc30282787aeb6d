/* The functions of <kmat/lstm.h>. */
#include <kmat/lstm.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/nn/lstm.h"

KmStatus km_matrix_compute_lstm_nonlinearity(KmMatrix *output, const KmMatrix *input,
                                             const KmMatrix *params) {
  const KmLstmArgs args = {from_matrix(params, "params"), from_matrix(input, "input"),
                           from_matrix(output, "output")};
  return KM_RUN(km_run_lstm(&args));
}

KmStatus km_matrix_backprop_lstm_nonlinearity(KmMatrix *input_deriv, const KmMatrix *input,
                                              const KmMatrix *params, const KmMatrix *output_deriv,
                                              const KmMatrix *deriv_sum_in, const KmVector *config,
                                              double count_in, KmMatrix *params_deriv,
                                              KmMatrix *value_sum_out, KmMatrix *deriv_sum_out,
                                              KmMatrix *self_repair_sum_out) {
  const KmLstmBackwardArgs args = {
      .matrix = from_matrix(params, "params"),
      .input = from_matrix(input, "input"),
      .output_deriv = from_matrix(output_deriv, "output_deriv"),
      .deriv_sum_in = from_matrix(deriv_sum_in, "deriv_sum_in"),
      .config = from_vector(config, "config"),
      .count_in = count_in,
      .input_deriv = from_matrix(input_deriv, "input_deriv"),
      .params_deriv = from_matrix(params_deriv, "params_deriv"),
      .value_sum = from_matrix(value_sum_out, "value_sum_out"),
      .deriv_sum = from_matrix(deriv_sum_out, "deriv_sum_out"),
      .repair_sum = from_matrix(self_repair_sum_out, "self_repair_sum_out")};
  return KM_RUN(km_run_lstm_backward(&args));
}
