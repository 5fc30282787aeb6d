/* Grid-stride loops. */
#ifndef KM_CUDAMATRIX_KERNELS_GRID_CUH
#define KM_CUDAMATRIX_KERNELS_GRID_CUH

#include "base/inline.h"
#include "cudamatrix/kernels/launch.cuh"

namespace {

constexpr int WARP = 32, THREADS = 256;
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

inline unsigned get_grid_size(int64_t item_count, int64_t items_per_block = THREADS,
                              int64_t max_blocks = 1 << 30) {
  return (unsigned)km_clamp(km_ceil_div(item_count, items_per_block), 1, max_blocks);
}

/* For blocks of THREADS threads. */
__device__ __forceinline__ int64_t get_thread_index() {
  return (int64_t)blockIdx.x * THREADS + threadIdx.x;
}
__device__ __forceinline__ int64_t get_grid_stride() { return (int64_t)gridDim.x * THREADS; }

}  // namespace

#endif
