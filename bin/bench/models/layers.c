/* Normalization layers and convolutions. Each row replays a graph of several calls, as a model
 * does.
 */
#include <stdio.h>

#include "bin/bench/models/groups.h"

constexpr int MAX_BATCH_SIZE = 64;

typedef struct LayerShape {
  const char *name;
  void (*run)(void *layer);
  int batch_size, rows, cols; /* of the input; a batch has segments */
  int dst_cols, tap_count;    /* for a convolution */
  KmCuConv1d options;
} LayerShape;

typedef struct Layer {
  LayerShape shape;
  KmCuMatrix x, dst, w, x_deriv, w_deriv, statistics;
  KmCuVector gain, bias;
  KmCuSegments segments, dst_segments;
  KmCuConvWeights weights;
  KmGraph graph;
  int repeat_count;
} Layer;

static void run_layer_norm(void *context) {
  Layer *layer = context;
  km_cu_matrix_apply_layer_norm(&layer->dst, &layer->x, &layer->gain, &layer->bias, 1e-5);
}

static void run_layer_norm_backward(void *context) {
  Layer *layer = context;
  km_cu_matrix_backprop_layer_norm(&layer->x_deriv, KM_REF(km_cu_matrix_row(&layer->statistics, 0)),
                                   &layer->bias, &layer->x, &layer->gain, &layer->dst, 1e-5);
}

static void run_group_norm(void *context) {
  Layer *layer = context;
  km_cu_matrix_apply_group_norm(&layer->dst, &layer->x, layer->shape.options.segments,
                                layer->x.cols, &layer->gain, &layer->bias, 1e-5, KM_GELU);
}

static void run_pooling(void *context) {
  Layer *layer = context;
  km_cu_matrix_pool_statistics(&layer->statistics, &layer->x, layer->shape.options.segments, 1e-5);
}

static void run_conv(void *context) {
  Layer *layer = context;
  km_cu_matrix_apply_conv1d_prepared(&layer->dst, &layer->x, &layer->weights,
                                     &layer->shape.options);
}

static void run_conv_backward(void *context) {
  Layer *layer = context;
  km_cu_matrix_backprop_conv1d(&layer->x_deriv, &layer->w_deriv, &layer->bias, &layer->x, &layer->w,
                               &layer->dst, &layer->shape.options);
}

static const LayerShape shapes[] = {
    {"layer-norm", run_layer_norm, 1, 1, 1280},
    {"layer-norm", run_layer_norm, 1, 8, 512},
    {"layer-norm", run_layer_norm, 1, 499, 768},
    {"layer-norm", run_layer_norm, 1, 1500, 1280},
    {"layer-norm", run_layer_norm, 1, 24000, 1280},
    {"layer-norm-backward", run_layer_norm_backward, 1, 16384, 1024},
    {"group-norm-gelu", run_group_norm, 1, 31999, 512},
    {"statistics-pooling", run_pooling, 64, 400, 1500},
    {"conv1d", run_conv, 1, 160000, 1, 512, 10, {.stride = 5}},
    {"conv1d", run_conv, 1, 31999, 512, 512, 3, {.stride = 2}},
    {"conv1d", run_conv, 8, 3999, 512, 512, 3, {.stride = 2}},
    {"conv1d", run_conv, 1, 3000, 80, 512, 3, {.left_padding = 1, .right_padding = 1}},
    {"conv1d", run_conv, 32, 300, 512, 512, 3, {1, 3, 3, 3}},
    {"conv1d", run_conv, 1, 499, 768, 768, 128, {1, 1, 64, 63, 16}},
    {"conv1d", run_conv, 8, 499, 768, 768, 128, {1, 1, 64, 63, 16}},
    {"conv1d", run_conv, 1, 16, 512, 512, 31, {1, 1, 30, 0, 512}},
    {"conv1d", run_conv, 32, 1000, 512, 512, 31, {1, 1, 15, 15, 512}},
    {"conv1d", run_conv, 32, 1000, 512, 512, 4, {1, 1, 3, 0, 512}},
    {"conv1d-backward", run_conv_backward, 32, 300, 512, 512, 3, {1, 1, 1, 1}},
    {"conv1d-backward", run_conv_backward, 32, 300, 512, 512, 31, {1, 1, 15, 15, 512}},
};

static KmCuMatrix make_random_matrix(KmDtype dtype, int64_t rows, int64_t cols, KmRng *rng) {
  KmCuMatrix m = {.dtype = dtype};
  km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED);
  km_cu_matrix_set_randn(&m, rng);
  return m;
}

static const KmCuSegments *assign_equal_lengths(KmCuSegments *segments, int count, int64_t length) {
  int32_t lengths[MAX_BATCH_SIZE];
  for (int i = 0; i < count; i++) lengths[i] = (int32_t)length;
  if (count > 1) km_cu_segments_assign(segments, lengths, count);
  return count > 1 ? segments : nullptr;
}

