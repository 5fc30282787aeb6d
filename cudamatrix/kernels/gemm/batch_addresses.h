/* The addresses of the operands of a batch. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_BATCH_ADDRESSES_H
#define KM_CUDAMATRIX_KERNELS_GEMM_BATCH_ADDRESSES_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/gemm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In elements, from each product's operands to the next one's. */
typedef struct KmBatchStrides {
  int64_t dst, a, b;
} KmBatchStrides;

/* Returns whether `count` products, at least 2, have constant non-negative strides, and sets
 * *strides if so. */
bool km_find_batch_strides(const KmGemm *gemms, int64_t count, KmBatchStrides *strides);

/* Fills a table on the GPU with the addresses of every dst, then every a, then every b. They are
 * passed as kernel parameters, so the call does not wait and no host memory must outlive it. */
KmStatus km_write_batch_addresses(KmQueue *queue, void **table, const KmGemm *gemms, int count);

#ifdef __cplusplus
}
#endif
#endif
