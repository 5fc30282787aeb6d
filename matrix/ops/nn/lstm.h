/* The front end of <kmat/lstm.h>. Each function validates its arguments and submits them. */
#ifndef KM_MATRIX_OPS_NN_LSTM_H
#define KM_MATRIX_OPS_NN_LSTM_H

#include "matrix/core/nn.h"

KmStatus km_run_lstm(const KmLstmArgs *args);
KmStatus km_run_lstm_backward(const KmLstmBackwardArgs *args);

#endif
