/* The derivatives of an affine layer. */
#include <math.h>

#include "tests/precision/layer.h"
#include "tests/precision/suite.h"

#define N KM_NO_TRANS

static KmMatrix select_input_rows(const Layer *layer, const KmMatrix *m, int tap) {
  return km_matrix_wrap(get_value_address(m, layer->offsets[tap], 0), KM_F64, layer->dst.host.rows,
                        m->cols, m->stride * (layer->host.row_step ? layer->host.row_step : 1));
}

/* layer->dst is the derivative with respect to the sums. */
static void expect_derivs(Expected e[3], const Layer *layer) {
  const KmMatrix *x = &layer->x.values, *w = &layer->w.values, *dst_deriv = &layer->dst.values;
  e[0] = expect_scaled(x, 0), e[1] = expect_scaled(w, 0);
  for (int tap = 0; x->cols > 0 && tap < w->cols / x->cols; tap++) {
    const int64_t c = tap * x->cols;
    Expected rows = {select_input_rows(layer, &e[0].value, tap),
                     select_input_rows(layer, &e[0].size, tap)};
    expect_product(&rows, 1, dst_deriv, N, KM_REF(km_matrix_col_range(w, c, x->cols)), N);
    Expected block = {km_matrix_col_range(&e[1].value, c, x->cols),
                      km_matrix_col_range(&e[1].size, c, x->cols)};
    expect_product(&block, 1, dst_deriv, KM_TRANS, KM_REF(select_input_rows(layer, x, tap)), N);
  }
  e[2] = expect_scaled(KM_REF(km_matrix_row_range(dst_deriv, 0, 1)), 0);
  for (int64_t r = 0; r < dst_deriv->rows; r++) {
    for (int64_t c = 0; c < dst_deriv->cols; c++) {
      *get_value_address(&e[2].value, 0, c) += *get_value_address(dst_deriv, r, c);
      *get_value_address(&e[2].size, 0, c) += fabs(*get_value_address(dst_deriv, r, c));
    }
  }
}

START_TEST(computes_mixed_derivatives) {
  seed_random(_i);
  Layer layer;
  draw_layer(&layer, _i, draw_shape(_i));
  Expected e[3];
  expect_derivs(e, &layer);
  const KmDtype dtypes[] = {layer.x.host.dtype, draw_below(2) ? KM_F32 : layer.w.host.dtype,
                            draw_dtype()};
  MixedOperand derivs[3];
  for (int i = 0; i < 3; i++)
    derivs[i] =
        create_mixed_operand(dtypes[i], e[i].value.rows, e[i].value.cols, N, !draw_below(5));
  ck_ok(km_matrix_backprop_affine(&derivs[0].host, &derivs[1].host,
                                  KM_REF(km_matrix_row(&derivs[2].host, 0)), &layer.x.host,
                                  &layer.w.host, &layer.dst.host, &layer.host));
  ck_ok(km_cu_matrix_backprop_affine(&derivs[0].cu, nullptr, nullptr, &layer.x.cu, &layer.w.cu,
                                     &layer.dst.cu, &layer.cu));
  ck_ok(km_cu_matrix_backprop_affine(nullptr, &derivs[1].cu,
                                     KM_REF(km_cu_matrix_row(&derivs[2].cu, 0)), &layer.x.cu,
                                     &layer.w.cu, &layer.dst.cu, &layer.cu));
  for (int i = 0; i < 3; i++) {
    check_mixed_result(&derivs[i], &e[i], layer.label);
    free_mixed_operand(&derivs[i]);
  }
  free_layer(&layer);
}
END_TEST

/* The sum of the layer's outputs, weighted by layer->dst. */
static double compute_objective(const Layer *layer) {
  KmMatrix y = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&y, layer->dst.host.rows, layer->dst.host.cols, KM_UNDEFINED));
  ck_ok(km_matrix_affine(&y, &layer->x.host, &layer->w.host, &layer->host));
  const double objective = km_matrix_trace_mat_mat(&y, &layer->dst.host, KM_TRANS);
  km_matrix_free(&y);
  return objective;
}

/* The objective is linear in each element, so a unit step gives the derivative. */
START_TEST(matches_finite_differences) {
  seed_random(_i);
  Layer layer = {.host = {(const int64_t[]){3, 0, 1}, 3, .row_step = 1 + _i}};
  layer.x = create_mixed_operand(KM_F64, 17, 5, N, true);
  layer.w = create_mixed_operand(KM_F64, 6, 15, N, true);
  layer.dst = create_mixed_operand(KM_F64, 4, 6, N, true);
  KmMatrix *inputs[] = {&layer.x.host, &layer.w.host},
           *derivs[] = {&layer.x.values, &layer.w.values};
  ck_ok(km_matrix_backprop_affine(derivs[0], derivs[1], nullptr, inputs[0], inputs[1],
                                  &layer.dst.host, &layer.host));
  const double objective = compute_objective(&layer);
  for (int i = 0; i < 2; i++) {
    for (int64_t j = 0; j < inputs[i]->rows * inputs[i]->cols; j++) {
      const int64_t r = j / inputs[i]->cols, c = j % inputs[i]->cols;
      double *element = get_value_address(inputs[i], r, c), saved = *element;
      *element += 1;
      ck_assert_double_eq_tol(*get_value_address(derivs[i], r, c),
                              compute_objective(&layer) - objective, 1e-11);
      *element = saved;
    }
  }
  free_layer(&layer);
}
END_TEST

START_TEST(rejects_invalid_derivatives) {
  Layer layer;
  create_layer(&layer, (GemmShape){3, 4, 8}, KM_F32, KM_F32, KM_F32);
  MixedOperand x_deriv = create_mixed_operand(KM_F32, 3, 8, N, false);
  Expected unchanged = expect_scaled(&x_deriv.values, 1);
  KmCuMatrix *x = &layer.x.cu, *w = &layer.w.cu, *dst_deriv = &layer.dst.cu;
  ck_fails(km_cu_matrix_backprop_affine(&x_deriv.cu, w, nullptr, x, w, dst_deriv, nullptr),
           KM_ERR_OVERLAP, "w_deriv (4x8) overlaps w");
  ck_fails(km_cu_matrix_backprop_affine(nullptr, &x_deriv.cu, nullptr, x, w, dst_deriv, nullptr),
           KM_ERR_SHAPE, "w_deriv has shape 3x8; expected 4x8");
  ck_fails(km_cu_matrix_backprop_affine(&x_deriv.cu, nullptr, nullptr, x, w, dst_deriv,
                                        &(KmCuAffine){.input_norm = KM_LAYER_NORM}),
           KM_ERR_ARGUMENT, "expected KM_NO_NORM");
  check_mixed_result(&x_deriv, &unchanged, "after rejected calls");
  free_mixed_operand(&x_deriv);
  free_layer(&layer);
}
END_TEST

void add_backward_tests(TCase *tests) {
  tcase_add_loop_test(tests, computes_mixed_derivatives, 0, on_gpu() ? 40 : 36);
  tcase_add_loop_test(tests, matches_finite_differences, 0, 4);
  tcase_add_test(tests, rejects_invalid_derivatives);
}
