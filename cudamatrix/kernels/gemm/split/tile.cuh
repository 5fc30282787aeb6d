/* The tiling and shared-memory layout of multiply_kernel. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_TILE_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_TILE_CUH

#include "base/divisor.h"
#include "cudamatrix/kernels/gemm/split/halves.cuh"

/* Two consumer warpgroups multiply, WARP_ROWS rows in each warp, and a producer warpgroup loads. */
constexpr int WARPGROUP_SIZE = 128, CONSUMER_COUNT = 2 * WARPGROUP_SIZE,
              THREADS = 3 * WARPGROUP_SIZE, WARP_ROWS = 16;
constexpr int TILE_ROWS = KM_SPLIT_TILE_ROWS, PANEL_BYTES = TILE_ROWS * KM_SPLIT_PANEL_K * 4;
constexpr int MAX_TILES_PER_BLOCK = 1024;

/* Named barriers. Consumer warpgroup i uses WARPGROUP_BARRIER + i. */
enum { WARPGROUP_BARRIER = 1, STAGGER_BARRIER = 3, CONSUMER_BARRIER };

template <int COLS>
struct ColumnParams {
  float rescale[COLS], threshold[COLS]; /* from KmSplitColumn */
  float bias[COLS], scale[COLS], shift[COLS];
};

struct PipelineBarrier {
  uint64_t full, empty;
};

/* See routing.cuh. */
struct RoutingVotes {
  uint64_t barrier;
  uint32_t float16_threads, bfloat16_columns;
};

/* A stage's a is read before its b, so they have separate barriers. */
template <int COLS>
struct SharedStorage {
  static constexpr int STAGES = COLS > 64 ? 3 : 4;
  struct Stage {
    char a[2][PANEL_BYTES];
    char b[COLS * KM_SPLIT_PACKED_BYTES];
  } stages[STAGES];
  ColumnParams<COLS> columns[2];
  PipelineBarrier a_barriers[STAGES], b_barriers[STAGES];
  RoutingVotes votes;
  uint32_t recompute_mask[CONSUMER_COUNT / 32]
                         [MAX_TILES_PER_BLOCK / 32]; /* indexed by warp, with a bit for each tile */
};

/* A panel of a normally has one swizzled row of k values for each outer index. If TMA reads a
 * transposed matrix, it instead has a box for each 32 outer indexes, with one swizzled row for each
 * k. */
constexpr int BOX_BYTES = KM_SPLIT_PANEL_K * KM_SPLIT_PANEL_K * 4;

/* A position in the ring buffer of stages. */
template <int STAGES>
struct PipelineState {
  int stage = 0, parity = 0;
  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

/* Tiles are ordered column-major within groups of GROUP_HEIGHT tile rows, so that concurrent tiles
 * share their inputs in the cache. */
struct Tiling {
  static constexpr int GROUP_HEIGHT = 8;
  int row_tile_count, count;
  KmDivisor tiles_per_partition, tiles_per_group, last_group_height;

  Tiling(const KmSplitArgs &args, int cols)
      : row_tile_count((int)km_ceil_div(args.rows, TILE_ROWS)) {
    const int64_t col_tile_count = km_ceil_div(args.cols, cols);
    count = (int)(row_tile_count * col_tile_count * args.partition_count);
    tiles_per_partition = km_make_divisor(row_tile_count * col_tile_count);
    tiles_per_group = km_make_divisor(GROUP_HEIGHT * col_tile_count);
    last_group_height = km_make_divisor((row_tile_count - 1) % GROUP_HEIGHT + 1);
  }
};

struct Tile {
  int partition, row, col;

  __device__ Tile(const Tiling &tiling, int cols, int index) {
    constexpr int GROUP_HEIGHT = Tiling::GROUP_HEIGHT;
    const KmQuotient partitions = km_divide((uint32_t)index, tiling.tiles_per_partition);
    const KmQuotient group = km_divide((uint32_t)partitions.remainder, tiling.tiles_per_group);
    const int top = (int)group.quotient * GROUP_HEIGHT;
    const uint32_t group_index = (uint32_t)group.remainder;
    const KmQuotient position =
        top + GROUP_HEIGHT <= tiling.row_tile_count
            ? KmQuotient{group_index / GROUP_HEIGHT, group_index % GROUP_HEIGHT}
            : km_divide(group_index, tiling.last_group_height);
    partition = (int)partitions.quotient;
    row = (top + (int)position.remainder) * TILE_ROWS;
    col = (int)position.quotient * cols;
  }
  __device__ bool is_skipped(const KmSplitArgs &args) const {
    return args.out.lower && col >= row + TILE_ROWS;
  }
};

/* One warpgroup starts copying a panel of OUTER_SIZE rows into swizzled rows. For either
 * transposition, a warp reads complete sectors and writes without bank conflicts. */
template <int OUTER_SIZE>
DEVICE void copy_panel(uint32_t dst, const KmSplitInput &in, const PanelSource &source) {
  const int warp = threadIdx.x % WARPGROUP_SIZE / 32, lane = threadIdx.x % 32;
  const bool is_k_contiguous = in.k_stride == 1;
#pragma unroll 1
  for (int half = 0; half < 2; half++) {
    const int outer_index = is_k_contiguous ? warp + 4 * half : lane % 8;
    const int k_index = is_k_contiguous ? lane : 16 * half + 4 * warp + lane / 8;
    const float *next = source.data + outer_index * in.outer_stride + k_index * in.k_stride;
    const uint32_t address = dst + get_swizzled_offset(outer_index, k_index / 4) + k_index % 4 * 4;
    const int remaining = k_index < source.k_count ? source.outer_end - outer_index : 0;
    if (remaining > OUTER_SIZE - 8 && source.outer_begin <= 0) {
#pragma unroll
      for (int i = 0; i < OUTER_SIZE; i += 8, next += 8 * in.outer_stride) {
        copy_float(address + i * 128, next, true);
        make_opaque(next);
      }
    } else {
#pragma unroll 2
      for (int i = 0; i < OUTER_SIZE; i += 8, next += 8 * in.outer_stride)
        copy_float(address + i * 128, next, i < remaining && outer_index + i >= source.outer_begin);
    }
  }
}

#endif
