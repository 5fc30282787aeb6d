#include "cudamatrix/runtime/cuda/probe.h"

static __global__ void clear_counters(unsigned *counters) {
  for (unsigned i = threadIdx.x; i < KM_QUEUE_COUNTER_COUNT; i += blockDim.x) counters[i] = 0;
}

KmStatus km_clear_queue_counters(KmQueue *queue) {
  const cudaLaunchConfig_t config = {1, 256, 0, queue->stream};
  return km_check_cuda(cudaLaunchKernelEx(&config, clear_counters, queue->counters),
                       "launching a kernel");
}
