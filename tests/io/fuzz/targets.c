#include "tests/io/fuzz/targets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bin/tools/tool.h"

/* Invalid data must be reported as such, and never as a lack of memory. KM_ERR_RANGE is for a value
 * that does not fit the output's dtype. */
static bool is_parse_status(KmStatus status) {
  return status == KM_OK || status == KM_ERR_FORMAT || status == KM_ERR_RANGE;
}

/* Checks that the reported shape, if any, is that of the value. */
static bool check_read(KmReader *reader, KmKind kind) {
  Value value = {kind};
  int64_t rows, cols;
  KmStatus status = km_reader_shape(reader, kind, &rows, &cols);
  if (status == KM_OK) status = read_value(&value, reader, rows % 2 ? KM_F64 : KM_F32);
  const bool has_same_shape =
      status != KM_OK ||
      (kind == KM_KIND_MATRIX       ? value.matrix.rows == rows && value.matrix.cols == cols
       : kind == KM_KIND_VECTOR     ? value.vector.dim == cols
       : kind == KM_KIND_INT_VECTOR ? value.array.dim == cols
                                    : true);
  free_value(&value);
  return has_same_shape && status != KM_ERR_MEMORY;
}

/* Objects of every kind, in every format. */
static bool check_objects(const char *data, size_t size) {
  bool passes = true;
  for (int kind = 0; kind <= KM_KIND_WORDS + 1; kind++) {
    const bool htk = kind > KM_KIND_WORDS;
    KmReader *reader;
    if (km_reader_open_memory(&reader, data, size, htk ? KM_READ_HTK : KM_READ_ONE_OBJECT) != KM_OK)
      return false;
    passes &= check_read(reader, htk ? KM_KIND_MATRIX : (KmKind)kind);
    passes &= is_parse_status(km_reader_close(reader));
  }
  return passes;
}

static bool check_archives(const char *data, size_t size) {
  bool passes = true, found;
  for (KmKind kind = 0; kind <= KM_KIND_WORDS; kind++) {
    KmReader *table;
    if (km_reader_open_table_memory(&table, data, size, kind, 0) != KM_OK) return false;
    while (km_reader_next(table)) passes &= check_read(table, kind);
    passes &= is_parse_status(km_reader_close(table));
    if (km_reader_open_table_memory(&table, data, size, kind, 0) != KM_OK) return false;
    for (const char *key = "c\0a\0x\0b\0"; *key; key += 2) {
      if (km_reader_find(table, key, &found) == KM_OK && found) passes &= check_read(table, kind);
    }
    passes &= is_parse_status(km_reader_close(table));
  }
  return passes;
}

static bool check_models(const char *data, size_t size) {
  KmReader *model;
  bool flag, passes = true;
  if (km_reader_open_memory(&model, data, size, 0) != KM_OK) return false;
  if (km_reader_expect(model, "<DiagGMM>") == KM_OK &&
      km_reader_skip_to(model, "<WEIGHTS>") == KM_OK) {
    passes = check_read(model, KM_KIND_VECTOR) && check_read(model, KM_KIND_WORD) &&
             check_read(model, KM_KIND_MATRIX) && is_parse_status(km_read_bool(model, &flag));
  }
  return is_parse_status(km_reader_close(model)) && passes;
}

/* Creates an in-memory file with `data`, and writes `prefix` and its path to `name`. */
static int create_memory_file(char *name, size_t capacity, const char *prefix, const char *data,
                              size_t size) {
  const int file = memfd_create("fuzz", 0);
  if (file < 0 || write(file, data, size) != (ssize_t)size) abort();
  snprintf(name, capacity, "%s/dev/fd/%d", prefix, file);
  return file;
}

/* Only the lines are parsed: their locations are not followed. */
static bool check_scp_lines(const char *data, size_t size) {
  char name[64];
  const int file = create_memory_file(name, sizeof name, "scp:", data, size);
  KmReader *table;
  if (km_reader_open_table(&table, name, KM_KIND_MATRIX, 0) != KM_OK) return false;
  bool passes = true;
  for (const char *key; (key = km_reader_next(table));) passes &= *key && !strpbrk(key, " \t\n");
  passes &= is_parse_status(km_reader_close(table));
  close(file);
  return passes;
}

/* The data is used as the options of a specifier, and then as the offset and range of a name. Only
 * the target's own file can be named. */
