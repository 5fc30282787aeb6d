/* The affine layer, with random combinations of options, against naive loops. */
#include <math.h>
#include <stdio.h>

#include "tests/gemm/suite.h"

#define N KM_NO_TRANS

constexpr int MAX_OFFSET_COUNT = 18;
constexpr int MAX_OFFSET = 7;

typedef struct Layer {
  Operand x, w, dst, residual, vectors;
  int64_t offsets[MAX_OFFSET_COUNT];
  KmVector host_rows[3];
  KmCuVector cu_rows[3];
  KmAffine host;
  KmCuAffine cu;
} Layer;

static void make_layer(Layer *layer, KmDtype dtype, int64_t rows, int64_t cols, int64_t tap_k,
                       int count) {
  layer->x = create_operand(dtype, rows + (count ? MAX_OFFSET : 0), tap_k, N, draw_below(3) == 0);
  layer->w = create_operand(dtype, cols, (count ? count : 1) * tap_k, N, draw_below(2));
  layer->dst = create_operand(dtype, rows, cols, N, draw_below(3) == 0);
  layer->residual = create_operand(dtype, rows, cols, N, draw_below(3) == 0);
  layer->vectors = create_operand(dtype, 3, cols, N, draw_below(2));
  for (int tap = 0; tap < count; tap++) layer->offsets[tap] = draw_below(MAX_OFFSET + 1);
  for (int i = 0; i < 3; i++) {
    layer->host_rows[i] = km_matrix_row(&layer->vectors.host, i);
    layer->cu_rows[i] = km_cu_matrix_row(&layer->vectors.cu, i);
  }
  layer->host =
      (KmAffine){layer->offsets, count, .activation = draw_below(4), .residual_scale = 0.66};
  layer->cu = (KmCuAffine){layer->offsets, count, .activation = layer->host.activation,
                           .residual_scale = 0.66};
  if (draw_below(3)) layer->host.bias = &layer->host_rows[0], layer->cu.bias = &layer->cu_rows[0];
  if (draw_below(3)) layer->host.scale = &layer->host_rows[1], layer->cu.scale = &layer->cu_rows[1];
  if (draw_below(3)) layer->host.shift = &layer->host_rows[2], layer->cu.shift = &layer->cu_rows[2];
  Operand *residual = draw_below(2) ? &layer->residual : &layer->dst;
  if (draw_below(3)) layer->host.residual = &residual->host, layer->cu.residual = &residual->cu;
}

static void free_layer(Layer *layer) {
  free_operand(&layer->x), free_operand(&layer->w), free_operand(&layer->dst);
  free_operand(&layer->residual), free_operand(&layer->vectors);
}

static double apply_activation(KmActivation activation, double x) {
  switch (activation) {
    case KM_RELU: return x < 0 ? 0 : x;
    case KM_SIGMOID: return 1 / (1 + exp(-x));
    case KM_TANH: return tanh(x);
    default: return x;
  }
}

static Expected expect_layer(const Layer *layer) {
  const KmAffine *options = &layer->host;
  const KmMatrix *x = &layer->x.host, *v = &layer->vectors.host;
  Expected e = expect_scaled(&layer->dst.host, 0);
  for (int tap = 0; tap == 0 || tap < options->offset_count; tap++) {
    const KmMatrix input_rows =
        km_matrix_row_range(x, options->offset_count ? options->offsets[tap] : 0, e.value.rows);
    expect_product(&e, 1, &input_rows, N,
                   KM_REF(km_matrix_col_range(&layer->w.host, tap * x->cols, x->cols)), KM_TRANS);
  }
  for (int64_t r = 0; r < e.value.rows; r++) {
    for (int64_t c = 0; c < e.value.cols; c++) {
      const double bias = options->bias ? get_op_element(v, N, 0, c) : 0,
                   scale = options->scale ? get_op_element(v, N, 1, c) : 1;
      const double shift = options->shift ? get_op_element(v, N, 2, c) : 0;
      const double residual =
          options->residual ? options->residual_scale * get_op_element(options->residual, N, r, c)
                            : 0;
      const double y =
          apply_activation(options->activation, get_op_element(&e.value, N, r, c) + bias);
      const double size = (get_op_element(&e.size, N, r, c) + fabs(bias) + fabs(y)) * fabs(scale);
      set_op_element(&e.value, N, r, c, y * scale + shift + residual);
      set_op_element(&e.size, N, r, c, size + fabs(shift) + fabs(residual));
    }
  }
  return e;
}

static void check_layer(Layer *layer, bool is_prepared, int seed) {
  Expected e = expect_layer(layer);
  if (is_prepared) {
    KmWeights host = {0};
    KmCuWeights cu = {0};
    ck_ok(km_weights_prepare(&host, &layer->w.host, layer->host.offset_count));
    ck_ok(km_cu_weights_prepare(&cu, &layer->w.cu, layer->cu.offset_count));
    free_operand(&layer->w);
    ck_ok(km_matrix_affine_prepared(&layer->dst.host, &layer->x.host, &host, &layer->host));
    ck_ok(km_cu_matrix_affine_prepared(&layer->dst.cu, &layer->x.cu, &cu, &layer->cu));
    km_weights_free(&host), km_cu_weights_free(&cu);
  } else {
    ck_ok(km_matrix_affine(&layer->dst.host, &layer->x.host, &layer->w.host, &layer->host));
    ck_ok(km_cu_matrix_affine(&layer->dst.cu, &layer->x.cu, &layer->w.cu, &layer->cu));
  }
  char name[32];
  snprintf(name, sizeof name, "seed %d", seed);
  check_result(&layer->dst, &e, name);
  free_layer(layer);
}

