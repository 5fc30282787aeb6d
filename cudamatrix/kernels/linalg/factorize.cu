/* Cholesky factorization in one launch. Each thread block computes one tile of the factor, as soon
 * as the tiles above it are complete. Tiles are claimed in row-major order, so a thread block waits
 * only for those that have already started. */
#include <cuda/atomic>

#include "base/real.h"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/linalg/launchers.h"

namespace {

constexpr int TILE_SIZE = KM_GPU_INVERSE_BLOCK_SIZE, GROUP_COUNT = TILE_SIZE / 4;
constexpr int THREADS = GROUP_COUNT * GROUP_COUNT;

/* A row of a tile is divided into groups of four elements, and a thread has four rows of a group.
 */
struct alignas(16) Group {
  Real x[4];
};
using Fragment = Group[4];

struct Shared {
  Group tile[TILE_SIZE][GROUP_COUNT];
  Group finished_rows[2][4][GROUP_COUNT];
  Real diagonal[TILE_SIZE]; /* a diagonal tile's pivots, or the reciprocals of their roots */
  int tile_index;
};

__device__ int get_row_group() { return (int)threadIdx.x / GROUP_COUNT; }
__device__ int get_col_group() { return (int)threadIdx.x % GROUP_COUNT; }

/* Calls visit(r, c, element address or null, is on the diagonal) for this thread's fragment of tile
 * (i, j). Elements outside the upper triangle of w have no address. */
template <typename Visit>
__device__ __forceinline__ void visit_fragment(const KmDense &w, int i, int j, Visit visit) {
  const int row = i * TILE_SIZE + 4 * get_row_group(), col = j * TILE_SIZE + 4 * get_col_group();
  Real *origin = (Real *)w.data + row * w.stride + col;
#pragma unroll
  for (int index = 0; index < 16; index++) {
    const int r = index / 4, c = index % 4;
    const bool is_stored = row + r <= col + c && col + c < w.cols;
    visit(r, c, is_stored ? origin + r * w.stride + c : nullptr, row + r == col + c);
  }
}

/* The matrix is padded with the identity. */
__device__ __forceinline__ void load_fragment(Fragment &fragment, const KmDense &w, int i, int j) {
  visit_fragment(w, i, j, [&](int r, int c, const Real *address, bool is_diagonal) {
    fragment[r].x[c] = address ? __ldcg(address) : Real(is_diagonal);
  });
}

using Counter = cuda::atomic_ref<int, cuda::thread_scope_device>;

/* last_rows[j] is the last complete tile of column j. */
__device__ void wait_for_tiles(int *last_rows, int row, int first_col, int second_col) {
  if (threadIdx.x < 2) {
    const Counter last_row(last_rows[threadIdx.x ? second_col : first_col]);
    while (last_row.load(cuda::memory_order_acquire) < row) {
    }
  }
  __syncthreads();
}

/* fragment -= left^T right, for one row of each. */
__device__ __forceinline__ void subtract_outer_product(Fragment &fragment, const Group left,
                                                       const Group right) {
#pragma unroll
  for (int i = 0; i < 16; i++) fragment[i / 4].x[i % 4] -= left.x[i / 4] * right.x[i % 4];
}

/* fragment -= (tile (k, i))^T (tile (k, j)). The shared tile holds half of each at a time. */
__device__ void subtract_tile_product(Fragment &fragment, Shared &shared, const KmDense &w, int k,
                                      int i, int j) {
  constexpr int HALF = TILE_SIZE / 2;
  Fragment left, right, sum = {};
  load_fragment(left, w, k, i);
  load_fragment(right, w, k, j);
  const int row = 4 * get_row_group();
#pragma unroll 1
  for (int half = 0; half < 2; half++) {
    if (row / HALF == half) {
#pragma unroll
      for (int r = 0; r < 4; r++) {
        shared.tile[row % HALF + r][get_col_group()] = left[r];
        shared.tile[HALF + row % HALF + r][get_col_group()] = right[r];
      }
    }
    __syncthreads();
#pragma unroll 8
    for (int r = 0; r < HALF; r++)
      subtract_outer_product(sum, shared.tile[r][get_row_group()],
                             shared.tile[HALF + r][get_col_group()]);
    __syncthreads();
  }
#pragma unroll
  for (int index = 0; index < 16; index++)
    fragment[index / 4].x[index % 4] += sum[index / 4].x[index % 4];
}

/* Scales row r of the fragment, and eliminates it from the later rows. */
__device__ __forceinline__ void eliminate_row(Fragment &fragment, int r, Real reciprocal,
                                              const Group &factor_row) {
#pragma unroll
  for (int c = 0; c < 4; c++) fragment[r].x[c] *= reciprocal;
#pragma unroll
  for (int i = 0; i < 16; i++) {
    if (i / 4 > r) fragment[i / 4].x[i % 4] -= factor_row.x[i / 4] * fragment[r].x[i % 4];
  }
}

/* 1 / sqrt(x) with a fraction of the latency, which determines the kernel's time. */
__device__ __forceinline__ Real invert_root(Real x) {
  const Real y = rsqrt(x);
  return sizeof(Real) == 8 ? y : fma(fma(-x * y, y, Real(1)), y / 2, y);
}

/* The half warp that holds row group `step` of a diagonal tile completes it. */
__device__ __forceinline__ void factorize_row_group(Fragment &fragment, Real *pivots, int step) {
  const unsigned lanes = 0xffffu << step % 2 * GROUP_COUNT;
  Fragment corner = {};
#pragma unroll
  for (int i = 0; i < 16; i++) {
    if (i / 4 <= i % 4)
      corner[i / 4].x[i % 4] = __shfl_sync(lanes, fragment[i / 4].x[i % 4], step, GROUP_COUNT);
  }
#pragma unroll
  for (int r = 0; r < 4; r++) {
    const Real pivot = corner[r].x[r], reciprocal = invert_root(pivot);
    if (get_col_group() == step) pivots[r] = pivot;
    eliminate_row(corner, r, reciprocal, corner[r]);
    eliminate_row(fragment, r, reciprocal, corner[r]);
  }
}

/* Factorizes a diagonal tile, or solves another tile by the diagonal one in shared.tile. */
__device__ void complete_tile(Fragment &fragment, Shared &shared, bool is_diagonal, int row_count) {
#pragma unroll 1
  for (int step = 0; 4 * step < row_count; step++) {
    auto &finished_rows = shared.finished_rows[step % 2];
    const auto *factor_rows = is_diagonal ? finished_rows : shared.tile + 4 * step;
    if (get_row_group() == step) {
      if (is_diagonal) {
        factorize_row_group(fragment, shared.diagonal + 4 * step, step);
      } else {
#pragma unroll
        for (int r = 0; r < 4; r++)
          eliminate_row(fragment, r, shared.diagonal[4 * step + r], Group(factor_rows[r][step]));
      }
#pragma unroll
      for (int r = 0; r < 4; r++) finished_rows[r][get_col_group()] = fragment[r];
    }
    __syncthreads();
    if (get_row_group() <= step) continue;
#pragma unroll
    for (int r = 0; r < 4; r++)
      subtract_outer_product(fragment, factor_rows[r][get_row_group()],
                             finished_rows[r][get_col_group()]);
  }
}

__global__ void __launch_bounds__(THREADS) factorize_tiles(const KmFactor factor, int tile_rows) {
  km_begin_kernel();
  __shared__ Shared shared;
  const KmDense &w = factor.matrix;
  int *last_rows = factor.counters + 2;
  if (threadIdx.x == 0) shared.tile_index = atomicAdd(factor.counters, 1) + 1;
  __syncthreads();
  int i = 0, j = shared.tile_index;
  while (j >= tile_rows) j -= tile_rows - ++i;

  Fragment fragment;
  load_fragment(fragment, w, i, j);
  for (int k = 0; k < i; k++) {
    wait_for_tiles(last_rows, k, i, j);
    subtract_tile_product(fragment, shared, w, k, i, j);
  }
  if (i != j) {
    wait_for_tiles(last_rows, i, i, i);
    Fragment diagonal;
    load_fragment(diagonal, w, i, i);
#pragma unroll
    for (int r = 0; r < 4; r++) shared.tile[4 * get_row_group() + r][get_col_group()] = diagonal[r];
    __syncthreads();
    if (const unsigned r = threadIdx.x; r < TILE_SIZE)
      shared.diagonal[r] = 1 / shared.tile[r][r / 4].x[r % 4];
    __syncthreads();
  }
  complete_tile(fragment, shared, i == j, (int)km_min(TILE_SIZE, w.rows - (int64_t)i * TILE_SIZE));
  visit_fragment(w, i, j, [&](int r, int c, Real *address, bool is_diagonal) {
    if (address)
      *address =
          r == c && is_diagonal ? sqrt(shared.diagonal[4 * get_row_group() + r]) : fragment[r].x[c];
  });
  __syncthreads();
  if (threadIdx.x == 0) Counter(last_rows[j]).store(i, cuda::memory_order_release);
}

}  // namespace

KmStatus REAL_NAME(km_launch_cholesky)(KmQueue *queue, const KmFactor *factor) {
  const int tile_rows = (int)km_ceil_div(factor->matrix.rows, TILE_SIZE);
  return km_launch_kernel(queue, factorize_tiles, tile_rows * (tile_rows + 1) / 2, THREADS, 0,
                          *factor, tile_rows);
}
