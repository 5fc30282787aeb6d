/* Attention by its definition, in double precision. */
#include <stdlib.h>

#include "tests/attention/support.h"

static bool is_in_batch(const Batch *batch, int64_t row) {
  for (int i = 0; i < batch->count; i++) {
    if (row >= batch->starts[i] && row < batch->starts[i] + batch->lengths[i]) return true;
  }
  return false;
}

/* The rows that belong to no utterance are NaN. */
static TestMatrix create_batch_matrix(const Batch *batch, KmDtype dtype, int64_t cols,
                                      bool is_aligned) {
  TestMatrix m = create_matrix(dtype, batch->row_count, cols, is_aligned);
  for (int64_t r = 0; r < batch->row_count; r++) {
    for (int64_t c = is_in_batch(batch, r) ? cols : 0; c < cols; c++)
      *get_element(&m.values, r, c) = NAN;
  }
  upload_matrix(&m);
  return m;
}

void create_attention_operands(AttentionCase *c, KmDtype dtype, int head_size, int value_size,
                               bool is_aligned) {
  const int64_t head_count = c->options.head_count, key_head_count = c->options.key_head_count;
  c->dst = create_matrix(dtype, c->queries.row_count, head_count * value_size, is_aligned);
  c->q = create_batch_matrix(&c->queries, dtype, head_count * head_size, is_aligned);
  c->k = create_batch_matrix(&c->keys, dtype, key_head_count * head_size, is_aligned);
  c->v = create_batch_matrix(&c->keys, dtype, key_head_count * value_size, is_aligned);
  if (!c->has_cache) return;
  c->key_cache = create_batch_matrix(&c->cache, dtype, c->k.view.cols, is_aligned);
  c->value_cache = create_batch_matrix(&c->cache, dtype, c->v.view.cols, is_aligned);
}

KmStatus run_attention_case(AttentionCase *c) {
  KmCuAttention options = c->options;
  if (c->has_bias) options.bias = &c->bias.view;
  if (c->has_segments)
    options.segments = &c->queries.segments, options.key_segments = &c->keys.segments;
  if (c->has_cache) {
    options.key_cache = &c->key_cache.view;
    options.value_cache = &c->value_cache.view;
    options.cache_segments = &c->cache.segments;
  }
  return CALL_API(!c->uses_host_api, matrix_compute_attention, (void *)&c->dst.view,
                  (void *)&c->q.view, (void *)&c->k.view, (void *)&c->v.view, (void *)&options);
}

static bool is_visible(const KmCuAttention *options, int64_t position, int64_t key) {
  const int64_t size = options->chunk_size ? options->chunk_size : 1;
  const int64_t first = (int64_t)floor((double)position / (double)size) * size,
                last = first + size - 1;
  const int64_t left = options->left_context,
                right = options->is_causal ? KM_NO_CONTEXT : options->right_context;
  if (key < first) return left == 0 || first - key <= left;
  return key <= last || right == 0 || key - last <= right;
}

static double get_bias(const AttentionCase *c, int utterance, int head, int query, int key) {
  if (!c->has_bias) return 0;
  const KmMatrix *bias = &c->bias.values;
  const int64_t width = c->has_cache ? c->cache.max_length : c->keys.max_length;
  const int64_t row = bias->rows == c->queries.row_count ? c->queries.starts[utterance] + query
                      : bias->rows == 1                  ? 0
                                                         : query;
  return *get_element(bias, row, (bias->cols == width ? 0 : head * width) + key);
}

/* Sets one head of a row of dst. Its tolerance allows for the rounding of the scores and of the
 * sums in float32, and of the weights and the result in the dtype. */
