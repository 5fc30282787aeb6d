#include "tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int parse_choice(const char *option, const char *value, const char *const *choices) {
  for (int i = 0; choices[i]; i++) {
    if (!strcmp(value, choices[i])) return i;
  }
  fprintf(stderr, "%s: %s is \"%s\"; expected", program_invocation_short_name, option, value);
  for (int i = 0; choices[i]; i++) {
    fprintf(stderr, "%s %s", i == 0 ? "" : choices[i + 1] ? "," : " or", choices[i]);
  }
  fputc('\n', stderr);
  exit(EXIT_USAGE);
}

long parse_integer(const char *option, const char *value, long min_value, long max_value) {
  char *end;
  const long number = strtol(value, &end, 10);
  if (end != value && !*end && number >= min_value && number <= max_value) return number;
  fprintf(stderr, "%s: %s is \"%s\"; expected %ld to %ld\n", program_invocation_short_name, option,
          value, min_value, max_value);
  exit(EXIT_USAGE);
}

KmKind parse_kind(const char *value) {
  static const char *const kinds[] = {"matrix",        "packed", "vector",    "int-vector",
                                      "int",           "real",   "posterior", "sparse-matrix",
                                      "sparse-vector", "word",   "words",     nullptr};
  return (KmKind)parse_choice("--type", value, kinds);
}

KmStatus open_input(KmReader **reader, const char *name, KmKind kind, int flags) {
  return km_is_specifier(name) ? km_reader_open_table(reader, name, kind, flags)
                               : km_reader_open(reader, name, flags | KM_READ_ONE_OBJECT);
}

/* Returns the option that reads what `message` says the input contains, or "". */
static const char *find_type_hint(const char *message) {
  static const char *const hints[][2] = {
      {"found a matrix", "; give --type matrix"},
      {"found a vector", "; give --type vector"},
      {"is 1-dimensional", "; give --type vector or --type int-vector"},
      {"found a packed matrix", "; give --type packed"},
      {"found a sparse matrix", "; give --type sparse-matrix"},
      {"found a sparse vector", "; give --type sparse-vector"},
      {"found integer vectors", "; give --type int-vector, int, real or posterior"},
      {"as integer vectors", " with --type int-vector"},
      {"scp file as scp:FILE", ", or check --type"},
  };
  for (size_t i = 0; i < sizeof hints / sizeof hints[0]; i++) {
    if (strstr(message, hints[i][0])) return hints[i][1];
  }
  return "";
}

int report_failure(KmStatus status) {
  const char *message = km_error_message(), *after_function = strstr(message, ": ");
  const char *hint = status == KM_ERR_UNSUPPORTED ? "; if you trust the scp, give --allow-commands"
                                                  : find_type_hint(message);
  fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
          after_function ? after_function + 2 : message, hint);
  return EXIT_FAILURE;
}

bool is_double_precision(const Value *value) {
  return !km_is_integer(value->storage.dtype) &&
         km_get_compute_dtype(value->storage.dtype) == KM_F64;
}

bool is_float_tensor(const Value *value) {
  /* The types that kmat lacks report a wider dtype, whose name differs. */
  const KmStorage *storage = &value->storage;
  return storage->form == KM_FORM_SAFETENSORS && !km_is_integer(storage->dtype) &&
         !strcasecmp(storage->name, km_dtype_name(storage->dtype));
}

KmStatus read_value(Value *value, KmReader *reader, KmDtype precision) {
  const bool use_double = precision == KM_F64;
  const bool is_dense = value->kind == KM_KIND_MATRIX || value->kind == KM_KIND_VECTOR;
  const KmDtype stored = value->storage.dtype, integers = stored == KM_I64 ? KM_I64 : KM_I32;
  const KmDtype reals = use_double ? KM_F64 : KM_F32, complexes = use_double ? KM_C128 : KM_C64;
  const KmDtype dtype = km_is_complex(stored) ? complexes : is_dense ? precision : reals;
  if (value->matrix.dtype != dtype || value->array.dtype != integers) {
    free_value(value);
    value->matrix.dtype = value->vector.dtype = dtype;
    value->sparse.dtype = value->packed.dtype = reals;
    value->array.dtype = integers;
  }
  switch (value->kind) {
    case KM_KIND_MATRIX: return km_matrix_read(&value->matrix, reader);
    case KM_KIND_PACKED: return km_sp_matrix_read(&value->packed, reader);
    case KM_KIND_VECTOR: return km_vector_read(&value->vector, reader);
    case KM_KIND_INT_VECTOR: return km_array_read(&value->array, reader);
    case KM_KIND_INT: return km_read_int(reader, &value->integer);
    case KM_KIND_REAL: return km_read_real(reader, &value->real);
    case KM_KIND_POSTERIOR: return km_read_posterior(reader, &value->posterior);
    case KM_KIND_SPARSE_MATRIX: return km_sparse_matrix_read(&value->sparse, reader);
    case KM_KIND_SPARSE_VECTOR: return km_sparse_vector_read(&value->sparse, reader);
    case KM_KIND_WORD: return km_read_word(reader, &value->word);
    default: return km_read_words(reader, &value->words);
  }
}

KmStatus write_value(const Value *value, KmWriter *writer, const char *key) {
  switch (value->kind) {
    case KM_KIND_MATRIX: return km_matrix_write(&value->matrix, writer, key);
    case KM_KIND_PACKED: return km_sp_matrix_write(&value->packed, writer, key);
    case KM_KIND_VECTOR: return km_vector_write(&value->vector, writer, key);
    case KM_KIND_INT_VECTOR: return km_array_write(&value->array, writer, key);
    case KM_KIND_INT: return km_write_int(writer, key, value->integer);
    case KM_KIND_REAL: return km_write_real(writer, key, value->real, value->matrix.dtype);
    case KM_KIND_POSTERIOR: return km_write_posterior(writer, key, &value->posterior);
    case KM_KIND_SPARSE_MATRIX: return km_sparse_matrix_write(&value->sparse, writer, key);
    case KM_KIND_SPARSE_VECTOR: return km_sparse_vector_write(&value->sparse, writer, key);
    case KM_KIND_WORD: return km_write_word(writer, key, value->word);
    default: return km_write_words(writer, key, &value->words);
  }
}

void free_value(Value *value) {
  km_matrix_free(&value->matrix);
  km_sp_matrix_free(&value->packed);
  km_vector_free(&value->vector);
  km_sparse_matrix_free(&value->sparse);
  km_array_free(&value->array);
}
