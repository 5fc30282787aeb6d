/* Copies an unaligned operand a of a split product to rows that TMA can read. */
#include "base/divisor.h"
#include "cudamatrix/kernels/gemm/split/args.h"
#include "cudamatrix/kernels/launch.cuh"

constexpr int BLOCK_SIZE = 256;

static __global__ __launch_bounds__(BLOCK_SIZE) void copy_rows(float4 *dst, const float *src,
                                                               KmSplitStorage storage,
                                                               KmDivisor row_vectors) {
  km_begin_kernel();
  const int64_t index = (int64_t)blockIdx.x * BLOCK_SIZE + threadIdx.x;
  const KmQuotient position = km_divide(index, row_vectors);
  if (position.quotient >= storage.rows) return;
  src += position.quotient * storage.stride + 4 * position.remainder;
  const int64_t count = storage.cols - 4 * position.remainder;
  if (count <= 0) return;
  dst[index] = {src[0], count > 1 ? src[1] : 0, count > 2 ? src[2] : 0, count > 3 ? src[3] : 0};
}

KmStatus km_split_align_a(KmQueue *queue, KmSplitArgs *args, float *copy) {
  const KmSplitStorage storage = km_split_get_a_storage(args);
  const int64_t stride = km_split_get_aligned_stride(args);
  const float *src = args->a.data;
  args->a.data = copy;
  (args->a.k_stride == 1 ? args->a.outer_stride : args->a.k_stride) = stride;
  return km_launch_kernel(queue, copy_rows, km_ceil_div(storage.rows * stride / 4, BLOCK_SIZE),
                          BLOCK_SIZE, 0, (float4 *)copy, src, storage, km_make_divisor(stride / 4));
}
