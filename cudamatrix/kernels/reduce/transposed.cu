/* Reductions whose input b is stored transposed. Tiles of a and b are staged in shared memory,
 * where a thread sums along one row. The last block to finish adds the blocks' sums in a fixed
 * order. */
#include "cudamatrix/kernels/reduce/reduce.cuh"
#include "cudamatrix/kernels/tile.cuh"

namespace {

constexpr int THREADS = 256, TILE_SIDE = KM_BITS == 32 ? 64 : 48, MAX_TILE_COLS = 1024;
constexpr int MAX_BLOCKS = KM_QUEUE_SCRATCH_BYTES / (THREADS * sizeof(double));

/* For KM_AXIS_ROW, split_count blocks divide the tile_count tiles of each row block. For
 * KM_AXIS_ALL, the grid divides all tile_count tiles. */
struct TilePlan {
  TileDimension height;
  int width;
  KmDivisor tiles_per_row, split_count;
  int64_t tile_count;
  bool is_symmetric; /* a and b are one square matrix, so opposite tiles have equal sums */
  double *scratch;
  unsigned *counters;
  KmResultBuffer *result_buffer;
  uint64_t sequence_number;
};

KM_INLINE int get_b_tile_offset(int height, int width) {
  return km_round_up(height * get_odd_pitch(width), PACK_WIDTH);
}

template <KmReduceOp Op>
KM_FORMULA void add_tile(Accumulator &total, const KmReduceArgs &args, const TilePlan &plan,
                         KmQuotient tile) {
  if (plan.is_symmetric && tile.remainder > tile.quotient) return;
  const int64_t top = tile.quotient * plan.height.length, left = tile.remainder * plan.width;
  const TileDimension rows(km_min(plan.height.length, args.rows - top)),
      cols(km_min(plan.width, args.cols - left));
  Real *a = get_shared_memory(), *b = a + get_b_tile_offset(plan.height.length, plan.width);
  fetch_tile(a, get_element_pointer(args.in[0], top, left), args.in[0].stride, rows.length, cols);
  fetch_tile(b, get_element_pointer(args.in[1], left, top), args.in[1].stride, cols.length, rows);
  wait_for_tiles();
  const int thread_col = plan.height.quotient(threadIdx.x),
            threads_per_row = plan.height.quotient(THREADS);
  const int r = threadIdx.x - thread_col * plan.height.length;
  double sums[2] = {};
#pragma unroll 4
  for (int c = r < rows.length && thread_col < threads_per_row ? thread_col : cols.length;
       c < cols.length; c += threads_per_row) {
    const Real x = a[r * get_odd_pitch(cols.length) + c], y = b[c * get_odd_pitch(rows.length) + r];
#pragma unroll
    for (int i = 0; i < reduce_get_traits(Op).sum_count; i++)
      sums[i] += reduce_compute_term(Op, i, x, y, 1, 0, 0);
  }
  for (int i = 0; i < 2; i++)
    total.sums[i] += plan.is_symmetric && tile.remainder < tile.quotient ? 2 * sums[i] : sums[i];
  __syncthreads();
}

template <KmReduceOp Op>
__global__ void __launch_bounds__(THREADS)
    reduce_all_kernel(const __grid_constant__ KmReduceArgs args,
                      const __grid_constant__ TilePlan plan) {
  __shared__ GroupWorkspace workspace;
  Accumulator total = reduce_make_empty(Op);
  km_begin_kernel();
  for (int64_t i = blockIdx.x; i < plan.tile_count; i += gridDim.x) {
    add_tile<Op>(total, args, plan, km_divide(i, plan.tiles_per_row));
  }
  reduce_group_sums<Op>(total, THREADS, workspace);
  if (threadIdx.x < 2)
    plan.scratch[2 * blockIdx.x + threadIdx.x] = threadIdx.x ? total.sums[1] : total.sums[0];
  if (!is_last_block(plan.counters, gridDim.x)) return;
  total = reduce_make_empty(Op);
  for (unsigned split = threadIdx.x; split < gridDim.x; split += THREADS) {
    for (int i = 0; i < 2; i++) total.sums[i] += __ldcg(&plan.scratch[2 * split + i]);
  }
  reduce_group_sums<Op>(total, THREADS, workspace);
  if (threadIdx.x == 0)
    km_write_result(plan.result_buffer, plan.sequence_number, total.sums[0], total.sums[1]);
}

/* Returns to each of the first `height` threads the total of the threads that sum its row. */
KM_FORMULA double sum_row_threads(double sum, TileDimension height) {
  double *workspace = reinterpret_cast<double *>(get_shared_memory());
  workspace[threadIdx.x] = sum;
  __syncthreads();
  for (int i = threadIdx.x + height.length; threadIdx.x < height.length && i < THREADS;
       i += height.length)
    sum += workspace[i];
  __syncthreads();
  return sum;
}

template <KmReduceOp Op>
__global__ void __launch_bounds__(THREADS)
    reduce_rows_kernel(const __grid_constant__ KmReduceArgs args,
                       const __grid_constant__ TilePlan plan) {
  const auto [row_block, split] = km_divide(blockIdx.x, plan.split_count);
  const int height = plan.height.length, split_count = plan.split_count.value;
  Accumulator total = reduce_make_empty(Op);
  km_begin_kernel();
  for (int64_t i = split; i < plan.tile_count; i += split_count)
    add_tile<Op>(total, args, plan, {row_block, i});
  total.sums[0] = sum_row_threads(total.sums[0], plan.height);
  if (split_count > 1) {
    double *sums = plan.scratch + row_block * split_count * height, sum = 0;
    if (threadIdx.x < height) sums[split * height + threadIdx.x] = total.sums[0];
    if (!is_last_block(&plan.counters[row_block], split_count)) return;
    const int stride = plan.height.quotient(THREADS) * height;
    for (int i = threadIdx.x; threadIdx.x < stride && i < split_count * height; i += stride)
      sum += __ldcg(&sums[i]);
    total.sums[0] = sum_row_threads(sum, plan.height);
  }
  const int64_t r = row_block * height + threadIdx.x;
  if (threadIdx.x < height && r < args.rows) reduce_finalize_slice(Op, &args, r, 0, total);
}

using Kernel = void (*)(KmReduceArgs, TilePlan);

/* Only the combinations that the table allows are instantiated. */
template <KmReduceOp Op>
Kernel select_kernel(KmAxis axis) {
  if constexpr (reduce_has_flag(Op, KM_B_MAY_TRANSPOSE)) {
    if (axis == KM_AXIS_ALL) return reduce_all_kernel<Op>;
    if constexpr ((reduce_get_traits(Op).axes & KM_AXIS_ROW) != 0) return reduce_rows_kernel<Op>;
  }
  return nullptr;
}

Kernel select_kernel(const KmReduceArgs &args) {
  switch (args.op) {
#define X(name, ...) \
  case KM_REDUCE_##name: return select_kernel<KM_REDUCE_##name>(args.axis);
    KM_REDUCTIONS(X)
#undef X
  }
  return nullptr;
}

}  // namespace

