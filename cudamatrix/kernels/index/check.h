#ifndef KM_CUDAMATRIX_KERNELS_INDEX_CHECK_H
#define KM_CUDAMATRIX_KERNELS_INDEX_CHECK_H

#include "cudamatrix/runtime/faults.h"
#include "matrix/core/index.h"

#ifdef __cplusplus
extern "C" {
#endif

/* km_open_fault_sink for a kernel that calls km_verify_entries. */
KmStatus km_open_index_sink(const KmQueue *queue, KmFaultSink *sink);

#ifdef __cplusplus
}
#endif

#ifdef __CUDACC__
/* Reports an invalid entry of `list`. Every thread of a one-dimensional grid must call it. */
static __device__ __forceinline__ void km_verify_entries(const KmIndexes &list,
                                                         const KmFaultSink &sink) {
#pragma unroll 1
  for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < list.count;
       i += (int64_t)gridDim.x * blockDim.x) {
    const KmIndexEntry entry = km_get_entry(&list, i);
    if (km_is_entry_valid(&list, entry)) continue;
    km_report_fault(sink, {list.kind, list.rows, list.cols, i, entry.first, entry.second});
    return;
  }
}
#endif

#endif
