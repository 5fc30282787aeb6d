/* Attention with mma.sync, for every GPU and option. A block has one buffer for keys and one for
 * values, and fills each while it multiplies the other. */
#include "cudamatrix/kernels/nn/attention/flash_warp.cuh"

namespace {

template <KmFlashFormat FORMAT, int SIZE>
struct MmaShape : FlashShape<FORMAT, SIZE> {
  static constexpr int BLOCKS = FlashShape<FORMAT, SIZE>::BLOCKS;
  static constexpr int QUERIES = KM_MMA_BLOCK_QUERIES(FORMAT, SIZE), THREADS = 2 * QUERIES;
  static constexpr int KEYS = BLOCKS <= 2 ? 64 : 128 / BLOCKS;
  static constexpr int QUERY_BYTES = QUERIES * BLOCKS * ROW_BYTES,
                       TILE_BYTES = KEYS * BLOCKS * ROW_BYTES;
};

template <bool IS_TRANSPOSED>
DEVICE void load_matrices(uint32_t (&x)[4], uint32_t address) {
  if constexpr (IS_TRANSPOSED) { /* NOLINT(bugprone-branch-clone): the text differs */
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(address)
                 : "memory");
  }
}

/* d[0..7] += a b, for 16 rows, 16 columns and k = 16. */
template <KmFlashFormat FORMAT>
DEVICE void multiply_fragments(float *d, const uint32_t (&a)[4], const uint32_t (&b)[4]) {
  multiply_fragment<FORMAT>(d, a, b[0], b[1]);
  multiply_fragment<FORMAT>(d + 4, a, b[2], b[3]);
}

/* Starts to copy a tile. Rows beyond the utterance, and columns beyond the head, become zeros. */
template <typename Shape>
DEVICE void begin_tile_copy(char *tile, const KmFlashOperand &operand, const FlashBlock &block,
                            int first_key) {
  constexpr int CHUNKS = Shape::BLOCKS * 8, ROW_STEP = Shape::THREADS / CHUNKS;
  const int chunk = threadIdx.x % CHUNKS, first = threadIdx.x / CHUNKS;
  const int row_count = chunk * 8 < operand.cols ? block.utterance.key_count - first_key : 0;
  const uint16_t *src = operand.data + (block.first_row + first_key + first) * operand.stride +
                        (int64_t)block.key_head * operand.cols + chunk * 8;
#pragma unroll
  for (int i = 0; i < Shape::KEYS / ROW_STEP; i++, src += ROW_STEP * operand.stride) {
    const int row = first + i * ROW_STEP;
    char *dst = tile + get_chunk_offset<Shape::KEYS>(row, chunk);
#if __CUDA_ARCH__ >= 800
    copy_float4(get_shared_address(dst), (const float *)(row < row_count ? src : operand.data),
                row < row_count ? 4 : 0);
#else
    *(uint4 *)dst = row < row_count ? *(const uint4 *)src : uint4{};
#endif
  }
}

DEVICE void wait_for_tile() {
#if __CUDA_ARCH__ >= 800
  wait_for_copies();
#endif
  __syncthreads();
}

/* With KM_FLASH_SPLIT, the small terms have their own sums, which are not truncated at the scale of
 * the large ones. */
