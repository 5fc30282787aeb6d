/* Page-locked host memory. It is the process's own memory, registered with the driver, so that a
 * forked child has a private copy as of any other matrix. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cudamatrix/runtime/cuda/state.h"
#include "cudamatrix/runtime/pool/host_pool.h"

constexpr int HUGE_PAGE_BYTES = 2 << 20;

/* The registration applies to all GPUs, so any started GPU is suitable. */
static const KmGpu *find_started_gpu(void) {
  int device_id = 1;
  while (!km_gpus[device_id]) device_id++;
  return km_gpus[device_id];
}

static KmStatus pin_memory(void *data, size_t bytes) {
  const KmGpu *gpu = find_started_gpu();
  CUcontext caller_context;
  KM_TRY(km_enter_gpu(gpu, &caller_context));
  const cudaError_t error = cudaHostRegister(data, bytes, cudaHostRegisterPortable);
  km_leave_gpu(gpu, caller_context);
  return km_check_cuda(error, "pinning host memory");
}

static KmStatus allocate_chunk(int device_id, size_t bytes, void **data) {
  (void)device_id;
  /* Allocates complete pages, so that no other allocation is pinned. */
  const int64_t page_bytes = bytes < HUGE_PAGE_BYTES ? sysconf(_SC_PAGESIZE) : HUGE_PAGE_BYTES;
  const int64_t size = km_round_up((int64_t)bytes, page_bytes);
  *data = aligned_alloc(page_bytes, size);
  if (!*data) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
  if (page_bytes == HUGE_PAGE_BYTES) madvise(*data, size, MADV_HUGEPAGE);
  const KmStatus status = pin_memory(*data, size);
  if (status != KM_OK) free(*data);
  return status;
}

atomic_bool km_has_asynchronous_copies;

static void free_chunk(int device_id, void *data) {
  (void)device_id;
  const KmGpu *gpu = find_started_gpu();
  CUcontext caller_context;
  if (!km_is_cuda_forked && km_enter_gpu(gpu, &caller_context) == KM_OK) {
    if (km_has_asynchronous_copies) km_wait_for_all_queues();
    cudaHostUnregister(data);
    km_leave_gpu(gpu, caller_context);
  }
  free(data);
}

/* The pool only tracks the blocks. It does not cache, because idle pinned memory cannot be paged
 * out. */
static KmPool *_Atomic pinned_pool;

KmStatus km_pinned_allocate(int device_id, size_t bytes, KmMemory *memory, void **data) {
  static const KmChunkSource source = {allocate_chunk, free_chunk};
  (void)device_id;
  KM_TRY(km_ensure_host_pool(&pinned_pool, &source, false));
  return km_pool_allocate(pinned_pool, bytes, memory, data);
}

bool km_is_pinned(KmMemory memory) { return km_pool_owns(pinned_pool, memory); }
