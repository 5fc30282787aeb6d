/* Attention for a few queries, in one launch that also appends to the caches. It is bound by
 * latency and by reading the keys and values, so their rows are split among blocks, and a block
 * finds and prefetches its first tiles while the preceding kernel runs. */
#include "cudamatrix/kernels/nn/attention/merge.cuh"
#include "cudamatrix/kernels/nn/attention/tile_readers.cuh"
#include "cudamatrix/runtime/kernel_choice.h"

namespace {

constexpr int MAX_CLUSTER_SIZE = 8, MAX_SPLITS = 64, MAX_SHARED_BYTES = 47 << 10;

/* The elements of the segments' arrays for one utterance. They are read past the L1 cache, so they
 * can be read before km_begin_kernel, as a guess. */
struct SegmentWords {
  int query_start, query_count, key_start, key_count, cached_count;

  static __device__ int load_word(const KmDense &array, unsigned index, int64_t default_value) {
    return array.data ? ((const volatile int *)array.data)[index] : (int)default_value;
  }
  __device__ SegmentWords(const KmAttentionArgs &args, unsigned index)
      : query_start(load_word(args.segments.starts, index, 0)),
        query_count(load_word(args.segments.lengths, index, args.segments.max_length)),
        key_start(load_word(args.key_segments.starts, index, 0)),
        key_count(load_word(args.key_segments.lengths, index, args.key_segments.max_length)),
        cached_count(load_word(args.cache_segments.lengths, index, 0)) {}
  __device__ bool equals(const SegmentWords &other) const {
    return query_start == other.query_start && query_count == other.query_count &&
           key_start == other.key_start && key_count == other.key_count &&
           cached_count == other.cached_count;
  }
  __device__ KmUtterance get_utterance(const KmAttentionArgs &args, unsigned index) const {
    return km_make_utterance(&args, index,
                             km_clamp_segment(&args.segments, query_start, query_count),
                             km_clamp_segment(&args.key_segments, key_start, key_count),
                             km_clamp(cached_count, 0, args.cache_segments.max_length));
  }
};

DEVICE void prefetch_rows(const KeyRows &rows, int row_count, int row_bytes) {
#pragma unroll 1
  for (int row = threadIdx.x % 32 / 2; row < row_count; row += 16) {
#pragma unroll 1
    for (int byte = threadIdx.x % 2 * 64; byte < row_bytes; byte += 128)
      prefetch_cache_line(rows.get_address(row, byte));
  }
}

/* One warp copies the task's head of the new keys or values to the cache. */
DEVICE void append_rows(const FewQueriesPlan &plan, const Task &task, const KmDense &cache,
                        const KmDense &m, int size) {
  const KmUtterance &utterance = task.utterance;
  const KeyRows src = task.get_rows(plan, m, utterance.key_start, size),
                dst = task.get_rows(plan, cache, utterance.cache_start + utterance.cached_count,
                                    size);
  const int row_bytes = size * plan.element_bytes, lanes = plan.col_count / 8;
#pragma unroll 1
  for (int row = threadIdx.x % 32 * 8 >> plan.col_shift;
       row < utterance.key_count - utterance.cached_count; row += 256 >> plan.col_shift) {
#pragma unroll 1
    for (int i = threadIdx.x & (lanes - 1); i * (plan.is_aligned ? 16 : 2) < row_bytes;
         i += lanes) {
      if (plan.is_aligned) {
        ((uint4 *)dst.get_address(row, 0))[i] = ((const uint4 *)src.get_address(row, 0))[i];
      } else {
        ((uint16_t *)dst.get_address(row, 0))[i] = ((const uint16_t *)src.get_address(row, 0))[i];
      }
    }
  }
}

template <typename Reader>
__global__ void __launch_bounds__(THREADS, Reader::MIN_BLOCKS)
    few_queries_kernel(const __grid_constant__ KmAttentionArgs args,
                       const __grid_constant__ FewQueriesPlan plan) {
  extern __shared__ __align__(16) float shared[];
  __shared__ uint64_t barrier;
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  const int block_floats = plan.task_rows * get_partial_size(plan), warp = threadIdx.x / 32;
  Task task(args, plan);
  SegmentWords guess(args, task.utterance_index);
  const SplitCollector collector(plan, task, &barrier, shared + WARPS * block_floats);
  while (true) {
    task.set_utterance(args, plan, guess.get_utterance(args, task.utterance_index));
    Reader reader(args, plan, task);
    int index = task.get_first_tile();
    Tile tile = task.get_tile(args, plan, index);
    if (plan.prefetches && index < task.tile_count) {
      prefetch_rows(tile.keys, tile.key_count, args.head_size * plan.element_bytes);
      prefetch_rows(tile.values, tile.key_count, args.value_size * plan.element_bytes);
    }
    km_begin_kernel();
    const SegmentWords actual(args, task.utterance_index);
    if (index < task.tile_count) {
      reader.load_queries(args);
#pragma unroll 1
      while (true) {
        reader.attend(args, plan, tile);
        index += task.active_splits * WARPS;
        if (index >= task.tile_count) break;
        tile = task.get_tile(args, plan, index);
      }
    }
    reader.store_partials(plan, shared + warp * block_floats, task.row_count);
    if (actual.equals(guess)) break;
    guess = actual;
    __syncwarp();
  }
  if (task.split >= task.active_splits) return;
  if (task.utterance.key_count > args.max_key_count) {
    if (threadIdx.x == 0)
      km_report_fault(plan.sink, {task.utterance_index, args.segments.count,
                                  task.utterance.key_count, args.max_key_count});
    return;
  }
  __syncthreads();
  /* The last warps have no part in merging a single row. */
  if (warp >= WARPS - 2 && km_has_cache(&args) && task.first_row == 0 && task.split == 0) {
    const bool is_key = warp % 2;
    append_rows(plan, task, is_key ? args.key_cache : args.value_cache, is_key ? args.k : args.v,
                is_key ? args.head_size : args.value_size);
  }
  merge_and_store(args, plan, task, collector, shared, Reader::get_dtype(args));
}

bool are_inputs_aligned(const KmAttentionArgs *args) {
  return km_has_aligned_heads(&args->q, args->head_size) &&
         km_has_aligned_heads(&args->k, args->head_size) &&
         km_has_aligned_heads(&args->key_cache, args->head_size) &&
         km_has_aligned_heads(&args->v, args->value_size) &&
         km_has_aligned_heads(&args->value_cache, args->value_size);
}

/* Splits the keys until the blocks fill the GPU, or until each warp has one tile. */
void plan_splits(FewQueriesPlan *plan, const KmQueue *queue, const KmAttentionArgs *args,
                 int64_t task_count) {
  const int64_t block_bytes = (int64_t)sizeof(float) * plan->task_rows * get_partial_size(*plan);
  const int64_t step_count = km_ceil_div(km_get_window_size(args), WARPS * plan->tile_keys.value);
  int64_t split_count =
      km_clamp(km_min(step_count, 2 * queue->multiprocessors / task_count), 1, MAX_SPLITS);

  /* A merge through global memory takes as long as several steps, but clusters cannot fill every
   * multiprocessor. */
  const int64_t cluster_size =
      km_min(km_min(split_count, MAX_CLUSTER_SIZE), 13 * queue->multiprocessors / (8 * task_count));
  plan->uses_cluster = km_supports_early_launch(queue) && !km_forces_portable_kernels &&
                       cluster_size > 1 && step_count <= 4 * cluster_size &&
                       (WARPS + cluster_size) * block_bytes <= MAX_SHARED_BYTES;
  if (task_count > KM_QUEUE_COUNTER_COUNT ||
      task_count * split_count * block_bytes > KM_QUEUE_SCRATCH_BYTES)
    split_count = 1;
  plan->split_count = (int)(plan->uses_cluster ? cluster_size : split_count);
}

template <typename Reader>
KmStatus launch_reader(KmQueue *queue, const KmAttentionArgs *args, FewQueriesPlan plan,
                       int min_col_count) {
  const int64_t row_count = args->segments.max_length * args->group_size,
                head_count = args->segments.count * args->key_head_count;
  while (1 << plan.col_shift < km_max(min_col_count, km_max(args->head_size, args->value_size)))
    plan.col_shift++;
  plan.col_count = 1 << plan.col_shift;
  plan.tile_keys = km_make_divisor(Reader::get_tile_keys(plan.col_count));
  plan.task_rows = (int)km_min(row_count, Reader::MAX_ROWS);
  KM_TRY(km_check_block_count(head_count * row_count));
  plan.row_group_count = (int)km_ceil_div(row_count, plan.task_rows);
  plan_splits(&plan, queue, args, head_count * plan.row_group_count);

  const auto kernel = few_queries_kernel<Reader>;
  const unsigned grid = head_count * plan.row_group_count * plan.split_count;
  const size_t shared_bytes = sizeof(float) * plan.task_rows * get_partial_size(plan) *
                              (WARPS + (plan.uses_cluster ? plan.split_count : 0));
  if (!plan.uses_cluster)
    return km_launch_kernel(queue, kernel, grid, THREADS, shared_bytes, *args, plan);
  cudaLaunchAttribute attributes[2] = {{.id = cudaLaunchAttributeProgrammaticStreamSerialization},
                                       {.id = cudaLaunchAttributeClusterDimension}};
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].val.clusterDim = {(unsigned)plan.split_count, 1, 1};
  const cudaLaunchConfig_t config = {grid, THREADS, shared_bytes, queue->stream, attributes, 2};
  KmStatus status;
  do {
    status = km_check_cuda(cudaLaunchKernelEx(&config, kernel, *args, plan), "launching a kernel");
  } while (status == KM_ERR_MEMORY && km_release_idle_memory(queue));
  return status;
}

