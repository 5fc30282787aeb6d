/* The kernels of the linear algebra operations. */
#ifndef KM_CUDAMATRIX_KERNELS_LINALG_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_LINALG_LAUNCHERS_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/linalg.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes *info to the queue's result buffer. */
KmStatus km_launch_info_result(KmQueue *queue, const int *info);

constexpr int KM_FACTOR_PROBE_COUNT = 4;

/* An upper-triangular Cholesky factor and the workspace of its kernels, every byte of which is
 * initially 0xff. The sizes use the row count rounded up to KM_GPU_INVERSE_BLOCK_SIZE. */
typedef struct KmFactor {
  KmDense matrix;
  int *counters; /* two, and one for each column of blocks */
  void *vectors; /* 2 * KM_FACTOR_PROBE_COUNT + 1 elements for each row; null omits the estimate */
} KmFactor;

/* Replaces the upper triangle of factor->matrix by its Cholesky factor. */
KmStatus km_launch_cholesky_f32(KmQueue *queue, const KmFactor *factor),
    km_launch_cholesky_f64(KmQueue *queue, const KmFactor *factor);
/* Writes KmCholeskyArgs' failed_pivot and inverse_norm to the queue's result buffer. */
KmStatus km_launch_factor_check_f32(KmQueue *queue, const KmFactor *factor),
    km_launch_factor_check_f64(KmQueue *queue, const KmFactor *factor);

#ifdef __cplusplus
}
#endif
#endif
