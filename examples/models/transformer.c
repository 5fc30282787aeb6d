#include "transformer.h"

#include <string.h>

Norm load_norm(Checkpoint *checkpoint, const char *name, int64_t width, double epsilon) {
  return (Norm){load_vector(checkpoint, NAME("%s.weight", name), width),
                load_vector(checkpoint, NAME("%s.bias", name), width), epsilon};
}

void apply_norm(KmCuMatrix *x, const Norm *norm) {
  km_cu_matrix_apply_layer_norm(x, x, &norm->gain, &norm->bias, norm->epsilon);
}

void free_norm(Norm *norm) {
  km_cu_vector_free(&norm->gain);
  km_cu_vector_free(&norm->bias);
}

Linear create_linear(const KmCuMatrix *w, Precision precision) {
  Linear linear = {0};
  if (precision.is_quantized) {
    km_cu_weights_prepare_quantized(&linear.weights, w, 0, 0);
  } else {
    km_cu_weights_prepare(&linear.weights, w, 0);
  }
  return linear;
}

Linear load_linear(Checkpoint *checkpoint, const char *name, int64_t output_size,
                   int64_t input_size) {
  KmCuMatrix w =
      load_matrix(checkpoint, NAME("%s.weight", name), (TensorShape){output_size, input_size});
  Linear linear = create_linear(&w, checkpoint->precision);
  km_cu_matrix_free(&w);
  linear.bias = load_vector(checkpoint, NAME("%s.bias", name), output_size);
  return linear;
}

Linear load_projections(Checkpoint *checkpoint, const char *name, const char *letters,
                        int64_t width, bool has_key_bias) {
  const int64_t count = (int64_t)strlen(letters);
  KmCuMatrix w = {.dtype = checkpoint->precision.dtype};
  KmCuVector bias = {0};
  km_cu_matrix_resize(&w, count * width, width, KM_UNDEFINED);
  km_cu_vector_resize(&bias, count * width, KM_SET_ZERO);
  const KmCuMatrix bias_rows = km_cu_vector_as_matrix(&bias, count, width);
  for (int64_t i = 0; i < count; i++) {
    read_tensor(KM_REF(km_cu_matrix_row_range(&w, i * width, width)), checkpoint,
                NAME("%s.%c_proj.weight", name, letters[i]), (TensorShape){width, width});
    if (letters[i] == 'k' && !has_key_bias) continue;
    read_tensor(KM_REF(km_cu_matrix_row_range(&bias_rows, i, 1)), checkpoint,
                NAME("%s.%c_proj.bias", name, letters[i]), (TensorShape){width});
  }
  Linear linear = create_linear(&w, checkpoint->precision);
  km_cu_matrix_free(&w);
  linear.bias = bias;
  return linear;
}

KmCuAffine make_norm_options(const Norm *norm) {
  if (!norm) return (KmCuAffine){0};
  return (KmCuAffine){.input_norm = KM_LAYER_NORM,
                      .norm_gain = &norm->gain,
                      .norm_bias = &norm->bias,
                      .norm_epsilon = norm->epsilon};
}

void apply_linear(KmCuMatrix *dst, const KmCuMatrix *x, const Linear *linear, KmCuAffine options) {
  options.bias = &linear->bias;
  km_cu_matrix_resize(dst, x->rows, linear->weights.rows, KM_UNDEFINED);
  km_cu_matrix_affine_prepared(dst, x, &linear->weights, &options);
}

void free_linear(Linear *linear) {
  km_cu_weights_free(&linear->weights);
  km_cu_vector_free(&linear->bias);
}

Conv create_conv(Checkpoint *checkpoint, const char *name, KmCuMatrix w, int tap_count,
                 KmCuConv1d options) {
  Conv conv = {.options = options, .tap_count = tap_count};
  km_cu_conv_weights_prepare(&conv.weights, &w, tap_count, &options);
  if (name) conv.bias = load_vector(checkpoint, NAME("%s.bias", name), w.rows);
  km_cu_matrix_free(&w);
  return conv;
}

KmCuConv1d get_conv_options(const Conv *conv) {
  KmCuConv1d options = conv->options;
  if (conv->bias.dim > 0) options.bias = &conv->bias;
  return options;
}

void free_conv(Conv *conv) {
  km_cu_conv_weights_free(&conv->weights);
  km_cu_vector_free(&conv->bias);
}

Workspace create_workspace(KmDtype dtype) {
  const KmCuMatrix empty = {.dtype = dtype};
  return (Workspace){empty, empty, empty, empty};
}

void free_workspace(Workspace *workspace) {
  km_cu_matrix_free(&workspace->projections);
  km_cu_matrix_free(&workspace->queries);
  km_cu_matrix_free(&workspace->context);
  km_cu_matrix_free(&workspace->hidden);
}

static void apply_input_layer(KmCuMatrix *dst, const KmCuMatrix *x, const Sublayer *sublayer,
                              KmActivation activation) {
  KmCuAffine options = make_norm_options(sublayer->is_post_norm ? nullptr : &sublayer->norm);
  options.activation = activation;
  apply_linear(dst, x, &sublayer->input, options);
}

static void add_output_layer(KmCuMatrix *x, const KmCuMatrix *hidden, const Sublayer *sublayer) {
  apply_linear(x, hidden, &sublayer->output, (KmCuAffine){.residual = x, .residual_scale = 1});
  if (sublayer->is_post_norm) apply_norm(x, &sublayer->norm);
}

/* The keys and the values are the last two blocks of x->cols columns of `memory`. */
static void add_attention(KmCuMatrix *x, const KmCuMatrix *queries, const KmCuMatrix *memory,
                          const Sublayer *sublayer, const KmCuAttention *options,
                          KmCuMatrix *context) {
  const KmCuMatrix q = km_cu_matrix_col_range(queries, 0, x->cols),
                   k = km_cu_matrix_col_range(memory, memory->cols - 2 * x->cols, x->cols),
                   v = km_cu_matrix_col_range(memory, memory->cols - x->cols, x->cols);
  km_cu_matrix_resize(context, x->rows, x->cols, KM_UNDEFINED);
  km_cu_matrix_compute_attention(context, &q, &k, &v, options);
  add_output_layer(x, context, sublayer);
}

void apply_self_attention(KmCuMatrix *x, const Sublayer *sublayer, const KmCuAttention *options,
                          Workspace *workspace) {
  KmCuMatrix *qkv = &workspace->projections;
  apply_input_layer(qkv, x, sublayer, KM_IDENTITY);
  add_attention(x, qkv, qkv, sublayer, options, &workspace->context);
}

void apply_cross_attention(KmCuMatrix *x, const KmCuMatrix *memory, const Sublayer *sublayer,
                           const KmCuAttention *options, Workspace *workspace) {
  apply_input_layer(&workspace->queries, x, sublayer, KM_IDENTITY);
  add_attention(x, &workspace->queries, memory, sublayer, options, &workspace->context);
}

void apply_feed_forward(KmCuMatrix *x, const Sublayer *sublayer, KmActivation activation,
                        Workspace *workspace) {
  apply_input_layer(&workspace->hidden, x, sublayer, activation);
  add_output_layer(x, &workspace->hidden, sublayer);
}

void free_sublayer(Sublayer *sublayer) {
  free_norm(&sublayer->norm);
  free_linear(&sublayer->input);
  free_linear(&sublayer->output);
}
