/* examples/fbank against Kaldi's features for the same speech. */
#include <stdio.h>
#include <unistd.h>

#include "tests/audio/tests.h"
#include "tests/support/files.h"
#include "tests/support/program.h"

static ProcessResult run_fbank(const char *wave, char *list, char *table) {
  FILE *file = fopen(list, "w");
  ck_assert_ptr_nonnull(file);
  fprintf(file, "a %s\nb %s\n", wave, wave);
  ck_assert_int_eq(fclose(file), 0);
  return RUN("examples/fbank", list, table);
}

START_TEST(fbank_example) {
  char list[32], table[32];
  snprintf(list, sizeof list, "fbank-%d.scp", getpid());
  snprintf(table, sizeof table, "ark:fbank-%d.ark", getpid());
  ck_exits(run_fbank(DATA_DIRECTORY "/speech.wav", list, table), 0);
  ck_exits(run_fbank(DATA_DIRECTORY "/fbank.mat", list, table), 1);

  KmMatrix expected = {0}, actual = {0};
  KmReader *reader;
  ck_ok(km_matrix_load(&expected, DATA_DIRECTORY "/fbank.mat"));
  ck_ok(km_reader_open_table(&reader, table, KM_KIND_MATRIX, 0));
  for (int i = 0; i < 2; i++) {
    ck_assert_pstr_eq(km_reader_next(reader), i ? "b" : "a");
    ck_ok(km_matrix_read(&actual, reader));
    ck_ok(km_matrix_add_mat(&actual, -1, &expected, KM_NO_TRANS));
    ck_assert(km_matrix_is_zero(&actual, 1e-3));
  }
  ck_ok(km_reader_close(reader));
  ck_assert(unlink(list) == 0 && unlink(table + strlen("ark:")) == 0);
  km_matrix_free(&expected);
  km_matrix_free(&actual);
}
END_TEST

/* A streamed WAV file declares a placeholder as its data size. */
static const struct {
  uint32_t data_size;
  int exit_status;
} declared_sizes[] = {{0x7FFFF000, 0}, {0xFFFFFFFF, 0}, {0, 1}, {1000000, 1}};

START_TEST(fbank_reads_all_samples_or_fails) {
  enter_test_directory();
  const Bytes wave = read_test_file(DATA_DIRECTORY "/speech.wav");
  char *data_chunk = memmem(wave.data, wave.size, "data", 4);
  ck_assert_ptr_nonnull(data_chunk);
  memcpy(data_chunk + 4, &declared_sizes[_i].data_size, 4);
  write_test_file("a.wav", wave.data, wave.size);
  write_test_text("list", "a a.wav\nb " DATA_DIRECTORY "/speech.wav\n");
  write_test_text("targets", "a a.mat\nb b.mat\n");
  ck_assert_int_eq(run_program("fbank list scp:targets"), declared_sizes[_i].exit_status);
  if (declared_sizes[_i].exit_status == 0) ck_same_files("a.mat", "b.mat");
  leave_test_directory();
}
END_TEST

void add_example_tests(TCase *tests) {
  tcase_add_test(tests, fbank_example);
  if (!on_gpu()) tcase_add_loop_test(tests, fbank_reads_all_samples_or_fails, 0, 4);
}
