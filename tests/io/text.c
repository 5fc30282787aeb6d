/* Text: its spellings, and its numbers against the C library's. */
#include <locale.h>

#include "tests/io/support.h"

static const char *const accepted[][2] = {
    {"a [ 1 2 ; 3 4;5 6]", "a=1 2;3 4;5 6|"},
    {"\xEF\xBB\xBF"
     "a\r\n[\r\n 1 2\r\n\r\n 3 4 ]\r\nb\t[]c [1 2]",
     "a=1 2;3 4|b=|c=1 2|"},
    {"a [ +1 .5 5. -.5 1E+3 007 -0 1e-50 1-2 ]", "a=1 0.5 5 -0.5 1000 7 -0 0 1 -2|"},
    {"a [ -inf +Infinity NAN -nan inf]", "a=-inf inf nan -nan inf|"},
    {"a [ 0e999999999999 1e-00000000000000000001 ]", "a=0 0.1|"},
    {"a [\r 1 2\r 3 4 ]\rb [ 5 ]\r", "a=1 2;3 4|b=5|"},
    {"\n\n", ""},
};

START_TEST(unambiguous_syntax_variants_are_accepted) {
  write_test_text("t", accepted[_i][0]);
  ck_assert_str_eq(format_table("ark:t", 0), accepted[_i][1]);
}
END_TEST

static const char *const rejected[][2] = {
    {"k [ 1,2 ]", "ark:t: key \"k\": byte 4, row 1: \"1,2\" is not a number"},
    {"k [ 1 2 3\n 4 5\n 6 7 8 ]", "row 2: this row has 2 numbers; expected 3"},
    {"k [ 1e39 ]", "too large for a float"},
    {"k [ 1e ]", "\"1e\""},
    {"k [ 0x10 ]", "\"0x10\""},
    {"k [ 1.2.3 ]", "\"1.2.3\""},
    {"k [ nan(1) ]", "\"nan(1)\""},
    {"k [ - 1 ]", "\"-\""},
    {"k [ 1 2\n", "no ']'"},
    {"k [ 1 2\nj [ 3 ]", "byte 10: expected a number or ']'"},
    {"k 1 2\n", "the '[' of a matrix"},
    {"k [ 1 ]\nkey", "truncated after \"key\""},
    {"\x1F\x8B\x08", "gzip"},
};

START_TEST(malformed_text_is_rejected_with_its_position) {
  write_test_text("t", rejected[_i][0]);
  ck_contains(format_table("ark:t", 0), rejected[_i][1]);
}
END_TEST

