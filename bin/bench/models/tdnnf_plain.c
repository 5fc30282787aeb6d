/* A TDNN-F network in the calls that Kaldi's components make, with no affine call and no prepared
 * weights: 15 factorized layers with two taps each, then the output layer. */
#include <stdio.h>

#include "bin/bench/models/fusion.h"

constexpr int LAYER_COUNT = 15;
constexpr int HIDDEN = 1536;
constexpr int BOTTLENECK = 160;
constexpr int OUTPUTS = 6024;
constexpr int TAP_COUNT = 2;
constexpr double BYPASS_SCALE = 0.66;
constexpr double LEARNING_RATE = 1e-9;

/* `weights` has one column block for each tap. `bias` may be empty. */
typedef struct Tdnn {
  KmCuMatrix weights;
  KmCuVector bias;
  int tap_count;
} Tdnn;

typedef struct Network {
  Tdnn down[LAYER_COUNT], up[LAYER_COUNT], head;
  KmCuVector scale, shift;
  KmCuMatrix features, output, output_deriv, feature_deriv;
} Network;

/* The values of a layer that its backward pass reads. */
typedef struct Activations {
  KmCuMatrix bottleneck, rectified, output;
} Activations;

static KmCuMatrix allocate_like(const KmCuMatrix *m, int64_t rows, int64_t cols, KmResize policy) {
  KmCuMatrix result = {.dtype = m->dtype};
  km_cu_matrix_resize(&result, rows, cols, policy);
  return result;
}

static KmCuMatrix get_tap_weights(const Tdnn *tdnn, int tap) {
  const int64_t cols = tdnn->weights.cols / tdnn->tap_count;
  return km_cu_matrix_col_range(&tdnn->weights, tap * cols, cols);
}

static KmCuMatrix propagate_tdnn(const Tdnn *tdnn, const KmCuMatrix *x) {
  KmCuMatrix y = allocate_like(x, x->rows - tdnn->tap_count + 1, tdnn->weights.rows,
                               tdnn->bias.dim ? KM_UNDEFINED : KM_SET_ZERO);
  if (tdnn->bias.dim) km_cu_matrix_copy_rows_from_vec(&y, &tdnn->bias);
  for (int tap = 0; tap < tdnn->tap_count; tap++) {
    km_cu_matrix_add_mat_mat(&y, 1, KM_REF(km_cu_matrix_row_range(x, tap, y.rows)), KM_NO_TRANS,
                             KM_REF(get_tap_weights(tdnn, tap)), KM_TRANS, 1);
  }
  return y;
}

/* Adds to x_deriv, and then updates the parameters. */
static void backprop_tdnn(Tdnn *tdnn, const KmCuMatrix *x, const KmCuMatrix *y_deriv,
                          KmCuMatrix *x_deriv) {
  for (int tap = 0; tap < tdnn->tap_count; tap++) {
    km_cu_matrix_add_mat_mat(KM_REF(km_cu_matrix_row_range(x_deriv, tap, y_deriv->rows)), 1,
                             y_deriv, KM_NO_TRANS, KM_REF(get_tap_weights(tdnn, tap)), KM_NO_TRANS,
                             1);
  }
  if (tdnn->bias.dim) km_cu_vector_add_row_sum_mat(&tdnn->bias, -LEARNING_RATE, y_deriv, 1);
  for (int tap = 0; tap < tdnn->tap_count; tap++) {
    km_cu_matrix_add_mat_mat(KM_REF(get_tap_weights(tdnn, tap)), -LEARNING_RATE, y_deriv, KM_TRANS,
                             KM_REF(km_cu_matrix_row_range(x, tap, y_deriv->rows)), KM_NO_TRANS, 1);
  }
}

