/* Layers with int8 weights, against the error bound in docs/products.md. */
#include <math.h>

#include "tests/precision/layer.h"
#include "tests/precision/suite.h"

typedef enum BlockFunction : uint8_t { ROUND_TO_INT8, GET_MAX_MAGNITUDE } BlockFunction;

static void transform_block(double *x, int64_t count, BlockFunction function) {
  float max_magnitude = 0x1p-100f;
  for (int64_t i = 0; i < count; i++) {
    if (isnan(max_magnitude)) break;
    max_magnitude = isfinite(x[i]) ? fmaxf(max_magnitude, fabsf((float)x[i])) : NAN;
  }
  for (int64_t i = 0; i < count; i++) {
    x[i] = function == GET_MAX_MAGNITUDE
               ? max_magnitude
               : rintf((float)x[i] * (127 / max_magnitude)) * (double)max_magnitude / 127;
  }
}

/* Returns a copy of m with `function` applied to each block. */
static KmMatrix transform_blocks(const KmMatrix *m, int64_t tap_k, int block_size,
                                 BlockFunction function) {
  KmMatrix result = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&result, m, KM_NO_TRANS));
  for (int64_t r = 0; r < m->rows; r++) {
    for (int64_t c = 0, count; c < m->cols; c += count) {
      count = block_size == 0 ? m->cols : tap_k - c % tap_k;
      if (block_size && count > block_size) count = block_size;
      transform_block(get_value_address(&result, r, c), count, function);
    }
  }
  return result;
}

/* Compares with the layer on the rounded weights, so that the bound contains only the rounding of
 * x, the inputs after any norm. Returns the relative RMS error. */
static double check_quantized_layer(Layer *layer, const KmMatrix *x, int block_size) {
  const int64_t tap_k = layer->x.values.cols;
  KmMatrix rounded = transform_blocks(&layer->w.values, tap_k, block_size, ROUND_TO_INT8);
  KmMatrix input_errors = transform_blocks(x, tap_k, block_size, GET_MAX_MAGNITUDE);
  ck_ok(km_matrix_scale(&input_errors, layer->dst.host.rows > 16 ? 1.0 / 254 : 1.0 / 2048));
  Expected e = expect_sums(layer, x, &rounded);
  Expected bound = expect_sums(layer, &input_errors, &rounded);
  for (int64_t i = 0; i < e.value.rows * e.value.cols; i++) {
    const double error = ((double *)bound.size.data)[i];
    ((double *)e.size.data)[i] += error / get_sum_tolerance();
    if (isnan(error)) ((double *)e.value.data)[i] = NAN;
  }
  expect_epilogue(&e, layer);

  KmWeights host = {0};
  KmCuWeights cu = {0};
  const int count = layer->host.offset_count;
  ck_ok(km_weights_prepare_quantized(&host, &layer->w.host, count, block_size));
  ck_ok(km_cu_weights_prepare_quantized(&cu, &layer->w.cu, count, block_size));
  free_mixed_operand(&layer->w);
  ck_ok(km_matrix_affine_prepared(&layer->dst.host, &layer->x.host, &host, &layer->host));
  ck_ok(km_cu_matrix_affine_prepared(&layer->dst.cu, &layer->x.cu, &cu, &layer->cu));
  const double error = check_mixed_result(&layer->dst, &e, layer->label);
  km_weights_free(&host), km_cu_weights_free(&cu);
  km_matrix_free(&rounded), km_matrix_free(&input_errors);
  km_matrix_free(&bound.value), km_matrix_free(&bound.size);
  free_layer(layer);
  return error;
}

/* The bound is for the worst case, so this also checks the typical error. */
START_TEST(computes_quantized_layers) {
  seed_random(_i);
  Layer layer;
  const GemmShape shape = draw_shape(_i);
  draw_layer(&layer, _i, shape);
  const int block_size = (int[]){0, 0, 0, 0, 32, 96, 128, 1056}[draw_below(8)];
  const bool has_norm = shape.k >= 64 && layer.x.host.dtype != KM_BF16 && draw_below(3) == 0;
  KmMatrix x = has_norm ? draw_input_norm(&layer)
                        : km_matrix_row_range(&layer.x.values, 0, layer.x.values.rows);
  const double error = check_quantized_layer(&layer, &x, block_size);
  km_matrix_free(&x);
  ck_assert_msg(shape.m * shape.n < 64 || error < 0.015, "%s, block_size %d: the RMS error is %g",
                layer.label, block_size, error);
}
END_TEST

/* On a GPU, these reach the kernels for aligned operands, with and without a fused norm. */
START_TEST(computes_quantized_model_layers) {
  static const GemmShape shapes[] = {
      {1, 1288, 1280}, {11, 520, 2048}, {8, 136, 9224}, {300, 544, 1032}, {1400, 1600, 136}};
  seed_random(_i);
  Layer layer;
  draw_model_layer(&layer, _i, shapes[_i % COUNT_OF(shapes)], KM_F16);
  KmMatrix x = _i % 2 ? draw_input_norm(&layer)
                      : km_matrix_row_range(&layer.x.values, 0, layer.x.values.rows);
  ck_assert_double_lt(check_quantized_layer(&layer, &x, _i % 3 ? 0 : 64), 0.015);
  km_matrix_free(&x);
}
END_TEST

