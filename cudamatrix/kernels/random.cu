/* Random and sequence fills on a GPU. Each thread generates one block of the stream, which is 16
 * bytes of values. */
#include "base/divisor.h"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/slice.cuh"
#include "matrix/formulas/fill.h"

namespace {

template <KmFill FILL>
__device__ __forceinline__ Pack<PACK_WIDTH> generate_values(const KmFillArgs &args,
                                                            const KmRng &rng, int64_t block) {
  Pack<PACK_WIDTH> values;
  if constexpr (FILL == KM_FILL_SEQUENCE) {
    const double first = (double)(block * PACK_WIDTH);
    for (int i = 0; i < PACK_WIDTH; i++) values.at[i] = get_sequence_value(&args, first + i);
  } else {
    const KmPhiloxBlock bits = km_generate_philox_block(&rng, block);
    RealWord words[PACK_WIDTH];
    memcpy(words, &bits, sizeof words);
    for (int i = 0; i < PACK_WIDTH; i += 2) {
      const NormalPair pair = is_normal_fill(FILL) ? convert_to_normals(words[i], words[i + 1])
                                                   : NormalPair{convert_to_uniform(words[i]),
                                                                convert_to_uniform(words[i + 1])};
      values.at[i] = pair.first;
      values.at[i + 1] = pair.second;
    }
  }
  return values;
}

template <KmFill FILL>
__device__ __forceinline__ Pack<PACK_WIDTH> combine_with_input(const KmFillArgs &args,
                                                               const Pack<PACK_WIDTH> &x,
                                                               Pack<PACK_WIDTH> values) {
  for (int i = 0; i < PACK_WIDTH; i++) {
    if (km_fill_has_input(FILL))
      values.at[i] = combine_variate(FILL, x.at[i], values.at[i], args.scale);
  }
  return values;
}

template <KmFill FILL>
__device__ __forceinline__ void fill_last_block(const KmFillArgs &args, const KmRng &rng,
                                                int64_t block) {
  const int remaining = args.matrix.cols % PACK_WIDTH;
  Pack<PACK_WIDTH> x = {};
  for (int j = 0; j < PACK_WIDTH; j++) {
    if (km_fill_has_input(FILL) && j < remaining)
      x.at[j] = get_row(&args.src, 0)[block * PACK_WIDTH + j];
  }
  x = combine_with_input<FILL>(args, x, generate_values<FILL>(args, rng, block));
  for (int j = 0; j < PACK_WIDTH; j++) {
    if (j < remaining) get_row(&args.matrix, 0)[block * PACK_WIDTH + j] = x.at[j];
  }
}

/* For layouts in which each block of the stream maps to 16 aligned bytes. With ONE_ROW, the last
 * block may be partial. */
template <KmFill FILL, bool ONE_ROW>
__global__ void __launch_bounds__(THREADS)
    fill_aligned(const KmFillArgs args, int64_t blocks, KmDivisor blocks_per_row) {
  km_begin_kernel();
  const KmRng rng = km_get_fill_rng(&args);
  int64_t i = get_thread_index();
  Pack<PACK_WIDTH> x = {};
  for (; i < blocks; i += get_grid_stride()) {
    const KmQuotient at = ONE_ROW ? KmQuotient{0, i} : km_divide(i, blocks_per_row);
    if (km_fill_has_input(FILL))
      x = get_pack<PACK_WIDTH>(get_row(&args.src, at.quotient) + at.remainder * PACK_WIDTH);
    get_pack<PACK_WIDTH>(get_row(&args.matrix, at.quotient) + at.remainder * PACK_WIDTH) =
        combine_with_input<FILL>(args, x, generate_values<FILL>(args, rng, i));
  }
  if (ONE_ROW && i == blocks) fill_last_block<FILL>(args, rng, i);
}

/* An advance by a fixed number of elements in row-major order: the change in the column, and the
 * changes in the offsets into `matrix` and src, without and with a wrap to the next row. */
struct Advance {
  int64_t cols, matrix[2], src[2];

  Advance(const KmFillArgs &args, int64_t elements) : cols(elements % args.matrix.cols) {
    for (int wraps = 0; wraps < 2; wraps++) {
      const int64_t rows = elements / args.matrix.cols + wraps;
      matrix[wraps] = elements + rows * (args.matrix.stride - args.matrix.cols);
      src[wraps] = elements + rows * (args.src.stride - args.matrix.cols);
    }
  }
};

struct Cursor {
  int64_t col, matrix, src;

