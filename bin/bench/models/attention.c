/* Attention and rotary position embedding. A shape is utterances x heads x keys x head size. */
#include <stdio.h>

#include "bin/bench/models/groups.h"

typedef enum AttentionKind {
  SELF,
  CAUSAL,
  BIASED,      /* with a bias for each head, as in relative position encodings */
  STREAMING,   /* a chunk of queries, and the keys of its left context */
  CROSS_STEP,  /* one query for each utterance */
  CACHED_STEP, /* the same, with one new key */
  ROTARY
} AttentionKind;

static const char *const kind_names[] = {
    "attention",       "attention-causal",     "attention-bias",
    "attention-chunk", "attention-cross-step", "attention-cached-step",
    "rotary"};

typedef struct AttentionShape {
  AttentionKind kind;
  int utterance_count, head_count, key_count, head_size;
  int group_size; /* 0 means 1 */
  bool is_gpu_only;
} AttentionShape;

static const AttentionShape shapes[] = {
    {SELF, 1, 20, 1500, 64},
    {SELF, 16, 12, 499, 64},
    {CAUSAL, 4, 16, 2048, 64},
    {SELF, 1, 8, 1500, 64},
    {SELF, 1, 12, 499, 64},
    {SELF, 8, 20, 1500, 64, .is_gpu_only = true},
    {CAUSAL, 2, 32, 2048, 128, .group_size = 4, .is_gpu_only = true},
    {SELF, 2, 8, 1000, 256, .is_gpu_only = true},
    {BIASED, 8, 4, 400, 36},
    {STREAMING, 1, 8, 80, 64},
    {CROSS_STEP, 1, 8, 1500, 64},
    {CROSS_STEP, 1, 20, 1500, 64},
    {CROSS_STEP, 8, 8, 1500, 64, .is_gpu_only = true},
    {CROSS_STEP, 8, 20, 1500, 64, .is_gpu_only = true},
    {CACHED_STEP, 1, 20, 100, 64},
    {CACHED_STEP, 8, 20, 100, 64},
    {CACHED_STEP, 1, 32, 8000, 128, .group_size = 4, .is_gpu_only = true},
    {ROTARY, 8, 32, 1024, 128}};

constexpr int CHUNK_FRAMES = 16;
constexpr int MIN_CACHE_ROWS = 448;
constexpr int MAX_LAYER_COUNT = 16;

/* A call runs layer_count layers. In a step, each has its own keys, as in a model. */
typedef struct Layers {
  const AttentionShape *shape;
  int layer_count;
  KmCuMatrix qkv, dst, bias, stored[MAX_LAYER_COUNT];
  KmCuSegments queries, keys;
  KmGraph graph;
} Layers;

static bool has_stored_keys(AttentionKind kind) { return kind >= STREAMING && kind <= CACHED_STEP; }

static int get_query_count(const AttentionShape *shape) {
  return shape->kind == STREAMING       ? CHUNK_FRAMES
         : has_stored_keys(shape->kind) ? 1
                                        : shape->key_count;
}

static int get_key_head_count(const AttentionShape *shape) {
  return shape->head_count / (shape->group_size ? shape->group_size : 1);
}

static void run_layer(Layers *layers, const KmCuMatrix *stored) {
  const AttentionShape *shape = layers->shape;
  const int64_t width = layers->dst.cols,
                key_width = (int64_t)get_key_head_count(shape) * shape->head_size;
  const KmCuMatrix q = km_cu_matrix_col_range(&layers->qkv, 0, width);
  if (shape->kind == ROTARY) {
    km_cu_matrix_apply_rotary_embedding(
        &layers->dst, &q, &(KmCuRotary){shape->head_count, .segments = &layers->queries});
    return;
  }
  KmCuAttention options = {
      shape->head_count, get_key_head_count(shape), .is_causal = shape->kind == CAUSAL,
      .bias = shape->kind == BIASED ? &layers->bias : nullptr, .segments = &layers->queries};
  KmCuMatrix k = km_cu_matrix_col_range(&layers->qkv, width, key_width),
             v = km_cu_matrix_col_range(&layers->qkv, width + key_width, key_width);
  KmCuMatrix stored_keys, stored_values;
  if (has_stored_keys(shape->kind)) {
    stored_keys = km_cu_matrix_col_range(stored, 0, key_width);
    stored_values = km_cu_matrix_col_range(stored, key_width, key_width);
    if (shape->kind == CACHED_STEP) {
      options.key_cache = &stored_keys, options.value_cache = &stored_values,
      options.cache_segments = &layers->keys;
    } else {
      k = stored_keys, v = stored_values, options.key_segments = &layers->keys;
    }
  }
  km_cu_matrix_compute_attention(&layers->dst, &q, &k, &v, &options);
}

