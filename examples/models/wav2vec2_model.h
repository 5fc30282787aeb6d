/* wav2vec2 with a CTC output layer. */
#ifndef EXAMPLES_MODELS_WAV2VEC2_MODEL_H
#define EXAMPLES_MODELS_WAV2VEC2_MODEL_H

#include "transformer.h"

constexpr int MAX_CONV_COUNT = 16;

typedef struct Wav2Vec2Config {
  int conv_count;
  struct {
    int width, tap_count, stride;
  } convs[MAX_CONV_COUNT];
  bool has_conv_bias;
  bool has_conv_layer_norms; /* in every convolution, instead of a group norm in the first */
  int position_tap_count, position_group_count;
  int width, layer_count, head_count, hidden_size, vocabulary_size;
  bool is_pre_norm;
  double norm_epsilon;
} Wav2Vec2Config;

typedef struct Wav2Vec2Layer {
  Sublayer attention, feed_forward;
} Wav2Vec2Layer;

typedef struct Wav2Vec2 {
  Wav2Vec2Config config;
  Conv convs[MAX_CONV_COUNT], position_conv;
  Norm conv_norms[MAX_CONV_COUNT], feature_norm, encoder_norm;
  Linear projection, output;
  Wav2Vec2Layer *layers;
} Wav2Vec2;

Wav2Vec2 load_wav2vec2(Checkpoint *checkpoint, const Wav2Vec2Config *config);
void free_wav2vec2(Wav2Vec2 *model);

/* Returns the number of rows of logits for an utterance, which is 0 if it is too short. */
int64_t count_wav2vec2_frames(const Wav2Vec2 *model, int64_t sample_count);

typedef struct Wav2Vec2Batch {
  const Wav2Vec2 *model;
  int size;
  const KmCuMatrix *utterances; /* each is one column of normalized samples */
  KmCuSegments segments;        /* of the logits */
  KmCuMatrix logits;            /* in float32 */

  KmCuMatrix conv_outputs[MAX_CONV_COUNT], features, projected, encoded;
  Workspace workspace;
} Wav2Vec2Batch;

/* The batch refers to `utterances`, which have the model's dtype. */
Wav2Vec2Batch create_wav2vec2_batch(const Wav2Vec2 *model, const KmCuMatrix *utterances, int size);
void compute_wav2vec2_logits(Wav2Vec2Batch *batch);
void free_wav2vec2_batch(Wav2Vec2Batch *batch);

#endif
