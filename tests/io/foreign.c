/* Files that HTK, NumPy and kaldiio write, and the messages for files of other types. */
#include "tests/io/support.h"

START_TEST(compressed_htk_is_decoded) {
  /* The scales are 2 and 4, and the offsets 1 and -8. A checksum ends the file. */
  write_test_file("t", LITERAL("\0\0\0\6\0\1\x86\xA0\0\4\x14\6"
                               "\x40\0\0\0\x40\x80\0\0\x3F\x80\0\0\xC1\0\0\0"
                               "\0\1\0\x10\xFF\xFA\1\0xy"));
  KmMatrix m = {0};
  ck_ok(km_matrix_load(&m, "t"));
  ck_assert_str_eq(format_matrix(&m), "1 2;-2.5 62");
  ck_assert_int_eq(run_program("kmat-copy --form htk t -"), 0);
  ck_assert_mem_eq(read_test_file("out").data, "\0\0\0\2\0\1\x86\xA0\0\x08\0\6", 12);
  write_test_file("t", LITERAL("\0\0\0\5\0\1\x86\xA0\0\2\4\6\0\0\0\0\0\0\0\0\0\1"));
  ck_fails(km_matrix_load(&m, "t"), KM_ERR_FORMAT, "scale 0");
  km_matrix_free(&m);
}
END_TEST

START_TEST(little_endian_htk_is_read) {
  write_test_file("t", LITERAL("\1\0\0\0\xA0\x86\1\0\x08\0\x09\0\0\0\x80\x3F\0\0\0\x40"));
  write_test_text("s", "a t\nb cat t |\n");
  ck_assert_str_eq(format_table("scp:s", KM_ALLOW_SCP_COMMANDS | KM_READ_HTK), "a=1 2|b=1 2|");
  write_test_text("s", "a t\n");
  ck_assert_str_eq(format_table("scp:s", 0), "a=1 2|");
}
END_TEST

static const struct {
  const char *type, *elements;
  size_t size;
  const char *expected;
} npy_matrices[] = {
    {"|b1", LITERAL("\1\0"), "1 0"},
    {"|i1", LITERAL("\xFF\x7F"), "-1 127"},
    {">u2", LITERAL("\xFF\xFF\0\2"), "65535 2"},
    {"<i4", LITERAL("\xFE\xFF\xFF\xFF\3\0\0\0"), "-2 3"},
    {">i8", LITERAL("\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\5"), "1.09951e+12 5"},
    {"<f2", LITERAL("\0\xC1\1\0"), "-2.5 5.96046e-08"},
    {">f2", LITERAL("\x7B\xFF\xFC\0"), "65504 -inf"},
};

START_TEST(npy_integers_and_float16_load_as_reals) {
  write_npy_file("t", npy_matrices[_i].type, "False", "1, 2", npy_matrices[_i].elements,
                 npy_matrices[_i].size);
  for (KmDtype dtype = KM_F32; dtype <= KM_F64; dtype++) {
    KmMatrix m = {.dtype = dtype};
    ck_ok(km_matrix_load(&m, "t"));
    ck_assert_str_eq(format_matrix(&m), npy_matrices[_i].expected);
    km_matrix_free(&m);
  }
}
END_TEST

START_TEST(npy_integers_are_never_rounded) {
  KmVector floats = {0}, doubles = {.dtype = KM_F64};
  write_npy_file("t", "<i4", "False", "1,", &(int32_t){16777217}, 4);
  ck_fails(km_vector_load(&floats, "t"), KM_ERR_RANGE, "16777217 does not fit in a float");
  ck_ok(km_vector_load(&doubles, "t"));
  ck_assert_double_eq(km_vector_get(&doubles, 0), 16777217);
  write_npy_file("t", "<i8", "False", "1,", &(int64_t){INT64_MAX}, 8);
  ck_fails(km_vector_load(&doubles, "t"), KM_ERR_FORMAT, "does not fit in a double");
  km_vector_free(&doubles);
}
END_TEST

START_TEST(kaldiio_numpy_entries_are_read) {
  write_test_file("prefix", LITERAL("a NPY\1\x98"));
  ck_assert_int_eq(run_program("cat prefix data/c_f4.npy; echo 'b [ 7 ]'"), 0);
  ck_assert_str_eq(format_table("ark:out", 0), "a=1 2 3;4 5 6|b=7|");
  write_test_text("s", "a out:2[1:1]\n");
  ck_assert_str_eq(format_table("scp:s", 0), "a=4 5 6|");
}
END_TEST

static const char *const wrong_file_commands[][2] = {
    {"kmat-info ark:data/transform.mat", "a single matrix or other object; name the file without"},
    {"kmat-info ark:data/c_f4.npy", "a single matrix or other object; name the file without"},
    {"echo 1,2,3 >t; echo 4,5,6 >>t; kmat-info ark:t", "plain numbers without \"ark:\""},
    {"kmat-info ark:data/ali.ark", "--type int-vector"},
    {"kmat-info ark:data/ali.txt", "--type int-vector"},
    {"kmat-info data/feats.ark", "an archive; name it as ark:FILE"},
    {"kmat-info data/feats.txt", "an archive; name it as ark:FILE"},
    {"echo a x.ark:2 >t; kmat-info ark:t", "scp:FILE"},
    {"echo a data/speech.wav >t; kmat-info scp:t", "found audio; compute features"},
    {"echo 'a=data/b.htk[0,1]' >t; kmat-info scp:t", "HTK's list syntax"},
    {": >t; kmat-info t", "the file is empty"},
    {"gzip <data/feats.ark >t; kmat-info t", "gzip -dc"},
    {"printf '\\377\\376a\\0' >t; kmat-info scp:t", "UTF-16"},
    {"printf '\\1\\2\\3\\377' >t; kmat-info t", "binary data"},
};

START_TEST(messages_name_the_file_type_without_raw_bytes) {
  char command[200];
  snprintf(command, sizeof command, "{ %s; }", wrong_file_commands[_i][0]);
  ck_assert_int_eq(run_program(command), 1);
  ck_contains(read_test_file("err").data, wrong_file_commands[_i][1]);
  ck_assert_ptr_null(strstr(read_test_file("err").data, "\\x"));
}
END_TEST

void add_foreign_tests(TCase *tests) {
  tcase_add_test(tests, compressed_htk_is_decoded);
  tcase_add_test(tests, little_endian_htk_is_read);
  tcase_add_loop_test(tests, npy_integers_and_float16_load_as_reals, 0, COUNT_OF(npy_matrices));
  tcase_add_test(tests, npy_integers_are_never_rounded);
  tcase_add_test(tests, kaldiio_numpy_entries_are_read);
  tcase_add_loop_test(tests, messages_name_the_file_type_without_raw_bytes, 0,
                      COUNT_OF(wrong_file_commands));
}
