/* Attention with Hopper's wgmma. The warpgroups of a block have 64 queries each, and share a ring
 * of tiles that TMA fills. They never wait for each other, so the softmax of one overlaps the
 * products of the others. There is no producer warp: the last warp to finish a tile refills its
 * stage. */
#include "cudamatrix/kernels/gemm/tensor_map.h"

#include "cudamatrix/kernels/nn/attention/flash_warp.cuh"
#include "cudamatrix/kernels/nn/attention/wgmma.cuh"

namespace {

constexpr int GROUP_QUERIES = 64, GROUP_THREADS = 128, MAX_THREADS = 512;
constexpr int TILE_BYTES = 16 << 10, STAGE_BYTES = 2 * TILE_BYTES, MAX_STAGES = 4;

template <KmFlashFormat FORMAT, int SIZE>
struct WgmmaShape : FlashShape<FORMAT, SIZE> {
  static constexpr int BLOCKS = FlashShape<FORMAT, SIZE>::BLOCKS;
  static constexpr int KEYS = TILE_BYTES / (BLOCKS * ROW_BYTES);
  static constexpr int QUERY_BYTES = GROUP_QUERIES * BLOCKS * ROW_BYTES;
  /* The difference between the descriptors of a tile's consecutive column blocks. */
  static constexpr int TILE_BLOCK_STEP = KEYS * ROW_BYTES / 16;
};

struct TensorMaps {
  CUtensorMap keys, values;
};

/* Follows the stages and the queries in shared memory. */
template <typename Shape>
struct StageState {
  float scales[Shape::IS_SPLIT ? Shape::SCALE_COUNT : 4];
  alignas(16) uint64_t full_barrier;
  unsigned finished_warps;
};

template <typename Shape>
DEVICE void fill_stage(const KmAttentionArgs &args, const KmFlashPlan &plan, const TensorMaps &maps,
                       const FlashBlock &block, uint32_t tiles, StageState<Shape> &state, int key) {
  const int row = block.first_row + key;
  arrive_mbarrier_expecting(&state.full_barrier,
                            STAGE_BYTES + (Shape::IS_SPLIT ? sizeof state.scales : 0));
#pragma unroll
  for (int b = 0; b < Shape::BLOCKS; b++) {
    const uint32_t dst = tiles + b * Shape::KEYS * ROW_BYTES;
    copy_box(dst, &maps.keys, 64 * b, block.key_head, row, &state.full_barrier);
    copy_box(dst + TILE_BYTES, &maps.values, 64 * b, block.key_head, row, &state.full_barrier);
  }
  if constexpr (Shape::IS_SPLIT) {
    copy_bytes(get_shared_address(state.scales),
               get_tile_scales<Shape>(args, plan, row, block.key_head), sizeof state.scales,
               &state.full_barrier);
  }
}

/* One warpgroup brings the queries and first tiles of a later block into the L2 cache. */
template <typename Shape>
DEVICE void prefetch_block(const KmAttentionArgs &args, const KmFlashPlan &plan,
                           const TensorMaps &maps, unsigned block_index) {
  constexpr int TILE_COUNT = 2;
  const FlashBlock block(args, plan, block_index);
  const int thread = threadIdx.x % GROUP_THREADS, element_bytes = args.q.dtype == KM_F32 ? 4 : 2;
  const int end = min(block.first_query + plan.block_queries, block.utterance.query_count);
#pragma unroll 1
  for (int query = block.first_query + thread; query < end; query += GROUP_THREADS) {
    const char *row =
        (const char *)args.q.data +
        km_get_query_offset(&args, &block.utterance, block.head, query) * element_bytes;
#pragma unroll 1
    for (int byte = 0; byte < args.head_size * element_bytes; byte += 64)
      prefetch_cache_line(row + byte);
  }
  const KmKeyRange range = block.get_keys(args, block.first_query, plan.block_queries);
  const int key = (range.begin / Shape::KEYS + thread / 32) * Shape::KEYS;
#pragma unroll 1
  for (int i = 0;
       thread % 32 == 0 && thread / 32 < TILE_COUNT && key < range.end && i < 2 * Shape::BLOCKS;
       i++) {
    asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(
                     i % 2 ? &maps.values : &maps.keys),
                 "r"(i / 2 * 64), "r"(block.key_head), "r"(block.first_row + key));
  }
  __syncwarp();
}

