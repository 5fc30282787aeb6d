#include "matrix/ops/nn/attention/attention.h"

#include <float.h>
#include <kmat/attention.h>
#include <math.h>

#include "matrix/core/operation.h"
#include "matrix/ops/nn/attention/cache.h"

static bool is_given(const KmDense *d) { return d->memory.role != KM_NULL; }

static KmStatus check_operand(const KmAttentionArgs *args, const KmDense *d) {
  KM_TRY(km_check_operand(d, KM_ACCEPTED_DTYPES(attention)));
  KM_TRY(km_check_same_dtype(&args->q, d));
  KM_TRY(km_check_same_device(&args->q, d));
  if (km_max(d->rows, km_max(d->cols, d->rows > 1 ? d->stride : 0)) < KM_MAX_ATTENTION_ROWS)
    return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "%s has shape " KM_SHAPE " and stride %" PRId64
                 "; expected each to be less than 2^30",
                 KM_OPERAND_OF(d), d->stride);
}

static KmStatus get_head_size(const KmDense *m, const char *name, int head_count, int *size) {
  KM_TRY(km_check_head_count(m, name, head_count));
  if (m->cols / head_count > KM_MAX_HEAD_SIZE) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " has heads of %" PRId64 " columns with %s = %d; expected at most %d",
                   KM_OPERAND_OF(m), m->cols / head_count, name, head_count, KM_MAX_HEAD_SIZE);
  }
  *size = (int)(m->cols / head_count);
  return KM_OK;
}

static KmStatus resolve_heads(KmAttentionArgs *args) {
  if (args->head_count == 0) args->head_count = 1;
  if (args->key_head_count == 0) args->key_head_count = args->head_count;
  KM_TRY(get_head_size(&args->q, "head_count", args->head_count, &args->head_size));
  if (args->key_head_count < 0 || args->head_count % args->key_head_count != 0) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "options->key_head_count is %d; expected a divisor of head_count = %d",
                   args->key_head_count, args->head_count);
  }
  args->group_size = args->head_count / args->key_head_count;
  KM_TRY(get_head_size(&args->v, "key_head_count", args->key_head_count, &args->value_size));
  KM_TRY(km_check_shape(&args->k, args->k.rows, (int64_t)args->key_head_count * args->head_size));
  KM_TRY(km_check_shape(&args->v, args->k.rows, args->v.cols));
  KM_TRY(km_check_shape(&args->dst, args->q.rows, (int64_t)args->head_count * args->value_size));
  if (args->head_size == 0 && !km_is_empty(&args->dst)) {
    return KM_FAIL(KM_ERR_SHAPE, "q has shape " KM_SHAPE "; expected at least one column",
                   KM_SHAPE_OF(&args->q));
  }
  if (args->scale == 0) args->scale = 1 / sqrt((double)km_max(args->head_size, 1));
  args->base2_scale = (float)(args->scale * KM_LOG2_E);
  if (args->scale >= FLT_MIN && args->scale <= FLT_MAX / 2) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "options->scale is %g; expected 0 or a value in [%g, %g]",
                 args->scale, FLT_MIN, FLT_MAX / 2);
}

static KmStatus resolve_context(const char *name, int64_t option, int *context) {
  if (option < KM_NO_CONTEXT) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "options->%s is %" PRId64 "; expected KM_NO_CONTEXT or a value >= 0", name,
                   option);
  }
  *context = option == 0 ? KM_MAX_ATTENTION_ROWS : (int)km_clamp(option, 0, KM_MAX_ATTENTION_ROWS);
  return KM_OK;
}

static KmStatus resolve_mask(KmAttentionArgs *args, const KmMaskOptions *mask) {
  KM_TRY(resolve_context("left_context", mask->left_context, &args->left_context));
  KM_TRY(resolve_context("right_context", mask->right_context, &args->right_context));
  if (mask->is_causal && mask->right_context > 0) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "options->right_context is %" PRId64 "; expected 0 with is_causal",
                   mask->right_context);
  }
  if (mask->is_causal) args->right_context = 0;
  if (mask->chunk_size < 0) {
    return KM_FAIL(KM_ERR_ARGUMENT, "options->chunk_size is %" PRId64 "; expected a value >= 0",
                   mask->chunk_size);
  }
  args->chunk_size = (int)km_clamp(mask->chunk_size, 1, KM_MAX_ATTENTION_ROWS);
  return KM_OK;
}

