#include "model.h"

#include <math.h>

constexpr int HIDDEN_WIDTH = 256;
constexpr int BOTTLENECK_WIDTH = 64;
constexpr int CLASS_COUNT = 256;
constexpr double BYPASS_SCALE = 0.66;

/* Tap k of output row t reads input row t + k * dilation. */
typedef struct LayerSpec {
  const char *name;
  int width, tap_count, dilation;
  bool has_bias;
  bool is_hidden;  /* a ReLU and an RMS normalization follow */
  bool has_bypass; /* adds the output of two layers back, at the same time */
} LayerSpec;

static const LayerSpec specs[LAYER_COUNT] = {
    {"tdnn1", HIDDEN_WIDTH, 3, 1, true, true},
    {"tdnnf2.linear", BOTTLENECK_WIDTH, 2, 1},
    {"tdnnf2.affine", HIDDEN_WIDTH, 2, 1, true, true, true},
    {"tdnnf3.linear", BOTTLENECK_WIDTH, 2, 2},
    {"tdnnf3.affine", HIDDEN_WIDTH, 2, 2, true, true, true},
    {"tdnnf4.linear", BOTTLENECK_WIDTH, 2, 3},
    {"tdnnf4.affine", HIDDEN_WIDTH, 2, 3, true, true, true},
    {"tdnnf5.linear", BOTTLENECK_WIDTH, 2, 3},
    {"tdnnf5.affine", HIDDEN_WIDTH, 2, 3, true, true, true},
    {"output", CLASS_COUNT, 1, 1, true}};

static int64_t count_weight_columns(int index, int64_t input_width) {
  return specs[index].tap_count * (index > 0 ? specs[index - 1].width : input_width);
}

/* Returns views of the model's next rows x cols elements, and advances *offset. */
static KmCuModelParameter take_parameter(Model *model, int64_t *offset, int64_t rows,
                                         int64_t cols) {
  const KmCuMatrix value = km_cu_matrix_col_range(&model->values, *offset, rows * cols),
                   gradient = km_cu_matrix_col_range(&model->gradients, *offset, rows * cols);
  *offset += rows * cols;
  return (KmCuModelParameter){km_cu_matrix_reshape(&value, rows, cols),
                              km_cu_matrix_reshape(&gradient, rows, cols)};
}

void create_model(Model *model, int64_t input_width, uint64_t seed) {
  *model = (Model){0};
  int64_t element_count = 0, offset = 0;
  for (int i = 0; i < LAYER_COUNT; i++)
    element_count += specs[i].width * (count_weight_columns(i, input_width) + specs[i].has_bias);
  km_cu_matrix_resize(&model->values, 1, element_count, KM_SET_ZERO);
  km_cu_matrix_resize(&model->gradients, 1, element_count, KM_SET_ZERO);
  KmRng rng = km_rng(seed);
  for (int i = 0; i < LAYER_COUNT; i++) {
    Layer *layer = &model->layers[i];
    const int64_t cols = count_weight_columns(i, input_width);
    layer->name = specs[i].name;
    layer->weights = take_parameter(model, &offset, specs[i].width, cols);
    km_cu_matrix_add_gauss_noise(&layer->weights.value, 1 / sqrt((double)cols), &rng);
    if (specs[i].has_bias) layer->bias = take_parameter(model, &offset, 1, specs[i].width);
    layer->bias.skips_weight_decay = true;
  }
}

void free_model(Model *model) {
  km_cu_matrix_free(&model->values);
  km_cu_matrix_free(&model->gradients);
  for (int i = 0; i < LAYER_COUNT; i++) {
    km_cu_matrix_free(&model->layers[i].rectified);
    km_cu_matrix_free(&model->layers[i].output);
    km_cu_matrix_free(&model->layers[i].output_deriv);
  }
}

/* The rows of a layer's input, or of its derivative, that a tap reads. */
static KmCuMatrix get_tap_rows(const KmCuMatrix *input, const LayerSpec *spec, int tap) {
  return km_cu_matrix_row_range(input, tap * spec->dilation,
                                input->rows - (spec->tap_count - 1) * spec->dilation);
}

