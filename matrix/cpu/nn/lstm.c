/* The LSTM cell on the CPU. */
#include "matrix/formulas/lstm.h"

#include <stdlib.h>
#include <string.h>

#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

constexpr int CELL_COST = 40;
constexpr int SPAN_SIZE = 256;

/* Copies the first n elements of `count` runs, `stride` apart, to consecutive registers padded with
 * zeros. */
KM_FORMULA void pad_runs(Real *dst, const Real *src, int64_t stride, int count, int n) {
  for (int i = 0; i < count; i++)
    lanes_store(dst + i * LANES, lanes_load(src + i * stride, n), LANES);
}

KM_FORMULA void trim_runs(Real *dst, const Real *src, int64_t stride, int count, int n) {
  for (int i = 0; i < count; i++)
    lanes_store(dst + i * stride, lanes_load(src + i * LANES, LANES), n);
}

/* The cells of one row, starting at the first cell of a span. */
typedef struct Cells {
  const Real *input, *params;
  int64_t stride, params_stride;
  LstmGates scale;
} Cells;

KM_FORMULA Cells get_cells(const KmDense *input, const KmDense *params, int64_t r, int64_t first) {
  return (Cells){get_row(input, r) + first, get_row(params, 0) + first, params->cols,
                 params->stride, load_dropout_scales(input, r, params->cols)};
}

/* Pads the n cells from `first` to a full register, which takes no longer than one cell in scalar
 * code. */
KM_FORMULA Cells pad_cells(Real padded_input[(UNIT_COUNT + 3) * LANES], const Cells *cells,
                           int first, int n) {
  pad_runs(padded_input, cells->input + first, cells->stride, UNIT_COUNT, n);
  pad_runs(padded_input + UNIT_COUNT * LANES, cells->params + first, cells->params_stride, 3, n);
  return (Cells){padded_input, padded_input + UNIT_COUNT * LANES, LANES, LANES, cells->scale};
}

KM_FORMULA void propagate_cell(Real *output, const Cells *cells, int j) {
  const LstmState s =
      compute_lstm_state(load_lstm_input(cells->input + j, cells->stride),
                         load_lstm_gates(cells->params + j, cells->params_stride), cells->scale);
  output[j] = s.c;
  output[cells->stride + j] = s.m;
}

KM_FORMULA void propagate_registers(Real *output, Cells cells, int registers) {
#pragma omp simd
  for (int j = 0; j < registers * LANES; j++) propagate_cell(output, &cells, j);
}

/* Work items are ordered by row, then by span of cells. */
static void propagate_spans(const void *context, int64_t begin, int64_t end) {
  const KmLstmArgs args = *(const KmLstmArgs *)context;
  const int64_t span_count = km_ceil_div(args.matrix.cols, 4 * SPAN_SIZE);
  for (int64_t i = begin; i < end; i++) {
    const int64_t r = span_count > 1 ? i / span_count : i,
                  first = (i - r * span_count) * 4 * SPAN_SIZE;
    const int count = (int)km_min(4 * SPAN_SIZE, args.matrix.cols - first),
              remainder = count % LANES;
    const Cells cells = get_cells(&args.input, &args.matrix, r, first);
    Real *output = get_row(&args.output, r) + first;
    propagate_registers(output, cells, count / LANES);
    if (remainder == 0) continue;
    alignas(64) Real padded_input[(UNIT_COUNT + 3) * LANES], results[2 * LANES];
    propagate_registers(results, pad_cells(padded_input, &cells, count - remainder, remainder), 1);
    trim_runs(output + count - remainder, results, cells.stride, 2, remainder);
  }
}

KmStatus VARIANT(km_cpu_run_lstm)(const KmLstmArgs *args) {
  const int64_t rows = args->input.rows, cells = args->matrix.cols;
  km_parallel_for(rows * km_ceil_div(cells, 4 * SPAN_SIZE), CELL_COST * rows * cells,
                  propagate_spans, args);
  return KM_OK;
}

/* The backward pass divides the rows into blocks that depend only on the shape. A block's sums
 * accumulate in Real for ROWS_PER_FLUSH rows at a time, and then in double. */
constexpr int ROWS_PER_FLUSH = 16;
constexpr int MIN_BLOCK_ROWS = 128;
constexpr int MAX_TASK_COUNT = 64;

typedef double SpanSums[LSTM_SUM_COUNT][SPAN_SIZE];

typedef struct BackwardPlan {
  const KmLstmBackwardArgs *args;
  int64_t row_block_count, span_count;
  double
      *partials; /* row_block_count x LSTM_SUM_COUNT x cells; null for one row block or no sums */
} BackwardPlan;

typedef struct Span {
  Real repair[UNIT_COUNT][SPAN_SIZE], recent[LSTM_SUM_COUNT][SPAN_SIZE];
  Real discarded[UNIT_COUNT * SPAN_SIZE]; /* receives input_deriv if the caller passed null */
} Span;

typedef struct SpanRow {
  Cells cells;
  const Real *output_deriv;
  Real *input_deriv;
  int64_t deriv_stride;
} SpanRow;

/* Cell j of the row is cell `span_index` of the span. */
KM_FORMULA void backprop_cell(Span *span, const SpanRow *row, int j, int span_index) {
  const Cells *cells = &row->cells;
  LstmRepair repair;
#pragma GCC unroll 16
  for (int unit = 0; unit < UNIT_COUNT; unit++)
    repair.scales[unit] = span->repair[unit][span_index];
  const LstmGradient gradient =
      compute_lstm_gradient(load_lstm_input(cells->input + j, cells->stride),
                            load_lstm_gates(cells->params + j, cells->params_stride), cells->scale,
                            repair, row->output_deriv[j], row->output_deriv[cells->stride + j]);
  store_lstm_input(row->input_deriv + j, row->deriv_stride, gradient.input);
#pragma GCC unroll 16
  for (int k = 0; k < LSTM_SUM_COUNT; k++) span->recent[k][span_index] += gradient.addends[k];
}

