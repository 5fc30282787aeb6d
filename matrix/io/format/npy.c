/* NumPy's .npy files: a magic string, a version, a Python dictionary, and the elements. */
#include <stdio.h>
#include <stdlib.h>

#include "matrix/io/format/format.h"
#include "matrix/ops/index/array.h"

static const char MAGIC[] = "\x93NUMPY";
constexpr int MAGIC_BYTES = sizeof MAGIC - 1;
constexpr int ALIGNMENT = 64;

/* NOLINTBEGIN(bugprone-macro-parentheses): each row expands to a part of an initializer */
#define X(dtype, name, bytes, dtype_class, compute, dlpack, numpy, ...) [dtype] = numpy,
static const char type_codes[][4] = {KM_DTYPES(X)};
#undef X
#define X(dtype, name, bytes, dtype_class, compute, dlpack, numpy, ...) \
  | (KmDtypeMask)(sizeof(numpy) > 1) << (dtype)
constexpr KmDtypeMask NPY_DTYPES = 0 KM_DTYPES(X);
#undef X
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_array_kind(KmKind kind) {
  return kind <= KM_KIND_INT_VECTOR && kind != KM_KIND_PACKED;
}

static bool detect_npy(KmInputStream *in, KmKind kind, const KmReadContext *) {
  return is_array_kind(kind) && km_input_starts_with(in, MAGIC, MAGIC_BYTES);
}

typedef struct Header {
  char order, type[4]; /* "<f4" gives '<' and "f4" */
  int size;
  bool is_column_major;
  int rank;
  int64_t shape[2];
} Header;

static const char *skip_space(const char *cursor) {
  while (km_is_space(*cursor)) cursor++;
  return cursor;
}

/* Returns the text after "'key':", or an empty string. */
static const char *find_value(const char *dictionary, const char *key) {
  const char *cursor = strstr(dictionary, key);
  if (!cursor) return "";
  cursor += strlen(key);
  if (*cursor != '\'' && *cursor != '"') return "";
  cursor = skip_space(cursor + 1);
  return *cursor == ':' ? skip_space(cursor + 1) : "";
}

static bool parse_type(const char *cursor, Header *header) {
  if (strnlen(cursor, 5) < 5 || (*cursor != '\'' && *cursor != '"')) return false;
  const bool is_c16 = !strncmp(cursor + 2, "c16", 3);
  if (cursor[4 + is_c16] != cursor[0]) return false;
  header->order = cursor[1];
  memcpy(header->type, cursor + 2, 2 + is_c16);
  header->size = is_c16 ? 16 : cursor[3] - '0';
  return strchr("<>=|", cursor[1]) && strchr("1248", cursor[3]);
}

static bool parse_shape(const char *cursor, Header *header) {
  if (*cursor != '(') return false;
  for (cursor = skip_space(cursor + 1); *cursor != ')'; header->rank++) {
    if (!km_is_digit(*cursor)) return false;
    char *end;
    const int64_t size = strtoll(cursor, &end, 10);
    if (size == INT64_MAX) return false;
    if (header->rank < 2) header->shape[header->rank] = size;
    cursor = skip_space(end + (*end == 'L')); /* as Python 2 wrote it */
    if (*cursor != ',' && *cursor != ')') return false;
    cursor = skip_space(cursor + (*cursor == ','));
  }
  return true;
}

static KmStatus read_dictionary(KmInputStream *in, KmBuffer *text, Header *header) {
  unsigned char start[MAGIC_BYTES + 2];
  KM_TRY(km_input_read(in, start, sizeof start));
  const int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return KM_FAIL_AT(in, "the .npy version is %d; expected 1 to 3", version);
  uint32_t length = 0;
  KM_TRY(km_input_read(in, &length, version == 1 ? 2 : 4));
  if (length > KM_MAX_WORD)
    return KM_FAIL_AT(in, "the .npy header has %u bytes; expected at most %d", length, KM_MAX_WORD);
  KM_TRY(km_input_append(in, text, length));
  text->size = 0;

  const char *order = find_value(text->data, "fortran_order");
  header->is_column_major = !strncmp(order, "True", 4);
  if ((!header->is_column_major && strncmp(order, "False", 5) != 0) ||
      !parse_shape(find_value(text->data, "shape"), header)) {
    return KM_FAIL_AT(in, "the .npy header is malformed; expected fortran_order and shape");
  }
  const char *type = find_value(text->data, "descr");
  if (parse_type(type, header)) return KM_OK;
  return KM_FAIL_AT(in, "NumPy's type %s is not supported",
                    km_make_excerpt(type, strcspn(type, ",")).text);
}

/* Returns whether the elements are stored as a dtype that an object of `kind` can have. */
static bool find_stored_dtype(const Header *header, KmKind kind, KmDtype *dtype) {
  for (int i = 0; i < KM_DTYPE_COUNT; i++) {
    *dtype = (KmDtype)i;
    if (!strcmp(type_codes[i], header->type))
      return km_is_integer(*dtype) == (kind == KM_KIND_INT_VECTOR);
  }
  return false;
}