static void run_layers(void *context) {
  Layers *layers = context;
  for (int i = 0; i < layers->layer_count; i++) run_layer(layers, &layers->stored[i]);
}

static void replay_layers(void *context) { km_graph_replay(&((Layers *)context)->graph); }

static KmCuMatrix make_normal_matrix(KmDtype dtype, int64_t rows, int64_t cols) {
  KmCuMatrix m = {.dtype = dtype};
  KmRng rng = km_rng(1);
  km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED);
  km_cu_matrix_set_randn(&m, &rng);
  return m;
}

static void create_segments(Layers *layers) {
  const AttentionShape *shape = layers->shape;
  const int count = shape->utterance_count;
  int32_t query_counts[16], key_counts[16];
  for (int i = 0; i < count; i++) {
    query_counts[i] = get_query_count(shape);
    key_counts[i] = shape->key_count - (shape->kind == CACHED_STEP);
  }
  km_cu_segments_assign(&layers->queries, query_counts, count);
  if (shape->kind == CACHED_STEP) {
    km_cu_segments_reserve(&layers->keys, count,
                           shape->key_count > MIN_CACHE_ROWS ? shape->key_count : MIN_CACHE_ROWS);
    km_cu_segments_set_lengths(&layers->keys, key_counts, count);
  } else {
    km_cu_segments_assign(&layers->keys, key_counts, count);
  }
}

static void time_shape(const Bench *bench, const AttentionShape *shape, KmDtype dtype) {
  char label[48];
  snprintf(label, sizeof label, "%dx%dx%dx%d", shape->utterance_count, shape->head_count,
           shape->key_count, shape->head_size);
  const bool is_stored = has_stored_keys(shape->kind);
  const int64_t width = (int64_t)shape->head_count * shape->head_size,
                key_width = (int64_t)get_key_head_count(shape) * shape->head_size;
  const double key_rows = (double)shape->utterance_count * shape->key_count;
  Layers layers = {shape, is_stored ? MAX_LAYER_COUNT : bench->gpu ? 8 : 1};
  Row row = {kind_names[shape->kind], .repeat_count = layers.layer_count, .shape = label,
             .dtype = km_dtype_name(dtype)};
  if (shape->kind >= CROSS_STEP) {
    row.bytes = 2 * key_rows * (double)(key_width * km_dtype_size(dtype));
  } else {
    row.flops = (shape->kind == CAUSAL ? 2 : 4) * key_rows * get_query_count(shape) * (double)width;
  }
  if (!should_time_row(bench, &row)) return;

  create_segments(&layers);
  layers.qkv = make_normal_matrix(dtype, layers.queries.row_count,
                                  width + (shape->kind == ROTARY ? 0 : 2 * key_width));
  layers.dst = make_normal_matrix(dtype, layers.queries.row_count, width);
  if (shape->kind == BIASED)
    layers.bias = make_normal_matrix(dtype, layers.queries.row_count,
                                     (int64_t)shape->head_count * shape->key_count);
  for (int i = 0; is_stored && i < layers.layer_count; i++)
    layers.stored[i] = make_normal_matrix(dtype, layers.keys.row_count, 2 * key_width);
  km_graph_record(&layers.graph, run_layers, &layers);
  time_benchmark(bench, &row, replay_layers, &layers);
  km_graph_free(&layers.graph);
  for (int i = 0; i < MAX_LAYER_COUNT; i++) km_cu_matrix_free(&layers.stored[i]);
  km_cu_matrix_free(&layers.qkv);
  km_cu_matrix_free(&layers.dst);
  km_cu_matrix_free(&layers.bias);
  km_cu_segments_free(&layers.queries);
  km_cu_segments_free(&layers.keys);
}

void run_model_attention_benchmarks(const Bench *bench) {
  static const KmDtype dtypes[] = {KM_F32, KM_F16, KM_BF16};
  for (int d = 0; d < COUNT_OF(dtypes); d++) {
    for (int i = 0; i < COUNT_OF(shapes); i++) {
      if (bench->gpu || !shapes[i].is_gpu_only) time_shape(bench, &shapes[i], dtypes[d]);
    }
  }
}
