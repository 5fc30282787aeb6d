/* Grouped convolutions on tensor cores, from compute capability 8.0.
 *
 * A block keeps all the input rows of its tile in shared memory, where each tap is a shifted view
 * of them, and streams the group's weights through a ring of stages. A *step* is 32 bytes of the
 * inner dimension. Warps share rows and take alternate steps, so that each has a large tile of
 * sums. */
#define KM_BITS 32
#include <kmat/cu_products.h>

#include "cudamatrix/kernels/nn/layers/conv_tile.cuh"
#include "cudamatrix/kernels/nn/layers/fragments.cuh"

namespace {

constexpr int STEP_BYTES = 32, STAGE_STEPS = 8, STAGE_COUNT = 4;
constexpr int WARP_ROWS = 16 * ROW_FRAGMENTS, WARP_COUNT = THREADS / WARP;

/* Rows are padded so that fragment loads have no bank conflicts. */
__host__ __device__ constexpr int get_stage_bytes(int tile_cols) {
  return STAGE_STEPS * STEP_BYTES * (tile_cols + 8);
}

struct MmaPlan {
  int row_warp_count; /* 1 or 2 */
  int window_rows, window_stride /* in bytes */, tap_steps;
};

#if __CUDA_ARCH__ >= 800

KM_FORMULA void load_window(uint32_t window, const KmConvArgs &args, const MmaPlan &plan,
                            const ConvTile &tile) {
  const int chunk_count = 2 * plan.tap_steps;
  for (int i = threadIdx.x; i < plan.window_rows * chunk_count; i += THREADS) {
    const int row = i / chunk_count, offset = i % chunk_count * 16;
    const char *src = (const char *)km_get_sequence_address(
        &tile.sequence, tile.first_row * args.shape.stride + row,
        tile.span * args.shape.group_inputs);
    copy_async(window + row * plan.window_stride + offset, src ? src + offset : args.weights.data,
               !src);
  }
}

/* The weights of a tile: `rows` rows of `cols` elements. */
struct TileWeights {
  const char *data;
  int64_t stride;
  int rows, cols;
};

/* A thread's share of the copies that fill each stage. */
template <int N, int ELEMENT_BYTES>
struct StageLoader {
  static constexpr int STAGE_K = STAGE_STEPS * STEP_BYTES / ELEMENT_BYTES;
  static constexpr int CHUNK_COLS = 16 / ELEMENT_BYTES, ROW_CHUNKS = 8 * N / CHUNK_COLS;
  static constexpr int CHUNK_COUNT = STAGE_K * ROW_CHUNKS / THREADS;
  const char *src[CHUNK_COUNT];
  uint32_t dst[CHUNK_COUNT];
  int stage_counts[CHUNK_COUNT], stage = 0;
  int64_t src_step;

  __device__ __forceinline__ StageLoader(uint32_t stages, const TileWeights &w)
      : src_step(STAGE_K * w.stride * ELEMENT_BYTES) {
#pragma unroll
    for (int i = 0; i < CHUNK_COUNT; i++) {
      const int chunk = i * THREADS + threadIdx.x;
      const int row = chunk / ROW_CHUNKS, col = chunk % ROW_CHUNKS * CHUNK_COLS;
      src[i] = w.data + (row * w.stride + col) * ELEMENT_BYTES;
      dst[i] = stages + (row * (8 * N + 8) + col) * ELEMENT_BYTES;
      stage_counts[i] = col < w.cols ? (w.rows - row + STAGE_K - 1) / STAGE_K : 0;
    }
  }

