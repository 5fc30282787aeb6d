/* A depthwise convolution of a few rows for each utterance, as in streaming, where latency matters
 * most. A block has whole utterances of its channels, so it can also advance their state. */
#define KM_BITS 32
#include "cudamatrix/kernels/nn/layers/conv_tile.cuh"

namespace {

constexpr int TILE_COLS = 16, ROW_STEP = THREADS / TILE_COLS;
constexpr int MAX_ROWS = 32, WINDOW_ROWS = 96, MAX_TAPS = 64;

__global__ __launch_bounds__(THREADS) void convolve_chunk(const __grid_constant__ KmConvArgs args,
                                                          int window_rows, const RowBlocks blocks) {
  __shared__ float window[WINDOW_ROWS][TILE_COLS], weights[MAX_TAPS][TILE_COLS];
  const KmConvShape &shape = args.shape;
  const KmConvInput &input = args.input;
  const KmDense &w = args.weights, &state = input.state;
  const int col = threadIdx.x % TILE_COLS, first_row = threadIdx.x / TILE_COLS;
  const auto count_rows = [&](int rows) { return (rows - first_row + ROW_STEP - 1) / ROW_STEP; };
  km_begin_kernel();
  const RowBlock block = blocks.get_block(args.dst_segments);
  const KmConvSequence sequence = km_get_conv_sequence(&input, block.utterance);
  /* The threads beyond the last column repeat its loads. */
  const int64_t c = km_min(block.col_block * TILE_COLS + col, args.dst.cols - 1);
  PackEpilogue<1> epilogue(args.epilogue, c);
  Tile<MAX_TAPS / ROW_STEP, 1> taps;
  taps.load(w.data, w.dtype, first_row * w.stride + c, ROW_STEP * w.stride,
            count_rows(shape.tap_count));
  auto x = load_sequence_rows<WINDOW_ROWS / ROW_STEP, 1>(sequence, first_row, ROW_STEP, c,
                                                         count_rows(window_rows));
  taps.decode(w.dtype), x.decode(input.x.dtype), epilogue.decode(args.epilogue);
  taps.store(weights[first_row], KM_F32, col, ROW_STEP * TILE_COLS, MAX_TAPS);
  x.store(window[first_row], KM_F32, col, ROW_STEP * TILE_COLS, WINDOW_ROWS);
  __syncthreads();
  if (block.col_block * TILE_COLS + col != c) return;
  for (int row = first_row; row < block.rows; row += ROW_STEP) {
    Tile<1, 1> sum = {};
#pragma unroll 8
    for (int tap = 0; tap < shape.tap_count; tap++)
      sum.at[0][0] += window[row * shape.stride + tap * shape.dilation][col] * weights[tap][col];
    epilogue.store(args, sum, block.segment.start + row, 0, 1);
  }
  for (int row = first_row; state.data && row < input.left_padding; row += ROW_STEP) {
    const Tile<1, 1> element = {window[sequence.segment.length + row][col]};
    element.store(state.data, state.dtype,
                  (block.utterance * input.left_padding + row) * state.stride + c, 0, 1);
  }
}

}  // namespace

bool km_try_chunk_conv(KmQueue *queue, const KmConvArgs *args, KmStatus *status) {
  const KmConvShape &shape = args->shape;
  const KmConvInput &input = args->input;
  const int64_t rows = args->dst_segments.max_length;
  const int64_t window_rows =
      km_max((rows - 1) * shape.stride + km_get_conv_span(&shape),
             input.state.data ? input.left_padding + input.segments.max_length : 0);
  if (shape.group_inputs != 1 || shape.group_outputs != 1 || rows > MAX_ROWS ||
      shape.tap_count > MAX_TAPS || window_rows > WINDOW_ROWS) {
    return false;
  }
  const RowBlocks blocks(args->dst_segments, MAX_ROWS, km_ceil_div(args->dst.cols, TILE_COLS));
  *status = blocks.launch(queue, convolve_chunk, THREADS, 0, *args, (int)window_rows);
  return true;
}
