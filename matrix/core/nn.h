/* The arguments of neural-network operations. They have been validated, and `matrix` is not empty.
 */
#ifndef KM_MATRIX_CORE_NN_H
#define KM_MATRIX_CORE_NN_H

#include "matrix/core/dense.h"

/* <kmat/lstm.h> describes the operands. `matrix` is its `params`. */
typedef struct KmLstmArgs {
  KmDense matrix, input, output;
} KmLstmArgs;

/* An operand that was not given has no data. */
typedef struct KmLstmBackwardArgs {
  KmDense matrix, input, output_deriv, deriv_sum_in, config;
  double count_in;
  KmDense input_deriv, params_deriv, value_sum, deriv_sum, repair_sum;
} KmLstmBackwardArgs;

#define KM_NN_OPERATIONS(X)              \
  X(lstm, KmLstmArgs, KM_COMPUTE_DTYPES) \
  X(lstm_backward, KmLstmBackwardArgs, KM_COMPUTE_DTYPES)

#endif
