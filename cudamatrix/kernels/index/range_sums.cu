/* Sums of ranges and of blocks on a GPU, accumulated in double. An item is PACK_WIDTH results. If
 * items are few and long, a group of threads shares each one, and then several blocks do, through
 * the queue's scratch. */
#include "cudamatrix/kernels/index/check.h"

#include "cudamatrix/kernels/slice.cuh"
#include "cudamatrix/kernels/tile.cuh"
#include "matrix/formulas/index.h"

namespace {

constexpr int LOADS_IN_FLIGHT = 4;

struct Plan {
  int64_t item_count;
  KmDivisor items_per_row; /* of the result */
  RowSegments blocks;
  int group_bits;  /* 2^group_bits threads of a block share an item */
  int split_count; /* the number of blocks that share an item */
  Sums *partials;
};

/* A slice of a row of the result. */
template <bool ALIGNED>
struct RowItem {
  static constexpr bool has_adjacent_threads = false;
  int64_t r;
  Slice<ALIGNED> slice;
  RowSegments segments;

  __device__ __forceinline__ RowItem(const KmRangeSumsArgs &args, const Plan &plan, KmQuotient at)
      : r(at.quotient),
        slice{at.remainder, plan.items_per_row.value, args.matrix.cols},
        segments(get_row_segments(&args, plan.blocks, r)) {}

  /* Adds every `stride`-th segment along the longer dimension. */
  __device__ __forceinline__ void accumulate(Sums &sums, const KmRangeSumsArgs &args, int first,
                                             int stride) const {
    const bool by_rows = segments.row_count >= segments.blocks_per_row;
    const int64_t inner = by_rows ? segments.row_count : segments.blocks_per_row,
                  outer = by_rows ? segments.blocks_per_row : segments.row_count;
    const int64_t inner_pitch = by_rows ? segments.pitch : slice.cols,
                  outer_pitch = by_rows ? slice.cols : segments.pitch;
    const Real *segment = (const Real *)args.src.data + segments.start;
    int64_t j = first;
    for (int64_t remaining_count = first < inner ? outer : 0; remaining_count > 0;) {
      Pack<PACK_WIDTH> values[LOADS_IN_FLIGHT] = {};
      for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
        if (remaining_count > 0) values[k] = slice.load(segment + j * inner_pitch);
        j += stride;
        if (j >= inner) j = first, segment += outer_pitch, remaining_count--;
      }
      for (int k = 0; k < LOADS_IN_FLIGHT; k++) sums.add(values[k]);
    }
  }

  __device__ __forceinline__ void store_result(const Sums &sums,
                                               const KmRangeSumsArgs &args) const {
    Real *row = get_row(&args.matrix, r);
    if (segments.row_count > 0) slice.store(row, sums.add_scaled_to(slice.load(row), args.alpha));
  }
};

/* One column of the result, in PACK_WIDTH rows. */
struct ColumnItem {
  static constexpr bool has_adjacent_threads = true;
  int64_t r, c;

  __device__ __forceinline__ ColumnItem(const KmRangeSumsArgs &, const Plan &, KmQuotient at)
      : r(at.quotient * PACK_WIDTH), c(at.remainder) {}

  __device__ __forceinline__ const Real *get_source_row(const KmRangeSumsArgs &args, int i) const {
    return get_row(&args.src, km_min(r + i, args.src.rows - 1));
  }

  __device__ __forceinline__ void accumulate(Sums &sums, const KmRangeSumsArgs &args, int first,
                                             int stride) const {
    const KmIndexEntry range = get_range(&args.ranges, c);
    const Real *rows[PACK_WIDTH];
    for (int i = 0; i < PACK_WIDTH; i++) rows[i] = get_source_row(args, i);
#pragma unroll 2
    for (int64_t j = (int64_t)range.first + first; j < range.second; j += stride) {
      for (int i = 0; i < PACK_WIDTH; i++) sums.at[i] += rows[i][j];
    }
  }

  __device__ __forceinline__ void store_result(const Sums &sums,
                                               const KmRangeSumsArgs &args) const {
    for (int i = 0; i < PACK_WIDTH; i++) {
      if (r + i < args.matrix.rows) get_row(&args.matrix, r + i)[c] = (Real)sums.at[i];
    }
  }
};

/* A sum of blocks has no ranges. */
__device__ __forceinline__ void verify_ranges(const KmRangeSumsArgs &args,
                                              const KmFaultSink &sink) {
  const KmIndexes &ranges = args.ranges;
  km_verify_entries({ranges.data, ranges.count, 2, KM_INDEX_RANGE, ranges.rows, 0}, sink);
}

template <typename Item>
__global__ void __launch_bounds__(THREADS, 4)
    sum_per_thread(const KmFaultSink sink, const KmRangeSumsArgs args, const Plan plan) {
  km_begin_kernel();
  verify_ranges(args, sink);
  for (int64_t i = get_thread_index(); i < plan.item_count; i += get_grid_stride()) {
    const Item item(args, plan, km_divide(i, plan.items_per_row));
    Sums sums = {};
    item.accumulate(sums, args, 0, 1);
    item.store_result(sums, args);
  }
}

