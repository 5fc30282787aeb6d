#ifndef KM_CUDAMATRIX_KERNELS_SPARSE_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_SPARSE_LAUNCHERS_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/sparse.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Balances long slices across the GPU. The entries are divided into windows of `size`. A first pass
 * stores the product of each window that lies within one slice in a row of `sums`, whose stride is
 * a multiple of 4. If `sums` has no rows, there is no such pass. */
typedef struct KmWindows {
  KmDense sums;
  int64_t size;
} KmWindows;

KmStatus km_launch_sparse_product_f32(KmQueue *queue, const KmSparseProductArgs *args,
                                      const KmWindows *windows);
KmStatus km_launch_sparse_product_f64(KmQueue *queue, const KmSparseProductArgs *args,
                                      const KmWindows *windows);
KmStatus km_gpu_run_sparse_visit_f32(KmQueue *queue, const KmSparseVisitArgs *args);
KmStatus km_gpu_run_sparse_visit_f64(KmQueue *queue, const KmSparseVisitArgs *args);

/* build.cu defines these with C linkage. */
KmStatus km_gpu_run_sparse_build(KmQueue *queue, const KmSparseBuildArgs *args);
KmStatus km_gpu_run_sparse_copy_rows(KmQueue *queue, const KmSparseCopyRowsArgs *args);
KmStatus km_gpu_run_sparse_index(KmQueue *queue, const KmSparseIndexArgs *args);

#ifdef __cplusplus
}
#endif
#endif
