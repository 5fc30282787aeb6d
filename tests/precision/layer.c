#include "tests/precision/layer.h"

#include <math.h>
#include <stdio.h>

#define N KM_NO_TRANS

constexpr int MAX_OFFSET = 5;

static void set_label(Layer *layer, int seed) {
  const KmAffine *options = &layer->host;
  snprintf(layer->label, sizeof layer->label,
           "seed %d, %ldx%ldx%ld, dst %s, x %s, w %s, %d offsets, row_step %d, activation %d", seed,
           (long)layer->dst.host.rows, (long)layer->dst.host.cols, (long)layer->x.host.cols,
           km_dtype_name(layer->dst.host.dtype), km_dtype_name(layer->x.host.dtype),
           km_dtype_name(layer->w.host.dtype), options->offset_count, options->row_step,
           (int)options->activation);
}

void create_layer(Layer *layer, GemmShape shape, KmDtype dst_dtype, KmDtype x_dtype,
                  KmDtype w_dtype) {
  *layer = (Layer){};
  layer->x = create_mixed_operand(x_dtype, shape.m, shape.k, N, false);
  layer->w = create_mixed_operand(w_dtype, shape.n, shape.k, N, false);
  layer->dst = create_mixed_operand(dst_dtype, shape.m, shape.n, N, false);
  set_label(layer, 0);
}

static void create_vector(Layer *layer, int index, KmDtype dtype, int64_t dim, bool is_unaligned) {
  KmAffine *host = &layer->host;
  KmCuAffine *cu = &layer->cu;
  layer->vectors[index] = create_mixed_operand(dtype, 1, dim, N, is_unaligned);
  layer->host_vectors[index] = km_matrix_row(&layer->vectors[index].host, 0);
  layer->cu_vectors[index] = km_cu_matrix_row(&layer->vectors[index].cu, 0);
  const KmVector **host_fields[] = {&host->bias, &host->scale, &host->shift, &host->norm_gain,
                                    &host->norm_bias};
  const KmCuVector **cu_fields[] = {&cu->bias, &cu->scale, &cu->shift, &cu->norm_gain,
                                    &cu->norm_bias};
  *host_fields[index] = &layer->host_vectors[index], *cu_fields[index] = &layer->cu_vectors[index];
}

static void draw_epilogue(Layer *layer, KmDtype common_dtype) {
  const int64_t rows = layer->dst.host.rows, cols = layer->dst.host.cols;
  for (int i = 0; i < 3; i++) {
    if (draw_below(3) >= (i == 0 ? 1 : 2))
      create_vector(layer, i, draw_below(3) ? common_dtype : draw_dtype(), cols, !draw_below(5));
  }
  layer->cu.activation = layer->host.activation = (KmActivation)draw_below(KM_SILU + 1);
  layer->cu.residual_scale = layer->host.residual_scale = draw_below(2) ? 1 : 0.66;
  if (draw_below(3) == 0) return;
  MixedOperand *residual = draw_below(2) ? &layer->residual : &layer->dst;
  layer->residual = create_mixed_operand(draw_below(3) ? layer->dst.host.dtype : draw_dtype(), rows,
                                         cols, N, !draw_below(5));
  layer->host.residual = &residual->host, layer->cu.residual = &residual->cu;
}

void draw_layer(Layer *layer, int seed, GemmShape shape) {
  KmDtype w_dtype = draw_dtype(), x_dtype = draw_below(3) ? w_dtype : KM_F32;
  KmDtype dst_dtype = draw_below(3) ? x_dtype : KM_F32;
  if (draw_below(5) == 0) dst_dtype = draw_dtype(), x_dtype = draw_dtype();
  const int count = draw_below(2) ? 0 : 1 + (int)draw_below(MAX_OFFSET_COUNT);
  const int row_step = draw_below(5) ? 0 : 2 + (int)draw_below(2);
  const int64_t tap_k = count > 1 && shape.k > 256 ? shape.k % 192 + 192 : shape.k;
  const int64_t x_rows = (shape.m - 1) * (row_step ? row_step : 1) + 1 + (count ? MAX_OFFSET : 0);
  *layer = (Layer){.host = {layer->offsets, count, .row_step = row_step},
                   .cu = {layer->offsets, count, .row_step = row_step}};
  for (int tap = 0; tap < count; tap++) layer->offsets[tap] = draw_below(MAX_OFFSET + 1);
  layer->x = create_mixed_operand(x_dtype, x_rows, tap_k, N, !draw_below(6));
  layer->w = create_mixed_operand(w_dtype, shape.n, (count ? count : 1) * tap_k, N, !draw_below(6));
  layer->dst = create_mixed_operand(dst_dtype, shape.m, shape.n, N, !draw_below(6));
  /* The sums then have unit variance, where the activations are not linear. */
  ck_ok(km_matrix_scale(&layer->w.values, 1 / sqrt((double)layer->w.values.cols + 1)));
  store_values(&layer->w);
  draw_epilogue(layer, draw_below(2) ? w_dtype : KM_F32);
  set_label(layer, seed);
}

