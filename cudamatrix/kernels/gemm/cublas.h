/* Products on cuBLAS, which is loaded on first use. The caller has entered the queue. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_CUBLAS_H
#define KM_CUDAMATRIX_KERNELS_GEMM_CUBLAS_H

#include <library_types.h>

#include "cudamatrix/kernels/gemm/batch_addresses.h"
#include "cudamatrix/runtime/queue.h"
#include "matrix/core/gemm.h"

/* The queue's cublasHandle_t, which is also a cublasLtHandle_t. */
KmStatus km_get_cublas_handle(KmQueue *queue, void **handle);
/* For a cublasStatus_t, once km_get_cublas_handle has succeeded. */
KmStatus km_check_cublas(int status);

/* `dtype` is one of KM_MIXED_DTYPES. */
static inline cudaDataType km_get_cuda_type(KmDtype dtype) {
  return dtype == KM_F16 ? CUDA_R_16F : dtype == KM_BF16 ? CUDA_R_16BF : CUDA_R_32F;
}

/* Whether cuBLAS multiplies the dtypes of a mixed product. The functions below take only those. */
static inline bool km_has_cublas_dtypes(const KmGemm *gemm) {
  return km_has_16_bit_dtype(&gemm->a) && gemm->b.dtype == gemm->a.dtype &&
         (gemm->dst.dtype == gemm->a.dtype || gemm->dst.dtype == KM_F32);
}

/* A real or complex product without taps. */
KmStatus km_run_cublas_gemm(KmQueue *queue, const KmGemm *gemm);

KmStatus km_run_cublas_batch(KmQueue *queue, const KmGemm *gemms, int64_t count);
/* `count` real products, of which `gemm` is the first. */
KmStatus km_run_cublas_strided_batch(KmQueue *queue, const KmGemm *gemm, int64_t count,
                                     KmBatchStrides strides);
/* Each row x of b becomes inv(op(l)) x, for a lower-triangular l. Both are packed. */
KmStatus km_run_cublas_trsm(KmQueue *queue, const KmDense *l, KmTrans trans, const KmDense *b);

#endif
