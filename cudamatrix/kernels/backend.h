/* The function that runs each kind of operation on a GPU. The caller has entered the queue. */
#ifndef KM_CUDAMATRIX_KERNELS_BACKEND_H
#define KM_CUDAMATRIX_KERNELS_BACKEND_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/operation.h"

#define X(name, Args, dtypes) KmStatus km_gpu_run_##name(KmQueue *queue, const Args *args);
KM_OPERATIONS(X)
#undef X

#endif
