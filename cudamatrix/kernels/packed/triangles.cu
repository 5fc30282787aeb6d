/* The GPU's kernels on triangles. */
#include "base/real.h"
#include "cudamatrix/kernels/launch.cuh"
#include "matrix/core/packed.h"

namespace {

constexpr int TILE = 32, THREAD_ROWS = 8, THREADS = TILE * THREAD_ROWS, PASSES = TILE / THREAD_ROWS;

__device__ Real *get_row(const KmDense &m, KmTriangleLayout layout, int64_t r) {
  return (Real *)m.data + (layout == KM_TRIANGLE_PACKED ? km_get_packed_offset(r) : r * m.stride);
}

/* The first row and column of this block's tile. Tiles are numbered as packed elements are. */
struct TileOrigin {
  int64_t top, left;
};

__device__ TileOrigin get_tile_origin() {
  const int64_t row = km_count_packed_rows(blockIdx.x);
  return {row * TILE, (blockIdx.x - km_get_packed_offset(row)) * TILE};
}

/* A block copies one tile and its transposed counterpart, and reads both before writing either. */
__global__ void __launch_bounds__(THREADS) copy_triangle(const KmTriangleCopyArgs args) {
  km_begin_kernel();
  __shared__ Real tile[TILE][TILE + 1];
  const auto [top, left] = get_tile_origin();
  const int x = (int)threadIdx.x;
  const Real alpha = (Real)args.alpha, beta = (Real)args.beta;
  if (args.src_layout >= KM_TRIANGLE_UPPER) {
#pragma unroll
    for (int i = 0; i < PASSES; i++) {
      const int y = (int)threadIdx.y + i * THREAD_ROWS;
      if (top + x < args.n && left + y <= top + x) {
        tile[x][y] = get_row(args.src, args.src_layout, left + y)[top + x];
      }
    }
    __syncthreads();
  }
  if (args.src_layout != KM_TRIANGLE_UPPER) {
#pragma unroll
    for (int i = 0; i < PASSES; i++) {
      const int y = (int)threadIdx.y + i * THREAD_ROWS;
      if (top + y >= args.n || left + x > top + y) continue;
      const Real value = get_row(args.src, args.src_layout, top + y)[left + x];
      tile[y][x] =
          args.src_layout == KM_TRIANGLE_BOTH ? REAL(0.5) * value + REAL(0.5) * tile[y][x] : value;
    }
    __syncthreads();
  }
  /* Writes the lower triangle, then the upper. All loads of each precede its stores. */
#pragma unroll
  for (int half = 0; half < 2; half++) {
    if (half && args.dst_layout == KM_TRIANGLE_PACKED) break;
    Real *targets[PASSES], values[PASSES];
#pragma unroll
    for (int i = 0; i < PASSES; i++) {
      const int y = (int)threadIdx.y + i * THREAD_ROWS;
      const int64_t r = (half ? left : top) + y, c = (half ? top : left) + x;
      const bool is_copied = half ? args.dst_layout != KM_TRIANGLE_LOWER
                                  : args.dst_layout != KM_TRIANGLE_UPPER || r == c;
      const bool is_in_range = half ? c < args.n && r < c : r < args.n && c <= r;
      targets[i] = is_in_range ? get_row(args.dst, args.dst_layout, r) + c : nullptr;
      values[i] = is_copied && is_in_range ? alpha * (half ? tile[x][y] : tile[y][x]) : 0;
      if (is_in_range && beta != 0) values[i] += beta * *targets[i];
    }
#pragma unroll
    for (int i = 0; i < PASSES; i++) {
      if (targets[i]) *targets[i] = values[i];
    }
  }
}

__global__ void __launch_bounds__(THREADS) copy_slice(const KmPackedSliceArgs args) {
  km_begin_kernel();
  const int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  if (i >= args.vector.cols) return;
  const int64_t index = km_get_packed_index(args.row == KM_DIAGONAL ? i : args.row, i);
  ((Real *)args.vector.data)[i] = ((const Real *)args.packed.data)[index];
}

__global__ void __launch_bounds__(THREADS) update_diagonal(const KmPackedDiagonalArgs args) {
  km_begin_kernel();
  const int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  if (i >= args.n) return;
  Real *element = (Real *)args.packed.data + km_get_packed_index(i, i);
  const Real term = (Real)args.alpha * (args.v ? ((const Real *)args.v)[i] : 1);
  *element = args.ignores_previous ? term : term + (Real)args.beta * *element;
}

__global__ void __launch_bounds__(THREADS) update_triangle(const KmPackedUpdateArgs args) {
  km_begin_kernel();
  const auto [top, left] = get_tile_origin();
  const Real *v = (const Real *)args.v, *w = (const Real *)args.w, *s = (const Real *)args.s;
  const Real alpha = (Real)args.alpha, beta = s ? (Real)args.beta : 1;
  Real *packed = (Real *)args.packed.data, values[PASSES];
  const int64_t c = left + threadIdx.x;
#pragma unroll
  for (int i = 0; i < PASSES; i++) {
    const int64_t r = top + threadIdx.y + i * THREAD_ROWS, index = km_get_packed_offset(r) + c;
    if (r >= args.n || c > r) continue;
    const Real term = s   ? alpha * (s[index] * v[r] * v[c])
                      : w ? alpha * v[r] * w[c] + alpha * w[r] * v[c]
                          : alpha * v[r] * v[c];
    values[i] = beta == 0 ? term : term + beta * packed[index];
  }
#pragma unroll
  for (int i = 0; i < PASSES; i++) {
    const int64_t r = top + threadIdx.y + i * THREAD_ROWS;
    if (r < args.n && c <= r) packed[km_get_packed_offset(r) + c] = values[i];
  }
}

unsigned count_tiles(int64_t n) { return (unsigned)km_get_packed_offset(km_ceil_div(n, TILE)); }

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_triangle_copy)(KmQueue *queue,
                                                        const KmTriangleCopyArgs *args) {
  return km_launch_kernel(queue, copy_triangle, count_tiles(args->n), dim3(TILE, THREAD_ROWS), 0,
                          *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_packed_slice)(KmQueue *queue,
                                                       const KmPackedSliceArgs *args) {
  return km_launch_kernel(queue, copy_slice, km_ceil_div(args->vector.cols, THREADS), THREADS, 0,
                          *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_packed_diagonal)(KmQueue *queue,
                                                          const KmPackedDiagonalArgs *args) {
  return km_launch_kernel(queue, update_diagonal, km_ceil_div(args->n, THREADS), THREADS, 0, *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_packed_update)(KmQueue *queue,
                                                        const KmPackedUpdateArgs *args) {
  return km_launch_kernel(queue, update_triangle, count_tiles(args->n), dim3(TILE, THREAD_ROWS), 0,
                          *args);
}
