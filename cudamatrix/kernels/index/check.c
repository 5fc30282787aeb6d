/* Validation of indexes in GPU memory. A kernel verifies every list, and the thread receives a
 * fault when it next waits. The hints cached at an upload only let the host reject a list
 * earlier. */
#include "cudamatrix/kernels/index/check.h"

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/index/launchers.h"
#include "matrix/core/allocation.h"
#include "matrix/core/index_hints.h"
#include "matrix/core/index_validation.h"

/* The values are those of km_verify_entries. */
static KmStatus format_index_fault(const int64_t values[KM_FAULT_VALUE_COUNT]) {
  const KmIndexes list = {.kind = (KmIndexKind)values[0], .rows = values[1], .cols = values[2]};
  return km_reject_entry(&list, values[3], (KmIndexEntry){(int32_t)values[4], (int32_t)values[5]});
}

KmStatus km_open_index_sink(const KmQueue *queue, KmFaultSink *sink) {
  return km_open_fault_sink(queue, format_index_fault, sink);
}

/* Downloads indexes that their hints describe as invalid, and fails for the first that is. */
static KmStatus check_on_host(KmQueue *queue, const KmDense *array, const KmIndexes *list) {
  KmDense copy;
  KM_TRY(km_allocate_dense(&copy, 1, array->cols, KM_I32, KM_HOST));
  KmIndexes copied = *list;
  copied.data = copy.data;
  KmStatus status =
      km_check_cuda(cudaMemcpyAsync(copy.data, array->data, array->cols * sizeof(int32_t),
                                    cudaMemcpyDeviceToHost, queue->stream),
                    "downloading indexes");
  if (status == KM_OK) status = km_queue_wait(queue);
  if (status == KM_OK) status = km_check_host_entries(&copied);
  km_free_dense(&copy);
  return status;
}

/* Returns the array's hints, or null if a kernel has found them stale or a graph is being recorded,
 * because a replay may read other values. */
static const KmIndexBounds *get_current_hints(const KmQueue *queue, const KmDense *array) {
  KmDeviceFlags *flags = km_get_device_flags(queue);
  if (flags->stale_hint_data == array->data) {
    km_invalidate_index_bounds(array);
    flags->stale_hint_data = nullptr;
  }
  return queue->recording ? nullptr : km_get_index_hints(array);
}

KmStatus km_gpu_run_index_check(KmQueue *queue, const KmIndexCheckArgs *args) {
  const KmDense *array = args->array;
  const KmIndexBounds *hints = get_current_hints(queue, array);
  if (hints && args->distinct) *args->distinct = hints->distinct;
  if (hints && array->memory.role == KM_OWNER && !km_are_hints_valid_for(hints, args->list)) {
    KM_TRY(check_on_host(queue, array, args->list));
    km_invalidate_index_bounds(array); /* the values are valid, so the hints are stale */
    return KM_OK;
  }
  return args->kernel_verifies ? KM_OK : km_launch_index_check(queue, args->list);
}
