/* Convolutions with so few products for each output that writing dst takes most of their time, such
 * as a first layer on audio samples. A block unfolds its inputs once, in shared memory. */
#define KM_BITS 32
#include "cudamatrix/kernels/nn/layers/conv_tile.cuh"

namespace {

constexpr int MAX_K = 16, TILE_ROWS = 128, TILE_QUADS = 64, TILE_COLS = TILE_QUADS * QUAD_WIDTH;
constexpr int THREAD_ROWS = 8, ROW_GROUPS = THREADS / TILE_QUADS;

__global__ __launch_bounds__(THREADS,
                             4) void convolve_short_filter(const __grid_constant__ KmConvArgs args,
                                                           const ColumnTiling tiling,
                                                           const RowBlocks blocks) {
  __shared__ alignas(16) float inputs[MAX_K][TILE_ROWS + QUAD_WIDTH], weights[MAX_K][TILE_COLS];
  km_begin_kernel();
  const KmConvShape &shape = args.shape;
  const ConvTile tile(args, tiling, blocks);
  if (tile.rows == 0) return;
  const KmDense &w = args.weights;
  const int input_count = (int)shape.group_inputs, total_k = shape.tap_count * input_count;
  const int col = threadIdx.x % TILE_QUADS * QUAD_WIDTH, row_group = threadIdx.x / TILE_QUADS;
  Tile<MAX_K / ROW_GROUPS, QUAD_WIDTH> quads;
  quads.load(w.data, w.dtype, (tile.span * total_k + row_group) * w.stride + tile.span_col + col,
             ROW_GROUPS * w.stride,
             col < tile.cols ? (total_k - row_group + ROW_GROUPS - 1) / ROW_GROUPS : 0);
  if (const int k = threadIdx.x % MAX_K; k < total_k) {
    constexpr int ROW_STEP = THREADS / MAX_K, COUNT = TILE_ROWS / ROW_STEP;
    const int row = threadIdx.x / MAX_K;
    auto x = load_sequence_rows<COUNT, 1>(
        tile.sequence, (tile.first_row + row) * shape.stride + k / input_count * shape.dilation,
        (int64_t)ROW_STEP * shape.stride, tile.span * input_count + k % input_count, COUNT);
    x.decode(args.input.x.dtype);
    x.store(inputs[k], KM_F32, row, ROW_STEP, COUNT);
  }
  quads.decode(w.dtype);
  quads.store(weights[row_group], KM_F32, col, ROW_GROUPS * TILE_COLS, MAX_K);
  __syncthreads();
  if (col >= tile.cols) return;
  PackEpilogue<QUAD_WIDTH> epilogue(args.epilogue, tile.c + col);
  epilogue.decode(args.epilogue);
#pragma unroll 1
  for (int row = row_group * THREAD_ROWS; row < tile.rows; row += ROW_GROUPS * THREAD_ROWS) {
    Tile<THREAD_ROWS, QUAD_WIDTH> sums = {};
#pragma unroll 1
    for (int k = 0; k < total_k; k++) add_outer_product(sums, inputs[k] + row, weights[k] + col);
#pragma unroll
    for (int half = 0; half < 2; half++) {
      constexpr int N = THREAD_ROWS / 2;
      Tile<N, QUAD_WIDTH> x;
      EACH_ELEMENT(i, v, N, QUAD_WIDTH) x.at[i][v] = sums.at[half * N + i][v];
      epilogue.store(args, x, tile.top + row + half * N, 1, tile.rows - row - half * N);
    }
  }
}

}  // namespace

bool km_try_short_filter_conv(KmQueue *queue, const KmConvArgs *args, KmStatus *status) {
  const KmConvShape &shape = args->shape;
  if (shape.tap_count * shape.group_inputs > MAX_K || shape.group_outputs < TILE_COLS / 2)
    return false;
  const ColumnTiling tiling(*args, shape.group_outputs, TILE_COLS);
  if (!tiling.has_aligned_output || !has_aligned_quads(args->weights)) return false;
  *status = tiling.make_blocks(*args, TILE_ROWS)
                .launch(queue, convolve_short_filter, THREADS, 0, *args, tiling);
  return true;
}
