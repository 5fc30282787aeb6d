/* A sum over the lanes of a warp, in a fixed order. */
#ifndef KM_CUDAMATRIX_KERNELS_WARP_SUM_CUH
#define KM_CUDAMATRIX_KERNELS_WARP_SUM_CUH

#include "cudamatrix/kernels/grid.cuh"

/* Every lane receives the sum. */
template <typename T>
static __device__ __forceinline__ T sum_across_warp(T x) {
#pragma unroll
  for (int offset = WARP / 2; offset > 0; offset /= 2) x += __shfl_xor_sync(ALL_LANES, x, offset);
  return x;
}

#endif
