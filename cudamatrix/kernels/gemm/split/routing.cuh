/* Selects float16 or bfloat16 components for all the tiles of a thread block, by a vote on the
 * first panel of its first tile. The float16 pass recomputes inaccurate results in any case, so the
 * accuracy guarantee does not depend on the vote. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_ROUTING_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_ROUTING_CUH

#include "cudamatrix/kernels/gemm/split/panel.cuh"

/* The number of blocks of the first tile that are loaded before the vote is known. */
template <int COLS>
DEVICE int count_unconditional_blocks(const Partition &partition) {
  return min(partition.blocks, SharedStorage<COLS>::STAGES);
}

/* A thread votes for float16 if its elements of a neither underflow nor resemble a selection
 * matrix. */
DEVICE void cast_votes(RoutingVotes &votes, const PanelValues &values, bool column_vote) {
  const bool prefers_float16 = !has_underflow(values, get_quad_maxima(values)) &&
                               (values.max_magnitude & TOP_MANTISSA_BITS * 0x10001) != 0;
  const int thread_count = __popc(__ballot_sync(ALL_LANES, prefers_float16));
  const int column_count = __popc(__ballot_sync(ALL_LANES, column_vote));
  if (threadIdx.x % 32 != 0) return;
  atomicAdd(&votes.float16_threads, thread_count);
  if (column_count) atomicAdd(&votes.bfloat16_columns, column_count);
  arrive_mbarrier(&votes.barrier);
}

/* True if under an eighth of the threads with a row prefer float16, or over half of the columns
 * prefer bfloat16. */
template <int COLS>
DEVICE bool wait_for_bfloat16_vote(RoutingVotes &votes, const KmSplitArgs &args, const Tile &tile) {
  wait_mbarrier(&votes.barrier, 0);
  const int consumer_count = min(args.rows - tile.row, TILE_ROWS) * (CONSUMER_COUNT / TILE_ROWS);
  return 8 * (int)votes.float16_threads < consumer_count ||
         2 * (int)votes.bfloat16_columns > min(args.cols - tile.col, COLS);
}

/* Waits for the loads that have started, and marks every tile for the bfloat16 pass. */
template <int COLS>
DEVICE void defer_all_tiles(SharedStorage<COLS> &shared, const Partition &first_partition) {
  for (int stage = 0; stage < count_unconditional_blocks<COLS>(first_partition); stage++) {
    wait_mbarrier(&shared.a_barriers[stage].full, 0);
    wait_mbarrier(&shared.b_barriers[stage].full, 0);
  }
  wait_for_copies();
  shared.recompute_mask[threadIdx.x / 32][threadIdx.x % 32] = ~0u;
}

/* Run by all consumers. Returns true, having deferred every tile, if the vote is for bfloat16. */
template <int COLS>
DEVICE bool vote_on_first_tile(SharedStorage<COLS> &shared, const KmSplitArgs &args,
                               const Tiling &tiling) {
  for (int index = blockIdx.x; index < tiling.count; index += gridDim.x) {
    const Tile tile(tiling, COLS, index);
    if (tile.is_skipped(args)) continue;
    /* Consumer thread i votes for column i of the tile. */
    const int col = tile.col + threadIdx.x;
    const int column_vote =
        threadIdx.x < COLS && col < args.cols ? get_column(args, tile, col)->prefers_bfloat16 : 0;
    PanelValues values;
    wait_mbarrier(&shared.a_barriers[0].full, 0);
    read_panel(values, shared.stages[0].a[0], Fragment(threadIdx.x), args.has_transposed_panels);
    find_panel_range(values);
    exchange_maxima(values);
    cast_votes(shared.votes, values, column_vote);
    if (!wait_for_bfloat16_vote<COLS>(shared.votes, args, tile)) return false;
    defer_all_tiles(shared, Partition(args, tile.partition));
    return true;
  }
  return false;
}

#endif
