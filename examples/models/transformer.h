/* The layers that Whisper and wav2vec2 share. `name` is a PyTorch module's prefix in the
 * checkpoint. A function that applies a layer resizes its output. */
#ifndef EXAMPLES_MODELS_TRANSFORMER_H
#define EXAMPLES_MODELS_TRANSFORMER_H

#include "checkpoint.h"

typedef struct Norm {
  KmCuVector gain, bias;
  double epsilon;
} Norm;

Norm load_norm(Checkpoint *checkpoint, const char *name, int64_t width, double epsilon);
void apply_norm(KmCuMatrix *x, const Norm *norm);
void free_norm(Norm *norm);

typedef struct Linear {
  KmCuWeights weights;
  KmCuVector bias;
} Linear;

/* Returns a layer with a copy of w in the given precision, and no bias. */
Linear create_linear(const KmCuMatrix *w, Precision precision);
Linear load_linear(Checkpoint *checkpoint, const char *name, int64_t output_size,
                   int64_t input_size);
/* Joins an attention module's projections into one layer, in the order of `letters`, as in "qkv".
 */
Linear load_projections(Checkpoint *checkpoint, const char *name, const char *letters,
                        int64_t width, bool has_key_bias);
/* Returns the options that apply `norm`, which may be NULL, to the input of a linear layer. */
KmCuAffine make_norm_options(const Norm *norm);
void apply_linear(KmCuMatrix *dst, const KmCuMatrix *x, const Linear *linear, KmCuAffine options);
void free_linear(Linear *linear);

typedef struct Conv {
  KmCuConvWeights weights;
  KmCuVector bias;
  KmCuConv1d options; /* without the bias and the segments */
  int tap_count;
} Conv;

/* Frees w. The bias is loaded from `name` unless that is NULL. */
Conv create_conv(Checkpoint *checkpoint, const char *name, KmCuMatrix w, int tap_count,
                 KmCuConv1d options);
/* Returns the layer's options, with its bias. */
KmCuConv1d get_conv_options(const Conv *conv);
void free_conv(Conv *conv);

/* Attention or a feed-forward network, with its residual connection and its layer norm. */
typedef struct Sublayer {
  Norm norm;
  Linear input, output;
  bool is_post_norm; /* the norm applies to the residual sum, not to the sublayer's input */
} Sublayer;

/* The temporaries of the sublayers, which keep their storage from one call to the next. */
typedef struct Workspace {
  KmCuMatrix projections, queries, context, hidden;
} Workspace;

Workspace create_workspace(KmDtype dtype);
void free_workspace(Workspace *workspace);

/* These update x in place. The input layer of self-attention has the projections "qkv". That of
 * cross-attention has "q", and `memory` is the result of "kv". */
void apply_self_attention(KmCuMatrix *x, const Sublayer *sublayer, const KmCuAttention *options,
                          Workspace *workspace);
void apply_cross_attention(KmCuMatrix *x, const KmCuMatrix *memory, const Sublayer *sublayer,
                           const KmCuAttention *options, Workspace *workspace);
void apply_feed_forward(KmCuMatrix *x, const Sublayer *sublayer, KmActivation activation,
                        Workspace *workspace);
void free_sublayer(Sublayer *sublayer);

#endif
