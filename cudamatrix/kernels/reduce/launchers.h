/* The launchers of the reduction kernels, in each precision. The caller has entered the queue. */
#ifndef KM_CUDAMATRIX_KERNELS_REDUCE_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_REDUCE_LAUNCHERS_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/reduce.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef KmStatus KmReduceLauncher(KmQueue *queue, const KmReduceArgs *args);

KmReduceLauncher km_launch_transposed_reduction_f32, km_launch_transposed_reduction_f64;
KmReduceLauncher km_launch_narrow_slices_f32, km_launch_narrow_slices_f64;
KmReduceLauncher km_launch_short_slices_f32, km_launch_short_slices_f64;
KmReduceLauncher km_launch_staged_slices_f32, km_launch_staged_slices_f64;
KmReduceLauncher km_launch_long_slices_f32, km_launch_long_slices_f64;
KmReduceLauncher km_launch_column_reduction_f32, km_launch_column_reduction_f64;
/* For both 16-bit dtypes. */
KmReduceLauncher km_launch_short_slices_half, km_launch_long_slices_half,
    km_launch_column_reduction_half;

enum {
  /* The longest slice that one thread reduces. */
  KM_MAX_NARROW_SLICE_BYTES = 176,
  /* The longest slice that fits in a block's registers. Two 16-bit inputs get half of it each. */
  KM_MAX_SHORT_SLICE_BYTES = 65536 - 16,
};

/* The shared memory limit for a slice's inputs, such that two blocks fit in a multiprocessor. */
static inline int km_get_max_staged_bytes(const KmQueue *queue) {
  return (int)queue->shared_bytes / 2 - 2048;
}

#ifdef __cplusplus
}
#endif
#endif
