#include "wav2vec2_model.h"

#include <stdlib.h>

constexpr double CONV_NORM_EPSILON = 1e-5;

static bool has_conv_norm(const Wav2Vec2Config *config, int index) {
  return index == 0 || config->has_conv_layer_norms;
}

static void load_feature_extractor(Wav2Vec2 *model, Checkpoint *checkpoint) {
  const Wav2Vec2Config *config = &model->config;
  for (int i = 0, input_size = 1; i < config->conv_count; input_size = config->convs[i++].width) {
    const Name layer = format_name("wav2vec2.feature_extractor.conv_layers.%d", i);
    const Name conv = format_name("%s.conv", layer.text);
    const int width = config->convs[i].width, tap_count = config->convs[i].tap_count;
    const KmCuMatrix w = load_matrix(checkpoint, NAME("%s.weight", conv.text),
                                     (TensorShape){width, input_size, tap_count});
    const KmCuConv1d options = {.stride = config->convs[i].stride,
                                .activation = has_conv_norm(config, i) ? KM_IDENTITY : KM_GELU};
    model->convs[i] =
        create_conv(checkpoint, config->has_conv_bias ? conv.text : nullptr, w, tap_count, options);
    if (!has_conv_norm(config, i)) continue;
    model->conv_norms[i] =
        load_norm(checkpoint, NAME("%s.layer_norm", layer.text), width, CONV_NORM_EPSILON);
  }
}

/* Each tap's weights are stored as a magnitude and a direction, under either of two names. */
static Conv load_position_conv(Checkpoint *checkpoint, const Wav2Vec2Config *config) {
  const char *name = "wav2vec2.encoder.pos_conv_embed.conv";
  const bool has_old_names = has_tensor(checkpoint, NAME("%s.weight_g", name));
  const char *magnitude_name = has_old_names ? "weight_g" : "parametrizations.weight.original0";
  const char *direction_name = has_old_names ? "weight_v" : "parametrizations.weight.original1";
  const int tap_count = config->position_tap_count;
  const int64_t width = config->width, group_width = width / config->position_group_count;
  KmCuMatrix magnitudes = {0}, directions = {0}, w = {.dtype = checkpoint->precision.dtype};
  read_tensor(&magnitudes, checkpoint, NAME("%s.%s", name, magnitude_name),
              (TensorShape){1, 1, tap_count});
  read_tensor(&directions, checkpoint, NAME("%s.%s", name, direction_name),
              (TensorShape){width, group_width, tap_count});

  KmCuMatrix taps = km_cu_matrix_reshape(&directions, width * group_width, tap_count);
  KmCuVector scales = {0};
  km_cu_vector_resize(&scales, tap_count, KM_UNDEFINED);
  km_cu_vector_add_diag_mat2(&scales, 1, &taps, KM_TRANS, 0);
  km_cu_vector_pow(&scales, &scales, -0.5);
  km_cu_vector_mul_elements(&scales, KM_REF(km_cu_matrix_row(&magnitudes, 0)));
  km_cu_matrix_mul_cols_vec(&taps, &scales);
  km_cu_matrix_assign(&w, &directions, KM_NO_TRANS);
  km_cu_vector_free(&scales);
  km_cu_matrix_free(&magnitudes);
  km_cu_matrix_free(&directions);
  return create_conv(checkpoint, name, w, tap_count,
                     (KmCuConv1d){.left_padding = tap_count / 2,
                                  .right_padding = (tap_count - 1) / 2,
                                  .group_count = config->position_group_count,
                                  .activation = KM_GELU});
}

static Wav2Vec2Layer load_layer(Checkpoint *checkpoint, const char *name,
                                const Wav2Vec2Config *config) {
  const int width = config->width, hidden_size = config->hidden_size;
  return (Wav2Vec2Layer){
      {load_norm(checkpoint, NAME("%s.layer_norm", name), width, config->norm_epsilon),
       load_projections(checkpoint, NAME("%s.attention", name), "qkv", width, true),
       load_linear(checkpoint, NAME("%s.attention.out_proj", name), width, width),
       .is_post_norm = !config->is_pre_norm},
      {load_norm(checkpoint, NAME("%s.final_layer_norm", name), width, config->norm_epsilon),
       load_linear(checkpoint, NAME("%s.feed_forward.intermediate_dense", name), hidden_size,
                   width),
       load_linear(checkpoint, NAME("%s.feed_forward.output_dense", name), width, hidden_size),
       .is_post_norm = !config->is_pre_norm}};
}

Wav2Vec2 load_wav2vec2(Checkpoint *checkpoint, const Wav2Vec2Config *config) {
  const int width = config->width, feature_size = config->convs[config->conv_count - 1].width;
  const double epsilon = config->norm_epsilon;
  Wav2Vec2 model = {*config, .layers = allocate_array(config->layer_count, sizeof(Wav2Vec2Layer))};
  load_feature_extractor(&model, checkpoint);
  model.feature_norm =
      load_norm(checkpoint, "wav2vec2.feature_projection.layer_norm", feature_size, epsilon);
  model.projection =
      load_linear(checkpoint, "wav2vec2.feature_projection.projection", width, feature_size);
  model.position_conv = load_position_conv(checkpoint, config);
  model.encoder_norm = load_norm(checkpoint, "wav2vec2.encoder.layer_norm", width, epsilon);
  for (int i = 0; i < config->layer_count; i++) {
    model.layers[i] = load_layer(checkpoint, NAME("wav2vec2.encoder.layers.%d", i), config);
  }
  model.output = load_linear(checkpoint, "lm_head", config->vocabulary_size, width);
  return model;
}

