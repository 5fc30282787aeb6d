/* The Cu mirror of <kmat/lstm.h>, which describes each function. */
#ifndef KMAT_CU_LSTM_H
#define KMAT_CU_LSTM_H

#include <kmat/cu_types.h>
#include <kmat/lstm.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_compute_lstm_nonlinearity(KmCuMatrix *output, const KmCuMatrix *input,
                                                const KmCuMatrix *params);
KmStatus km_cu_matrix_backprop_lstm_nonlinearity(
    KmCuMatrix *input_deriv, const KmCuMatrix *input, const KmCuMatrix *params,
    const KmCuMatrix *output_deriv, const KmCuMatrix *deriv_sum_in, const KmCuVector *config,
    double count_in, KmCuMatrix *params_deriv, KmCuMatrix *value_sum_out, KmCuMatrix *deriv_sum_out,
    KmCuMatrix *self_repair_sum_out);

KM_END_DECLS
#endif
