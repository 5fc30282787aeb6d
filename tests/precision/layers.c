/* Affine layers with f32, f16 and bf16 operands. */
#include <math.h>

#include "tests/precision/layer.h"
#include "tests/precision/suite.h"

/* `e` is the expected sums. */
static void check_layer(Layer *layer, Expected e, bool is_prepared) {
  expect_epilogue(&e, layer);
  if (is_prepared) {
    KmWeights host = {0};
    KmCuWeights cu = {0};
    ck_ok(km_weights_prepare(&host, &layer->w.host, layer->host.offset_count));
    ck_ok(km_cu_weights_prepare(&cu, &layer->w.cu, layer->cu.offset_count));
    free_mixed_operand(&layer->w);
    ck_ok(km_matrix_affine_prepared(&layer->dst.host, &layer->x.host, &host, &layer->host));
    ck_ok(km_cu_matrix_affine_prepared(&layer->dst.cu, &layer->x.cu, &cu, &layer->cu));
    km_weights_free(&host), km_cu_weights_free(&cu);
  } else {
    ck_ok(km_matrix_affine(&layer->dst.host, &layer->x.host, &layer->w.host, &layer->host));
    ck_ok(km_cu_matrix_affine(&layer->dst.cu, &layer->x.cu, &layer->w.cu, &layer->cu));
  }
  check_mixed_result(&layer->dst, &e, layer->label);
  free_layer(layer);
}

START_TEST(computes_mixed_layers) {
  seed_random(_i);
  Layer layer;
  draw_layer(&layer, _i, draw_shape(_i));
  check_layer(&layer, expect_sums(&layer, &layer.x.values, &layer.w.values), draw_below(3));
}
END_TEST

/* On a GPU, the shapes select each size of tile, several tiles for each block, partial tiles, and a
 * k that is longer than the ring buffers. */
static const GemmShape model_shapes[] = {{1, 2056, 1280},   {8, 264, 5128},   {13, 20008, 72},
                                         {16, 1288, 512},   {7, 1400, 12296}, {130, 544, 1032},
                                         {499, 2304, 72},   {1500, 1280, 64}, {1490, 2056, 200},
                                         {4096, 1024, 520}, {2900, 1600, 840}};

START_TEST(computes_model_layers) {
  seed_random(_i);
  const GemmShape shape = model_shapes[_i % COUNT_OF(model_shapes)];
  Layer layer;
  draw_model_layer(&layer, _i, shape,
                   shape.m <= 16   ? draw_dtype()
                   : draw_below(2) ? KM_F16
                                   : KM_BF16);
  check_layer(&layer, expect_sums(&layer, &layer.x.values, &layer.w.values), draw_below(4));
}
END_TEST

typedef struct Chain {
  KmCuMatrix x[2], w;
  KmCuWeights weights;
  bool is_quantized, should_wait;
} Chain;

/* Each layer depends on the previous one, and on weights that were written just before it. */
static void run_chain(Chain *chain) {
  KmCuVector bias = km_cu_matrix_row(&chain->w, 0);
  for (int i = 0; i < 12; i++) {
    if (i % 3 == 0) {
      ck_ok(km_cu_matrix_scale(&chain->w, -1.01));
      ck_ok(chain->is_quantized ? km_cu_weights_prepare_quantized(&chain->weights, &chain->w, 0, 0)
                                : km_cu_weights_prepare(&chain->weights, &chain->w, 0));
    }
    if (chain->should_wait) ck_ok(km_device_synchronize());
    KmCuMatrix *dst = &chain->x[1 - i % 2];
    const KmCuAffine options = {.bias = &bias,
                                .residual = dst,
                                .residual_scale = 0.5,
                                .input_norm = i % 2 ? KM_LAYER_NORM : KM_NO_NORM,
                                .norm_epsilon = 1e-5};
    ck_ok(i % 6 == 3
              ? km_cu_matrix_affine(dst, &chain->x[i % 2], &chain->w, &options)
              : km_cu_matrix_affine_prepared(dst, &chain->x[i % 2], &chain->weights, &options));
  }
}

