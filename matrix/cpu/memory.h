#ifndef KM_MATRIX_CPU_MEMORY_H
#define KM_MATRIX_CPU_MEMORY_H

#include "matrix/core/block.h"

/* The KmAllocateFn of ordinary host memory. */
KmStatus km_host_allocate(int device_id, size_t bytes, KmMemory *memory, void **data);

#endif
