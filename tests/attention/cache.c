/* Segments, and the functions that maintain a cache. */
#include "tests/attention/support.h"

static void assert_array(const KmCuArray *array, const int32_t *expected, int count) {
  int32_t actual[16];
  ck_assert_int_eq(array->dim, count);
  ck_ok(km_cu_array_copy_to_values(array, actual, COUNT_OF(actual)));
  ck_assert_mem_eq(actual, expected, count * sizeof *actual);
}

static void copy_expected_rows(const KmMatrix *dst, int dst_row, const KmMatrix *src, int src_row,
                               int count) {
  memcpy(get_element(dst, dst_row, 0), get_element(src, src_row, 0),
         count * src->cols * sizeof(double));
}

START_TEST(new_lengths_keep_the_bounds) {
  KmCuSegments segments = {0};
  ck_ok(km_cu_segments_assign(&segments, (int32_t[]){4, 0, 3}, 3));
  assert_array(&segments.starts, (int32_t[]){0, 4, 4}, 3);
  ck_ok(km_cu_segments_set_lengths(&segments, (int32_t[]){1, 4, 1}, 3));
  ck_fails(km_cu_segments_set_lengths(&segments, (int32_t[]){5, 0, 0}, 3), KM_ERR_RANGE,
           "maximum 5");
  ck_fails(km_cu_segments_set_lengths(&segments, (int32_t[]){4, 4, 0}, 3), KM_ERR_RANGE, "sum 8");
  ck_fails(km_cu_segments_assign(&segments, (int32_t[]){1, -2}, 2), KM_ERR_RANGE,
           "lengths[1] is -2");
  ck_fails(km_cu_segments_assign(&segments, (int32_t[]){INT32_MAX, 1}, 2), KM_ERR_SHAPE,
           "2147483648 rows");
  assert_array(&segments.starts, (int32_t[]){0, 1, 5}, 3);
  assert_array(&segments.lengths, (int32_t[]){1, 4, 1}, 3);
  ck_assert(segments.max_length == 4 && segments.row_count == 7);
  km_cu_segments_free(&segments);
}
END_TEST

START_TEST(append_advance_and_reorder_move_the_expected_rows) {
  seed_generator(_i);
  const bool is_cu = on_gpu() || _i % 2, is_aligned = _i < 4;
  const KmDtype dtype = _i % 4 == 3 ? KM_F64 : select_dtype(_i % 4);
  Batch cached = create_cache_batch(4, (int32_t[]){30, 0, 7, 38}, 40),
        added = create_batch(4, (int32_t[]){3, 5, 0, 2}, STACKED);
  TestMatrix cache = create_matrix(dtype, 160, 72, is_aligned),
             src = create_matrix(dtype, 10, 72, is_aligned);
  void *cache_segments = &cached.segments, *segments = &added.segments;
  KmCuArray array = {0};
  ck_ok(km_cu_array_resize(&array, 10, KM_UNDEFINED));
  ck_ok(CALL_API(is_cu, array_set_positions, (void *)&array, segments, cache_segments));
  assert_array(&array, (int32_t[]){30, 31, 32, 0, 1, 2, 3, 4, 38, 39}, 10);
  ck_ok(CALL_API(is_cu, array_set_positions, (void *)&array, segments, nullptr));
  assert_array(&array, (int32_t[]){0, 1, 2, 0, 1, 2, 3, 4, 0, 1}, 10);

  ck_ok(CALL_API(is_cu, matrix_append_to_cache, (void *)&cache.view, cache_segments,
                 (void *)&src.view, segments));
  ck_ok(CALL_API(is_cu, segments_advance, cache_segments, segments));
  for (int i = 0; i < 4; i++)
    copy_expected_rows(&cache.values, 40 * i + cached.lengths[i], &src.values, added.starts[i],
                       added.lengths[i]);
  assert_matrix(&cache, nullptr, "append");
  const int32_t lengths[] = {33, 5, 7, 40}, indexes[] = {3, 1, 0, 0};
  assert_array(&cached.segments.lengths, lengths, 4);

  KmMatrix previous = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&previous, &cache.values, KM_NO_TRANS));
  ck_ok(km_cu_array_assign_values(&array, indexes, 4));
  ck_ok(CALL_API(is_cu, matrix_reorder_cache, (void *)&cache.view, cache_segments, (void *)&array));
  ck_ok(CALL_API(is_cu, segments_reorder, cache_segments, (void *)&array));
  for (int i = 0; i < 4; i++)
    copy_expected_rows(&cache.values, 40 * i, &previous, 40 * indexes[i], lengths[indexes[i]]);
  assert_matrix(&cache, nullptr, "reorder");
  assert_array(&cached.segments.lengths, (int32_t[]){40, 5, 33, 33}, 4);
  km_matrix_free(&previous), km_cu_array_free(&array), free_matrix(&cache), free_matrix(&src);
  km_cu_segments_free(&cached.segments), km_cu_segments_free(&added.segments);
}
END_TEST

static KmStatus wait_for_status(KmStatus status) {
  return status == KM_OK ? km_device_synchronize() : status;
}

