/* Attention with random shapes and options, and with known results. */
#include "tests/attention/support.h"

static int64_t draw_context(int max_length) {
  const int kind = draw_index(6);
  return kind == 0 ? KM_NO_CONTEXT : kind < 3 ? 1 + draw_index(max_length) : 0;
}

static KmCuAttention draw_options(int max_key_count) {
  KmCuAttention options = {.key_head_count = 1 + draw_index(3)};
  options.head_count = options.key_head_count * (draw_index(2) ? 1 : 2 + draw_index(4));
  options.scale = draw_index(4) ? 0 : 0.25;
  if (draw_index(3) == 0) return options;
  options.is_causal = draw_index(2);
  options.left_context = draw_context(max_key_count);
  options.right_context = options.is_causal ? 0 : draw_context(max_key_count);
  options.chunk_size = draw_index(3) ? 0 : 1 + draw_index(40);
  return options;
}

static void draw_batches(AttentionCase *c, int max_query_count, int max_key_count) {
  c->has_segments = draw_index(4);
  c->has_cache = draw_index(3) == 0;
  const int count = c->has_segments ? 1 + draw_index(MAX_UTTERANCES) : 1;
  int32_t query_counts[MAX_UTTERANCES], key_counts[MAX_UTTERANCES], cached_counts[MAX_UTTERANCES];
  for (int i = 0; i < count; i++) {
    query_counts[i] = draw_index(12) ? 1 + draw_index(max_query_count) : 0;
    key_counts[i] = draw_index(12) ? 1 + draw_index(max_key_count) : 0;
    cached_counts[i] = c->has_cache ? key_counts[i] : 0;
    if (c->has_cache)
      key_counts[i] = draw_index(4) ? query_counts[i] : draw_index(max_query_count + 1);
  }
  c->queries = create_batch(count, query_counts, c->has_segments ? draw_index(2) : STACKED);
  c->keys = create_batch(count, key_counts, c->has_segments ? draw_index(3) : STACKED);
  if (c->has_cache)
    c->cache = create_cache_batch(count, cached_counts, max_key_count + max_query_count);
}

static void draw_bias(AttentionCase *c, KmDtype dtype) {
  const int64_t rows = (int[]){c->queries.row_count, c->queries.max_length, 1}[draw_index(3)];
  const int64_t width = c->has_cache ? c->cache.max_length : c->keys.max_length;
  const int64_t cols = width * (draw_index(2) ? c->options.head_count : 1);
  c->has_bias = true;
  c->bias = create_matrix(draw_index(2) ? dtype : KM_F32, rows, cols, false);
  for (int64_t i = 0; i < rows * cols; i += 1 + draw_index(20))
    *get_element(&c->bias.values, 0, i) = -INFINITY;
  upload_matrix(&c->bias);
}

static void check_random_case(int seed, int max_query_count, int max_key_count, int step) {
  static const int sizes[] = {1, 8, 20, 32, 36, 64, 64, 64, 64, 80, 128, 128, 200, 256};
  seed_generator(seed);
  AttentionCase c = {draw_options(max_key_count), .uses_host_api = !on_gpu() && seed % 2};
  draw_batches(&c, max_query_count, max_key_count);
  const int head_size = sizes[draw_index(COUNT_OF(sizes))];
  const int value_size = draw_index(5) ? head_size : sizes[draw_index(COUNT_OF(sizes))];
  const bool is_aligned = draw_index(5);
  create_attention_operands(&c, select_dtype(seed), head_size, value_size, is_aligned);
  if (draw_index(4) == 0) draw_bias(&c, select_dtype(seed));
  char label[200];
  snprintf(
      label, sizeof label,
      "seed %d, %d utterances of up to %dx%d, %d/%d heads of %d/%d, bias %d, cache %d, aligned %d",
      seed, c.queries.count, c.queries.max_length, c.keys.max_length, c.options.head_count,
      c.options.key_head_count, head_size, value_size, c.has_bias, c.has_cache, is_aligned);
  check_attention_case(&c, step, label);
}

START_TEST(few_queries_match_the_definition) {
  for (int seed = 10 * _i; seed < 10 * _i + 10; seed++)
    check_random_case(seed, seed % 4 ? 1 + seed % 7 : 1, seed % 5 ? 150 : 700, 1);
}
END_TEST

