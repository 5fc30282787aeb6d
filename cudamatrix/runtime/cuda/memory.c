/* A GPU's memory: the driver as the source of its pool's chunks. */
#include "cudamatrix/runtime/cuda/entries.h"
#include "cudamatrix/runtime/cuda/state.h"

static KmStatus allocate_chunk(int device_id, size_t bytes, void **data) {
  const KmGpu *gpu = km_gpus[device_id];
  CUcontext caller_context;
  KM_TRY(km_enter_gpu(gpu, &caller_context));
  const cudaError_t error = cudaMalloc(data, bytes);
  km_leave_gpu(gpu, caller_context);
  return km_check_cuda(error, "cudaMalloc");
}

static void free_chunk(int device_id, void *data) {
  const KmGpu *gpu = km_gpus[device_id];
  CUcontext caller_context;
  if (km_is_cuda_forked || km_enter_gpu(gpu, &caller_context) != KM_OK) return;
  /* Queued work may still use the chunk, and cudaFree does not promise to wait for it. These fail
   * only in a context that is lost, which every later call reports. */
  cudaStreamSynchronize(gpu->default_state.queue.stream);
  cudaFree(data);
  km_leave_gpu(gpu, caller_context);
}

/* The next four functions also ignore failures. In a forked child all work counts as complete. */

static void record_event(int device_id, int queue) {
  const KmGpu *gpu = km_gpus[device_id];
  KmQueueState *state = gpu->queue_states[queue];
  KM_IN_CONTEXT(gpu, km_record_queue_event(state, state->pool_event));
}

static bool query_event(int device_id, int queue, bool should_wait) {
  bool is_done = true;
  km_gpu_query_event(&(KmCuEvent){km_gpus[device_id]->queue_states[queue]->pool_event, device_id},
                     should_wait, &is_done);
  return is_done;
}

static void order_queues(int device_id, int queue, int earlier_queue) {
  const KmGpu *gpu = km_gpus[device_id];
  KM_IN_CONTEXT(gpu, km_order_stream_after_queue(gpu->queue_states[earlier_queue],
                                                 gpu->queue_states[queue]->queue.stream));
}

static void wait_for_queues(int device_id, uint64_t queues) {
  km_wait_for_queues(device_id, queues);
}

const KmChunkSource km_gpu_chunk_source = {allocate_chunk, free_chunk,   record_event,
                                           query_event,    order_queues, wait_for_queues};

/* Not inlined, so that the fast path needs no stack frame. */
[[gnu::noinline]] static KmStatus allocate_tracked(int device_id, size_t bytes, KmMemory *memory,
                                                   void **data) {
  KM_TRY(km_check_not_forked());
  KmGpu *gpu = km_gpus[device_id];
  if (!km_is_capturing()) {
    return km_pool_allocate_on_queue(gpu->pool, km_get_current_queue_state(gpu)->number, bytes,
                                     memory, data);
  }
  KM_TRY(km_check_capture_device(device_id));
  return km_allocate_for_graph(km_capture.allocations, bytes, memory, data);
}

KmStatus km_gpu_allocate(int device_id, size_t bytes, KmMemory *memory, void **data) {
  if (km_is_cuda_forked || km_private_queue_count)
    return allocate_tracked(device_id, bytes, memory, data);
  return km_pool_allocate(km_gpus[device_id]->pool, bytes, memory, data);
}

KmStatus km_gpu_get_pool(int device_id, KmPool **pool) {
  KM_TRY(km_check_not_forked());
  *pool = km_gpus[device_id]->pool;
  return KM_OK;
}

KmStatus km_gpu_query_memory(int device_id, int64_t *free_bytes, int64_t *total_bytes) {
  CUcontext caller_context;
  KM_TRY(km_enter_gpu(km_gpus[device_id], &caller_context));
  size_t available = 0, total = 0;
  const cudaError_t error = cudaMemGetInfo(&available, &total);
  km_leave_gpu(km_gpus[device_id], caller_context);
  *free_bytes = (int64_t)available;
  *total_bytes = (int64_t)total;
  return km_check_cuda(error, "querying the GPU's free memory");
}

KmStatus km_gpu_find_device(const void *data, int *device_id) {
  const KmGpu *gpu = km_gpus[*device_id];
  CUcontext caller_context;
  KM_TRY(km_enter_gpu(gpu, &caller_context));
  struct cudaPointerAttributes attributes;
  const cudaError_t error = cudaPointerGetAttributes(&attributes, data);
  km_leave_gpu(gpu, caller_context);
  KM_TRY(km_check_cuda(error, "querying the device of data"));
  if (attributes.type == cudaMemoryTypeManaged) return KM_OK;
  if (attributes.type != cudaMemoryTypeDevice) {
    return KM_FAIL(KM_ERR_DEVICE, "data (%p) is in host memory; expected GPU memory", data);
  }
  *device_id = attributes.device + 1;
  return KM_OK;
}
