/* Top-k on a GPU. A thread, a warp or a block processes a row, according to its length and k. A few
 * long rows are first divided into segments, whose top k elements form a second pass's rows. */
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/slice.cuh"
#include "matrix/formulas/sort_key.h"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

/* Row i of the result comes from segment i % segment_count of row i / segment_count. */
struct SelectionPass {
  KmTopKArgs args;
  KmDivisor segment_count;
  const int32_t *columns; /* if set, the original column index of each element of a packed src */
};

struct Segment {
  const Real *data;
  int64_t row, start;
  unsigned count;

  __device__ __forceinline__ Segment(const SelectionPass &pass, int64_t i) {
    const KmQuotient index = km_divide(i, pass.segment_count);
    row = index.quotient;
    start = km_divide(index.remainder * pass.args.src.cols, pass.segment_count).quotient;
    count =
        km_divide((index.remainder + 1) * pass.args.src.cols, pass.segment_count).quotient - start;
    data = get_row(&pass.args.src, row) + start;
  }

  __device__ __forceinline__ SortKey load_key(unsigned c) const {
    return c < count ? encode_sort_key(data[c]) : SORT_KEY_NONE;
  }

  /* Stores element c of the segment at (i, j) of the result. */
  __device__ __forceinline__ void store_result(const SelectionPass &pass, int64_t i, int j,
                                               unsigned c) const {
    const KmTopKArgs &args = pass.args;
    get_row(&args.values, i)[j] = data[c];
    if (!args.ids) return;
    args.ids[i * args.values.cols + j] =
        pass.columns ? pass.columns[row * args.src.cols + start + c] : start + c;
  }
};

/* Short rows. A block stages its rows in shared memory, and each thread keeps one row's top K keys
 * in registers. The results are staged in shared memory too. */
constexpr int SHORT_THREADS = 64, MAX_SHORT_COLS = 512 / sizeof(Real), MAX_SHORT_K = 16;

template <int K>
__global__ void __launch_bounds__(SHORT_THREADS) select_by_thread(const KmTopKArgs args) {
  km_begin_kernel();
  extern __shared__ Real tile[];
  const int cols = args.src.cols, k = args.values.cols, pitch = cols | 1;
  uint8_t *selected_ids = (uint8_t *)(tile + SHORT_THREADS * pitch);
  const int64_t top = (int64_t)blockIdx.x * SHORT_THREADS;
  const int rows = km_min(SHORT_THREADS, args.src.rows - top);
  /* The quotient is exact for these small operands. */
  const auto compute_quotient = [](int n, float inverse) { return (int)((n + 0.5f) * inverse); };
  const float inverse_cols = 1.0f / cols, inverse_k = 1.0f / k;
  for (int first = threadIdx.x; first < rows * cols; first += 8 * SHORT_THREADS) {
    Real elements[8];
    int tile_offsets[8];
    for (int u = 0; u < 8; u++) {
      const int i = min(first + u * SHORT_THREADS, rows * cols - 1),
                r = compute_quotient(i, inverse_cols);
      elements[u] = get_row(&args.src, top + r)[i - r * cols];
      tile_offsets[u] = i + r * (pitch - cols);
    }
    for (int u = 0; u < 8; u++) {
      if (first + u * SHORT_THREADS < rows * cols) tile[tile_offsets[u]] = elements[u];
    }
  }
  __syncthreads();
  if (threadIdx.x < rows) {
    SortKey top_keys[K];
    int ids[K] = {};
    for (int j = 0; j < K; j++) top_keys[j] = SORT_KEY_NONE;
    for (int c = 0; c < cols; c++) {
      const SortKey key = encode_sort_key(tile[threadIdx.x * pitch + c]);
#pragma unroll
      for (int j = K - 1; j >= 0; j--) {
        const int previous = max(j - 1, 0);
        const bool shifts = j > 0 && key > top_keys[previous];
        if (key > top_keys[j])
          ids[j] = shifts ? ids[previous] : c, top_keys[j] = shifts ? top_keys[previous] : key;
      }
    }
#pragma unroll
    for (int j = 0; j < K; j++) {
      if (j < k) selected_ids[threadIdx.x * k + j] = ids[j];
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < rows * k; i += SHORT_THREADS) {
    const int r = compute_quotient(i, inverse_k);
    get_row(&args.values, top + r)[i - r * k] = tile[r * pitch + selected_ids[i]];
    if (args.ids) args.ids[top * k + i] = selected_ids[i];
  }
}

/* k <= WARP. Lane j has the j-th largest key so far, and a key above the k-th is inserted. */
constexpr int BATCH_SIZE = 32 / sizeof(Real), WARP_THREADS = 128;

/* The k-th largest of the lanes' keys. */
__device__ __forceinline__ SortKey find_kth_in_warp(SortKey key, int k) {
  const int lane = threadIdx.x % WARP;
  for (int size = 2; size <= WARP; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const SortKey other = __shfl_xor_sync(ALL_LANES, key, distance);
      key = ((lane & distance) == 0) == ((lane & size) == 0) ? max(key, other) : min(key, other);
    }
  }
  return __shfl_sync(ALL_LANES, key, k - 1);
}

