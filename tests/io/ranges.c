/* A row range reads only its rows, in every binary format. */
#include "tests/io/support.h"

constexpr int ROW_COUNT = 40000;
constexpr int COL_COUNT = 5;

static int64_t get_bytes_read(void) {
  FILE *file = fopen("/proc/self/io", "r");
  char line[64];
  ck_assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
  return strtoll(line + strlen("rchar:"), nullptr, 10);
}

static const KmWriteOptions written_formats[] = {
    {KM_FORM_BINARY},
    {KM_FORM_NPY},
    {KM_FORM_HTK},
    {.compression = KM_COMPRESS_SPEECH_FEATURE},
    {.compression = KM_COMPRESS_TWO_BYTE},
    {.compression = KM_COMPRESS_ONE_BYTE},
};

static void write_random_matrix(const KmWriteOptions *options) {
  KmMatrix m = {.dtype = KM_F64};
  KmRng rng = km_rng(1);
  KmWriter *writer;
  ck_ok(km_matrix_resize(&m, ROW_COUNT, COL_COUNT, KM_UNDEFINED));
  ck_ok(km_matrix_set_randn(&m, &rng));
  ck_ok(km_writer_open(&writer, "m", options));
  ck_ok(km_matrix_write(&m, writer, nullptr));
  ck_ok(km_writer_close(writer));
  km_matrix_free(&m);
}

/* Writes 16-bit elements as compressed HTK, or as a big-endian .npy file in column-major order. */
static void write_random_codes(bool is_htk) {
  static char bytes[12 + 8 * COL_COUNT + 2 * ROW_COUNT * COL_COUNT];
  uint64_t state = 1;
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)generate_random_bits(&state);
  memset(bytes + 12, 0x41, 8 * COL_COUNT);
  memcpy(bytes, (char[]){0, 0, '\x9C', 0x44, 0, 0, 0, 1, 0, 2 * COL_COUNT, 4, 9}, 12);
  is_htk ? write_test_file("m", bytes, sizeof bytes)
         : write_npy_file("m", ">i2", "True", "40000, 5", bytes, 2 * ROW_COUNT * COL_COUNT);
}

START_TEST(a_range_reads_only_its_rows) {
  _i < COUNT_OF(written_formats) ? write_random_matrix(&written_formats[_i])
                                 : write_random_codes(_i % 2);
  KmMatrix full = {0}, actual = {0};
  ck_ok(km_matrix_load(&full, "m"));
  write_test_text("s", "a m[0:9]\nb m[20000:20099,1:3]\nc m[39999:40001]\n");
  const KmMatrix expected[] = {km_matrix_row_range(&full, 0, 10),
                               km_matrix_range(&full, 20000, 100, 1, 3),
                               km_matrix_row_range(&full, 39999, 1)};
  const int64_t initial_bytes_read = get_bytes_read();
  KmReader *table;
  ck_ok(km_reader_open_table(&table, "scp:s", KM_KIND_MATRIX, 0));
  for (int i = 0; i < COUNT_OF(expected); i++) {
    ck_assert_ptr_nonnull(km_reader_next(table));
    ck_ok(km_matrix_read(&actual, table));
    ck_ok(km_matrix_add_mat(&actual, -1, &expected[i], KM_NO_TRANS));
    ck_assert(km_matrix_is_zero(&actual, 0));
  }
  ck_ok(km_reader_close(table));
  ck_assert_int_lt(get_bytes_read() - initial_bytes_read, 40000);
  ck_fails(km_matrix_load(&actual, "m[40000:40001]"), KM_ERR_RANGE, "outside 40000 rows");
  km_matrix_free(&full);
  km_matrix_free(&actual);
}
END_TEST

START_TEST(a_range_applies_to_each_vector_of_a_file) {
  static float values[ROW_COUNT];
  for (int i = 0; i < ROW_COUNT; i++) values[i] = (float)i;
  KmWriter *writer;
  ck_ok(km_writer_open(&writer, "v", nullptr));
  for (int i = 0; i < 2; i++) {
    ck_ok(km_vector_write(KM_REF(km_vector_wrap(values + i, KM_F32, ROW_COUNT - 1)), writer,
                          nullptr));
  }
  ck_ok(km_writer_close(writer));
  KmReader *reader;
  KmVector v = {0};
  ck_ok(km_reader_open(&reader, "v[30000:30002]", 0));
  for (int i = 0; i < 2; i++) {
    ck_ok(km_vector_read(&v, reader));
    ck_assert_int_eq(v.dim, 3);
    ck_assert_mem_eq(v.data, values + 30000 + i, 3 * sizeof *values);
  }
  ck_ok(km_reader_close(reader));
  km_vector_free(&v);
}
END_TEST

void add_range_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_range_reads_only_its_rows, 0, COUNT_OF(written_formats) + 2);
  tcase_add_test(tests, a_range_applies_to_each_vector_of_a_file);
}
