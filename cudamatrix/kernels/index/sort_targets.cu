/* Groups the sources of a scatter by target, with CUB's stable radix sort. */
#include "cudamatrix/kernels/cub.cuh"
#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/index/launchers.h"

extern "C" {
#include "matrix/core/allocation.h"
}

namespace {

/* Row targets are sorted by index, which has fewer bits than their offset. */
__global__ void __launch_bounds__(THREADS)
    initialize_keys(const KmIndexes targets, int64_t stride, uint64_t no_target_key, uint64_t *keys,
                    uint32_t *sources) {
  km_begin_kernel();
  for (int64_t i = get_thread_index(); i < targets.count; i += get_grid_stride()) {
    const int64_t key = km_get_entry_offset(&targets, i, stride);
    keys[i] = key < 0 ? no_target_key : key;
    sources[i] = (uint32_t)i;
  }
}

}  // namespace

KmStatus km_sort_targets(KmQueue *queue, const KmIndexes *targets, int64_t row_stride,
                         KmSortedTargets *sorted, KmDense *storage) {
  const char *action = "sorting the targets of a scatter";
  if (targets->count > INT32_MAX) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "the source count is %" PRId64 "; expected at most 2^31 - 1 on a GPU",
                   targets->count);
  }
  const int count = (int)targets->count;
  sorted->key_stride = targets->kind == KM_INDEX_ROW ? row_stride : 1;
  const int64_t stride = targets->kind == KM_INDEX_ROW ? 1 : row_stride;
  sorted->no_target_key = targets->rows * stride;
  const int key_bits = 64 - __builtin_clzll(sorted->no_target_key);

  cub::DoubleBuffer<uint64_t> keys;
  cub::DoubleBuffer<uint32_t> sources;
  size_t bytes = 0;
  KM_TRY(km_check_cuda(cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, sources, count, 0,
                                                       key_bits, queue->stream),
                       action));
  const int64_t capacity = km_round_up(count, 64);
  KM_TRY(km_allocate_dense(storage, 1, 3 * capacity + km_ceil_div(bytes, 8), KM_F64,
                           queue->device_id));
  uint64_t *words = (uint64_t *)storage->data;
  keys = {words, words + capacity};
  sources = {(uint32_t *)(words + 2 * capacity), (uint32_t *)(words + 2 * capacity) + capacity};
  KM_TRY(km_launch_kernel(queue, initialize_keys, get_grid_size(count), THREADS, 0, *targets,
                          stride, sorted->no_target_key, keys.Current(), sources.Current()));
  KM_TRY(km_check_cuda(cub::DeviceRadixSort::SortPairs(words + 3 * capacity, bytes, keys, sources,
                                                       count, 0, key_bits, queue->stream),
                       action));
  sorted->keys = keys.Current();
  sorted->sources = sources.Current();
  return KM_OK;
}