/* The rows after an utterance may hold NaN, which a weight of zero would not hide. Every warpgroup
 * writes the same zeros, to the last tile. */
template <typename Shape>
DEVICE void clear_values(char *values, int first_row, int group) {
  for (int i = first_row * 8 + threadIdx.x % GROUP_THREADS; i < Shape::KEYS * 8;
       i += GROUP_THREADS) {
#pragma unroll
    for (int b = 0; b < Shape::BLOCKS; b++) ((uint4 *)values)[b * Shape::KEYS * 8 + i] = {};
  }
  fence_async_proxy();
  sync_barrier(1 + group, GROUP_THREADS);
}

/* Adds the product of one column block of each operand. */
template <typename Shape, bool IS_FIRST>
DEVICE void issue_score_block(float (&s)[Shape::KEYS / 2], uint64_t queries, uint64_t keys) {
  issue_score_mma<Shape::FORMAT, !IS_FIRST>(s, queries, keys);
#pragma unroll
  for (int k = 1; k < 4; k++) issue_score_mma<Shape::FORMAT, 1>(s, queries + 2 * k, keys + 2 * k);
}

template <typename Shape, bool IS_FIRST>
DEVICE void issue_value_block(float *d, const uint32_t (&weights)[Shape::KEYS / 16][4],
                              uint64_t values) {
  issue_value_mma<Shape::FORMAT, !IS_FIRST>(d, weights[0], values);
#pragma unroll
  for (int k = 1; k < Shape::KEYS / 16; k++)
    issue_value_mma<Shape::FORMAT, 1>(d, weights[k], values + k * ROW_BYTES);
}

/* With KM_FLASH_SPLIT, the small terms are added first, because the tensor cores truncate each sum.
 */
template <typename Shape, typename Warp>
DEVICE void attend_tile(const KmAttentionArgs &args, const FlashBlock &block, Warp &warp,
                        uint64_t queries, uint64_t keys, const float *scales, int key) {
  constexpr int QUERY_BLOCK_STEP = GROUP_QUERIES * ROW_BYTES / 16;
  float s[Shape::KEYS / 2], corrections[2];
  begin_mma();
  if constexpr (Shape::IS_SPLIT) {
    issue_score_block<Shape, true>(s, queries + QUERY_BLOCK_STEP, keys);
    issue_score_block<Shape, false>(s, queries, keys + Shape::TILE_BLOCK_STEP);
    issue_score_block<Shape, false>(s, queries, keys);
  } else {
    issue_score_block<Shape, true>(s, queries, keys);
    if constexpr (Shape::BLOCKS == 2)
      issue_score_block<Shape, false>(s, queries + QUERY_BLOCK_STEP, keys + Shape::TILE_BLOCK_STEP);
  }
  commit_mma();
  wait_for_mma(s);
  warp.template update_softmax<false>(args, block, s, key, scales, corrections);

  uint32_t high[Shape::KEYS / 16][4], low[Shape::KEYS / 16][4];
  Warp::encode_weights(s, high, low);
#pragma unroll
  for (int k = 0; k < Shape::KEYS / 16; k++) {
    pin_registers(high[k]);
    if constexpr (Shape::IS_SPLIT) pin_registers(low[k]);
  }
  const uint64_t values = keys + TILE_BYTES / 16;
  begin_mma();
  if constexpr (Shape::IS_SPLIT) {
    float products[32];
    issue_value_block<Shape, true>(products, low, values);
    issue_value_block<Shape, false>(products, high, values + Shape::TILE_BLOCK_STEP);
    issue_value_block<Shape, false>(products, high, values);
    commit_mma();
    wait_for_mma(products);
    warp.add_products(products, 0, scales, corrections);
  } else {
#pragma unroll
    for (int b = 0; b < Shape::BLOCKS; b++)
      issue_value_block<Shape, false>(warp.outputs + 32 * b, high,
                                      values + b * Shape::TILE_BLOCK_STEP);
    commit_mma();
    wait_for_mma(warp.outputs);
  }
}

