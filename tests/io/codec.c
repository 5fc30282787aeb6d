/* Compression, through the Cu types: against Kaldi's files, and against the format's definition. */
#include "base/inline.h"
#include "tests/io/support.h"

static KmMatrix make_random_matrix(int64_t rows, int64_t cols, uint64_t seed) {
  KmMatrix m = {0};
  ck_ok(km_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  for (int64_t i = 0; i < rows * cols; i++) {
    const float unit = (float)(generate_random_bits(&seed) % 100001) / 100000;
    ((float *)m.data)[i] =
        i % cols % 5 == 3 ? floorf(3 * unit) : (float)(i % cols % 7) + 40 * unit * unit - 9;
  }
  return m;
}

static KmCuCompressedMatrix encode_matrix(const KmMatrix *m, KmCompression method) {
  KmCuMatrix x = {.dtype = m->dtype};
  KmCuCompressedMatrix c = {0};
  ck_ok(km_cu_matrix_assign_from_host(&x, m, KM_NO_TRANS));
  ck_ok(km_cu_compressed_copy_from_mat(&c, &x, method));
  km_cu_matrix_free(&x);
  return c;
}

/* Decodes on the host, whichever device `c` is on. */
static KmMatrix decode_matrix(const KmCuCompressedMatrix *c) {
  KmCompressedMatrix host = {0};
  KmMatrix m = {0};
  ck_ok(km_cu_compressed_assign_to_host(c, &host));
  ck_ok(km_matrix_resize(&m, c->rows, c->cols, KM_UNDEFINED));
  ck_ok(km_compressed_copy_to_mat(&host, &m, KM_NO_TRANS));
  km_compressed_free(&host);
  return m;
}

static void ck_same_bits(const KmCuMatrix *actual, const KmMatrix *expected, KmTrans trans) {
  KmMatrix a = {0}, b = {0};
  ck_ok(km_cu_matrix_assign_to_host(actual, &a, KM_NO_TRANS));
  ck_ok(km_matrix_assign(&b, expected, trans));
  ck_assert(a.rows == b.rows && a.cols == b.cols);
  ck_assert_int_eq(memcmp(a.data, b.data, km_matrix_size_in_bytes(&a)), 0);
  km_matrix_free(&a);
  km_matrix_free(&b);
}

typedef enum CopyMode { ENCODE, DECODE, KEEP } CopyMode;

static void convert_table(const char *from, CopyMode mode, KmCompression method) {
  KmReader *in;
  KmWriter *out;
  KmCuMatrix m = {0};
  KmCuCompressedMatrix c = {0};
  ck_ok(km_reader_open_table(&in, from, KM_KIND_MATRIX, 0));
  ck_ok(km_writer_open_table(&out, "ark:actual", nullptr));
  for (const char *key; (key = km_reader_next(in));) {
    ck_ok(mode == KEEP ? km_cu_compressed_read(&c, in) : km_cu_matrix_read(&m, in));
    if (mode == ENCODE) ck_ok(km_cu_compressed_copy_from_mat(&c, &m, method));
    ck_ok(mode == DECODE ? km_cu_matrix_write(&m, out, key) : km_cu_compressed_write(&c, out, key));
  }
  ck_ok(km_reader_close(in));
  ck_ok(km_writer_close(out));
  km_cu_matrix_free(&m);
  km_cu_compressed_free(&c);
}

START_TEST(each_method_matches_kaldi_bytes) {
  char codes[64], decoded[64];
  snprintf(codes, sizeof codes, "ark:" FIXTURE("method%d.ark"), _i);
  snprintf(decoded, sizeof decoded, FIXTURE("decoded%d.ark"), _i);
  convert_table("ark:" FIXTURE("feats.ark"), ENCODE, (KmCompression)_i);
  ck_same_files("actual", codes + 4);
  convert_table(codes, DECODE, 0);
  ck_same_files("actual", decoded);
  convert_table(codes, KEEP, 0);
  ck_same_files("actual", codes + 4);
  ck_ok(copy_table("ark:" FIXTURE("feats.ark"), "ark:actual", KM_KIND_MATRIX,
                   &(KmWriteOptions){.compression = (KmCompression)_i}));
  ck_same_files("actual", codes + 4);
  convert_table("ark:" FIXTURE("feats.ark"), KEEP, 0);
  ck_same_files("actual", FIXTURE("method1.ark"));
}
END_TEST

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static const int64_t shapes[][2] = {{1, 1},     {2, 3},    {3, 17},   {4, 4},    {5, 2},
                                    {9, 13},    {64, 40},  {129, 65}, {257, 33}, {40001, 3},
                                    {11, 1000}, {31, 900}, {32, 130}};

START_TEST(anchors_are_the_sorted_columns_quartiles) {
  const int64_t rows = shapes[_i][0], cols = shapes[_i][1];
  KmMatrix m = make_random_matrix(rows, cols, _i);
  KmCompressedMatrix c = {0};
  ck_ok(km_compressed_copy_from_mat(&c, &m, KM_COMPRESS_SPEECH_FEATURE));
  float *sorted = malloc(rows * sizeof *sorted);
  for (int64_t k = 0; k < cols; k++) {
    for (int64_t r = 0; r < rows; r++) sorted[r] = km_matrix_row_f32(&m, r)[k];
    qsort(sorted, rows, sizeof *sorted, compare_floats);
    const int64_t ranks[] = {0, rows / 4, rows / 4 * 3, rows - 1};
    for (int j = 0, anchor = -1; j < 4; j++) {
      const float fraction = j < rows ? (sorted[rows < 5 ? j : ranks[j]] - c.min) / c.range : 0;
      const int code = (int)((double)(fraction * 65535.0f) + 0.499);
      anchor = (int)fmin(fmax(code, anchor + 1), 65532 + j);
      ck_assert_int_eq(((const uint16_t *)c.data)[4 * k + j], anchor);
    }
  }
  free(sorted);
  km_compressed_free(&c);
  km_matrix_free(&m);
}
END_TEST

static void check_block(const KmCuCompressedMatrix *c, const KmMatrix *decoded, KmDtype dtype) {
  const int64_t row = c->rows / 3, col = c->cols / 2, rows = c->rows - row, cols = c->cols - col;
  KmCuMatrix frame = {.dtype = dtype};
  KmMatrix expected = {0};
  ck_ok(km_cu_matrix_resize(&frame, rows + 2, cols + 2, KM_SET_ZERO));
  ck_ok(km_matrix_resize(&expected, rows + 2, cols + 2, KM_SET_ZERO));
  ck_ok(km_matrix_copy_from_mat(KM_REF(km_matrix_range(&expected, 1, rows, 1, cols)),
                                KM_REF(km_matrix_range(decoded, row, rows, col, cols)),
                                KM_NO_TRANS));
  ck_ok(km_cu_compressed_copy_block_to_mat(c, row, col,
                                           KM_REF(km_cu_matrix_range(&frame, 1, rows, 1, cols))));
  ck_same_bits(&frame, &expected, KM_NO_TRANS);

  ck_ok(km_cu_matrix_resize(&frame, c->cols, c->rows, KM_UNDEFINED));
  ck_ok(km_cu_compressed_copy_to_mat(c, &frame, KM_TRANS));
  ck_same_bits(&frame, decoded, KM_TRANS);
  KmCuVector v = {.dtype = dtype};
  ck_ok(km_cu_vector_resize(&v, c->cols, KM_UNDEFINED));
  ck_ok(km_cu_compressed_copy_row_to_vec(c, row, &v));
  ck_same_bits(KM_REF(km_cu_vector_as_matrix(&v, 1, v.dim)),
               KM_REF(km_matrix_row_range(decoded, row, 1)), KM_NO_TRANS);
  ck_ok(km_cu_vector_resize(&v, c->rows, KM_UNDEFINED));
  ck_ok(km_cu_compressed_copy_col_to_vec(c, col, &v));
  ck_same_bits(KM_REF(km_cu_vector_as_matrix(&v, v.dim, 1)),
               KM_REF(km_matrix_col_range(decoded, col, 1)), KM_NO_TRANS);
  km_cu_vector_free(&v);
  km_matrix_free(&expected);
  km_cu_matrix_free(&frame);
}

START_TEST(all_decode_functions_agree) {
  static const KmCompression methods[] = {KM_COMPRESS_SPEECH_FEATURE, KM_COMPRESS_TWO_BYTE,
                                          KM_COMPRESS_ONE_BYTE};
  static const double level_counts[] = {63, 65535, 255};
  KmMatrix m = make_random_matrix(shapes[_i][0], shapes[_i][1], _i), wide = {.dtype = KM_F64};
  ck_ok(km_matrix_resize_strided(&wide, m.rows, m.cols, KM_UNDEFINED, KM_STRIDE_PADDED));
  ck_ok(km_matrix_copy_from_mat(&wide, &m, KM_NO_TRANS));
  for (int i = 0; i < COUNT_OF(methods); i++) {
    KmCuCompressedMatrix c = encode_matrix(&m, methods[i]);
    KmMatrix decoded = decode_matrix(&c);
    double max_error = 0;
    for (int64_t k = 0; k < m.rows * m.cols; k++) {
      max_error = fmax(max_error, fabsf(((float *)m.data)[k] - ((float *)decoded.data)[k]));
    }
    ck_assert_double_le(max_error, 0.52 * c.range / level_counts[i]);
    check_block(&c, &decoded, KM_F32);
    check_block(&c, &decoded, KM_F64);

    KmCompressedMatrix host = {0};
    KmCuMatrix x = {0};
    ck_ok(km_compressed_copy_from_mat(&host, &wide, methods[i]));
    ck_ok(km_cu_matrix_resize(&x, m.rows, m.cols, KM_SET_ZERO));
    ck_ok(km_cu_matrix_copy_from_compressed(&x, &host, KM_NO_TRANS));
    ck_same_bits(&x, &decoded, KM_NO_TRANS);
    ck_ok(km_cu_compressed_assign_from_host(&c, &host));
    ck_ok(km_cu_compressed_scale(&c, -2));
    ck_ok(km_cu_compressed_copy_to_mat(&c, &x, KM_NO_TRANS));
    for (int64_t k = 0; k < m.rows * m.cols; k++)
      ((float *)decoded.data)[k] = 0 - 2 * ((float *)decoded.data)[k];
    ck_same_bits(&x, &decoded, KM_NO_TRANS);
    km_cu_matrix_free(&x);
    km_compressed_free(&host);
    km_matrix_free(&decoded);
    km_cu_compressed_free(&c);
  }
  km_matrix_free(&wide);
  km_matrix_free(&m);
}
END_TEST

/* Checks that `block` decodes to that submatrix of `decoded`, with the row indexes clamped. */
static void check_padded_block(const KmCuCompressedMatrix *block, const KmMatrix *decoded, int row,
                               int rows, int col, int cols) {
  KmMatrix padded = decode_matrix(block);
  for (int i = 0; i < rows * cols; i++) {
    ck_assert(
        km_matrix_get(&padded, i / cols, i % cols) ==
        km_matrix_get(decoded, km_clamp(i / cols + row, 0, decoded->rows - 1), i % cols + col));
  }
  km_matrix_free(&padded);
}

START_TEST(blocks_keep_their_codes) {
  KmMatrix m = make_random_matrix(12, 5, 1);
  KmCuCompressedMatrix c = encode_matrix(&m, (KmCompression)_i), block = {0};
  KmMatrix decoded = decode_matrix(&c);
  ck_fails(km_cu_compressed_extract(&block, &c, -2, 17, 1, 3, false), KM_ERR_RANGE, "outside");
  ck_fails(km_cu_compressed_extract(&block, &c, 0, 2, 3, 3, true), KM_ERR_RANGE, "outside");
  ck_ok(km_cu_compressed_extract(&block, &c, 4, 7, 0, 5, false));
  ck_assert_int_eq(block.codec, KM_CODEC_CM2);
  ck_ok(km_cu_compressed_extract(&c, &c, -2, 17, 1, 3, true));
  check_padded_block(&c, &decoded, -2, 17, 1, 3);
  km_matrix_free(&decoded);
  km_matrix_free(&m);
  km_cu_compressed_free(&block);
  km_cu_compressed_free(&c);
}
END_TEST

START_TEST(wide_blocks_keep_their_codes) {
  KmMatrix m = make_random_matrix(61, 53, 1);
  KmCuCompressedMatrix c = encode_matrix(&m, (KmCompression)_i), block = {0};
  KmMatrix decoded = decode_matrix(&c);
  ck_ok(km_cu_compressed_extract(&block, &c, -11, 83, 3, 47, true));
  check_padded_block(&block, &decoded, -11, 83, 3, 47);
  km_matrix_free(&decoded);
  km_matrix_free(&m);
  km_cu_compressed_free(&block);
  km_cu_compressed_free(&c);
}
END_TEST

START_TEST(quantize_rounds_saturates_and_wraps) {
  static const struct {
    KmCodec type;
    int range;
    bool truncate;
    const char *expected;
  } cases[] = {
      {KM_CODEC_I8, 127, true, "0 2 -2 0;127 -128 127 3"},
      {KM_CODEC_I8, 127, false, "0 2 -2 0;44 56 112 3"},
      {KM_CODEC_U8, 510, true, "0 2 0 0;300 0 510 4"},
      {KM_CODEC_U8, 0, true, "1 1 0 0;1 0 1 1"},
      {KM_CODEC_I16, 32767, true, "0 2 -2 0;300 -200 32767 3"},
      {KM_CODEC_U16, 65535, false, "0 2 65534 0;300 65336 4464 3"},
  };
  float values[] = {0.5f, 1.5f, -2.5f, NAN, 300, -200, 70000, 3.25f};
  KmCuMatrix x = {.dtype = _i % 2 ? KM_F64 : KM_F32};
  KmCuCompressedMatrix c = {0};
  KmMatrix result = {0};
  ck_ok(km_cu_matrix_assign_from_host(&x, KM_REF(km_matrix_wrap(values, KM_F32, 2, 4, 4)),
                                      KM_NO_TRANS));
  ck_fails(km_cu_compressed_quantize(&c, &x, KM_CODEC_I16, 0, true), KM_ERR_ARGUMENT, "range");
  ck_ok(km_cu_compressed_quantize(&c, &x, cases[_i].type, cases[_i].range, cases[_i].truncate));
  ck_ok(km_cu_compressed_copy_to_mat(&c, &x, KM_NO_TRANS));
  ck_ok(km_cu_matrix_assign_to_host(&x, &result, KM_NO_TRANS));
  ck_assert_str_eq(format_matrix(&result), cases[_i].expected);
  km_matrix_free(&result);
  km_cu_compressed_free(&c);
  km_cu_matrix_free(&x);
}
END_TEST

START_TEST(quantize_rounds_each_element_of_large_matrices_and_views) {
  KmMatrix m = make_random_matrix(shapes[_i][0], shapes[_i][1], _i), rounded = {0};
  ck_ok(km_matrix_assign(&rounded, &m, KM_NO_TRANS));
  for (int64_t k = 0; k < m.rows * m.cols; k++) {
    ((float *)rounded.data)[k] = (float)lrintf(((float *)m.data)[k]);
  }
  for (KmStride stride = KM_STRIDE_PACKED; stride <= KM_STRIDE_PADDED; stride++) {
    KmCuMatrix x = {0};
    KmCuCompressedMatrix c = {0};
    ck_ok(km_cu_matrix_resize_strided(&x, m.rows, m.cols, KM_UNDEFINED, stride));
    ck_ok(km_cu_matrix_copy_from_host(&x, &m, KM_NO_TRANS));
    ck_ok(km_cu_compressed_quantize(&c, &x, KM_CODEC_I8, 127, true));
    ck_ok(km_cu_compressed_copy_to_mat(&c, &x, KM_NO_TRANS));
    ck_same_bits(&x, &rounded, KM_NO_TRANS);
    km_cu_compressed_free(&c);
    km_cu_matrix_free(&x);
  }
  km_matrix_free(&rounded);
  km_matrix_free(&m);
}
END_TEST

START_TEST(invalid_input_is_rejected_and_changes_nothing) {
  float values[] = {0, -0.0f, 3, 4};
  KmMatrix m = km_matrix_wrap(values, KM_F32, 2, 2, 2);
  KmCompressedMatrix c = {0};
  ck_ok(km_compressed_copy_from_mat(&c, &m, KM_COMPRESS_AUTO));
  ck_assert(c.min == 0 && !signbit(c.min));
  ck_fails(km_compressed_copy_from_mat(&c, &m, 8), KM_ERR_ARGUMENT, "1 to 7");
  ck_fails(km_compressed_copy_block_to_mat(&c, -1, 0, &m), KM_ERR_RANGE, "outside");
  ck_fails(km_compressed_copy_to_mat(&c, KM_REF(km_matrix_row_range(&m, 0, 1)), KM_NO_TRANS),
           KM_ERR_SHAPE, "1x2");
  ck_fails(km_compressed_copy_to_mat(nullptr, &m, KM_NO_TRANS), KM_ERR_ARGUMENT, "null");
  ck_fails(km_compressed_scale(&c, 1e300), KM_ERR_NUMERIC, "finite");
  values[2] = NAN;
  ck_fails(km_compressed_copy_from_mat(&c, &m, KM_COMPRESS_UINT8), KM_ERR_NUMERIC, "(1, 0)");
  values[2] = -INFINITY;
  ck_fails(km_compressed_copy_from_mat(&c, &m, KM_COMPRESS_AUTO), KM_ERR_NUMERIC, "-inf");
  values[2] = -3e38f, values[3] = 3e38f;
  ck_fails(km_compressed_copy_from_mat(&c, &m, KM_COMPRESS_AUTO), KM_ERR_NUMERIC, "too wide");
  ck_assert(c.range == 4);
  const KmCompressedMatrix stale = c;
  km_compressed_free(&c);
  ck_fails(km_compressed_copy_to_mat(&stale, &m, KM_NO_TRANS), KM_ERR_ARGUMENT, "freed");
}
END_TEST

START_TEST(cu_arrays_and_vectors_round_trip) {
  KmCuArray a = {0};
  KmCuVector v = {.dtype = KM_F64};
  ck_ok(km_cu_array_load(&a, FIXTURE("i8.npy")));
  ck_ok(km_cu_array_save(&a, "list"));
  ck_same_files("list", FIXTURE("list.vec"));
  KmReader *in;
  KmWriter *out;
  ck_ok(km_reader_open_table(&in, "ark:" FIXTURE("ali.txt"), KM_KIND_INT_VECTOR, 0));
  ck_ok(km_writer_open_table(&out, "ark:actual", nullptr));
  for (const char *key; (key = km_reader_next(in));) {
    ck_ok(km_cu_array_read(&a, in) || km_cu_array_write(&a, out, key));
  }
  ck_ok(km_reader_close(in) || km_writer_close(out));
  ck_same_files("actual", FIXTURE("ali.ark"));
  write_test_text("v", "[ 0.1 2 ]");
  ck_ok(km_cu_vector_load(&v, "v"));
  ck_ok(km_cu_vector_save(&v, "v"));
  ck_ok(km_cu_vector_load(&v, "v[0:0]"));
  ck_assert(v.dim == 1 && km_cu_vector_get(&v, 0) == 0.1);
  km_cu_vector_free(&v);
  km_cu_array_free(&a);
}
END_TEST

void add_codec_tests(TCase *tests) {
  tcase_add_loop_test(tests, each_method_matches_kaldi_bytes, 1, 8);
  tcase_add_loop_test(tests, anchors_are_the_sorted_columns_quartiles, 0, COUNT_OF(shapes));
  tcase_add_loop_test(tests, all_decode_functions_agree, 0, COUNT_OF(shapes));
  tcase_add_loop_test(tests, blocks_keep_their_codes, 2, 4);
  tcase_add_loop_test(tests, wide_blocks_keep_their_codes, 2, 4);
  tcase_add_loop_test(tests, quantize_rounds_saturates_and_wraps, 0, 6);
  tcase_add_loop_test(tests, quantize_rounds_each_element_of_large_matrices_and_views, 0,
                      COUNT_OF(shapes));
  tcase_add_test(tests, invalid_input_is_rejected_and_changes_nothing);
  tcase_add_test(tests, cu_arrays_and_vectors_round_trip);
}
