/* Selects the kernel for a convolution, and has the two that accept any shape. */

#include "cudamatrix/kernels/nn/layers/conv_tile.cuh"

namespace {

constexpr int RESIDENT_BLOCKS = 3;
constexpr int WINDOW_ROWS = 160, WINDOW_TAPS = 32;
constexpr int WARP_COUNT = THREADS / WARP, WARP_ROWS = MAX_TILE_ROWS / WARP_COUNT;
constexpr int LANE_COLS = MAX_TILE_COLS / WARP;

struct alignas(8) LaneValues {
  Real at[LANE_COLS];
};

struct alignas(16) NarrowShared {
  LaneValues window[WINDOW_ROWS][WARP], weights[WINDOW_TAPS][WARP];
};

/* The taps and the input channel whose operands are in shared memory. */
struct WindowRange {
  int64_t position, index;
  int tap, tap_count, rows;
};

/* V is 1 unless the convolution is depthwise and its operands are aligned. */
template <int V>
KM_FORMULA void load_narrow_window(NarrowShared &shared, const KmConvArgs &args,
                                   const ConvTile &tile, const WindowRange &range) {
  constexpr int PACK_COUNT = MAX_TILE_COLS / V, ROW_STEP = THREADS / PACK_COUNT;
  constexpr int N = WINDOW_ROWS / ROW_QUADS / 2, TAP_PACKS = WINDOW_TAPS / ROW_STEP;
  const int col = threadIdx.x % PACK_COUNT * V, first = threadIdx.x / PACK_COUNT;
  if (col >= tile.cols) return;
  const KmDense &w = args.weights;
  const int64_t tap_stride = args.shape.group_inputs * w.stride;
  Tile<TAP_PACKS, V> weights;
  weights.load(w.data, w.dtype,
               (range.tap + first) * tap_stride + range.index * w.stride + tile.c + col,
               ROW_STEP * tap_stride, (range.tap_count - first + ROW_STEP - 1) / ROW_STEP);
  const int64_t c =
      V > 1 ? tile.c + col : km_get_conv_input_col(&args.shape, tile.c + col, range.index);
  const KmDtype dtype = args.input.x.dtype;

#pragma unroll 1
  for (int row = first; row < range.rows; row += N * ROW_STEP) {
    const int count = (range.rows - row + ROW_STEP - 1) / ROW_STEP;
    Tile<N, V> x =
        load_sequence_rows<N, V>(tile.sequence, range.position + row, ROW_STEP, c, min(count, N));
    x.decode(dtype);
    x.store(shared.window, REAL_DTYPE, row * MAX_TILE_COLS + col, ROW_STEP * MAX_TILE_COLS, count);
  }
  weights.decode(w.dtype);
  weights.store(shared.weights, REAL_DTYPE, first * MAX_TILE_COLS + col, ROW_STEP * MAX_TILE_COLS,
                TAP_PACKS);
}

KM_FORMULA void add_product(LaneValues &sum, const LaneValues &x, const LaneValues &w) {
#pragma unroll
  for (int v = 0; v < LANE_COLS; v++) sum.at[v] += x.at[v] * w.at[v];
}

/* For a stride and a dilation of 1. The warp has consecutive rows, whose inputs stay in registers
 * from one tap to the next. */
KM_FORMULA void multiply_sliding(LaneValues (&sums)[WARP_ROWS], const NarrowShared &shared,
                                 int first_row, int tap_count) {
  const int lane = threadIdx.x % WARP;
  LaneValues x[WARP_ROWS];
#pragma unroll
  for (int i = 0; i < WARP_ROWS - 1; i++) x[i] = shared.window[first_row + i][lane];
#pragma unroll 1
  for (int tap = 0; tap < tap_count; tap += WARP_ROWS) {
#pragma unroll
    for (int j = 0; j < WARP_ROWS; j++) {
      if (tap + j >= tap_count) break;
      const LaneValues w = shared.weights[tap + j][lane];
      x[(j + WARP_ROWS - 1) % WARP_ROWS] = shared.window[first_row + tap + j + WARP_ROWS - 1][lane];
#pragma unroll
      for (int i = 0; i < WARP_ROWS; i++) add_product(sums[i], x[(i + j) % WARP_ROWS], w);
    }
  }
}

/* The warp has every WARP_COUNT-th row. */
KM_FORMULA void multiply_strided(LaneValues (&sums)[WARP_ROWS], const NarrowShared &shared,
                                 const KmConvShape &shape, int rows, int tap_count) {
  const int lane = threadIdx.x % WARP;
#pragma unroll
  for (int i = 0; i < WARP_ROWS; i++) {
    const int row = threadIdx.x / WARP + i * WARP_COUNT;
    if (row >= rows) break;
#pragma unroll 4
    for (int tap = 0; tap < tap_count; tap++) {
      add_product(sums[i], shared.window[row * shape.stride + tap * shape.dilation][lane],
                  shared.weights[tap][lane]);
    }
  }
}

/* A block spends too little of its time loading to use the memory's bandwidth. It therefore
 * prefetches the inputs of a depthwise block that will start later, `distance` rows further on. */
KM_FORMULA void prefetch_inputs(const KmConvArgs &args, const ConvTile &tile, int distance) {
  constexpr int LINE_BYTES = 128;
  const KmDense &x = args.input.x;
  const int element_bytes = km_get_element_bytes(x.dtype), row = threadIdx.x % MAX_TILE_ROWS;
  const int offset = threadIdx.x / MAX_TILE_ROWS * LINE_BYTES;
  const int64_t r =
      tile.sequence.segment.start + tile.first_row * args.shape.stride + distance + row;
  if (r >= x.rows || offset >= tile.cols * element_bytes) return;
  asm volatile("prefetch.global.L2 [%0];" ::"l"((const char *)x.data +
                                                (r * x.stride + tile.c) * element_bytes + offset));
}

/* Each output channel gets its own copy of its input, one input of its group at a time. */
__global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void convolve_narrow_groups(
    const __grid_constant__ KmConvArgs args, const ColumnTiling tiling, int window_taps,
    bool has_aligned_inputs, int prefetch_distance, const RowBlocks blocks) {
  __shared__ NarrowShared shared;
  km_begin_kernel();
  const KmConvShape &shape = args.shape;
  const ConvTile tile(args, tiling, blocks);
  if (tile.rows == 0) return;
  if (prefetch_distance) prefetch_inputs(args, tile, prefetch_distance);
  const bool is_sliding = shape.stride == 1 && shape.dilation == 1 && tile.rows > 2 * WARP_ROWS;
  const int warp = threadIdx.x / WARP, first_row = is_sliding ? warp * WARP_ROWS : warp;
  LaneValues sums[WARP_ROWS] = {};
  for (int64_t index = 0; index < shape.group_inputs; index++) {
    for (int64_t tap = 0; tap < shape.tap_count; tap += window_taps) {
      const int tap_count = (int)km_min(window_taps, shape.tap_count - tap);
      const WindowRange range = {
          tile.first_row * shape.stride + tap * shape.dilation, index, (int)tap, tap_count,
          (tile.rows - 1) * shape.stride + (tap_count - 1) * shape.dilation + 1};
      if (KM_BITS == 32 && has_aligned_inputs) {
        load_narrow_window<QUAD_WIDTH>(shared, args, tile, range);
      } else {
        load_narrow_window<1>(shared, args, tile, range);
      }
      __syncthreads();
      if (!is_sliding) {
        multiply_strided(sums, shared, shape, tile.rows, tap_count);
      } else if (first_row < tile.rows) {
        multiply_sliding(sums, shared, first_row, tap_count);
      }
      __syncthreads();
    }
  }
#pragma unroll
  for (int i = 0; i < WARP_ROWS; i++)
    shared.window[first_row + i * (is_sliding ? 1 : WARP_COUNT)][threadIdx.x % WARP] = sums[i];
  __syncthreads();
  store_conv_tile(args, tiling, tile, shared.window[0][0].at, MAX_TILE_COLS);
}

constexpr int BLOCK_K = 16, THREAD_ROWS = MAX_TILE_ROWS * ROW_QUADS / THREADS;

union alignas(16) WideShared {
  struct {
    Real inputs[BLOCK_K][MAX_TILE_ROWS + QUAD_WIDTH], weights[BLOCK_K][MAX_TILE_COLS];
  };
  Real sums[MAX_TILE_ROWS][MAX_TILE_COLS];
};

/* Loads the operands for the rows of the group's weights from first_k on. */
KM_FORMULA void load_wide_block(WideShared &shared, const KmConvArgs &args, const ConvTile &tile,
                                int64_t first_k, int64_t total_k) {
  constexpr int ROW_STEP = THREADS / BLOCK_K;
  const KmConvShape &shape = args.shape;
  const KmDense &w = args.weights, &src = args.input.x;
  const int quad = threadIdx.x % ROW_QUADS, weight_row = threadIdx.x / ROW_QUADS;
  Tile<QUAD_WIDTH, 1> weights;
  weights.load(
      w.data, w.dtype,
      (tile.span * total_k + first_k + weight_row) * w.stride + tile.span_col + quad * QUAD_WIDTH,
      1, first_k + weight_row < total_k ? tile.cols - quad * QUAD_WIDTH : 0);
  const int64_t k = first_k + threadIdx.x % BLOCK_K;
  const int first = threadIdx.x / BLOCK_K;
  if (k < total_k) {
    const int64_t tap = k / shape.group_inputs, c = k + (tile.span - tap) * shape.group_inputs;
    const int64_t position = (tile.first_row + first) * shape.stride + tap * shape.dilation;
    auto x = load_sequence_rows<THREAD_ROWS, 1>(tile.sequence, position,
                                                (int64_t)ROW_STEP * shape.stride, c, THREAD_ROWS);
    x.decode(src.dtype);
    x.store(shared.inputs[threadIdx.x % BLOCK_K], REAL_DTYPE, first, ROW_STEP, THREAD_ROWS);
  }
  weights.decode(w.dtype);
  weights.store(shared.weights[weight_row], REAL_DTYPE, quad * QUAD_WIDTH, 1, QUAD_WIDTH);
}

/* An implicit GEMM for one group. Each thread has THREAD_ROWS rows of one quad. */
__global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void convolve_wide_group(
    const __grid_constant__ KmConvArgs args, const ColumnTiling tiling, const RowBlocks blocks) {
  __shared__ WideShared shared;
  km_begin_kernel();
  const ConvTile tile(args, tiling, blocks);
  if (tile.rows == 0) return;
  const int col = threadIdx.x % ROW_QUADS * QUAD_WIDTH, row = threadIdx.x / ROW_QUADS * THREAD_ROWS;
  Tile<THREAD_ROWS, QUAD_WIDTH> sums = {};
  const int64_t total_k = args.shape.tap_count * args.shape.group_inputs;
  for (int64_t first_k = 0; first_k < total_k; first_k += BLOCK_K) {
    load_wide_block(shared, args, tile, first_k, total_k);
    __syncthreads();
    const int k_count = (int)km_min(BLOCK_K, total_k - first_k);
#pragma unroll 2
    for (int k = 0; k < k_count; k++)
      add_outer_product(sums, shared.inputs[k] + row, shared.weights[k] + col);
    __syncthreads();
  }
  sums.store(shared.sums[row], REAL_DTYPE, col, MAX_TILE_COLS, THREAD_ROWS);
  __syncthreads();
  store_conv_tile(args, tiling, tile, shared.sums[0], MAX_TILE_COLS);
}

KmStatus launch_conv(KmQueue *queue, const KmConvArgs *args) {
  const KmConvShape &shape = args->shape;
  KmStatus status;
  if (KM_BITS == 32 &&
      (km_try_mma_conv(queue, args, &status) || km_try_short_filter_conv(queue, args, &status)))
    return status;
  if (!km_has_narrow_groups(&shape)) {
    const ColumnTiling tiling(*args, shape.group_outputs, MAX_TILE_COLS);
    return tiling.make_blocks(*args, MAX_TILE_ROWS)
        .launch(queue, convolve_wide_group, THREADS, 0, *args, tiling);
  }
  const ColumnTiling tiling(*args, args->dst.cols, MAX_TILE_COLS);
  int max_rows = MAX_TILE_ROWS;
  if (tiling.make_blocks(*args, max_rows).count_blocks() < queue->multiprocessors / 2)
    max_rows /= 4;
  const KmConvWindow window = km_plan_conv_window(&shape, max_rows, WINDOW_TAPS, WINDOW_ROWS);
  const bool has_aligned_inputs =
      shape.group_inputs == 1 && shape.group_outputs == 1 &&
      have_aligned_quads(args->input.x, args->input.state, args->weights);
  const RowBlocks blocks = tiling.make_blocks(*args, window.rows);
  const int64_t resident_row_blocks =
      km_ceil_div(RESIDENT_BLOCKS * queue->multiprocessors, blocks.col_block_count);
  return blocks.launch(queue, convolve_narrow_groups, THREADS, 0, *args, tiling, window.tap_count,
                       has_aligned_inputs,
                       has_aligned_inputs ? (int)resident_row_blocks * max_rows : 0);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_advance_conv_state)(KmQueue *, const KmConvInput *);

extern "C" KmStatus REAL_NAME(km_gpu_run_conv)(KmQueue *queue, const KmConvArgs *args) {
  KmStatus status;
  if (KM_BITS == 32 && km_try_chunk_conv(queue, args, &status)) return status;
  KM_TRY(launch_conv(queue, args));
  return args->input.state.data ? REAL_NAME(km_gpu_run_advance_conv_state)(queue, &args->input)
                                : KM_OK;
}
