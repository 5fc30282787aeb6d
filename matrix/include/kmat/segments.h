/* Batches of utterances of unequal lengths. A batch is one matrix, and its segments give the rows
 * of each utterance. A function that takes segments treats NULL as one utterance of all rows, and
 * leaves the rows of its output that belong to no utterance unchanged.
 *
 * KmCuSegments keeps the starts and lengths on the device. A recorded graph therefore serves any
 * lengths up to max_length, including those of a cache that grows. */
#ifndef KMAT_SEGMENTS_H
#define KMAT_SEGMENTS_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* Utterance i has lengths[i] rows from row starts[i] on. The arrays have dtype KM_I32, and
 * lengths.dim is the number of utterances. A zeroed struct has none. All fields and the arrays'
 * elements are read-only; the arrays may be the input of any function, such as a gather. */
typedef struct KmSegments {
  KmArray starts, lengths;
  int64_t max_length; /* no length exceeds it */
  int64_t row_count;  /* of a matrix that the segments describe */
  int layout;         /* private */
} KmSegments;

/* Describes `count` utterances that are stacked without gaps. `lengths` is in host memory.
 * max_length becomes their maximum, and row_count their sum, which must be less than 2^31. */
KmStatus km_segments_assign(KmSegments *segments, const int32_t *lengths, int64_t count);
/* Describes any ranges of a matrix that has at least row_count rows, which becomes the end of the
 * last range. Ranges may overlap, as when beams share their encoder output, unless they are
 * written. */
KmStatus km_segments_assign_ranges(KmSegments *segments, const int32_t *starts,
                                   const int32_t *lengths, int64_t count);
/* Describes a cache of count * max_length rows. Utterance i starts at row i * max_length, and has
 * length 0. */
KmStatus km_segments_reserve(KmSegments *segments, int64_t count, int64_t max_length);
/* Replaces the lengths, and keeps the count, max_length and row_count, so that graphs need no new
 * recording. Stacked utterances are stacked again, and must fit in row_count rows. Those of a cache
 * keep their starts. Segments from km_segments_assign_ranges are rejected. */
KmStatus km_segments_set_lengths(KmSegments *segments, const int32_t *lengths, int64_t count);
void km_segments_free(KmSegments *segments);

/* The remaining functions can be recorded in a graph. Their `cache_segments` must come from
 * km_segments_reserve. A length beyond max_length, or an index that is not an utterance, is
 * KM_ERR_RANGE. A GPU reports it at the next wait, and still processes the utterances that fit. */

/* Copies each utterance of src to the rows that follow the same utterance's cached rows. The
 * lengths do not change, so that all layers of a model can share them. The matrices have one real
 * dtype. To append keys and values at once, keep them side by side in both matrices. */
KmStatus km_matrix_append_to_cache(KmMatrix *cache, const KmSegments *cache_segments,
                                   const KmMatrix *src, const KmSegments *segments);
/* Adds the length of each utterance of `segments`, which must not be NULL, to its cached length. */
KmStatus km_segments_advance(KmSegments *cache_segments, const KmSegments *segments);

/* For beam search: utterance i receives the rows that utterance indexes[i] had. Indexes may repeat.
 * Call this for each cache matrix, and then km_segments_reorder. */
KmStatus km_matrix_reorder_cache(KmMatrix *cache, const KmSegments *cache_segments,
                                 const KmArray *indexes);
/* Utterance i receives the length that utterance indexes[i] had. */
KmStatus km_segments_reorder(KmSegments *cache_segments, const KmArray *indexes);

/* dst[r] = the index of row r within its utterance, plus the cached length of that utterance unless
 * cache_segments is NULL. With one row for each utterance, that is cache_segments->lengths. */
KmStatus km_array_set_positions(KmArray *dst, const KmSegments *segments,
                                const KmSegments *cache_segments);

KM_END_DECLS
#endif
