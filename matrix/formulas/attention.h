/* The rows, masks and scores of attention. */
#ifndef KM_MATRIX_FORMULAS_ATTENTION_H
#define KM_MATRIX_FORMULAS_ATTENTION_H

#include <math.h>

#include "matrix/core/attention.h"
#include "matrix/formulas/convert.h"

/* The rows of one utterance. Its first cached_count keys are in the caches, from row cache_start;
 * the others are in k and v, from row key_start. */
typedef struct KmUtterance {
  int query_start, query_count, cache_start, cached_count, key_start, key_count;
} KmUtterance;

/* key_count exceeds max_key_count if the cache has no space for the new keys. */
KM_FORMULA KmUtterance km_make_utterance(const KmAttentionArgs *args, int64_t index,
                                         KmSegment queries, KmSegment keys, int64_t cached_count) {
  const KmUtterance utterance = {
      (int)queries.start, (int)queries.length, (int)(index * args->cache_segments.max_length),
      (int)cached_count,  (int)keys.start,     (int)(cached_count + keys.length)};
  return utterance;
}

KM_FORMULA KmUtterance km_get_utterance(const KmAttentionArgs *args, int64_t index) {
  return km_make_utterance(args, index, km_get_segment(&args->segments, index),
                           km_get_segment(&args->key_segments, index),
                           km_get_cached_length(&args->cache_segments, index));
}

KM_FORMULA int km_get_first_key_row(const KmAttentionArgs *args, const KmUtterance *utterance) {
  return km_has_cache(args) ? utterance->cache_start : utterance->key_start;
}

/* The keys begin <= j < end. */
typedef struct KmKeyRange {
  int begin, end;
} KmKeyRange;

/* Both bounds are in [0, key_count], and never decrease as `query` increases. */
KM_FORMULA KmKeyRange km_get_visible_keys(const KmAttentionArgs *args, const KmUtterance *utterance,
                                          int query) {
  const int chunk_size = args->chunk_size;
  int chunk_start = utterance->key_count - utterance->query_count + query;
  if (chunk_size > 1) {
    const int remainder = chunk_start % chunk_size;
    chunk_start -= remainder < 0 ? remainder + chunk_size : remainder;
  }
  /* These forms cannot overflow an int. */
  const int chunk_end = chunk_start + chunk_size, left = args->left_context,
            right = args->right_context;
  const int end =
      chunk_end < utterance->key_count - right ? chunk_end + right : utterance->key_count;
  const KmKeyRange range = {chunk_start > left ? chunk_start - left : 0, end > 0 ? end : 0};
  return range;
}

/* The range that covers the visible keys of `count` > 0 queries. */
KM_FORMULA KmKeyRange km_get_keys_of_queries(const KmAttentionArgs *args,
                                             const KmUtterance *utterance, int first, int count) {
  const KmKeyRange range = {km_get_visible_keys(args, utterance, first).begin,
                            km_get_visible_keys(args, utterance, first + count - 1).end};
  return range;
}

/* The offsets of a head's first element in q and dst, and of its first key's element in the bias.
 */
KM_FORMULA int64_t km_get_query_offset(const KmAttentionArgs *args, const KmUtterance *utterance,
                                       int head, int query) {
  return (utterance->query_start + query) * args->q.stride + (int64_t)head * args->head_size;
}
KM_FORMULA int64_t km_get_output_offset(const KmAttentionArgs *args, const KmUtterance *utterance,
                                        int head, int query) {
  return (utterance->query_start + query) * args->dst.stride + (int64_t)head * args->value_size;
}
KM_FORMULA int64_t km_get_bias_offset(const KmAttentionArgs *args, const KmUtterance *utterance,
                                      int head, int query) {
  return (args->is_bias_shared ? query : utterance->query_start + query) * args->bias_row_stride +
         head * args->bias_head_stride;
}

/* Adds a bias to a score in base 2. Only -infinity hides the key: a finite bias stays finite. */
KM_FORMULA float km_add_bias(float score, float bias) {
  const float scaled = bias * (float)KM_LOG2_E;
  return bias == -INFINITY ? -INFINITY : score + (scaled < -FLT_MAX ? -FLT_MAX : scaled);
}

/* The fast kernels recompute a row in double precision if its result is not finite, because they
 * multiply hidden values by zero and can overflow. The remaining functions are for that. */

/* Element `col` of a head of key `key`, from `cache` or from `added`, which is k or v. */
KM_FORMULA double km_load_key_element(const KmDense *cache, const KmDense *added,
                                      const KmUtterance *utterance, int key, int64_t col) {
  const bool is_cached = key < utterance->cached_count;
  const int64_t offset =
      is_cached ? (utterance->cache_start + key) * cache->stride
                : (utterance->key_start + key - utterance->cached_count) * added->stride;
  return km_load_element(is_cached ? cache->data : added->data, added->dtype, offset + col);
}

/* The score in base e, or -infinity if the bias hides the key. */
KM_FORMULA double km_compute_exact_score(const KmAttentionArgs *args, const KmUtterance *utterance,
                                         int head, int query, int key) {
  const double bias = args->bias.data
                          ? km_load_element(args->bias.data, args->bias.dtype,
                                            km_get_bias_offset(args, utterance, head, query) + key)
                          : 0;
  if (bias == -INFINITY) return bias;
  const int64_t query_offset = km_get_query_offset(args, utterance, head, query);
  const int64_t first_col = (int64_t)(head / args->group_size) * args->head_size;
  double sum = 0;
#ifdef __CUDACC__
#pragma unroll 1
#endif
  for (int i = 0; i < args->head_size; i++) {
    sum += km_load_element(args->q.data, args->q.dtype, query_offset + i) *
           km_load_key_element(&args->key_cache, &args->k, utterance, key, first_col + i);
  }
  return sum * args->scale + bias;
}

#endif
