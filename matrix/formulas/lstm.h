/* One LSTM cell in one row, forward and backward, in the notation of <kmat/lstm.h>. */
#ifndef KM_MATRIX_FORMULAS_LSTM_H
#define KM_MATRIX_FORMULAS_LSTM_H

#include "matrix/core/nn.h"
#include "matrix/formulas/maths.h"
#include "matrix/formulas/rows.h"

enum { UNIT_I, UNIT_F, UNIT_G, UNIT_O, UNIT_H, UNIT_COUNT };
/* The sums over rows of the backward pass: each unit's value, each unit's derivative, and
 * params_deriv. */
constexpr int SUM_VALUES = 0;
constexpr int SUM_DERIVS = UNIT_COUNT;
constexpr int SUM_PARAMS = 2 * UNIT_COUNT;
constexpr int LSTM_SUM_COUNT = SUM_PARAMS + 3;

typedef struct LstmInput {
  Real i_part, f_part, c_part, o_part, c_prev;
} LstmInput;

/* A cell's peephole weights, or a row's dropout scales. */
typedef struct LstmGates {
  Real i, f, o;
} LstmGates;

typedef struct LstmState {
  Real i, f, g, o, h, c, m;
} LstmState;

typedef struct LstmRepair {
  Real scales[UNIT_COUNT];
} LstmRepair;

typedef struct LstmGradient {
  LstmInput input;
  Real addends[LSTM_SUM_COUNT];
} LstmGradient;

KM_FORMULA LstmInput load_lstm_input(const Real *first, int64_t cell_count) {
  const LstmInput x = {first[0], first[cell_count], first[2 * cell_count], first[3 * cell_count],
                       first[4 * cell_count]};
  return x;
}

KM_FORMULA void store_lstm_input(Real *first, int64_t cell_count, LstmInput x) {
  first[0] = x.i_part;
  first[cell_count] = x.f_part;
  first[2 * cell_count] = x.c_part;
  first[3 * cell_count] = x.o_part;
  first[4 * cell_count] = x.c_prev;
}

KM_FORMULA LstmGates load_lstm_gates(const Real *first, int64_t stride) {
  const LstmGates w = {first[0], first[stride], first[2 * stride]};
  return w;
}

KM_FORMULA LstmGates load_dropout_scales(const KmDense *input, int64_t r, int64_t cell_count) {
  const LstmGates ones = {1, 1, 1};
  return input->cols == 5 * cell_count ? ones
                                       : load_lstm_gates(get_row(input, r) + 5 * cell_count, 1);
}

KM_FORMULA LstmState compute_lstm_state(LstmInput x, LstmGates w, LstmGates scale) {
  LstmState s;
  s.i = real_sigmoid(x.i_part + w.i * x.c_prev);
  s.f = real_sigmoid(x.f_part + w.f * x.c_prev);
  s.g = real_tanh(x.c_part);
  s.c = scale.f * s.f * x.c_prev + scale.i * s.i * s.g;
  s.o = real_sigmoid(x.o_part + w.o * s.c);
  s.h = real_tanh(s.c);
  s.m = scale.o * s.o * s.h;
  return s;
}

KM_FORMULA LstmGradient compute_lstm_gradient(LstmInput x, LstmGates w, LstmGates scale,
                                              LstmRepair repair, Real dc_out, Real dm) {
  const LstmState s = compute_lstm_state(x, w, scale);
  const Real slope_i = s.i * (1 - s.i), slope_f = s.f * (1 - s.f), slope_o = s.o * (1 - s.o);
  const Real slope_g = 1 - s.g * s.g, slope_h = 1 - s.h * s.h;
  const Real d_o = slope_o * scale.o * s.h * dm - (2 * s.o - 1) * repair.scales[UNIT_O];
  const Real d_c = slope_h * scale.o * s.o * dm + dc_out + w.o * d_o - s.h * repair.scales[UNIT_H];
  const Real d_i = slope_i * scale.i * s.g * d_c - (2 * s.i - 1) * repair.scales[UNIT_I];
  const Real d_f = slope_f * scale.f * x.c_prev * d_c - (2 * s.f - 1) * repair.scales[UNIT_F];
  const Real d_g = slope_g * scale.i * s.i * d_c - s.g * repair.scales[UNIT_G];
  const LstmGradient gradient = {{d_i, d_f, d_g, d_o, w.i * d_i + w.f * d_f + scale.f * s.f * d_c},
                                 {s.i, s.f, s.g, s.o, s.h, slope_i, slope_f, slope_g, slope_o,
                                  slope_h, x.c_prev * d_i, x.c_prev * d_f, s.c * d_o}};
  return gradient;
}

KM_FORMULA double *get_lstm_statistic(const KmDense *sums, int unit, int64_t cell) {
  return (double *)sums->data + unit * sums->stride + cell;
}

KM_FORMULA bool is_repair_active(const KmLstmBackwardArgs *args, int unit, int64_t cell) {
  return args->config.data &&
         *get_lstm_statistic(&args->deriv_sum_in, unit, cell) / (args->count_in + 1) <
             get_row(&args->config, 0)[unit];
}

KM_FORMULA Real get_repair_scale(const KmLstmBackwardArgs *args, int unit, int64_t cell) {
  return is_repair_active(args, unit, cell) ? get_row(&args->config, 0)[UNIT_COUNT + unit] : 0;
}

/* Stores one of a cell's final sums. deriv_sum_in may alias deriv_sum, so all reads of it must be
 * complete. */
KM_FORMULA void store_lstm_sum(const KmLstmBackwardArgs *args, int sum_index, int64_t cell,
                               double sum) {
  if (sum_index >= SUM_PARAMS) {
    get_row(&args->params_deriv, sum_index - SUM_PARAMS)[cell] = (Real)sum;
  } else if (sum_index >= SUM_DERIVS) {
    const int unit = sum_index - SUM_DERIVS;
    get_row(&args->repair_sum, unit)[cell] =
        is_repair_active(args, unit, cell) ? (Real)args->input.rows : 0;
    *get_lstm_statistic(&args->deriv_sum, unit, cell) += sum;
  } else {
    *get_lstm_statistic(&args->value_sum, sum_index, cell) += sum;
  }
}

#endif