void draw_model_layer(Layer *layer, int index, GemmShape shape, KmDtype dtype) {
  static const KmActivation activations[] = {KM_IDENTITY, KM_GELU, KM_RELU, KM_SILU};
  create_layer(layer, shape, dtype, dtype, dtype);
  ck_ok(km_matrix_scale(&layer->w.values, 1 / sqrt((double)shape.k)));
  store_values(&layer->w);
  layer->cu.activation = layer->host.activation = activations[index % COUNT_OF(activations)];
  for (int i = 0; i < (layer->host.activation == KM_RELU ? 3 : 1); i++)
    create_vector(layer, i, dtype, shape.n, false);
  layer->cu.residual_scale = layer->host.residual_scale = index / COUNT_OF(activations) % 2;
  layer->host.residual = &layer->dst.host, layer->cu.residual = &layer->dst.cu;
  set_label(layer, index);
}

void free_layer(Layer *layer) {
  free_mixed_operand(&layer->x), free_mixed_operand(&layer->w);
  free_mixed_operand(&layer->dst), free_mixed_operand(&layer->residual);
  for (int i = 0; i < COUNT_OF(layer->vectors); i++) free_mixed_operand(&layer->vectors[i]);
}

Expected expect_sums(const Layer *layer, const KmMatrix *x, const KmMatrix *w) {
  const KmAffine *options = &layer->host;
  const int64_t row_step = options->row_step ? options->row_step : 1;
  Expected e = expect_scaled(&layer->dst.values, 0);
  for (int tap = 0; x->cols > 0 && (tap == 0 || tap < options->offset_count); tap++) {
    const KmMatrix input_rows = km_matrix_wrap(get_value_address(x, layer->offsets[tap], 0), KM_F64,
                                               e.value.rows, x->cols, row_step * x->stride);
    expect_product(&e, 1, &input_rows, N, KM_REF(km_matrix_col_range(w, tap * x->cols, x->cols)),
                   KM_TRANS);
  }
  return e;
}

static double apply_activation(KmActivation activation, double x) {
  switch (activation) {
    case KM_RELU: return x < 0 ? 0 : x;
    case KM_SIGMOID: return 1 / (1 + exp(-x));
    case KM_TANH: return tanh(x);
    case KM_GELU: return x * erfc(-x / sqrt(2)) / 2;
    case KM_SILU: return x / (1 + exp(-x));
    default: return x;
  }
}

static double get_vector_value(const Layer *layer, int index, int64_t c, double default_value) {
  const KmMatrix *values = &layer->vectors[index].values;
  return values->data ? *get_value_address(values, 0, c) : default_value;
}

void expect_epilogue(Expected *e, const Layer *layer) {
  constexpr double MAX_ACTIVATION_SLOPE = 1.13;
  const KmAffine *options = &layer->host;
  const MixedOperand *residuals =
      options->residual == &layer->dst.host ? &layer->dst : &layer->residual;
  for (int64_t r = 0; r < e->value.rows; r++) {
    for (int64_t c = 0; c < e->value.cols; c++) {
      double *value = get_value_address(&e->value, r, c), *size = get_value_address(&e->size, r, c);
      const double bias = get_vector_value(layer, 0, c, 0),
                   scale = get_vector_value(layer, 1, c, 1);
      const double shift = get_vector_value(layer, 2, c, 0);
      const double residual =
          options->residual ? options->residual_scale * *get_value_address(&residuals->values, r, c)
                            : 0;
      const double y = apply_activation(options->activation, *value + bias);
      *value = y * scale + shift + residual;
      *size = (MAX_ACTIVATION_SLOPE * (*size + fabs(bias)) + fabs(y)) * fabs(scale) + fabs(shift) +
              fabs(residual);
    }
  }
}

KmMatrix draw_input_norm(Layer *layer) {
  constexpr double EPSILON = 0.01;
  const KmMatrix *x = &layer->x.values;
  const bool is_rms = draw_below(3) == 0;
  layer->cu.input_norm = layer->host.input_norm = is_rms ? KM_RMS_NORM : KM_LAYER_NORM;
  layer->cu.norm_epsilon = layer->host.norm_epsilon = EPSILON;
  const KmDtype dtype = draw_below(2) ? layer->x.host.dtype : draw_dtype();
  if (draw_below(4)) create_vector(layer, 3, dtype, x->cols, !draw_below(5));
  if (draw_below(is_rms ? 2 : 4)) create_vector(layer, 4, dtype, x->cols, !draw_below(5));
  ck_ok(km_matrix_add(&layer->x.values, 3));
  store_values(&layer->x);

  KmMatrix normalized = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&normalized, x, N));
  for (int64_t r = 0; r < x->rows; r++) {
    double *row = get_value_address(&normalized, r, 0), mean = 0, variance = 0;
    for (int64_t c = 0; !is_rms && c < x->cols; c++) mean += row[c] / (double)x->cols;
    for (int64_t c = 0; c < x->cols; c++) variance += pow(row[c] - mean, 2) / (double)x->cols;
    for (int64_t c = 0; c < x->cols; c++) {
      row[c] = (row[c] - mean) / sqrt(variance + EPSILON) * get_vector_value(layer, 3, c, 1) +
               get_vector_value(layer, 4, c, 0);
    }
  }
  return normalized;
}