/* A GPU uses its tensor cores only for large problems. */
START_TEST(many_queries_match_the_definition) {
  for (int seed = 1000 + 5 * _i; seed < 1005 + 5 * _i; seed++)
    check_random_case(seed,
                      on_gpu()   ? 500
                      : seed % 2 ? 30
                                 : 230,
                      on_gpu() ? 800 : 200, on_gpu() ? 29 : 7);
}
END_TEST

START_TEST(long_sequences_keep_their_accuracy) {
  seed_generator(_i);
  AttentionCase c = {{.head_count = 2, .key_head_count = 1}};
  c.queries = create_batch(1, (int32_t[]){_i < DTYPE_COUNT ? 1 : 300}, STACKED);
  c.keys = create_batch(1, (int32_t[]){9000}, STACKED);
  create_attention_operands(&c, select_dtype(_i), 64, 64, true);
  ck_ok(km_matrix_add(&c.v.values, 3)); /* sums of one sign show biased rounding */
  upload_matrix(&c.v);
  check_attention_case(&c, 41, "9000 keys");
}
END_TEST

/* A GPU has more blocks than it can run at once, and gives them more queries. */
START_TEST(large_batches_match_the_definition) {
  seed_generator(_i);
  AttentionCase c = {{.head_count = 26, .key_head_count = 13, .is_causal = _i % 2},
                     .has_segments = true};
  const int32_t lengths[] = {_i < 2 ? 510 : 380, 260, 1, 333, 129};
  c.queries = create_batch(MAX_UTTERANCES, lengths, STACKED);
  c.keys = create_batch(MAX_UTTERANCES, lengths, STACKED);
  create_attention_operands(&c, select_dtype(_i), 16, 16, true);
  check_attention_case(&c, 23, "large batch");
}
END_TEST

START_TEST(a_causal_mask_is_aligned_to_the_last_key) {
  float zeros[5] = {}, values[] = {1, 2, 3, 4, 5}, result[2];
  const KmMatrix q = km_matrix_wrap(zeros, KM_F32, 2, 1, 1),
                 k = km_matrix_wrap(zeros, KM_F32, 5, 1, 1),
                 v = km_matrix_wrap(values, KM_F32, 5, 1, 1);
  KmMatrix dst = km_matrix_wrap(result, KM_F32, 2, 1, 1);
  ck_ok(km_matrix_compute_attention(&dst, &q, &k, &v, &(KmAttention){.is_causal = true}));
  ck_assert(result[0] == 2.5f && result[1] == 3);
  ck_ok(km_matrix_compute_attention(&dst, &q, &k, &v, nullptr));
  ck_assert(result[0] == 3 && result[1] == 3);
}
END_TEST

START_TEST(results_repeat_at_any_thread_count) {
  seed_generator(_i);
  AttentionCase c = {{.head_count = 6, .key_head_count = 3, .is_causal = true},
                     .has_segments = true};
  c.queries = create_batch(2, _i % 2 ? (int32_t[]){400, 130} : (int32_t[]){1, 2}, STACKED);
  c.keys = create_batch(2, (int32_t[]){500, 900}, STACKED);
  create_attention_operands(&c, select_dtype(_i / 2), 64, 64, true);
  for (int thread_count = 1; thread_count <= 7; thread_count += 3) {
    km_set_num_threads(thread_count);
    ck_ok(run_attention_case(&c));
    if (thread_count == 1)
      ck_ok(km_cu_matrix_copy_to_host(&c.dst.view, &c.dst.values, KM_NO_TRANS));
    assert_matrix(&c.dst, nullptr, "repeated call");
  }
  km_set_num_threads(0);
  check_attention_case(&c, 17, "threads");
}
END_TEST

void add_attention_tests(TCase *tests) {
  tcase_add_loop_test(tests, few_queries_match_the_definition, 0, on_gpu() ? 24 : 9);
  tcase_add_loop_test(tests, many_queries_match_the_definition, 0, on_gpu() ? 24 : 12);
  tcase_add_loop_test(tests, long_sequences_keep_their_accuracy, 0, 2 * DTYPE_COUNT);
  if (on_gpu()) tcase_add_loop_test(tests, large_batches_match_the_definition, 0, 4);
  tcase_add_test(tests, a_causal_mask_is_aligned_to_the_last_key);
  tcase_add_loop_test(tests, results_repeat_at_any_thread_count, 0, 4);
}
