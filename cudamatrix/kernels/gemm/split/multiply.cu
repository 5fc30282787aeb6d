/* The split product's main kernel, which is persistent: each thread block computes many tiles. Its
 * producer warpgroup fills a ring buffer of stages. Each consumer warpgroup splits its next panel
 * while the tensor cores multiply the previous one. Loads and shuffles queue behind tensor-core
 * instructions, so they are issued first. */
#include "cudamatrix/kernels/gemm/split/bfloat16.cuh"
#include "cudamatrix/kernels/gemm/split/float32.cuh"
#include "cudamatrix/kernels/gemm/split/routing.cuh"
#include "cudamatrix/kernels/gemm/tensor_map.h"
#include "cudamatrix/kernels/launch.cuh"

namespace {

/* The producer. With USES_TMA, one thread issues all the copies. Without it, a is not zero-padded.
 */
template <int COLS, bool USES_TMA>
DEVICE void load_tiles(SharedStorage<COLS> &shared, const KmSplitArgs &args, const Tiling &tiling,
                       const CUtensorMap *map) {
  const bool is_leader = threadIdx.x == CONSUMER_COUNT;
  if (USES_TMA && !is_leader) return;
  PipelineState<SharedStorage<COLS>::STAGES> pipeline;
  bool has_begun = false;
  for (int index = blockIdx.x; index < tiling.count; index += gridDim.x) {
    const Tile tile(tiling, COLS, index);
    if (tile.is_skipped(args)) continue;
    const Partition partition(args, tile.partition);
    const int b_bytes =
        min(COLS, km_split_get_padded_cols(&args) - tile.col) * KM_SPLIT_PACKED_BYTES;
    const auto get_b_block = [&](int block) {
      return get_packed_block(args, tile.partition, block) +
             (int64_t)tile.col * KM_SPLIT_PACKED_BYTES;
    };
    Panel panel(args, 2 * partition.first_block);
    const int voting_block = has_begun ? -1 : count_unconditional_blocks<COLS>(partition) - 1;
    if (!has_begun) {
      /* Prefetches prepared weights while the previous kernel finishes. */
      const int prefetch_count =
          USES_TMA && args.has_shared_columns && tile.row == 0 ? min(partition.blocks, 8) : 0;
      for (int block = 0; block < prefetch_count; block++)
        prefetch_bytes(get_b_block(block), b_bytes);
      km_begin_kernel();
      has_begun = true;
    }
    for (int block = 0; block < partition.blocks; block++, pipeline.advance()) {
      auto &stage = shared.stages[pipeline.stage];
      PipelineBarrier &a_barrier = shared.a_barriers[pipeline.stage],
                      &b_barrier = shared.b_barriers[pipeline.stage];
      uint64_t *full = &a_barrier.full;
      wait_mbarrier(&a_barrier.empty, pipeline.parity ^ 1);
      if (USES_TMA) arrive_mbarrier_expecting(full, 2 * PANEL_BYTES);
#pragma unroll 1
      for (int i = 0; i < 2; i++, panel.advance(args)) {
        const int item = args.a.batch_stride ? partition.item : 0;
        if (USES_TMA && args.has_transposed_panels) {
#pragma unroll 1
          for (int box = 0; box < PANEL_BYTES / BOX_BYTES; box++) {
            copy_box(get_shared_address(stage.a[i] + box * BOX_BYTES), map,
                     tile.row + box * KM_SPLIT_PANEL_K, panel.k_index, item, full);
          }
        } else if (USES_TMA) {
          copy_box(get_shared_address(stage.a[i]), map, panel.k_index,
                   tile.row + args.tap_offsets[panel.tap], item, full);
        } else {
          copy_panel<TILE_ROWS>(
              get_shared_address(stage.a[i]), args.a,
              {get_a_address(args, partition.item, tile.row, panel.tap, panel.k_index), 0,
               args.rows - tile.row, args.tap_k - panel.k_index});
        }
      }
      if (!USES_TMA) arrive_mbarrier_after_copies(full);
      if (is_leader) {
        wait_mbarrier(&b_barrier.empty, pipeline.parity ^ 1);
        arrive_mbarrier_expecting(&b_barrier.full, b_bytes);
        copy_bytes(get_shared_address(stage.b), get_b_block(block), b_bytes, &b_barrier.full);
      }
      if (block == voting_block && wait_for_bfloat16_vote<COLS>(shared.votes, args, tile)) {
        return wait_for_copies();
      }
    }
  }
  wait_for_copies();
}

template <int COLS>
DEVICE void multiply_tiles(SharedStorage<COLS> &shared, const KmSplitArgs &args,
                           const Tiling &tiling) {
  const int warpgroup = __shfl_sync(ALL_LANES, threadIdx.x / WARPGROUP_SIZE, 0),
            lane = threadIdx.x % 32;
  const Fragment fragment(threadIdx.x);
  ColumnParams<COLS> &column_params = shared.columns[warpgroup];
  PipelineState<SharedStorage<COLS>::STAGES> pipeline;
  const bool is_transposed = args.has_transposed_panels, staged = args.is_staged;
  /* Whether there are enough registers to read a panel before the previous one has been split. */
  constexpr bool READS_AHEAD = COLS < 160;
  for (int index = blockIdx.x, tile_ordinal = 0; index < tiling.count;
       index += gridDim.x, tile_ordinal++) {
    const Tile tile(tiling, COLS, index);
    if (tile.is_skipped(args)) continue;
    sync_barrier(WARPGROUP_BARRIER + warpgroup, WARPGROUP_SIZE);
    load_column_params(column_params, args, tile);

    float sum[COLS / 2] = {};
    RowRanges ranges;
    PanelValues first, second;
    Halves even, odd;
    int remaining = Partition(args, tile.partition).blocks, stage = pipeline.stage;
    wait_mbarrier(&shared.a_barriers[stage].full, pipeline.parity);
    read_panel(first, shared.stages[stage].a[0], fragment, is_transposed);
    read_panel(second, shared.stages[stage].a[1], fragment, is_transposed);
    find_panel_range(first);
    exchange_maxima(first);
    if (READS_AHEAD) find_panel_range(second);
    split_panel(even, ranges, first);
    __syncwarp();
    if (lane == 0 && (remaining > 1 || !staged)) arrive_mbarrier(&shared.a_barriers[stage].empty);
    /* With many tiles, warpgroup 1 starts two blocks late, so that it multiplies while warpgroup 0
     * stores. */
    const bool should_stagger = tile_ordinal == 0 && tiling.count > 3 * gridDim.x && remaining >= 2;
    const int release_block = should_stagger && warpgroup == 0 ? remaining - 1 : 0;
    if (should_stagger && warpgroup == 1) sync_barrier(STAGGER_BARRIER, CONSUMER_COUNT);
    for (; remaining > 0; remaining--) {
      stage = pipeline.stage;
      wait_mbarrier(&shared.b_barriers[stage].full, pipeline.parity);
      const uint64_t b =
          make_mma_descriptor(get_shared_address(shared.stages[stage].b), 2 * PLANE_BYTES);
      pipeline.advance();
      float panel[COLS / 2];

      /* After the last block, the reads are discarded, and use memory that no copy is writing. */
      const char *next[2];
      for (int i = 0; i < 2; i++)
        next[i] = remaining > 1 ? shared.stages[pipeline.stage].a[i] : shared.stages[stage].b;
      if (!READS_AHEAD) find_panel_range(second);
      exchange_maxima(second);
      if (remaining > 1) wait_mbarrier(&shared.a_barriers[pipeline.stage].full, pipeline.parity);
      if (READS_AHEAD) read_panel(first, next[0], fragment, is_transposed);
      start_panel(panel, even, b);
      /* Always true, but as a branch it keeps the split from being scheduled before the start. */
      if (args.tile_cols) {
        split_panel(odd, ranges, second);
        if (READS_AHEAD) find_panel_range(first);
      }
      if (!READS_AHEAD) read_panel(first, next[0], fragment, is_transposed);
      add_panel(sum, panel, even);

      if (!READS_AHEAD) find_panel_range(first);
      exchange_maxima(first);
      if (READS_AHEAD) read_panel(second, next[1], fragment, is_transposed);
      start_panel(panel, odd, b + KM_SPLIT_PANEL_K * sizeof(__half) / 16);
      if (remaining > 1) {
        split_panel(even, ranges, first);
        if (READS_AHEAD) find_panel_range(second);
      }
      if (!READS_AHEAD) read_panel(second, next[1], fragment, is_transposed);
      add_panel(sum, panel, odd);
      if (lane == 0) arrive_mbarrier(&shared.b_barriers[stage].empty);
      if (lane == 0 && remaining > 1 + staged)
        arrive_mbarrier(&shared.a_barriers[pipeline.stage].empty);
      if (remaining == release_block) arrive_barrier(STAGGER_BARRIER, CONSUMER_COUNT);
    }

    wait_for_copies();
    sync_barrier(WARPGROUP_BARRIER + warpgroup, WARPGROUP_SIZE);
    if (finalize_sums(sum, ranges, column_params, args, tile, fragment)) {
      store_fragment(sum, column_params, args, tile, fragment, shared.stages[stage].a[0]);
    } else if (lane == 0) {
      shared.recompute_mask[threadIdx.x / 32][tile_ordinal / 32] |= 1u << tile_ordinal % 32;
    }
    if (staged) {
      fence_async_proxy();
      __syncwarp();
      if (lane == 0) arrive_mbarrier(&shared.a_barriers[stage].empty);
    }
  }
}

/* Calls recompute(tile, is_marked) in all consumers for each tile that any warp has marked in
 * shared.recompute_mask. A warp's bit is cleared if the call returns true. */
template <int COLS, typename Recompute>
DEVICE void recompute_marked_tiles(SharedStorage<COLS> &shared, const KmSplitArgs &args,
                                   const Tiling &tiling, Recompute recompute) {
  sync_barrier(CONSUMER_BARRIER, CONSUMER_COUNT);
  for (int word = 0; blockIdx.x + word * 32 * gridDim.x < tiling.count; word++) {
    uint32_t tile_mask = __reduce_or_sync(ALL_LANES, shared.recompute_mask[threadIdx.x % 8][word]);
    for (; tile_mask; tile_mask &= tile_mask - 1) {
      const int bit = __ffs(tile_mask) - 1;
      const int64_t index = blockIdx.x + (int64_t)(word * 32 + bit) * gridDim.x;
      if (index >= tiling.count) break;
      const Tile tile(tiling, COLS, (int)index);
      if (tile.is_skipped(args)) continue;
      uint32_t &mask = shared.recompute_mask[threadIdx.x / 32][word];
      if (recompute(tile, mask >> bit & 1) && threadIdx.x % 32 == 0) mask &= ~(1u << bit);
      __syncwarp();
    }
  }
}

template <int COLS>
DEVICE void recompute_tiles(SharedStorage<COLS> &shared, const KmSplitArgs &args,
                            const Tiling &tiling) {
  static_assert(sizeof(Bfloat16Shared<COLS>) <= sizeof shared.stages);
  static_assert(sizeof(Float32Shared<COLS>) <= sizeof shared.stages);
  recompute_marked_tiles(shared, args, tiling, [&](const Tile &tile, bool is_marked) {
    return multiply_bfloat16_tile(reinterpret_cast<Bfloat16Shared<COLS> &>(shared.stages),
                                  shared.columns[threadIdx.x / WARPGROUP_SIZE], args, tile,
                                  is_marked);
  });
  recompute_marked_tiles(shared, args, tiling, [&](const Tile &tile, bool is_marked) {
    multiply_float32_tile(reinterpret_cast<Float32Shared<COLS> &>(shared.stages), args, tile,
                          is_marked);
    return false;
  });
}

template <int COLS>
__global__ __launch_bounds__(THREADS,
                             1) void multiply_kernel(const __grid_constant__ KmSplitArgs args,
                                                     const __grid_constant__ CUtensorMap map,
                                                     const Tiling tiling) {
  extern __shared__ __align__(1024) char memory[];
  auto &shared = *reinterpret_cast<SharedStorage<COLS> *>(memory);
  /* The widest tile leaves the producer too few registers for anything but TMA. */
  const bool uses_tma = COLS == 160 || args.is_a_aligned;
  if (threadIdx.x < CONSUMER_COUNT) shared.recompute_mask[threadIdx.x / 32][threadIdx.x % 32] = 0;
  if (threadIdx.x == CONSUMER_COUNT) {
    if (uses_tma) prefetch_tensor_map(&map);
    for (int i = 0; i < shared.STAGES; i++) {
      init_mbarrier(&shared.a_barriers[i].full, uses_tma ? 1 : WARPGROUP_SIZE);
      init_mbarrier(&shared.b_barriers[i].full, 1);
      init_mbarrier(&shared.a_barriers[i].empty, CONSUMER_COUNT / 32);
      init_mbarrier(&shared.b_barriers[i].empty, CONSUMER_COUNT / 32);
    }
    shared.votes = {};
    init_mbarrier(&shared.votes.barrier, CONSUMER_COUNT / 32);
    fence_async_proxy();
  }
  __syncthreads();
  /* Each role calls km_begin_kernel itself, as late as it can. */
  if (threadIdx.x >= CONSUMER_COUNT) {
    shrink_registers<COLS == 160 ? 24 : COLS == 128 ? 40 : 72>();
    if (uses_tma) {
      load_tiles<COLS, true>(shared, args, tiling, &map);
    } else {
      load_tiles<COLS, false>(shared, args, tiling, nullptr);
    }
  } else {
    grow_registers<COLS == 160 ? 240 : COLS == 128 ? 232 : 216>();
    km_begin_kernel();
    if (!vote_on_first_tile(shared, args, tiling)) multiply_tiles(shared, args, tiling);
    recompute_tiles(shared, args, tiling);
  }
}

/* Creates the TMA descriptor of a. Out-of-bounds elements are read as zero. */
KmStatus encode_tensor_map(CUtensorMap *map, const KmSplitArgs *args) {
  const KmSplitInput &a = args->a;
  const KmSplitStorage storage = km_split_get_a_storage(args);
  const KmTensorLayout layout = {
      a.data,
      3,
      {(cuuint64_t)storage.cols, (cuuint64_t)storage.rows,
       (cuuint64_t)(a.batch_stride ? args->partition_count : 1)},
      {(cuuint64_t)storage.stride * 4,
       (cuuint64_t)(a.batch_stride ? a.batch_stride : storage.stride) * 4},
      {KM_SPLIT_PANEL_K, (cuuint32_t)(args->has_transposed_panels ? KM_SPLIT_PANEL_K : TILE_ROWS),
       1}};
  return km_encode_tensor_map(map, &layout, sizeof(float));
}

template <int COLS>
KmStatus launch_multiply(KmQueue *queue, const KmSplitArgs *args) {
  /* This call is first, because it also gives a new thread the context that the driver call needs.
   */
  KM_TRY(km_check_cuda(
      cudaFuncSetAttribute(multiply_kernel<COLS>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           sizeof(SharedStorage<COLS>)),
      "reserving shared memory"));
  CUtensorMap map = {};
  if (args->is_a_aligned) KM_TRY(encode_tensor_map(&map, args));
  const Tiling tiling(*args, COLS);
  const int64_t waves =
      km_ceil_div(tiling.count, (int64_t)queue->multiprocessors * MAX_TILES_PER_BLOCK);
  const int grid = (int)km_min(tiling.count, waves * queue->multiprocessors);
  return km_launch_kernel(queue, multiply_kernel<COLS>, grid, THREADS, sizeof(SharedStorage<COLS>),
                          *args, map, tiling);
}

}  // namespace

KmStatus km_split_multiply(KmQueue *queue, const KmSplitArgs *args) {
  switch (args->tile_cols) {
    case 64: return launch_multiply<64>(queue, args);
    case 128: return launch_multiply<128>(queue, args);
    default: return launch_multiply<160>(queue, args);
  }
}
