/* The derivatives of an affine layer. */
#include <stdlib.h>

#include "matrix/core/scratch.h"
#include "matrix/ops/gemm/affine.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"

/* In `forward`, dst is dst_deriv. */
static KmStatus check_outputs(const KmAffineDerivs *derivs, const KmGemm *forward) {
  const KmDense *x = &forward->a, *w = &forward->b;
  const KmDense *const operands[] = {derivs->x, derivs->w, derivs->bias, x, w, &forward->dst};
  const int64_t shapes[][2] = {{x->rows, x->cols}, {w->rows, w->cols}, {1, w->rows}};
  for (int i = 2; i >= 0; i--) {
    if (!operands[i]) continue;
    KM_TRY(km_check_gemm_input(&forward->dst, operands[i]));
    KM_TRY(km_check_shape(operands[i], shapes[i][0], shapes[i][1]));
    for (int j = i + 1; j < 6; j++) {
      if (operands[j]) KM_TRY(km_check_disjoint(operands[i], operands[j]));
    }
  }
  return KM_OK;
}

/* Rows first, first + row_step, ... of m, `count` in all. */
static KmDense select_rows(const KmDense *m, int64_t first, int64_t count, int64_t row_step) {
  KmDense rows = km_make_submatrix(m, first, count, 0, m->cols);
  if (count > 1) rows.stride *= row_step;
  return rows;
}

static KmStatus compute_weight_deriv(const KmDense *w_deriv, const KmGemm *forward) {
  const KmDense *x = &forward->a, *dst_deriv = &forward->dst;
  for (int tap = 0; tap < forward->tap_count; tap++) {
    const KmDense block = km_make_submatrix(w_deriv, 0, w_deriv->rows, tap * x->cols, x->cols);
    const KmDense inputs =
        select_rows(x, forward->tap_offsets[tap], dst_deriv->rows, forward->row_step);
    KM_TRY(
        km_run_gemm(KM_REF(km_make_gemm(&block, dst_deriv, &inputs, KM_TRANS, KM_NO_TRANS, 1, 0))));
  }
  return KM_OK;
}

/* The phase of a row of x is its index modulo row_step. The derivative of the rows with one phase
 * is a zero-padded layer on dst_deriv, over the taps that read those rows. `offsets` has space for
 * two offsets for each tap. */
static KmStatus compute_phase_deriv(const KmDense *x_deriv, const KmGemm *forward, int64_t phase,
                                    int64_t *offsets) {
  const int64_t row_step = forward->row_step, k = x_deriv->cols;
  const KmDense rows =
      select_rows(x_deriv, phase, km_ceil_div(x_deriv->rows - phase, row_step), row_step);
  const KmDense first_block = km_make_submatrix(&forward->b, 0, forward->b.rows, 0, k);
  KmGemm layer = km_make_gemm(&rows, &forward->dst, &first_block, KM_NO_TRANS, KM_NO_TRANS, 1, 0);
  if (forward->tap_count == 1 && rows.rows == forward->dst.rows) return km_run_gemm(&layer);
  int64_t *b_offsets = offsets + forward->tap_count;
  for (int tap = 0; tap < forward->tap_count; tap++) {
    if (forward->tap_offsets[tap] % row_step != phase) continue;
    offsets[layer.tap_count] = -(forward->tap_offsets[tap] / row_step);
    b_offsets[layer.tap_count++] = tap * k;
  }
  layer.is_zero_padded = true, layer.row_step = 1;
  layer.tap_offsets = offsets, layer.b_offsets = b_offsets;
  layer.epilogue = &(KmEpilogue){};
  return km_run_layer(&layer);
}

static KmStatus compute_input_deriv(const KmDense *x_deriv, const KmGemm *forward) {
  const int64_t row_step = forward->row_step;
  if (km_is_empty(x_deriv) || km_is_empty(&forward->dst)) return km_fill_dense(x_deriv, 0);
  int64_t *offsets = malloc(2 * (size_t)forward->tap_count * sizeof *offsets);
  if (!offsets)
    return KM_FAIL(KM_ERR_MEMORY, "out of host memory for %d offsets", forward->tap_count);
  KmStatus status = row_step > 1 ? km_fill_dense(x_deriv, 0) : KM_OK;
  for (int tap = 0; status == KM_OK && tap < forward->tap_count; tap++) {
    const int64_t phase = forward->tap_offsets[tap] % row_step;
    int first_tap = 0;
    while (forward->tap_offsets[first_tap] % row_step != phase) first_tap++;
    if (first_tap == tap) status = compute_phase_deriv(x_deriv, forward, phase, offsets);
  }
  free(offsets);
  return status;
}

/* A product may fail to allocate its workspace. An output is therefore computed in a temporary,
 * unless one operation writes it and none follows. */
static KmStatus compute_derivs(const KmAffineDerivs *derivs, const KmGemm *forward) {
  const KmDense *const outputs[] = {derivs->bias, derivs->w, derivs->x};
  const bool needs_temporary[] = {derivs->w || derivs->x, derivs->x || forward->tap_count > 1,
                                  forward->row_step > 1};
  KmDense results[3];
  KM_SCRATCH(scratch, KM_F32, km_get_device_id(&forward->dst));
  for (int i = 0; i < 3; i++) {
    if (!outputs[i]) continue;
    results[i] = *outputs[i];
    if (!needs_temporary[i]) continue;
    scratch.dtype = outputs[i]->dtype, scratch.device_id = km_get_device_id(outputs[i]);
    KM_TRY(km_allocate_scratch(&scratch, &results[i], outputs[i]->rows, outputs[i]->cols));
  }
  if (derivs->bias) {
    KM_TRY(km_reduce_axis(KM_REDUCE_sum, KM_AXIS_COLUMN, &results[0], 1, &forward->dst, nullptr,
                          KM_NO_TRANS, 0));
  }
  if (derivs->w) KM_TRY(compute_weight_deriv(&results[1], forward));
  if (derivs->x) KM_TRY(compute_input_deriv(&results[2], forward));
  for (int i = 0; i < 3; i++) {
    if (outputs[i] && needs_temporary[i])
      KM_TRY(km_copy_dense(outputs[i], &results[i], KM_NO_TRANS));
  }
  return KM_OK;
}

KmStatus km_backprop_affine(const KmAffineDerivs *derivs, const KmDense *x, const KmDense *w,
                            const KmDense *dst_deriv, const KmDenseAffine *options) {
  KmGemm forward = km_make_gemm(dst_deriv, x, w, KM_NO_TRANS, KM_TRANS, 1, 0);
  KM_TRY(km_check_any_real_operand(dst_deriv));
  KM_TRY(km_check_gemm_input(dst_deriv, x));
  KM_TRY(km_check_gemm_input(dst_deriv, w));
  KM_TRY(km_set_layer_taps(&forward, options));
  if (options->norm_kind != KM_NO_NORM) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->input_norm is %d; expected KM_NO_NORM",
                   (int)options->norm_kind);
  }
  KM_TRY(check_outputs(derivs, &forward));
  return compute_derivs(derivs, &forward);
}
