/* The nonlinear part of an LSTM layer of C cells with diagonal peepholes, as in Kaldi's nnet3.
 *
 * `input` is N x 5C, in column blocks [i_part, f_part, c_part, o_part, c_prev]. Three more columns,
 * if present, hold each row's dropout scales si, sf, so; otherwise these are 1. `params` is 3 x C,
 * with rows w_ic, w_fc, w_oc. For each row and cell:
 *
 *   i = sigmoid(i_part + w_ic * c_prev)    c = sf * f * c_prev + si * i * g
 *   f = sigmoid(f_part + w_fc * c_prev)    o = sigmoid(o_part + w_oc * c)
 *   g = tanh(c_part)                       h = tanh(c),  m = so * o * h
 *
 * No output may overlap another operand, except as noted. */
#ifndef KMAT_LSTM_H
#define KMAT_LSTM_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* output (N x 2C) = [c, m]. */
KmStatus km_matrix_compute_lstm_nonlinearity(KmMatrix *output, const KmMatrix *input,
                                             const KmMatrix *params);

/* Computes derivatives from output_deriv (N x 2C) = [dc_out, dm]. k = 0..4 indexes i, f, g, o, h.
 * Self-repair counteracts saturation: in cell j, R_k = config[5 + k] where
 * deriv_sum_in(k, j) / (count_in + 1) < config[k], and 0 elsewhere. With deriv_sum_in and config
 * both NULL there is no repair.
 *
 *   dO = o (1 - o) so h dm - (2o - 1) R_3       dI = i (1 - i) si g dc - (2i - 1) R_0
 *   dc = (1 - h^2) so o dm + dc_out             dF = f (1 - f) sf c_prev dc - (2f - 1) R_1
 *        + w_oc dO - h R_4                      dG = (1 - g^2) si i dc - g R_2
 *
 * input_deriv, of input's shape or NULL, is set to [dI, dF, dG, dO, w_ic dI + w_fc dF + sf f dc],
 * and its scale columns are not modified. The last four outputs are all given or all NULL:
 *
 *   params_deriv (3 x C)           = the sums over rows of c_prev dI, c_prev dF, c dO
 *   value_sum_out (5 x C, double) += the sums of i, f, g, o, h
 *   deriv_sum_out (5 x C, double) += the sums of i (1 - i), f (1 - f), 1 - g^2, o (1 - o), 1 - h^2
 *   self_repair_sum_out (5 x C)    = N where repair is active, else 0
 *
 * deriv_sum_in is 5 x C, double, and may be deriv_sum_out. config has 10 elements. */
KmStatus km_matrix_backprop_lstm_nonlinearity(KmMatrix *input_deriv, const KmMatrix *input,
                                              const KmMatrix *params, const KmMatrix *output_deriv,
                                              const KmMatrix *deriv_sum_in, const KmVector *config,
                                              double count_in, KmMatrix *params_deriv,
                                              KmMatrix *value_sum_out, KmMatrix *deriv_sum_out,
                                              KmMatrix *self_repair_sum_out);

KM_END_DECLS
#endif