static void compute_expected_head(AttentionCase *c, KmMatrix *tolerances, int utterance, int head,
                                  int query) {
  const KmMatrix *k = c->has_cache ? &c->key_cache.values : &c->k.values,
                 *v = c->has_cache ? &c->value_cache.values : &c->v.values;
  const int first_key = (c->has_cache ? &c->cache : &c->keys)->starts[utterance];
  const int key_count = c->keys.lengths[utterance] + c->cache.lengths[utterance];
  const int64_t size = c->q.view.cols / c->options.head_count,
                value_size = c->dst.view.cols / c->options.head_count;
  const int64_t key_head = head / (c->options.head_count / c->options.key_head_count),
                row = c->queries.starts[utterance] + query;
  const double scale = c->options.scale != 0 ? c->options.scale : 1 / sqrt((double)size),
               *q = get_element(&c->q.values, row, head * size);
  double *scores = calloc(2 * key_count + 1, sizeof(double)), *magnitudes = scores + key_count,
         max_score = -INFINITY, sum = 0;
  for (int j = 0; j < key_count; j++) {
    const double bias = get_bias(c, utterance, head, query, j),
                 *key = get_element(k, first_key + j, key_head * size);
    scores[j] = -INFINITY;
    if (bias == -INFINITY ||
        !is_visible(&c->options, key_count - c->queries.lengths[utterance] + query, j))
      continue;
    double product = 0;
    for (int64_t i = 0; i < size; i++)
      product += q[i] * key[i], magnitudes[j] += fabs(q[i] * key[i]);
    scores[j] = scale * product + bias;
    magnitudes[j] = scale * magnitudes[j] + fabs(bias);
    max_score = fmax(max_score, scores[j]);
  }
  for (int j = 0; j < key_count; j++)
    sum += scores[j] == -INFINITY ? 0 : exp(scores[j] - max_score);
  double *expected = get_element(&c->dst.values, row, head * value_size),
         *tolerance = get_element(tolerances, row, head * value_size);
  const KmDtype dtype = c->dst.view.dtype;
  for (int64_t i = 0; i < value_size; i++)
    expected[i] = 0, tolerance[i] = dtype == KM_F16 ? 0x1p-22 : 0;
  for (int j = 0; j < key_count; j++) {
    if (scores[j] == -INFINITY) continue;
    const double weight = exp(scores[j] - max_score) / sum,
                 *value = get_element(v, first_key + j, key_head * value_size);
    const double relative_error =
        2 * get_unit_roundoff(dtype) + 0x1p-24 * (8 + (2 + (double)size / 128) * magnitudes[j]);
    for (int64_t i = 0; i < value_size; i++) {
      expected[i] += weight * value[i];
      if (isfinite(value[i]) && weight > 0)
        tolerance[i] += weight * fabs(value[i]) * relative_error;
    }
  }
  free(scores);
}

static void append_expected_rows(const AttentionCase *c, const KmMatrix *cache,
                                 const KmMatrix *src) {
  for (int i = 0; i < c->keys.count; i++) {
    for (int r = 0; r < c->keys.lengths[i]; r++) {
      memcpy(get_element(cache, c->cache.starts[i] + c->cache.lengths[i] + r, 0),
             get_element(src, c->keys.starts[i] + r, 0), src->cols * sizeof(double));
    }
  }
}

void check_attention_case(AttentionCase *c, int step, const char *label) {
  ck_assert_msg(run_attention_case(c) == KM_OK, "%s: %s", label, km_error_message());
  if (c->has_cache) {
    append_expected_rows(c, &c->key_cache.values, &c->k.values);
    append_expected_rows(c, &c->value_cache.values, &c->v.values);
    assert_matrix(&c->key_cache, nullptr, "key_cache");
    assert_matrix(&c->value_cache, nullptr, "value_cache");
  }
  KmMatrix tolerances = create_zeros(c->dst.view.rows, c->dst.view.cols);
  const int head_count = c->options.head_count, value_size = (int)tolerances.cols / head_count;
  for (int i = 0; i < c->queries.count; i++) {
    for (int n = 0; n < c->queries.lengths[i] * head_count; n++) {
      const int query = n / head_count, head = n % head_count;
      for (int col = 0; col < value_size; col++)
        *get_element(&tolerances, c->queries.starts[i] + query, head * value_size + col) = INFINITY;
      if ((query + head) % step == 0) compute_expected_head(c, &tolerances, i, head, query);
    }
  }
  assert_matrix(&c->dst, &tolerances, label);
  km_matrix_free(&tolerances);
  TestMatrix *matrices[] = {&c->dst, &c->q, &c->k, &c->v, &c->bias, &c->key_cache, &c->value_cache};
  for (int i = 0; i < COUNT_OF(matrices); i++) free_matrix(matrices[i]);
  Batch *batches[] = {&c->queries, &c->keys, &c->cache};
  for (int i = 0; i < COUNT_OF(batches); i++) km_cu_segments_free(&batches[i]->segments);
}