/* A GPU starts a layer's kernel, and loads its weights, before the previous kernel has finished. */
START_TEST(orders_overlapping_layers) {
  constexpr int WIDTH = 1024;
  const int64_t rows = (int64_t[]){1, 8, 200}[_i / 2];
  KmMatrix results[2] = {};
  for (int i = 0; i < 2; i++) {
    KmRng rng = km_rng(_i);
    Chain chain = {.is_quantized = _i % 2, .should_wait = i};
    KmCuMatrix *matrices[] = {&chain.x[0], &chain.x[1], &chain.w};
    for (int j = 0; j < 3; j++) {
      matrices[j]->dtype = KM_F16;
      ck_ok(km_cu_matrix_resize(matrices[j], j < 2 ? rows : WIDTH, WIDTH, KM_UNDEFINED));
      ck_ok(km_cu_matrix_set_randn(matrices[j], &rng));
    }
    ck_ok(km_cu_matrix_scale(&chain.w, 1 / sqrt(WIDTH)));
    run_chain(&chain);
    ck_assert(isfinite(km_cu_matrix_sum(&chain.x[0])));
    ck_ok(km_matrix_resize(&results[i], rows, WIDTH, KM_UNDEFINED));
    ck_ok(km_cu_matrix_copy_to_host(&chain.x[0], &results[i], KM_NO_TRANS));
    for (int j = 0; j < 3; j++) km_cu_matrix_free(matrices[j]);
    km_cu_weights_free(&chain.weights);
  }
  ck_assert(memcmp(results[0].data, results[1].data, rows * WIDTH * sizeof(float)) == 0);
  km_matrix_free(&results[0]), km_matrix_free(&results[1]);
}
END_TEST

START_TEST(normalizes_inputs) {
  seed_random(_i);
  Layer layer;
  GemmShape shape = draw_shape(_i);
  shape.k += 16;
  draw_layer(&layer, _i, shape);
  KmMatrix normalized = draw_input_norm(&layer);
  Expected e = expect_sums(&layer, &normalized, &layer.w.values);
  const KmDtype dtype = layer.x.host.dtype;
  const double rounding = dtype == KM_F32 ? 1e-6 : dtype == KM_F16 ? 0x1p-11 : 0x1p-8;
  ck_ok(km_matrix_scale(&e.size, 1 + rounding / get_sum_tolerance()));
  check_layer(&layer, e, draw_below(3));
  km_matrix_free(&normalized);
}
END_TEST

START_TEST(propagates_non_finite_values) {
  const KmDtype dtype = _i % 2 ? KM_BF16 : KM_F16;
  const int64_t rows = (int64_t[]){3, 16, 150}[_i / 2 % 3];
  seed_random(_i);
  Layer layer;
  create_layer(&layer, (GemmShape){rows, 72, 136}, dtype, _i < 6 ? dtype : KM_F32, dtype);
  *get_value_address(&layer.x.values, 1, 135) = NAN;
  *get_value_address(&layer.x.values, 2, 0) = INFINITY;
  *get_value_address(&layer.w.values, 71, 5) = NAN;
  store_values(&layer.x), store_values(&layer.w);
  check_layer(&layer, expect_sums(&layer, &layer.x.values, &layer.w.values), _i % 3);
}
END_TEST

START_TEST(reports_prepared_weights) {
  const KmDtype dtype = _i ? KM_BF16 : KM_F16;
  MixedOperand w = create_mixed_operand(dtype, 256, 384, KM_NO_TRANS, true);
  KmCuWeights weights = {0};
  ck_ok(km_cu_weights_prepare(&weights, &w.cu, 2));
  ck_assert(weights.rows == 256 && weights.cols == 384 && weights.dtype == dtype);
  ck_assert(!weights.is_quantized);
  ck_assert_int_eq(weights.byte_count, 256 * 384 * 2);
  ck_ok(km_cu_weights_prepare_quantized(&weights, &w.cu, 0, 128));
  ck_assert(weights.rows == 256 && weights.cols == 384 && weights.dtype == dtype);
  ck_assert(weights.is_quantized && weights.block_size == 128);
  ck_assert_int_le(weights.byte_count, 256 * 384 * 11 / 10);
  km_cu_weights_free(&weights);
  ck_assert(weights.rows == 0 && weights.byte_count == 0 && !weights.is_quantized);
  free_mixed_operand(&w);
}
END_TEST

