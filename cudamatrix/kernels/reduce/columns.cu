/* KM_AXIS_COLUMN. A thread block sums one column block over every gridDim.y-th row block. The last
 * of a column block's thread blocks to finish adds all their sums in a fixed order. In a narrow
 * column block, a warp covers several rows. */
#include "cudamatrix/kernels/reduce/reduce.cuh"

namespace {

constexpr int THREADS = 512;
constexpr int MAX_BLOCKS = KM_QUEUE_SCRATCH_BYTES / (THREADS * sizeof(double));

struct ColumnPlan {
  int width;  /* of a column block, in packs */
  int height; /* threads per pack of that width */
  /* Threads read this many packed rows as one row, so that odd widths get aligned packs. If it
   * exceeds 1, there is one column block. */
  int joined_rows;
  double *scratch;
  unsigned *counters;
};

/* `workspace` is a height x count matrix. Stores the sum of its rows in row 0. */
KM_FORMULA void sum_workspace_rows(double *workspace, int count, int height) {
  __syncthreads();
  while (height > 1) {
    const int remaining_rows = (height + 3) / 4;
    for (int i = threadIdx.x; i < remaining_rows * count; i += THREADS) {
      double total = workspace[i];
      for (int j = i + remaining_rows * count; j < height * count; j += remaining_rows * count)
        total += workspace[j];
      workspace[i] = total;
    }
    height = remaining_rows;
    __syncthreads();
  }
}

template <KmReduceOp Op, int V>
__global__ void __launch_bounds__(THREADS, 2)
    reduce_columns_kernel(const __grid_constant__ KmReduceArgs args, const ColumnPlan plan) {
  constexpr int SUM_COUNT = reduce_get_traits(Op).sum_count, SUMS_PER_THREAD = V * SUM_COUNT;
  constexpr bool PER_ROW_B = reduce_has_flag(Op, KM_B_PER_ROW);
  constexpr int U =
      (V == 1 ? 16 : 4) / (reduce_get_traits(Op).input_count > 1 && !PER_ROW_B ? 2 : 1);
  __shared__ double workspace[THREADS * SUMS_PER_THREAD];
  const int thread_row = threadIdx.x / plan.width, joined_rows = plan.joined_rows;
  const int64_t left = (int64_t)blockIdx.x * plan.width * V,
                c = left + threadIdx.x % plan.width * V;
  const unsigned mask =
      thread_row < plan.height ? get_pack_mask<V>(c, args.cols * joined_rows - c) : 0;
  /* The last joined row may be incomplete. Its missing elements are 0, and so add nothing. */
  const unsigned last_mask = V == 1 ? 0 : mask & get_pack_mask<V>(c, args.rows % V * args.cols - c);
  km_begin_kernel();

  const Pack<V> first_row = load_decoded_pack<V>(
      get_element_pointer(args.in[0], 0, c),
      reduce_has_rule(Op, KM_MERGE_SHIFTED) && args.rows ? mask : 0, args.dtype);
  double sums[SUMS_PER_THREAD] = {};
  const int row_spacing = plan.height * joined_rows, rows_per_pass = row_spacing * U;
  for (int64_t top = (int64_t)blockIdx.y * rows_per_pass + thread_row * joined_rows;
       top < args.rows; top += gridDim.y * rows_per_pass) {
    const int rows_left = km_min(args.rows - top, rows_per_pass);
    constexpr int B_WIDTH = PER_ROW_B ? 1 : V;
    StoredPack<V, Stored> stored_a[U][1];
    StoredPack<B_WIDTH, Stored> stored_b[U][1];
    const Stored *a_pack = get_element_pointer(args.in[0], top, c),
                 *b_pack = get_element_pointer(args.in[1], top, PER_ROW_B ? 0 : c);
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int remaining_rows = rows_left - u * row_spacing;
      const unsigned row_mask = remaining_rows >= joined_rows ? mask
                                : remaining_rows > 0          ? last_mask
                                                              : 0;
      stored_a[u][0] = load_stored_pack<V>(a_pack, row_mask);
      stored_b[u][0] =
          load_stored_pack<B_WIDTH>(b_pack, PER_ROW_B                               ? row_mask != 0
                                            : reduce_get_traits(Op).input_count > 1 ? row_mask
                                                                                    : 0);
      a_pack += row_spacing * args.in[0].stride;
      b_pack += row_spacing * args.in[1].stride;
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (u * row_spacing >= rows_left) continue;
      Pack<V> a[1];
      Pack<B_WIDTH> b[1];
      decode_packs(stored_a[u], args.dtype, a);
      decode_packs(stored_b[u], args.dtype, b);
#pragma unroll
      for (int i = 0; i < SUMS_PER_THREAD; i++) {
        const int v = i / SUM_COUNT;
        sums[i] += reduce_compute_term(Op, i % SUM_COUNT, a->at[v], b->at[PER_ROW_B ? 0 : v],
                                       reduce_compute_pivot(Op, first_row.at[v]), 0, 0);
      }
    }
  }
  if (plan.height == 1 && joined_rows == 1) {
#pragma unroll
    for (int v = 0; v < V; v++) {
      if (mask >> v & 1)
        reduce_finalize_slice(
            Op, &args, 0, c + v,
            {first_row.at[v], {sums[v * SUM_COUNT], sums[v * SUM_COUNT + SUM_COUNT - 1]}});
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < SUMS_PER_THREAD; i++) workspace[threadIdx.x * SUMS_PER_THREAD + i] = sums[i];
  const int count = plan.width * SUMS_PER_THREAD / joined_rows;
  sum_workspace_rows(workspace, count, row_spacing);

  if (gridDim.y > 1) {
    double *block_sums = plan.scratch + blockIdx.x * gridDim.y * count;
    if (threadIdx.x < count) block_sums[blockIdx.y * count + threadIdx.x] = workspace[threadIdx.x];
    if (!is_last_block(&plan.counters[blockIdx.x], gridDim.y)) return;
    const int workspace_rows = THREADS / count;
    if (threadIdx.x < workspace_rows * count) {
      double total = 0;
      /* An ordinary unrolled loop would wait for each load of its remainder. */
      constexpr int BATCH_SIZE = 12;
      const int spacing = workspace_rows * count, end = gridDim.y * count;
      for (int first = threadIdx.x; first < end; first += BATCH_SIZE * spacing) {
        double batch[BATCH_SIZE];
#pragma unroll
        for (int i = 0; i < BATCH_SIZE; i++)
          batch[i] = first + i * spacing < end ? __ldcg(&block_sums[first + i * spacing]) : 0;
#pragma unroll
        for (int i = 0; i < BATCH_SIZE; i++) total += batch[i];
      }
      workspace[threadIdx.x] = total;
    }
    sum_workspace_rows(workspace, count, workspace_rows);
  }
  const int64_t col = left + threadIdx.x;
  if (threadIdx.x >= count / SUM_COUNT || col >= args.cols) return;
  Accumulator total = {
      0, {workspace[threadIdx.x * SUM_COUNT], workspace[threadIdx.x * SUM_COUNT + SUM_COUNT - 1]}};
  if (reduce_has_rule(Op, KM_MERGE_SHIFTED) && args.rows)
    total.max_key =
        load_decoded_pack<1>(get_element_pointer(args.in[0], 0, col), 1, args.dtype).at[0];
  reduce_finalize_slice(Op, &args, 0, col, total);
}

template <KmReduceOp Op, int V>
KmStatus launch_with_pack_size(KmQueue *queue, const KmReduceArgs &args) {
  constexpr int TARGET_WIDTH = V == 1 ? 128 : 32, MIN_ROWS_PER_THREAD = V == 1 ? 16 : 4;
  const int64_t pack_count = km_ceil_div(args.cols, V);
  const int64_t resident_blocks = km_min(2 * queue->multiprocessors, MAX_BLOCKS);
  /* With few rows, a thread sums complete columns. */
  const bool is_thread_per_column =
      args.rows <= 16 || (args.rows <= 256 && pack_count >= resident_blocks * THREADS);
  int64_t count = km_ceil_div(pack_count, is_thread_per_column            ? THREADS
                                          : pack_count < 2 * TARGET_WIDTH ? pack_count
                                                                          : TARGET_WIDTH);
  int width = is_thread_per_column ? THREADS : km_ceil_div(pack_count, count);
  const auto count_row_blocks = [&](int block_width) {
    return km_max(args.rows / (2 * (THREADS / block_width) * MIN_ROWS_PER_THREAD), 1);
  };
  int64_t row_block_count =
      is_thread_per_column ? 1
                           : km_max(km_min(resident_blocks / count, count_row_blocks(width)), 1);
  /* A matrix too small to occupy the GPU gets narrow column blocks, if one thread block can sum
   * each of them. */
  constexpr int SECTOR_PACKS = 32 / (V * sizeof(Stored));
  const int64_t narrow_width =
      km_round_up(km_ceil_div(pack_count, queue->multiprocessors), SECTOR_PACKS);
  if (!is_thread_per_column && count * row_block_count < queue->multiprocessors &&
      narrow_width < width && count_row_blocks(narrow_width) == 1) {
    width = narrow_width;
    count = km_ceil_div(pack_count, width);
    row_block_count = 1;
  }
  const int height = THREADS / width;
  return km_launch_kernel(
      queue, reduce_columns_kernel<Op, V>, dim3(count, row_block_count), THREADS, 0, args,
      ColumnPlan{width, height, 1, static_cast<double *>(queue->scratch), queue->counters});
}

/* Whether the inputs are tall, narrow and packed, so that V rows can be read as one. */
template <KmReduceOp Op, int V>
bool can_join_rows(const KmReduceArgs &args) {
  bool is_packed = true;
  for (int i = 0; i < reduce_get_traits(Op).input_count; i++)
    is_packed &= args.in[i].stride == args.cols && (uintptr_t)args.in[i].data % 16 == 0;
  return reduce_has_rule(Op, KM_MERGE_SUM) && !reduce_has_flag(Op, KM_B_PER_ROW) && is_packed &&
         args.cols <= THREADS / 2 && args.rows * args.cols >= 256 * THREADS * V;
}

template <KmReduceOp Op, int V>
KmStatus launch_joined_rows(KmQueue *queue, const KmReduceArgs &args) {
  const int width = args.cols, height = THREADS / width;
  /* The last block's work grows with the block count, so a small input has fewer blocks. */
  const int64_t pass_count = km_ceil_div(args.rows, 4 * V * height);
  const int block_count = km_min(
      pass_count, km_min((pass_count > 8 * queue->multiprocessors ? 2 : 1) * queue->multiprocessors,
                         MAX_BLOCKS));
  return km_launch_kernel(
      queue, reduce_columns_kernel<Op, V>, dim3(1, block_count), THREADS, 0, args,
      ColumnPlan{width, height, V, static_cast<double *>(queue->scratch), queue->counters});
}

template <KmReduceOp Op>
KmStatus launch_reduction(KmQueue *queue, const KmReduceArgs &args) {
  /* A thread has at most 8 sums. */
  constexpr int V = reduce_get_traits(Op).sum_count > 1 ? PACK_WIDTH : STORED_WIDTH;
  const bool aligned = has_aligned_rows<Stored, V>(args.in[0].data, args.in[0].stride, args.rows);
  if (!aligned && can_join_rows<Op, V>(args)) return launch_joined_rows<Op, V>(queue, args);
  /* With a few long rows, a thread has too few loads in flight unless it loads a pack from each. */
  const bool has_few_long_rows =
      args.rows <= 16 && args.cols >= V * THREADS * queue->multiprocessors;
  return aligned || has_few_long_rows ? launch_with_pack_size<Op, V>(queue, args)
                                      : launch_with_pack_size<Op, 1>(queue, args);
}

}  // namespace

KmStatus STORED_NAME(km_launch_column_reduction)(KmQueue *queue, const KmReduceArgs *args) {
  RETURN_LAUNCH_FOR_OP(KM_AXIS_COLUMN);
}
