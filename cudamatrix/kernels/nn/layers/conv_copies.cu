/* The copies around a convolution: staging, the streaming state, and the order of the weights. */
#include "base/divisor.h"
#include "cudamatrix/kernels/nn/layers/row_blocks.cuh"
#include "cudamatrix/kernels/nn/layers/sequence.cuh"
#include "matrix/formulas/epilogue.h"

namespace {

constexpr int THREAD_ROWS = 4;

/* Returns `count` rows of the sequence, blockDim.y apart. */
template <int V>
KM_FORMULA Tile<THREAD_ROWS, V> load_thread_rows(const KmConvSequence &sequence, int64_t position,
                                                 int64_t c, int count) {
  auto x = load_sequence_rows<THREAD_ROWS, V>(sequence, position, blockDim.y, c, count);
  x.decode(sequence.input->x.dtype);
  return x;
}

/* The last utterance may have more rows than the grid covers. */
template <int V>
__global__ __launch_bounds__(THREADS) void stage_input(
    const __grid_constant__ KmStageInputArgs args, const RowBlocks blocks) {
  km_begin_kernel();
  const KmDense &dst = args.staged;
  const RowBlock block = blocks.get_block(args.input.segments);
  const KmConvSequence sequence = {&args.input, block.utterance, block.segment};
  const KmSegment rows = km_get_staged_input_rows(&args, block.utterance);
  const int64_t c = (block.col_block * blockDim.x + threadIdx.x) * V;
  if (c >= dst.cols) return;
  for (int64_t row = block.first_row; row < rows.length;
       row += blocks.row_block_count * blocks.block_rows) {
    const int count = count_thread_rows((int)km_min(rows.length - row, blocks.block_rows));
    load_thread_rows<V>(sequence, row + threadIdx.y, c, count)
        .store(dst.data, dst.dtype, (rows.start + row + threadIdx.y) * dst.stride + c,
               blockDim.y * dst.stride, count);
  }
}

template <int V>
__global__ __launch_bounds__(THREADS) void unstage_output(
    const __grid_constant__ KmUnstageOutputArgs args, const RowBlocks blocks) {
  km_begin_kernel();
  const KmDense &dst = args.dst, &src = args.staged, &residual = args.residual;
  const RowBlock block = blocks.get_block(args.staging.dst_segments);
  const int64_t c = (block.col_block * blockDim.x + threadIdx.x) * V;
  const int64_t row = block.first_row + threadIdx.y, r = block.segment.start + row;
  const int count = c < dst.cols ? count_thread_rows(block.rows) : 0;
  Tile<THREAD_ROWS, V> x, addend;
  x.load(src.data, src.dtype,
         (km_get_staged_row(&args.staging, block.utterance) + row) * src.stride + c,
         blockDim.y * src.stride, count);
  addend.load(residual.data, residual.dtype, r * residual.stride + c, blockDim.y * residual.stride,
              residual.data ? count : 0);
  x.decode(src.dtype);
  if (residual.data) {
    addend.decode(residual.dtype);
    EACH_ELEMENT(i, v, THREAD_ROWS, V) {
      x.at[i][v] =
          km_apply_post_activation(x.at[i][v], 1, 0, (Real)args.residual_scale, addend.at[i][v]);
    }
  }
  x.store(dst.data, dst.dtype, r * dst.stride + c, blockDim.y * dst.stride, count);
}

/* Rows move toward the start of the state, so one block shifts them in order. */
__global__ __launch_bounds__(THREADS) void advance_state(const __grid_constant__ KmConvInput input,
                                                         const RowBlocks blocks) {
  km_begin_kernel();
  const KmDense &dst = input.state;
  const RowBlock block = blocks.get_block(input.segments);
  const KmConvSequence sequence = {&input, block.utterance, block.segment};
  const int64_t c = block.col_block * blockDim.x + threadIdx.x;
  for (int64_t row = 0; row < input.left_padding; row += THREAD_ROWS * blockDim.y) {
    const int count =
        c < dst.cols
            ? count_thread_rows((int)km_min(input.left_padding - row, THREAD_ROWS * blockDim.y))
            : 0;
    const auto x =
        load_thread_rows<1>(sequence, block.segment.length + row + threadIdx.y, c, count);
    __syncthreads();
    x.store(dst.data, dst.dtype,
            (block.utterance * input.left_padding + row + threadIdx.y) * dst.stride + c,
            blockDim.y * dst.stride, count);
  }
}

struct AxisDivisors {
  KmDivisor at[3];
};

__global__ __launch_bounds__(THREADS) void permute_elements(
    const __grid_constant__ KmPermuteArgs args, const AxisDivisors divisors) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < args.dst.rows * args.dst.cols; i += get_grid_stride()) {
    int64_t index[4] = {i};
#pragma unroll
    for (int axis = 3; axis > 0; axis--) {
      const KmQuotient quotient = km_divide(index[0], divisors.at[axis - 1]);
      index[0] = quotient.quotient, index[axis] = quotient.remainder;
    }
    km_permute_element(&args, index, args.dst.dtype, args.src.dtype);
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_stage_input)(KmQueue *queue,
                                                      const KmStageInputArgs *args) {
  const bool is_aligned = have_aligned_quads(args->staged, args->input.x, args->input.state);
  const int64_t pack_count = args->staged.cols / (is_aligned ? QUAD_WIDTH : 1);
  const int64_t max_rows =
      args->stride * (args->staging.dst_segments.max_length + args->staging.gap);
  const dim3 block = get_block_shape(pack_count);
  const RowBlocks blocks(args->input.segments.count, km_min(max_rows, args->staged.rows),
                         THREAD_ROWS * block.y, km_ceil_div(pack_count, block.x));
  return blocks.launch(queue, is_aligned ? stage_input<QUAD_WIDTH> : stage_input<1>, block, 0,
                       *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_unstage_output)(KmQueue *queue,
                                                         const KmUnstageOutputArgs *args) {
  const bool is_aligned = have_aligned_quads(args->dst, args->staged, args->residual);
  const int64_t pack_count = args->dst.cols / (is_aligned ? QUAD_WIDTH : 1);
  const dim3 block = get_block_shape(pack_count);
  const RowBlocks blocks(args->staging.dst_segments, THREAD_ROWS * block.y,
                         km_ceil_div(pack_count, block.x));
  return blocks.launch(queue, is_aligned ? unstage_output<QUAD_WIDTH> : unstage_output<1>, block, 0,
                       *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_advance_conv_state)(KmQueue *queue,
                                                             const KmConvInput *input) {
  const dim3 block = get_block_shape(input->state.cols);
  const RowBlocks blocks(input->segments.count, 1, 1, km_ceil_div(input->state.cols, block.x));
  return blocks.launch(queue, advance_state, block, 0, *input);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_permute)(KmQueue *queue, const KmPermuteArgs *args) {
  const AxisDivisors divisors = {{km_make_divisor(args->sizes[1]), km_make_divisor(args->sizes[2]),
                                  km_make_divisor(args->sizes[3])}};
  return km_launch_kernel(queue, permute_elements, get_grid_size(args->dst.rows * args->dst.cols),
                          THREADS, 0, *args, divisors);
}