__global__ void __launch_bounds__(WARP_THREADS) select_by_warp(const SelectionPass pass) {
  km_begin_kernel();
  const int lane = threadIdx.x % WARP, k = pass.args.values.cols;
  const int64_t i = ((int64_t)blockIdx.x * WARP_THREADS + threadIdx.x) / WARP;
  if (i >= pass.args.values.rows) return;
  const Segment segment(pass, i);
  Real next[BATCH_SIZE];
  const auto load_batch = [&](unsigned first) {
    for (int u = 0; u < BATCH_SIZE; u++)
      next[u] = segment.data[min(first + u * WARP + lane, segment.count - 1)];
  };
  load_batch(0);
  SortKey lane_key = SORT_KEY_NONE, max_key = SORT_KEY_NONE;
  unsigned id = 0;
  for (int u = 0; u < BATCH_SIZE; u++) {
    if (u * WARP + lane < segment.count) max_key = max(max_key, encode_sort_key(next[u]));
  }
  SortKey threshold = find_kth_in_warp(max_key, k) - 1; /* only larger keys can be selected */
  for (unsigned first = 0; first < segment.count; first += BATCH_SIZE * WARP) {
    SortKey keys[BATCH_SIZE];
    for (int u = 0; u < BATCH_SIZE; u++) keys[u] = encode_sort_key(next[u]);
    if (first + BATCH_SIZE * WARP < segment.count) load_batch(first + BATCH_SIZE * WARP);
#pragma unroll
    for (int u = 0; u < BATCH_SIZE; u++) {
      const unsigned base = first + u * WARP;
      unsigned lanes = __ballot_sync(ALL_LANES, keys[u] > threshold && base + lane < segment.count);
      if (!lanes) continue;
      for (; lanes; lanes &= lanes - 1) {
        const int source_lane = __ffs(lanes) - 1;
        const SortKey key = __shfl_sync(ALL_LANES, keys[u], source_lane),
                      previous = __shfl_up_sync(ALL_LANES, lane_key, 1);
        const unsigned previous_id = __shfl_up_sync(ALL_LANES, id, 1);
        const bool shifts = lane > 0 && key > previous;
        if (key > lane_key)
          id = shifts ? previous_id : base + source_lane, lane_key = shifts ? previous : key;
      }
      threshold = max(threshold, __shfl_sync(ALL_LANES, lane_key, k - 1));
    }
  }
  if (lane < k) segment.store_result(pass, i, lane, id);
}

/* Any k. The k-th largest of the maxima of group_count groups of columns is a threshold. The
 * elements that reach it are collected in shared memory. Whenever that is nearly full, its largest
 * k raise the threshold. */
constexpr int STRIDE = 4 * THREADS;

/* A block has 64 KiB of shared memory on sm_75, which the longest list fits only without padding.
 */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma pack(push, 4)
#endif
struct Candidate {
  SortKey key;
  unsigned id;
};
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma pack(pop)
#endif

size_t get_candidate_bytes(const KmQueue *queue) {
  return queue->capability < 80 ? sizeof(SortKey) + sizeof(unsigned) : sizeof(Candidate);
}

/* A descending bitonic sort, with a barrier before and after. The list's capacity is at least
 * `count` rounded up to a power of two. */
__device__ void sort_in_block(Candidate *list, int count) {
  const int total = 1 << (32 - __clz(count - 1));
  for (int i = count + threadIdx.x; i < total; i += THREADS) list[i] = {SORT_KEY_NONE, 0};
  __syncthreads();
  for (int size = 2; size <= total; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      for (int pair = threadIdx.x; pair < total / 2; pair += THREADS) {
        const int low = 2 * pair - (pair & (distance - 1));
        const Candidate a = list[low], b = list[low + distance];
        const bool b_precedes_a = b.key > a.key || (b.key == a.key && b.id < a.id);
        if (b_precedes_a == ((low & size) == 0)) list[low] = b, list[low + distance] = a;
      }
      /* At distances up to WARP, a warp accesses only its own entries. */
      if ((distance == 1 ? size : distance) > WARP) {
        __syncthreads();
      } else {
        __syncwarp();
      }
    }
  }
  __syncthreads();
}

