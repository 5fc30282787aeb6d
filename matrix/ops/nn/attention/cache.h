/* The front end of the recordable functions of <kmat/segments.h>. */
#ifndef KM_MATRIX_OPS_NN_ATTENTION_CACHE_H
#define KM_MATRIX_OPS_NN_ATTENTION_CACHE_H

#include "matrix/core/segments.h"

/* The validation of km_append_to_cache. */
KmStatus km_check_append(const KmDense *cache, KmSegmentsView *cache_segments, const KmDense *src,
                         KmSegmentsView *segments);
/* Checks the segments that give each row of dst a position. Either may be a null pointer. */
KmStatus km_check_position_segments(const KmDense *dst, KmSegmentsView *segments,
                                    const KmSegmentsView *cache_segments);
KmStatus km_submit_cache_action(const KmCacheArgs *args);

KmStatus km_append_to_cache(const KmDense *cache, KmSegmentsView *cache_segments,
                            const KmDense *src, KmSegmentsView *segments);
KmStatus km_advance_cache(const KmSegmentsView *cache_segments, const KmSegmentsView *segments);
KmStatus km_reorder_cache_rows(const KmDense *cache, KmSegmentsView *cache_segments,
                               const KmDense *indexes);
KmStatus km_reorder_cache_lengths(const KmSegmentsView *cache_segments, const KmDense *indexes);
KmStatus km_set_positions(const KmDense *dst, KmSegmentsView *segments,
                          const KmSegmentsView *cache_segments);

#endif
