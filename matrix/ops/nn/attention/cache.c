#include "matrix/ops/nn/attention/cache.h"

#include "matrix/ops/index/indexes.h"
#include "matrix/ops/integers.h"

KmStatus km_submit_cache_action(const KmCacheArgs *args) {
  if (args->utterance_count == 0) return km_accept_empty(&args->cache_segments.lengths);
  const KmDense *lengths = &args->cache_segments.lengths;
  km_invalidate_index_bounds(&args->dst[0]);
  return KM_SUBMIT(cache, km_get_device_id(lengths->data ? lengths : &args->dst[0]), args,
                   {&args->dst[0], KM_UPDATES}, {&args->dst[1], KM_UPDATES},
                   {&args->src[0], KM_READS}, {&args->src[1], KM_READS}, {&args->indexes, KM_READS},
                   KM_SEGMENTS_OPERANDS(&args->cache_segments),
                   KM_SEGMENTS_OPERANDS(&args->segments));
}

static KmStatus check_cache(const KmDense *cache, KmSegmentsView *cache_segments) {
  KM_TRY(km_check_operand(cache, KM_ACCEPTED_DTYPES(cache)));
  KM_TRY(km_check_cache_segments(cache_segments));
  return km_check_segments(cache_segments, cache, true);
}

KmStatus km_check_append(const KmDense *cache, KmSegmentsView *cache_segments, const KmDense *src,
                         KmSegmentsView *segments) {
  KM_TRY(check_cache(cache, cache_segments));
  KM_TRY(km_check_matching_any_real_operand(cache, src));
  KM_TRY(km_check_shape(cache, cache->rows, src->cols));
  KM_TRY(km_check_segments(segments, src, false));
  KM_TRY(km_check_same_device(&cache_segments->lengths, &segments->lengths));
  KM_TRY(km_check_same_segment_count(cache_segments, segments));
  return km_check_disjoint(cache, src);
}

KmStatus km_append_to_cache(const KmDense *cache, KmSegmentsView *cache_segments,
                            const KmDense *src, KmSegmentsView *segments) {
  KM_TRY(km_check_append(cache, cache_segments, src, segments));
  if (km_is_empty(src)) return km_accept_empty(src);
  return km_submit_cache_action(&(KmCacheArgs){KM_CACHE_APPEND, segments->count, .dst = {*cache},
                                               .src = {*src}, .cache_segments = *cache_segments,
                                               .segments = *segments});
}

KmStatus km_advance_cache(const KmSegmentsView *cache_segments, const KmSegmentsView *segments) {
  KM_TRY(km_check_cache_segments(cache_segments));
  KM_TRY(km_check_segments_operand(segments));
  KM_TRY(km_check_same_device(&cache_segments->lengths, &segments->lengths));
  KM_TRY(km_check_same_segment_count(cache_segments, segments));
  return km_submit_cache_action(
      &(KmCacheArgs){KM_CACHE_ADVANCE, segments->count, .dst = {cache_segments->lengths},
                     .cache_segments = *cache_segments, .segments = *segments});
}

static KmStatus check_beam_indexes(const KmSegmentsView *cache_segments, const KmDense *indexes) {
  return km_check_index_array(&cache_segments->lengths, indexes, cache_segments->count);
}

/* An utterance can be both a source and a destination, so the rows pass through a temporary. */
KmStatus km_reorder_cache_rows(const KmDense *cache, KmSegmentsView *cache_segments,
                               const KmDense *indexes) {
  KM_TRY(check_cache(cache, cache_segments));
  KM_TRY(check_beam_indexes(cache_segments, indexes));
  if (km_is_empty(cache)) return km_accept_empty(cache);
  KmDense staging;
  KM_TRY(
      km_allocate_dense(&staging, cache->rows, cache->cols, cache->dtype, km_get_device_id(cache)));
  KmCacheArgs args = {KM_CACHE_GATHER, cache_segments->count, .dst = {staging},
                      .src = {*cache}, .indexes = *indexes,   .cache_segments = *cache_segments};
  KmStatus status = km_submit_cache_action(&args);
  args.action = KM_CACHE_RESTORE;
  args.dst[0] = *cache;
  args.src[0] = staging;
  if (status == KM_OK) status = km_submit_cache_action(&args);
  km_free_dense(&staging);
  return status;
}

KmStatus km_reorder_cache_lengths(const KmSegmentsView *cache_segments, const KmDense *indexes) {
  KM_TRY(km_check_cache_segments(cache_segments));
  KM_TRY(check_beam_indexes(cache_segments, indexes));
  const KmDense *lengths = &cache_segments->lengths;
  if (km_is_empty(lengths)) return km_accept_empty(lengths);
  KmDense copy;
  KM_TRY(km_allocate_dense(&copy, 1, lengths->cols, KM_I32, km_get_device_id(lengths)));
  KmStatus status = km_submit_integer_fill(&copy, lengths, 0, 0);
  if (status == KM_OK) {
    status = km_submit_cache_action(
        &(KmCacheArgs){KM_CACHE_REORDER_LENGTHS, lengths->cols, .dst = {*lengths}, .src = {copy},
                       .indexes = *indexes, .cache_segments = *cache_segments});
  }
  km_free_dense(&copy);
  return status;
}

KmStatus km_check_position_segments(const KmDense *dst, KmSegmentsView *segments,
                                    const KmSegmentsView *cache_segments) {
  KM_TRY(km_check_segments(segments, dst, true));
  if (!km_has_segments(cache_segments)) return KM_OK;
  KM_TRY(km_check_cache_segments(cache_segments));
  KM_TRY(km_check_same_device(dst, &cache_segments->lengths));
  return km_check_same_segment_count(segments, cache_segments);
}

KmStatus km_set_positions(const KmDense *dst, KmSegmentsView *segments,
                          const KmSegmentsView *cache_segments) {
  KM_TRY(km_check_index_operand(dst));
  const KmDense column = km_make_column_view(dst);
  KM_TRY(km_check_position_segments(&column, segments, cache_segments));
  const KmDense *inputs[] = {&segments->starts, &segments->lengths, &cache_segments->starts,
                             &cache_segments->lengths};
  for (int i = 0; i < 4; i++) KM_TRY(km_check_disjoint(dst, inputs[i]));
  if (segments->max_length + cache_segments->max_length > INT32_MAX) {
    return KM_FAIL(KM_ERR_SHAPE, "positions can reach %" PRId64 "; expected less than 2^31",
                   segments->max_length + cache_segments->max_length);
  }
  if (km_is_empty(dst)) return km_accept_empty(dst);
  return km_submit_cache_action(&(KmCacheArgs){KM_CACHE_SET_POSITIONS, segments->count,
                                               .dst = {*dst}, .cache_segments = *cache_segments,
                                               .segments = *segments});
}
