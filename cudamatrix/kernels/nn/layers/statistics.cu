/* The statistics of each utterance, and the element-wise stage of the group norm. In a block of
 * THREADS threads, threadIdx.x selects a pack of columns, and threadIdx.y every blockDim.y-th row.
 */
#include "cudamatrix/kernels/nn/layers/activation.cuh"
#include "cudamatrix/kernels/nn/layers/row_blocks.cuh"
#include "matrix/formulas/norm.h"

namespace {

constexpr int TILE_ROWS = 8;

/* Each thread sums its rows in Real, about the first of them. */
template <int V>
__global__ __launch_bounds__(THREADS, 4) void compute_slice_moments(
    const __grid_constant__ KmSliceMomentsArgs args, const RowBlocks blocks) {
  __shared__ KmPowerSums thread_sums[V][THREADS];
  km_begin_kernel();
  const KmDense &src = args.src;
  /* The last rows are the most likely to be in the cache, and the first are needed next. */
  const RowBlock block = blocks.get_block(args.segments, gridDim.x - 1 - blockIdx.x);
  if (block.rows <= 0) return;
  const int64_t c = (block.col_block * blockDim.x + threadIdx.x) * V;
  const int64_t top = block.segment.start + block.first_row, r = top + threadIdx.y;
  const int64_t step = blockDim.y * src.stride;
  const int row_count = c < src.cols ? count_thread_rows(block.rows) : 0;
  Tile<1, V> block_origin, origin;
  block_origin.load(src.data, src.dtype, top * src.stride + c, 0, c < src.cols);
  origin.load(src.data, src.dtype, r * src.stride + c, 0, row_count);
  Real first[V] = {}, second[V] = {};
  for (int row = 0; row < row_count; row += TILE_ROWS) {
    Tile<TILE_ROWS, V> x;
    x.load(src.data, src.dtype, r * src.stride + row * step + c, step, row_count - row);
    x.decode(src.dtype);
    if (row == 0) origin.decode(src.dtype);
    EACH_ELEMENT(i, v, TILE_ROWS, V) {
      const Real deviation = x.at[i][v] - origin.at[0][v];
      if (i < row_count - row) first[v] += deviation, second[v] += deviation * deviation;
    }
  }
  block_origin.decode(src.dtype);
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll
  for (int v = 0; v < V; v++) {
    KmPowerSums sums = {};
    if (second[v] > REAL_MAX) {
      km_add_large_values(&sums, &src, r, c + v, row_count, blockDim.y, block_origin.at[0][v]);
    } else if (row_count > 0) {
      km_add_power_sums(&sums, first[v], second[v], row_count,
                        (double)origin.at[0][v] - block_origin.at[0][v]);
    }
    thread_sums[v][thread] = sums;
  }
  __syncthreads();
#pragma unroll
  for (int v = 0; v < V; v++) {
    if (threadIdx.y != v || c >= src.cols) continue;
    KmPowerSums sums = {};
    for (int i = threadIdx.x; i < THREADS; i += blockDim.x)
      sums.first += thread_sums[v][i].first, sums.second += thread_sums[v][i].second;
    *km_get_slice_moments(&args.moments, block.utterance * src.cols + c + v, block.row_block) =
        km_make_moments(sums, block.rows, block_origin.at[0][v]);
  }
}

/* blockDim.x threads merge one group of one utterance. It is 1 if there are few terms. */
__global__ __launch_bounds__(MAX_SUM_THREADS) void merge_moments(
    const __grid_constant__ KmMergeMomentsArgs args) {
  km_begin_kernel();
  const int64_t first_row = ((int64_t)blockIdx.x * blockDim.y + threadIdx.y) * args.group_cols;
  const int64_t utterance = first_row / args.cols;
  if (utterance >= args.segments.count) return;
  const int64_t length = km_get_segment(&args.segments, utterance).length;
  const int64_t slice_count = km_ceil_div(length, args.slice_rows);
  BlockSummer<double> summer;
  const auto average_terms = [&](bool is_variance, double mean) {
    double sum[1] = {};
    int64_t row = first_row, slice = threadIdx.x;
    for (int64_t i = threadIdx.x; i < slice_count * args.group_cols;
         i += blockDim.x, slice += blockDim.x) {
      if (slice >= slice_count) row += slice / slice_count, slice %= slice_count;
      sum[0] += km_get_moments_term(&args, length, row, slice, is_variance, mean);
    }
    if (blockDim.x > 1) summer.sum(sum);
    return length ? sum[0] / (double)(length * args.group_cols) : 0;
  };
  const double mean = average_terms(false, 0), variance = average_terms(true, mean);
  for (int64_t i = threadIdx.x; i < args.group_cols; i += blockDim.x)
    km_store_column_statistics(&args, utterance, first_row % args.cols + i, mean, variance);
}

template <int V>
__global__ __launch_bounds__(THREADS, KM_BITS == 32 ? 4 : 1) void scale_segments(
    const __grid_constant__ KmScaleSegmentsArgs args, const RowBlocks blocks) {
  constexpr int N = KM_BITS == 32 ? 4 : 1;
  km_begin_kernel();
  const KmDense &src = args.src, &dst = args.dst;
  const RowBlock block = blocks.get_block(args.segments);
  const int64_t c = (block.col_block * blockDim.x + threadIdx.x) * V;
  const int row_count = count_thread_rows(block.rows);
  if (c >= src.cols || row_count <= 0) return;
  Tile<3, V> scaling;
  scaling.load(args.scaling.data, REAL_DTYPE, block.utterance * args.scaling.stride + c, src.cols,
               3);
  int64_t r = block.segment.start + block.first_row + threadIdx.y;
  Tile<N, V> next;
  next.load(src.data, src.dtype, r * src.stride + c, blockDim.y * src.stride, row_count);
#pragma unroll 1
  for (int remaining = row_count; remaining > 0; remaining -= N, r += N * blockDim.y) {
    Tile<N, V> x = next;
    next.load(src.data, src.dtype, (r + N * blockDim.y) * src.stride + c, blockDim.y * src.stride,
              remaining - N);
    x.decode(src.dtype);
    EACH_ELEMENT(i, v, N, V) {
      x.at[i][v] = (x.at[i][v] - scaling.at[0][v]) * scaling.at[1][v] + scaling.at[2][v];
    }
    activate_tile(x, args.activation);
    x.store(dst.data, dst.dtype, r * dst.stride + c, blockDim.y * dst.stride, remaining);
  }
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_slice_moments)(KmQueue *queue,
                                                        const KmSliceMomentsArgs *args) {
  const bool is_aligned = has_aligned_quads(args->src);
  const int64_t pack_count = args->src.cols / (is_aligned ? QUAD_WIDTH : 1);
  const dim3 block = get_block_shape(pack_count);
  const RowBlocks blocks(args->segments, args->slice_rows, km_ceil_div(pack_count, block.x));
  return blocks.launch(queue,
                       is_aligned ? compute_slice_moments<QUAD_WIDTH> : compute_slice_moments<1>,
                       block, 0, *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_merge_moments)(KmQueue *queue,
                                                        const KmMergeMomentsArgs *args) {
  const int64_t term_count = args->group_cols * km_max(args->moments.cols / 2, 1);
  const int thread_count =
      term_count <= 16 ? 1 : (int)km_min(km_round_up(term_count, WARP), MAX_SUM_THREADS);
  const dim3 block(thread_count, thread_count <= WARP ? 4 * WARP / thread_count : 1);
  const int64_t group_count = args->segments.count * (args->cols / args->group_cols);
  return km_launch_kernel(queue, merge_moments, (unsigned)km_ceil_div(group_count, block.y), block,
                          0, *args);
}

extern "C" KmStatus REAL_NAME(km_gpu_run_scale_segments)(KmQueue *queue,
                                                         const KmScaleSegmentsArgs *args) {
  const bool is_aligned = have_aligned_quads(args->dst, args->src);
  const int64_t pack_count = args->src.cols / (is_aligned ? QUAD_WIDTH : 1);
  const dim3 block = get_block_shape(pack_count);
  const bool is_large = args->src.rows * pack_count >= 128 * THREADS * queue->multiprocessors;
  const RowBlocks blocks(args->segments, (is_large ? 16 : 4) * block.y,
                         km_ceil_div(pack_count, block.x));
  return blocks.launch(queue, is_aligned ? scale_segments<QUAD_WIDTH> : scale_segments<1>, block, 0,
                       *args);
}
