/* Plain calls that a graph fuses. KMAT_FUSION=off times the same rows without fusion. */
#include "bin/bench/models/fusion.h"

#include <stdio.h>

KmCuMatrix make_normal_matrix(KmDtype dtype, int64_t rows, int64_t cols, double deviation,
                              KmRng *rng) {
  KmCuMatrix m = {.dtype = dtype};
  km_cu_matrix_resize(&m, rows, cols, KM_SET_ZERO);
  km_cu_matrix_add_gauss_noise(&m, deviation, rng);
  return m;
}

KmCuVector make_normal_vector(KmDtype dtype, int64_t dim, double deviation, KmRng *rng) {
  KmCuVector v = {.dtype = dtype};
  km_cu_vector_resize(&v, dim, KM_SET_ZERO);
  km_cu_vector_add_gauss_noise(&v, deviation, rng);
  return v;
}

static void replay_graph(void *graph) { km_graph_replay(graph); }

/* Returns the milliseconds that km_graph_record takes, which on the CPU include one run. */
static double time_recording(KmGraph *graph, KmGraphBody body, void *user) {
  km_graph_free(graph);
  km_device_synchronize();
  const KmTimer timer = km_timer();
  km_graph_record(graph, body, user);
  return 1e3 * km_timer_elapsed(timer);
}

void time_graph(const Bench *bench, const Row *row, KmGraphBody body, void *user) {
  KmGraph graph = {0};
  const double first_time = time_recording(&graph, body, user);
  const double second_time = time_recording(&graph, body, user);
  time_benchmark(bench, row, replay_graph, &graph);
  print_row_detail(bench, "recording: %.2f ms, then %.2f ms", first_time, second_time);
  km_graph_free(&graph);
}

typedef struct Chain {
  KmCuMatrix x, y, z;
} Chain;

static void run_five_calls(void *context) {
  Chain *c = context;
  km_cu_matrix_floor(&c->z, &c->x, 0);
  km_cu_matrix_scale(&c->z, 0.5);
  km_cu_matrix_add(&c->z, 1);
  km_cu_matrix_add_mat(&c->z, 0.25, &c->y, KM_NO_TRANS);
  km_cu_matrix_ceiling(&c->z, &c->z, 2);
}

/* One pass over the same three matrices. */
static void run_one_call(void *context) {
  Chain *c = context;
  km_cu_matrix_add_mat_mat_elements(&c->z, 1, &c->x, &c->y, 0);
}

static void time_chain(const Bench *bench, KmDtype dtype, Shape shape, bool is_one_call) {
  char text[32];
  snprintf(text, sizeof text, "%dx%d", (int)shape.rows, (int)shape.cols);
  const Row row = {is_one_call ? "chain-one-call" : "chain-five-calls",
                   .bytes = 3.0 * (double)(shape.rows * shape.cols) * (double)km_dtype_size(dtype),
                   .shape = text, .dtype = km_dtype_name(dtype)};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  Chain c = {make_normal_matrix(dtype, shape.rows, shape.cols, 1, &rng),
             make_normal_matrix(dtype, shape.rows, shape.cols, 1, &rng),
             make_normal_matrix(dtype, shape.rows, shape.cols, 1, &rng)};
  time_graph(bench, &row, is_one_call ? run_one_call : run_five_calls, &c);
  km_cu_matrix_free(&c.x);
  km_cu_matrix_free(&c.y);
  km_cu_matrix_free(&c.z);
}

typedef struct Gmm {
  KmCuMatrix features, means_invvars, inv_vars, scores;
  KmCuVector gconsts, frames;
} Gmm;

/* The README's loop, from a copy that stands for its read up to its scalar result. */
static void score_frames(void *context) {
  Gmm *g = context;
  KmCuMatrix x = {0};
  km_cu_matrix_assign(&x, &g->features, KM_NO_TRANS);
  km_cu_matrix_resize(&g->scores, x.rows, g->gconsts.dim, KM_UNDEFINED);
  km_cu_matrix_copy_rows_from_vec(&g->scores, &g->gconsts);
  km_cu_matrix_add_mat_mat(&g->scores, 1, &x, KM_NO_TRANS, &g->means_invvars, KM_TRANS, 1);
  km_cu_matrix_square(&x, &x);
  km_cu_matrix_add_mat_mat(&g->scores, -0.5, &x, KM_NO_TRANS, &g->inv_vars, KM_TRANS, 1);
  km_cu_vector_resize(&g->frames, x.rows, KM_UNDEFINED);
  km_cu_vector_log_sum_exp_per_row(&g->frames, &g->scores);
  km_cu_matrix_free(&x);
}

static void time_gmm(const Bench *bench) {
  constexpr int FRAME_COUNT = 1000;
  constexpr int GAUSSIAN_COUNT = 2048;
  constexpr int DIM = 40;
  const Row row = {"gmm-plain", .flops = 4.0 * FRAME_COUNT * GAUSSIAN_COUNT * DIM,
                   .shape = "1000x2048x40", .dtype = "f32"};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  Gmm g = {make_normal_matrix(KM_F32, FRAME_COUNT, DIM, 1, &rng),
           make_normal_matrix(KM_F32, GAUSSIAN_COUNT, DIM, 1, &rng),
           make_normal_matrix(KM_F32, GAUSSIAN_COUNT, DIM, 0.1, &rng),
           .gconsts = make_normal_vector(KM_F32, GAUSSIAN_COUNT, 1, &rng)};
  km_cu_matrix_add(&g.inv_vars, 1);
  time_graph(bench, &row, score_frames, &g);
  KmCuMatrix *matrices[] = {&g.features, &g.means_invvars, &g.inv_vars, &g.scores};
  for (int i = 0; i < COUNT_OF(matrices); i++) km_cu_matrix_free(matrices[i]);
  km_cu_vector_free(&g.gconsts);
  km_cu_vector_free(&g.frames);
}

