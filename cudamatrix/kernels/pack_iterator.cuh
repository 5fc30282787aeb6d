/* Distributes a matrix among threads as if it were one row, so that all threads are busy at any
 * width. */
#ifndef KM_CUDAMATRIX_KERNELS_PACK_ITERATOR_CUH
#define KM_CUDAMATRIX_KERNELS_PACK_ITERATOR_CUH

#include "base/divisor.h"
#include "cudamatrix/kernels/pack.cuh"

/* The positions of a thread's packs. The first pack of a skewed row starts at a negative column. */
template <int U>
struct PackCoordinates {
  int64_t r[U], c[U];
  unsigned mask[U];
};

/* How the threads of a block iterate over rows x cols elements, in rows of `width` packs. */
struct PackIterator {
  int64_t rows, cols;
  KmDivisor width;
  KmQuotient step;
};

static inline PackIterator make_pack_iterator(int64_t rows, int64_t cols, int64_t width,
                                              int thread_count) {
  return {rows, cols, km_make_divisor(width), {thread_count / width, thread_count % width}};
}

/* The packs first, first + thread_count, ..., skewed to align with the rows at `data`. */
template <int V, int U, typename T = Real>
KM_FORMULA PackCoordinates<U> get_pack_coordinates(int64_t first, const PackIterator &iterator,
                                                   const T *data = nullptr, int64_t stride = 0) {
  KmQuotient next = km_divide(first, iterator.width);
  PackCoordinates<U> coords;
#pragma unroll
  for (int u = 0; u < U; u++) {
    coords.r[u] = next.quotient;
    coords.c[u] = next.remainder * V - get_row_skew<V>(data + next.quotient * stride);
    coords.mask[u] = next.quotient < iterator.rows
                         ? get_pack_mask<V>(coords.c[u], V == 1 ? 1 : iterator.cols - coords.c[u])
                         : 0;
    next.remainder += iterator.step.remainder;
    const bool carries = next.remainder >= iterator.width.value;
    next.quotient += iterator.step.quotient + carries;
    next.remainder -= carries ? iterator.width.value : 0;
  }
  return coords;
}

/* Calls process(coords) with one block's packs. Nearly all of a long row is full packs; there the
 * masks are constants, which removes most of the index arithmetic. */
template <int V, int U, int Threads, typename T, typename Process>
KM_FORMULA void process_block_packs(int64_t block, const PackIterator &iterator, const T *data,
                                    int64_t stride, Process process) {
  const int64_t first = block * (Threads * U), first_col = first * V - get_row_skew<V>(data);
  if (V > 1 && iterator.rows == 1 && first_col >= 0 &&
      first_col + Threads * U * V <= iterator.cols) {
    PackCoordinates<U> coords;
#pragma unroll
    for (int u = 0; u < U; u++) {
      coords.r[u] = 0;
      coords.c[u] = first_col + threadIdx.x * V + u * Threads * V;
      coords.mask[u] = (1 << V) - 1;
    }
    process(coords);
  } else {
    process(get_pack_coordinates<V, U>(first + threadIdx.x, iterator, data, stride));
  }
}

#endif
