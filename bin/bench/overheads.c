/* Per-call overhead: cheap operations on small matrices, called through the public API. */
#include "bin/bench/row.h"

/* Calls per timer callback, which amortises the callback's own cost. */
constexpr int REPEAT_COUNT = 16;

typedef struct Operands {
  KmCuMatrix x, y;
  KmCuVector row;
} Operands;

static void run_scale(Operands *o) { km_cu_matrix_scale(&o->y, -1); }
static void run_add(Operands *o) { km_cu_matrix_add_mat(&o->y, 0.5, &o->x, KM_NO_TRANS); }
static void run_copy(Operands *o) { km_cu_matrix_copy_from_mat(&o->y, &o->x, KM_NO_TRANS); }
static void run_add_row(Operands *o) { km_cu_matrix_add_vec_to_rows(&o->y, 1, &o->row, 1); }
static void run_sum_rows(Operands *o) { km_cu_vector_add_row_sum_mat(&o->row, 1, &o->x, 0); }
static void run_sum(Operands *o) { km_cu_matrix_sum(&o->x); }

typedef struct Call {
  const char *name;
  void (*run)(Operands *);
  bool returns_scalar;
  Operands operands;
} Call;

static void repeat_call(void *context) {
  Call *call = context;
  for (int i = 0; i < REPEAT_COUNT; i++) call->run(&call->operands);
}

static void time_overhead(const Bench *bench, Call call, Shape shape) {
  const Row row = {call.name, shape.rows, shape.cols, .repeat_count = REPEAT_COUNT,
                   .returns_scalar = call.returns_scalar};
  if (!should_time_row(bench, &row)) return;
  BenchMatrix x = make_bench_matrix(bench, shape.rows, shape.cols);
  BenchMatrix y = make_bench_matrix(bench, shape.rows, shape.cols);
  call.operands = (Operands){x.view, y.view, {.dtype = bench->dtype}};
  km_cu_vector_resize(&call.operands.row, shape.cols, KM_SET_ZERO);
  km_cu_matrix_set(&x.view, 1);
  time_benchmark(bench, &row, repeat_call, &call);
  km_cu_vector_free(&call.operands.row);
  km_cu_matrix_free(&y.storage);
  km_cu_matrix_free(&x.storage);
}

void run_overhead_benchmarks(const Bench *bench) {
  static const Shape shapes[] = {{4, 4}, {64, 512}};
  static const Call calls[] = {
      {"call-Scale", run_scale},           {"call-AddMat", run_add},
      {"call-CopyFromMat", run_copy},      {"call-AddVecToRows", run_add_row},
      {"call-AddRowSumMat", run_sum_rows}, {"call-Sum", run_sum, .returns_scalar = true}};
  if (bench->suite == SUITE_STANDARD || has_user_shapes(bench)) return;
  for (int s = 0; s < COUNT_OF(shapes); s++) {
    for (int c = 0; c < COUNT_OF(calls); c++) time_overhead(bench, calls[c], shapes[s]);
  }
}
