#include "cudamatrix/runtime/library_memory.h"

#include "cudamatrix/runtime/gpu.h"

/* More than any library allocates when it starts. */
constexpr int MIN_FREE_BYTES = 256 << 20;

static bool is_gpu_full(void) {
  size_t available, total;
  return cudaMemGetInfo(&available, &total) == cudaSuccess && available < MIN_FREE_BYTES;
}

bool km_release_idle_memory(const KmQueue *queue) {
  KmPool *pool;
  if (!is_gpu_full() || km_gpu_get_pool(queue->device_id, &pool) != KM_OK) return false;
  const int64_t reserved = km_pool_get_stats(pool).reserved_bytes;
  km_pool_free_idle_memory(pool);
  return km_pool_get_stats(pool).reserved_bytes < reserved;
}

KmStatus km_get_library_failure_status(bool is_out_of_memory) {
  if (!is_out_of_memory && !is_gpu_full()) return KM_ERR_DEVICE;
  km_add_error_context("out of memory");
  return KM_ERR_MEMORY;
}
