#include "tests/io/support.h"

#include <dirent.h>
#include <limits.h>

#include "bin/tools/tool.h"

static void enter_directory_with_data(void) {
  char data[PATH_MAX];
  const char *data_directory = getenv("KMAT_IO_DATA");
  ck_assert(realpath(data_directory ? data_directory : DATA_DIRECTORY, data));
  enter_test_directory();
  ck_assert(symlink(data, "data") == 0);
}

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, enter_directory_with_data, leave_test_directory);
  add_codec_tests(tests);
  add_program_tests(tests);
  add_safetensors_tests(tests);
  if (on_gpu()) return;
  add_format_tests(tests);
  add_sparse_tests(tests);
  add_text_tests(tests);
  add_table_tests(tests);
  add_safety_tests(tests);
  add_delimited_tests(tests);
  add_foreign_tests(tests);
  add_lossless_tests(tests);
  add_range_tests(tests);
  add_half_tests(tests);
}

int count_files(void) {
  DIR *directory = opendir(".");
  int count = -3; /* ".", ".." and "data" */
  while (directory && readdir(directory)) count++;
  ck_assert(directory && closedir(directory) == 0);
  return count;
}

static KmStatus copy_entry(KmReader *in, KmWriter *out, const char *key, KmKind kind) {
  KmStorage storage;
  const KmStatus status = km_reader_storage(in, kind, &storage);
  if (status != KM_OK) return status;
  Value value = {kind};
  KmStatus copied = read_value(&value, in, storage.dtype == KM_F64 ? KM_F64 : KM_F32);
  if (copied == KM_OK) copied = write_value(&value, out, key);
  free_value(&value);
  return copied;
}

KmStatus copy_table(const char *from, const char *to, KmKind kind, const KmWriteOptions *options) {
  KmReader *in;
  KmWriter *out = nullptr;
  KmStatus status = km_reader_open_table(&in, from, kind, options ? options->flags : 0);
  if (status == KM_OK) status = km_writer_open_table(&out, to, options);
  for (const char *key; status == KM_OK && (key = km_reader_next(in));) {
    status = copy_entry(in, out, key, kind);
  }
  const KmStatus closed = km_reader_close(in);
  if (status == KM_OK && closed == KM_OK) return km_writer_close(out);
  km_writer_discard(out);
  return status != KM_OK ? status : closed;
}

const char *format_matrix(const KmMatrix *m) {
  static char text[4096];
  text[0] = '\0';
  for (int64_t i = 0, used = 0; i < m->rows * m->cols && used < 4000; i++) {
    used += snprintf(text + used, 32, "%s%g",
                     i == 0        ? ""
                     : i % m->cols ? " "
                                   : ";",
                     km_matrix_get(m, i / m->cols, i % m->cols));
  }
  return text;
}

const char *format_entry(KmReader *reader) {
  static char failure[2048];
  KmMatrix m = {0};
  const KmStatus status = km_matrix_read(&m, reader);
  snprintf(failure, sizeof failure, "!%s", km_error_message());
  const char *text = status == KM_OK ? format_matrix(&m) : failure;
  km_matrix_free(&m);
  return text;
}

const char *format_table(const char *specifier, int flags) {
  static char text[8192];
  FILE *out = fmemopen(text, sizeof text, "w");
  text[0] = '\0';
  KmReader *table;
  KmStatus status = km_reader_open_table(&table, specifier, KM_KIND_MATRIX, flags);
  for (const char *key; status == KM_OK && (key = km_reader_next(table));) {
    const char *entry = format_entry(table);
    if (*entry != '!') fprintf(out, "%s=%s|", key, entry);
  }
  if (status == KM_OK) status = km_reader_close(table);
  if (status != KM_OK) fprintf(out, "!%s", km_error_message());
  fclose(out);
  return text;
}

void write_npy_file(const char *path, const char *type, const char *fortran_order,
                    const char *shape, const void *elements, size_t size) {
  char header[128];
  const int length =
      snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n",
               type, fortran_order, shape);
  FILE *file = fopen(path, "w");
  ck_assert_ptr_nonnull(file);
  fprintf(file, "\223NUMPY\1%c%c%c%s", 0, length, 0, header);
  ck_assert(fwrite(elements, 1, size, file) == size && fclose(file) == 0);
}

uint64_t generate_random_bits(uint64_t *state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return *state ^ *state >> 32;
}