void free_wav2vec2(Wav2Vec2 *model) {
  for (int i = 0; i < model->config.conv_count; i++) {
    free_conv(&model->convs[i]);
    free_norm(&model->conv_norms[i]);
  }
  for (int i = 0; i < model->config.layer_count; i++) {
    free_sublayer(&model->layers[i].attention);
    free_sublayer(&model->layers[i].feed_forward);
  }
  free(model->layers);
  free_conv(&model->position_conv);
  free_norm(&model->feature_norm);
  free_norm(&model->encoder_norm);
  free_linear(&model->projection);
  free_linear(&model->output);
}

static int64_t count_conv_rows(const Conv *conv, int64_t row_count) {
  return km_cu_count_conv1d_rows(row_count, conv->tap_count, &conv->options);
}

int64_t count_wav2vec2_frames(const Wav2Vec2 *model, int64_t sample_count) {
  int64_t count = sample_count;
  for (int i = 0; i < model->config.conv_count; i++)
    count = count_conv_rows(&model->convs[i], count);
  return count;
}

Wav2Vec2Batch create_wav2vec2_batch(const Wav2Vec2 *model, const KmCuMatrix *utterances, int size) {
  const Wav2Vec2Config *config = &model->config;
  const KmCuMatrix empty = {.dtype = utterances[0].dtype};
  Wav2Vec2Batch batch = {model,
                         size,
                         utterances,
                         .features = empty,
                         .projected = empty,
                         .encoded = empty,
                         .workspace = create_workspace(empty.dtype)};
  for (int i = 0; i < config->conv_count; i++) batch.conv_outputs[i] = empty;
  int32_t *lengths = allocate_array(size, sizeof *lengths);
  for (int i = 0; i < size; i++) lengths[i] = count_wav2vec2_frames(model, utterances[i].rows);
  km_cu_segments_assign(&batch.segments, lengths, size);
  free(lengths);
  const int64_t rows = batch.segments.row_count;
  km_cu_matrix_resize(&batch.features, rows, config->convs[config->conv_count - 1].width,
                      KM_UNDEFINED);
  km_cu_matrix_resize(&batch.encoded, rows, config->width, KM_UNDEFINED);
  return batch;
}

void free_wav2vec2_batch(Wav2Vec2Batch *batch) {
  for (int i = 0; i < MAX_CONV_COUNT; i++) km_cu_matrix_free(&batch->conv_outputs[i]);
  km_cu_segments_free(&batch->segments);
  km_cu_matrix_free(&batch->logits);
  km_cu_matrix_free(&batch->features);
  km_cu_matrix_free(&batch->projected);
  km_cu_matrix_free(&batch->encoded);
  free_workspace(&batch->workspace);
}

/* The first layers' outputs are large, so this runs on one utterance at a time. */
static void extract_features(KmCuMatrix *features, const KmCuMatrix *samples,
                             Wav2Vec2Batch *batch) {
  const Wav2Vec2 *model = batch->model;
  const Wav2Vec2Config *config = &model->config;
  const KmCuMatrix *x = samples;
  for (int i = 0; i < config->conv_count; i++) {
    const Conv *conv = &model->convs[i];
    const Norm *norm = &model->conv_norms[i];
    const KmCuConv1d options = get_conv_options(conv);
    KmCuMatrix *y = i + 1 < config->conv_count ? &batch->conv_outputs[i] : features;
    km_cu_matrix_resize(y, count_conv_rows(conv, x->rows), config->convs[i].width, KM_UNDEFINED);
    km_cu_matrix_apply_conv1d_prepared(y, x, &conv->weights, &options);
    if (config->has_conv_layer_norms) {
      apply_norm(y, norm);
      km_cu_matrix_apply_gelu(y, y);
    } else if (has_conv_norm(config, i)) {
      km_cu_matrix_apply_group_norm(y, y, nullptr, y->cols, &norm->gain, &norm->bias, norm->epsilon,
                                    KM_GELU);
    }
    x = y;
  }
}

void compute_wav2vec2_logits(Wav2Vec2Batch *batch) {
  const Wav2Vec2 *model = batch->model;
  const Wav2Vec2Config *config = &model->config;
  for (int64_t i = 0, row = 0; i < batch->size; i++) {
    const int64_t rows = count_wav2vec2_frames(model, batch->utterances[i].rows);
    if (rows == 0) continue;
    extract_features(KM_REF(km_cu_matrix_row_range(&batch->features, row, rows)),
                     &batch->utterances[i], batch);
    row += rows;
  }
  apply_linear(&batch->projected, &batch->features, &model->projection,
               make_norm_options(&model->feature_norm));

  KmCuMatrix *x = &batch->encoded;
  KmCuConv1d position_options = get_conv_options(&model->position_conv);
  position_options.segments = &batch->segments;
  position_options.residual = &batch->projected;
  position_options.residual_scale = 1;
  km_cu_matrix_apply_conv1d_prepared(x, &batch->projected, &model->position_conv.weights,
                                     &position_options);
  if (!config->is_pre_norm) apply_norm(x, &model->encoder_norm);
  const KmCuAttention attention = {.head_count = config->head_count, .segments = &batch->segments};
  for (int i = 0; i < config->layer_count; i++) {
    apply_self_attention(x, &model->layers[i].attention, &attention, &batch->workspace);
    apply_feed_forward(x, &model->layers[i].feed_forward, KM_GELU, &batch->workspace);
  }
  apply_linear(&batch->logits, x, &model->output,
               make_norm_options(config->is_pre_norm ? &model->encoder_norm : nullptr));
}
