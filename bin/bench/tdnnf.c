/* The forward pass of a 12-layer TDNN-F network, as the peer timers define it. */
#include "bin/bench/row.h"

constexpr int LAYER_COUNT = 12;
constexpr int HIDDEN = 1536;
constexpr int BOTTLENECK = 160;
constexpr int PREFINAL = 256;
constexpr int OUTPUTS = 6024;
constexpr double bypass_scale = 0.66;

typedef struct Weights {
  KmCuMatrix unpacked;
  KmCuWeights prepared;
} Weights;

typedef struct Network {
  Weights down[LAYER_COUNT], up[LAYER_COUNT], prefinal, last;
  KmCuVector bias, scale, shift, last_bias;
  KmCuMatrix input, hidden[2], bottleneck, prefinal_output, output;
  KmGraph graph;
} Network;

static void make_weights(Weights *w, KmDtype dtype, Shape shape, int tap_count,
                         double standard_deviation, KmRng *rng) {
  w->unpacked.dtype = dtype;
  km_cu_matrix_resize(&w->unpacked, shape.rows, tap_count * shape.cols, KM_UNDEFINED);
  km_cu_matrix_set_randn(&w->unpacked, rng);
  km_cu_matrix_scale(&w->unpacked, standard_deviation);
  km_cu_weights_prepare(&w->prepared, &w->unpacked, tap_count);
}

static KmCuMatrix make_zero_matrix(KmDtype dtype, int64_t rows, int64_t cols) {
  KmCuMatrix m = {.dtype = dtype};
  km_cu_matrix_resize(&m, rows, cols, KM_SET_ZERO);
  return m;
}

static KmCuVector make_filled_vector(KmDtype dtype, int64_t dim, double value) {
  KmCuVector v = {.dtype = dtype};
  km_cu_vector_resize(&v, dim, KM_UNDEFINED);
  km_cu_vector_set(&v, value);
  return v;
}

static void make_network(Network *n, KmDtype dtype, int64_t frames) {
  KmRng rng = km_rng(2);
  for (int i = 0; i < LAYER_COUNT; i++) {
    make_weights(&n->down[i], dtype, (Shape){BOTTLENECK, HIDDEN}, 2, 0.015, &rng);
    make_weights(&n->up[i], dtype, (Shape){HIDDEN, BOTTLENECK}, 2, 0.04, &rng);
  }
  make_weights(&n->prefinal, dtype, (Shape){PREFINAL, HIDDEN}, 1, 0.02, &rng);
  make_weights(&n->last, dtype, (Shape){OUTPUTS, PREFINAL}, 1, 0.05, &rng);
  n->bias = make_filled_vector(dtype, HIDDEN, 0);
  n->scale = make_filled_vector(dtype, HIDDEN, 1);
  n->shift = make_filled_vector(dtype, HIDDEN, 0);
  n->last_bias = make_filled_vector(dtype, OUTPUTS, 0);
  const int64_t rows = frames + 2 * LAYER_COUNT;
  n->input = make_zero_matrix(dtype, rows, HIDDEN);
  for (int i = 0; i < 2; i++) n->hidden[i] = make_zero_matrix(dtype, rows, HIDDEN);
  n->bottleneck = make_zero_matrix(dtype, rows, BOTTLENECK);
  n->prefinal_output = make_zero_matrix(dtype, frames, PREFINAL);
  n->output = make_zero_matrix(dtype, frames, OUTPUTS);
  km_cu_vector_set_randn(&n->bias, &rng);
  km_cu_matrix_set_randn(&n->input, &rng);
}

static void free_weights(Weights *w) {
  km_cu_matrix_free(&w->unpacked);
  km_cu_weights_free(&w->prepared);
}

static void free_network(Network *n) {
  km_graph_free(&n->graph);
  for (int i = 0; i < LAYER_COUNT; i++) free_weights(&n->down[i]), free_weights(&n->up[i]);
  free_weights(&n->prefinal), free_weights(&n->last);
  KmCuVector *vectors[] = {&n->bias, &n->scale, &n->shift, &n->last_bias};
  KmCuMatrix *matrices[] = {&n->input,      n->hidden,           n->hidden + 1,
                            &n->bottleneck, &n->prefinal_output, &n->output};
  for (int i = 0; i < COUNT_OF(vectors); i++) km_cu_vector_free(vectors[i]);
  for (int i = 0; i < COUNT_OF(matrices); i++) km_cu_matrix_free(matrices[i]);
}

