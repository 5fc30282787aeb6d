/* The internal form of KmSegments, and the operations of <kmat/segments.h>. */
#ifndef KM_MATRIX_CORE_SEGMENTS_H
#define KM_MATRIX_CORE_SEGMENTS_H

#include "base/inline.h"
#include "matrix/core/dense.h"

/* KmSegments.layout. */
typedef enum KmSegmentsLayout {
  KM_SEGMENTS_STACKED = 0, /* consecutive from row 0; the last may end before row_count */
  KM_SEGMENTS_RESERVED,    /* utterance i starts at row i * max_length */
  KM_SEGMENTS_DISJOINT,    /* any ranges without a common row */
  KM_SEGMENTS_OVERLAPPING
} KmSegmentsLayout;

/* A value for an operation's arguments. For a null pointer the arrays have no data, and
 * km_check_segments sets the other fields to one utterance of all rows. */
typedef struct KmSegmentsView {
  KmDense starts, lengths;
  int64_t count, max_length, row_count;
  KmSegmentsLayout layout;
} KmSegmentsView;

/* The operands of a view, for KM_SUBMIT. An output with segments is KM_UPDATES, because the rows
 * outside the utterances keep their values. */
#define KM_SEGMENTS_OPERANDS(view) \
  {&(view)->starts, KM_READS}, { &(view)->lengths, KM_READS }

/* Whether the caller passed segments rather than a null pointer. */
static inline bool km_has_segments(const KmSegmentsView *view) {
  return view->lengths.memory.role != KM_NULL;
}

/* Checks that `view` is live and describes the rows of `matrix`, which has been checked, on its
 * device. If `is_written`, the utterances must be disjoint. Completes the view of a null pointer.
 */
KmStatus km_check_segments(KmSegmentsView *view, const KmDense *matrix, bool is_written);
/* Checks that `view` is live and not a null pointer. */
KmStatus km_check_segments_operand(const KmSegmentsView *view);
/* Checks that two checked views have the same number of utterances. */
KmStatus km_check_same_segment_count(const KmSegmentsView *a, const KmSegmentsView *b);

typedef struct KmSegment {
  int64_t start, length;
} KmSegment;

/* Limits the length to max_length, and the rows to [0, row_count). */
KM_INLINE KmSegment km_clamp_segment(const KmSegmentsView *view, int64_t start, int64_t length) {
  start = km_clamp(start, 0, view->row_count);
  const KmSegment segment = {
      start, km_clamp(length, 0, km_min(view->max_length, view->row_count - start))};
  return segment;
}

/* Returns utterance `index` < count of a checked view, in a kernel on the view's device. Its rows
 * are within the matrix, whatever the arrays hold. */
KM_INLINE KmSegment km_get_segment(const KmSegmentsView *view, int64_t index) {
  const KmSegment all_rows = {0, view->max_length};
  if (!view->lengths.data) return all_rows;
  return km_clamp_segment(view, ((const int32_t *)view->starts.data)[index],
                          ((const int32_t *)view->lengths.data)[index]);
}

/* Checks that `view` is live and comes from km_segments_reserve. */
KmStatus km_check_cache_segments(const KmSegmentsView *view);

/* Returns the cached length of an utterance, or 0 for the view of a null pointer. */
KM_INLINE int64_t km_get_cached_length(const KmSegmentsView *cache_segments, int64_t index) {
  return cache_segments->lengths.data ? km_get_segment(cache_segments, index).length : 0;
}

typedef enum KmCacheAction : uint8_t {
  KM_CACHE_APPEND,          /* the rows of src[p] follow the cached rows in dst[p] */
  KM_CACHE_GATHER,          /* dst[0]'s utterance i = src[0]'s indexes[i], unless that is i */
  KM_CACHE_RESTORE,         /* copies the rows that KM_CACHE_GATHER wrote from src[0] to dst[0] */
  KM_CACHE_ADVANCE,         /* dst[0] is the cached lengths */
  KM_CACHE_REORDER_LENGTHS, /* dst[0] is the cached lengths, and src[0] is a copy of them */
  KM_CACHE_SET_POSITIONS    /* cache_segments may be the view of a null pointer */
} KmCacheAction;

/* The operands that an action does not use are empty. */
typedef struct KmCacheArgs {
  KmCacheAction action;
  int64_t utterance_count;
  KmDense dst[2], src[2], indexes;
  KmSegmentsView cache_segments, segments;
} KmCacheArgs;

/* Values that only a kernel can find invalid. With a `max_length` of 0 or more, `value` is the
 * required length; with -1 it is an index. */
typedef struct KmCacheFault {
  int64_t utterance, utterance_count, value, max_length;
} KmCacheFault;

#ifdef __cplusplus
extern "C"
#endif
    KmStatus km_reject_cache_fault(KmCacheFault fault);

#define KM_SEGMENTS_OPERATIONS(X) X(cache, KmCacheArgs, KM_REAL_DTYPES)

#endif
