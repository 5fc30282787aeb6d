#include "cudamatrix/kernels/gemm/tensor_map.h"

#include <cudaTypedefs.h>

KmStatus km_encode_tensor_map(CUtensorMap *map, const KmTensorLayout *layout, int element_bytes) {
  static void *cached_encode;
  void *encode = __atomic_load_n(&cached_encode, __ATOMIC_RELAXED);
  if (!encode) {
    KM_TRY(km_check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000,
                                                          cudaEnableDefault, nullptr),
                         "finding cuTensorMapEncodeTiled"));
    __atomic_store_n(&cached_encode, encode, __ATOMIC_RELAXED);
  }
  const CUtensorMapDataType type = element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                        : CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  const cuuint32_t element_strides[] = {1, 1, 1, 1, 1};
  const CUresult result = ((PFN_cuTensorMapEncodeTiled_v12000)encode)(
      map, type, layout->rank, (void *)layout->data, layout->sizes, layout->strides, layout->box,
      element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result == CUDA_SUCCESS) return KM_OK;
  return KM_FAIL(KM_ERR_DEVICE, "cuTensorMapEncodeTiled failed with error %d", (int)result);
}
