/* Rotary position embedding against its definition. */
#include "tests/attention/support.h"

static void rotate_expected_row(double *dst, double *tolerances, const double *src,
                                const KmCuRotary *options, int size, int64_t position,
                                KmDtype dtype) {
  const int dim = options->rotary_dim ? options->rotary_dim : size;
  memcpy(dst, src, sizeof(double) * options->head_count * size);
  for (int i = 0; i < dim / 2; i++) {
    const double angle = (options->is_inverse ? -1 : 1) * (double)position *
                         pow(options->base != 0 ? options->base : 10000, -2.0 * i / dim);
    for (int head = 0; head < options->head_count; head++) {
      const int x = head * size + (options->is_interleaved ? 2 * i : i),
                y = x + (options->is_interleaved ? 1 : dim / 2);
      dst[x] = src[x] * cos(angle) - src[y] * sin(angle);
      dst[y] = src[x] * sin(angle) + src[y] * cos(angle);
      tolerances[x] = tolerances[y] =
          (get_unit_roundoff(dtype) + 0x1p-22) * hypot(src[x], src[y]) + 0x1p-25;
    }
  }
}

START_TEST(rotary_embedding_matches_the_definition) {
  for (int seed = 12 * _i; seed < 12 * _i + 12; seed++) {
    seed_generator(seed);
    const KmDtype dtype = select_dtype(seed);
    const int size = (int[]){2, 18, 64, 64, 80, 256}[draw_index(6)], count = 1 + draw_index(3);
    const bool is_aligned = draw_index(3), is_in_place = draw_index(2), has_segments = count > 1,
               has_cache = draw_index(2);
    Batch batch =
              create_batch(count, (int32_t[]){37, 0, 5}, has_segments ? draw_index(2) : STACKED),
          cached = create_cache_batch(count, (int32_t[]){9, 2, 1000}, 1000);
    KmCuRotary options = {1 + draw_index(9), .segments = has_segments ? &batch.segments : nullptr,
                          .cache_segments = has_cache ? &cached.segments : nullptr};
    options.rotary_dim = draw_index(2) ? 0 : (size + 2) / 4 * 2;
    options.base = draw_index(2) ? 0 : 500000;
    options.is_interleaved = draw_index(2), options.is_inverse = draw_index(4) == 0;
    options.first_position = (int[]){0, -20, 1000000}[draw_index(3)];
    const int cols = options.head_count * size;
    TestMatrix src = create_matrix(dtype, batch.row_count, cols, is_aligned),
               dst = create_matrix(dtype, batch.row_count, cols, is_aligned);
    if (is_in_place) ck_ok(km_matrix_copy_from_mat(&dst.values, &src.values, KM_NO_TRANS));
    upload_matrix(&dst);
    ck_ok(CALL_API(on_gpu() || seed % 2, matrix_apply_rotary_embedding, (void *)&dst.view,
                   (void *)(is_in_place ? &dst.view : &src.view), (void *)&options));
    KmMatrix tolerances = create_zeros(batch.row_count, cols);
    for (int i = 0; i < count; i++) {
      for (int r = 0, row = batch.starts[i]; r < batch.lengths[i]; r++, row++) {
        rotate_expected_row(get_element(&dst.values, row, 0), get_element(&tolerances, row, 0),
                            get_element(&src.values, row, 0), &options, size,
                            options.first_position + r + (has_cache ? cached.lengths[i] : 0),
                            dtype);
      }
    }
    char label[20];
    snprintf(label, sizeof label, "seed %d", seed);
    assert_matrix(&dst, &tolerances, label);
    km_matrix_free(&tolerances), free_matrix(&src), free_matrix(&dst);
    km_cu_segments_free(&batch.segments), km_cu_segments_free(&cached.segments);
  }
}
END_TEST

void add_rotary_tests(TCase *tests) {
  tcase_add_loop_test(tests, rotary_embedding_matches_the_definition, 0, 6);
}