  __device__ __forceinline__ Cursor advance(const Advance &step, int64_t cols) const {
    const bool wraps = col + step.cols >= cols;
    return {col + step.cols - (wraps ? cols : 0),
            matrix + (wraps ? step.matrix[1] : step.matrix[0]),
            src + (wraps ? step.src[1] : step.src[0])};
  }
};

/* For any layout. A warp exchanges its values through shared memory, so that its stores
 * coalesce. */
template <KmFill FILL>
__global__ void __launch_bounds__(THREADS)
    fill_unaligned(const KmFillArgs args, int64_t count, KmDivisor cols, const Advance warp_step,
                   const Advance grid_step) {
  km_begin_kernel();
  const KmRng rng = km_get_fill_rng(&args);
  __shared__ Pack<PACK_WIDTH> exchanged[THREADS];
  const int lane = threadIdx.x % WARP, warp_start = threadIdx.x - lane;
  int64_t i = get_thread_index() - lane;
  const KmQuotient start = km_divide(i * PACK_WIDTH + lane, cols);
  Cursor first = {start.remainder, start.quotient * args.matrix.stride + start.remainder,
                  start.quotient * args.src.stride + start.remainder};
  for (; i * PACK_WIDTH < count;
       i += get_grid_stride(), first = first.advance(grid_step, cols.value)) {
    const int remaining = (int)km_min(count - i * PACK_WIDTH, PACK_WIDTH * WARP) - lane;
    Pack<PACK_WIDTH> x = {}, values;
    Cursor at[PACK_WIDTH] = {first};
    for (int j = 1; j < PACK_WIDTH; j++) at[j] = at[j - 1].advance(warp_step, cols.value);
    for (int j = 0; j < PACK_WIDTH; j++) {
      if (km_fill_has_input(FILL) && j * WARP < remaining)
        x.at[j] = get_row(&args.src, 0)[at[j].src];
      if (j * WARP < remaining)
        prefetch_row_ends(get_row(&args.matrix, 0) + at[j].matrix - at[j].col, at[j].col, 1,
                          cols.value);
    }
    exchanged[threadIdx.x] = generate_values<FILL>(args, rng, i + lane);
    __syncwarp();
    for (int j = 0; j < PACK_WIDTH; j++)
      values.at[j] = ((const Real *)(exchanged + warp_start))[j * WARP + lane];
    __syncwarp();
    values = combine_with_input<FILL>(args, x, values);
    for (int j = 0; j < PACK_WIDTH; j++) {
      if (j * WARP < remaining) get_row(&args.matrix, 0)[at[j].matrix] = values.at[j];
    }
  }
}

template <KmFill FILL>
KmStatus launch_fill(KmQueue *queue, const KmFillArgs &args) {
  const KmDense &m = args.matrix;
  const int64_t count = m.rows * m.cols;
  const unsigned grid = get_grid_size(count, PACK_WIDTH * THREADS, 32 * queue->multiprocessors);
  if ((m.rows == 1 || m.cols % PACK_WIDTH == 0) && rows_are_aligned(m) &&
      rows_are_aligned(args.src)) {
    return km_launch_kernel(queue,
                            m.rows == 1 ? fill_aligned<FILL, true> : fill_aligned<FILL, false>,
                            grid, THREADS, 0, args, count / PACK_WIDTH, make_slice_divisor(m.cols));
  }
  return km_launch_kernel(queue, fill_unaligned<FILL>, grid, THREADS, 0, args, count,
                          km_make_divisor(m.cols), Advance(args, WARP),
                          Advance(args, (int64_t)grid * THREADS * PACK_WIDTH));
}

__global__ void __launch_bounds__(THREADS)
    sum_weight_chunks(const KmWeightSumsArgs args, double *sums) {
  km_begin_kernel();
  __shared__ double partial[THREADS];
  const int64_t start = blockIdx.x * args.chunk_size,
                end = km_min(start + args.chunk_size, args.matrix.cols);
  double sum = 0;
#pragma unroll 8
  for (int64_t i = start + threadIdx.x; i < end; i += THREADS) {
    sum += get_weight_addend(get_row(&args.matrix, 0)[i]);
  }
  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x < 2 * half) partial[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x < half) sum += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_fill)(KmQueue *queue, const KmFillArgs *args) {
  switch (args->fill) {
    case KM_FILL_UNIFORM: return launch_fill<KM_FILL_UNIFORM>(queue, *args);
    case KM_FILL_NORMAL: return launch_fill<KM_FILL_NORMAL>(queue, *args);
    case KM_FILL_ADD_NORMAL: return launch_fill<KM_FILL_ADD_NORMAL>(queue, *args);
    case KM_FILL_BINARIZE: return launch_fill<KM_FILL_BINARIZE>(queue, *args);
    default: return launch_fill<KM_FILL_SEQUENCE>(queue, *args);
  }
}

extern "C" KmStatus REAL_NAME(km_gpu_run_weight_sums)(KmQueue *queue,
                                                      const KmWeightSumsArgs *args) {
  KM_TRY(km_queue_check_not_recording(queue, "a random draw"));
  KM_TRY(km_launch_kernel(queue, sum_weight_chunks, args->chunk_count, THREADS, 0, *args,
                          (double *)queue->scratch));
  KM_TRY(
      km_check_cuda(cudaMemcpyAsync(args->sums, queue->scratch, args->chunk_count * sizeof(double),
                                    cudaMemcpyDeviceToHost, queue->stream),
                    "reading sums of weights"));
  return km_queue_wait(queue);
}