template <typename Shape>
DEVICE void multiply_keys(float (&s)[Shape::KEYS / 2], uint32_t queries, uint32_t keys) {
  constexpr int LOW_CHUNK = Shape::SIZE / 8;
  const int lane = threadIdx.x % 32;
  float small_terms[Shape::KEYS / 2] = {};
#pragma unroll
  for (int k = 0; k < Shape::SIZE / 16; k++) {
    uint32_t a[4], a_low[4], b[4];
    load_matrices<false>(a,
                         queries + get_chunk_offset<Shape::QUERIES>(lane % 16, 2 * k + lane / 16));
    if constexpr (Shape::IS_SPLIT)
      load_matrices<false>(a_low, queries + get_chunk_offset<Shape::QUERIES>(
                                                lane % 16, LOW_CHUNK + 2 * k + lane / 16));
#pragma unroll
    for (int j = 0; j < Shape::KEYS / 16; j++) {
      const int row = 16 * j + lane % 8 + lane / 16 * 8, chunk = 2 * k + lane / 8 % 2;
      load_matrices<false>(b, keys + get_chunk_offset<Shape::KEYS>(row, chunk));
      multiply_fragments<Shape::FORMAT>(s + 8 * j, a, b);
      if constexpr (Shape::IS_SPLIT) {
        multiply_fragments<Shape::FORMAT>(small_terms + 8 * j, a_low, b);
        load_matrices<false>(b, keys + get_chunk_offset<Shape::KEYS>(row, LOW_CHUNK + chunk));
        multiply_fragments<Shape::FORMAT>(small_terms + 8 * j, a, b);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < (Shape::IS_SPLIT ? Shape::KEYS / 2 : 0); i++) s[i] += small_terms[i];
}

template <typename Shape, typename Warp>
DEVICE void multiply_values(Warp &warp, const float (&weights)[Shape::KEYS / 2], uint32_t values,
                            const float *scales, const float (&corrections)[2]) {
  const int lane = threadIdx.x % 32;
  uint32_t a[Shape::KEYS / 16][4], a_low[Shape::KEYS / 16][4], b[4];
  Warp::encode_weights(weights, a, a_low);
#pragma unroll
  for (int j = 0; j < Shape::SIZE / 16; j++) {
    float products[8] = {}, small_terms[8] = {};
#pragma unroll
    for (int k = 0; k < Shape::KEYS / 16; k++) {
      const int row = 16 * k + lane % 16, chunk = 2 * j + lane / 16;
      load_matrices<true>(b, values + get_chunk_offset<Shape::KEYS>(row, chunk));
      multiply_fragments<Shape::FORMAT>(Shape::IS_SPLIT ? products : warp.outputs + 8 * j, a[k], b);
      if constexpr (Shape::IS_SPLIT) {
        multiply_fragments<Shape::FORMAT>(small_terms, a_low[k], b);
        load_matrices<true>(b,
                            values + get_chunk_offset<Shape::KEYS>(row, Shape::SIZE / 8 + chunk));
        multiply_fragments<Shape::FORMAT>(small_terms, a[k], b);
      }
    }
    if constexpr (Shape::IS_SPLIT) {
#pragma unroll
      for (int i = 0; i < 8; i++) products[i] += small_terms[i];
      warp.add_products(products, 16 * j, scales, corrections);
    }
  }
}

template <typename Shape>
__global__ void __launch_bounds__(Shape::THREADS, Shape::SIZE > 64  ? 2
                                                  : Shape::IS_SPLIT ? 3
                                                                    : 4)
    flash_mma_kernel(const __grid_constant__ KmAttentionArgs args,
                     const __grid_constant__ KmFlashPlan plan) {
#if __CUDA_ARCH__ < 800
  if constexpr (Shape::FORMAT == KM_FLASH_BF16) return; /* the plan selects KM_FLASH_SPLIT */
#endif
  extern __shared__ __align__(ROW_BYTES) char shared[];
  char *queries = shared + threadIdx.x / 32 * 16 * ROW_BYTES, *keys = shared + Shape::QUERY_BYTES,
       *values = keys + Shape::TILE_BYTES;
  const FlashBlock block(args, plan, blockIdx.x);
  if (block.first_query >= block.utterance.query_count) return;
  const KmKeyRange range = block.get_keys(args, block.first_query, Shape::QUERIES);
  int key = range.begin / Shape::KEYS * Shape::KEYS;
  if (key < range.end) begin_tile_copy<Shape>(keys, plan.keys, block, key);
  FlashWarp<Shape, Shape::QUERIES> warp(args, plan, block,
                                        block.first_query + threadIdx.x / 32 * 16, queries);
  for (; key < range.end; key += Shape::KEYS) {
    wait_for_tile();
    begin_tile_copy<Shape>(values, plan.values, block, key);
    float s[Shape::KEYS / 2] = {}, corrections[2];
    multiply_keys<Shape>(s, get_shared_address(queries), get_shared_address(keys));
    const float *scales = get_tile_scales<Shape>(args, plan, block.first_row + key, block.key_head);
    warp.template update_softmax<true>(args, block, s, key, scales, corrections);
    wait_for_tile();
    if (key + Shape::KEYS < range.end)
      begin_tile_copy<Shape>(keys, plan.keys, block, key + Shape::KEYS);
    multiply_values<Shape>(warp, s, get_shared_address(values), scales, corrections);
  }
  warp.finish(args, plan, block, queries);
}

template <typename Shape>
KmStatus launch_shape(KmQueue *queue, const KmAttentionArgs *args, const KmFlashPlan *plan) {
  constexpr int SHARED_BYTES = Shape::QUERY_BYTES + 2 * Shape::TILE_BYTES;
  static_assert(SHARED_BYTES <= 64 << 10, "the limit of compute capability 7.5");
  KM_TRY(km_check_cuda(
      cudaFuncSetAttribute(flash_mma_kernel<Shape>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           queue->shared_bytes),
      "reserving shared memory"));
  const int block_count = plan->sequence_count * plan->blocks_per_sequence;
  return km_launch_kernel(queue, flash_mma_kernel<Shape>, block_count, Shape::THREADS,
                          pad_shared_bytes(queue, block_count, SHARED_BYTES), *args, *plan);
}

template <KmFlashFormat FORMAT>
KmStatus launch_format(KmQueue *queue, const KmAttentionArgs *args, const KmFlashPlan *plan) {
  switch (plan->padded_size) {
    case 64: return launch_shape<MmaShape<FORMAT, 64>>(queue, args, plan);
    case 128: return launch_shape<MmaShape<FORMAT, 128>>(queue, args, plan);
    default: return launch_shape<MmaShape<FORMAT, 256>>(queue, args, plan);
  }
}

}  // namespace

KmStatus km_launch_flash_mma(KmQueue *queue, const KmAttentionArgs *args, const KmFlashPlan *plan) {
  switch (plan->format) {
    case KM_FLASH_F16: return launch_format<KM_FLASH_F16>(queue, args, plan);
    case KM_FLASH_BF16: return launch_format<KM_FLASH_BF16>(queue, args, plan);
    default: return launch_format<KM_FLASH_SPLIT>(queue, args, plan);
  }
}