static int64_t draw_size(int64_t max_value) {
  return draw_below(8) ? 1 + draw_below(max_value) : draw_below(2);
}

START_TEST(computes_small_layers) {
  seed_random(_i);
  const int64_t rows = draw_size(140), cols = draw_size(200), tap_k = draw_size(300);
  Layer layer;
  make_layer(&layer, _i % 3 ? KM_F32 : KM_F64, rows, cols, _i % 4 ? tap_k / 4 * 4 : tap_k,
             _i % 19 ? (int)draw_below(4) : MAX_OFFSET_COUNT);
  check_layer(&layer, _i % 2, _i);
}
END_TEST

/* Some cases have a row or a column that the split product must recompute. */
START_TEST(computes_large_layers) {
  static const int64_t sizes[][4] = {{400, 160, 800, 2}, {400, 780, 160, 2}, {1500, 300, 50, 3}};
  const int64_t *size = sizes[_i % 3];
  seed_random(_i);
  Layer layer;
  make_layer(&layer, KM_F32, size[0], size[1], size[2], (int)size[3]);
  if (_i >= 12) { /* most results need bfloat16 components */
    for (int64_t c = 1; c < size[2]; c += 2) {
      ck_ok(km_matrix_scale(KM_REF(km_matrix_col_range(&layer.x.host, c, 1)), 1e-7));
    }
    upload_operand(&layer.x);
  } else if (_i % 4 < 2) {
    set_op_element(&layer.x.host, N, 300, 40, _i % 4 ? NAN : 1e20);
    set_op_element(&layer.w.host, N, 17, size[2] + 3, -1e17);
    upload_operand(&layer.x), upload_operand(&layer.w);
  }
  check_layer(&layer, _i / 2 % 3, _i);
}
END_TEST

START_TEST(rejects_invalid_layers) {
  Operand x = create_operand(KM_F32, 6, 4, N, false), w = create_operand(KM_F32, 4, 8, N, false);
  Operand dst = create_operand(KM_F32, 5, 4, N, false);
  Expected unchanged = expect_scaled(&dst.host, 1);
  KmCuMatrix *y = &dst.cu;
  const KmCuVector long_row = km_cu_matrix_row(&w.cu, 0), dst_row = km_cu_matrix_row(y, 0);
  const int64_t valid_offsets[] = {0, 1};
  const struct {
    KmCuAffine options;
    KmStatus status;
    const char *text;
  } cases[] = {
      {{0}, KM_ERR_SHAPE, "w has shape 4x8; expected 4 rows (dst->cols) and 1 x 4 columns"},
      {{(const int64_t[]){0, 2}, 2}, KM_ERR_RANGE, "offsets[1] is 2; expected 0 to 1"},
      {{(const int64_t[]){-1, 0}, 2}, KM_ERR_RANGE, "offsets[0] is -1"},
      {{nullptr, 2}, KM_ERR_ARGUMENT, "null"},
      {{valid_offsets, -2}, KM_ERR_ARGUMENT, "-2"},
      {{valid_offsets, 2, .activation = 9}, KM_ERR_ARGUMENT, "9"},
      {{valid_offsets, 2, .bias = &long_row}, KM_ERR_SHAPE, "1x8"},
      {{valid_offsets, 2, .scale = &dst_row}, KM_ERR_OVERLAP, "overlaps"},
      {{valid_offsets, 2, .residual = &x.cu}, KM_ERR_SHAPE, "6x4"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    ck_fails(km_cu_matrix_affine(y, &x.cu, &w.cu, &cases[i].options), cases[i].status,
             cases[i].text);
  }
  KmCuWeights weights = {0};
  ck_fails(km_cu_matrix_affine_prepared(y, &x.cu, &weights, nullptr), KM_ERR_ARGUMENT, "prepared");
  ck_fails(km_cu_weights_prepare(nullptr, &w.cu, 2), KM_ERR_ARGUMENT, "null");
  ck_ok(km_cu_weights_prepare(&weights, &w.cu, 4));
  ck_ok(km_cu_weights_prepare(&weights, &w.cu, 2));
  ck_fails(km_cu_weights_prepare(&weights, &w.cu, 3), KM_ERR_SHAPE,
           "w->cols is 8; expected a multiple of offset_count, 3");
  ck_fails(km_cu_matrix_affine_prepared(y, &x.cu, &weights, nullptr), KM_ERR_SHAPE,
           "offset_count is 0; expected 2");
  KmCuWeights stale = weights;
  km_cu_weights_free(&weights);
  ck_fails(km_cu_matrix_affine_prepared(y, &x.cu, &stale, &(KmCuAffine){valid_offsets, 2}),
           KM_ERR_ARGUMENT, "freed");
  km_cu_weights_free(&stale);
  km_cu_weights_free(nullptr);
  check_result(&dst, &unchanged, "after rejected calls");
  free_operand(&x), free_operand(&w), free_operand(&dst);
}
END_TEST

void add_affine_tests(TCase *tests) {
  tcase_add_loop_test(tests, computes_small_layers, 0, 96);
  tcase_add_loop_test(tests, computes_large_layers, 0, on_gpu() ? 24 : 3);
  tcase_add_test(tests, rejects_invalid_layers);
}