  __device__ __forceinline__ void load_next() {
    const int offset = (unsigned)stage % STAGE_COUNT * get_stage_bytes(8 * N);
#pragma unroll
    for (int i = 0; i < CHUNK_COUNT; i++) {
      if (stage < stage_counts[i]) copy_async(dst[i] + offset, src[i], false);
      src[i] += src_step;
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
    stage++;
  }
};

/* Splitting turns an infinity into NaN, so such results are computed again in float. */
KM_FORMULA void recompute_non_finite(float *sums, int sums_stride, const char *window,
                                     const KmConvArgs &args, const MmaPlan &plan,
                                     const ConvTile &tile, const TileWeights &weights) {
  const KmConvShape &shape = args.shape;
  const int col = threadIdx.x % MAX_TILE_COLS;
  for (int row = threadIdx.x / MAX_TILE_COLS; row < tile.rows; row += THREADS / MAX_TILE_COLS) {
    if (col >= tile.cols || real_is_finite(sums[row * sums_stride + col])) continue;
    const float *w = (const float *)weights.data + col;
    float sum = 0;
    for (int tap = 0; tap < shape.tap_count; tap++) {
      const float *x = (const float *)(window + (row * shape.stride + tap * shape.dilation) *
                                                    plan.window_stride);
      for (int i = 0; i < shape.group_inputs; i++, w += weights.stride) sum += x[i] * *w;
    }
    sums[row * sums_stride + col] = sum;
  }
  __syncthreads();
}

/* One copy serves every instantiation of the kernel. */
__device__ __noinline__ void store_sums(const KmConvArgs &args, ColumnTiling tiling, ConvTile tile,
                                        const float *sums, int sums_stride) {
  store_conv_tile(args, tiling, tile, sums, sums_stride);
}

/* Adds the sums of the warps that share rows. In each round, each has another row fragment. */
template <int N>
KM_FORMULA void merge_warp_sums(float *shared_sums, const float (&sums)[ROW_FRAGMENTS][N][4],
                                int k_warp, int k_warp_count) {
  constexpr int STRIDE = 8 * N + 8;
  const int lane = threadIdx.x % WARP;
#pragma unroll 1
  for (int round = 0; round < k_warp_count; round++) {
    /* The compiler would turn a comparison with m into an index, and move `sums` to memory. */
    unsigned fragment_mask = 1U << ((k_warp + round) & (k_warp_count - 1));
    asm("" : "+r"(fragment_mask));
#pragma unroll
    for (int m = 0; m < ROW_FRAGMENTS; m++) {
      if (!(fragment_mask >> m & 1)) continue;
      EACH_ELEMENT(n, half, N, 2) {
        float2 &dst = *(float2 *)(shared_sums + (16 * m + 8 * half + lane / 4) * STRIDE + 8 * n +
                                  lane % 4 * 2);
        const float2 previous = round ? dst : float2{};
        dst = {previous.x + sums[m][n][2 * half], previous.y + sums[m][n][2 * half + 1]};
      }
    }
    __syncthreads();
  }
}

#endif

/* A tile has 8 * N columns. */
template <KmDtype DTYPE, int N>
__global__ __launch_bounds__(THREADS,
                             1) void convolve_group(const __grid_constant__ KmConvArgs args,
                                                    const ColumnTiling tiling, const MmaPlan plan,
                                                    const RowBlocks blocks) {
#if __CUDA_ARCH__ >= 800
  constexpr int ELEMENT_BYTES = DTYPE == KM_F32 ? 4 : 2, STAGE_BYTES = get_stage_bytes(8 * N);
  extern __shared__ __align__(128) char shared[];
  km_begin_kernel();
  const ConvTile tile(args, tiling, blocks);
  if (tile.rows == 0) return;
  const uint32_t stages = __cvta_generic_to_shared(shared),
                 window = stages + STAGE_COUNT * STAGE_BYTES;
  const int total_k = args.shape.tap_count * (int)args.shape.group_inputs;
  const TileWeights weights = {
      (const char *)args.weights.data +
          (tile.span * total_k * args.weights.stride + tile.span_col) * ELEMENT_BYTES,
      args.weights.stride, total_k, tile.cols};
  load_window(window, args, plan, tile);
  StageLoader<N, ELEMENT_BYTES> loader(stages, weights);
#pragma unroll
  for (int stage = 0; stage < STAGE_COUNT - 1; stage++) loader.load_next();

  const int lane = threadIdx.x % WARP, k_warp_count = WARP_COUNT / plan.row_warp_count;
  const int k_warp = threadIdx.x / WARP % k_warp_count;
  const int first_row = threadIdx.x / WARP / k_warp_count * WARP_ROWS;
  const int row_stride = args.shape.stride * plan.window_stride;
  const int tap_stride = args.shape.tap_count > 1 ? args.shape.dilation * plan.window_stride : 0;
  const int step_count = args.shape.tap_count * plan.tap_steps;
  const int step_increment = k_warp_count % plan.tap_steps;
  const int address_increment =
      k_warp_count / plan.tap_steps * tap_stride + step_increment * STEP_BYTES;
  int tap_step = k_warp % plan.tap_steps;
  uint32_t inputs = window + (first_row + lane % 16) * row_stride + lane / 16 * 16 +
                    k_warp / plan.tap_steps * tap_stride + tap_step * STEP_BYTES;
  float sums[ROW_FRAGMENTS][N][4] = {};
  /* `first_step` is that of the block's first warp. */
  const auto load_step = [&](StepFragments<DTYPE, N> &fragments, int first_step) {
    const bool starts_stage = (unsigned)first_step % STAGE_STEPS == 0;
    if (starts_stage) {
      asm volatile("cp.async.wait_group %0;" ::"n"(STAGE_COUNT - 2) : "memory");
      __syncthreads();
    }
    const unsigned step = first_step + k_warp;
    if (step < step_count) {
      fragments.load(inputs, 16 * row_stride,
                     shared + step % (STAGE_COUNT * STAGE_STEPS) * (STAGE_BYTES / STAGE_STEPS),
                     lane);
    }
    if (starts_stage) loader.load_next();
    inputs += address_increment, tap_step += step_increment;
    if (tap_step >= plan.tap_steps)
      tap_step -= plan.tap_steps, inputs += tap_stride - plan.tap_steps * STEP_BYTES;
  };
  StepFragments<DTYPE, N> even = {}, odd = {};
  if constexpr (DTYPE == KM_F32) {
    for (int step = 0; step < step_count; step += k_warp_count) {
      load_step(even, step);
      if (step + k_warp < step_count) even.multiply(sums);
    }
  } else {
    load_step(even, 0);
    for (int step = 0; step < step_count; step += 2 * k_warp_count) {
      load_step(odd, step + k_warp_count);
      if (step + k_warp < step_count) even.multiply(sums);
      load_step(even, step + 2 * k_warp_count);
      if (step + k_warp_count + k_warp < step_count) odd.multiply(sums);
    }
  }
  __syncthreads();
  constexpr int SUMS_STRIDE = 8 * N + 8;
  static_assert(MAX_TILE_ROWS * SUMS_STRIDE * sizeof(float) <= STAGE_COUNT * STAGE_BYTES);
  merge_warp_sums<N>((float *)shared + first_row * SUMS_STRIDE, sums, k_warp, k_warp_count);
  if constexpr (DTYPE == KM_F32)
    recompute_non_finite((float *)shared, SUMS_STRIDE, shared + STAGE_COUNT * STAGE_BYTES, args,
                         plan, tile, weights);
  store_sums(args, tiling, tile, (const float *)shared, SUMS_STRIDE);
#endif
}

bool has_aligned_rows(const KmDense &m) {
  return !m.data ||
         ((uintptr_t)m.data | (m.rows > 1 ? m.stride * km_dtype_size(m.dtype) : 0)) % 16 == 0;
}

/* Whether the code that will run on this GPU was compiled with the instructions above. */
bool has_mma_code(const KmQueue *queue) { return km_get_kernel_capability(queue) >= 80; }

bool supports_operands(const KmQueue *queue, const KmConvArgs &args) {
  const KmDtype dtype = args.weights.dtype;
  const int64_t element_bytes = (int64_t)km_dtype_size(dtype);
  return has_mma_code(queue) && args.input.x.dtype == dtype &&
         (dtype != KM_F32 || km_float_products() == KM_PRODUCTS_SPLIT) &&
         args.shape.group_inputs > 0 && args.shape.group_inputs * element_bytes % STEP_BYTES == 0 &&
         args.shape.group_outputs % 8 == 0 && args.shape.group_inputs < queue->shared_bytes &&
         args.shape.stride < queue->shared_bytes && has_aligned_rows(args.input.x) &&
         has_aligned_rows(args.input.state) && has_aligned_rows(args.weights);
}

template <int N>
auto select_kernel(KmDtype dtype) {
  return dtype == KM_F32   ? convolve_group<KM_F32, N>
         : dtype == KM_F16 ? convolve_group<KM_F16, N>
                           : convolve_group<KM_BF16, N>;
}

}  // namespace

bool km_try_mma_conv(KmQueue *queue, const KmConvArgs *args, KmStatus *status) {
  if (!supports_operands(queue, *args)) return false;
  const KmConvShape &shape = args->shape;
  const int tile_cols =
      km_round_up(shape.group_outputs, 48) <= km_round_up(shape.group_outputs, 32) ? 48 : 32;
  const ColumnTiling tiling(*args, shape.group_outputs, tile_cols);
  const int64_t tap_bytes = shape.group_inputs * (int64_t)km_dtype_size(args->weights.dtype);
  const bool fills_gpu =
      args->dst_segments.max_length > WARP_ROWS &&
      tiling.make_blocks(*args, WARP_ROWS).count_blocks() > queue->multiprocessors;
  for (int row_warp_count = fills_gpu ? 2 : 1; row_warp_count > 0; row_warp_count--) {
    const int tile_rows = row_warp_count * WARP_ROWS;
    const int64_t window_rows = (tile_rows - 1) * (int64_t)shape.stride + km_get_conv_span(&shape);
    const int64_t shared_bytes =
        STAGE_COUNT * get_stage_bytes(tile_cols) + window_rows * (tap_bytes + 16);
    if (shared_bytes > queue->shared_bytes) continue;
    const MmaPlan plan = {row_warp_count, (int)window_rows, (int)tap_bytes + 16,
                          (int)tap_bytes / STEP_BYTES};
    const auto kernel = tile_cols == 48 ? select_kernel<6>(args->weights.dtype)
                                        : select_kernel<4>(args->weights.dtype);
    *status =
        km_check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           queue->shared_bytes),
                      "reserving shared memory");
    if (*status == KM_OK) {
      *status = tiling.make_blocks(*args, tile_rows)
                    .launch(queue, kernel, THREADS, shared_bytes, *args, tiling, plan);
    }
    return true;
  }
  return false;
}
