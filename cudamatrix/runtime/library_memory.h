/* The driver allocates device memory to load a kernel or to start a library. That fails on a full
 * GPU, even if the pool has much idle memory. These functions need the queue's GPU to be current.
 */
#ifndef KM_CUDAMATRIX_RUNTIME_LIBRARY_MEMORY_H
#define KM_CUDAMATRIX_RUNTIME_LIBRARY_MEMORY_H

#include "cudamatrix/runtime/queue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* If the GPU is full, returns the pool's idle memory to the driver. Returns whether there was any.
 */
bool km_release_idle_memory(const KmQueue *queue);

/* The status for a library's failure. Libraries report a full GPU with many different codes. */
KmStatus km_get_library_failure_status(bool is_out_of_memory);

#ifdef __cplusplus
}
#endif
#endif
