/* Adds the slices of a split product, in a fixed order. */
#include "cudamatrix/kernels/gemm/split/output.cuh"
#include "cudamatrix/kernels/launch.cuh"

namespace {

constexpr int BLOCK_SIZE = 128, UNROLL_COUNT = 16;

__global__ __launch_bounds__(BLOCK_SIZE) void add_slices_kernel(
    const __grid_constant__ KmSplitArgs args, const __grid_constant__ KmSplitOutput out) {
  km_begin_kernel();
  const unsigned index = blockIdx.x * BLOCK_SIZE + threadIdx.x;
  const int row = index / args.cols, col = index % args.cols;
  if (col >= get_row_length(args, row)) return;
  float total = 0;
  for (int first = 0; first < args.partition_count; first += UNROLL_COUNT) {
    float x[UNROLL_COUNT], sum = 0;
#pragma unroll
    for (int i = 0; i < UNROLL_COUNT; i++) {
      x[i] =
          first + i < args.partition_count ? *get_output_address(args.out, first + i, row, col) : 0;
    }
#pragma unroll
    for (int i = 0; i < UNROLL_COUNT; i++) sum += x[i];
    total += sum;
  }
  store_element(out, 0, row, col, total);
}

}  // namespace

KmStatus km_split_add_slices(KmQueue *queue, const KmSplitArgs *args, const KmSplitOutput *out) {
  const int grid = (int)km_ceil_div((int64_t)args->rows * args->cols, BLOCK_SIZE);
  return km_launch_kernel(queue, add_slices_kernel, grid, BLOCK_SIZE, 0, *args, *out);
}