template <KmFlashFormat FORMAT>
KmStatus launch_mma_reader(KmQueue *queue, const KmAttentionArgs *args,
                           const FewQueriesPlan &plan) {
  switch (km_get_padded_head_size(args)) {
    case 64: return launch_reader<MmaReader<FORMAT, 64>>(queue, args, plan, 64);
    case 128: return launch_reader<MmaReader<FORMAT, 128>>(queue, args, plan, 128);
    default: return launch_reader<MmaReader<FORMAT, 256>>(queue, args, plan, 256);
  }
}

}  // namespace

KmStatus km_launch_few_queries(KmQueue *queue, const KmAttentionArgs *args) {
  FewQueriesPlan plan = {.element_bytes = (int)km_dtype_size(args->q.dtype),
                         .group_size = km_make_divisor(args->group_size),
                         .is_aligned = are_inputs_aligned(args),
                         .prefetches = km_supports_early_launch(queue),
                         .partials = (float *)queue->scratch,
                         .counters = queue->counters};
  if (km_has_cache(args)) KM_TRY(km_open_cache_sink(queue, &plan.sink));
  const KmFlashFormat format = km_select_flash_format(queue, args->q.dtype);
  if (plan.is_aligned && format == KM_FLASH_F16)
    return launch_mma_reader<KM_FLASH_F16>(queue, args, plan);
  if (plan.is_aligned && format == KM_FLASH_BF16)
    return launch_mma_reader<KM_FLASH_BF16>(queue, args, plan);
  if (!plan.is_aligned || args->q.dtype != KM_F32)
    return launch_reader<FloatReader<false, 1>>(queue, args, plan, 8);
  /* Rows share a block once single rows would fill the GPU, or would read many keys repeatedly. */
  const int64_t row_count = args->segments.max_length * args->group_size;
  const double step_count = (double)args->segments.count * args->key_head_count *
                            (double)row_count * (double)km_ceil_div(km_get_window_size(args), 256);
  return row_count > 1 && step_count > 2 * queue->multiprocessors
             ? launch_reader<FloatReader<true, 4>>(queue, args, plan, 8)
             : launch_reader<FloatReader<true, 1>>(queue, args, plan, 8);
}