static Activations propagate_layer(const Network *n, int i, const KmCuMatrix *x) {
  Activations a = {propagate_tdnn(&n->down[i], x), .output.dtype = x->dtype};
  a.rectified = propagate_tdnn(&n->up[i], &a.bottleneck);
  km_cu_matrix_floor(&a.rectified, &a.rectified, 0);
  km_cu_matrix_assign(&a.output, &a.rectified, KM_NO_TRANS);
  km_cu_matrix_mul_cols_vec(&a.output, &n->scale);
  km_cu_matrix_add_vec_to_rows(&a.output, 1, &n->shift, 1);
  km_cu_matrix_add_mat(&a.output, BYPASS_SCALE, KM_REF(km_cu_matrix_row_range(x, 1, a.output.rows)),
                       KM_NO_TRANS);
  return a;
}

/* Replaces *deriv, the derivative for the layer's output, by that for its input x. */
static void backprop_layer(Network *n, int i, const KmCuMatrix *x, const Activations *a,
                           KmCuMatrix *deriv) {
  KmCuMatrix x_deriv = allocate_like(x, x->rows, HIDDEN, KM_SET_ZERO);
  km_cu_matrix_add_mat(KM_REF(km_cu_matrix_row_range(&x_deriv, 1, deriv->rows)), BYPASS_SCALE,
                       deriv, KM_NO_TRANS);
  km_cu_matrix_mul_cols_vec(deriv, &n->scale);
  KmCuMatrix y_deriv = allocate_like(x, deriv->rows, HIDDEN, KM_UNDEFINED);
  km_cu_matrix_heaviside(&y_deriv, &a->rectified);
  km_cu_matrix_mul_elements(&y_deriv, deriv);
  km_cu_matrix_free(deriv);
  KmCuMatrix z_deriv = allocate_like(x, a->bottleneck.rows, BOTTLENECK, KM_SET_ZERO);
  backprop_tdnn(&n->up[i], &a->bottleneck, &y_deriv, &z_deriv);
  backprop_tdnn(&n->down[i], x, &z_deriv, &x_deriv);
  km_cu_matrix_free(&y_deriv);
  km_cu_matrix_free(&z_deriv);
  *deriv = x_deriv;
}

static void propagate_head(Network *n, const KmCuMatrix *x) {
  KmCuMatrix logits = propagate_tdnn(&n->head, x);
  km_cu_matrix_log_softmax_per_row(&n->output, &logits);
  km_cu_matrix_free(&logits);
}

static void run_forward(void *context) {
  Network *n = context;
  KmCuMatrix x = km_cu_matrix_row_range(&n->features, 0, n->features.rows);
  for (int i = 0; i < LAYER_COUNT; i++) {
    Activations a = propagate_layer(n, i, &x);
    km_cu_matrix_free(&a.bottleneck);
    km_cu_matrix_free(&a.rectified);
    km_cu_matrix_free(&x);
    x = a.output;
  }
  propagate_head(n, &x);
  km_cu_matrix_free(&x);
}

static void run_training_step(void *context) {
  Network *n = context;
  Activations a[LAYER_COUNT];
  for (int i = 0; i < LAYER_COUNT; i++)
    a[i] = propagate_layer(n, i, i ? &a[i - 1].output : &n->features);
  const KmCuMatrix *x = &a[LAYER_COUNT - 1].output;
  propagate_head(n, x);

  KmCuMatrix logit_deriv = allocate_like(x, x->rows, OUTPUTS, KM_UNDEFINED);
  km_cu_matrix_diff_log_softmax_per_row(&logit_deriv, &n->output, &n->output_deriv);
  KmCuMatrix deriv = allocate_like(x, x->rows, HIDDEN, KM_SET_ZERO);
  backprop_tdnn(&n->head, x, &logit_deriv, &deriv);
  km_cu_matrix_free(&logit_deriv);
  for (int i = LAYER_COUNT - 1; i >= 0; i--)
    backprop_layer(n, i, i ? &a[i - 1].output : &n->features, &a[i], &deriv);
  km_cu_matrix_free(&n->feature_deriv);
  n->feature_deriv = deriv;
  for (int i = 0; i < LAYER_COUNT; i++) {
    km_cu_matrix_free(&a[i].bottleneck);
    km_cu_matrix_free(&a[i].rectified);
    km_cu_matrix_free(&a[i].output);
  }
}

