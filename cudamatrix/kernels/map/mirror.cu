/* Mirrors on a GPU: a block keeps a tile and its opposite in shared memory. */
#include "base/divisor.h"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/slice.cuh"
#include "matrix/formulas/mirror.h"

namespace {

constexpr int TILE_SIDE = 256 / sizeof(Real), ROWS_PER_PASS = THREADS / TILE_SIDE;

__global__ void __launch_bounds__(THREADS)
    mirror_tile_pairs(const KmMirrorArgs args, KmDivisor tiles_per_row_pair) {
  km_begin_kernel();
  __shared__ Real tiles[2][TILE_SIDE][TILE_SIDE + 1]; /* the lower, then the upper */
  const KmQuotient index = km_divide(blockIdx.x, tiles_per_row_pair);
  const MirrorTile tile =
      get_mirror_tile(index.quotient, index.remainder, tiles_per_row_pair.value - 1);
  const int side_count = tile.row == tile.col ? 1 : 2, x = threadIdx.x % TILE_SIDE,
            top = threadIdx.x / TILE_SIDE;
  const int64_t size = args.matrix.rows, starts[] = {tile.row * TILE_SIDE, tile.col * TILE_SIDE};
  Real own[2][TILE_SIDE / ROWS_PER_PASS] = {};
#pragma unroll
  for (int side = 0; side < 2; side++) {
    const int64_t r = starts[side] + top, c = starts[1 - side] + x;
    const bool is_read =
        side < side_count && (side_count == 1 || mirror_writes(args.mode, side == 0));
#pragma unroll
    for (int i = 0; i < TILE_SIDE / ROWS_PER_PASS; i++) {
      if (is_read && r + i * ROWS_PER_PASS < size && c < size)
        own[side][i] = get_row(&args.matrix, r + i * ROWS_PER_PASS)[c];
    }
  }
#pragma unroll
  for (int side = 0; side < 2; side++) {
#pragma unroll
    for (int i = 0; i < TILE_SIDE / ROWS_PER_PASS; i++)
      tiles[side][top + i * ROWS_PER_PASS][x] = own[side][i];
  }
  __syncthreads();
#pragma unroll
  for (int side = 0; side < 2; side++) {
#pragma unroll
    for (int i = 0; i < TILE_SIDE / ROWS_PER_PASS; i++) {
      const int y = top + i * ROWS_PER_PASS;
      const int64_t r = starts[side] + y, c = starts[1 - side] + x;
      if (side < side_count && r < size && c < size && mirror_writes(args.mode, c > r)) {
        get_row(&args.matrix, r)[c] = get_mirrored_value(
            args.mode, own[side][i], tiles[side_count - 1 - side][x][y], args.alpha);
      }
    }
  }
}

__global__ void __launch_bounds__(THREADS) zero_upper_triangle(const KmDense m, int64_t rows) {
  km_begin_kernel();
  for (int64_t r = blockIdx.y; r < rows; r += gridDim.y) {
    for (int64_t c = r / WARP * WARP + get_thread_index(); c < m.cols; c += get_grid_stride()) {
      if (c > r) get_row(&m, r)[c] = 0;
    }
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_mirror)(KmQueue *queue, const KmMirrorArgs *args) {
  const KmDense &m = args->matrix;
  if (args->mode == KM_MIRROR_ZERO_UPPER) {
    const int64_t rows = km_min(m.rows, m.cols);
    const dim3 grid(get_grid_size(m.cols, 16 * THREADS), get_grid_size(rows, 1, 65535));
    return km_launch_kernel(queue, zero_upper_triangle, grid, THREADS, 0, m, rows);
  }
  const int64_t count = km_ceil_div(m.rows, TILE_SIDE);
  return km_launch_kernel(queue, mirror_tile_pairs, count_mirror_tiles(count), THREADS, 0, *args,
                          km_make_divisor(count + 1));
}
