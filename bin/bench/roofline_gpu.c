#include <cuda_runtime_api.h>
#include <math.h>

#include "bin/bench/roofline.h"
#include "bin/bench/timing.h"

constexpr int MEMORY_BYTES = 1 << 30;
constexpr int BUS_BYTES = 1 << 28;

/* A cudaMemcpy, or a cudaMemset if `from` is null. */
typedef struct Copy {
  void *to;
  const void *from;
  size_t bytes;
  bool failed;
} Copy;

static void run_copy(void *context) {
  Copy *copy = context;
  const cudaError_t queued = copy->from
                                 ? cudaMemcpy(copy->to, copy->from, copy->bytes, cudaMemcpyDefault)
                                 : cudaMemset(copy->to, 1, copy->bytes);
  copy->failed |= queued != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}

static double time_copy(Copy copy) {
  const double seconds = time_call(LIMIT_BATCH_SECONDS, run_copy, &copy);
  return copy.failed ? NAN : seconds;
}

static void *allocate_device_memory(size_t bytes) {
  void *data;
  const bool is_allocated =
      cudaSetDevice(km_device_current()) == cudaSuccess && cudaMalloc(&data, bytes) == cudaSuccess;
  return is_allocated ? data : nullptr;
}

double measure_gpu_memory_rate(void) {
  char *data = allocate_device_memory(MEMORY_BYTES);
  if (!data) return NAN;
  const double fill = time_copy((Copy){data, nullptr, MEMORY_BYTES});
  const double copy = time_copy((Copy){data, data + MEMORY_BYTES / 2, MEMORY_BYTES / 2});
  cudaFree(data);
  return MEMORY_BYTES / fmin(fill, copy);
}

double measure_gpu_bus_rate(void) {
  void *device = allocate_device_memory(BUS_BYTES), *host;
  double seconds = NAN;
  if (device && cudaMallocHost(&host, BUS_BYTES) == cudaSuccess) {
    const double down = time_copy((Copy){host, device, BUS_BYTES});
    seconds = fmin(down, time_copy((Copy){device, host, BUS_BYTES}));
    cudaFreeHost(host);
  }
  cudaFree(device);
  return BUS_BYTES / seconds;
}