static Tdnn make_tdnn(KmDtype dtype, int64_t inputs, int64_t outputs, int tap_count, bool has_bias,
                      KmRng *rng) {
  return (Tdnn){make_normal_matrix(dtype, outputs, tap_count * inputs, 0.02, rng),
                make_normal_vector(dtype, has_bias ? outputs : 0, 0.02, rng), tap_count};
}

static void free_tdnn(Tdnn *tdnn) {
  km_cu_matrix_free(&tdnn->weights);
  km_cu_vector_free(&tdnn->bias);
}

static void make_network(Network *n, KmDtype dtype, int64_t frame_count) {
  KmRng rng = km_rng(1);
  for (int i = 0; i < LAYER_COUNT; i++) {
    n->down[i] = make_tdnn(dtype, HIDDEN, BOTTLENECK, TAP_COUNT, false, &rng);
    n->up[i] = make_tdnn(dtype, BOTTLENECK, HIDDEN, TAP_COUNT, true, &rng);
  }
  n->head = make_tdnn(dtype, HIDDEN, OUTPUTS, 1, true, &rng);
  n->scale = make_normal_vector(dtype, HIDDEN, 0.02, &rng);
  km_cu_vector_add(&n->scale, 1);
  n->shift = make_normal_vector(dtype, HIDDEN, 0.02, &rng);
  n->features = make_normal_matrix(dtype, frame_count + 2 * LAYER_COUNT, HIDDEN, 1, &rng);
  n->output = make_normal_matrix(dtype, frame_count, OUTPUTS, 1, &rng);
  n->output_deriv = make_normal_matrix(dtype, frame_count, OUTPUTS, 1, &rng);
  km_cu_matrix_softmax_per_row(&n->output_deriv, &n->output_deriv);
  n->feature_deriv = (KmCuMatrix){.dtype = dtype};
}

static void free_network(Network *n) {
  for (int i = 0; i < LAYER_COUNT; i++) free_tdnn(&n->down[i]), free_tdnn(&n->up[i]);
  free_tdnn(&n->head);
  km_cu_vector_free(&n->scale);
  km_cu_vector_free(&n->shift);
  KmCuMatrix *matrices[] = {&n->features, &n->output, &n->output_deriv, &n->feature_deriv};
  for (int i = 0; i < COUNT_OF(matrices); i++) km_cu_matrix_free(matrices[i]);
}

static void time_network(const Bench *bench, KmDtype dtype, int64_t frame_count, bool is_training) {
  const double weight_count =
      2.0 * TAP_COUNT * LAYER_COUNT * HIDDEN * BOTTLENECK + HIDDEN * OUTPUTS;
  char shape[32];
  snprintf(shape, sizeof shape, "frames=%d", (int)frame_count);
  const Row row = {is_training ? "tdnnf-plain-train" : "tdnnf-plain-forward",
                   .flops = (is_training ? 6 : 2) * weight_count * (double)frame_count,
                   .shape = shape, .dtype = km_dtype_name(dtype)};
  if (!should_time_row(bench, &row)) return;
  Network network;
  make_network(&network, dtype, frame_count);
  time_graph(bench, &row, is_training ? run_training_step : run_forward, &network);
  free_network(&network);
}

void run_plain_tdnnf_benchmarks(const Bench *bench) {
  static const int64_t frame_counts[] = {128, 2048, 16384};
  static const KmDtype dtypes[] = {KM_F32, KM_BF16};
  for (int i = 0; i < COUNT_OF(frame_counts) - !bench->gpu; i++) {
    for (int j = 0; j < COUNT_OF(dtypes); j++) {
      time_network(bench, dtypes[j], frame_counts[i], false);
      time_network(bench, dtypes[j], frame_counts[i], true);
    }
  }
}
