/* A stream of batches: each of upload, compute and download alone, and the three overlapped. */
#include <math.h>

#include "bin/bench/row.h"

enum {
  UPLOAD,
  COMPUTE,
  DOWNLOAD,
  STAGE_COUNT,
  ALL_STAGES = (1 << STAGE_COUNT) - 1,
  BUFFER_COUNT = 3,
  BATCH_COUNT = 48
};

typedef struct Buffer {
  KmMatrix host_in, host_out;
  KmCuMatrix in, out;
  KmCuEvent done[STAGE_COUNT];
} Buffer;

typedef struct Pipeline {
  Buffer buffers[BUFFER_COUNT];
  KmCuMatrix weights;
  KmCuQueue queues[STAGE_COUNT];
  unsigned stages; /* a bit for each that runs */
} Pipeline;

/* A stage waits for its input, and for the next stage to finish with its output's last batch. */
static void run_stage(Pipeline *p, Buffer *b, int stage) {
  km_cu_queue_select(&p->queues[stage]);
  if (stage > UPLOAD && p->stages == ALL_STAGES) km_cu_queue_wait_event(&b->done[stage - 1]);
  if (stage < DOWNLOAD && p->stages == ALL_STAGES) km_cu_queue_wait_event(&b->done[stage + 1]);
  if (stage == UPLOAD) km_cu_matrix_copy_from_host_async(&b->in, &b->host_in);
  if (stage == COMPUTE) {
    km_cu_matrix_add_mat_mat(&b->out, 1, &b->in, KM_NO_TRANS, &p->weights, KM_TRANS, 0);
    km_cu_matrix_softmax_per_row(&b->out, &b->out);
  }
  if (stage == DOWNLOAD) km_cu_matrix_copy_to_host_async(&b->out, &b->host_out);
  if (p->stages == ALL_STAGES) km_cu_event_record(&b->done[stage]);
}

static void run_batches(void *context) {
  Pipeline *p = context;
  for (int batch = 0; batch < BATCH_COUNT; batch++) {
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
      if (p->stages >> stage & 1) run_stage(p, &p->buffers[batch % BUFFER_COUNT], stage);
    }
  }
  km_cu_queue_select(nullptr);
  km_device_synchronize();
}

static void create_pipeline(Pipeline *p, KmDtype dtype, Shape shape) {
  KmRng rng = km_rng(1);
  p->weights.dtype = dtype;
  km_cu_matrix_resize(&p->weights, shape.cols, shape.k, KM_UNDEFINED);
  km_cu_matrix_set_randn(&p->weights, &rng);
  for (Buffer *b = p->buffers; b < p->buffers + BUFFER_COUNT; b++) {
    b->host_in.dtype = b->host_out.dtype = b->in.dtype = b->out.dtype = dtype;
    km_matrix_resize_pinned(&b->host_in, shape.rows, shape.k, KM_UNDEFINED);
    km_matrix_resize_pinned(&b->host_out, shape.rows, shape.cols, KM_SET_ZERO);
    km_matrix_set_randn(&b->host_in, &rng);
    km_cu_matrix_assign_from_host(&b->in, &b->host_in, KM_NO_TRANS);
    km_cu_matrix_resize(&b->out, shape.rows, shape.cols, KM_SET_ZERO);
  }
  for (int stage = 0; stage < STAGE_COUNT; stage++) km_cu_queue_create(&p->queues[stage]);
}

static void free_pipeline(Pipeline *p) {
  for (Buffer *b = p->buffers; b < p->buffers + BUFFER_COUNT; b++) {
    km_matrix_free(&b->host_in);
    km_matrix_free(&b->host_out);
    km_cu_matrix_free(&b->in);
    km_cu_matrix_free(&b->out);
    for (int stage = 0; stage < STAGE_COUNT; stage++) km_cu_event_free(&b->done[stage]);
  }
  km_cu_matrix_free(&p->weights);
  for (int stage = 0; stage < STAGE_COUNT; stage++) km_cu_queue_free(&p->queues[stage]);
}

/* The seconds for one batch, or NaN if the row is not timed. */
static double time_stages(const Bench *bench, const char *name, Shape shape, unsigned stages) {
  const Row row = {name, shape.rows, shape.cols, .repeat_count = BATCH_COUNT};
  if (!should_time_row(bench, &row)) return NAN;
  Pipeline pipeline = {.stages = stages};
  create_pipeline(&pipeline, bench->dtype, shape);
  const double seconds = time_benchmark(bench, &row, run_batches, &pipeline);
  free_pipeline(&pipeline);
  return seconds;
}

void run_pipeline_benchmarks(const Bench *bench) {
  static const char *names[] = {"batches-upload", "batches-compute", "batches-download"};
  static const Shape shapes[] = {{4096, 1536, 1536}, {2048, 6024, 256}, {512, 512, 2048}};
  if (!bench->gpu || bench->suite != SUITE_ALL) return;
  const Shapes selected = has_user_shapes(bench) ? bench->product_shapes : SHAPES_OF(shapes);
  for (const Shape *shape = selected.items; shape < selected.items + selected.count; shape++) {
    double slowest = 0;
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
      const double seconds = time_stages(bench, names[stage], *shape, 1U << stage);
      if (isnan(seconds) || seconds > slowest) slowest = seconds;
    }
    /* Bidirectional transfers may be slower than each direction alone, which bounds the overlap. */
    time_stages(bench, "batches-both-ways", *shape, 1U << UPLOAD | 1U << DOWNLOAD);
    const double ratio = time_stages(bench, "batches-overlapped", *shape, ALL_STAGES) / slowest;
    if (!isnan(ratio)) print_row_detail(bench, "%.2fx the slowest stage alone", ratio);
  }
}