static void run_fused_forward(void *context) {
  static const int64_t offsets[] = {0, 1};
  Network *n = context;
  KmCuMatrix x = n->input;
  for (int i = 0; i < LAYER_COUNT; i++) {
    KmCuMatrix z = km_cu_matrix_row_range(&n->bottleneck, 0, x.rows - 1);
    KmCuMatrix y = km_cu_matrix_row_range(&n->hidden[i % 2], 0, x.rows - 2);
    const KmCuMatrix middle = km_cu_matrix_row_range(&x, 1, y.rows);
    km_cu_matrix_affine_prepared(&z, &x, &n->down[i].prepared, &(KmCuAffine){offsets, 2});
    km_cu_matrix_affine_prepared(
        &y, &z, &n->up[i].prepared,
        &(KmCuAffine){offsets, 2, &n->bias, KM_RELU, &n->scale, &n->shift, &middle, bypass_scale});
    x = y;
  }
  km_cu_matrix_affine_prepared(&n->prefinal_output, &x, &n->prefinal.prepared, nullptr);
  km_cu_matrix_affine_prepared(&n->output, &n->prefinal_output, &n->last.prepared,
                               &(KmCuAffine){.bias = &n->last_bias});
  km_cu_matrix_log_softmax_per_row(&n->output, &n->output);
}

static void replay_graph(void *context) { km_graph_replay(&((Network *)context)->graph); }

static void add_time_delay(KmCuMatrix *y, const KmCuMatrix *x, const KmCuMatrix *w, double beta) {
  for (int p = 0; p < 2; p++) {
    km_cu_matrix_add_mat_mat(y, 1, KM_REF(km_cu_matrix_row_range(x, p, y->rows)), KM_NO_TRANS,
                             KM_REF(km_cu_matrix_col_range(w, p * x->cols, x->cols)), KM_TRANS,
                             p ? 1 : beta);
  }
}

/* As a program ported line by line from Kaldi would do it. */
static void run_unfused_forward(void *context) {
  Network *n = context;
  KmCuMatrix x = n->input;
  for (int i = 0; i < LAYER_COUNT; i++) {
    KmCuMatrix z = km_cu_matrix_row_range(&n->bottleneck, 0, x.rows - 1);
    KmCuMatrix y = km_cu_matrix_row_range(&n->hidden[i % 2], 0, x.rows - 2);
    add_time_delay(&z, &x, &n->down[i].unpacked, 0);
    km_cu_matrix_add_vec_to_rows(&y, 1, &n->bias, 0);
    add_time_delay(&y, &z, &n->up[i].unpacked, 1);
    km_cu_matrix_floor(&y, &y, 0);
    km_cu_matrix_mul_cols_vec(&y, &n->scale);
    km_cu_matrix_add_vec_to_rows(&y, 1, &n->shift, 1);
    km_cu_matrix_add_mat(&y, bypass_scale, KM_REF(km_cu_matrix_row_range(&x, 1, y.rows)),
                         KM_NO_TRANS);
    x = y;
  }
  km_cu_matrix_add_mat_mat(&n->prefinal_output, 1, &x, KM_NO_TRANS, &n->prefinal.unpacked, KM_TRANS,
                           0);
  km_cu_matrix_add_vec_to_rows(&n->output, 1, &n->last_bias, 0);
  km_cu_matrix_add_mat_mat(&n->output, 1, &n->prefinal_output, KM_NO_TRANS, &n->last.unpacked,
                           KM_TRANS, 1);
  km_cu_matrix_log_softmax_per_row(&n->output, &n->output);
}

static void time_network(const Bench *bench, const char *name, int64_t frames,
                         void (*forward)(void *), bool replayed) {
  const double weights = 4.0 * LAYER_COUNT * HIDDEN * BOTTLENECK + PREFINAL * (HIDDEN + OUTPUTS);
  const Row row = {name, frames, HIDDEN, .flops = 2 * weights * (double)frames};
  if (!should_time_row(bench, &row)) return;
  Network network = {0};
  make_network(&network, bench->dtype, frames);
  if (replayed) km_graph_record(&network.graph, forward, &network);
  time_benchmark(bench, &row, replayed ? replay_graph : forward, &network);
  free_network(&network);
}

void run_tdnnf_benchmarks(const Bench *bench) {
  static const int64_t frames[] = {64, 1024, 16384};
  for (int i = 0; i < COUNT_OF(frames) - !bench->gpu; i++) {
    time_network(bench, "tdnnf-forward", frames[i], run_fused_forward, true);
    if (bench->suite != SUITE_ALL) continue;
    time_network(bench, "tdnnf-forward-plain", frames[i], run_unfused_forward, false);
    if (!bench->gpu) continue;
    time_network(bench, "tdnnf-forward-plain-replayed", frames[i], run_unfused_forward, true);
    time_network(bench, "tdnnf-forward-no-replay", frames[i], run_fused_forward, false);
  }
}
