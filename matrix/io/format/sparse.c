/* Reads Kaldi's sparse matrices and vectors, which load at once as lists of entries. */
#include "matrix/io/format/object.h"

/* "SM " or "rows=", "SV " or "dim=", and the size that follows. */
static KmStatus read_size(KmInputStream *in, bool is_binary, bool is_matrix, int64_t *size) {
  const char *tag = is_binary ? (is_matrix ? "SM " : "SV ") : is_matrix ? "rows=" : "dim=";
  if (!is_binary) km_input_skip_space(in);
  if (!km_input_accept(in, tag, strlen(tag))) {
    if (!km_input_has_bytes(in, strlen(tag))) return km_input_fail_truncated(in);
    return km_fail_unexpected(in, is_matrix ? "a sparse matrix" : "a sparse vector");
  }
  if (is_binary) return km_read_sized_count(in, size);
  int32_t value;
  KM_TRY(km_read_number(in, KM_I32, &value));
  *size = value;
  return value >= 0 ? KM_OK : KM_FAIL_AT(in, "the size is %d; expected at least 0", value);
}

static KmStatus read_binary_entry(KmObject *object, KmInputStream *in, KmStoredEntry *entry) {
  KmDtype dtype;
  KM_TRY(km_read_sized_int(in, &entry->col));
  KM_TRY(km_read_sized_real(in, &entry->as_double, &dtype));
  entry->as_float = (float)entry->as_double;
  if (dtype == KM_F64) object->storage.dtype = KM_F64;
  return KM_OK;
}

static KmStatus read_text_entry(KmObject *object, KmInputStream *in, KmStoredEntry *entry) {
  KM_TRY(km_read_number(in, KM_I32, &entry->col));
  km_input_skip_space(in);
  return km_read_text_real(in, &entry->as_double, &entry->as_float, &object->needs_double);
}

static KmStatus read_row(KmObject *object, KmInputStream *in, bool is_binary, int32_t row) {
  int64_t dim, count = 0;
  KM_TRY(read_size(in, is_binary, false, &dim));
  if (row > 0 && dim != object->cols) {
    return KM_FAIL_AT(in, "row %d has %" PRId64 " columns; expected %" PRId64 ", as in row 0", row,
                      dim, object->cols);
  }
  object->cols = dim;
  if (is_binary) {
    KM_TRY(km_read_sized_count(in, &count));
  } else if (km_input_skip_space(in) != '[' || !km_input_accept(in, "[", 1)) {
    return km_fail_unexpected(in, "the '[' of a sparse vector");
  }
  for (int64_t min_col = 0; is_binary ? count-- > 0 : km_input_skip_space(in) != ']';) {
    KmStoredEntry entry = {row};
    KM_TRY(is_binary ? read_binary_entry(object, in, &entry) : read_text_entry(object, in, &entry));
    if (entry.col < min_col || entry.col >= dim) {
      return KM_FAIL_AT(
          in, "row %d has the index %d; expected increasing indexes from 0 and below %" PRId64, row,
          entry.col, dim);
    }
    min_col = (int64_t)entry.col + 1;
    KM_TRY(km_buffer_append(&object->data, &entry, sizeof entry));
  }
  in->cursor += !is_binary;
  return KM_OK;
}

KmStatus km_load_sparse(KmObject *object, KmInputStream *in, const KmReadContext *context) {
  const bool is_matrix = object->kind == KM_KIND_SPARSE_MATRIX;
  if (context->is_binary) object->storage.name = is_matrix ? "SM" : "SV";
  if (is_matrix) KM_TRY(read_size(in, context->is_binary, true, &object->rows));
  for (int32_t row = 0; row < object->rows; row++)
    KM_TRY(read_row(object, in, context->is_binary, row));
  return KM_OK;
}