/* With `merges`, the inputs are the partial sums that the previous launch wrote. */
template <typename Item>
__global__ void __launch_bounds__(THREADS)
    sum_per_group(const KmFaultSink sink, const KmRangeSumsArgs args, const Plan plan,
                  bool merges) {
  km_begin_kernel();
  verify_ranges(args, sink);
  __shared__ Sums shared[THREADS];
  const int group_size = 1 << plan.group_bits, item_count = THREADS >> plan.group_bits;
  const int rank_stride = Item::has_adjacent_threads ? 1 : item_count;
  const int group_rank = threadIdx.x / rank_stride % group_size;
  const int slot =
      Item::has_adjacent_threads ? threadIdx.x >> plan.group_bits : threadIdx.x % item_count;
  for (int64_t base = (int64_t)blockIdx.x * item_count; base < plan.item_count;
       base += (int64_t)gridDim.x * item_count) {
    const int64_t i = km_min(base + slot, plan.item_count - 1);
    const Item item(args, plan, km_divide(i, plan.items_per_row));
    Sums sums = {};
    if (merges) {
      for (int split = group_rank; split < plan.split_count; split += group_size)
        sums.add(plan.partials[split * plan.item_count + i]);
    } else {
      item.accumulate(sums, args, blockIdx.y * group_size + group_rank, gridDim.y * group_size);
    }
    for (int half = group_size / 2; half > 0; half /= 2) {
      if (group_rank >= half && group_rank < 2 * half) shared[threadIdx.x] = sums;
      __syncthreads();
      if (group_rank < half) sums.add(shared[threadIdx.x + half * rank_stride]);
    }
    if (group_rank == 0 && i == base + slot) {
      if (gridDim.y > 1) {
        plan.partials[blockIdx.y * plan.item_count + i] = sums;
      } else {
        item.store_result(sums, args);
      }
    }
    __syncthreads();
  }
}

/* For short ranges of long rows. Adjacent threads may read anywhere in a row, so a block first
 * stages PACK_WIDTH rows in shared memory, in column-major order. */
__global__ void __launch_bounds__(1024, km_clamp_resident_blocks(1024, 2))
    sum_staged_columns(const KmFaultSink sink, const KmRangeSumsArgs args) {
  km_begin_kernel();
  verify_ranges(args, sink);
  extern __shared__ Pack<PACK_WIDTH> staged[];
  ColumnItem item(args, {}, {blockIdx.x, 0});
#pragma unroll 2
  for (int c = threadIdx.x; c < args.src.cols; c += blockDim.x) {
    Pack<PACK_WIDTH> column;
    for (int i = 0; i < PACK_WIDTH; i++) column.at[i] = item.get_source_row(args, i)[c];
    staged[c] = column;
  }
  __syncthreads();
  for (item.c = threadIdx.x; item.c < args.matrix.cols; item.c += blockDim.x) {
    const KmIndexEntry range = get_range(&args.ranges, item.c);
    Sums sums = {};
#pragma unroll 1
    for (int j = range.first; j < range.second; j++) sums.add(Pack<PACK_WIDTH>(staged[j]));
    item.store_result(sums, args);
  }
}

/* For many short rows. A warp sums one range in WARP rows of a tile, so its lanes do not
 * diverge. */
__global__ void __launch_bounds__(THREADS)
    sum_tiled_columns(const KmFaultSink sink, const KmRangeSumsArgs args, TileDimension src_width,
                      TileDimension dst_width, TileDimension height) {
  const int64_t first_row = (int64_t)blockIdx.x * height.length;
  const int rows = km_min(height.length, args.src.rows - first_row);
  Real *values = get_shared_memory(),
       *sums = values + height.length * get_odd_pitch(src_width.length);
  km_begin_kernel();
  verify_ranges(args, sink);
  fetch_tile(values, get_row(&args.src, first_row), args.src.stride, rows, src_width);
  KmIndexEntry *ranges = (KmIndexEntry *)(sums + height.length * get_odd_pitch(dst_width.length));
  for (int c = threadIdx.x; c < dst_width.length; c += THREADS)
    ranges[c] = get_range(&args.ranges, c);
  wait_for_tiles();
  visit_tile(dst_width.length, height, 0, [&](int c, int r) {
    if (r >= rows) return;
    const KmIndexEntry range = ranges[c];
    const Real *row = values + r * get_odd_pitch(src_width.length);
    double sum = 0;
#pragma unroll 1
    for (int j = range.first; j < range.second; j++) sum += row[j];
    sums[r * get_odd_pitch(dst_width.length) + c] = (Real)sum;
  });
  store_tile(get_row(&args.matrix, first_row), args.matrix.stride, sums, rows, dst_width);
}

constexpr int TILED_ROW_BYTES = 1280; /* of the source and the result together */

