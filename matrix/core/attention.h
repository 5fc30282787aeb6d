/* The operations of <kmat/attention.h>. Their arguments have been validated, and dst is not empty.
 */
#ifndef KM_MATRIX_CORE_ATTENTION_H
#define KM_MATRIX_CORE_ATTENTION_H

#include "matrix/core/segments.h"

constexpr int KM_MAX_HEAD_SIZE = 256;
/* Operands have smaller sizes and strides, so that the sum of two positions and a stride in bytes
 * fit in 32 bits. A context of this size is unlimited. */
constexpr int KM_MAX_ATTENTION_ROWS = 1 << 30;

/* Kernels compute scores in base 2. */
#define KM_LOG2_E 1.4426950408889634

/* Without a bias or a cache, those operands have no data. */
typedef struct KmAttentionArgs {
  int head_count, key_head_count, head_size, value_size;
  int group_size; /* the query heads for each key head */
  int left_context, right_context, chunk_size;
  int max_key_count;   /* of an utterance, cached keys included */
  bool is_bias_shared; /* its rows are counted from the start of the utterance */
  float base2_scale;   /* scale * KM_LOG2_E */
  double scale;
  int64_t bias_row_stride, bias_head_stride; /* 0 where the bias is broadcast */
  KmDense dst, q, k, v, bias, key_cache, value_cache;
  KmSegmentsView segments, key_segments, cache_segments;
} KmAttentionArgs;

KM_INLINE bool km_has_cache(const KmAttentionArgs *args) {
  return args->cache_segments.lengths.data != nullptr;
}

/* Once the new keys have been appended, all keys of an utterance are consecutive rows of these. */
KM_INLINE const KmDense *km_get_all_keys(const KmAttentionArgs *args) {
  return km_has_cache(args) ? &args->key_cache : &args->k;
}
KM_INLINE const KmDense *km_get_all_values(const KmAttentionArgs *args) {
  return km_has_cache(args) ? &args->value_cache : &args->v;
}

/* The maximum number of keys that a query sees. */
static inline int64_t km_get_window_size(const KmAttentionArgs *args) {
  return km_min(args->max_key_count,
                (int64_t)args->left_context + args->chunk_size + args->right_context);
}

/* The arguments that append k and v to the caches. */
static inline KmCacheArgs km_make_append_args(const KmAttentionArgs *args) {
  const KmCacheArgs append = {KM_CACHE_APPEND,
                              args->key_segments.count,
                              {args->key_cache, args->value_cache},
                              {args->k, args->v},
                              {},
                              args->cache_segments,
                              args->key_segments};
  return append;
}

typedef struct KmRotaryArgs {
  KmDense dst, src;
  KmSegmentsView segments, cache_segments;
  int64_t head_count, head_size, first_position;
  int pair_count;
  bool is_interleaved;
  /* The angle of each pair for one position, in units of 2^-64 turns. A product with a position
   * wraps around, which reduces the angle exactly. */
  uint64_t frequencies[KM_MAX_HEAD_SIZE / 2];
} KmRotaryArgs;

#define KM_ATTENTION_DTYPES (KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F16) | KM_DTYPE_BIT(KM_BF16))
#define KM_ATTENTION_OPERATIONS(X)                   \
  X(attention, KmAttentionArgs, KM_ATTENTION_DTYPES) \
  X(rotary, KmRotaryArgs, KM_ATTENTION_DTYPES)

#endif