template <typename Shape>
__global__ void __launch_bounds__(MAX_THREADS, 1)
    flash_wgmma_kernel(const __grid_constant__ KmAttentionArgs args,
                       const __grid_constant__ KmFlashPlan plan,
                       const __grid_constant__ TensorMaps maps, int stage_count,
                       int resident_blocks) {
  extern __shared__ __align__(1024) char shared[];
  const int warp_index = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0), group = warp_index / 4;
  char *all_queries = shared + stage_count * STAGE_BYTES,
       *group_queries = all_queries + group * Shape::QUERY_BYTES;
  char *queries = group_queries + warp_index % 4 * 16 * ROW_BYTES;
  StageState<Shape> *states =
      (StageState<Shape> *)(all_queries + blockDim.x / GROUP_THREADS * Shape::QUERY_BYTES);
  if (threadIdx.x == 0) {
    prefetch_tensor_map(&maps.keys);
    prefetch_tensor_map(&maps.values);
    for (int i = 0; i < stage_count; i++) {
      init_mbarrier(&states[i].full_barrier, 1);
      states[i].finished_warps = 0;
    }
    fence_async_proxy();
  }
  const FlashBlock block(args, plan, blockIdx.x);
  if (block.first_query >= block.utterance.query_count) return;
  const KmKeyRange range = block.get_keys(args, block.first_query, plan.block_queries);
  const int first_key = range.begin / Shape::KEYS * Shape::KEYS;
  const uint32_t stages = get_shared_address(shared);
  const auto fill_stages = [&](int begin, int end) {
    for (int i = begin; threadIdx.x == 0 && i < end && first_key + i * Shape::KEYS < range.end; i++)
      fill_stage(args, plan, maps, block, stages + i * STAGE_BYTES, states[i],
                 first_key + i * Shape::KEYS);
    __syncwarp();
  };
  /* All blocks start at once, so the later tiles would delay the queries. */
  fill_stages(0, 1);
  FlashWarp<Shape, GROUP_QUERIES> warp(args, plan, block, block.first_query + 16 * warp_index,
                                       queries);
  const KmKeyRange group_range =
      block.get_keys(args, block.first_query + group * GROUP_QUERIES, GROUP_QUERIES);
  fence_async_proxy();
  __syncthreads();
  fill_stages(1, stage_count);
  if (warp_index >= blockDim.x / 32 - 4 && blockIdx.x + resident_blocks < gridDim.x)
    prefetch_block<Shape>(args, plan, maps, blockIdx.x + resident_blocks);

  const uint64_t query_descriptor =
      make_mma_descriptor(get_shared_address(group_queries), 8 * ROW_BYTES);
  for (int key = first_key, stage = 0, parity = 0; key < range.end; key += Shape::KEYS) {
    StageState<Shape> &state = states[stage];
    const uint32_t tiles = stages + stage * STAGE_BYTES;
    wait_mbarrier(&state.full_barrier, parity);
    if (key < group_range.end && key + Shape::KEYS > group_range.begin) {
      if (!Shape::IS_SPLIT && key + Shape::KEYS > block.utterance.key_count)
        clear_values<Shape>(shared + stage * STAGE_BYTES + TILE_BYTES,
                            block.utterance.key_count - key, group);
      attend_tile<Shape>(args, block, warp, query_descriptor,
                         make_mma_descriptor(tiles, 8 * ROW_BYTES), state.scales, key);
    }
    const int next_key = key + stage_count * Shape::KEYS;
    const unsigned last_warp = blockDim.x / 32 - 1;
    __syncwarp();
    if (next_key < range.end && threadIdx.x % 32 == 0 &&
        atomicInc(&state.finished_warps, last_warp) == last_warp)
      fill_stage(args, plan, maps, block, tiles, state, next_key);
    __syncwarp();
    if (++stage == stage_count) stage = 0, parity ^= 1;
  }
  warp.finish(args, plan, block, queries);
}

