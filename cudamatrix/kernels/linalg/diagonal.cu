/* Inverts the diagonal blocks of an upper-triangular matrix. */
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/linalg/block_inverse.cuh"

namespace {

__global__ void __launch_bounds__(BLOCK_SIZE) invert_diagonal_blocks(const KmDense w) {
  km_begin_kernel();
  __shared__ DiagonalBlock block;
  load_block_column(block, w, (int)blockIdx.x);
  __syncthreads();
  Real x[BLOCK_SIZE];
  invert_block_column(x, block);
  const int64_t start = (int64_t)blockIdx.x * BLOCK_SIZE;
  const int size = (int)km_min(BLOCK_SIZE, w.rows - start), c = (int)threadIdx.x;
  Real *column = (Real *)w.data + start * (w.stride + 1) + c;
#pragma unroll
  for (int r = 0; r < BLOCK_SIZE; r++) {
    if (c < size && r < size) column[r * w.stride] = x[r];
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_upper_inverse)(KmQueue *queue,
                                                        const KmUpperInverseArgs *args) {
  return km_launch_kernel(queue, invert_diagonal_blocks, km_ceil_div(args->matrix.rows, BLOCK_SIZE),
                          BLOCK_SIZE, 0, args->matrix);
}
