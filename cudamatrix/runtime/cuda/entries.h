/* This directory's entries in the GPU's KmBackend. */
#ifndef KM_CUDAMATRIX_RUNTIME_CUDA_ENTRIES_H
#define KM_CUDAMATRIX_RUNTIME_CUDA_ENTRIES_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/transfer.h"

KmStatus km_gpu_allocate(int device_id, size_t bytes, KmMemory *memory, void **data);
/* NOLINTNEXTLINE(readability-redundant-declaration): kernels/backend.h is in a higher layer */
KmStatus km_gpu_run_transfer(KmQueue *queue, const KmTransferArgs *args);

#endif
