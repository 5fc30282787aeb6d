#include "whisper_model.h"

#include <stdlib.h>

constexpr double NORM_EPSILON = 1e-5;
constexpr int CONV_TAP_COUNT = 3;
/* The convolutions' inputs keep this many rows of zeros at each end, which saves a padded copy. */
constexpr int CONV_PADDING = 1;

static Sublayer load_attention(Checkpoint *checkpoint, const char *name, const char *letters,
                               int width) {
  return (Sublayer){load_norm(checkpoint, NAME("%s_layer_norm", name), width, NORM_EPSILON),
                    load_projections(checkpoint, name, letters, width, false),
                    load_linear(checkpoint, NAME("%s.out_proj", name), width, width)};
}

static WhisperLayer load_layer(Checkpoint *checkpoint, const char *name, int width, int hidden_size,
                               bool is_decoder) {
  WhisperLayer layer = {
      load_attention(checkpoint, NAME("%s.self_attn", name), "qkv", width),
      {load_norm(checkpoint, NAME("%s.final_layer_norm", name), width, NORM_EPSILON),
       load_linear(checkpoint, NAME("%s.fc1", name), hidden_size, width),
       load_linear(checkpoint, NAME("%s.fc2", name), width, hidden_size)}};
  if (is_decoder) {
    layer.cross_attention = load_attention(checkpoint, NAME("%s.encoder_attn", name), "q", width);
    layer.memory = load_projections(checkpoint, NAME("%s.encoder_attn", name), "kv", width, false);
  }
  return layer;
}

static WhisperStack load_stack(Checkpoint *checkpoint, const WhisperConfig *config,
                               bool is_decoder) {
  const char *name = is_decoder ? "model.decoder" : "model.encoder";
  const WhisperStackConfig *sizes = is_decoder ? &config->decoder : &config->encoder;
  const WhisperStack stack = {
      load_matrix(checkpoint, NAME("%s.embed_positions.weight", name),
                  (TensorShape){sizes->position_count, config->width}),
      allocate_array(sizes->layer_count, sizeof(WhisperLayer)),
      load_norm(checkpoint, NAME("%s.layer_norm", name), config->width, NORM_EPSILON)};
  for (int i = 0; i < sizes->layer_count; i++) {
    stack.layers[i] = load_layer(checkpoint, NAME("%s.layers.%d", name, i), config->width,
                                 sizes->hidden_size, is_decoder);
  }
  return stack;
}

static Conv load_conv(Checkpoint *checkpoint, const char *name, int output_size, int input_size,
                      int stride) {
  const KmCuMatrix w = load_matrix(checkpoint, NAME("%s.weight", name),
                                   (TensorShape){output_size, input_size, CONV_TAP_COUNT});
  return create_conv(checkpoint, name, w, CONV_TAP_COUNT,
                     (KmCuConv1d){.stride = stride, .activation = KM_GELU});
}

Whisper load_whisper(Checkpoint *checkpoint, const WhisperConfig *config) {
  const int width = config->width;
  const TensorShape embedding_shape = {config->vocabulary_size, width};
  Whisper model = {*config};
  model.embedding = load_matrix(checkpoint, "model.decoder.embed_tokens.weight", embedding_shape);
  if (config->has_untied_output) {
    KmCuMatrix w = load_matrix(checkpoint, "proj_out.weight", embedding_shape);
    model.output = create_linear(&w, checkpoint->precision);
    km_cu_matrix_free(&w);
  } else if (checkpoint->precision.is_quantized) {
    model.output = create_linear(&model.embedding, checkpoint->precision);
  }
  km_cu_vector_resize(&model.output.bias, config->vocabulary_size, KM_SET_ZERO);
  model.convs[0] = load_conv(checkpoint, "model.encoder.conv1", width, config->mel_count, 1);
  model.convs[1] = load_conv(checkpoint, "model.encoder.conv2", width, width, FRAMES_PER_POSITION);
  model.encoder = load_stack(checkpoint, config, false);
  model.decoder = load_stack(checkpoint, config, true);
  return model;
}

static void free_stack(WhisperStack *stack, int layer_count) {
  for (int i = 0; i < layer_count; i++) {
    free_sublayer(&stack->layers[i].self_attention);
    free_sublayer(&stack->layers[i].feed_forward);
    free_sublayer(&stack->layers[i].cross_attention);
    free_linear(&stack->layers[i].memory);
  }
  free(stack->layers);
  free_norm(&stack->norm);
  km_cu_matrix_free(&stack->positions);
}

