/* A persistent kernel for 16-bit and int8 operands. One producer thread fills a ring buffer of
 * stages by TMA, and two consumer warpgroups multiply them and apply the epilogue. */
#define KM_BITS 32
#include "cudamatrix/kernels/gemm/hopper/epilogue.cuh"
#include "cudamatrix/kernels/launch.cuh"

namespace {

constexpr int THREAD_COUNT = CONSUMER_COUNT + WARPGROUP_SIZE;
/* The first of two named barriers, one for each consumer warpgroup. */
constexpr int WARPGROUP_BARRIER = 1, TURN_BARRIER = 3;

struct Header {
  uint64_t full[KM_HOPPER_MAX_STAGES], empty[KM_HOPPER_MAX_STAGES];
  TileParams params[2];
};
static_assert(sizeof(Header) <= KM_HOPPER_HEADER_BYTES);

struct Pipeline {
  int stage = 0, parity = 0;

  __device__ void advance(const KmHopperArgs &args) {
    if (++stage == args.stage_count) stage = 0, parity ^= 1;
  }
  __device__ void skip_tile(const KmHopperArgs &args) {
    const unsigned position = stage + args.tap_count * args.blocks_per_tap;
    stage = position % args.stage_count, parity ^= position / args.stage_count & 1;
  }
  __device__ uint32_t get_stage_address(const KmHopperArgs &args, const Header &header) const {
    return get_shared_address(&header) + KM_HOPPER_HEADER_BYTES + stage * args.stage_bytes;
  }
};

/* Tile `index` belongs to unit index / cluster_size. A thread block takes every gridDim.x-th. */
struct Tile {
  int top, left;

