/* One chunk of a streaming Conformer encoder, as a graph. Each stream attends to its chunk and to
 * a cache of earlier frames, and its causal depthwise convolution carries a state. */
#include "bin/bench/models/groups.h"
#include "bin/bench/models/random_model.h"
#include "examples/models/transformer.h"

constexpr int BLOCK_COUNT = 12;
constexpr int WIDTH = 256;
constexpr int HEAD_COUNT = 4;
constexpr int HIDDEN_SIZE = 2048;
constexpr int TAP_COUNT = 15;
constexpr int CHUNK_LENGTH = 16;
constexpr int CACHE_LENGTH = 64;
constexpr int MAX_STREAM_COUNT = 32;

typedef struct Block {
  Sublayer feed_forwards[2], attention, convolution;
  Conv depthwise;
  Norm norm;
  KmCuMatrix keys, values, conv_state;
} Block;

typedef struct Conformer {
  Block blocks[BLOCK_COUNT];
  KmCuMatrix input, x, gated;
  KmCuSegments chunks, cache;
  Workspace workspace;
} Conformer;

static Sublayer load_sublayer(Checkpoint *checkpoint, int input_layer_size, int hidden_size) {
  return (Sublayer){load_norm(checkpoint, "norm", WIDTH, 1e-5),
                    load_linear(checkpoint, "input", input_layer_size, WIDTH),
                    load_linear(checkpoint, "output", WIDTH, hidden_size)};
}

static Block load_block(Checkpoint *checkpoint, int stream_count) {
  const TensorShape cache_shape = {stream_count * (CACHE_LENGTH + CHUNK_LENGTH), WIDTH};
  const KmCuMatrix w = load_matrix(checkpoint, "depthwise", (TensorShape){WIDTH, 1, TAP_COUNT});
  const KmCuConv1d options = {
      .left_padding = TAP_COUNT - 1, .group_count = WIDTH, .activation = KM_SILU};
  return (Block){
      {load_sublayer(checkpoint, HIDDEN_SIZE, HIDDEN_SIZE),
       load_sublayer(checkpoint, HIDDEN_SIZE, HIDDEN_SIZE)},
      load_sublayer(checkpoint, 3 * WIDTH, WIDTH),
      load_sublayer(checkpoint, 2 * WIDTH, WIDTH),
      create_conv(checkpoint, "depthwise", w, TAP_COUNT, options),
      load_norm(checkpoint, "norm", WIDTH, 1e-5),
      load_matrix(checkpoint, "keys", cache_shape),
      load_matrix(checkpoint, "values", cache_shape),
      load_matrix(checkpoint, "state", (TensorShape){stream_count * (TAP_COUNT - 1), WIDTH})};
}

static void free_block(Block *block) {
  for (int i = 0; i < COUNT_OF(block->feed_forwards); i++) free_sublayer(&block->feed_forwards[i]);
  free_sublayer(&block->attention);
  free_sublayer(&block->convolution);
  free_conv(&block->depthwise);
  free_norm(&block->norm);
  km_cu_matrix_free(&block->keys);
  km_cu_matrix_free(&block->values);
  km_cu_matrix_free(&block->conv_state);
}

static void apply_convolution(Conformer *model, Block *block) {
  KmCuMatrix *x = &model->x, *convolved = &model->workspace.context;
  apply_linear(&model->gated, x, &block->convolution.input,
               make_norm_options(&block->convolution.norm));
  KmCuMatrix values = km_cu_matrix_col_range(&model->gated, 0, WIDTH);
  km_cu_matrix_apply_glu(&values, &model->gated);
  KmCuConv1d options = get_conv_options(&block->depthwise);
  options.segments = &model->chunks;
  options.state = &block->conv_state;
  km_cu_matrix_apply_conv1d_prepared(convolved, &values, &block->depthwise.weights, &options);
  apply_linear(x, convolved, &block->convolution.output,
               (KmCuAffine){.residual = x, .residual_scale = 1});
}

/* The feed-forward networks' factor of 1/2 and the batch norm are folded into the weights. */
static void encode_chunk(void *context) {
  Conformer *model = context;
  KmCuMatrix *x = &model->x;
  km_cu_matrix_assign(x, &model->input, KM_NO_TRANS);
  for (Block *block = model->blocks; block < model->blocks + BLOCK_COUNT; block++) {
    const KmCuAttention attention = {.head_count = HEAD_COUNT,
                                     .segments = &model->chunks,
                                     .key_cache = &block->keys,
                                     .value_cache = &block->values,
                                     .cache_segments = &model->cache};
    apply_feed_forward(x, &block->feed_forwards[0], KM_SILU, &model->workspace);
    apply_self_attention(x, &block->attention, &attention, &model->workspace);
    apply_convolution(model, block);
    apply_feed_forward(x, &block->feed_forwards[1], KM_SILU, &model->workspace);
    apply_norm(x, &block->norm);
  }
}

static void time_chunk(const Bench *bench, const Row *row, int stream_count) {
  Checkpoint checkpoint = create_random_checkpoint(row->dtype);
  const KmCuMatrix empty = {.dtype = checkpoint.precision.dtype};
  Conformer model = {
      .input = load_matrix(&checkpoint, "input", (TensorShape){stream_count * CHUNK_LENGTH, WIDTH}),
      .x = empty,
      .gated = empty,
      .workspace = create_workspace(empty.dtype)};
  for (int i = 0; i < BLOCK_COUNT; i++) model.blocks[i] = load_block(&checkpoint, stream_count);
  int32_t chunk_lengths[MAX_STREAM_COUNT], cache_lengths[MAX_STREAM_COUNT];
  for (int i = 0; i < stream_count; i++) {
    chunk_lengths[i] = CHUNK_LENGTH;
    cache_lengths[i] = CACHE_LENGTH;
  }
  km_cu_segments_assign(&model.chunks, chunk_lengths, stream_count);
  km_cu_segments_reserve(&model.cache, stream_count, CACHE_LENGTH + CHUNK_LENGTH);
  km_cu_segments_set_lengths(&model.cache, cache_lengths, stream_count);
  KmGraph graph = {0};
  km_graph_record(&graph, encode_chunk, &model);
  time_benchmark(bench, row, replay_graph, &graph);

  km_graph_free(&graph);
  for (int i = 0; i < BLOCK_COUNT; i++) free_block(&model.blocks[i]);
  km_cu_matrix_free(&model.input);
  km_cu_matrix_free(&model.x);
  km_cu_matrix_free(&model.gated);
  km_cu_segments_free(&model.chunks);
  km_cu_segments_free(&model.cache);
  free_workspace(&model.workspace);
}

void run_conformer_benchmarks(const Bench *bench) {
  for (int i = 0; i < COUNT_OF(PRECISION_NAMES); i++) {
    for (int count = 1; count <= MAX_STREAM_COUNT; count *= MAX_STREAM_COUNT) {
      const Name shape = format_name("frames=%d,batch=%d", CHUNK_LENGTH, count);
      const Row row = {"conformer-chunk", .shape = shape.text, .dtype = PRECISION_NAMES[i]};
      if (should_time_row(bench, &row)) time_chunk(bench, &row, count);
    }
  }
}
