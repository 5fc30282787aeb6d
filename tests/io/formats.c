/* Each file format, compared with files that Kaldi and NumPy wrote. */
#include "tests/io/support.h"

static const struct {
  KmKind kind;
  const char *from, *to, *expected;
} copies[] = {
    {KM_KIND_MATRIX, "ark:data/feats.ark", "ark:actual", "data/feats.ark"},
    {KM_KIND_MATRIX, "ark:data/feats.ark", "ark,t:actual", "data/feats.txt"},
    {KM_KIND_MATRIX, "ark:data/feats.txt", "ark:actual", "data/feats_from_text.ark"},
    {KM_KIND_MATRIX, "ark,bg:data/feats.txt", "ark,f:actual", "data/feats_from_text.ark"},
    {KM_KIND_MATRIX, "ark:data/stats.ark", "ark:actual", "data/stats.ark"},
    {KM_KIND_VECTOR, "ark:data/sums.ark", "ark:actual", "data/sums.ark"},
    {KM_KIND_VECTOR, "ark:data/sums.ark", "t,ark:actual", "data/sums.txt"},
    {KM_KIND_VECTOR, "ark:data/sums.txt", "ark,t:actual", "data/sums.txt"},
    {KM_KIND_INT_VECTOR, "ark:data/ali.ark", "ark,t:actual", "data/ali.txt"},
    {KM_KIND_INT_VECTOR, "ark:data/ali.txt", "ark,t,b:actual", "data/ali.ark"},
    {KM_KIND_INT, "ark:data/lengths.ark", "ark,t:actual", "data/lengths.txt"},
    {KM_KIND_INT, "ark:data/lengths.txt", "ark:actual", "data/lengths.ark"},
    {KM_KIND_REAL, "ark:data/lengths.txt", "ark,t:actual", "data/lengths.txt"},
    {KM_KIND_POSTERIOR, "ark:data/post.ark", "ark:actual", "data/post.ark"},
    {KM_KIND_POSTERIOR, "ark:data/post.ark", "ark,t:actual", "data/post.txt"},
    {KM_KIND_POSTERIOR, "ark:data/post.txt", "ark,t:actual", "data/post.txt"},
    {KM_KIND_SPARSE_MATRIX, "ark:data/sparse.ark", "ark:actual", "data/sparse.ark"},
    {KM_KIND_SPARSE_MATRIX, "ark:data/sparse.ark", "ark,t:actual", "data/sparse.txt"},
    {KM_KIND_SPARSE_MATRIX, "ark:data/sparse.txt", "ark,t:actual", "data/sparse.txt"},
    {KM_KIND_WORD, "ark:data/utt2spk", "ark:actual", "data/utt2spk"},
    {KM_KIND_WORDS, "ark:data/spk2utt", "ark:actual", "data/spk2utt"},
};

START_TEST(tables_are_written_as_kaldi_writes_them) {
  ck_ok(
      copy_table(copies[_i].from, copies[_i].to, copies[_i].kind, &(KmWriteOptions){.digits = 7}));
  ck_same_files("actual", copies[_i].expected);
}
END_TEST

START_TEST(models_are_read_and_written_among_their_tags) {
  const char *name = _i ? FIXTURE("model.txt") : FIXTURE("model.dubm");
  static const char *const tags[] = {"<DiagGMM>",       "<GCONSTS>",  "<WEIGHTS>",
                                     "<MEANS_INVVARS>", "<INV_VARS>", "</DiagGMM>"};
  KmReader *in;
  KmWriter *out;
  KmVector v = {0};
  KmMatrix m = {0};
  ck_ok(km_reader_open(&in, name, 0));
  ck_ok(km_writer_open(&out, "actual", nullptr));
  for (int i = 0; i < COUNT_OF(tags); i++) {
    ck_ok(km_reader_expect(in, tags[i]));
    ck_ok(km_write_word(out, nullptr, tags[i]));
    if (i == 1 || i == 2) ck_ok(km_vector_read(&v, in) || km_vector_write(&v, out, nullptr));
    if (i == 3 || i == 4) ck_ok(km_matrix_read(&m, in) || km_matrix_write(&m, out, nullptr));
  }
  ck_ok(km_reader_close(in));
  ck_ok(km_writer_close(out));
  ck_assert(v.dim == 3 && m.rows == 3 && m.cols == 6);
  if (!_i) ck_same_files("actual", name);

  ck_ok(km_reader_open(&in, name, 0));
  ck_ok(km_reader_skip_to(in, "<WEIGHTS>"));
  ck_ok(km_vector_read(&v, in));
  ck_assert_double_eq_tol(km_vector_sum(&v), 1, 1e-6);
  ck_fails(km_reader_expect(in, "<INV_VARS>"), KM_ERR_FORMAT, "<MEANS_INVVARS>");
  ck_fails(km_reader_close(in), KM_ERR_FORMAT, name);
  km_vector_free(&v);
  km_matrix_free(&m);
}
END_TEST

