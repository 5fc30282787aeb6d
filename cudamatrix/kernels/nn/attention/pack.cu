/* Copies keys and values to the layout of KmFlashOperand. A block copies one tile of one head of
 * either. With KM_FLASH_SPLIT, the keys of a tile share a scale, and each column of values has one.
 */
#include "cudamatrix/kernels/nn/attention/flash.cuh"

namespace {

constexpr int THREADS = 256;

template <typename Shape>
__global__ void __launch_bounds__(THREADS)
    pack_kernel(const __grid_constant__ KmAttentionArgs args,
                const __grid_constant__ KmFlashPlan plan, int tile_count) {
  constexpr int SIZE = Shape::SIZE, CHUNKS = SIZE / 8, ROW_STEP = THREADS / CHUNKS,
                STEPS = KM_PACKED_TILE_KEYS / ROW_STEP;
  const bool is_key = blockIdx.x % 2 == 0;
  const int key_head = blockIdx.x / 2 % args.key_head_count,
            tile = blockIdx.x / 2 / args.key_head_count;
  const int index = tile / tile_count, first_key = tile % tile_count * KM_PACKED_TILE_KEYS;
  km_begin_kernel();
  const KmUtterance utterance = km_get_utterance(&args, index);
  if (first_key >= utterance.key_count || utterance.key_count > args.max_key_count) return;

  const KmDense &src = is_key ? *km_get_all_keys(&args) : *km_get_all_values(&args);
  const KmFlashOperand &operand = is_key ? plan.keys : plan.values;
  const bool is_aligned = is_key ? plan.has_aligned_keys : plan.has_aligned_values;
  const int size = is_key ? args.head_size : args.value_size, col = threadIdx.x % CHUNKS * 8,
            key = first_key + threadIdx.x / CHUNKS;
  const int first_row = get_first_operand_row(args, plan, utterance, index);
  const int64_t offset =
      (km_get_first_key_row(&args, &utterance) + key) * src.stride + (int64_t)key_head * size + col;
  uint16_t *dst =
      operand.data + (first_row + key) * operand.stride + (int64_t)key_head * operand.cols + col;
  float x[STEPS][8];
#pragma unroll
  for (int i = 0; i < STEPS; i++) {
    const int count = key + i * ROW_STEP < utterance.key_count ? size - col : 0;
    if constexpr (Shape::IS_SPLIT) {
      load_floats(x[i], src.data, src.dtype, offset + i * ROW_STEP * src.stride, count, is_aligned);
    } else {
      *(uint4 *)(dst + i * ROW_STEP * operand.stride) =
          load_halves(src.data, offset + i * ROW_STEP * src.stride, count, is_aligned);
    }
  }
  if constexpr (Shape::IS_SPLIT) {
    __shared__ uint32_t magnitudes[SIZE];
    if (threadIdx.x < SIZE) magnitudes[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int e = 0; e < 8; e++) {
      uint32_t magnitude = 0;
#pragma unroll
      for (int i = 0; i < STEPS; i++) magnitude = max(magnitude, get_magnitude_bits(x[i][e]));
#pragma unroll
      for (int distance = CHUNKS; distance < 32; distance *= 2)
        magnitude = max(magnitude, __shfl_xor_sync(ALL_LANES, magnitude, distance));
      if (threadIdx.x % 32 < CHUNKS) atomicMax(&magnitudes[col + e], magnitude);
    }
    __syncthreads();
    uint32_t tile_magnitude = 0;
#pragma unroll
    for (int c = 0; c < SIZE; c += 32)
      tile_magnitude = max(tile_magnitude, magnitudes[c + threadIdx.x % 32]);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
      tile_magnitude = max(tile_magnitude, __shfl_xor_sync(ALL_LANES, tile_magnitude, distance));
#pragma unroll
    for (int i = 0; i < STEPS; i++) {
#pragma unroll
      for (int e = 0; e < 8; e++)
        x[i][e] *= Scale(is_key ? tile_magnitude : magnitudes[col + e]).get_float16_factor();
      uint16_t *row = dst + i * ROW_STEP * operand.stride;
      uint4 high, low;
      split_floats(x[i], 1, high, low);
      *(uint4 *)row = high;
      *(uint4 *)(row + SIZE) = low;
    }
    float *scales = get_tile_scales<Shape>(args, plan, first_row + first_key, key_head);
    const Scale scale(tile_magnitude);
    if (is_key) {
      if (threadIdx.x == 0)
        scales[KM_KEY_FACTOR] = make_power_of_two(scale.exponent - Scale::TARGET_EXPONENT);
    } else if (threadIdx.x < SIZE) {
      /* The weights are scaled as well. */
      scales[KM_FIRST_VALUE_FACTOR + threadIdx.x] =
          make_power_of_two(Scale(magnitudes[threadIdx.x]).exponent - 2 * Scale::TARGET_EXPONENT);
      if (threadIdx.x == 0) scales[KM_MAX_VALUE_MAGNITUDE] = tile_magnitude ? scale.get_value() : 0;
    }
  }
}

template <KmFlashFormat FORMAT>
auto select_kernel(int size) {
  return size == 64    ? pack_kernel<FlashShape<FORMAT, 64>>
         : size == 128 ? pack_kernel<FlashShape<FORMAT, 128>>
                       : pack_kernel<FlashShape<FORMAT, 256>>;
}

}  // namespace

KmStatus km_launch_attention_pack(KmQueue *queue, const KmAttentionArgs *args,
                                  const KmFlashPlan *plan) {
  const int64_t tile_count = km_ceil_div(args->max_key_count, KM_PACKED_TILE_KEYS);
  const int64_t block_count = 2 * tile_count * args->key_head_count * args->segments.count;
  KM_TRY(km_check_block_count(block_count));
  const auto kernel = plan->format == KM_FLASH_SPLIT
                          ? select_kernel<KM_FLASH_SPLIT>(plan->padded_size)
                          : select_kernel<KM_FLASH_F16>(plan->padded_size);
  return km_launch_kernel(queue, kernel, block_count, THREADS, 0, *args, *plan, (int)tile_count);
}
