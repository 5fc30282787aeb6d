/* Sparse products and visits. Each output element is computed by one thread group, which adds its
 * terms in a fixed order. */
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/pack.cuh"
#include "cudamatrix/kernels/sparse/launchers.h"

namespace {

constexpr int THREADS = 256, MAX_GRID_Y = 65535, ROWS_PER_THREAD = 8;

KM_FORMULA Real get_value(const KmSparseSlices &s, unsigned k) {
  return static_cast<const Real *>(s.values)[s.permutation ? s.permutation[k] : k];
}

KM_FORMULA int64_t find_slice(const KmSparseSlices &s, int64_t k) {
  int64_t slice = 0;
  for (int64_t after = s.slice_count; after - slice > 1;) {
    const int64_t middle = (slice + after) / 2;
    (s.starts[middle] <= k ? slice : after) = middle;
  }
  return slice;
}

/* Accumulates this thread's entries in [first, end). With ALIGNED, every pack is complete. */
template <bool ALIGNED>
KM_FORMULA void accumulate_entries(Pack<PACK_WIDTH> &sum, const KmSparseProductArgs &args,
                                   unsigned first, unsigned end, int64_t col, unsigned mask) {
  const Real *b = static_cast<const Real *>(args.b.data) + col;
#pragma unroll 4
  for (unsigned k = first + threadIdx.y; k < end; k += blockDim.y) {
    const Real value = get_value(args.s, k);
    const Real *from = b + args.s.indexes[k] * args.b.stride;
    Pack<PACK_WIDTH> x;
    if constexpr (ALIGNED) {
      x = *reinterpret_cast<const Pack<PACK_WIDTH> *>(from);
    } else {
#pragma unroll
      for (int v = 0; v < PACK_WIDTH; v++) x.at[v] = mask >> v & 1 ? from[v] : 0;
    }
#pragma unroll
    for (int v = 0; v < PACK_WIDTH; v++) sum.at[v] += value * x.at[v];
  }
}

/* Accumulates this thread's windows within [first, end), and its entries before them. Returns the
 * first entry after the last window. */
template <bool ALIGNED>
KM_FORMULA unsigned accumulate_windows(Pack<PACK_WIDTH> &sum, const KmSparseProductArgs &args,
                                       const KmWindows &windows, unsigned first, unsigned end,
                                       int64_t col, unsigned mask) {
  const unsigned size = windows.size, low = (first + size - 1) / size, high = end / size;
  if (low >= high) return first;
  accumulate_entries<ALIGNED>(sum, args, first, low * size, col, mask);
  const Real *sums = static_cast<const Real *>(windows.sums.data) + col;
#pragma unroll 4
  for (unsigned w = low + threadIdx.y; w < high; w += blockDim.y) {
    const Pack<PACK_WIDTH> x =
        *reinterpret_cast<const Pack<PACK_WIDTH> *>(sums + w * windows.sums.stride);
#pragma unroll
    for (int v = 0; v < PACK_WIDTH; v++) sum.at[v] += x.at[v];
  }
  return high * size;
}

/* What a row of the output is computed from: a slice, a window, or a slice with its window sums. */
enum Pass { SLICES, WINDOWS, WINDOWED_SLICES };

/* In a block, x indexes the packs of a column block, y divides a slice's entries, and z indexes
 * rows. Concurrent blocks have the same columns, which keeps those columns of b in the cache. */
template <bool ALIGNED, Pass PASS>
__global__ void __launch_bounds__(THREADS)
    multiply_slices(const KmSparseProductArgs args, const KmWindows windows, int64_t first_col) {
  __shared__ Pack<PACK_WIDTH> partial_sums[THREADS];
  km_begin_kernel();
  const int64_t row = (int64_t)blockIdx.x * blockDim.z + threadIdx.z;
  const int64_t col = first_col + ((int64_t)blockIdx.y * blockDim.x + threadIdx.x) * PACK_WIDTH;
  const unsigned mask =
      row < args.dst.rows ? (1U << km_clamp(args.b.cols - col, 0, PACK_WIDTH)) - 1 : 0;
  Pack<PACK_WIDTH> sum = {};
  if (mask) {
    unsigned first = PASS == WINDOWS ? row * windows.size : args.s.starts[row];
    const unsigned end = PASS == WINDOWS ? first + windows.size : args.s.starts[row + 1];
    if (PASS == WINDOWS && (unsigned)args.s.starts[find_slice(args.s, first) + 1] < end)
      first = end;
    if (PASS == WINDOWED_SLICES)
      first = accumulate_windows<ALIGNED>(sum, args, windows, first, end, col, mask);
    accumulate_entries<ALIGNED>(sum, args, first, end, col, mask);
  }
  Pack<PACK_WIDTH> *own_sum =
      partial_sums + (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
    if (threadIdx.y >= half && threadIdx.y < 2 * half) *own_sum = sum;
    __syncthreads();
    if (threadIdx.y >= half) continue;
    const Pack<PACK_WIDTH> other = own_sum[half * blockDim.x];
#pragma unroll
    for (int v = 0; v < PACK_WIDTH; v++) sum.at[v] += other.at[v];
  }
  if (!mask || threadIdx.y) return;
  Real *to = static_cast<Real *>(args.dst.data) + row * args.dst.stride + col;
  const Pack<PACK_WIDTH> old = load_pack<PACK_WIDTH>(to, args.beta == 0 ? 0 : mask);
#pragma unroll
  for (int v = 0; v < PACK_WIDTH; v++)
    sum.at[v] = (Real)args.alpha * sum.at[v] + (Real)args.beta * old.at[v];
  store_pack(to, sum, mask);
}

/* For a transposed product. Each thread handles one slice and ROWS_PER_THREAD rows of both dense
 * operands. */
__global__ void __launch_bounds__(THREADS) multiply_transposed(const KmSparseProductArgs args) {
  km_begin_kernel();
  const int64_t slice = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (slice >= args.s.slice_count) return;
  const int first = args.s.starts[slice], end = args.s.starts[slice + 1];
  const int64_t row_stride = (int64_t)gridDim.y * blockDim.y * ROWS_PER_THREAD;
  for (int64_t row = ((int64_t)blockIdx.y * blockDim.y + threadIdx.y) * ROWS_PER_THREAD;
       row < args.dst.rows; row += row_stride) {
    const int rows = (int)km_min(args.dst.rows - row, ROWS_PER_THREAD);
    Real sums[ROWS_PER_THREAD] = {};
    for (int k = first; k < end; k++) {
      const Real value = get_value(args.s, k);
      const Real *from =
          static_cast<const Real *>(args.b.data) + row * args.b.stride + args.s.indexes[k];
#pragma unroll
      for (int r = 0; r < ROWS_PER_THREAD; r++)
        sums[r] += value * (r < rows ? from[r * args.b.stride] : 0);
    }
    Real *to = static_cast<Real *>(args.dst.data) + row * args.dst.stride + slice;
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++) {
      if (r >= rows) break;
      const Real old = args.beta == 0 ? 0 : to[r * args.dst.stride];
      to[r * args.dst.stride] = (Real)args.alpha * sums[r] + (Real)args.beta * old;
    }
  }
}

