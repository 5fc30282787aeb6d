/* Packs operand b of a split product. A thread block reads 8 columns of one partition twice: to
 * find their scales, and then to split them. A warp processes one block of k at a time. */
#include "cudamatrix/kernels/gemm/split/halves.cuh"
#include "cudamatrix/kernels/launch.cuh"

namespace {

constexpr int COLUMNS = 8, MAX_WARPS = 32;

/* Loads the 16 elements of quarter q of a block. */
DEVICE void load_quarter_block(float (&x)[16], const KmSplitArgs &args, int item, int col,
                               int block, int q) {
  const Panel panel(args, 2 * block + q / 2);
  const int k_index = panel.k_index + q % 2 * 16,
            count = col < args.cols ? args.tap_k - k_index : 0;
  const float *src = get_b_address(args, item, col, panel.tap, k_index);
  if (count >= 16 && args.b.k_stride == 1 && (uintptr_t)src % 16 == 0) {
#pragma unroll
    for (int i = 0; i < 4; i++) ((float4 *)x)[i] = ((const float4 *)src)[i];
  } else {
#pragma unroll
    for (int i = 0; i < 16; i++) x[i] = i < count ? src[i * args.b.k_stride] : 0;
  }
}

DEVICE void store_halves(char *block, int col, int q, const float (&x)[16], float factor) {
  const int position = get_mma_position(col);
  char *planes = block + (int64_t)(position / 8) * 2 * PLANE_BYTES;
#pragma unroll
  for (int chunk = 0; chunk < 2; chunk++) {
    uint32_t high[4], low[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      split_pair(x[4 * i + 2 * chunk], x[4 * i + 2 * chunk + 1], factor, high[i], low[i]);
    }
    char *dst = planes + get_swizzled_offset(position % 8, 2 * q + chunk);
    *(uint4 *)dst = make_uint4(high[0], high[1], high[2], high[3]);
    *(uint4 *)(dst + PLANE_BYTES) = make_uint4(low[0], low[1], low[2], low[3]);
  }
}

__global__ __launch_bounds__(32 *
                             MAX_WARPS) void pack_kernel(const __grid_constant__ KmSplitArgs args) {
  __shared__ uint32_t max_magnitude[COLUMNS], underflow_counts[COLUMNS], nonzero_counts[COLUMNS],
      or_of_bits[COLUMNS];
  if (const int i = threadIdx.x; i < COLUMNS)
    max_magnitude[i] = underflow_counts[i] = nonzero_counts[i] = or_of_bits[i] = 0;
  __syncthreads();
  const int warp = threadIdx.x / 32, warp_count = blockDim.x / 32;
  const int local_col = threadIdx.x % 32 / 4, q = threadIdx.x % 4,
            col = blockIdx.x * COLUMNS + local_col;
  const Partition partition(args, blockIdx.y);
  /* Weights are usually not in the cache, and can be fetched while the previous kernel finishes. */
  if (args.b.k_stride == 1 && col < args.cols && q % 2 == 0) {
    for (int block = warp; block < partition.blocks; block += warp_count) {
      const Panel panel(args, 2 * (partition.first_block + block) + q / 2);
      if (panel.k_index < args.tap_k)
        prefetch_cache_line(get_b_address(args, partition.item, col, panel.tap, panel.k_index));
    }
  }
  km_begin_kernel();

  alignas(16) float x[16] = {};
  uint32_t max_bits = 0, bits = 0, nonzero_count = 0;
  int block = warp;
  for (; block < partition.blocks; block += warp_count) {
    load_quarter_block(x, args, partition.item, col, partition.first_block + block, q);
#pragma unroll
    for (int i = 0; i < 16; i++) {
      max_bits = max(max_bits, get_magnitude_bits(x[i]));
      bits |= __float_as_uint(x[i]);
      nonzero_count += x[i] != 0;
    }
  }
  for (int lane_mask = 1; lane_mask <= 2; lane_mask *= 2) {
    max_bits = max(max_bits, __shfl_xor_sync(ALL_LANES, max_bits, lane_mask));
    bits |= __shfl_xor_sync(ALL_LANES, bits, lane_mask);
    nonzero_count += __shfl_xor_sync(ALL_LANES, nonzero_count, lane_mask);
  }
  if (q == 0) {
    atomicMax(&max_magnitude[local_col], max_bits);
    atomicOr(&or_of_bits[local_col], bits);
    atomicAdd(&nonzero_counts[local_col], nonzero_count);
  }
  __syncthreads();

  /* Iterates backwards, starting with the elements that are still in registers. */
  const Scale scale(max_magnitude[local_col]);
  uint32_t count = 0;
  for (block -= warp_count; block >= 0; block -= warp_count) {
#pragma unroll
    for (int i = 0; i < 16; i++) count += scale.underflows(get_magnitude_bits(x[i]) - 1);
    store_halves(get_packed_block(args, blockIdx.y, block), col, q, x, scale.get_float16_factor());
    if (block >= warp_count)
      load_quarter_block(x, args, partition.item, col, partition.first_block + block - warp_count,
                         q);
  }
  if (count) atomicAdd(&underflow_counts[local_col], count);
  __syncthreads();
  if (warp == 0 && q == 0) {
    const bool is_zero = max_magnitude[local_col] == 0;
    const bool always_recompute =
        !is_zero && (scale.may_overflow() || needs_exact_products(or_of_bits[local_col]));
    /* The bound on a row's error covers all of k, and so is too loose for a sparse column. */
    const bool is_sparse =
        !is_zero && nonzero_counts[local_col] < partition.blocks * (KM_SPLIT_BLOCK_K / 16);
    args.columns[(int64_t)blockIdx.y * km_split_get_padded_cols(&args) + col] = {
        is_zero ? 0 : scale.get_value(),
        always_recompute
            ? NAN
            : (float)underflow_counts[local_col] * THRESHOLD_FACTOR * scale.get_value(),
        always_recompute || is_sparse ||
            underflow_counts[local_col] > partition.blocks * (KM_SPLIT_BLOCK_K / 8)};
  }
}

}  // namespace

KmStatus km_split_pack(KmQueue *queue, const KmSplitArgs *args) {
  const dim3 grid(km_split_get_padded_cols(args) / COLUMNS, args->partition_count);
  const bool has_few_blocks = (int64_t)grid.x * grid.y <= queue->multiprocessors;
  const int warp_count =
      (int)km_min(args->partition_blocks, has_few_blocks ? MAX_WARPS : MAX_WARPS / 2);
  return km_launch_kernel(queue, pack_kernel, grid, 32 * warp_count, 0, *args);
}
