/* Whisper: an encoder for windows of log-mel frames, and a decoder that runs one token at a time.
 */
#ifndef EXAMPLES_MODELS_WHISPER_MODEL_H
#define EXAMPLES_MODELS_WHISPER_MODEL_H

#include "transformer.h"

/* The encoder's second convolution has this stride. */
constexpr int FRAMES_PER_POSITION = 2;

typedef struct WhisperStackConfig {
  int layer_count, head_count, hidden_size;
  int position_count; /* 1500 in the encoder, and 448 in the decoder */
} WhisperStackConfig;

typedef struct WhisperConfig {
  int width, mel_count, vocabulary_size;
  WhisperStackConfig encoder, decoder;
  bool has_untied_output; /* the output layer does not use the token embedding */
} WhisperConfig;

typedef struct WhisperLayer {
  Sublayer self_attention, feed_forward;
  Sublayer cross_attention; /* this and `memory` are empty in the encoder */
  Linear memory;            /* the keys and values of the encoder's output */
} WhisperLayer;

typedef struct WhisperStack {
  KmCuMatrix positions;
  WhisperLayer *layers;
  Norm norm;
} WhisperStack;

typedef struct Whisper {
  WhisperConfig config;
  Conv convs[2];
  WhisperStack encoder, decoder;
  KmCuMatrix embedding;
  /* Its weights are empty if `embedding` serves. Its bias is 0, or -inf for a suppressed token. */
  Linear output;
} Whisper;

Whisper load_whisper(Checkpoint *checkpoint, const WhisperConfig *config);
void free_whisper(Whisper *model);

typedef struct WhisperCache {
  KmCuMatrix keys, values, memory;
} WhisperCache;

/* The state of `size` windows. Its graphs refer to it, so it must not be moved. */
typedef struct WhisperBatch {
  const Whisper *model;
  int size;
  KmCuMatrix audio;  /* the encoder's output */
  KmCuArray tokens;  /* a step's input, which it replaces by the most probable next tokens */
  KmCuMatrix logits; /* of the last step, in float32 */

  KmCuMatrix mel, conv_output, text;
  KmCuSegments audio_segments, step_segments, cache_segments;
  WhisperCache *caches; /* one for each decoder layer */
  Workspace encoder_workspace, decoder_workspace;
  KmGraph encoder_graph, step_graph;
  bool has_encoder_graph, has_step_graph;
} WhisperBatch;

/* `batch` is zeroed, or has been resized before. Does nothing if it already has this size. */
void resize_whisper_batch(WhisperBatch *batch, const Whisper *model, int size);
void free_whisper_batch(WhisperBatch *batch);

/* Returns a view of one window's log-mel frames, for the caller to fill. */
KmCuMatrix get_whisper_input(const WhisperBatch *batch, int index);
void run_whisper_encoder(WhisperBatch *batch);
/* Projects the encoder's output for cross-attention, and empties the self-attention caches. */
void start_whisper_decoder(WhisperBatch *batch);
void run_whisper_decoder_step(WhisperBatch *batch);

#endif