static bool check_names(const char *data, size_t size) {
  char path[32], name[320];
  if (size > 256 || memchr(data, '/', size) || memchr(data, 0, size)) return true;
  const int file = create_memory_file(path, sizeof path, "", "[ 1 2 3 ; 4 5 6 ]", 17);
  KmReader *table = nullptr;
  snprintf(name, sizeof name, "%.*s:%s", (int)size, data, path);
  if (!memchr(data, ':', size) && km_reader_open_table(&table, name, KM_KIND_WORDS, 0) == KM_OK) {
    km_reader_next(table);
  }
  bool passes = is_parse_status(km_reader_close(table));
  KmMatrix m = {0};
  snprintf(name, sizeof name, "%s:%.*s", path, (int)size, data);
  if (km_matrix_load(&m, name) == KM_OK) passes &= m.rows <= 2 && m.cols <= 3;
  km_matrix_free(&m);
  close(file);
  return passes;
}

/* A number that kmat accepts has the C library's value. */
static bool check_numbers(const char *data, size_t size) {
  char text[128];
  if (size > 120) return true;
  const int length = snprintf(text, sizeof text, "[%.*s]", (int)size, data);
  bool passes = true;
  for (KmDtype dtype = KM_F32; dtype <= KM_F64; dtype++) {
    KmReader *reader;
    KmVector v = {.dtype = dtype};
    if (km_reader_open_memory(&reader, text, length, 0) != KM_OK) return false;
    if (km_vector_read(&v, reader) == KM_OK && v.dim > 0 && !strchr(text, ';')) {
      const double actual = km_vector_get(&v, 0);
      const double expected =
          dtype == KM_F32 ? strtof(text + 1, nullptr) : strtod(text + 1, nullptr);
      passes &= actual == expected || (isnan(actual) && isnan(expected));
    }
    passes &= is_parse_status(km_reader_close(reader));
    km_vector_free(&v);
  }
  return passes;
}

/* Rows that a range selects equal those rows of the full matrix. */
static bool check_ranges(const char *data, size_t size) {
  char path[32], name[96];
  const int file = create_memory_file(path, sizeof path, "", data, size);
  KmMatrix full = {.dtype = KM_F64}, selected = {.dtype = KM_F64};
  bool passes = true;
  snprintf(name, sizeof name, "%s:0", path);
  if (km_matrix_load(&full, name) == KM_OK && full.rows > 0 && full.cols > 0) {
    const long long row = (long long)size % full.rows;
    snprintf(name, sizeof name, "%s:0[%lld:%lld]", path, row, row);
    passes = km_matrix_load(&selected, name) == KM_OK && selected.rows == 1 &&
             selected.cols == full.cols;
    for (int64_t col = 0; passes && col < full.cols; col++) {
      const double actual = km_matrix_get(&selected, 0, col),
                   expected = km_matrix_get(&full, row, col);
      passes = actual == expected || (isnan(actual) && isnan(expected));
    }
  }
  km_matrix_free(&full);
  km_matrix_free(&selected);
  close(file);
  return passes;
}

static bool check_tensor(KmReader *table) {
  int rank;
  const int64_t *dims;
  int64_t rows, cols, element_count = 1;
  if (km_reader_get_tensor_shape(table, &rank, &dims) != KM_OK ||
      km_reader_shape(table, KM_KIND_MATRIX, &rows, &cols) != KM_OK)
    return false;
  for (int i = 0; i < rank; i++) element_count *= dims[i];
  return rows * cols == element_count && check_read(table, KM_KIND_MATRIX) &&
         check_read(table, KM_KIND_VECTOR) && check_read(table, KM_KIND_INT_VECTOR);
}

/* A file that opens has no later input error, and its matrices have their tensors' sizes. */
static bool check_safetensors(const char *data, size_t size) {
  char name[64];
  const int file = create_memory_file(name, sizeof name, "safetensors:", data, size);
  KmReader *table;
  const KmStatus status = km_reader_open_table(&table, name, KM_KIND_MATRIX, 0);
  bool passes = is_parse_status(status);
  while (status == KM_OK && km_reader_next(table)) passes &= check_tensor(table);
  passes &= km_reader_close(table) == KM_OK;
  close(file);
  return passes;
}

const FuzzTarget fuzz_targets[] = {{"objects", check_objects},
                                   {"archives", check_archives},
                                   {"models", check_models},
                                   {"scripts", check_scp_lines},
                                   {"names", check_names},
                                   {"numbers", check_numbers},
                                   {"ranges", check_ranges},
                                   {"safetensors", check_safetensors},
                                   {nullptr}};
