/* The LSTM cell on a GPU. */
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/slice.cuh"
#include "matrix/formulas/lstm.h"

namespace {

/* Each thread processes N adjacent cells of a row. */
template <int N>
__global__ void __launch_bounds__(THREADS)
    propagate_cells(const KmLstmArgs args, KmDivisor threads_per_row) {
  km_begin_kernel();
  const int64_t cell_count = args.matrix.cols;
  for (int64_t i = get_thread_index(); i < args.input.rows * threads_per_row.value;
       i += get_grid_stride()) {
    const KmQuotient at = km_divide(i, threads_per_row);
    const int64_t r = at.quotient, first = at.remainder * N;
    Pack<N> x[UNIT_COUNT], w[3], c, m;
    for (int k = 0; k < UNIT_COUNT; k++)
      x[k] = get_pack<N>(get_row(&args.input, r) + k * cell_count + first);
    for (int k = 0; k < 3; k++) w[k] = get_pack<N>(get_row(&args.matrix, k) + first);
    const LstmGates scale = load_dropout_scales(&args.input, r, cell_count);
#pragma unroll
    for (int j = 0; j < N; j++) {
      const LstmState s =
          compute_lstm_state({x[0].at[j], x[1].at[j], x[2].at[j], x[3].at[j], x[4].at[j]},
                             {w[0].at[j], w[1].at[j], w[2].at[j]}, scale);
      c.at[j] = s.c;
      m.at[j] = s.m;
    }
    get_pack<N>(get_row(&args.output, r) + first) = c;
    get_pack<N>(get_row(&args.output, r) + cell_count + first) = m;
  }
}

/* The number of blocks of the backward kernel that are resident on a multiprocessor. */
constexpr int RESIDENT_BLOCKS = KM_BITS == 32 ? 3 : 2;

/* The inputs of one cell in one row. */
struct CellInputs {
  LstmInput x;
  LstmGates scale;
  Real dc_out, dm;
};

__device__ __forceinline__ CellInputs load_row(const KmLstmBackwardArgs &args, int64_t r,
                                               int64_t cell) {
  const int64_t cell_count = args.matrix.cols;
  const Real *deriv = get_row(&args.output_deriv, r) + cell;
  return {load_lstm_input(get_row(&args.input, r) + cell, cell_count),
          load_dropout_scales(&args.input, r, cell_count), deriv[0], deriv[cell_count]};
}

/* Processes one cell in every `stride`-th row, and loads each row during the computation of the
 * previous one. */
__device__ __forceinline__ void backprop_rows(const KmLstmBackwardArgs &args, int64_t cell,
                                              int64_t r, int64_t stride,
                                              double (&sums)[LSTM_SUM_COUNT]) {
  if (r >= args.input.rows) return;
  CellInputs next = load_row(args, r, cell);
  const LstmGates w = load_lstm_gates(get_row(&args.matrix, 0) + cell, args.matrix.stride);
  LstmRepair repair;
  for (int unit = 0; unit < UNIT_COUNT; unit++)
    repair.scales[unit] = get_repair_scale(&args, unit, cell);
  for (; r < args.input.rows; r += stride) {
    const CellInputs in = next;
    if (r + stride < args.input.rows) next = load_row(args, r + stride, cell);
    const LstmGradient gradient =
        compute_lstm_gradient(in.x, w, in.scale, repair, in.dc_out, in.dm);
    if (args.input_deriv.data)
      store_lstm_input(get_row(&args.input_deriv, r) + cell, args.matrix.cols, gradient.input);
    for (int k = 0; k < LSTM_SUM_COUNT; k++) sums[k] += gradient.addends[k];
  }
}

/* A block is blockDim.x cells wide, and gridDim.y blocks divide the rows. Each writes its sums to
 * `partials`, and the last to finish adds those. */
template <bool HAS_SUMS>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    backprop_cells(const KmLstmBackwardArgs args, double *partials, unsigned *counters) {
  km_begin_kernel();
  const int64_t cell_count = args.matrix.cols,
                cell = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
  double sums[LSTM_SUM_COUNT] = {};
  if (cell < cell_count)
    backprop_rows(args, cell, blockIdx.y * blockDim.y + threadIdx.y, gridDim.y * blockDim.y, sums);
  if constexpr (HAS_SUMS) {
    __shared__ double shared[LSTM_SUM_COUNT][THREADS];
    for (int k = 0; k < LSTM_SUM_COUNT; k++)
      shared[k][threadIdx.y * blockDim.x + threadIdx.x] = sums[k];
    __syncthreads();
    for (int k = threadIdx.y; k < LSTM_SUM_COUNT && cell < cell_count; k += blockDim.y) {
      double sum = 0;
      for (int i = threadIdx.x; i < THREADS; i += blockDim.x) sum += shared[k][i];
      if (gridDim.y == 1) {
        store_lstm_sum(&args, k, cell, sum);
      } else {
        partials[(blockIdx.y * LSTM_SUM_COUNT + k) * cell_count + cell] = sum;
      }
    }
    if (gridDim.y == 1) return;
    __threadfence();
    __syncthreads();
    const bool is_first_thread = threadIdx.x == 0 && threadIdx.y == 0;
    if (!__syncthreads_or(is_first_thread &&
                          atomicInc(counters + blockIdx.x, gridDim.y - 1) == gridDim.y - 1))
      return;
    __threadfence();
    for (int k = threadIdx.y; k < LSTM_SUM_COUNT && cell < cell_count; k += blockDim.y) {
      double sum = 0;
#pragma unroll 8
      for (int row_block = 0; row_block < gridDim.y; row_block++)
        sum += __ldcg(partials + (row_block * LSTM_SUM_COUNT + k) * cell_count + cell);
      store_lstm_sum(&args, k, cell, sum);
    }
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_lstm)(KmQueue *queue, const KmLstmArgs *args) {
  const int64_t rows = args->input.rows, cell_count = args->matrix.cols;
  const bool is_vectorized = cell_count % PACK_WIDTH == 0 &&
                             rows * cell_count >= 2048 * queue->multiprocessors &&
                             rows_are_aligned(args->matrix) && rows_are_aligned(args->input) &&
                             rows_are_aligned(args->output);
  const int64_t threads_per_row = is_vectorized ? cell_count / PACK_WIDTH : cell_count;
  return km_launch_kernel(queue, is_vectorized ? propagate_cells<PACK_WIDTH> : propagate_cells<1>,
                          get_grid_size(rows * threads_per_row), THREADS, 0, *args,
                          km_make_divisor(threads_per_row));
}

extern "C" KmStatus REAL_NAME(km_gpu_run_lstm_backward)(KmQueue *queue,
                                                        const KmLstmBackwardArgs *args) {
  const int64_t rows = args->input.rows, cell_count = args->matrix.cols;
  /* Narrow the block if many threads of the last one would be idle. */
  int width = WARP;
  while (width / 2 >= cell_count ||
         (width > 8 && 8 * km_round_up(cell_count, width) > 9 * cell_count))
    width /= 2;
  /* Widen it if there are too few rows for its height. */
  while (width < THREADS && width < cell_count && THREADS / width >= 2 * rows) width *= 2;
  const dim3 block(width, THREADS / width);
  const unsigned column_block_count = get_grid_size(cell_count, width);
  if (!args->params_deriv.data) {
    return km_launch_kernel(queue, backprop_cells<false>,
                            dim3(column_block_count, get_grid_size(rows, 4 * block.y, 65535)),
                            block, 0, *args, nullptr, nullptr);
  }
  const int64_t resident = RESIDENT_BLOCKS * queue->multiprocessors;
  const int64_t capacity = KM_QUEUE_SCRATCH_BYTES / (LSTM_SUM_COUNT * sizeof(double)) / cell_count;
  const unsigned row_block_count =
      get_grid_size(rows, 2 * block.y, km_max(km_min(resident / column_block_count, capacity), 1));
  return km_launch_kernel(queue, backprop_cells<true>, dim3(column_block_count, row_block_count),
                          block, 0, *args, (double *)queue->scratch, queue->counters);
}
