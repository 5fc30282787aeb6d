/* A thread block computes a 16x16 tile, and divides k among its warps in chunks of 32. Each 8 lanes
 * of a warp compute one 8x8 subtile, and each lane takes 4 elements of the chunk. */
#define KM_BITS 32
#include <kmat/cu_products.h>

#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/kernels/launch.cuh"
#include "matrix/formulas/epilogue.h"

namespace {

constexpr int TILE_SIZE = 16, SUBTILE_SIZE = 8, CHUNK_K = 32, MAX_WARPS = 12, MAX_TAPS = 16;
/* Above these limits, a warp's sequence of loads or the rereading of the inputs takes too long. */
constexpr int MAX_CHUNKS = 48, MAX_CHUNKS_PER_MULTIPROCESSOR = 56;

struct Params {
  float *dst;
  const float *x, *w;
  int64_t dst_stride, w_stride;
  int x_stride, rows, cols, tap_k, tap_count, chunks_per_tap;
  KmEpilogueParams epilogue;
  int offsets[MAX_TAPS]; /* in elements of x */
};

/* Loads four floats from each of SUBTILE_SIZE rows, starting at `first`. Row indexes are clamped to
 * rows - 1. */
__device__ void load_rows(float4 (&dst)[SUBTILE_SIZE], const float *src, int stride, int first,
                          int rows) {
#pragma unroll
  for (int i = 0; i < SUBTILE_SIZE; i++)
    dst[i] = *(const float4 *)(src + min(first + i, rows - 1) * stride);
}

/* Adds each lane's sums to those of lane ^ lane_mask. Each lane keeps one half, in sum[0, HALF). */
template <int HALF>
__device__ void reduce_across_lanes(float (&sum)[SUBTILE_SIZE * SUBTILE_SIZE], int lane_mask) {
  const bool is_upper = threadIdx.x & lane_mask;
#pragma unroll
  for (int i = 0; i < HALF; i++) {
    const float kept = is_upper ? sum[i + HALF] : sum[i], sent = is_upper ? sum[i] : sum[i + HALF];
    sum[i] = kept + __shfl_xor_sync(0xffffffff, sent, lane_mask);
  }
}

__global__ __launch_bounds__(32 * MAX_WARPS) void small_layer_kernel(
    const __grid_constant__ Params args) {
  extern __shared__ float partial[][TILE_SIZE * TILE_SIZE];

  const int rows = args.rows, cols = args.cols, tap_k = args.tap_k;
  const int warp = threadIdx.x / 32, warp_count = blockDim.x / 32, lane = threadIdx.x % 32;
  const int top = blockIdx.y * TILE_SIZE, left = blockIdx.x * TILE_SIZE;
  const int subtile_row = lane / 16 * SUBTILE_SIZE, subtile_col = lane / 8 % 2 * SUBTILE_SIZE;

  /* Prefetches the weights while the previous kernel finishes. */
  const float *w = args.w;
  const int col = left + threadIdx.x % TILE_SIZE;
  if (blockIdx.y == 0 && col < cols) {
    for (int k = threadIdx.x / TILE_SIZE * CHUNK_K; k < args.tap_count * tap_k;
         k += 2 * warp_count * CHUNK_K) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(w + col * args.w_stride + k));
    }
  }
  km_begin_kernel();

  /* A thread's results are all in one column. Their epilogue operands are loaded first. */
  constexpr int MAX_RESULTS_PER_THREAD = 4;
  const KmEpilogueParams &epilogue = args.epilogue;
  const int clamped_col = min(col, cols - 1);
  const float bias = km_load_optional(epilogue.bias, clamped_col, 0),
              scale = km_load_optional(epilogue.scale, clamped_col, 1);
  const float shift = km_load_optional(epilogue.shift, clamped_col, 0);
  float residual[MAX_RESULTS_PER_THREAD] = {};
#pragma unroll
  for (int j = 0; j < MAX_RESULTS_PER_THREAD; j++) {
    const int i = threadIdx.x + j * blockDim.x, row = top + i / TILE_SIZE;
    if (i >= TILE_SIZE * TILE_SIZE || row >= rows || col >= cols) continue;
    residual[j] = km_load_optional(epilogue.residual, row * epilogue.residual_stride + col, 0);
  }

  float sum[SUBTILE_SIZE * SUBTILE_SIZE] = {};
  for (int chunk = warp; chunk < args.tap_count * args.chunks_per_tap; chunk += warp_count) {
    const int tap = chunk / args.chunks_per_tap,
              k = chunk % args.chunks_per_tap * CHUNK_K + lane % 8 * 4;
    if (k >= tap_k) continue;
    float4 a[SUBTILE_SIZE], b[SUBTILE_SIZE];
    load_rows(a, args.x + args.offsets[tap] + k, args.x_stride, top + subtile_row, rows);
    load_rows(b, w + tap * tap_k + k, (int)args.w_stride, left + subtile_col, cols);
#pragma unroll
    for (int i = 0; i < SUBTILE_SIZE * SUBTILE_SIZE; i++) {
      const float4 p = a[i / SUBTILE_SIZE], q = b[i % SUBTILE_SIZE];
      sum[i] = fmaf(p.w, q.w, fmaf(p.z, q.z, fmaf(p.y, q.y, fmaf(p.x, q.x, sum[i]))));
    }
  }
  reduce_across_lanes<32>(sum, 4);
  reduce_across_lanes<16>(sum, 2);
  reduce_across_lanes<8>(sum, 1);
