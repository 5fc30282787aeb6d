/* Launchers that the index operations share. The caller has entered the queue. */
#ifndef KM_CUDAMATRIX_KERNELS_INDEX_LAUNCHERS_H
#define KM_CUDAMATRIX_KERNELS_INDEX_LAUNCHERS_H

#include "cudamatrix/runtime/queue.h"
#include "matrix/core/index.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reports an invalid entry of `list` to the calling thread. */
KmStatus km_launch_index_check(KmQueue *queue, const KmIndexes *list);

/* A scatter's sources, stably sorted by target. A target's offset is its key times `key_stride`.
 * Sources without a target come last, with `no_target_key`. */
typedef struct KmSortedTargets {
  const uint64_t *keys;
  const uint32_t *sources;
  uint64_t no_target_key;
  int64_t key_stride;
} KmSortedTargets;

/* `stride` is the destination's row stride. *sorted points into *storage, which the caller frees
 * even after a failure. */
KmStatus km_sort_targets(KmQueue *queue, const KmIndexes *targets, int64_t stride,
                         KmSortedTargets *sorted, KmDense *storage);

#ifdef __cplusplus
}
#endif
#endif
