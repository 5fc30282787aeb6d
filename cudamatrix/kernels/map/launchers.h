/* The launchers of the map's kernels, for each compute dtype. The caller has entered the queue. */
#ifndef KM_CUDAMATRIX_KERNELS_MAP_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_MAP_LAUNCHERS_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/map.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef KmStatus KmMapLauncher(KmQueue *queue, const KmMapArgs *args);

KmMapLauncher km_launch_map_f32, km_launch_map_f64;
KmMapLauncher km_launch_complex_map_f32, km_launch_complex_map_f64;
KmMapLauncher km_launch_transposed_f32, km_launch_transposed_f64;
KmMapLauncher km_launch_col_gather_f32, km_launch_col_gather_f64;
KmMapLauncher km_launch_wide_gather_f32, km_launch_wide_gather_f64;
KmMapLauncher km_launch_splice_f32, km_launch_splice_f64;

/* The longest source row that a column gather keeps in shared memory. */
constexpr int KM_MAX_GATHERED_ROW_BYTES = 49152;

#ifdef __cplusplus
}
#endif
#endif