void free_whisper(Whisper *model) {
  for (int i = 0; i < 2; i++) free_conv(&model->convs[i]);
  free_stack(&model->encoder, model->config.encoder.layer_count);
  free_stack(&model->decoder, model->config.decoder.layer_count);
  km_cu_matrix_free(&model->embedding);
  free_linear(&model->output);
}

static KmCuMatrix create_matrix(KmDtype dtype, int64_t rows, int64_t cols) {
  KmCuMatrix matrix = {.dtype = dtype};
  km_cu_matrix_resize(&matrix, rows, cols, KM_SET_ZERO);
  return matrix;
}

static KmCuSegments create_equal_segments(int count, int32_t length) {
  KmCuSegments segments = {0};
  int32_t *lengths = allocate_array(count, sizeof *lengths);
  for (int i = 0; i < count; i++) lengths[i] = length;
  km_cu_segments_assign(&segments, lengths, count);
  free(lengths);
  return segments;
}

void resize_whisper_batch(WhisperBatch *batch, const Whisper *model, int size) {
  if (batch->model == model && batch->size == size) return;
  free_whisper_batch(batch);
  const WhisperConfig *config = &model->config;
  const KmDtype dtype = model->embedding.dtype;
  const int64_t width = config->width, position_count = config->encoder.position_count;
  const int64_t padded_frame_count = FRAMES_PER_POSITION * position_count + 2 * CONV_PADDING;
  *batch =
      (WhisperBatch){model,
                     size,
                     .mel = create_matrix(dtype, size * padded_frame_count, config->mel_count),
                     .audio = create_matrix(dtype, size * position_count, width),
                     .logits = create_matrix(KM_F32, size, config->vocabulary_size),
                     .conv_output = create_matrix(dtype, padded_frame_count, width),
                     .text = create_matrix(dtype, size, width),
                     .audio_segments = create_equal_segments(size, position_count),
                     .step_segments = create_equal_segments(size, 1),
                     .caches = allocate_array(config->decoder.layer_count, sizeof(WhisperCache)),
                     .encoder_workspace = create_workspace(dtype),
                     .decoder_workspace = create_workspace(dtype)};
  km_cu_array_resize(&batch->tokens, size, KM_SET_ZERO);
  km_cu_segments_reserve(&batch->cache_segments, size, config->decoder.position_count);
  const int64_t cache_rows = batch->cache_segments.row_count;
  for (int i = 0; i < config->decoder.layer_count; i++) {
    batch->caches[i] = (WhisperCache){create_matrix(dtype, cache_rows, width),
                                      create_matrix(dtype, cache_rows, width),
                                      {.dtype = dtype}};
  }
}

void free_whisper_batch(WhisperBatch *batch) {
  if (!batch->model) return;
  km_graph_free(&batch->encoder_graph);
  km_graph_free(&batch->step_graph);
  for (int i = 0; i < batch->model->config.decoder.layer_count; i++) {
    km_cu_matrix_free(&batch->caches[i].keys);
    km_cu_matrix_free(&batch->caches[i].values);
    km_cu_matrix_free(&batch->caches[i].memory);
  }
  free(batch->caches);
  KmCuMatrix *matrices[] = {&batch->mel, &batch->audio, &batch->logits, &batch->conv_output,
                            &batch->text};
  for (size_t i = 0; i < sizeof matrices / sizeof *matrices; i++) km_cu_matrix_free(matrices[i]);
  km_cu_segments_free(&batch->audio_segments);
  km_cu_segments_free(&batch->step_segments);
  km_cu_segments_free(&batch->cache_segments);
  km_cu_array_free(&batch->tokens);
  free_workspace(&batch->encoder_workspace);
  free_workspace(&batch->decoder_workspace);
  *batch = (WhisperBatch){0};
}

static KmCuMatrix get_row_block(const KmCuMatrix *m, int index, int block_count) {
  const int64_t rows = m->rows / block_count;
  return km_cu_matrix_row_range(m, index * rows, rows);
}

static KmCuMatrix remove_padding(KmCuMatrix m) {
  return km_cu_matrix_row_range(&m, CONV_PADDING, m.rows - 2 * CONV_PADDING);
}

KmCuMatrix get_whisper_input(const WhisperBatch *batch, int index) {
  return remove_padding(get_row_block(&batch->mel, index, batch->size));
}

