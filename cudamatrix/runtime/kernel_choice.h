/* The choice between the kernels for Hopper and those for every GPU. */
#ifndef KM_CUDAMATRIX_RUNTIME_KERNEL_CHOICE_H
#define KM_CUDAMATRIX_RUNTIME_KERNEL_CHOICE_H

#include "cudamatrix/runtime/queue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether KMAT_GPU_KERNELS was "portable" when the last GPU started. */
extern bool km_forces_portable_kernels;

static inline bool km_uses_hopper_kernels(const KmQueue *queue) {
  return queue->capability == 90 && !__atomic_load_n(&km_forces_portable_kernels, __ATOMIC_RELAXED);
}

#ifdef __cplusplus
}
#endif
#endif
