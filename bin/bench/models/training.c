/* The CTC loss with its softmax and derivative, and optimizer steps with clipping. */
#include <stdio.h>

#include "bin/bench/models/groups.h"

constexpr int MAX_BATCH_SIZE = 64;
constexpr int MAX_PARAMETER_COUNT = 200;

typedef struct CtcShape {
  int batch_size, frame_count, label_count, column_count;
} CtcShape;

typedef struct CtcOperands {
  KmCuMatrix logits, deriv;
  KmCuArray labels;
  KmCuSegments logit_segments, label_segments;
  KmCuVector losses;
} CtcOperands;

static void run_ctc_loss(void *context) {
  CtcOperands *x = context;
  km_cu_matrix_compute_ctc_loss(&x->losses, &x->deriv, &x->logits, &x->logit_segments, &x->labels,
                                &x->label_segments, nullptr);
}

static void assign_equal_segments(KmCuSegments *segments, int count, int length) {
  int32_t lengths[MAX_BATCH_SIZE];
  for (int i = 0; i < count; i++) lengths[i] = length;
  km_cu_segments_assign(segments, lengths, count);
}

static void make_normal_matrix(KmCuMatrix *m, KmDtype dtype, int64_t rows, int64_t cols,
                               KmRng *rng) {
  *m = (KmCuMatrix){.dtype = dtype};
  km_cu_matrix_resize(m, rows, cols, KM_UNDEFINED);
  km_cu_matrix_set_randn(m, rng);
}

static void time_ctc_loss(const Bench *bench, CtcShape shape) {
  char text[80];
  snprintf(text, sizeof text, "batch=%d,frames=%d,labels=%d,classes=%d", shape.batch_size,
           shape.frame_count, shape.label_count, shape.column_count);
  const int row_count = shape.batch_size * shape.frame_count;
  const Row row = {"ctc-loss", .shape = text, .dtype = "f32",
                   .bytes = 8.0 * row_count * shape.column_count};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  CtcOperands x = {0};
  make_normal_matrix(&x.logits, KM_F32, row_count, shape.column_count, &rng);
  km_cu_matrix_resize(&x.deriv, row_count, shape.column_count, KM_UNDEFINED);
  km_cu_vector_resize(&x.losses, shape.batch_size, KM_UNDEFINED);
  assign_equal_segments(&x.logit_segments, shape.batch_size, shape.frame_count);
  assign_equal_segments(&x.label_segments, shape.batch_size, shape.label_count);
  KmArray labels = {0};
  km_array_resize(&labels, shape.batch_size * shape.label_count, KM_UNDEFINED);
  for (int64_t i = 0; i < labels.dim; i++)
    ((int32_t *)labels.data)[i] = (int32_t)km_rand_int(1, shape.column_count - 1, &rng);
  km_cu_array_assign_from_host(&x.labels, &labels);
  time_benchmark(bench, &row, run_ctc_loss, &x);
  km_array_free(&labels);
  km_cu_array_free(&x.labels);
  km_cu_segments_free(&x.logit_segments);
  km_cu_segments_free(&x.label_segments);
  km_cu_vector_free(&x.losses);
  km_cu_matrix_free(&x.logits);
  km_cu_matrix_free(&x.deriv);
}

static void run_optimizer_step(void *optimizer) { km_cu_optimizer_update_parameters(optimizer); }

/* Each layer has a square matrix of weights, and a bias. */
static void time_optimizer_step(const Bench *bench, KmOptimizerMethod method, KmDtype dtype,
                                int layer_count, int width) {
  char text[48];
  snprintf(text, sizeof text, "layers=%d,width=%d", layer_count, width);
  const int state_rows = (method == KM_ADAMW ? 2 : 1) + (dtype != KM_F32);
  const double element_bytes = 4.0 * (double)km_dtype_size(dtype) + 8 * state_rows;
  const Row row = {method == KM_ADAMW ? "adamw-step" : "sgd-step", .shape = text,
                   .dtype = km_dtype_name(dtype),
                   .bytes = element_bytes * layer_count * width * (width + 1)};
  if (!should_time_row(bench, &row)) return;
  KmRng rng = km_rng(1);
  KmCuModelParameter parameters[MAX_PARAMETER_COUNT] = {0};
  for (int i = 0; i < 2 * layer_count; i++) {
    make_normal_matrix(&parameters[i].value, dtype, i % 2 ? 1 : width, width, &rng);
    make_normal_matrix(&parameters[i].gradient, dtype, i % 2 ? 1 : width, width, &rng);
  }
  KmCuOptimizer optimizer = {0};
  km_cu_optimizer_initialize(
      &optimizer, parameters, 2 * layer_count,
      &(KmOptimizerOptions){method, .weight_decay = 0.01, .momentum = method == KM_SGD ? 0.9 : 0,
                            .max_gradient_norm = 1});
  time_benchmark(bench, &row, run_optimizer_step, &optimizer);
  km_cu_optimizer_free(&optimizer);
  for (int i = 0; i < 2 * layer_count; i++) {
    km_cu_matrix_free(&parameters[i].value);
    km_cu_matrix_free(&parameters[i].gradient);
  }
}

void run_model_training_benchmarks(const Bench *bench) {
  static const CtcShape shapes[] = {
      {32, 500, 100, 500}, {16, 750, 220, 32}, {64, 250, 40, 5000}, {1, 100, 20, 72}};
  for (int i = 0; i < COUNT_OF(shapes); i++) time_ctc_loss(bench, shapes[i]);
  const int width = bench->gpu ? 1024 : 384;
  time_optimizer_step(bench, KM_ADAMW, KM_F32, 12, 128);
  time_optimizer_step(bench, KM_ADAMW, KM_F32, 100, width);
  time_optimizer_step(bench, KM_ADAMW, KM_BF16, 100, width);
  time_optimizer_step(bench, KM_SGD, KM_F32, 100, width);
}