static int64_t count_dst_rows(const LayerShape *shape) {
  return shape->tap_count ? km_cu_count_conv1d_rows(shape->rows, shape->tap_count, &shape->options)
                          : shape->rows;
}

static int64_t count_weight_cols(const LayerShape *shape) {
  return (int64_t)shape->cols / (shape->options.group_count ?: 1) * shape->tap_count;
}

static void create_layer(Layer *layer, KmDtype dtype) {
  LayerShape *shape = &layer->shape;
  const int64_t count = shape->batch_size, dst_cols = shape->dst_cols ?: shape->cols;
  KmRng rng = km_rng(1);
  layer->x = make_random_matrix(dtype, count * shape->rows, shape->cols, &rng);
  layer->dst = make_random_matrix(dtype, count * count_dst_rows(shape), dst_cols, &rng);
  layer->statistics =
      make_random_matrix(dtype, count, (shape->run == run_pooling ? 2 : 1) * dst_cols, &rng);
  layer->w = make_random_matrix(dtype, dst_cols, count_weight_cols(shape), &rng);
  if (shape->run == run_layer_norm_backward || shape->run == run_conv_backward) {
    layer->x_deriv = make_random_matrix(dtype, layer->x.rows, layer->x.cols, &rng);
    layer->w_deriv = make_random_matrix(dtype, layer->w.rows, layer->w.cols, &rng);
  }
  KmCuVector *vectors[] = {&layer->gain, &layer->bias};
  for (int i = 0; i < COUNT_OF(vectors); i++) {
    vectors[i]->dtype = dtype;
    km_cu_vector_resize(vectors[i], dst_cols, KM_UNDEFINED);
    km_cu_vector_set_randn(vectors[i], &rng);
  }
  shape->options.dst_segments =
      assign_equal_lengths(&layer->dst_segments, shape->batch_size, count_dst_rows(shape));
  shape->options.segments = assign_equal_lengths(&layer->segments, shape->batch_size, shape->rows);
  shape->options.bias = &layer->bias;
  if (shape->tap_count)
    km_cu_conv_weights_prepare(&layer->weights, &layer->w, shape->tap_count, &shape->options);
}

static void free_layer(Layer *layer) {
  KmCuMatrix *matrices[] = {&layer->x,       &layer->dst,     &layer->w,
                            &layer->x_deriv, &layer->w_deriv, &layer->statistics};
  km_graph_free(&layer->graph);
  for (int i = 0; i < COUNT_OF(matrices); i++) km_cu_matrix_free(matrices[i]);
  km_cu_vector_free(&layer->gain), km_cu_vector_free(&layer->bias);
  km_cu_segments_free(&layer->segments), km_cu_segments_free(&layer->dst_segments);
  km_cu_conv_weights_free(&layer->weights);
}

static void repeat_layer(void *context) {
  Layer *layer = context;
  for (int i = 0; i < layer->repeat_count; i++) layer->shape.run(layer);
}

static void replay_layer(void *context) { km_graph_replay(&((Layer *)context)->graph); }

static void time_layer(const Bench *bench, const LayerShape *shape, KmDtype dtype) {
  /* Batch x rows x channels, then output channels, taps, stride, dilation, groups and padding. */
  char label[96];
  const KmCuConv1d *options = &shape->options;
  const int length =
      snprintf(label, sizeof label, "%dx%dx%d", shape->batch_size, shape->rows, shape->cols);
  if (shape->tap_count) {
    snprintf(label + length, sizeof label - (size_t)length, "x%d,k%d,s%d,d%d,g%d,p%d",
             shape->dst_cols, shape->tap_count, options->stride ?: 1, options->dilation ?: 1,
             options->group_count ?: 1, options->left_padding + options->right_padding);
  }
  const double input_size = (double)shape->batch_size * shape->rows * shape->cols;
  const double dst_size =
      (double)shape->batch_size * (double)count_dst_rows(shape) * (shape->dst_cols ?: shape->cols);
  const bool is_backward = shape->run == run_layer_norm_backward || shape->run == run_conv_backward;
  const double size = input_size * (1 + is_backward) + (shape->run == run_pooling ? 0 : dst_size);
  const int64_t k = count_weight_cols(shape);
  const Row row = {shape->name,
                   .bytes = size * (double)km_dtype_size(dtype),
                   .flops = k > 64 ? (is_backward ? 4 : 2) * dst_size * (double)k : 0,
                   .repeat_count = !bench->gpu  ? 1
                                   : size < 1e7 ? 32
                                                : 4,
                   .shape = label,
                   .dtype = km_dtype_name(dtype)};
  if (!should_time_row(bench, &row)) return;
  Layer layer = {*shape, .repeat_count = row.repeat_count};
  create_layer(&layer, dtype);
  if (km_graph_record(&layer.graph, repeat_layer, &layer) == KM_OK)
    time_benchmark(bench, &row, replay_layer, &layer);
  free_layer(&layer);
}

void run_model_layers_benchmarks(const Bench *bench) {
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    time_layer(bench, &shapes[i], KM_F32);
    time_layer(bench, &shapes[i], KM_F16);
  }
}