[[gnu::noinline]] static void backprop_registers(Span *span, const SpanRow *shared_row, int first,
                                                 int registers) {
  const SpanRow row = *shared_row;
#pragma omp simd
  for (int j = 0; j < registers * LANES; j++) backprop_cell(span, &row, j, first + j);
}

static void backprop_row(const KmLstmBackwardArgs *args, Span *span, int64_t r, int64_t first,
                         int count) {
  const int64_t cells = args->matrix.cols;
  const int remainder = count % LANES, vectorized_count = count - remainder;
  const bool has_input_deriv = args->input_deriv.data;
  const SpanRow row = {get_cells(&args->input, &args->matrix, r, first),
                       get_row(&args->output_deriv, r) + first,
                       has_input_deriv ? get_row(&args->input_deriv, r) + first : span->discarded,
                       has_input_deriv ? cells : SPAN_SIZE};
  if (vectorized_count) backprop_registers(span, &row, 0, vectorized_count / LANES);
  if (remainder == 0) return;
  alignas(64) Real padded_input[(UNIT_COUNT + 3) * LANES], padded_deriv[2 * LANES],
      results[UNIT_COUNT * LANES];
  pad_runs(padded_deriv, row.output_deriv + vectorized_count, cells, 2, remainder);
  backprop_registers(span,
                     &(SpanRow){pad_cells(padded_input, &row.cells, vectorized_count, remainder),
                                padded_deriv, results, LANES},
                     vectorized_count, 1);
  trim_runs(row.input_deriv + vectorized_count, results, row.deriv_stride, UNIT_COUNT, remainder);
}

static void backprop_span(const KmLstmBackwardArgs *args, int64_t begin, int64_t end, int64_t first,
                          int count, SpanSums sums) {
  alignas(64) Span span;
  const int padded = (int)km_round_up(count, LANES);
  for (int unit = 0; unit < UNIT_COUNT; unit++) {
    for (int j = 0; j < padded; j++)
      span.repair[unit][j] = j < count ? get_repair_scale(args, unit, first + j) : 0;
  }
  for (int k = 0; k < LSTM_SUM_COUNT; k++) memset(sums[k], 0, count * sizeof(double));
  for (int64_t first_row = begin; first_row < end; first_row += ROWS_PER_FLUSH) {
    for (int k = 0; k < LSTM_SUM_COUNT; k++) memset(span.recent[k], 0, padded * sizeof(Real));
    for (int64_t r = first_row; r < km_min(first_row + ROWS_PER_FLUSH, end); r++)
      backprop_row(args, &span, r, first, count);
    for (int k = 0; k < LSTM_SUM_COUNT; k++) {
      for (int j = 0; j < count; j++) sums[k][j] += span.recent[k][j];
    }
  }
}

static void backprop_row_blocks(const void *context, int64_t begin, int64_t end) {
  const BackwardPlan *plan = context;
  const KmLstmBackwardArgs *args = plan->args;
  const int64_t rows = args->input.rows, cells = args->matrix.cols;
  for (int64_t i = begin; i < end; i++) {
    const int64_t row_block = i / plan->span_count, first = i % plan->span_count * SPAN_SIZE;
    const int count = (int)km_min(SPAN_SIZE, cells - first);
    alignas(64) SpanSums sums;
    backprop_span(args, rows * row_block / plan->row_block_count,
                  rows * (row_block + 1) / plan->row_block_count, first, count, sums);
    for (int k = 0; args->params_deriv.data && k < LSTM_SUM_COUNT; k++) {
      if (plan->partials) {
        memcpy(plan->partials + (row_block * LSTM_SUM_COUNT + k) * cells + first, sums[k],
               count * sizeof(double));
      } else {
        for (int j = 0; j < count; j++) store_lstm_sum(args, k, first + j, sums[k][j]);
      }
    }
  }
}

static void merge_row_blocks(const BackwardPlan *plan) {
  const int64_t cells = plan->args->matrix.cols, size = LSTM_SUM_COUNT * cells;
  double *sums = plan->partials;
  for (int64_t row_block = 1; row_block < plan->row_block_count; row_block++) {
    for (int64_t i = 0; i < size; i++) sums[i] += sums[row_block * size + i];
  }
  for (int k = 0; k < LSTM_SUM_COUNT; k++) {
    for (int64_t j = 0; j < cells; j++) store_lstm_sum(plan->args, k, j, sums[k * cells + j]);
  }
}

KmStatus VARIANT(km_cpu_run_lstm_backward)(const KmLstmBackwardArgs *args) {
  const int64_t rows = args->input.rows, cells = args->matrix.cols,
                span_count = km_ceil_div(cells, SPAN_SIZE);
  BackwardPlan plan = {args,
                       km_clamp(rows / MIN_BLOCK_ROWS, 1, km_ceil_div(MAX_TASK_COUNT, span_count)),
                       span_count, nullptr};
  if (plan.row_block_count > 1 && args->params_deriv.data) {
    plan.partials = malloc(plan.row_block_count * LSTM_SUM_COUNT * cells * sizeof(double));
    if (!plan.partials)
      return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the partial sums for %" PRId64 " cells",
                     cells);
  }
  km_parallel_for(plan.row_block_count * span_count, CELL_COST * rows * cells, backprop_row_blocks,
                  &plan);
  if (plan.partials) merge_row_blocks(&plan);
  free(plan.partials);
  return KM_OK;
}