__global__ void __launch_bounds__(THREADS)
    select_by_block(const SelectionPass pass, int group_count, int capacity) {
  km_begin_kernel();
  extern __shared__ Candidate list[];
  __shared__ int count;
  const int k = pass.args.values.cols;
  const Segment segment(pass, blockIdx.x);
  if (threadIdx.x == 0) count = 0;
  SortKey threshold = SORT_KEY_NAN;
  if (segment.count > group_count) {
    for (int group = threadIdx.x; group < group_count; group += THREADS) {
      SortKey max_key = SORT_KEY_NONE;
#pragma unroll 8
      for (unsigned c = group; c < segment.count; c += group_count)
        max_key = max(max_key, encode_sort_key(segment.data[c]));
      list[group] = {max_key, 0};
    }
    sort_in_block(list, group_count);
    threshold = list[k - 1].key;
  }
  __syncthreads();
  for (unsigned first = 0; first < segment.count; first += STRIDE) {
    SortKey keys[STRIDE / THREADS];
    for (int u = 0; u < STRIDE / THREADS; u++)
      keys[u] = segment.load_key(first + u * THREADS + threadIdx.x);
    int list_index = 0;
    for (int u = 0; u < STRIDE / THREADS; u++) {
      if (keys[u] >= threshold)
        list[list_index = atomicAdd(&count, 1)] = {keys[u], first + u * THREADS + threadIdx.x};
    }
    if (!__syncthreads_or(list_index >= capacity - STRIDE)) continue;
    sort_in_block(list, count);
    threshold = list[k - 1].key + 1; /* later columns lose ties */
    if (threadIdx.x == 0) count = k;
    __syncthreads();
  }
  sort_in_block(list, count);
  for (int j = threadIdx.x; j < k; j += THREADS)
    segment.store_result(pass, blockIdx.x, j, list[j].id);
}

int round_up_to_power_of_two(int n) { return 1 << (32 - __builtin_clz(n - 1)); }

KmStatus launch_pass(KmQueue *queue, const SelectionPass &pass) {
  const int64_t rows = pass.args.values.rows;
  const int k = pass.args.values.cols;
  if (k <= WARP)
    return km_launch_kernel(queue, select_by_warp,
                            get_grid_size(rows, WARP_THREADS / WARP, INT32_MAX), WARP_THREADS, 0,
                            pass);
  const int capacity = round_up_to_power_of_two(k + k / 2 + STRIDE),
            group_count = km_max(THREADS, round_up_to_power_of_two(k + k / 2));
  const size_t bytes = capacity * get_candidate_bytes(queue);
  if (bytes > 32 << 10) {
    KM_TRY(km_check_cuda(
        cudaFuncSetAttribute(select_by_block, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "reserving shared memory"));
  }
  return km_launch_kernel(queue, select_by_block, rows, THREADS, bytes, pass, group_count,
                          capacity);
}

KmStatus select_rows(KmQueue *queue, const KmTopKArgs &args, const int32_t *columns) {
  const int64_t rows = args.src.rows, k = args.values.cols;
  const int64_t resident_groups = (k <= WARP ? 48 : 4) * queue->multiprocessors,
                min_segment_length = km_max(16 * k, k <= WARP ? 1024 : 4096);
  const int64_t segment_count = km_min(resident_groups / rows, args.src.cols / min_segment_length);
  if (segment_count < 3) return launch_pass(queue, {args, km_make_divisor(1), columns});
  /* The top k values of each segment, then their column indexes. */
  KmDense storage;
  KM_TRY(
      km_allocate_dense(&storage, 2 * rows * segment_count, k, args.src.dtype, queue->device_id));
  int32_t *ids = (int32_t *)get_row(&storage, rows * segment_count);
  KmStatus status = launch_pass(
      queue, {{km_make_strided_view(&storage, rows * segment_count, k, k), args.src, ids},
              km_make_divisor(segment_count),
              columns});
  if (status == KM_OK)
    status = select_rows(
        queue,
        {args.values, km_make_strided_view(&storage, rows, segment_count * k, segment_count * k),
         args.ids},
        ids);
  km_free_dense(&storage);
  return status;
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_top_k)(KmQueue *queue, const KmTopKArgs *args) {
  const int64_t rows = args->src.rows, cols = args->src.cols, k = args->values.cols;
  if (cols > MAX_SHORT_COLS || k > MAX_SHORT_K || rows < 32 * queue->multiprocessors)
    return select_rows(queue, *args, nullptr);
  const auto kernel = k <= 4    ? select_by_thread<4>
                      : k <= 8  ? select_by_thread<8>
                      : k <= 12 ? select_by_thread<12>
                                : select_by_thread<MAX_SHORT_K>;
  return km_launch_kernel(queue, kernel, get_grid_size(rows, SHORT_THREADS, INT32_MAX),
                          SHORT_THREADS, SHORT_THREADS * ((cols | 1) * sizeof(Real) + k), *args);
}