static void embed_window(WhisperBatch *batch, int index) {
  const Conv *convs = batch->model->convs;
  const KmCuMatrix mel = get_row_block(&batch->mel, index, batch->size);
  KmCuConv1d options = get_conv_options(&convs[0]);
  km_cu_matrix_apply_conv1d_prepared(KM_REF(remove_padding(batch->conv_output)), &mel,
                                     &convs[0].weights, &options);
  options = get_conv_options(&convs[1]);
  options.residual = &batch->model->encoder.positions;
  options.residual_scale = 1;
  km_cu_matrix_apply_conv1d_prepared(KM_REF(get_row_block(&batch->audio, index, batch->size)),
                                     &batch->conv_output, &convs[1].weights, &options);
}

static void encode_windows(void *user) {
  WhisperBatch *batch = user;
  const Whisper *model = batch->model;
  KmCuMatrix *x = &batch->audio;
  for (int i = 0; i < batch->size; i++) embed_window(batch, i);
  const KmCuAttention attention = {.head_count = model->config.encoder.head_count,
                                   .segments = &batch->audio_segments};
  for (int i = 0; i < model->config.encoder.layer_count; i++) {
    const WhisperLayer *layer = &model->encoder.layers[i];
    apply_self_attention(x, &layer->self_attention, &attention, &batch->encoder_workspace);
    apply_feed_forward(x, &layer->feed_forward, KM_GELU, &batch->encoder_workspace);
  }
  apply_norm(x, &model->encoder.norm);
}

/* The cache lengths are on the device, so one recording of this serves every step. */
static void decode_tokens(void *user) {
  WhisperBatch *batch = user;
  const Whisper *model = batch->model;
  KmCuMatrix *x = &batch->text;
  km_cu_matrix_copy_rows(x, &model->embedding, &batch->tokens);
  km_cu_matrix_add_rows(x, 1, &model->decoder.positions, &batch->cache_segments.lengths);
  KmCuAttention self = {.head_count = model->config.decoder.head_count,
                        .is_causal = true,
                        .segments = &batch->step_segments,
                        .cache_segments = &batch->cache_segments};
  const KmCuAttention cross = {.head_count = self.head_count,
                               .segments = &batch->step_segments,
                               .key_segments = &batch->audio_segments};
  for (int i = 0; i < model->config.decoder.layer_count; i++) {
    const WhisperLayer *layer = &model->decoder.layers[i];
    self.key_cache = &batch->caches[i].keys;
    self.value_cache = &batch->caches[i].values;
    apply_self_attention(x, &layer->self_attention, &self, &batch->decoder_workspace);
    apply_cross_attention(x, &batch->caches[i].memory, &layer->cross_attention, &cross,
                          &batch->decoder_workspace);
    apply_feed_forward(x, &layer->feed_forward, KM_GELU, &batch->decoder_workspace);
  }
  km_cu_segments_advance(&batch->cache_segments, &batch->step_segments);
  KmCuAffine output = make_norm_options(&model->decoder.norm);
  output.bias = &model->output.bias;
  if (model->output.weights.rows > 0) {
    km_cu_matrix_affine_prepared(&batch->logits, x, &model->output.weights, &output);
  } else {
    km_cu_matrix_affine(&batch->logits, x, &model->embedding, &output);
  }
  km_cu_matrix_find_row_max_id(&batch->logits, &batch->tokens);
}

static void run_graph(KmGraph *graph, bool *is_recorded, KmGraphBody body, void *user) {
  if (*is_recorded) {
    km_graph_replay(graph);
  } else {
    *is_recorded = km_graph_record(graph, body, user) == KM_OK;
  }
}

void run_whisper_encoder(WhisperBatch *batch) {
  run_graph(&batch->encoder_graph, &batch->has_encoder_graph, encode_windows, batch);
}

void start_whisper_decoder(WhisperBatch *batch) {
  const Whisper *model = batch->model;
  for (int i = 0; i < model->config.decoder.layer_count; i++) {
    apply_linear(&batch->caches[i].memory, &batch->audio, &model->decoder.layers[i].memory,
                 (KmCuAffine){0});
  }
  int32_t *zeros = allocate_array(batch->size, sizeof *zeros);
  km_cu_segments_set_lengths(&batch->cache_segments, zeros, batch->size);
  free(zeros);
}

void run_whisper_decoder_step(WhisperBatch *batch) {
  run_graph(&batch->step_graph, &batch->has_step_graph, decode_tokens, batch);
}
