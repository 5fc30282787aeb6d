/* A block computes a 16x16 tile, one element per thread. It loads all of k at once, so that it
 * waits for memory only once. */
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/tile.cuh"

namespace {

constexpr int TILE_SIZE = 16, MAX_K = KM_BITS == 32 ? 256 : 176;
/* Work is the tile count times max(k, 24). */
constexpr int MAX_WORK_PER_MULTIPROCESSOR = 300;

struct Matrix {
  void *data;
  int64_t rows, cols, stride;
};

struct Params {
  Matrix dst, a, b;
  Real alpha, beta;
  bool trans_a, trans_b, lower;
};

Matrix get_matrix(const KmDense &d) { return {d.data, d.rows, d.cols, d.stride}; }

/* The row stride of a shared-memory tile, in packs. It is odd, to avoid bank conflicts. */
KM_INLINE int get_tile_pitch(int total_k) {
  return get_odd_pitch(km_ceil_div(total_k, PACK_WIDTH));
}

/* Loads TILE_SIZE rows of m, or columns if is_transposed, starting at `first`, and pads with zeros.
 */
KM_FORMULA void load_tile(Real *tile, const Matrix &m, int64_t offset, bool is_transposed,
                          int first, int total_k) {
  const int row = is_transposed ? threadIdx.x : threadIdx.y,
            length = get_tile_pitch(total_k) * PACK_WIDTH;
  const int valid_k = first + row < (is_transposed ? m.cols : m.rows) ? total_k : 0;
  const Real *src = (const Real *)m.data + offset + (first + row) * (is_transposed ? 1 : m.stride);
  for (int k = is_transposed ? threadIdx.y : threadIdx.x; k < length; k += TILE_SIZE) {
    if (k < valid_k) {
      __pipeline_memcpy_async(tile + row * length + k, src + k * (is_transposed ? m.stride : 1),
                              sizeof(Real));
    } else {
      tile[row * length + k] = 0;
    }
  }
}

__global__ void __launch_bounds__(TILE_SIZE *TILE_SIZE)
    small_gemm_kernel(const __grid_constant__ Params args, const KmBatchStrides batch_strides,
                      int total_k) {
  const int top = blockIdx.y * TILE_SIZE, left = blockIdx.x * TILE_SIZE,
            pitch = get_tile_pitch(total_k);
  Pack<PACK_WIDTH> *a = reinterpret_cast<Pack<PACK_WIDTH> *>(get_shared_memory()),
                   *b = a + TILE_SIZE * pitch;
  km_begin_kernel();
  if (args.lower && left > top) return;
  load_tile(a->at, args.a, blockIdx.z * batch_strides.a, args.trans_a, top, total_k);
  load_tile(b->at, args.b, blockIdx.z * batch_strides.b, !args.trans_b, left, total_k);
  const int r = top + threadIdx.y, c = left + threadIdx.x;
  const bool is_active = r < args.dst.rows && c < args.dst.cols && !(args.lower && c > r);
  Real *result = (Real *)args.dst.data + blockIdx.z * batch_strides.dst + r * args.dst.stride + c;
  const Real scaled_dst = is_active && args.beta != 0 ? args.beta * *result : 0;
  wait_for_tiles();
  Real sums[PACK_WIDTH] = {};
#pragma unroll 4
  for (int k = 0; k < pitch; k++) {
    const Pack<PACK_WIDTH> x = a[threadIdx.y * pitch + k], y = b[threadIdx.x * pitch + k];
#pragma unroll
    for (int v = 0; v < PACK_WIDTH; v++) sums[v] += x.at[v] * y.at[v];
  }
#pragma unroll
  for (int v = 1; v < PACK_WIDTH; v++) sums[0] += sums[v];
  if (is_active) *result = args.alpha * sums[0] + scaled_dst;
}

}  // namespace

static dim3 get_grid(const KmGemmLaunch *launch) {
  const KmDense &dst = launch->gemm->dst;
  return dim3(km_ceil_div(dst.cols, TILE_SIZE), km_ceil_div(dst.rows, TILE_SIZE), launch->count);
}

bool REAL_NAME(km_is_small_gemm)(const KmGemmLaunch *launch) {
  const dim3 grid = get_grid(launch);
  const int64_t k = km_get_gemm_k(launch->gemm);
  return k <= MAX_K && (double)grid.z * grid.y * grid.x * km_max(k, 24) <=
                           MAX_WORK_PER_MULTIPROCESSOR * launch->queue->multiprocessors;
}

KmStatus REAL_NAME(km_run_small_gemm)(KmGemmLaunch *launch) {
  const KmGemm &gemm = *launch->gemm;
  const int k = (int)km_get_gemm_k(&gemm);
  const Params params = {get_matrix(gemm.dst),
                         get_matrix(gemm.a),
                         get_matrix(gemm.b),
                         (Real)gemm.alpha,
                         (Real)gemm.beta,
                         gemm.trans_a != KM_NO_TRANS,
                         gemm.trans_b != KM_NO_TRANS,
                         gemm.lower};
  return km_launch_kernel(launch->queue, small_gemm_kernel, get_grid(launch),
                          dim3(TILE_SIZE, TILE_SIZE),
                          2 * TILE_SIZE * get_tile_pitch(k) * sizeof(Pack<PACK_WIDTH>), params,
                          launch->batch_strides, k);
}
