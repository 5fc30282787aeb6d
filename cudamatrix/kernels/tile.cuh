/* Tiles in shared memory. At any tile width, consecutive threads move consecutive elements, and can
 * then process the tile by rows or by columns. */
#ifndef KM_CUDAMATRIX_KERNELS_TILE_CUH
#define KM_CUDAMATRIX_KERNELS_TILE_CUH

#include <cuda_pipeline.h>

#include "cudamatrix/kernels/pack.cuh"

/* One dimension of a tile of at most 2^15 elements. It divides element indexes with a
 * multiplication. */
struct TileDimension {
  int length;
  unsigned inverse;

  __host__ __device__ explicit TileDimension(int n) : length(n), inverse((1U << 31) / n + 1) {}
  __device__ __forceinline__ int quotient(int i) const { return (int)__umulhi(2 * i, inverse); }
};

/* With an odd pitch, the elements of a column are in different banks. */
KM_INLINE int get_odd_pitch(int cols) { return cols | 1; }

/* The block's shared memory. */
KM_FORMULA Real *get_shared_memory() {
  extern __shared__ Pack<PACK_WIDTH> tile_packs[];
  return tile_packs->at;
}

/* Calls visit(r, c) for the elements from index `first` on, distributed among the threads of the
 * block. */
template <typename Visit>
KM_FORMULA void visit_tile(int rows, TileDimension cols, int first, Visit visit) {
#pragma unroll 4
  for (int i = first + threadIdx.x; i < rows * cols.length; i += blockDim.x) {
    const int r = cols.quotient(i);
    visit(r, i - r * cols.length);
  }
}

/* The number of packs that have the same layout in the aligned tile and in global memory. */
KM_FORMULA int count_contiguous_packs(const Real *global, int64_t stride, int rows, int cols) {
  const bool has_same_layout =
      stride == cols && cols == get_odd_pitch(cols) && get_row_skew<PACK_WIDTH>(global) == 0;
  return has_same_layout ? rows * cols / PACK_WIDTH : 0;
}

/* Starts to fill a tile. It may be read after wait_for_tiles. */
KM_FORMULA void fetch_tile(Real *tile, const Real *src, int64_t stride, int rows,
                           TileDimension cols) {
  const int pack_count = count_contiguous_packs(src, stride, rows, cols.length),
            pitch = get_odd_pitch(cols.length);
  for (int i = threadIdx.x; i < pack_count; i += blockDim.x) {
    __pipeline_memcpy_async(tile + i * PACK_WIDTH, src + i * PACK_WIDTH, sizeof(Pack<PACK_WIDTH>));
  }
  visit_tile(rows, cols, pack_count * PACK_WIDTH, [&](int r, int c) {
    __pipeline_memcpy_async(tile + r * pitch + c, src + r * stride + c, sizeof(Real));
  });
}

KM_FORMULA void wait_for_tiles() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/* Waits for the block to finish a tile, and writes it out. */
KM_FORMULA void store_tile(Real *dst, int64_t stride, const Real *tile, int rows,
                           TileDimension cols) {
  const int pack_count = count_contiguous_packs(dst, stride, rows, cols.length),
            pitch = get_odd_pitch(cols.length);
  for (int r = threadIdx.x; r < rows && stride != cols.length; r += blockDim.x) {
    prefetch_row_ends(dst + r * stride, 0, cols.length, cols.length);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < pack_count; i += blockDim.x) {
    reinterpret_cast<Pack<PACK_WIDTH> *>(dst)[i] =
        reinterpret_cast<const Pack<PACK_WIDTH> *>(tile)[i];
  }
  visit_tile(rows, cols, pack_count * PACK_WIDTH,
             [&](int r, int c) { dst[r * stride + c] = tile[r * pitch + c]; });
}

#endif
