/* Starting a GPU. */
#include <stdlib.h>
#include <string.h>

#include "cudamatrix/runtime/cuda/state.h"
#include "cudamatrix/runtime/kernel_choice.h"

KmGpu *_Atomic km_gpus[KM_MAX_GPUS + 1];
bool km_forces_portable_kernels;

static KmStatus read_properties(KmQueue *queue) {
  struct cudaDeviceProp gpu;
  KM_TRY(km_check_cuda(cudaGetDeviceProperties(&gpu, queue->device_id - 1),
                       "querying its properties"));
  queue->multiprocessors = gpu.multiProcessorCount;
  queue->capability = 10 * gpu.major + gpu.minor;
  queue->shared_bytes = (int)gpu.sharedMemPerBlockOptin;
  return KM_OK;
}

/* Reads an environment variable that has one of two values. Unset or empty means the first. */
static KmStatus read_setting(const char *name, const char *first, const char *second,
                             bool *is_second) {
  const char *setting = getenv(name);
  *is_second = setting && strcmp(setting, second) == 0;
  if (*is_second || !setting || !*setting || strcmp(setting, first) == 0) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is \"%s\"; expected %s or %s", name, setting, first, second);
}

static KmStatus open_pool(KmGpu *gpu, bool is_caching) {
  gpu->pool = km_create_pool(&km_gpu_chunk_source, gpu->default_state.queue.device_id);
  if (!gpu->pool) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for its pool");
  km_pool_set_caching(gpu->pool, is_caching);
  return KM_OK;
}

/* Needs the GPU's context to be current. */
static KmStatus create_resources(KmGpu *gpu, bool is_caching) {
  KmStatus status = read_properties(&gpu->default_state.queue);
  if (status == KM_OK) status = km_create_queue_resources(&gpu->default_state);
  if (status == KM_OK) status = open_pool(gpu, is_caching);
  if (status != KM_OK) km_destroy_queue_resources(&gpu->default_state);
  return status;
}

static KmStatus start_gpu(KmGpu *gpu, int device_id) {
  gpu->default_state.queue.device_id = device_id;
  gpu->queue_states[0] = &gpu->default_state;
  gpu->open_queues = 1;
  bool is_pool_off, is_portable;
  KM_TRY(read_setting("KMAT_POOL", "on", "off", &is_pool_off));
  KM_TRY(read_setting("KMAT_GPU_KERNELS", "auto", "portable", &is_portable));
  __atomic_store_n(&km_forces_portable_kernels, is_portable, __ATOMIC_RELAXED);
  CUcontext previous;
  KM_TRY(km_open_context(device_id, &gpu->context, &previous));
  const KmStatus status = KM_IN_CONTEXT(gpu, create_resources(gpu, !is_pool_off));
  if (status != KM_OK) km_close_context(device_id, previous);
  return status;
}

KmStatus km_gpu_start(int device_id) {
  if (km_gpus[device_id]) return KM_OK;
  KmGpu *gpu = calloc(1, sizeof *gpu);
  const KmStatus status = gpu ? start_gpu(gpu, device_id)
                              : KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for its state");
  if (status != KM_OK) {
    free(gpu);
    km_add_error_context("GPU %d cannot be started", device_id - 1);
    return status;
  }
  km_gpus[device_id] = gpu;
  km_profile_set_wait_function(km_wait_for_current_queues);
  return KM_OK;
}