/* The dimensions are a head's columns, the heads and the rows. TMA pads the columns with zeros. */
KmStatus encode_tensor_map(CUtensorMap *map, const KmFlashOperand &operand, int head_count,
                           int box_rows) {
  const cuuint64_t cols = operand.cols,
                   stride = operand.rows > 1 ? operand.stride : cols * head_count;
  const KmTensorLayout layout = {operand.data,
                                 3,
                                 {cols, (cuuint64_t)head_count, (cuuint64_t)operand.rows},
                                 {2 * cols, 2 * stride},
                                 {64, 1, (cuuint32_t)box_rows}};
  return km_encode_tensor_map(map, &layout, 2);
}

template <typename Shape>
KmStatus launch_shape(KmQueue *queue, const KmAttentionArgs *args, const KmFlashPlan *plan) {
  /* This call is first, because it also gives a new thread the context that the driver call needs.
   */
  KM_TRY(km_check_cuda(
      cudaFuncSetAttribute(flash_wgmma_kernel<Shape>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           queue->shared_bytes),
      "reserving shared memory"));
  TensorMaps maps;
  KM_TRY(encode_tensor_map(&maps.keys, plan->keys, args->key_head_count, Shape::KEYS));
  KM_TRY(encode_tensor_map(&maps.values, plan->values, args->key_head_count, Shape::KEYS));
  const int group_count = plan->block_queries / GROUP_QUERIES,
            query_bytes = group_count * Shape::QUERY_BYTES;
  /* Blocks of fewer than four warpgroups share a multiprocessor. */
  const int block_count = plan->sequence_count * plan->blocks_per_sequence;
  const int share = (int)km_min(4 / group_count, km_ceil_div(block_count, queue->multiprocessors));
  constexpr int BYTES_PER_STAGE = STAGE_BYTES + sizeof(StageState<Shape>);
  const int capacity =
      (queue->shared_bytes + RESERVED_SHARED_BYTES) / share - RESERVED_SHARED_BYTES;
  const int stage_count = (int)km_clamp((capacity - query_bytes) / BYTES_PER_STAGE, 2, MAX_STAGES);
  return km_launch_kernel(
      queue, flash_wgmma_kernel<Shape>, block_count, group_count * GROUP_THREADS,
      pad_shared_bytes(queue, block_count, query_bytes + stage_count * BYTES_PER_STAGE), *args,
      *plan, maps, stage_count, share * queue->multiprocessors);
}

template <KmFlashFormat FORMAT>
KmStatus launch_format(KmQueue *queue, const KmAttentionArgs *args, const KmFlashPlan *plan) {
  return plan->padded_size == 64 ? launch_shape<WgmmaShape<FORMAT, 64>>(queue, args, plan)
                                 : launch_shape<WgmmaShape<FORMAT, 128>>(queue, args, plan);
}

}  // namespace

KmStatus km_launch_flash_wgmma(KmQueue *queue, const KmAttentionArgs *args,
                               const KmFlashPlan *plan) {
  switch (plan->format) {
    case KM_FLASH_F16: return launch_format<KM_FLASH_F16>(queue, args, plan);
    case KM_FLASH_BF16: return launch_format<KM_FLASH_BF16>(queue, args, plan);
    default: return launch_shape<WgmmaShape<KM_FLASH_SPLIT, 64>>(queue, args, plan);
  }
}