  __device__ Tile(const KmHopperArgs &args, unsigned index) {
    const unsigned shift = args.plan.cluster_size - 1, unit = index >> shift;
    const unsigned first_col = unit / (args.group_cols * args.unit_rows) * args.group_cols;
    const unsigned width = min(args.group_cols, args.unit_cols - first_col);
    const unsigned offset = unit - first_col * args.unit_rows;
    top = (offset / width << shift | (index & shift)) * args.tile_rows;
    left = (first_col + offset % width) * args.plan.tile_cols;
  }
};

__host__ __device__ int count_tiles(const KmHopperArgs &args) {
  return args.unit_rows * args.unit_cols * args.plan.cluster_size;
}

DEVICE void load_b(uint32_t dst, const KmHopperArgs &args, const CUtensorMap *b, Tile tile, int tap,
                   int k, uint64_t *full) {
  const bool is_multicast = args.plan.cluster_size > 1;
  if (args.b_layout == KM_HOPPER_PERMUTED) {
    copy_5d_box(dst, b, tap * args.tap_k + k, tile.left / KM_HOPPER_CHUNK_COLS, full, is_multicast);
  } else if (args.b_layout == KM_HOPPER_N_BY_K) {
    copy_3d_box(dst, b, k, tile.left, tap, full, is_multicast);
  } else {
#pragma unroll 1
    for (int col = 0; col < args.plan.tile_cols; col += KM_HOPPER_BOX_SIZE)
      copy_3d_box(dst + col * KM_HOPPER_BLOCK_BYTES, b, tile.left + col, k, tap, full,
                  is_multicast);
  }
}

DEVICE void load_tiles(Header &header, const KmHopperArgs &args, const CUtensorMap *a,
                       const CUtensorMap *b) {
  const int block_k = KM_HOPPER_BLOCK_BYTES / (args.type == KM_HOPPER_INT8 ? 1 : 2);
  const bool is_multicast = args.plan.cluster_size > 1;
  Tile tile(args, blockIdx.x);
  /* Prefetches the weights while the previous kernel finishes. */
#pragma unroll 1
  for (int block = tile.top / args.tile_rows; block < args.prefetch_count;
       block += args.unit_rows * args.plan.cluster_size) {
    if (args.b_layout == KM_HOPPER_PERMUTED) {
      prefetch_5d_box(b, block * block_k, tile.left / KM_HOPPER_CHUNK_COLS);
    } else {
      prefetch_3d_box(b, block * block_k, tile.left);
    }
  }
  km_begin_kernel();
  Pipeline pipeline;
  /* The blocks of a cluster load b for alternate stages. */
  bool should_load_b = !is_multicast || blockIdx.x % 2 == 0;
  for (int index = blockIdx.x; index < count_tiles(args);
       index += gridDim.x, tile = Tile(args, index)) {
    for (int tap = 0; tap < args.tap_count; tap++) {
#pragma unroll 1
      for (int k = 0; k < args.tap_k; k += block_k, pipeline.advance(args)) {
        uint64_t *full = &header.full[pipeline.stage];
        const uint32_t a_address = pipeline.get_stage_address(args, header),
                       b_address = a_address + args.tile_rows * KM_HOPPER_BLOCK_BYTES;
        wait_mbarrier(&header.empty[pipeline.stage], pipeline.parity ^ 1);
        arrive_mbarrier_expecting(full, args.stage_bytes);
        const int offset = args.tap_offsets[tap];
        copy_box(a_address, a, k, tile.top + (args.has_row_step ? 0 : offset),
                 args.has_row_step ? offset : 0, full);
        if (should_load_b) load_b(b_address, args, b, tile, tap, k, full);
        should_load_b ^= is_multicast;
      }
    }
    if (index + gridDim.x >= count_tiles(args)) break;
  }
  /* This block's barriers must exist until the other block's consumers have arrived at them. */
  for (int i = 0; is_multicast && i < args.stage_count; i++, pipeline.advance(args))
    wait_mbarrier(&header.empty[pipeline.stage], pipeline.parity ^ 1);
}

DEVICE void release_stage(Header &header, const KmHopperArgs &args, int stage) {
  const int lane = threadIdx.x % 32;
  if (lane < args.plan.cluster_size) arrive_cluster_mbarrier(&header.empty[stage], lane);
}

/* Multiplies the stages of one tile. If next_turn is not 0, arrives at that barrier as soon as the
 * last instruction is issued. */
template <KmHopperType TYPE, bool IS_K_BY_N, int ROWS, int COLS>
DEVICE void multiply_stages(uint32_t (&sums)[ROWS / MMA_ROWS * COLS / 2], Header &header,
                            const KmHopperArgs &args, Pipeline &pipeline, int first_row,
                            int next_turn) {
  constexpr int PITCH = 8 * KM_HOPPER_BLOCK_BYTES, MMA_BYTES = 32;
  /* For a k-by-n b, a step of 2 bytes along k is a row of a box. The descriptor's second field,
   * which is otherwise 1, is the distance between boxes. */
  constexpr int B_STEP = IS_K_BY_N ? KM_HOPPER_BLOCK_BYTES / 2 : 1;
  constexpr uint64_t B_FIELDS =
      IS_K_BY_N ? (KM_HOPPER_BOX_SIZE * KM_HOPPER_BLOCK_BYTES / 16 - 1) << 16 : 0;
  const int block_count = args.tap_count * args.blocks_per_tap;
  int previous_stage = 0, block = 0;
  pin_accumulators(sums);
#pragma unroll 1
  do {
    const uint32_t address = pipeline.get_stage_address(args, header);
    const uint64_t a = make_mma_descriptor(address + first_row * KM_HOPPER_BLOCK_BYTES, PITCH),
                   b = make_mma_descriptor(address + args.tile_rows * KM_HOPPER_BLOCK_BYTES,
                                           PITCH) +
                       B_FIELDS;
    wait_mbarrier(&header.full[pipeline.stage], pipeline.parity);
    begin_mma();
#pragma unroll
    for (int offset = 0; offset < KM_HOPPER_BLOCK_BYTES; offset += MMA_BYTES) {
#pragma unroll
      for (int row = 0; row < ROWS; row += MMA_ROWS) {
        issue_shared_mma<TYPE, IS_K_BY_N, COLS>(sums + row / MMA_ROWS * COLS / 2,
                                                a + (row * KM_HOPPER_BLOCK_BYTES + offset) / 16,
                                                b + offset * B_STEP / 16, offset > 0 ? 1 : block);
      }
    }
    commit_mma();
    wait_for_mma_groups<1>();
    if (block > 0) release_stage(header, args, previous_stage);
    previous_stage = pipeline.stage;
    pipeline.advance(args);
  } while (++block < block_count);
  if (next_turn) arrive_barrier(next_turn, CONSUMER_COUNT);
  wait_for_mma_groups<0>();
  pin_accumulators(sums);
  release_stage(header, args, previous_stage);
}

template <int ROWS, int COLS>
DEVICE void multiply_tiles(Header &header, const KmHopperArgs &args) {
  const int warpgroup = __shfl_sync(ALL_LANES, threadIdx.x / WARPGROUP_SIZE, 0);
  const bool is_alternating = args.plan.is_alternating;
  const int first_row = is_alternating ? 0 : warpgroup * ROWS;
  auto *ring = (ResidualSlot *)((char *)&header + KM_HOPPER_HEADER_BYTES +
                                args.stage_count * args.stage_bytes);
  Pipeline pipeline;
  int index = blockIdx.x;
  if (is_alternating && warpgroup == 1) index += gridDim.x, pipeline.skip_tile(args);
  typename TileEpilogue<ROWS, COLS>::Accumulators sums = {};
  for (; index < count_tiles(args); index += gridDim.x << is_alternating) {
    const Tile tile(args, index);
    const TileEpilogue<ROWS, COLS> epilogue = {args, header.params[warpgroup], ring,
                                               tile.top + first_row, tile.left};
    km_begin_kernel();
    auto pending = epilogue.start_loads();
    if (is_alternating && index >= gridDim.x) {
      sync_barrier(TURN_BARRIER + warpgroup, CONSUMER_COUNT);
    } else {
      sync_barrier(WARPGROUP_BARRIER + warpgroup, WARPGROUP_SIZE);
    }
    const int next_turn =
        is_alternating && index + gridDim.x < count_tiles(args) ? TURN_BARRIER + 1 - warpgroup : 0;
#define MULTIPLY(type, is_k_by_n) \
  multiply_stages<type, is_k_by_n, ROWS, COLS>(sums, header, args, pipeline, first_row, next_turn)
    if (args.type == KM_HOPPER_INT8) {
      MULTIPLY(KM_HOPPER_INT8, false);
    } else if (args.b_layout == KM_HOPPER_K_BY_N) {
      args.type == KM_HOPPER_F16 ? MULTIPLY(KM_HOPPER_F16, true) : MULTIPLY(KM_HOPPER_BF16, true);
    } else {
      args.type == KM_HOPPER_F16 ? MULTIPLY(KM_HOPPER_F16, false) : MULTIPLY(KM_HOPPER_BF16, false);
    }
#undef MULTIPLY
    epilogue.write_params(pending);
    sync_barrier(WARPGROUP_BARRIER + warpgroup, WARPGROUP_SIZE);
    epilogue.store(sums);
    if (is_alternating) pipeline.skip_tile(args);
  }
}

template <int ROWS, int COLS>
__global__ __launch_bounds__(THREAD_COUNT,
                             1) void persistent_kernel(const __grid_constant__ KmHopperArgs args,
                                                       const __grid_constant__ CUtensorMap a,
                                                       const __grid_constant__ CUtensorMap b) {
  extern __shared__ __align__(1024) char memory[];
  /* The shuffle keeps the compiler from recomputing the address, which is slow in a cluster. */
  Header &header =
      *(Header *)__cvta_shared_to_generic(__shfl_sync(ALL_LANES, get_shared_address(memory), 0));
  if (threadIdx.x == CONSUMER_COUNT) prefetch_tensor_map(&a), prefetch_tensor_map(&b);
  if (threadIdx.x < args.stage_count) {
    const int warp_count = (args.plan.is_alternating ? WARPGROUP_SIZE : CONSUMER_COUNT) / 32;
    init_mbarrier(&header.full[threadIdx.x], 1);
    init_mbarrier(&header.empty[threadIdx.x], warp_count * args.plan.cluster_size);
    fence_async_proxy();
  }
  __syncthreads();
  if (args.plan.cluster_size > 1) sync_cluster();
  /* Each role calls km_begin_kernel itself, as late as it can. */
  if (threadIdx.x >= CONSUMER_COUNT) {
    shrink_registers<40>();
    if (threadIdx.x == CONSUMER_COUNT) load_tiles(header, args, &a, &b);
  } else {
    grow_registers<232>();
    multiply_tiles<ROWS, COLS>(header, args);
  }
}

}  // namespace

