/* The derivative of the weights of a convolution whose groups are too narrow for GEMM. */
#include "cudamatrix/kernels/grid.cuh"
#include "matrix/formulas/conv.h"
#include "matrix/formulas/rows.h"

namespace {

constexpr int BLOCK_TAPS = 16, BLOCK_ROWS = 16;

/* A thread sums one slice of rows for BLOCK_TAPS taps of one pair of channels. */
__global__ __launch_bounds__(THREADS) void sum_weight_derivs(
    const __grid_constant__ KmConvWeightDerivArgs args, int64_t tap_block_count,
    int64_t item_count) {
  km_begin_kernel();
  const KmConvShape &shape = args.shape;
  const int64_t cols = args.dst_deriv.cols, tap_stride = shape.dilation * args.x.stride;
  for (int64_t item = get_thread_index(); item < item_count; item += get_grid_stride()) {
    const int64_t c = item % cols, tap = item / cols % tap_block_count * BLOCK_TAPS;
    const int64_t channel_item = item / cols / tap_block_count;
    const int64_t index = channel_item % shape.group_inputs,
                  slice = channel_item / shape.group_inputs;
    const int64_t top = slice * args.slice_rows;
    const int tap_count = (int)km_min(BLOCK_TAPS, shape.tap_count - tap);
    const Real *deriv = get_row(&args.dst_deriv, top) + c;
    const Real *x = get_row(&args.x, top * shape.stride) + tap * tap_stride +
                    km_get_conv_input_col(&shape, c, index);
    Real sums[BLOCK_TAPS] = {};
    int64_t remaining = km_min(args.slice_rows, args.dst_deriv.rows - top);
    /* The next row then needs the inputs of the next tap, so each is loaded once for many rows. */
    for (; shape.stride == shape.dilation && remaining >= BLOCK_ROWS; remaining -= BLOCK_ROWS) {
      Real inputs[BLOCK_ROWS + BLOCK_TAPS - 1], derivs[BLOCK_ROWS];
#pragma unroll
      for (int i = 0; i < BLOCK_ROWS + BLOCK_TAPS - 1; i++)
        inputs[i] = i < BLOCK_ROWS + tap_count - 1 ? x[i * tap_stride] : 0;
#pragma unroll
      for (int i = 0; i < BLOCK_ROWS; i++) derivs[i] = deriv[i * args.dst_deriv.stride];
#pragma unroll
      for (int i = 0; i < BLOCK_ROWS * BLOCK_TAPS; i++)
        sums[i % BLOCK_TAPS] += derivs[i / BLOCK_TAPS] * inputs[i / BLOCK_TAPS + i % BLOCK_TAPS];
      deriv += BLOCK_ROWS * args.dst_deriv.stride, x += BLOCK_ROWS * tap_stride;
    }
#pragma unroll 2
    for (; remaining > 0; remaining--) {
#pragma unroll
      for (int i = 0; i < BLOCK_TAPS; i++)
        sums[i] += *deriv * (i < tap_count ? x[i * tap_stride] : 0);
      deriv += args.dst_deriv.stride, x += shape.stride * args.x.stride;
    }
#pragma unroll
    for (int i = 0; i < BLOCK_TAPS; i++) {
      if (i < tap_count)
        get_row(&args.partials, slice)[((tap + i) * shape.group_inputs + index) * cols + c] =
            sums[i];
    }
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_conv_weight_deriv)(KmQueue *queue,
                                                            const KmConvWeightDerivArgs *args) {
  const int64_t tap_block_count = km_ceil_div(args->shape.tap_count, BLOCK_TAPS);
  const int64_t item_count =
      args->partials.rows * args->shape.group_inputs * tap_block_count * args->dst_deriv.cols;
  return km_launch_kernel(queue, sum_weight_derivs, get_grid_size(item_count), THREADS, 0, *args,
                          tap_block_count, item_count);
}
