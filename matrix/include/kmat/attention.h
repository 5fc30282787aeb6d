/* Fused attention and rotary position embedding, for KM_F32, KM_F16 and KM_BF16. Rows are frames or
 * tokens, and heads are blocks of columns. All matrices of a call have one dtype, except as noted,
 * and sums are computed in at least float32. */
#ifndef KMAT_ATTENTION_H
#define KMAT_ATTENTION_H

#include <kmat/segments.h>

KM_BEGIN_DECLS

/* A context of zero keys. A field of 0 means the default, which is an unlimited context. */
#define KM_NO_CONTEXT (-1)

/* A zero field selects the default.
 *
 * Masks align the last query of an utterance with its last key, so query i of n has the position
 * key count - n + i. Positions are divided into chunks of chunk_size. A query sees the keys of its
 * chunk, left_context keys before that, and right_context keys after it. */
typedef struct KmAttention {
  int head_count;     /* of q and dst; default 1 */
  int key_head_count; /* of k and v, a divisor of head_count; default head_count */
  double scale;       /* positive; default 1 / sqrt(head size) */

  bool is_causal; /* the same as a right_context of KM_NO_CONTEXT */
  int64_t left_context, right_context;
  int64_t chunk_size; /* default 1 */

  /* Added to the scaled scores. It is KM_F32 or has the dtype of q, and -infinity hides a key.
   * Column j applies to key j of an utterance. It has m columns, where m is the max_length of the
   * keys or of the cache, or else head_count blocks of m columns. It has one row for each row of q,
   * or the queries' max_length rows that all utterances share, or one row. */
  const KmMatrix *bias;

  const KmSegments *segments;     /* of q and dst */
  const KmSegments *key_segments; /* of k and v; default `segments` */

  /* Set all three or none. The call then appends k and v to the caches, as
   * km_matrix_append_to_cache does, and an utterance's keys are its cached rows followed by the new
   * ones. The lengths do not change until km_segments_advance. */
  KmMatrix *key_cache, *value_cache;
  const KmSegments *cache_segments;
} KmAttention;

/* For each utterance and head, dst = softmax(scale * q k^T + bias) v, over the visible keys. The
 * scores are never stored. Consecutive heads of q share a head of k and v. The heads of q and k
 * have one size, and those of v and dst may have another; neither may exceed 256.
 *
 * A query with no visible key gives zeros. A hidden key has no effect, even if it or its value is
 * NaN. dst must not overlap another operand. `options` may be NULL. */
KmStatus km_matrix_compute_attention(KmMatrix *dst, const KmMatrix *q, const KmMatrix *k,
                                     const KmMatrix *v, const KmAttention *options);

/* A zero field selects the default. A row's position is its index within its utterance, plus
 * first_position, plus the utterance's length in cache_segments if that is set. */
typedef struct KmRotary {
  int head_count; /* default 1 */
  int rotary_dim; /* the leading columns of a head that rotate: even, at most 256; default all */
  double base;    /* at least 1; default 10000 */
  bool is_interleaved; /* pair i is columns 2i and 2i + 1; by default i and i + rotary_dim / 2 */
  bool is_inverse;     /* negates the angles, which gives the derivative with respect to src */
  int64_t first_position;
  const KmSegments *segments, *cache_segments;
} KmRotary;

/* Rotates pair i of each head, (x, y), to (x cos a - y sin a, x sin a + y cos a), where
 * a = position * base^(-2i / rotary_dim). The other columns are copied. dst may be src, and
 * `options` may be NULL. */
KmStatus km_matrix_apply_rotary_embedding(KmMatrix *dst, const KmMatrix *src,
                                          const KmRotary *options);

KM_END_DECLS
#endif
