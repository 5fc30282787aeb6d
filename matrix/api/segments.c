/* The functions of <kmat/segments.h>. */
#include <kmat/segments.h>

#include "matrix/api/segments_operands.h"
#include "matrix/ops/nn/attention/cache.h"
#include "matrix/ops/nn/attention/segments.h"

/* Runs `call`, which may modify `updated`, a view of *segments. Stores that on success. */
#define RETURN_AFTER_SEGMENTS_UPDATE(call)                      \
  KmSegmentsView updated = from_segments(segments, "segments"); \
  KM_TRY(KM_RUN(call));                                         \
  if (segments) *segments = to_segments(&updated);              \
  return KM_OK

KmStatus km_segments_assign(KmSegments *segments, const int32_t *lengths, int64_t count) {
  RETURN_AFTER_SEGMENTS_UPDATE(
      km_assign_stacked_segments(&updated, lengths, count, km_host_get_default_device));
}

KmStatus km_segments_assign_ranges(KmSegments *segments, const int32_t *starts,
                                   const int32_t *lengths, int64_t count) {
  RETURN_AFTER_SEGMENTS_UPDATE(
      km_assign_segment_ranges(&updated, starts, lengths, count, km_host_get_default_device));
}

KmStatus km_segments_reserve(KmSegments *segments, int64_t count, int64_t max_length) {
  RETURN_AFTER_SEGMENTS_UPDATE(
      km_reserve_segments(&updated, count, max_length, km_host_get_default_device));
}

KmStatus km_segments_set_lengths(KmSegments *segments, const int32_t *lengths, int64_t count) {
  RETURN_AFTER_SEGMENTS_UPDATE(km_set_segment_lengths(&updated, lengths, count));
}

void km_segments_free(KmSegments *segments) {
  if (!segments) return;
  km_memory_release(segments->starts.memory);
  km_memory_release(segments->lengths.memory);
  *segments = (KmSegments){0};
}

KmStatus km_matrix_append_to_cache(KmMatrix *cache, const KmSegments *cache_segments,
                                   const KmMatrix *src, const KmSegments *segments) {
  return KM_RUN(km_append_to_cache(AS_DENSE(cache), AS_SEGMENTS(cache_segments), AS_DENSE(src),
                                   AS_SEGMENTS(segments)));
}

KmStatus km_segments_advance(KmSegments *cache_segments, const KmSegments *segments) {
  return KM_RUN(km_advance_cache(AS_SEGMENTS(cache_segments), AS_SEGMENTS(segments)));
}

KmStatus km_matrix_reorder_cache(KmMatrix *cache, const KmSegments *cache_segments,
                                 const KmArray *indexes) {
  return KM_RUN(
      km_reorder_cache_rows(AS_DENSE(cache), AS_SEGMENTS(cache_segments), AS_DENSE(indexes)));
}

KmStatus km_segments_reorder(KmSegments *cache_segments, const KmArray *indexes) {
  return KM_RUN(km_reorder_cache_lengths(AS_SEGMENTS(cache_segments), AS_DENSE(indexes)));
}

KmStatus km_array_set_positions(KmArray *dst, const KmSegments *segments,
                                const KmSegments *cache_segments) {
  return KM_RUN(
      km_set_positions(AS_DENSE(dst), AS_SEGMENTS(segments), AS_SEGMENTS(cache_segments)));
}