/* A tap's block of a layer's weights, or of their gradient. */
static KmCuMatrix get_tap_weights(const KmCuMatrix *weights, const LayerSpec *spec, int tap) {
  const int64_t width = weights->cols / spec->tap_count;
  return km_cu_matrix_col_range(weights, tap * width, width);
}

Layer *run_forward(Model *model, const KmCuMatrix *input) {
  for (int i = 0; i < LAYER_COUNT; input = &model->layers[i++].output) {
    const LayerSpec *spec = &specs[i];
    Layer *layer = &model->layers[i];
    const int64_t rows = get_tap_rows(input, spec, 0).rows;
    KmCuMatrix *sum = spec->is_hidden ? &layer->rectified : &layer->output;
    km_cu_matrix_resize(sum, rows, spec->width, KM_UNDEFINED);
    if (spec->has_bias)
      km_cu_matrix_copy_rows_from_vec(sum, KM_REF(km_cu_matrix_row(&layer->bias.value, 0)));
    for (int tap = 0; tap < spec->tap_count; tap++) {
      km_cu_matrix_add_mat_mat(sum, 1, KM_REF(get_tap_rows(input, spec, tap)), KM_NO_TRANS,
                               KM_REF(get_tap_weights(&layer->weights.value, spec, tap)), KM_TRANS,
                               spec->has_bias || tap > 0);
    }
    if (!spec->is_hidden) continue;
    km_cu_matrix_floor(sum, sum, 0);
    km_cu_matrix_resize(&layer->output, rows, spec->width, KM_UNDEFINED);
    km_cu_matrix_normalize_per_row(&layer->output, sum, 1, false);
    if (!spec->has_bypass) continue;
    km_cu_matrix_add_mat(&layer->output, BYPASS_SCALE,
                         KM_REF(km_cu_matrix_row_range(&layer[-2].output, spec->dilation, rows)),
                         KM_NO_TRANS);
  }
  return &model->layers[LAYER_COUNT - 1];
}

void run_backward(Model *model, const KmCuMatrix *input) {
  for (Layer *layer = model->layers; layer < model->layers + LAYER_COUNT - 1; layer++)
    km_cu_matrix_resize(&layer->output_deriv, layer->output.rows, layer->output.cols, KM_SET_ZERO);
  for (int i = LAYER_COUNT - 1; i >= 0; i--) {
    const LayerSpec *spec = &specs[i];
    Layer *layer = &model->layers[i];
    KmCuMatrix *deriv = &layer->output_deriv;
    if (spec->has_bypass) {
      km_cu_matrix_add_mat(
          KM_REF(km_cu_matrix_row_range(&layer[-2].output_deriv, spec->dilation, deriv->rows)),
          BYPASS_SCALE, deriv, KM_NO_TRANS);
    }
    if (spec->is_hidden) {
      km_cu_matrix_diff_normalize_per_row(deriv, &layer->rectified, deriv, 1, false);
      km_cu_matrix_heaviside(&layer->rectified, &layer->rectified);
      km_cu_matrix_mul_elements(deriv, &layer->rectified);
    }
    if (spec->has_bias)
      km_cu_vector_add_row_sum_mat(KM_REF(km_cu_matrix_row(&layer->bias.gradient, 0)), 1, deriv, 0);
    const KmCuMatrix *layer_input = i > 0 ? &layer[-1].output : input;
    for (int tap = 0; tap < spec->tap_count; tap++) {
      km_cu_matrix_add_mat_mat(KM_REF(get_tap_weights(&layer->weights.gradient, spec, tap)), 1,
                               deriv, KM_TRANS, KM_REF(get_tap_rows(layer_input, spec, tap)),
                               KM_NO_TRANS, 0);
      if (i == 0) continue;
      km_cu_matrix_add_mat_mat(
          KM_REF(get_tap_rows(&layer[-1].output_deriv, spec, tap)), 1, deriv, KM_NO_TRANS,
          KM_REF(get_tap_weights(&layer->weights.value, spec, tap)), KM_NO_TRANS, 1);
    }
  }
}