__global__ void __launch_bounds__(THREADS) visit_entries(const KmSparseVisitArgs args) {
  km_begin_kernel();
  const int64_t k = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  if (k >= args.s.entry_count) return;
  const int64_t slice = find_slice(args.s, k);
  Real *value = static_cast<Real *>(args.s.values) + k;
  Real *element = static_cast<Real *>(args.dense.data) + slice * args.slice_stride +
                  args.s.indexes[k] * args.index_stride;
  if (args.gathers) {
    *value = *element;
  } else {
    *element += (Real)args.alpha * *value;
  }
}

/* Divides each slice among more threads while the GPU has idle threads and each thread keeps a few
 * entries. */
dim3 choose_block_shape(const KmQueue *queue, const KmSparseProductArgs *args, Pass pass) {
  const int64_t pack_count = km_ceil_div(args->b.cols, PACK_WIDTH),
                mean_length = args->s.entry_count / args->dst.rows;
  const int64_t resident_threads = (int64_t)queue->multiprocessors * 2048;
  int64_t block_width = 1, threads_per_slice = 1;
  while (block_width < 32 && block_width < pack_count) block_width *= 2;
  /* At least one slice is long, whatever the mean length is. */
  if (pass == WINDOWED_SLICES) threads_per_slice = 4;
  while (block_width * threads_per_slice < THREADS && 4 * threads_per_slice <= mean_length &&
         (block_width * threads_per_slice < 32 ||
          args->dst.rows * pack_count * threads_per_slice < resident_threads)) {
    threads_per_slice *= 2;
  }
  return dim3(block_width, threads_per_slice,
              km_min(THREADS / (block_width * threads_per_slice), 64));
}

KmStatus launch_transposed(KmQueue *queue, const KmSparseProductArgs *args) {
  int block_width = 1;
  while (block_width < THREADS && block_width < args->s.slice_count) block_width *= 2;
  const dim3 block(block_width, THREADS / block_width);
  const int64_t row_block_count = km_ceil_div(args->dst.rows, (int64_t)block.y * ROWS_PER_THREAD);
  const dim3 grid(km_ceil_div(args->s.slice_count, block_width),
                  km_min(row_block_count, MAX_GRID_Y));
  return km_launch_kernel(queue, multiply_transposed, grid, block, 0, *args);
}

template <Pass PASS>
KmStatus launch_pass(KmQueue *queue, const KmSparseProductArgs &args, const KmWindows &windows) {
  const dim3 block = choose_block_shape(queue, &args, PASS);
  const int64_t block_cols = (int64_t)block.x * PACK_WIDTH;
  const bool is_aligned = (uintptr_t)args.b.data % sizeof(Pack<PACK_WIDTH>) == 0 &&
                          (args.b.stride | args.b.cols) % PACK_WIDTH == 0;
  for (int64_t col = 0; col < args.b.cols; col += MAX_GRID_Y * block_cols) {
    const dim3 grid(km_ceil_div(args.dst.rows, block.z),
                    km_min(km_ceil_div(args.b.cols - col, block_cols), MAX_GRID_Y));
    KM_TRY(km_launch_kernel(queue,
                            is_aligned ? multiply_slices<true, PASS> : multiply_slices<false, PASS>,
                            grid, block, 0, args, windows, col));
  }
  return KM_OK;
}

}  // namespace

KmStatus REAL_NAME(km_launch_sparse_product)(KmQueue *queue, const KmSparseProductArgs *args,
                                             const KmWindows *windows) {
  if (args->transposed) return launch_transposed(queue, args);
  if (!windows->sums.rows) return launch_pass<SLICES>(queue, *args, *windows);
  KM_TRY(launch_pass<WINDOWS>(queue, {windows->sums, args->b, args->s, 1, 0, false}, *windows));
  return launch_pass<WINDOWED_SLICES>(queue, *args, *windows);
}

KmStatus REAL_NAME(km_gpu_run_sparse_visit)(KmQueue *queue, const KmSparseVisitArgs *args) {
  return km_launch_kernel(queue, visit_entries, km_ceil_div(args->s.entry_count, THREADS), THREADS,
                          0, *args);
}