constexpr int LSTM_STEP_COUNT = 50;
constexpr int LSTM_BATCH_SIZE = 64;
constexpr int LSTM_WIDTH = 512;

/* The rows of `x` and `h` are ordered by step. `h` starts with the initial state. */
typedef struct Lstm {
  KmCuMatrix x, h, cell, input_weights, recurrent_weights;
  KmCuVector bias;
} Lstm;

static KmCuMatrix get_step_rows(const KmCuMatrix *m, int step) {
  return km_cu_matrix_row_range(m, step * LSTM_BATCH_SIZE, LSTM_BATCH_SIZE);
}

static void run_lstm_step(Lstm *l, KmCuMatrix *gates, int step) {
  km_cu_matrix_add_mat_mat(gates, 1, KM_REF(get_step_rows(&l->h, step)), KM_NO_TRANS,
                           &l->recurrent_weights, KM_TRANS, 1);
  KmCuMatrix input = km_cu_matrix_col_range(gates, 0, LSTM_WIDTH),
             forget = km_cu_matrix_col_range(gates, LSTM_WIDTH, LSTM_WIDTH),
             update = km_cu_matrix_col_range(gates, 2 * LSTM_WIDTH, LSTM_WIDTH),
             output = km_cu_matrix_col_range(gates, 3 * LSTM_WIDTH, LSTM_WIDTH),
             h = get_step_rows(&l->h, step + 1);
  km_cu_matrix_sigmoid(&input, &input);
  km_cu_matrix_sigmoid(&forget, &forget);
  km_cu_matrix_tanh(&update, &update);
  km_cu_matrix_sigmoid(&output, &output);
  km_cu_matrix_mul_elements(&l->cell, &forget);
  km_cu_matrix_add_mat_mat_elements(&l->cell, 1, &input, &update, 1);
  km_cu_matrix_tanh(&h, &l->cell);
  km_cu_matrix_mul_elements(&h, &output);
}

static void run_lstm(void *context) {
  Lstm *l = context;
  KmCuMatrix gates = {.dtype = l->x.dtype};
  km_cu_matrix_resize(&gates, l->x.rows, 4 * LSTM_WIDTH, KM_UNDEFINED);
  km_cu_matrix_copy_rows_from_vec(&gates, &l->bias);
  km_cu_matrix_add_mat_mat(&gates, 1, &l->x, KM_NO_TRANS, &l->input_weights, KM_TRANS, 1);
  km_cu_matrix_set_zero(&l->cell);
  for (int step = 0; step < LSTM_STEP_COUNT; step++)
    run_lstm_step(l, KM_REF(get_step_rows(&gates, step)), step);
  km_cu_matrix_free(&gates);
}

static void time_lstm(const Bench *bench, KmDtype dtype) {
  constexpr int FRAME_COUNT = LSTM_STEP_COUNT * LSTM_BATCH_SIZE;
  const Row row = {"lstm-plain", .flops = 16.0 * FRAME_COUNT * LSTM_WIDTH * LSTM_WIDTH,
                   .shape = "50x64x512", .dtype = km_dtype_name(dtype)};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  Lstm l = {make_normal_matrix(dtype, FRAME_COUNT, LSTM_WIDTH, 1, &rng),
            make_normal_matrix(dtype, FRAME_COUNT + LSTM_BATCH_SIZE, LSTM_WIDTH, 0.1, &rng),
            make_normal_matrix(dtype, LSTM_BATCH_SIZE, LSTM_WIDTH, 1, &rng),
            make_normal_matrix(dtype, 4 * LSTM_WIDTH, LSTM_WIDTH, 0.04, &rng),
            make_normal_matrix(dtype, 4 * LSTM_WIDTH, LSTM_WIDTH, 0.04, &rng),
            make_normal_vector(dtype, 4 * LSTM_WIDTH, 0.04, &rng)};
  time_graph(bench, &row, run_lstm, &l);
  KmCuMatrix *matrices[] = {&l.x, &l.h, &l.cell, &l.input_weights, &l.recurrent_weights};
  for (int i = 0; i < COUNT_OF(matrices); i++) km_cu_matrix_free(matrices[i]);
  km_cu_vector_free(&l.bias);
}

void run_model_fusion_benchmarks(const Bench *bench) {
  static const KmDtype dtypes[] = {KM_F32, KM_BF16};
  static const Shape shapes[] = {{128, 512}, {16384, 2048}};
  run_plain_tdnnf_benchmarks(bench);
  for (int i = 0; i < COUNT_OF(dtypes); i++) {
    for (int j = 0; j < COUNT_OF(shapes); j++) {
      time_chain(bench, dtypes[i], shapes[j], true);
      time_chain(bench, dtypes[i], shapes[j], false);
    }
    time_lstm(bench, dtypes[i]);
  }
  time_gmm(bench);
}