KmStatus REAL_NAME(km_launch_transposed_reduction)(KmQueue *queue, const KmReduceArgs *args) {
  int height = km_min(args->rows, TILE_SIDE), width = km_min(args->cols, TILE_SIDE);
  if (args->rows < TILE_SIDE) {
    width = km_min(args->cols, km_min(TILE_SIDE * TILE_SIDE / height, MAX_TILE_COLS) / 16 * 16);
  } else {
    height = km_min(args->rows, km_min(TILE_SIDE * TILE_SIDE / width, THREADS) / 16 * 16);
  }
  const size_t bytes =
      km_max((get_b_tile_offset(height, width) + width * get_odd_pitch(height)) * sizeof(Real),
             THREADS * sizeof(double));
  const int64_t row_block_count = km_ceil_div(args->rows, height),
                tiles_per_row = km_ceil_div(args->cols, width);
  const int64_t resident_blocks = km_min(6 * queue->multiprocessors, MAX_BLOCKS / 2);
  const bool is_axis_all = args->axis == KM_AXIS_ALL;
  const int64_t split_count = km_clamp(2 * resident_blocks / row_block_count, 1, tiles_per_row);
  const bool is_symmetric = is_axis_all && args->rows == args->cols &&
                            args->in[0].data == args->in[1].data &&
                            args->in[0].stride == args->in[1].stride;
  const TilePlan plan = {TileDimension(height),
                         width,
                         km_make_divisor(tiles_per_row),
                         km_make_divisor(split_count),
                         is_axis_all ? row_block_count * tiles_per_row : tiles_per_row,
                         is_symmetric,
                         static_cast<double *>(queue->scratch),
                         queue->counters,
                         queue->result_buffer,
                         queue->sequence_number};
  const int64_t grid_size =
      is_axis_all ? km_min(plan.tile_count, 2 * resident_blocks) : row_block_count * split_count;
  return km_launch_kernel(queue, select_kernel(*args), grid_size, THREADS, bytes, *args, plan);
}
