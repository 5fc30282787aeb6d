#ifndef KM_CUDAMATRIX_RUNTIME_CUDA_PROBE_H
#define KM_CUDAMATRIX_RUNTIME_CUDA_PROBE_H

#include "cudamatrix/runtime/queue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Zeroes a new queue's counters with a kernel, which verifies that this build supports its GPU. */
KmStatus km_clear_queue_counters(KmQueue *queue);

#ifdef __cplusplus
}
#endif
#endif
