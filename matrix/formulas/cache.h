/* The actions of KmCacheArgs, for one utterance. */
#ifndef KM_MATRIX_FORMULAS_CACHE_H
#define KM_MATRIX_FORMULAS_CACHE_H

#include "matrix/core/segments.h"

KM_INLINE int64_t km_get_source_utterance(const KmCacheArgs *args, int64_t utterance) {
  return ((const int32_t *)args->indexes.data)[utterance];
}

/* Returns whether the action is invalid for this utterance, and sets *fault if so. */
KM_INLINE bool km_find_cache_fault(const KmCacheArgs *args, int64_t utterance,
                                   KmCacheFault *fault) {
  if (args->action == KM_CACHE_SET_POSITIONS) return false;
  fault->utterance = utterance;
  fault->utterance_count = args->utterance_count;
  if (args->indexes.data) {
    fault->value = km_get_source_utterance(args, utterance);
    fault->max_length = -1;
    return fault->value < 0 || fault->value >= args->utterance_count;
  }
  fault->value = km_get_cached_length(&args->cache_segments, utterance) +
                 km_get_segment(&args->segments, utterance).length;
  fault->max_length = args->cache_segments.max_length;
  return fault->value > fault->max_length;
}

KM_INLINE bool km_copies_rows(const KmCacheArgs *args) { return args->action <= KM_CACHE_RESTORE; }

/* The maximum number of rows or integers that the action writes for one utterance. */
KM_INLINE int64_t km_get_max_cache_writes(const KmCacheArgs *args) {
  if (args->action == KM_CACHE_APPEND || args->action == KM_CACHE_SET_POSITIONS)
    return args->segments.max_length;
  return km_copies_rows(args) ? args->cache_segments.max_length : 1;
}

typedef struct KmRowCopy {
  int64_t dst_row, src_row, row_count;
} KmRowCopy;

/* For an action that copies rows, and an utterance without a fault. */
KM_INLINE KmRowCopy km_get_row_copy(const KmCacheArgs *args, int64_t utterance) {
  const int64_t max_length = args->cache_segments.max_length, start = utterance * max_length;
  if (args->action == KM_CACHE_APPEND) {
    const KmSegment added = km_get_segment(&args->segments, utterance);
    const KmRowCopy copy = {start + km_get_cached_length(&args->cache_segments, utterance),
                            added.start, added.length};
    return copy;
  }
  const int64_t source = km_get_source_utterance(args, utterance);
  const KmRowCopy copy = {
      start, args->action == KM_CACHE_GATHER ? source * max_length : start,
      source == utterance ? 0 : km_get_cached_length(&args->cache_segments, source)};
  return copy;
}

/* For the other actions: writes the utterance's integers first, first + step and so on. */
KM_INLINE void km_write_cache_integers(const KmCacheArgs *args, int64_t utterance, int64_t first,
                                       int64_t step) {
  int32_t *dst = (int32_t *)args->dst[0].data;
  if (args->action == KM_CACHE_REORDER_LENGTHS) {
    dst[utterance] = ((const int32_t *)args->src[0].data)[km_get_source_utterance(args, utterance)];
    return;
  }
  const KmSegment segment = km_get_segment(&args->segments, utterance);
  const int64_t cached_length = km_get_cached_length(&args->cache_segments, utterance);
  if (args->action == KM_CACHE_ADVANCE) {
    dst[utterance] = (int32_t)(cached_length + segment.length);
    return;
  }
  for (int64_t i = first; i < segment.length; i += step)
    dst[segment.start + i] = (int32_t)(cached_length + i);
}

#endif