START_TEST(model_scalars_round_trip) {
  KmWriter *out;
  ck_ok(km_writer_open(&out, "actual", &(KmWriteOptions){_i ? KM_FORM_TEXT : KM_FORM_BINARY}));
  ck_ok(km_write_word(out, nullptr, "<A>"));
  ck_ok(km_write_bool(out, true));
  ck_ok(km_write_int(out, nullptr, -3));
  ck_ok(km_write_real(out, nullptr, 0.5, KM_F32));
  ck_ok(km_writer_close(out));
  _i ? write_test_text("expected", "<A> T -3 0.5 ")
     : write_test_file("expected", LITERAL("\0B<A> T\4\xFD\xFF\xFF\xFF\4\0\0\0\x3F"));
  ck_same_files("actual", "expected");
  KmReader *in;
  const char *word;
  bool flag;
  int32_t integer;
  double real;
  const Bytes bytes = read_test_file("actual");
  ck_ok(km_reader_open_memory(&in, bytes.data, bytes.size, 0));
  ck_ok(km_read_word(in, &word));
  ck_assert_str_eq(word, "<A>");
  ck_ok(km_read_bool(in, &flag) || km_read_int(in, &integer) || km_read_real(in, &real));
  ck_assert(flag && integer == -3 && real == 0.5);
  ck_ok(km_reader_close(in));
}
END_TEST

START_TEST(integer_vectors_load_from_any_layout) {
  static const char *const names[] = {"data/list.vec", "data/ali.ark:2", "data/ali.txt:2",
                                      "data/i8.npy",   "unspaced",       "single"};
  write_test_text("unspaced", "[7 -1\r\n+2147483647]");
  write_test_file("single", read_test_file(FIXTURE("ali.ark")).data + 2, 22);
  KmArray a = {0};
  ck_ok(km_array_load(&a, names[_i]));
  ck_ok(km_array_save(&a, "actual"));
  ck_same_files("actual", FIXTURE("list.vec"));
  write_test_text("big", "[ 2147483648 ]");
  ck_fails(km_array_load(&a, "big"), KM_ERR_FORMAT, "32-bit");
  ck_assert_int_eq(a.dim, 3);
  km_array_free(&a);
}
END_TEST

START_TEST(numpy_files_round_trip) {
  KmMatrix m = {0};
  KmVector v = {0};
  ck_ok(km_matrix_load(&m, FIXTURE("fortran_big_f8.npy")));
  ck_ok(km_matrix_save(&m, "actual.npy"));
  ck_same_files("actual.npy", FIXTURE("c_f4.npy"));
  ck_ok(km_matrix_load(&m, FIXTURE("fortran_big_f8.npy[1:1,1:2]")));
  ck_assert_str_eq(format_matrix(&m), "5 6");
  ck_fails(km_vector_load(&v, "actual.npy"), KM_ERR_FORMAT, "2-dimensional");
  ck_fails(km_matrix_load(&m, FIXTURE("i8.npy")), KM_ERR_FORMAT, "1-dimensional");
  ck_ok(km_matrix_resize(&m, 0, 40, KM_SET_ZERO));
  ck_ok(km_matrix_save(&m, "actual.npy") || km_matrix_load(&m, "actual.npy"));
  ck_assert(m.rows == 0 && m.cols == 40);
  ck_ok(km_matrix_save(&m, "actual") || km_matrix_load(&m, "actual"));
  ck_assert(m.rows == 0 && m.cols == 0);
}
END_TEST

START_TEST(htk_files_round_trip) {
  write_test_text("targets", "b b.htk\n");
  ck_ok(copy_table("ark:data/feats.ark", "scp,p:targets", KM_KIND_MATRIX,
                   &(KmWriteOptions){KM_FORM_HTK}));
  ck_same_files("b.htk", FIXTURE("b.htk"));
  ck_ok(
      copy_table("ark:data/feats.ark", "ark:htk", KM_KIND_MATRIX, &(KmWriteOptions){KM_FORM_HTK}));
  ck_ok(copy_table("ark:htk", "ark:actual", KM_KIND_MATRIX,
                   &(KmWriteOptions){.flags = _i * KM_READ_HTK}));
  ck_same_files("actual", FIXTURE("feats.ark"));
  write_test_file("checked", LITERAL("a \0\0\0\1\0\1\x86\xA0\0\4\x10\6\x3F\x80\0\0xyb [ 2 ]"));
  ck_assert_str_eq(format_table("ark:checked", 0), "a=1|b=2|");
  write_test_file("packed", LITERAL("a \0\0\0\1\0\1\x86\xA0\0\4\4\6\x3F\x80\0\0"));
  ck_contains(format_table("ark:packed", 0), "compressed");
}
END_TEST

