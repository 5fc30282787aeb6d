/* Plans a split product from estimates of its time and of cuBLAS's. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_PLAN_H
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_PLAN_H

#include "cudamatrix/kernels/gemm/split/args.h"

/* The minimum time, in microseconds, of a product that must pack an operand. */
constexpr int KM_SPLIT_MIN_TIME = 9;

/* Whether the split product can beat cuBLAS on this GPU. The next two functions require that. */
bool km_split_is_profitable(const KmQueue *queue);
/* Given the shapes, operands and batch in *args, sets its kernel, tile width and slices. Returns
 * the estimated time in microseconds, or infinity if the workspace would be larger than the
 * operands.
 */
double km_split_make_plan(KmSplitArgs *args, const KmQueue *queue);
/* A lower estimate of the time of cuBLAS in microseconds, including a separate epilogue kernel if
 * has_epilogue. */
double km_estimate_cublas_time(const KmSplitArgs *args, const KmQueue *queue, bool has_epilogue);

/* The workspace of a plan, in bytes. Each size is a multiple of 256. */
typedef struct KmSplitWorkspaceSizes {
  int64_t packed, columns, slices, aligned_a;
} KmSplitWorkspaceSizes;

KmSplitWorkspaceSizes km_split_get_workspace_sizes(const KmSplitArgs *args);
static inline int64_t km_split_get_slice_stride(const KmSplitArgs *args) {
  return km_round_up(args->cols, 4);
}

#endif
