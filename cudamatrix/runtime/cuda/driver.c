/* Loading the driver, querying GPUs, and sharing the process with other users of CUDA. */
#include <stdatomic.h>
#include <unistd.h>

#include "cudamatrix/runtime/cuda/state.h"

/* The runtime API cannot restore a context that it did not create, or the absence of one. */
static struct {
  typeof(cuCtxGetCurrent) *get_context;
  typeof(cuCtxSetCurrent) *set_context;
  typeof(cuDevicePrimaryCtxRetain) *retain_context;
  typeof(cuDevicePrimaryCtxRelease) *release_context;
  typeof(cuDeviceGet) *get_device;
  typeof(cuStreamGetCtx) *get_stream_context;
  cudaError_t error;
  int version, count;
  bool is_final; /* loading succeeded, or found no driver or no GPU */
} driver;

static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool is_driver_in_use;
bool km_is_cuda_forked;

static void mark_child(void) {
  km_is_cuda_forked = is_driver_in_use;
  pthread_mutex_init(&driver_lock, nullptr); /* its holder does not exist in the child */
}

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(nullptr, nullptr, mark_child);
}

KmStatus km_check_cuda(cudaError_t error, const char *action) {
  if (error == cudaSuccess) return KM_OK;
  cudaGetLastError(); /* otherwise a later check would report it again */
  return KM_FAIL(error == cudaErrorMemoryAllocation ? KM_ERR_MEMORY : KM_ERR_DEVICE, "%s: %s",
                 action, cudaGetErrorString(error));
}

/* The runtime's codes are the driver's, with more added. */
static KmStatus check_driver(CUresult result, const char *action) {
  return km_check_cuda((cudaError_t)result, action);
}

static void load_entry_point(const char *name, void *function) {
  if (driver.error != cudaSuccess) return;
  driver.error =
      cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableDefault, nullptr);
}

static void load_driver(void) {
  is_driver_in_use = true;
  cudaDriverGetVersion(&driver.version);
  driver.error = cudaGetDeviceCount(&driver.count);
  load_entry_point("cuCtxGetCurrent", &driver.get_context);
  load_entry_point("cuCtxSetCurrent", &driver.set_context);
  load_entry_point("cuDevicePrimaryCtxRetain", &driver.retain_context);
  load_entry_point("cuDevicePrimaryCtxRelease", &driver.release_context);
  load_entry_point("cuDeviceGet", &driver.get_device);
  load_entry_point("cuStreamGetCtx", &driver.get_stream_context);
  is_driver_in_use = driver.version != 0 && driver.error != cudaErrorNoDevice;
  driver.is_final = driver.error == cudaSuccess || !is_driver_in_use;
}

static KmStatus read_gpu_count(int *count) {
  if (driver.error == cudaSuccess) {
    *count = (int)km_min(driver.count, KM_MAX_GPUS);
    return KM_OK;
  }
  if (driver.error == cudaErrorNoDevice) return KM_FAIL(KM_OK, "NVIDIA's driver reports none");
  if (driver.version == 0 || driver.error == cudaErrorStubLibrary) {
    const bool is_present = access("/dev/nvidiactl", F_OK) == 0;
    return KM_FAIL(is_present ? KM_ERR_DEVICE : KM_OK, "NVIDIA's driver (libcuda.so.1) is missing");
  }
  return KM_FAIL(KM_ERR_DEVICE, "%s (the driver is for CUDA %d.%d, and kmat for %d.%d)",
                 cudaGetErrorString(driver.error), driver.version / 1000,
                 driver.version % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

KmStatus km_count_gpus(int *count) {
  *count = 0;
  KM_TRY(km_check_not_forked());
  pthread_mutex_lock(&driver_lock);
  if (!driver.is_final) load_driver();
  const KmStatus status = read_gpu_count(count);
  pthread_mutex_unlock(&driver_lock);
  return status;
}

int km_get_current_cuda_device(void) {
  int device;
  return cudaGetDevice(&device) == cudaSuccess ? device + 1 : 1;
}

KmStatus km_gpu_describe(int device_id, KmDeviceInfo *info) {
  const char *action = "querying the GPU's properties";
  struct cudaDeviceProp gpu;
  int mode, kilohertz;
  KM_TRY(km_check_cuda(cudaGetDeviceProperties(&gpu, device_id - 1), action));
  KM_TRY(
      km_check_cuda(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, device_id - 1), action));
  KM_TRY(km_check_cuda(
      cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, device_id - 1), action));
  *info = (KmDeviceInfo){.capability = 10 * gpu.major + gpu.minor,
                         .multiprocessors = gpu.multiProcessorCount,
                         .exclusive = mode == cudaComputeModeExclusiveProcess,
                         .memory_bytes = (int64_t)gpu.totalGlobalMem,
                         .cache_bytes = gpu.l2CacheSize,
                         .bandwidth = 2e3 * kilohertz * gpu.memoryBusWidth / 8};
  snprintf(info->name, sizeof info->name, "%s", gpu.name);
  return KM_OK;
}

KmStatus km_open_context(int device_id, CUcontext *context, CUcontext *previous) {
  CUdevice device;
  KM_TRY(check_driver(driver.get_context(previous), "reading CUDA's context"));
  KM_TRY(check_driver(driver.get_device(&device, device_id - 1), "getting its device handle"));
  return check_driver(driver.retain_context(context, device), "retaining its primary context");
}

void km_close_context(int device_id, CUcontext previous) {
  CUdevice device;
  driver.set_context(previous);
  if (driver.get_device(&device, device_id - 1) == CUDA_SUCCESS) driver.release_context(device);
}

KmStatus km_check_stream(const KmGpu *gpu, cudaStream_t stream) {
  CUcontext context;
  KM_TRY(
      check_driver(driver.get_stream_context(stream, &context), "querying the stream's context"));
  if (context == gpu->context) return KM_OK;
  return KM_FAIL(KM_ERR_DEVICE,
                 "stream (%p) is in another context; expected the primary context of GPU %d",
                 (void *)stream, gpu->default_state.queue.device_id - 1);
}

KmStatus km_enter_context(const KmGpu *gpu, CUcontext *caller_context) {
  KM_TRY(km_check_not_forked());
  KM_TRY(check_driver(driver.get_context(caller_context), "reading CUDA's context"));
  if (*caller_context == gpu->context) return KM_OK;
  /* The runtime API treats a thread with no context as being on device 0. Keeping the context saves
   * two switches in each later call. */
  if (!*caller_context && gpu->default_state.queue.device_id == 1) *caller_context = gpu->context;
  return check_driver(driver.set_context(gpu->context), "entering the GPU's context");
}

void km_leave_context(const KmGpu *gpu, CUcontext caller_context) {
  if (caller_context != gpu->context) driver.set_context(caller_context);
}