START_TEST(sphinx_files_contain_a_count_and_floats) {
  KmWriter *out;
  double values[] = {1, 9, 2};
  ck_ok(km_writer_open(&out, "actual", &(KmWriteOptions){KM_FORM_SPHINX}));
  ck_ok(km_matrix_write(KM_REF(km_matrix_wrap(values, KM_F64, 2, 1, 2)), out, nullptr));
  ck_ok(km_writer_close(out));
  ck_ok(km_writer_open(&out, "actual", &(KmWriteOptions){KM_FORM_SPHINX}));
  ck_ok(km_matrix_write(KM_REF(km_matrix_wrap(values, KM_F64, 1, 1, 1)), out, nullptr));
  ck_fails(km_write_int(out, nullptr, 1), KM_ERR_ARGUMENT, "one object");
  ck_fails(km_writer_close(out), KM_ERR_ARGUMENT, "one object");
  write_test_file("expected", LITERAL("\2\0\0\0\0\0\x80\x3F\0\0\0\x40"));
  ck_same_files("actual", "expected");
}
END_TEST

START_TEST(invalid_write_arguments_are_named) {
  KmWriter *out;
  ck_fails(km_writer_open(&out, "t", &(KmWriteOptions){(KmForm)7}), KM_ERR_ARGUMENT,
           "options->form is 7");
  ck_fails(km_writer_open(&out, "t", &(KmWriteOptions){.digits = 18}), KM_ERR_ARGUMENT,
           "options->digits is 18; expected 0 to 17");
  ck_fails(km_writer_open_table(&out, "ark:t", &(KmWriteOptions){KM_FORM_SPHINX}), KM_ERR_ARGUMENT,
           "cannot contain Sphinx's format");
  ck_ok(km_writer_open(&out, "t", nullptr));
  const KmPosterior posterior = {2, (int64_t[]){0, 1, 0}, &(KmPosteriorEntry){0}};
  ck_fails(km_write_posterior(out, nullptr, &posterior), KM_ERR_ARGUMENT,
           "posterior->starts[2] = 0 is less than starts[1] = 1");
  ck_fails(km_write_real(out, nullptr, 1, KM_I32), KM_ERR_DTYPE, "dtype is i32");
  km_writer_discard(out);
}
END_TEST

START_TEST(empty_compressed_matrices_are_read_and_written) {
  ck_assert_str_eq(format_table("ark:" FIXTURE("empty_cm.ark"), 0), "a=|b=0 255|");
  ck_ok(copy_table("ark:" FIXTURE("empty_cm.ark"), "ark:actual", KM_KIND_MATRIX,
                   &(KmWriteOptions){KM_FORM_COMPRESSED}));
  ck_assert_mem_eq(read_test_file("actual").data, "a \0BFM \4\0\0\0\0\4\0\0\0\0b \0BCM2 ", 25);
}
END_TEST

START_TEST(reading_fills_views_and_keeps_the_precision) {
  double cells[8] = {0};
  KmMatrix view = km_matrix_wrap(cells, KM_F64, 2, 3, 4), small = km_matrix_row_range(&view, 0, 1);
  KmReader *in;
  ck_ok(km_reader_open(&in, FIXTURE("c_f4.npy"), 0));
  ck_assert_int_ne(km_matrix_read(&small, in), KM_OK);
  ck_ok(km_matrix_read(&view, in));
  ck_ok(km_reader_close(in));
  ck_assert_str_eq(format_matrix(KM_REF(km_matrix_wrap(cells, KM_F64, 2, 4, 4))),
                   "1 2 3 0;4 5 6 0");
  ck_fails(km_matrix_load(&view, FIXTURE("sums.ark:2")), KM_ERR_FORMAT, "found a vector (FV)");
  ck_assert_int_eq(km_error(), KM_OK);
}
END_TEST

void add_format_tests(TCase *tests) {
  tcase_add_loop_test(tests, tables_are_written_as_kaldi_writes_them, 0, COUNT_OF(copies));
  tcase_add_loop_test(tests, models_are_read_and_written_among_their_tags, 0, 2);
  tcase_add_loop_test(tests, model_scalars_round_trip, 0, 2);
  tcase_add_loop_test(tests, integer_vectors_load_from_any_layout, 0, 6);
  tcase_add_test(tests, numpy_files_round_trip);
  tcase_add_loop_test(tests, htk_files_round_trip, 0, 2);
  tcase_add_test(tests, sphinx_files_contain_a_count_and_floats);
  tcase_add_test(tests, invalid_write_arguments_are_named);
  tcase_add_test(tests, empty_compressed_matrices_are_read_and_written);
  tcase_add_test(tests, reading_fills_views_and_keeps_the_precision);
}