KmStatus launch_tiled(KmQueue *queue, const KmFaultSink &sink, const KmRangeSumsArgs &args) {
  const TileDimension src_width(args.src.cols), dst_width(args.matrix.cols);
  const int row_bytes =
      (get_odd_pitch(src_width.length) + get_odd_pitch(dst_width.length)) * sizeof(Real);
  const TileDimension height(km_max(24576 / row_bytes / WARP, 1) * WARP);
  return km_launch_kernel(queue, sum_tiled_columns, get_grid_size(args.src.rows, height.length),
                          THREADS,
                          height.length * row_bytes + dst_width.length * sizeof(KmIndexEntry), sink,
                          args, src_width, dst_width, height);
}

bool should_tile(const KmQueue *queue, const KmRangeSumsArgs &args) {
  return args.src.cols > 0 &&
         args.src.cols + args.matrix.cols <= TILED_ROW_BYTES / (int)sizeof(Real) &&
         args.src.rows >= 2 * WARP * queue->multiprocessors;
}

bool should_stage(const KmQueue *queue, const KmRangeSumsArgs &args) {
  const int64_t rows = args.src.rows, cols = args.src.cols;
  return cols >= THREADS && cols * 16 <= queue->shared_bytes / 2 && cols <= 16 * args.matrix.cols &&
         rows >= PACK_WIDTH * queue->multiprocessors && rows <= INT32_MAX;
}

KmStatus launch_staged(KmQueue *queue, const KmFaultSink &sink, const KmRangeSumsArgs &args) {
  const int64_t cols = args.src.cols;
  KM_TRY(km_check_cuda(
      cudaFuncSetAttribute(sum_staged_columns, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           queue->shared_bytes / 2),
      "reserving shared memory"));
  return km_launch_kernel(queue, sum_staged_columns, get_grid_size(args.src.rows, PACK_WIDTH),
                          cols > 3584   ? 1024
                          : cols > 1792 ? 512
                                        : THREADS,
                          cols * 16, sink, args);
}

/* `length` estimates the addends of an item, because the ranges are in GPU memory. */
template <typename Item>
KmStatus launch_sums(KmQueue *queue, const KmFaultSink &sink, const KmRangeSumsArgs &args,
                     int64_t rows, int64_t items_per_row, int64_t length) {
  Plan plan = {
      rows * items_per_row,  km_make_divisor(items_per_row), get_block_segments(&args), 0, 1,
      (Sums *)queue->scratch};
  const int64_t target_threads = 2048 * queue->multiprocessors, min_length = 4;
  const int max_group_bits = Item::has_adjacent_threads ? 8 : 5;
  while (plan.group_bits < max_group_bits && length >> plan.group_bits >= 2 * min_length &&
         (plan.item_count << plan.group_bits < target_threads ||
          (Item::has_adjacent_threads && plan.group_bits < 5))) {
    plan.group_bits++;
  }
  if (plan.group_bits == 0)
    return km_launch_kernel(queue, sum_per_thread<Item>, get_grid_size(plan.item_count), THREADS, 0,
                            sink, args, plan);
  const int64_t capacity = KM_QUEUE_SCRATCH_BYTES / sizeof(Sums) / plan.item_count;
  const int64_t useful_splits = km_min(target_threads / (plan.item_count << plan.group_bits),
                                       (length >> plan.group_bits) / (4 * min_length));
  plan.split_count = (int)km_clamp(km_min(useful_splits, capacity), 1, 1024);
  const unsigned grid = get_grid_size(plan.item_count, THREADS >> plan.group_bits);
  KM_TRY(km_launch_kernel(queue, sum_per_group<Item>, dim3(grid, plan.split_count), THREADS, 0,
                          sink, args, plan, false));
  return plan.split_count == 1 ? KM_OK
                               : km_launch_kernel(queue, sum_per_group<Item>, grid, THREADS, 0,
                                                  sink, args, plan, true);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_range_sums)(KmQueue *queue, const KmRangeSumsArgs *args) {
  const KmDense &m = args->matrix;
  const RowSegments blocks = get_block_segments(args);
  KmFaultSink sink = {};
  if (args->ranges.count > 0) KM_TRY(km_open_index_sink(queue, &sink));
  if (args->kind == KM_SUMS_COLUMN_RANGES) {
    if (should_tile(queue, *args)) return launch_tiled(queue, sink, *args);
    if (should_stage(queue, *args)) return launch_staged(queue, sink, *args);
    return launch_sums<ColumnItem>(queue, sink, *args, km_ceil_div(m.rows, PACK_WIDTH), m.cols,
                                   blocks.blocks_per_row);
  }
  const bool aligned =
      m.cols % PACK_WIDTH == 0 && rows_are_aligned(m) && rows_are_aligned(args->src);
  return (aligned ? launch_sums<RowItem<true>>
                  : launch_sums<RowItem<false>>)(queue, sink, *args, m.rows,
                                                 km_ceil_div(m.cols, PACK_WIDTH),
                                                 km_max(blocks.row_count, blocks.blocks_per_row));
}
