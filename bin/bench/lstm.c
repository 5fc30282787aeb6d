/* The LSTM cell, forward and backward. A shape is rows x cells. */
#include "bin/bench/row.h"

typedef struct Cell {
  BenchMatrix input, params, output, input_deriv;
  KmCuMatrix params_deriv, value_sum, deriv_sum, repair_sum;
  KmCuVector config;
} Cell;

static void run_forward(void *context) {
  Cell *cell = context;
  km_cu_matrix_compute_lstm_nonlinearity(&cell->output.view, &cell->input.view, &cell->params.view);
}

static void run_backward(void *context) {
  Cell *cell = context;
  km_cu_matrix_backprop_lstm_nonlinearity(&cell->input_deriv.view, &cell->input.view,
                                          &cell->params.view, &cell->output.view, &cell->deriv_sum,
                                          &cell->config, 1000, &cell->params_deriv,
                                          &cell->value_sum, &cell->deriv_sum, &cell->repair_sum);
}

static BenchMatrix make_normal_matrix(const Bench *bench, int64_t rows, int64_t cols, KmRng *rng) {
  BenchMatrix m = make_bench_matrix(bench, rows, cols);
  km_cu_matrix_set_randn(&m.view, rng);
  return m;
}

static void time_cell(const Bench *bench, const Row *row, void (*call)(void *)) {
  if (!should_time_row(bench, row)) return;
  const int64_t rows = row->rows, cells = row->cols;
  KmRng rng = km_rng(1);
  Cell cell = {.params_deriv.dtype = bench->dtype,
               .value_sum.dtype = KM_F64,
               .deriv_sum.dtype = KM_F64,
               .repair_sum.dtype = bench->dtype,
               .config.dtype = bench->dtype};
  cell.input = make_normal_matrix(bench, rows, 5 * cells, &rng);
  cell.params = make_normal_matrix(bench, 3, cells, &rng);
  cell.output = make_normal_matrix(bench, rows, 2 * cells, &rng);
  if (call == run_backward) cell.input_deriv = make_bench_matrix(bench, rows, 5 * cells);
  km_cu_matrix_resize(&cell.params_deriv, 3, cells, KM_SET_ZERO);
  km_cu_matrix_resize(&cell.value_sum, 5, cells, KM_SET_ZERO);
  km_cu_matrix_resize(&cell.deriv_sum, 5, cells, KM_SET_ZERO);
  km_cu_matrix_resize(&cell.repair_sum, 5, cells, KM_SET_ZERO);
  km_cu_vector_resize(&cell.config, 10, KM_UNDEFINED);
  km_cu_vector_set(&cell.config, 0.05);
  time_benchmark(bench, row, call, &cell);
  KmCuMatrix *owners[] = {&cell.input.storage,       &cell.params.storage, &cell.output.storage,
                          &cell.input_deriv.storage, &cell.params_deriv,   &cell.value_sum,
                          &cell.deriv_sum,           &cell.repair_sum};
  for (int i = 0; i < COUNT_OF(owners); i++) km_cu_matrix_free(owners[i]);
  km_cu_vector_free(&cell.config);
}

void run_lstm_benchmarks(const Bench *bench) {
  static const Shape standard[] = {{64, 1024}, {8192, 1024}};
  const Shapes shapes =
      has_user_shapes(bench) ? bench->matrix_shapes : (Shapes){standard, bench->gpu ? 2 : 1};
  for (int i = 0; i < shapes.count; i++) {
    const int64_t rows = shapes.items[i].rows, cells = shapes.items[i].cols;
    const double bytes = (double)rows * cells * km_dtype_size(bench->dtype);
    time_cell(bench, &(Row){"ComputeLstmNonlinearity", rows, cells, .bytes = 7 * bytes},
              run_forward);
    if (bench->suite == SUITE_ALL) {
      /* Traffic of the parameters, their derivatives, the self-repair sums and two f64 sums. */
      const double statistics = cells * (11.0 * km_dtype_size(bench->dtype) + 20 * sizeof(double));
      time_cell(bench,
                &(Row){"BackpropLstmNonlinearity", rows, cells, .bytes = 12 * bytes + statistics},
                run_backward);
    }
  }
}