/* Selects the dtype to which other elements are converted. Returns false if there is none. */
static bool select_converted_dtype(const Header *header, KmKind kind, KmDtype *dtype) {
  const char letter = header->type[0];
  *dtype = km_select_integer_dtype(letter, header->size, kind);
  return letter == 'i' || letter == 'u' || letter == 'b';
}

static KmStatus read_npy_header(KmObject *object, KmInputStream *in, KmReadContext *) {
  Header header = {0};
  KM_TRY(read_dictionary(in, &object->data, &header));
  const bool expects_integers = object->kind == KM_KIND_INT_VECTOR,
             is_matrix = object->kind == KM_KIND_MATRIX;
  KmDtype dtype;
  const bool needs_conversion = !find_stored_dtype(&header, object->kind, &dtype);
  if (needs_conversion && !select_converted_dtype(&header, object->kind, &dtype)) {
    return KM_FAIL_AT(in, "expected %s, but NumPy's type is '%s'",
                      expects_integers ? "integers" : "numbers",
                      km_make_excerpt(header.type, strlen(header.type)).text);
  }
  if (header.rank != 1 + is_matrix) {
    return KM_FAIL_AT(in, "expected a %s, but the array is %d-dimensional",
                      is_matrix ? "matrix" : "vector", header.rank);
  }
  object->rows = is_matrix ? header.shape[0] : 1;
  object->cols = header.shape[is_matrix];
  if (__builtin_mul_overflow(object->rows, object->cols, &object->bytes) ||
      __builtin_mul_overflow(object->bytes, header.size, &object->bytes)) {
    return KM_FAIL_AT(in, "the shape is " KM_SHAPE "; expected less than 2^63 bytes",
                      KM_SHAPE_OF(object));
  }
  object->storage = (KmStorage){KM_FORM_NPY, "npy", dtype};
  object->big_endian = header.order == '>';
  object->column_major = header.is_column_major && is_matrix;
  if (needs_conversion) {
    object->source_type = header.type[0];
    object->source_bytes = header.size;
  }
  return KM_OK;
}

static KmStatus read_npy_data(KmObject *object, KmInputStream *in) {
  KM_TRY(km_read_elements(object, in));
  const int64_t count = object->loaded.rows * object->loaded.cols;
  if (object->big_endian && count) {
    const int64_t component_count = count << km_is_complex(object->storage.dtype);
    km_swap_bytes(object->data.data, component_count, (int)(object->data.size / component_count));
  }
  if (!object->source_type) return KM_OK;
  KM_TRY(km_convert_integer_elements(object, object->storage.dtype));
  km_adopt_converted_values(object);
  return KM_OK;
}

static KmStatus check_npy_item(const KmItem *item) {
  if (is_array_kind(item->kind)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "the object is %s; expected a matrix or a vector for NumPy's format",
                 km_describe_kind(item->kind));
}

static void write_npy(const KmItem *item, KmOutput *out, const KmWriteOptions *, bool) {
  const KmDense *d = item->dense;
  const char *type =
      type_codes[item->kind == KM_KIND_INT_VECTOR ? km_get_array_dtype(d) : d->dtype];
  char shape[48], text[2 * ALIGNMENT];
  if (item->kind == KM_KIND_MATRIX) {
    snprintf(shape, sizeof shape, "%" PRId64 ", %" PRId64, d->rows, d->cols);
  } else {
    snprintf(shape, sizeof shape, "%" PRId64 ",", d->cols);
  }
  const uint16_t length = sizeof text - MAGIC_BYTES - 4;
  const int text_length = snprintf(
      text, sizeof text, "{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", type, shape);
  memset(text + text_length, ' ', length - text_length);
  text[length - 1] = '\n';
  km_output_write(out, MAGIC, MAGIC_BYTES);
  km_output_write(out, "\1\0", 2);
  km_output_write(out, &length, sizeof length);
  km_output_write(out, text, length);
  km_write_elements(d, out);
}

const KmFormat km_npy_format = {.form = KM_FORM_NPY,
                                .name = "NumPy's format",
                                .extension = ".npy",
                                .dtypes = NPY_DTYPES,
                                .detect = detect_npy,
                                .read_header = read_npy_header,
                                .read_data = read_npy_data,
                                .check_item = check_npy_item,
                                .write = write_npy};

/* kaldiio writes "NPY", the byte count of a length, that length, and an .npy file. */
static bool detect_kaldiio_npy(KmInputStream *in, KmKind kind, const KmReadContext *) {
  return is_array_kind(kind) && km_input_starts_with(in, "NPY", 3) && km_input_has_bytes(in, 4) &&
         in->cursor[3] >= 1 && in->cursor[3] <= 8;
}

static KmStatus read_kaldiio_npy_header(KmObject *object, KmInputStream *in,
                                        KmReadContext *context) {
  KM_TRY(km_input_skip(in, 4 + in->cursor[3]));
  if (!detect_npy(in, object->kind, context)) return km_fail_unexpected(in, "an .npy array");
  return read_npy_header(object, in, context);
}

const KmFormat km_kaldiio_npy_format = {.form = KM_FORM_NPY,
                                        .detect = detect_kaldiio_npy,
                                        .read_header = read_kaldiio_npy_header,
                                        .read_data = read_npy_data};
