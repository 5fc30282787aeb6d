/* The element-wise kernels that follow cuBLAS. */
#include "base/divisor.h"
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/kernels/launch.cuh"
#include "matrix/formulas/epilogue.h"

constexpr int BLOCK_SIZE = 256, ELEMENTS_PER_THREAD = 4;

static __global__ __launch_bounds__(BLOCK_SIZE) void epilogue_kernel(
    const KmDense dst, const KmDense sums, const KmDense activated, const KmDivisor cols,
    const __grid_constant__ KmEpilogueParams epilogue) {
  km_begin_kernel();
  KmQuotient index[ELEMENTS_PER_THREAD];
  Real sum[ELEMENTS_PER_THREAD] = {}, residual[ELEMENTS_PER_THREAD] = {};
#pragma unroll
  for (int i = 0; i < ELEMENTS_PER_THREAD; i++) {
    index[i] =
        km_divide(((int64_t)blockIdx.x * ELEMENTS_PER_THREAD + i) * BLOCK_SIZE + threadIdx.x, cols);
    if (index[i].quotient >= dst.rows) continue;
    sum[i] = ((const Real *)sums.data)[index[i].quotient * sums.stride + index[i].remainder];
    residual[i] = km_load_mixed_optional(
        epilogue.residual, epilogue.residual_dtype,
        index[i].quotient * epilogue.residual_stride + index[i].remainder, 0);
  }
#pragma unroll
  for (int i = 0; i < ELEMENTS_PER_THREAD; i++) {
    if (index[i].quotient >= dst.rows) continue;
    const int64_t r = index[i].quotient, c = index[i].remainder;
    const Real x = km_apply_activation(
        epilogue.activation,
        sum[i] + km_load_mixed_optional(epilogue.bias, epilogue.bias_dtype, c, 0));
    const Real result = km_apply_post_activation(
        x, km_load_mixed_optional(epilogue.scale, epilogue.scale_dtype, c, 1),
        km_load_mixed_optional(epilogue.shift, epilogue.shift_dtype, c, 0),
        (Real)epilogue.residual_scale, residual[i]);
    if (activated.data) km_store_element(activated.data, dst.dtype, r * activated.stride + c, x);
    km_store_element(dst.data, dst.dtype, r * dst.stride + c, result);
  }
}

extern "C" KmStatus REAL_NAME(km_gpu_run_epilogue)(KmQueue *queue, const KmEpilogueArgs *args) {
  const KmDense *dst = args->dst;
  const unsigned grid =
      (unsigned)km_ceil_div(dst->rows * dst->cols, BLOCK_SIZE * ELEMENTS_PER_THREAD);
  return km_launch_kernel(queue, epilogue_kernel, grid, BLOCK_SIZE, 0, *dst, *args->sums,
                          args->epilogue->activated ? *args->epilogue->activated : KmDense{},
                          km_make_divisor(dst->cols), km_make_epilogue_params(args->epilogue));
}

/* A block computes 32 results, and divides the slices among its warps. */
constexpr int WARP_COUNT = 16;

static __global__ __launch_bounds__(32 * WARP_COUNT) void add_slices_kernel(
    const KmDense dst, const KmDense slices, double alpha, double beta, bool lower) {
  __shared__ double partial_sums[WARP_COUNT][32];
  const int i = blockIdx.x * 32 + threadIdx.x;
  double sum = 0;
  km_begin_kernel();
#pragma unroll 8
  for (int64_t s = i < slices.cols ? threadIdx.y : slices.rows; s < slices.rows; s += WARP_COUNT) {
    sum += ((const Real *)slices.data)[s * slices.stride + i];
  }
  partial_sums[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  const int r = i / (int)dst.cols, c = i % (int)dst.cols;
  if (threadIdx.y > 0 || i >= slices.cols || (lower && c > r)) return;
  for (int warp = 1; warp < WARP_COUNT; warp++) sum += partial_sums[warp][threadIdx.x];
  Real *result = (Real *)dst.data + r * dst.stride + c;
  *result = (Real)(alpha * sum + ((Real)beta == 0 ? 0 : beta * *result));
}

KmStatus REAL_NAME(km_add_gemm_slices)(KmQueue *queue, const KmGemm *gemm, const KmDense *slices) {
  return km_launch_kernel(queue, add_slices_kernel, km_ceil_div(slices->cols, 32),
                          dim3(32, WARP_COUNT), 0, gemm->dst, *slices, gemm->alpha, gemm->beta,
                          gemm->lower);
}
