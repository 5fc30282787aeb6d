/* Invalid options. The misuse suite covers the operands that are parameters. */
#include "tests/attention/support.h"

typedef struct Rejection {
  KmCuAttention options;
  KmStatus status;
  const char *message;
} Rejection;

START_TEST(invalid_options_leave_the_output_unchanged) {
  seed_generator(1);
  TestMatrix dst = create_matrix(KM_F32, 6, 12, true), x = create_matrix(KM_F32, 6, 12, true),
             wide = create_matrix(KM_F32, 6, 258, true), keys = create_matrix(KM_F32, 8, 12, true),
             half = create_matrix(KM_F16, 6, 6, true);
  Batch two = create_batch(2, (int32_t[]){2, 4}, STACKED),
        one = create_batch(1, (int32_t[]){6}, STACKED),
        cache = create_cache_batch(1, (int32_t[]){0}, 8);
  KmCuSegments overlapping = {0};
  ck_ok(km_cu_segments_assign_ranges(&overlapping, (int32_t[]){2, 0}, (int32_t[]){4, 3}, 2));
  const Rejection rejections[] = {
      {{.head_count = 5}, KM_ERR_SHAPE, "multiple of head_count = 5"},
      {{.head_count = -1}, KM_ERR_ARGUMENT, "options->head_count is -1"},
      {{.head_count = 4, .key_head_count = 3}, KM_ERR_ARGUMENT, "key_head_count is 3"},
      {{.head_count = 4, .key_head_count = 2}, KM_ERR_SHAPE, "k has shape 6x12; expected 6x6"},
      {{.scale = -1}, KM_ERR_ARGUMENT, "scale is -1"},
      {{.scale = NAN}, KM_ERR_ARGUMENT, "scale is"},
      {{.left_context = -2}, KM_ERR_ARGUMENT, "left_context is -2"},
      {{.is_causal = true, .right_context = 3}, KM_ERR_ARGUMENT, "right_context is 3"},
      {{.chunk_size = -1}, KM_ERR_ARGUMENT, "chunk_size is -1"},
      {{.bias = &x.view}, KM_ERR_SHAPE, "options->bias has shape 6x12"},
      {{.bias = &half.view}, KM_ERR_DTYPE, "options->bias"},
      {{.head_count = 2, .bias = &dst.view}, KM_ERR_OVERLAP, "options->bias"},
      {{.segments = &cache.segments}, KM_ERR_SHAPE, "expected 8 rows"},
      {{.segments = &overlapping}, KM_ERR_OVERLAP, "ranges of options->segments"},
      {{.segments = &two.segments, .key_segments = &one.segments}, KM_ERR_SHAPE, "expected 2"},
      {{.key_cache = &keys.view}, KM_ERR_ARGUMENT, "options->value_cache"},
      {{.key_cache = &keys.view, .value_cache = &keys.view, .cache_segments = &one.segments},
       KM_ERR_ARGUMENT,
       "km_segments_reserve"},
      {{.key_cache = &keys.view, .value_cache = &keys.view, .cache_segments = &cache.segments},
       KM_ERR_OVERLAP,
       "options->key_cache"}};
  for (const Rejection *r = rejections; r < rejections + COUNT_OF(rejections); r++)
    ck_fails(km_cu_matrix_compute_attention(&dst.view, &x.view, &x.view, &x.view, &r->options),
             r->status, r->message);
  ck_fails(km_cu_matrix_compute_attention(&dst.view, &wide.view, &wide.view, &x.view, nullptr),
           KM_ERR_SHAPE, "at most 256");
  ck_fails(km_cu_matrix_apply_rotary_embedding(&dst.view, &x.view, &(KmCuRotary){.head_count = 4}),
           KM_ERR_SHAPE, "heads of 3 columns");
  ck_fails(km_cu_matrix_apply_rotary_embedding(&dst.view, &x.view, &(KmCuRotary){.rotary_dim = 14}),
           KM_ERR_SHAPE, "rotary_dim is 14");
  ck_fails(km_cu_matrix_apply_rotary_embedding(&dst.view, &x.view, &(KmCuRotary){.base = 0.5}),
           KM_ERR_ARGUMENT, "base is 0.5");
  assert_matrix(&dst, nullptr, "dst");
  assert_matrix(&keys, nullptr, "key_cache");
  free_matrix(&dst), free_matrix(&x), free_matrix(&wide), free_matrix(&keys), free_matrix(&half);
  km_cu_segments_free(&two.segments), km_cu_segments_free(&one.segments);
  km_cu_segments_free(&cache.segments), km_cu_segments_free(&overlapping);
}
END_TEST

void add_validation_tests(TCase *tests) {
  tcase_add_test(tests, invalid_options_leave_the_output_unchanged);
}