#pragma unroll
  for (int i = 0; i < SUBTILE_SIZE; i++)
    partial[warp][(subtile_row + lane % 8) * TILE_SIZE + subtile_col + i] = sum[i];
  __syncthreads();

#pragma unroll
  for (int j = 0; j < MAX_RESULTS_PER_THREAD; j++) {
    const int i = threadIdx.x + j * blockDim.x, row = top + i / TILE_SIZE;
    if (i >= TILE_SIZE * TILE_SIZE || row >= rows || col >= cols) continue;
    float total = 0;
    for (int source_warp = 0; source_warp < warp_count; source_warp++)
      total += partial[source_warp][i];
    args.dst[row * args.dst_stride + col] =
        km_apply_post_activation(km_apply_activation(epilogue.activation, total + bias), scale,
                                 shift, (float)epilogue.residual_scale, residual[j]);
  }
}

/* Whether m can be read as float4 values with 32-bit offsets. */
bool supports_vector_loads(const KmDense &m) {
  return (uintptr_t)m.data % 16 == 0 && (m.cols | m.stride) % 4 == 0 &&
         m.stride <= INT32_MAX / m.rows;
}

int64_t count_tiles(const KmGemm &gemm) {
  return km_ceil_div(gemm.dst.rows, TILE_SIZE) * km_ceil_div(gemm.dst.cols, TILE_SIZE);
}

int count_taps(const KmGemm &gemm) { return (int)km_max(gemm.tap_count, 1); }

}  // namespace

bool km_supports_small_layer(KmGemmLaunch *launch) {
  const KmGemm &gemm = *launch->gemm;
  if (gemm.dst.dtype != KM_F32 || gemm.trans_a || !gemm.trans_b || gemm.lower || gemm.alpha != 1 ||
      km_float_products() != KM_PRODUCTS_SPLIT)
    return false;
  if (gemm.tap_count && (!km_is_basic_layer(&gemm) || km_is_mixed_epilogue(gemm.epilogue)))
    return false;
  const int64_t chunk_count = km_ceil_div(gemm.a.cols, CHUNK_K) * count_taps(gemm);
  return gemm.tap_count <= MAX_TAPS && chunk_count <= MAX_CHUNKS &&
         count_tiles(gemm) * km_max(chunk_count, 4) <=
             MAX_CHUNKS_PER_MULTIPROCESSOR * launch->queue->multiprocessors &&
         supports_vector_loads(gemm.a) && supports_vector_loads(gemm.b);
}

KmStatus km_run_small_layer(KmGemmLaunch *launch) {
  const KmGemm &gemm = *launch->gemm;
  Params args = {.dst = (float *)gemm.dst.data,
                 .x = (const float *)gemm.a.data,
                 .w = (const float *)gemm.b.data,
                 .dst_stride = gemm.dst.stride,
                 .w_stride = gemm.b.stride,
                 .x_stride = (int)gemm.a.stride,
                 .rows = (int)gemm.dst.rows,
                 .cols = (int)gemm.dst.cols,
                 .tap_k = (int)gemm.a.cols,
                 .tap_count = count_taps(gemm),
                 .chunks_per_tap = (int)km_ceil_div(gemm.a.cols, CHUNK_K),
                 .epilogue = km_make_fused_epilogue(&gemm),
                 .offsets = {}};
  for (int tap = 0; tap < gemm.tap_count; tap++)
    args.offsets[tap] = (int)(gemm.tap_offsets[tap] * gemm.a.stride);
  const int64_t resident_warps =
      MAX_WARPS / km_ceil_div(count_tiles(gemm), launch->queue->multiprocessors);
  const int warp_count =
      (int)km_max(km_min(resident_warps, args.tap_count * args.chunks_per_tap), 2);
  const dim3 grid((unsigned)km_ceil_div(args.cols, TILE_SIZE),
                  (unsigned)km_ceil_div(args.rows, TILE_SIZE));
  return km_launch_kernel(launch->queue, small_layer_kernel, grid, 32 * warp_count,
                          warp_count * TILE_SIZE * TILE_SIZE * sizeof(float), args);
}