static KmStatus resolve_segments(KmAttentionArgs *args) {
  KM_TRY(km_check_segments(&args->segments, &args->dst, true));
  KM_TRY(km_check_segments(&args->key_segments, &args->k, false));
  KM_TRY(km_check_same_device(&args->dst, &args->key_segments.lengths));
  KM_TRY(km_check_same_segment_count(&args->segments, &args->key_segments));
  args->max_key_count = (int)args->key_segments.max_length;
  if (!is_given(&args->key_cache) && !is_given(&args->value_cache) &&
      !km_has_segments(&args->cache_segments)) {
    return KM_OK;
  }
  KM_TRY(check_operand(args, &args->key_cache));
  KM_TRY(check_operand(args, &args->value_cache));
  KM_TRY(km_check_append(&args->key_cache, &args->cache_segments, &args->k, &args->key_segments));
  KM_TRY(km_check_append(&args->value_cache, &args->cache_segments, &args->v, &args->key_segments));
  args->max_key_count = (int)args->cache_segments.max_length;
  return km_check_same_device(&args->dst, &args->cache_segments.lengths);
}

static KmStatus resolve_bias(KmAttentionArgs *args) {
  const KmDense *bias = &args->bias;
  if (!is_given(bias)) return KM_OK;
  KM_TRY(km_check_operand(bias, KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(args->q.dtype)));
  KM_TRY(km_check_same_device(&args->q, bias));
  const int64_t key_count = args->max_key_count, query_count = args->segments.max_length;
  if ((bias->rows != args->q.rows && bias->rows != query_count && bias->rows != 1) ||
      (bias->cols != key_count && bias->cols != key_count * args->head_count)) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has shape " KM_SHAPE "; expected %" PRId64 ", %" PRId64
                   " or 1 rows, and %" PRId64 " or %" PRId64 " columns",
                   KM_OPERAND_OF(bias), args->q.rows, query_count, key_count,
                   key_count * args->head_count);
  }
  args->is_bias_shared = bias->rows != args->q.rows;
  args->bias_row_stride = bias->rows == 1 ? 0 : bias->stride;
  args->bias_head_stride = bias->cols == key_count ? 0 : key_count;
  return KM_OK;
}

static KmStatus check_overlaps(const KmAttentionArgs *args) {
  constexpr int OUTPUT_COUNT = 3;
  constexpr int OPERAND_COUNT = 7;
  const KmDense *operands[OPERAND_COUNT] = {
      &args->dst, &args->key_cache, &args->value_cache, &args->q, &args->k, &args->v, &args->bias};
  for (int i = 0; i < OUTPUT_COUNT; i++) {
    for (int j = i + 1; operands[i]->data && j < OPERAND_COUNT; j++)
      KM_TRY(km_check_disjoint(operands[i], operands[j]));
  }
  return KM_OK;
}

KmStatus km_run_attention(KmAttentionArgs *args, const KmMaskOptions *mask) {
  const KmDense *dst = &args->dst;
  KM_TRY(check_operand(args, &args->q));
  KM_TRY(check_operand(args, &args->k));
  KM_TRY(check_operand(args, &args->v));
  KM_TRY(check_operand(args, dst));
  KM_TRY(resolve_heads(args));
  KM_TRY(resolve_mask(args, mask));
  KM_TRY(resolve_segments(args));
  KM_TRY(resolve_bias(args));
  KM_TRY(check_overlaps(args));
  if (km_is_empty(&args->k)) km_accept_empty(&args->k);
  if (km_is_empty(dst) || args->segments.max_length == 0) {
    km_accept_empty(dst);
    const KmCacheArgs append = km_make_append_args(args);
    return km_has_cache(args) ? km_submit_cache_action(&append) : KM_OK;
  }
  return KM_SUBMIT(
      attention, km_get_device_id(dst), args,
      {dst, km_has_segments(&args->segments) || km_has_cache(args) ? KM_UPDATES : KM_WRITES_ALL},
      {&args->q, KM_READS}, {&args->k, KM_READS}, {&args->v, KM_READS}, {&args->bias, KM_READS},
      {&args->key_cache, KM_UPDATES}, {&args->value_cache, KM_UPDATES},
      KM_SEGMENTS_OPERANDS(&args->segments), KM_SEGMENTS_OPERANDS(&args->key_segments),
      KM_SEGMENTS_OPERANDS(&args->cache_segments));
}