START_TEST(a_full_cache_and_an_invalid_index_are_errors) {
  seed_generator(_i);
  const int32_t row_count = _i ? 400 : 1;
  AttentionCase c = {{.head_count = 4, .key_head_count = 4}, .has_cache = true};
  c.queries = create_batch(1, &row_count, STACKED), c.keys = create_batch(1, &row_count, STACKED);
  c.cache = create_cache_batch(1, (int32_t[]){501 - row_count}, 500);
  create_attention_operands(&c, KM_F16, 64, 64, true);
  KmCuSegments *cached = &c.cache.segments;
  ck_fails(wait_for_status(run_attention_case(&c)), KM_ERR_RANGE, "needs 501 rows");
  ck_fails(
      wait_for_status(km_cu_matrix_append_to_cache(&c.key_cache.view, cached, &c.k.view, nullptr)),
      KM_ERR_RANGE, "at most 500");
  ck_fails(wait_for_status(km_cu_segments_advance(cached, &c.keys.segments)), KM_ERR_RANGE,
           "utterance 0");
  const KmCuArray *indexes = &c.keys.segments.lengths;
  ck_fails(wait_for_status(km_cu_matrix_reorder_cache(&c.key_cache.view, cached, indexes)),
           KM_ERR_RANGE, "indexes");
  ck_fails(wait_for_status(km_cu_segments_reorder(cached, indexes)), KM_ERR_RANGE, "[0, 1)");
  assert_matrix(&c.dst, nullptr, "dst");
  assert_matrix(&c.key_cache, nullptr, "key_cache");
  assert_array(&cached->lengths, c.cache.lengths, 1);
  ck_ok(km_cu_segments_set_lengths(cached, (int32_t[]){--c.cache.lengths[0]}, 1));
  check_attention_case(&c, 13, "the last row of the cache");
}
END_TEST

constexpr int STEP_COUNT = 40;
constexpr int WIDTH = 128;

typedef struct Decoder {
  TestMatrix qkv, output, cache;
  Batch step, cached;
  int body_call_count;
} Decoder;

static void run_layer(TestMatrix *qkv, TestMatrix *output, KmCuAttention options) {
  KmCuMatrix qk = km_cu_matrix_col_range(&qkv->view, 0, 2 * (int64_t)WIDTH), parts[3];
  for (int64_t i = 0; i < 3; i++) parts[i] = km_cu_matrix_col_range(&qkv->view, i * WIDTH, WIDTH);
  km_cu_matrix_apply_rotary_embedding(
      &qk, &qk,
      &(KmCuRotary){4, .segments = options.segments, .cache_segments = options.cache_segments});
  options.head_count = 2, options.is_causal = true;
  km_cu_matrix_compute_attention(&output->view, &parts[0], &parts[1], &parts[2], &options);
}

static void run_decoder_step(void *user) {
  Decoder *d = user;
  KmCuMatrix keys = km_cu_matrix_col_range(&d->cache.view, 0, WIDTH),
             values = km_cu_matrix_col_range(&d->cache.view, WIDTH, WIDTH);
  run_layer(&d->qkv, &d->output,
            (KmCuAttention){.segments = &d->step.segments,
                            .key_cache = &keys,
                            .value_cache = &values,
                            .cache_segments = &d->cached.segments});
  km_cu_segments_advance(&d->cached.segments, &d->step.segments);
  d->body_call_count++;
}

START_TEST(one_graph_decodes_like_an_uncached_pass) {
  seed_generator(1);
  TestMatrix qkv = create_matrix(KM_F32, 2L * STEP_COUNT, 3L * WIDTH, true),
             output = create_matrix(KM_F32, 2L * STEP_COUNT, WIDTH, true);
  Decoder d = {create_matrix(KM_F32, 2, 3L * WIDTH, true), create_matrix(KM_F32, 2, WIDTH, true),
               create_matrix(KM_F32, 2L * STEP_COUNT, 2L * WIDTH, true),
               create_batch(2, (int32_t[]){1, 1}, STACKED),
               create_cache_batch(2, (int32_t[]){0, 0}, STEP_COUNT)};
  KmGraph graph = {0};
  for (int step = 0; step < STEP_COUNT; step++) {
    ck_ok(km_cu_matrix_copy_from_mat(
        &d.qkv.view, KM_REF(km_cu_matrix_row_step(&qkv.view, step, 2, STEP_COUNT)), KM_NO_TRANS));
    ck_ok(step ? km_graph_replay(&graph) : km_graph_record(&graph, run_decoder_step, &d));
    ck_ok(
        km_cu_matrix_copy_from_mat(KM_REF(km_cu_matrix_row_step(&output.view, step, 2, STEP_COUNT)),
                                   &d.output.view, KM_NO_TRANS));
  }
  if (on_gpu()) ck_assert_int_eq(d.body_call_count, 1);
  ck_ok(km_cu_matrix_copy_to_host(&output.view, &output.values, KM_NO_TRANS));
  run_layer(&qkv, &output, (KmCuAttention){.segments = &d.cached.segments});
  KmMatrix tolerances = create_zeros(2L * STEP_COUNT, WIDTH);
  ck_ok(km_matrix_set(&tolerances, 3e-6));
  ck_ok(km_error());
  assert_matrix(&output, &tolerances, "uncached pass");
  km_graph_free(&graph), km_matrix_free(&tolerances), free_matrix(&qkv), free_matrix(&output);
  free_matrix(&d.qkv), free_matrix(&d.output), free_matrix(&d.cache);
  km_cu_segments_free(&d.step.segments), km_cu_segments_free(&d.cached.segments);
}
END_TEST

void add_cache_tests(TCase *tests) {
  tcase_add_test(tests, new_lengths_keep_the_bounds);
  tcase_add_loop_test(tests, append_advance_and_reorder_move_the_expected_rows, 0, 8);
  tcase_add_loop_test(tests, a_full_cache_and_an_invalid_index_are_errors, 0, 2);
  tcase_add_test(tests, one_graph_decodes_like_an_uncached_pass);
}
