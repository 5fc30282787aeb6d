/* The cost of a small operation in a replayed graph. */
#include "bin/bench/row.h"

constexpr int OPERATION_COUNT = 100;

typedef struct Operands {
  KmCuMatrix x, y;
} Operands;

/* Each operation needs the result of the one before. */
static void run_graph_body(void *user) {
  Operands *o = user;
  for (int i = 0; i < OPERATION_COUNT / 2; i++) {
    km_cu_matrix_scale(&o->y, 0.5);
    km_cu_matrix_add_mat(&o->y, 0.5, &o->x, KM_NO_TRANS);
  }
}

static void replay_graph(void *graph) { km_graph_replay(graph); }

void run_replay_benchmarks(const Bench *bench) {
  const Row row = {"call-replayed", 64, 512, .repeat_count = OPERATION_COUNT};
  if (!bench->gpu || bench->suite == SUITE_STANDARD || has_user_shapes(bench)) return;
  if (!should_time_row(bench, &row)) return;
  BenchMatrix x = make_bench_matrix(bench, row.rows, row.cols);
  BenchMatrix y = make_bench_matrix(bench, row.rows, row.cols);
  Operands operands = {x.view, y.view};
  km_cu_matrix_set_sequence(&operands.x, 0, 1);
  KmGraph graph = {0};
  km_graph_record(&graph, run_graph_body, &operands);
  time_benchmark(bench, &row, replay_graph, &graph);
  km_graph_free(&graph);
  km_cu_matrix_free(&y.storage);
  km_cu_matrix_free(&x.storage);
}
