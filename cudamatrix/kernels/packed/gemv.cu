/* A packed matrix times a vector, on a GPU. */
#include "base/real.h"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/reduce/launchers.h"
#include "matrix/core/packed.h"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

constexpr int WARP = 32;

__device__ const Real *get_packed_row(const KmPackedGemvArgs &args, int64_t r) {
  return (const Real *)args.packed.data + km_get_packed_offset(r);
}

/* A block computes BLOCK_ROWS elements of y; the blocks with the longest sums start first. All
 * threads together sum the corresponding columns, and then each warp sums one row. */
constexpr int BLOCK_ROWS = 8;

__global__ void __launch_bounds__(WARP *BLOCK_ROWS) multiply_vector(const KmPackedGemvArgs args) {
  km_begin_kernel();
  __shared__ Real column_sums[WARP * BLOCK_ROWS];
  const Real *x = (const Real *)args.x;
  const int thread = (int)(threadIdx.y * WARP + threadIdx.x);
  const int64_t first =
      (int64_t)(args.upper ? blockIdx.x : gridDim.x - 1 - blockIdx.x) * BLOCK_ROWS;
  const int64_t col = first + thread % BLOCK_ROWS;
  Real sum = 0;
  if (args.upper) {
#pragma unroll 16
    for (int64_t r = col + 1 + thread / BLOCK_ROWS; r < args.n; r += WARP) {
      sum += get_packed_row(args, r)[col] * x[r];
    }
  }
  column_sums[thread] = sum;
  __syncthreads();
  const int64_t r = first + threadIdx.y;
  if (r >= args.n) return;
  sum = column_sums[threadIdx.x * BLOCK_ROWS + threadIdx.y];
  const Real *row = get_packed_row(args, r);
#pragma unroll 16
  for (int64_t c = (args.lower ? 0 : r) + threadIdx.x; c <= r; c += WARP) sum += row[c] * x[c];
  for (int offset = WARP / 2; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0U, sum, offset);
  if (threadIdx.x == 0) ((Real *)args.y)[r] = sum;
}

/* For large triangles, which this reads once, along the rows. A block takes tile (i, j), of
 * TILE_SIZE rows and columns, and each warp takes WARP_ROWS rows of it. Row j of partial_sums
 * receives the row sums of the tile, for block i of y. Row i + 1 receives its column sums, for
 * block j of y. */
constexpr int TILE_SIZE = 128, WARP_ROWS = 16, COLS_PER_THREAD = TILE_SIZE / WARP,
              WARP_COUNT = TILE_SIZE / WARP_ROWS;

__global__ void __launch_bounds__(WARP *WARP_COUNT)
    multiply_tiles(const KmPackedGemvArgs args, const KmDense partial_sums) {
  __shared__ Real columns[WARP_COUNT][TILE_SIZE];
  const int64_t i = km_count_packed_rows(blockIdx.x), j = blockIdx.x - km_get_packed_offset(i);
  const int64_t top = i * TILE_SIZE + threadIdx.y * WARP_ROWS, left = j * TILE_SIZE + threadIdx.x;
  const Real *x = (const Real *)args.x;
  Real *out = (Real *)partial_sums.data, x_values[COLS_PER_THREAD],
       column_sums[COLS_PER_THREAD] = {}, row_sum = 0;
  km_begin_kernel();
#pragma unroll
  for (int s = 0; s < COLS_PER_THREAD; s++)
    x_values[s] = left + s * WARP < args.n ? x[left + s * WARP] : 0;
#pragma unroll 4
  for (int k = 0; k < WARP_ROWS; k++) {
    const int64_t r = km_min(top + k, args.n - 1);
    const int last =
        top + k < args.n ? (int)km_min(r - left, TILE_SIZE) : -1; /* the diagonal, from `left` */
    const Real *row = get_packed_row(args, r) + left, weight = x[r];
    Real values[COLS_PER_THREAD], sum = 0;
#pragma unroll
    for (int s = 0; s < COLS_PER_THREAD; s++) values[s] = s * WARP <= last ? row[s * WARP] : 0;
#pragma unroll
    for (int s = 0; s < COLS_PER_THREAD; s++) {
      if (args.lower ? s * WARP <= last : s * WARP == last) sum += values[s] * x_values[s];
      if (s * WARP < last) column_sums[s] += values[s] * weight;
    }
#pragma unroll
    for (int offset = WARP / 2; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0U, sum, offset);
    if (threadIdx.x == k) row_sum = sum;
  }
  if (threadIdx.x < WARP_ROWS && top + threadIdx.x < args.n)
    out[j * partial_sums.stride + top + threadIdx.x] = row_sum;
#pragma unroll
  for (int s = 0; s < COLS_PER_THREAD; s++)
    columns[threadIdx.y][s * WARP + threadIdx.x] = column_sums[s];
  __syncthreads();
  const int c = threadIdx.y * WARP + threadIdx.x;
  if (c >= TILE_SIZE || j * TILE_SIZE + c >= args.n) return;
  Real sum = 0;
  for (int warp = 0; warp < WARP_COUNT; warp++) sum += columns[warp][c];
  out[(i + 1) * partial_sums.stride + j * TILE_SIZE + c] = sum;
}

KmStatus launch_tiled_gemv(KmQueue *queue, const KmPackedGemvArgs &args,
                           const KmDense &partial_sums) {
  KM_TRY(km_launch_kernel(queue, multiply_tiles, km_get_packed_offset(partial_sums.rows - 1),
                          dim3(WARP, WARP_COUNT), 0, args, partial_sums));
  KmReduceArgs total = {KM_REDUCE_sum,     KM_AXIS_COLUMN,
                        REAL_DTYPE,        queue->device_id,
                        partial_sums.rows, 1,
                        partial_sums.cols, {{partial_sums.data, partial_sums.stride}}};
  total.out[0] = {args.y, 1};
  total.out_dtype[0] = REAL_DTYPE;
  total.alpha = 1;
  return REAL_NAME(km_launch_column_reduction)(queue, &total);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_packed_gemv)(KmQueue *queue,
                                                      const KmPackedGemvArgs *args) {
  const int64_t tiles_per_side = km_ceil_div(args->n, TILE_SIZE);
  if (args->upper && km_get_packed_offset(tiles_per_side) >= queue->multiprocessors) {
    KmDense partial_sums;
    KM_TRY(km_allocate_dense(&partial_sums, tiles_per_side + 1, args->n, REAL_DTYPE,
                             queue->device_id));
    const KmStatus status = launch_tiled_gemv(queue, *args, partial_sums);
    km_free_dense(&partial_sums);
    return status;
  }
  return km_launch_kernel(queue, multiply_vector, km_ceil_div(args->n, BLOCK_ROWS),
                          dim3(WARP, BLOCK_ROWS), 0, *args);
}