static const int64_t row_counts[] = {1, 4, 16, 17, 140};

START_TEST(bounds_error_with_outliers) {
  seed_random(_i);
  Layer layer;
  const int64_t rows = row_counts[_i / 2];
  create_layer(&layer, (GemmShape){rows, 80, 640}, KM_F32, _i % 4 < 2 ? KM_F32 : KM_F16, KM_F32);
  for (int64_t r = 0; r < rows; r += 2) *get_value_address(&layer.x.values, r, 77) = 6e4;
  for (int64_t r = 0; r < 80; r += 3) *get_value_address(&layer.w.values, r, 600) = -1e3;
  ck_ok(km_matrix_scale(KM_REF(km_matrix_row_range(&layer.w.values, 1, 1)), 1e-20));
  ck_ok(km_matrix_scale(KM_REF(km_matrix_row_range(&layer.w.values, 2, 1)), 1e20));
  ck_ok(km_matrix_set(KM_REF(km_matrix_row_range(&layer.w.values, 4, 1)), 0));
  store_values(&layer.x), store_values(&layer.w);
  check_quantized_layer(&layer, &layer.x.values, _i % 2 * 64);
}
END_TEST

START_TEST(confines_non_finite_values) {
  seed_random(_i);
  Layer layer;
  const int64_t rows = row_counts[1 + _i / 2];
  create_layer(&layer, (GemmShape){rows, 40, 576}, KM_F32, _i % 4 < 2 ? KM_F32 : KM_F16, KM_F32);
  *get_value_address(&layer.x.values, 0, 575) = NAN;
  *get_value_address(&layer.x.values, 2, 3) = -INFINITY;
  *get_value_address(&layer.w.values, 5, 0) = INFINITY;
  *get_value_address(&layer.w.values, 39, 530) = NAN;
  store_values(&layer.x), store_values(&layer.w);
  check_quantized_layer(&layer, &layer.x.values, _i % 2 * 32);
}
END_TEST

/* Pairs of these products overflow the 16-bit sums of x86's byte multiplication. */
START_TEST(does_not_saturate) {
  const double x_value = (double[]){127, 255, -127}[_i % 3];
  const int64_t k = _i % 2 ? 64 : 2048;
  Layer layer;
  create_layer(&layer, (GemmShape){row_counts[_i / 3], 32, k}, KM_F32, KM_F32, KM_F32);
  ck_ok(km_matrix_set(&layer.x.values, x_value));
  ck_ok(km_matrix_set(&layer.w.values, 127));
  store_values(&layer.x), store_values(&layer.w);
  ck_assert_double_lt(check_quantized_layer(&layer, &layer.x.values, 0), 3e-7);
}
END_TEST

START_TEST(rejects_invalid_quantization) {
  Layer layer;
  create_layer(&layer, (GemmShape){3, 4, 64}, KM_F64, KM_F64, KM_F32);
  KmCuWeights weights = {0};
  const KmCuMatrix *w = &layer.w.cu;
  ck_ok(km_cu_weights_prepare_quantized(&weights, w, 0, 32));
  ck_fails(km_cu_weights_prepare_quantized(&weights, w, 0, 48), KM_ERR_ARGUMENT,
           "block_size is 48");
  ck_fails(km_cu_weights_prepare_quantized(&weights, w, 0, -32), KM_ERR_ARGUMENT, "is -32");
  ck_fails(km_cu_weights_prepare_quantized(&weights, w, 3, 0), KM_ERR_SHAPE, "offset_count, 3");
  ck_fails(km_cu_weights_prepare_quantized(&weights, &layer.x.cu, 0, 0), KM_ERR_DTYPE, "f64");
  ck_fails(km_cu_weights_prepare_quantized(nullptr, w, 0, 0), KM_ERR_ARGUMENT, "null");
  ck_assert_int_eq(weights.block_size, 32);
  ck_fails(km_cu_matrix_affine_prepared(&layer.dst.cu, &layer.x.cu, &weights, nullptr),
           KM_ERR_DTYPE, "weights (4x64) has dtype f32");
  km_cu_weights_free(&weights);
  free_layer(&layer);
}
END_TEST

void add_quantized_tests(TCase *tests) {
  tcase_add_loop_test(tests, computes_quantized_layers, 0, on_gpu() ? 80 : 60);
  tcase_add_loop_test(tests, computes_quantized_model_layers, 0, on_gpu() ? 20 : 2);
  tcase_add_loop_test(tests, bounds_error_with_outliers, 0, 2 * COUNT_OF(row_counts));
  tcase_add_loop_test(tests, confines_non_finite_values, 0, 2 * (COUNT_OF(row_counts) - 1));
  tcase_add_loop_test(tests, does_not_saturate, 0, 3 * COUNT_OF(row_counts));
  tcase_add_test(tests, rejects_invalid_quantization);
}
