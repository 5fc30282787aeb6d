#include "matrix/core/segments.h"

static const char *get_segments_name(const KmSegmentsView *view) {
  return km_get_name(&view->lengths);
}

KmStatus km_check_segments_operand(const KmSegmentsView *view) {
  KM_TRY(km_check_index_operand(&view->lengths));
  KM_TRY(km_check_index_operand(&view->starts));
  KM_TRY(km_check_same_device(&view->lengths, &view->starts));
  if (view->starts.cols == view->count && view->max_length >= 0 &&
      view->max_length <= view->row_count && view->row_count <= INT32_MAX &&
      (view->layout != KM_SEGMENTS_RESERVED || view->row_count == view->count * view->max_length)) {
    return KM_OK;
  }
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "%s has %" PRId64 " starts, %" PRId64 " lengths, max_length %" PRId64
                 " and row_count %" PRId64 "; expected the fields that a km_segments function set",
                 get_segments_name(view), view->starts.cols, view->count, view->max_length,
                 view->row_count);
}

KmStatus km_check_segments(KmSegmentsView *view, const KmDense *matrix, bool is_written) {
  if (!km_has_segments(view)) {
    view->count = 1;
    view->max_length = view->row_count = matrix->rows;
    return KM_OK;
  }
  KM_TRY(km_check_segments_operand(view));
  KM_TRY(km_check_same_device(matrix, &view->lengths));
  const bool allows_more_rows = view->layout >= KM_SEGMENTS_DISJOINT;
  if (allows_more_rows ? matrix->rows < view->row_count : matrix->rows != view->row_count) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has shape " KM_SHAPE "; expected %s%" PRId64 " rows, the row_count of %s",
                   KM_OPERAND_OF(matrix), allows_more_rows ? "at least " : "", view->row_count,
                   get_segments_name(view));
  }
  if (is_written && view->layout == KM_SEGMENTS_OVERLAPPING) {
    return KM_FAIL(KM_ERR_OVERLAP,
                   "the ranges of %s overlap; expected disjoint ranges for the output %s",
                   get_segments_name(view), km_get_name(matrix));
  }
  return KM_OK;
}

KmStatus km_check_same_segment_count(const KmSegmentsView *a, const KmSegmentsView *b) {
  if (a->count == b->count) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "%s has %" PRId64 " utterances; expected %" PRId64 ", as %s has",
                 get_segments_name(b), b->count, a->count, get_segments_name(a));
}

KmStatus km_check_cache_segments(const KmSegmentsView *view) {
  KM_TRY(km_check_segments_operand(view));
  if (view->layout == KM_SEGMENTS_RESERVED || view->count == 0) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "%s has no reserved rows; expected a cache from km_segments_reserve",
                 get_segments_name(view));
}

KmStatus km_reject_cache_fault(KmCacheFault fault) {
  if (fault.max_length < 0) {
    return KM_FAIL(KM_ERR_RANGE,
                   "indexes[%" PRId64 "] is %" PRId64 "; expected a value in [0, %" PRId64 ")",
                   fault.utterance, fault.value, fault.utterance_count);
  }
  return KM_FAIL(KM_ERR_RANGE,
                 "utterance %" PRId64 " needs %" PRId64
                 " rows of the cache; expected at most %" PRId64
                 ", the max_length of cache_segments",
                 fault.utterance, fault.value, fault.max_length);
}
