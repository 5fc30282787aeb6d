/* Reads Kaldi's text matrices and vectors. */
#include "matrix/core/packed.h"
#include "matrix/io/format/format.h"
#include "matrix/io/format/numbers.h"

static bool detect_text(KmInputStream *, KmKind, const KmReadContext *) { return true; }

static KmStatus read_text_header(KmObject *object, KmInputStream *in, KmReadContext *context) {
  KM_TRY(km_read_binary_marker(in, context));
  KM_TRY(km_init_c_locale());
  object->storage = (KmStorage){KM_FORM_TEXT, "text"};
  if (object->kind > KM_KIND_VECTOR) return km_load_list(object, in, context);
  if (km_input_skip_space(in) != '[') return km_fail_text_header(in, object->kind, context);
  in->cursor++;
  return KM_OK;
}

/* Keeps the text up to and including the ']'. Another '[' or a zero byte means that the ']' is
 * missing, and the next entry has begun. */
static KmStatus read_text_data(KmObject *object, KmInputStream *in) {
  for (const char *closing_bracket = nullptr; !closing_bracket;) {
    if (!km_input_has_bytes(in, 1)) {
      KM_TRY(km_input_get_status(in));
      return KM_FAIL_AT(in, "the data is truncated: no ']' closes the '[' at byte %" PRId64,
                        object->start - 1);
    }
    closing_bracket = memchr(in->cursor, ']', in->end - in->cursor);
    const size_t count = (closing_bracket ? closing_bracket + 1 : in->end) - in->cursor;
    const char *unexpected_byte = memchr(in->cursor, '[', count);
    if (!unexpected_byte) unexpected_byte = memchr(in->cursor, '\0', count);
    if (unexpected_byte) {
      in->cursor = unexpected_byte;
      return km_fail_unexpected(in, "a number or ']'");
    }
    KM_TRY(km_buffer_append(&object->data, in->cursor, count));
    in->cursor += count;
  }
  return KM_OK;
}

static bool ends_number(char c) { return km_is_space(c) || c == ';' || c == ']'; }

static KmStatus fail_at_row(const KmObject *object, const char *cursor, int64_t row) {
  km_add_error_context("byte %" PRId64 ", row %" PRId64,
                       object->start + (cursor - object->data.data), row + 1);
  return KM_ERR_FORMAT;
}

static void describe_invalid_number(const char *cursor, KmDtype dtype) {
  size_t length = 0;
  while (!ends_number(cursor[length])) length++;
  double as_double;
  const char *reason = "is not a number";
  if (memchr(cursor, ',', length)) {
    reason =
        "is not a number: within brackets, separate numbers with spaces and write decimals with "
        "'.'";
  } else if (dtype == KM_F32 && km_parse_f64(cursor, &as_double) == cursor + length) {
    reason = "is too large for a float: read it as a double";
  }
  km_set_error_message("\"%s\" %s", km_make_excerpt(cursor, length).text, reason);
}

/* Appends the numbers up to the end of the row, and leaves *text there or at a bad number. */
KM_INLINE KmStatus parse_row(KmObject *object, KmDtype dtype, const char **text) {
  KmBuffer *values = &object->values;
  const bool allows_adjacent_minus =
      object->kind != KM_KIND_VECTOR; /* Kaldi reads "1-2" as two numbers there */
  for (const char *cursor = *text;;) {
    while (km_is_space(*cursor) && !km_ends_line(*cursor)) cursor++;
    *text = cursor;
    if (km_ends_line(*cursor) || *cursor == ';' || *cursor == ']') return KM_OK;
    KM_TRY(km_buffer_reserve(values, sizeof(double)));
    cursor = km_append_number(object, dtype, cursor);
    if (cursor && *cursor == ' ') {
      cursor++;
    } else if (!cursor || !(ends_number(*cursor) || (allows_adjacent_minus && *cursor == '-'))) {
      describe_invalid_number(*text, dtype);
      return KM_ERR_FORMAT;
    }
  }
}

static KmStatus parse_text(KmObject *object, KmDtype dtype) {
  int64_t rows = 0, cols = 0;
  for (const char *cursor = object->data.data, *end = cursor + object->data.size; cursor < end;
       cursor++) {
    const size_t previous_size = object->values.size;
    /* A constant dtype specializes the loop. */
    const KmStatus status = dtype == KM_F32   ? parse_row(object, KM_F32, &cursor)
                            : dtype == KM_F64 ? parse_row(object, KM_F64, &cursor)
                                              : parse_row(object, dtype, &cursor);
    if (status != KM_OK)
      return status == KM_ERR_FORMAT ? fail_at_row(object, cursor, rows) : status;
    const int64_t count =
        (int64_t)(object->values.size - previous_size) / km_max(km_dtype_size(dtype), 1);
    if (count == 0) continue;
    if (rows > 0 && object->kind == KM_KIND_VECTOR) {
      km_set_error_message("expected a vector, but found a matrix");
      return fail_at_row(object, cursor, rows);
    }
    if (object->kind == KM_KIND_PACKED) {
      rows++;
      cols += count;
      continue;
    }
    if (rows > 0 && count != cols) {
      km_set_error_message("this row has %" PRId64 " numbers; expected %" PRId64
                           ", as in the rows above",
                           count, cols);
      return fail_at_row(object, cursor, rows);
    }
    rows++;
    cols = count;
  }
  if (object->kind == KM_KIND_PACKED && km_get_packed_offset(km_count_packed_rows(cols)) != cols) {
    return KM_FAIL(KM_ERR_FORMAT,
                   "byte %" PRId64 ": %" PRId64
                   " numbers do not make a triangle; expected n(n + 1)/2",
                   object->start - 1, cols);
  }
  object->rows = object->kind == KM_KIND_MATRIX ? rows : 1;
  object->cols = cols;
  return KM_OK;
}

static KmStatus check_text_item(const KmItem *) { return km_init_c_locale(); }

const KmFormat km_kaldi_text_format = {.form = KM_FORM_TEXT,
                                       .name = "Kaldi's text format",
                                       .dtypes = KM_KALDI_DTYPES,
                                       .is_kaldi = true,
                                       .detect = detect_text,
                                       .read_header = read_text_header,
                                       .read_data = read_text_data,
                                       .parse_data = parse_text,
                                       .check_item = check_text_item,
                                       .write = km_write_kaldi_item};
