/* TMA descriptors. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_TENSOR_MAP_H
#define KM_CUDAMATRIX_KERNELS_GEMM_TENSOR_MAP_H

#include <cuda.h>

#include "cudamatrix/runtime/queue.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Dimension 0 is contiguous, and strides[i] is the stride of dimension i + 1, in bytes. */
typedef struct KmTensorLayout {
  const void *data;
  unsigned rank;
  cuuint64_t sizes[5], strides[4];
  cuuint32_t box[5];
} KmTensorLayout;

/* Boxes are written with the 128-byte swizzle, and elements out of bounds read as zero.
 * element_bytes is 1, 2 or 4. The thread must have a context, as it has after cudaFuncSetAttribute.
 */
KmStatus km_encode_tensor_map(CUtensorMap *map, const KmTensorLayout *layout, int element_bytes);

#ifdef __cplusplus
}
#endif
#endif
