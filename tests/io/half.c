/* 16-bit matrices in NumPy's and Kaldi's formats. */
#include "tests/io/support.h"

static const char *const output_names[] = {"m.npy", "m.mat"};

START_TEST(every_16_bit_value_round_trips) {
  const KmDtype dtype = _i % 2 ? KM_BF16 : KM_F16;
  const char *name = output_names[_i / 2];
  const unsigned infinity_bits = dtype == KM_F16 ? 0x7C00 : 0x7F80;
  static uint16_t patterns[1 << 16];
  for (unsigned bits = 0; bits < 1 << 16; bits++)
    patterns[bits] = (bits & 0x7FFF) > infinity_bits ? 0 : bits; /* a conversion can quiet a NaN */
  const KmMatrix expected = km_matrix_wrap(patterns, dtype, 256, 256, 256);
  ck_ok(km_matrix_save(&expected, name));
  KmReader *reader;
  KmStorage storage;
  KmMatrix actual = {.dtype = dtype};
  ck_ok(km_reader_open(&reader, name, 0));
  ck_ok(km_reader_storage(reader, KM_KIND_MATRIX, &storage));
  ck_assert_int_eq(storage.dtype, _i == 0 ? KM_F16 : KM_F32);
  ck_ok(km_matrix_read(&actual, reader));
  ck_ok(km_reader_close(reader));
  ck_assert_mem_eq(actual.data, patterns, sizeof patterns);
  km_matrix_free(&actual);
}
END_TEST

START_TEST(float16_loads_as_complex) {
  write_npy_file("t", "<f2", "False", "1, 1", &(uint16_t){0xC100}, 2);
  KmMatrix m = {.dtype = _i ? KM_C128 : KM_C64};
  ck_ok(km_matrix_load(&m, "t"));
  ck_assert((_i ? *(const KmC128 *)m.data : *(const KmC64 *)m.data) == -2.5);
  km_matrix_free(&m);
}
END_TEST

START_TEST(an_empty_16_bit_matrix_is_written_as_floats) {
  ck_ok(km_matrix_save(&(KmMatrix){.dtype = KM_F16}, "actual"));
  ck_ok(km_matrix_save(&(KmMatrix){.dtype = KM_F32}, "expected"));
  ck_same_files("actual", "expected");
}
END_TEST

static const struct {
  const char *text;
  KmDtype dtype;
  int expected_bits; /* -1 for an overflow */
} narrowings[] = {{"[ 65519.9 ]", KM_F16, 0x7BFF},   {"[ -65520 ]", KM_F16, -1},
                  {"[ -inf ]", KM_F16, 0xFC00},      {"[ 1.00048828126 ]", KM_F16, 0x3C01},
                  {"[ 3.396e38 ]", KM_BF16, 0x7F7F}, {"[ 3.397e38 ]", KM_BF16, -1}};

START_TEST(narrowing_rounds_to_nearest_and_rejects_overflow) {
  write_test_text("t", narrowings[_i].text);
  KmMatrix m = {.dtype = narrowings[_i].dtype};
  if (narrowings[_i].expected_bits < 0) {
    ck_fails(km_matrix_load(&m, "t"), KM_ERR_RANGE, "too large");
  } else {
    ck_ok(km_matrix_load(&m, "t"));
    ck_assert_int_eq(*(const uint16_t *)m.data, narrowings[_i].expected_bits);
  }
  km_matrix_free(&m);
}
END_TEST

START_TEST(integers_are_not_rounded_to_16_bits) {
  write_npy_file("t", "<i2", "False", "1, 1", &(int16_t){257}, 2);
  KmMatrix half = {.dtype = KM_F16}, brain = {.dtype = KM_BF16};
  ck_ok(km_matrix_load(&half, "t"));
  ck_assert_int_eq(*(const uint16_t *)half.data, 0x5C04);
  ck_fails(km_matrix_load(&brain, "t"), KM_ERR_RANGE, "257 does not fit in bf16");
  km_matrix_free(&half);
}
END_TEST

START_TEST(kmat_copy_rounds_compressed_and_plain_input_alike) {
  ck_assert_int_eq(run_program("kmat-copy --precision float16 ark:data/method1.ark ark:a && "
                               "kmat-copy --precision float16 ark:data/decoded1.ark ark:b && "
                               "echo '[ 0.1 ]' | kmat-copy --precision float16 - h.npy && "
                               "kmat-copy h.npy kept.npy && kmat-copy --form text h.npy -"),
                   0);
  ck_same_files("a", "b");
  ck_same_files("kept.npy", "h.npy");
  ck_contains(read_test_file("kept.npy").data + 10, "'<f2'");
  ck_contains(read_test_file("out").data, "0.099975586");
}
END_TEST

void add_half_tests(TCase *tests) {
  tcase_add_loop_test(tests, every_16_bit_value_round_trips, 0, 2 * COUNT_OF(output_names));
  tcase_add_loop_test(tests, float16_loads_as_complex, 0, 2);
  tcase_add_test(tests, an_empty_16_bit_matrix_is_written_as_floats);
  tcase_add_loop_test(tests, narrowing_rounds_to_nearest_and_rejects_overflow, 0,
                      COUNT_OF(narrowings));
  tcase_add_test(tests, integers_are_not_rounded_to_16_bits);
  tcase_add_test(tests, kmat_copy_rounds_compressed_and_plain_input_alike);
}