KmStatus km_hopper_multiply(KmQueue *queue, const KmHopperArgs *args, const KmTensorLayout *a,
                            const KmTensorLayout *b) {
  const KmHopperPlan &plan = args->plan;
  auto *kernel = persistent_kernel<64, 64>;
#define X(rows, cols)                                            \
  if (plan.warpgroup_rows == (rows) && plan.tile_cols == (cols)) \
    kernel = persistent_kernel<rows, cols>;
  KM_HOPPER_TILES(X)
#undef X
  KM_TRY(km_check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                            queue->shared_bytes),
                       "reserving shared memory"));
  CUtensorMap a_map, b_map;
  const int element_bytes = args->type == KM_HOPPER_INT8 ? 1 : 2;
  KM_TRY(km_encode_tensor_map(&a_map, a, element_bytes));
  KM_TRY(km_encode_tensor_map(&b_map, b, element_bytes));
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {(unsigned)plan.cluster_size, 1, 1};
  const int max_blocks = queue->multiprocessors / plan.cluster_size * plan.cluster_size;
  /* km_launch_kernel has no parameter for the cluster size. */
  const cudaLaunchConfig_t config = {(unsigned)km_min(count_tiles(*args), max_blocks),
                                     THREAD_COUNT,
                                     (size_t)args->shared_bytes,
                                     queue->stream,
                                     attributes,
                                     plan.cluster_size > 1 ? 2u : 1u};
  KmStatus status;
  do {
    status = km_check_cuda(cudaLaunchKernelEx(&config, kernel, *args, a_map, b_map),
                           "launching a kernel");
  } while (status == KM_ERR_MEMORY && km_release_idle_memory(queue));
  return status;
}
