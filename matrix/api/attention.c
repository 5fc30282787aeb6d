/* The functions of <kmat/attention.h>. */
#include <kmat/attention.h>

#include "matrix/api/segments_operands.h"
#include "matrix/ops/nn/attention/attention.h"

KmStatus km_matrix_compute_attention(KmMatrix *dst, const KmMatrix *q, const KmMatrix *k,
                                     const KmMatrix *v, const KmAttention *options) {
  static const KmAttention defaults;
  if (!options) options = &defaults;
  KmAttentionArgs args = {.head_count = options->head_count,
                          .key_head_count = options->key_head_count,
                          .scale = options->scale,
                          .dst = *AS_DENSE(dst),
                          .q = *AS_DENSE(q),
                          .k = *AS_DENSE(k),
                          .v = *AS_DENSE(v),
                          .bias = *AS_DENSE(options->bias),
                          .key_cache = *AS_DENSE(options->key_cache),
                          .value_cache = *AS_DENSE(options->value_cache),
                          .segments = *AS_SEGMENTS(options->segments),
                          .key_segments = options->key_segments
                                              ? *AS_SEGMENTS(options->key_segments)
                                              : *AS_SEGMENTS(options->segments),
                          .cache_segments = *AS_SEGMENTS(options->cache_segments)};
  const KmMaskOptions mask = {options->is_causal, options->left_context, options->right_context,
                              options->chunk_size};
  return KM_RUN(km_run_attention(&args, &mask));
}

KmStatus km_matrix_apply_rotary_embedding(KmMatrix *dst, const KmMatrix *src,
                                          const KmRotary *options) {
  static const KmRotary defaults;
  if (!options) options = &defaults;
  KmRotaryArgs args = {.dst = *AS_DENSE(dst),
                       .src = *AS_DENSE(src),
                       .segments = *AS_SEGMENTS(options->segments),
                       .cache_segments = *AS_SEGMENTS(options->cache_segments),
                       .head_count = options->head_count,
                       .first_position = options->first_position,
                       .is_interleaved = options->is_interleaved};
  return KM_RUN(km_run_rotary(&args, options->rotary_dim, options->base, options->is_inverse));
}