/* The cases are prepared, unprepared and quantized weights, each with three row counts. */
START_TEST(is_independent_of_thread_count) {
  seed_random(_i);
  Layer layer;
  draw_layer(&layer, _i, (GemmShape){(int64_t[]){2, 40, 333}[_i % 3], 531, 700});
  const int count = layer.host.offset_count;
  KmWeights weights = {0};
  ck_ok(_i < 6 ? km_weights_prepare(&weights, &layer.w.host, count)
               : km_weights_prepare_quantized(&weights, &layer.w.host, count, 0));
  KmMatrix results[2] = {{.dtype = layer.dst.host.dtype}, {.dtype = layer.dst.host.dtype}};
  for (int i = 0; i < 2; i++) {
    km_set_num_threads(i ? 7 : 1);
    ck_ok(km_matrix_resize(&results[i], layer.dst.host.rows, layer.dst.host.cols, KM_SET_ZERO));
    ck_ok(_i < 3 ? km_matrix_affine(&results[i], &layer.x.host, &layer.w.host, &layer.host)
                 : km_matrix_affine_prepared(&results[i], &layer.x.host, &weights, &layer.host));
  }
  km_set_num_threads(0);
  ck_assert(memcmp(results[0].data, results[1].data,
                   results->rows * results->cols * km_dtype_size(results->dtype)) == 0);
  km_matrix_free(&results[0]), km_matrix_free(&results[1]);
  km_weights_free(&weights);
  free_layer(&layer);
}
END_TEST

START_TEST(rejects_invalid_options) {
  Layer layer;
  create_layer(&layer, (GemmShape){7, 4, 8}, KM_F16, KM_F16, KM_F16);
  Expected unchanged = expect_scaled(&layer.dst.values, 1);
  KmCuMatrix dst = km_cu_matrix_row_range(&layer.dst.cu, 0, 4);
  const KmCuMatrix *x = &layer.x.cu, *w = &layer.w.cu;
  ck_fails(km_cu_matrix_affine(&dst, x, w, &(KmCuAffine){.row_step = -1}), KM_ERR_ARGUMENT,
           "row_step is -1");
  ck_fails(km_cu_matrix_affine(&dst, x, w, &(KmCuAffine){.row_step = 3}), KM_ERR_SHAPE,
           "dst->rows is 4; expected at most 3");
  ck_fails(km_cu_matrix_affine(&dst, x, w, &(KmCuAffine){(int64_t[]){1}, 1, .row_step = 2}),
           KM_ERR_RANGE, "offsets[0] is 1; expected 0 to 0");
  const KmCuVector short_row = km_cu_matrix_row(KM_REF(km_cu_matrix_col_range(w, 0, 4)), 0);
  ck_fails(km_cu_matrix_affine(&layer.dst.cu, x, w, &(KmCuAffine){.input_norm = 3}),
           KM_ERR_ARGUMENT, "input_norm is 3");
  ck_fails(km_cu_matrix_affine(&layer.dst.cu, x, w,
                               &(KmCuAffine){.input_norm = KM_RMS_NORM, .norm_epsilon = -1}),
           KM_ERR_ARGUMENT, "norm_epsilon is -1");
  ck_fails(km_cu_matrix_affine(&layer.dst.cu, x, w,
                               &(KmCuAffine){.input_norm = KM_LAYER_NORM, .norm_gain = &short_row}),
           KM_ERR_SHAPE, "norm_gain has shape 1x4; expected 1x8");
  check_mixed_result(&layer.dst, &unchanged, "after rejected calls");
  free_layer(&layer);
}
END_TEST

void add_layer_tests(TCase *tests) {
  tcase_add_loop_test(tests, computes_mixed_layers, 0, on_gpu() ? 128 : 90);
  tcase_add_loop_test(tests, normalizes_inputs, 0, on_gpu() ? 48 : 18);
  tcase_add_loop_test(tests, computes_model_layers, 0, on_gpu() ? 4 * COUNT_OF(model_shapes) : 4);
  if (on_gpu()) tcase_add_loop_test(tests, orders_overlapping_layers, 0, 6);
  tcase_add_loop_test(tests, propagates_non_finite_values, 0, 12);
  tcase_add_loop_test(tests, reports_prepared_weights, 0, 2);
  tcase_add_loop_test(tests, is_independent_of_thread_count, 0, 9);
  tcase_add_test(tests, rejects_invalid_options);
}