START_TEST(other_kinds_reject_malformed_text) {
  static const struct {
    KmKind kind;
    const char *text;
  } cases[] = {{KM_KIND_VECTOR, "k [ 1 ; 2 ]"},   {KM_KIND_VECTOR, "k [ 1-2 ]"},
               {KM_KIND_INT_VECTOR, "k 1 2.5\n"}, {KM_KIND_INT, "k 1 2\n"},
               {KM_KIND_REAL, "k\nj 1\n"},        {KM_KIND_WORD, "k a b\n"},
               {KM_KIND_POSTERIOR, "k [ 1 ]\n"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_test_text("t", cases[i].text);
    ck_fails(copy_table("ark:t", "ark:actual", cases[i].kind, nullptr), KM_ERR_FORMAT,
             "key \"k\": byte");
  }
  write_test_text("t", "k 1 2\r\nj\r\n\r\ni 3\r4 5\r6\r7 8");
  ck_ok(copy_table("ark:t", "ark,t:actual", KM_KIND_INT_VECTOR, nullptr));
  ck_file_equals("actual", "k 1 2 \nj \ni 3 \n4 5 \n6 \n7 8 \n");
}
END_TEST

constexpr int SAMPLES = 40000;

/* Any bits, short decimals, ties, and the neighbours of powers of two and ten. */
static double generate_sample(uint64_t *state, int i, KmDtype dtype) {
  const uint64_t bits = generate_random_bits(state);
  double wide;
  float narrow;
  memcpy(&wide, &bits, sizeof wide);
  memcpy(&narrow, &bits, sizeof narrow);
  const float power =
      i % 2 ? ldexpf(1, (int)(bits % 250) - 125) : powf(10, (float)(bits % 75) - 37);
  const double kinds[] = {dtype == KM_F32 ? narrow : wide, (double)(bits % 100000) / 1000,
                          (double)(bits % 10000000) / 32, power,
                          nextafterf(power, bits >> 63 ? 0 : INFINITY)};
  const double value = isnan(kinds[i % 5]) ? 0 : kinds[i % 5];
  return dtype == KM_F32 ? (float)value : value;
}

static void save_text(const KmVector *v, int digits) {
  KmWriter *out;
  ck_ok(km_writer_open(&out, "t", &(KmWriteOptions){KM_FORM_TEXT, .digits = digits}));
  ck_ok(km_vector_write(v, out, nullptr));
  ck_ok(km_writer_close(out));
}

START_TEST(number_printing_and_parsing_match_libc) {
  static const int digit_counts[] = {0, 1, 4, 7, 9, 17};
  const KmDtype dtype = _i % 2 ? KM_F64 : KM_F32;
  const int digits = digit_counts[_i / 2];
  KmVector v = {.dtype = dtype}, parsed = {.dtype = dtype};
  ck_ok(km_vector_resize(&v, SAMPLES, KM_UNDEFINED));
  uint64_t state = _i;
  for (int i = 0; i < SAMPLES; i++) {
    const double value = generate_sample(&state, i, dtype);
    km_vector_put(&v, i, digits && fabs(value) > (dtype == KM_F32 ? 2e38 : 1e308) ? 1 : value);
  }
  save_text(&v, digits);
  ck_ok(km_vector_load(&parsed, "t"));
  ck_assert_int_eq(parsed.dim, SAMPLES);
  if (!digits) ck_assert_int_eq(memcmp(v.data, parsed.data, km_vector_size_in_bytes(&v)), 0);
  char *remaining = read_test_file("t").data + 3;
  for (int i = 0; i < SAMPLES; i++) {
    const char *word = strsep(&remaining, " ");
    char expected[40];
    snprintf(expected, sizeof expected, "%.*g", digits ? digits : 17, km_vector_get(&v, i));
    if (digits && strcmp(word, expected) != 0) ck_abort_msg("%s, not %s", word, expected);
    if (km_vector_get(&parsed, i) !=
        (dtype == KM_F32 ? strtof(word, nullptr) : strtod(word, nullptr))) {
      ck_abort_msg("%s was misread", word);
    }
  }
  km_vector_free(&v);
  km_vector_free(&parsed);
}
END_TEST

START_TEST(text_is_short_and_rounded_once) {
  KmVector v = {0};
  write_test_text("t", "[ 0.1 -12.5 100 1e-5 1e20 1.00000005960464477539062500001 16777217 ]");
  ck_ok(km_vector_load(&v, "t"));
  save_text(&v, 0);
  ck_file_equals("t", " [ 0.1 -12.5 100 1e-05 1e+20 1.0000001 16777216 ]\n");
  km_vector_free(&v);
}
END_TEST

START_TEST(long_numbers_near_a_tie_are_rounded_once) {
  uint64_t state = 1;
  KmVector v = {.dtype = KM_F64};
  for (int i = 0; i < 5000; i++) {
    const double below = ldexp((double)(generate_random_bits(&state) >> 11), i % 40 - 55);
    char text[64];
    const int length = snprintf(text, sizeof text, "%.18Le",
                                ((long double)below + nextafter(below, INFINITY)) / 2);
    KmReader *reader;
    if (km_reader_open_memory(&reader, text, length, 0) || km_vector_read(&v, reader) ||
        km_reader_close(reader) || km_vector_get(&v, 0) != strtod(text, nullptr)) {
      ck_abort_msg("%s was misread", text);
    }
  }
  km_vector_free(&v);
}
END_TEST

START_TEST(the_locale_changes_nothing) {
  /* Few machines have a locale with a decimal comma, so one is compiled. */
  write_test_text(
      "comma.def",
      "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
  write_test_text("map", "<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n");
  run_program("localedef -c -f ./map -i ./comma.def ./comma");
  char directory[4096];
  ck_assert(getcwd(directory, sizeof directory) && setenv("LOCPATH", directory, 1) == 0);
  ck_assert(setlocale(LC_NUMERIC, "comma"));
  ck_assert_str_eq(localeconv()->decimal_point, ",");
  KmVector v = {.dtype = KM_F64};
  write_test_text("t", " [ 1.5 1.25e-300 ]\n");
  ck_ok(km_vector_load(&v, "t"));
  save_text(&v, 0);
  ck_file_equals("t", " [ 1.5 1.25e-300 ]\n");
  setlocale(LC_NUMERIC, "C");
  km_vector_free(&v);
}
END_TEST

void add_text_tests(TCase *tests) {
  tcase_add_loop_test(tests, unambiguous_syntax_variants_are_accepted, 0, COUNT_OF(accepted));
  tcase_add_loop_test(tests, malformed_text_is_rejected_with_its_position, 0, COUNT_OF(rejected));
  tcase_add_test(tests, other_kinds_reject_malformed_text);
  tcase_add_loop_test(tests, number_printing_and_parsing_match_libc, 0, 12);
  tcase_add_test(tests, text_is_short_and_rounded_once);
  tcase_add_test(tests, long_numbers_near_a_tie_are_rounded_once);
  tcase_add_test(tests, the_locale_changes_nothing);
}
