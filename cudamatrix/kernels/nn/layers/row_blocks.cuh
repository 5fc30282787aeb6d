/* A grid with one thread block for each block of rows and columns of each utterance. It covers
 * max_length rows, because the lengths are known only on the device. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_ROW_BLOCKS_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_ROW_BLOCKS_CUH

#include "cudamatrix/kernels/grid.cuh"
#include "matrix/core/segments.h"

namespace {

struct RowBlock {
  int64_t utterance, row_block, col_block;
  KmSegment segment;
  int64_t first_row; /* within the utterance */
  int rows;          /* 0 beyond its end */
};

struct RowBlocks {
  int64_t block_rows, row_block_count, col_block_count, utterance_count;

  RowBlocks(int64_t utterances, int64_t max_rows, int64_t rows_per_block, int64_t col_blocks)
      : block_rows(rows_per_block),
        row_block_count(km_ceil_div(max_rows, rows_per_block)),
        col_block_count(col_blocks),
        utterance_count(utterances) {}
  RowBlocks(const KmSegmentsView &segments, int64_t rows_per_block, int64_t col_blocks)
      : RowBlocks(segments.count, segments.max_length, rows_per_block, col_blocks) {}

  int64_t count_blocks() const { return utterance_count * row_block_count * col_block_count; }

  /* The kernel's parameters are `args` and then this object. */
  template <typename Kernel, typename... Args>
  KmStatus launch(KmQueue *queue, Kernel kernel, dim3 block, size_t shared_bytes,
                  const Args &...args) const {
    if (count_blocks() > INT32_MAX) {
      return KM_FAIL(KM_ERR_SHAPE,
                     "the call needs %" PRId64 " thread blocks; expected less than 2^31",
                     count_blocks());
    }
    return km_launch_kernel(queue, kernel, (unsigned)count_blocks(), block, shared_bytes, args...,
                            *this);
  }

  __device__ __forceinline__ RowBlock get_block(const KmSegmentsView &segments,
                                                unsigned block_index = blockIdx.x) const {
    const unsigned index = block_index / (unsigned)col_block_count;
    RowBlock block = {index / (unsigned)row_block_count, index % (unsigned)row_block_count,
                      block_index % (unsigned)col_block_count};
    block.segment = km_get_segment(&segments, block.utterance);
    block.first_row = block.row_block * block_rows;
    block.rows = (int)km_clamp(block.segment.length - block.first_row, 0, block_rows);
    return block;
  }
};

/* THREADS threads, of which blockDim.x, a power of two up to WARP, lie along a row. */
inline dim3 get_block_shape(int64_t packs_per_row) {
  int width = 1;
  while (width < WARP && width < packs_per_row) width *= 2;
  return dim3(width, THREADS / width);
}

/* The number of rows threadIdx.y, threadIdx.y + blockDim.y, ... that are less than `rows`. */
__device__ __forceinline__ int count_thread_rows(int rows) {
  return (rows + blockDim.y - 1 - threadIdx.y) / blockDim.y;
}

}  // namespace

#endif
