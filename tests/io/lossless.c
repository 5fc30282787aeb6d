/* Loads and copies either keep the data or fail. */
#include "tests/io/support.h"

static const char *const text_entries[][2] = {
    {"matrix", "k  [\n  123456789.125 16777217 1e-60 1e+300 1.00000012 123456792 0.1 ]\n"},
    {"vector", "k  [ 0.30000000000000004 -0.000123456789 ]\n"},
    {"packed", "k [\n16777217 ]\n"},
    {"real", "k 1234.56789012 \n"},
    {"sparse-vector", "k dim=2 [ 0 16777217 1 1e+300 ] "},
};

START_TEST(kmat_copy_keeps_the_digits_of_text) {
  write_test_text("t", text_entries[_i][1]);
  ck_assert_int_eq(setenv("KIND", text_entries[_i][0], 1), 0);
  ck_assert_int_eq(run_program("kmat-copy --type $KIND ark:t ark,t:-"), 0);
  ck_file_equals("out", text_entries[_i][1]);
  ck_assert_int_eq(
      run_program("kmat-copy --type $KIND ark:t ark:- | kmat-copy --type $KIND ark:- ark,t:-"), 0);
  ck_file_equals("out", text_entries[_i][1]);
}
END_TEST

static KmDtype get_text_precision(const char *text) {
  KmReader *reader;
  KmDtype dtype;
  ck_ok(km_reader_open_memory(&reader, text, strlen(text), 0));
  ck_ok(km_reader_get_precision(reader, KM_KIND_VECTOR, &dtype));
  ck_ok(km_reader_close(reader));
  return dtype;
}

START_TEST(text_needs_doubles_only_if_a_float_changes_a_digit) {
  static const char *const doubles[] = {
      "16777217",          "1e-60",       "1e39",
      "1.23456e-43",       "0.100000000", "1.000000000000000056e-01",
      "1.9999999999999998"};
  for (int i = 0; i < COUNT_OF(doubles); i++) {
    ck_assert_msg(get_text_precision(doubles[i]) == KM_F64, "%s", doubles[i]);
  }
  float values[20000];
  uint64_t state = 1;
  for (int i = 0; i < COUNT_OF(values); i++) {
    const uint32_t bits =
        (uint32_t)generate_random_bits(&state) & (i % 2 ? 0xFEFFFFFF : 0xFF7FFFFF);
    memcpy(&values[i], &bits, sizeof bits);
  }
  for (int digits = 0; digits <= 15; digits++) {
    KmWriter *writer;
    ck_ok(km_writer_open(&writer, "t", &(KmWriteOptions){KM_FORM_TEXT, .digits = digits}));
    ck_ok(
        km_vector_write(KM_REF(km_vector_wrap(values, KM_F32, COUNT_OF(values))), writer, nullptr));
    ck_ok(km_writer_close(writer));
    ck_assert_msg(get_text_precision(read_test_file("t").data) == KM_F32, "digits = %d", digits);
  }
}
END_TEST

static const char *const lossy_copies[][2] = {
    {"kmat-copy --precision float matrix kept", "1e+300 is too large for a float"},
    {"kmat-copy --form htk matrix kept", "1e+300 is too large for a float"},
    {"kmat-copy --form sphinx matrix kept", "1e+300 is too large for a float"},
    {"kmat-copy --compress auto matrix kept", "cannot compress"},
    {"kmat-copy --compress uint8 matrix kept", "cannot compress"},
    {"echo 1e300 | kmat-copy --type real --precision float - kept", "too large for a float"},
    {"echo 'dim=1 [ 0 1e300 ]' | kmat-copy --type sparse-vector --precision float - kept",
     "too large for a float"},
    {"kmat-copy --type posterior posterior kept", "too large for a float"},
    {"kmat-copy --type words --form text data/spk2utt kept", "extra data"},
    {"cat matrix matrix | kmat-copy - kept", "extra data"},
    {"kmat-copy ark:kept ark:- >>kept", "also standard output"},
    {"kmat-copy ark:- ark:/dev/stdout <kept >>kept", "also standard output"},
};

START_TEST(a_copy_that_would_lose_data_fails) {
  ck_ok(km_matrix_save(KM_REF(km_matrix_wrap((double[]){1, 1e300}, KM_F64, 1, 2, 2)), "matrix"));
  write_test_file("posterior", LITERAL("\0B\4\1\0\0\0\4\1\0\0\0\4\0\0\0\0\10\0\0\0\0\0\0\0\x7F"));
  write_test_text("kept", "k [ 1 ]\n");
  ck_assert_int_eq(run_program(lossy_copies[_i][0]), 1);
  ck_contains(read_test_file("err").data, lossy_copies[_i][1]);
  ck_file_equals("kept", "k [ 1 ]\n");
}
END_TEST

START_TEST(a_read_that_overflows_can_be_repeated_in_double) {
  double values[] = {INFINITY, 0x1.fffffefp127, 1, -0x1.ffffffp127};
  ck_ok(km_matrix_save(KM_REF(km_matrix_wrap(values, KM_F64, 2, 2, 2)), "t"));
  KmMatrix floats = {0}, doubles = {.dtype = KM_F64};
  ck_ok(km_matrix_load(&floats, "t[0:0]"));
  KmReader *reader;
  ck_ok(km_reader_open(&reader, "t", 0));
  ck_fails(km_matrix_read(&floats, reader), KM_ERR_RANGE, "too large for a float");
  ck_assert_str_eq(format_matrix(&floats), "inf 3.40282e+38");
  ck_ok(km_matrix_read(&doubles, reader));
  ck_ok(km_reader_close(reader));
  ck_assert_mem_eq(doubles.data, values, sizeof values);
  km_matrix_free(&floats);
  km_matrix_free(&doubles);
}
END_TEST

START_TEST(data_after_a_single_object_is_an_error) {
  static const char *const commands[] = {
      "printf '[1. 2.]\\n[3. 4.]\\n'", "cat data/transform.mat data/transform.mat",
      "cat data/c_f4.npy data/c_f4.npy", "cat data/b.htk data/b.htk"};
  ck_assert_int_eq(run_program(commands[_i]), 0);
  KmMatrix m = {0};
  ck_fails(km_matrix_load(&m, "out"), KM_ERR_FORMAT, "extra data");
  ck_fails(km_matrix_load(&m, "out[0:0]"), KM_ERR_FORMAT, "extra data");
  ck_assert_ptr_null(m.data);
  write_test_text("s", "a out\n");
  ck_contains(format_table("scp:s", 0), "extra data");
  ck_ok(km_matrix_load(&m, "out:0"));
  ck_assert_int_gt(m.rows, 0);
  km_matrix_free(&m);
}
END_TEST

void add_lossless_tests(TCase *tests) {
  tcase_add_loop_test(tests, kmat_copy_keeps_the_digits_of_text, 0, COUNT_OF(text_entries));
  tcase_add_test(tests, text_needs_doubles_only_if_a_float_changes_a_digit);
  tcase_add_loop_test(tests, a_copy_that_would_lose_data_fails, 0, COUNT_OF(lossy_copies));
  tcase_add_test(tests, a_read_that_overflows_can_be_repeated_in_double);
  tcase_add_loop_test(tests, data_after_a_single_object_is_an_error, 0, 4);
}
