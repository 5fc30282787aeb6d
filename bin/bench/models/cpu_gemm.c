/* The GEMM rows on the CPU: one affine layer, with prepared or unprepared weights. */
#include <math.h>
#include <stdio.h>

#include "bin/bench/models/groups.h"

/* A layer with at most MAX_THIN_ROWS rows cycles through this many bytes of weights, so that most
 * caches cannot hold them. */
constexpr int THIN_WEIGHT_BYTES = 1 << 27;
constexpr int MAX_THIN_ROWS = 16;
constexpr int MAX_COPIES = 32;

typedef struct Format {
  const char *name;
  KmDtype weights_dtype, input_dtype;
  bool is_quantized;
} Format;

/* FUSED adds a bias, GELU and a residual. */
typedef enum Variant : uint8_t { PREPARED, FUSED, UNPREPARED } Variant;

typedef struct Layer {
  KmMatrix dst, x, residual, w[MAX_COPIES];
  KmWeights weights[MAX_COPIES];
  KmAffine options;
  int copy_count;
} Layer;

static KmMatrix create_random_matrix(KmDtype dtype, int64_t rows, int64_t cols) {
  KmRng rng = km_rng(1);
  KmMatrix m = {.dtype = dtype};
  km_matrix_resize(&m, rows, cols, KM_UNDEFINED);
  km_matrix_set_randn(&m, &rng);
  return m;
}

static void run_prepared_layers(void *context) {
  Layer *layer = context;
  for (int i = 0; i < layer->copy_count; i++)
    km_matrix_affine_prepared(&layer->dst, &layer->x, &layer->weights[i], &layer->options);
}

static void run_unprepared_layers(void *context) {
  Layer *layer = context;
  for (int i = 0; i < layer->copy_count; i++)
    km_matrix_affine(&layer->dst, &layer->x, &layer->w[i], &layer->options);
}

static void create_weights(Layer *layer, Shape shape, const Format *format, Variant variant) {
  KmMatrix w = create_random_matrix(format->weights_dtype, shape.cols, shape.k);
  km_matrix_scale(&w, 1 / sqrt((double)shape.k));
  for (int i = 0; i < layer->copy_count; i++) {
    if (variant == UNPREPARED) {
      layer->w[i].dtype = w.dtype;
      km_matrix_assign(&layer->w[i], &w, KM_NO_TRANS);
    } else if (format->is_quantized) {
      km_weights_prepare_quantized(&layer->weights[i], &w, 0, 0);
    } else {
      km_weights_prepare(&layer->weights[i], &w, 0);
    }
  }
  km_matrix_free(&w);
}

static void time_layer(const Bench *bench, Shape shape, const Format *format, Variant variant) {
  const double weight_count = (double)shape.cols * (double)shape.k;
  const double weight_bytes =
      weight_count * (format->is_quantized ? 1 : (double)km_dtype_size(format->weights_dtype));
  Layer layer = {.copy_count = 1};
  if (shape.rows <= MAX_THIN_ROWS)
    layer.copy_count = (int)fmin(ceil(THIN_WEIGHT_BYTES / weight_bytes), MAX_COPIES);
  char label[64];
  snprintf(label, sizeof label, "%ldx%ldx%ld", (long)shape.rows, (long)shape.cols, (long)shape.k);
  const Row row = {(const char *[]){"gemm", "gemm-fused", "gemm-unprepared"}[variant],
                   .bytes = weight_bytes,
                   .flops = shape.rows > 1 ? 2 * (double)shape.rows * weight_count : 0,
                   .repeat_count = layer.copy_count,
                   .shape = label,
                   .dtype = format->name};
  if (!should_time_row(bench, &row)) return;
  layer.dst = create_random_matrix(format->input_dtype, shape.rows, shape.cols);
  layer.residual = create_random_matrix(format->input_dtype, shape.rows, shape.cols);
  layer.x = create_random_matrix(format->input_dtype, shape.rows, shape.k);
  create_weights(&layer, shape, format, variant);
  const KmVector bias = km_matrix_row(&layer.residual, 0);
  if (variant == FUSED) {
    layer.options = (KmAffine){
        .bias = &bias, .activation = KM_GELU, .residual = &layer.residual, .residual_scale = 1};
  }
  time_benchmark(bench, &row, variant == UNPREPARED ? run_unprepared_layers : run_prepared_layers,
                 &layer);
  km_matrix_free(&layer.dst), km_matrix_free(&layer.x), km_matrix_free(&layer.residual);
  for (int i = 0; i < layer.copy_count; i++)
    km_matrix_free(&layer.w[i]), km_weights_free(&layer.weights[i]);
}

void run_model_cpu_gemm_benchmarks(const Bench *bench) {
  static const Format formats[] = {{"f32", KM_F32, KM_F32},
                                   {"f16", KM_F16, KM_F16},
                                   {"bf16", KM_BF16, KM_BF16},
                                   {"int8", KM_F32, KM_F32, true}};
  static const Shape listed_shapes[] = {{1500, 2048, 512}, {499, 768, 3072}, {1, 51865, 512},
                                        {1, 5120, 1280},   {8, 1280, 5120},  {16, 5120, 1280}};
  if (bench->gpu) return;
  const Shapes shapes = has_user_shapes(bench) ? bench->product_shapes : SHAPES_OF(listed_shapes);
  for (const Format *format = formats; format < formats + COUNT_OF(formats); format++) {
    for (int i = 0; i < shapes.count; i++) {
      time_layer(bench, shapes.items[i], format, PREPARED);
      if (shapes.items[i].rows > MAX_THIN_ROWS) time_layer(bench, shapes.items[i], format, FUSED);
      if (!format->is_quantized) time_layer(bench, shapes.items[i], format, UNPREPARED);
    }
  }
}
