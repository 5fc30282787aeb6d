#ifndef KM_CUDAMATRIX_RUNTIME_DEFAULT_DEVICE_H
#define KM_CUDAMATRIX_RUNTIME_DEFAULT_DEVICE_H

#include "base/error.h"

/* The device_id of every thread; -1 until one is selected, or once any thread has had its own. */
extern int km_default_device;
/* The slow path of km_cu_get_default_device. */
[[gnu::cold]] KmStatus km_resolve_default_device(int *device_id);

/* The device for this thread's new Cu objects. The first call selects and starts it. */
static inline KmStatus km_cu_get_default_device(int *device_id) {
  const int selected = __atomic_load_n(&km_default_device, __ATOMIC_ACQUIRE);
  if (selected < 0) return km_resolve_default_device(device_id);
  *device_id = selected;
  return KM_OK;
}

/* The device of external memory, for a Cu view of it: the host if the CPU is selected, and
 * otherwise the GPU that contains `data`, which this starts. */
KmStatus km_cu_find_device(const void *data, int *device_id);

/* Starts the GPU with this number, without selecting it. */
KmStatus km_cu_start_gpu(long number, int *device_id);

/* Fails unless CUDA shows a GPU with this number. */
KmStatus km_check_gpu_number(long number);

#endif
