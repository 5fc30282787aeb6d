/* Reads the kinds that have no tag: integer vectors, scalars, posteriors and words. */
#include <math.h>

#include "matrix/io/format/narrowing.h"
#include "matrix/io/format/numbers.h"
#include "matrix/io/format/object.h"

static KmStatus read_number(KmInputStream *in, KmDtype dtype, void *value, bool *needs_double) {
  size_t length;
  KM_TRY(km_input_measure_word(in, ']', &length));
  /* The input has no terminator of its own. */
  char short_text[64];
  KmBuffer long_text = {0};
  if (length >= sizeof short_text) KM_TRY(km_buffer_reserve(&long_text, length));
  char *text = long_text.data ? long_text.data : short_text;
  memcpy(text, in->cursor, length);
  text[length] = '\0';
  const char *end = km_parse_number(text, dtype, value, needs_double);
  const bool is_complete = end && end == text + length;
  km_buffer_free(&long_text);
  if (!is_complete)
    return km_fail_unexpected(in, dtype == KM_I32 ? "a 32-bit integer" : "a number");
  in->cursor += length;
  return KM_OK;
}

KmStatus km_read_number(KmInputStream *in, KmDtype dtype, void *value) {
  return read_number(in, dtype, value, &(bool){false});
}

KmStatus km_read_text_real(KmInputStream *in, double *as_double, float *as_float,
                           bool *needs_double) {
  const int64_t start = km_input_tell(in);
  KM_TRY(km_read_number(in, KM_F64, as_double));
  *as_float = (float)*as_double;
  if (!isfinite(*as_float)) {
    *needs_double |= isfinite(*as_double);
    return KM_OK;
  }
  in->cursor -= km_input_tell(in) - start;
  return read_number(in, KM_F32, as_float, needs_double);
}

/* Skips blanks, and consumes the end of the line if that comes next. */
static bool accept_line_end(KmInputStream *in) {
  return km_input_skip_line_end(in) || km_input_peek(in) < 0;
}

static KmStatus finish_entry(KmInputStream *in, const KmReadContext *context) {
  return !context->in_table || accept_line_end(in) ? KM_OK
                                                   : km_fail_unexpected(in, "the end of the line");
}

static KmStatus append_text_integer(KmObject *object, KmInputStream *in) {
  int32_t value;
  KM_TRY(km_read_number(in, KM_I32, &value));
  object->cols++;
  return km_buffer_append(&object->data, &value, sizeof value);
}

static KmStatus read_text_integers(KmObject *object, KmInputStream *in,
                                   const KmReadContext *context) {
  if (km_input_peek(in) < 0 && !context->in_table) return km_input_fail_truncated(in);
  const int first = context->in_table ? km_input_skip_blanks(in) : km_input_skip_space(in);
  if (first < 0 && !context->may_fill_file) return km_input_fail_truncated(in);
  const bool has_brackets = km_input_accept(in, "[", 1);
  while (has_brackets ? km_input_skip_space(in) != ']' : !accept_line_end(in)) {
    KM_TRY(append_text_integer(object, in));
  }
  in->cursor += has_brackets;
  /* numpy.savetxt writes one integer on each line. */
  const bool is_column = !has_brackets && object->cols == 1 && context->ends_file;
  while (is_column && km_input_skip_space(in) >= 0) {
    KM_TRY(append_text_integer(object, in));
    if (!accept_line_end(in)) return km_fail_unexpected(in, "one integer on each line");
  }
  return KM_OK;
}

/* In a table each integer has a size byte; in a single file or a model none has. A file with one
 * object may have either layout, and its length determines which. An offset into a file points into
 * a table if the size bytes are present. */
static bool has_size_bytes(KmInputStream *in, int64_t count, const KmReadContext *context,
                           bool at_start) {
  if (context->in_table || !context->may_fill_file) return context->in_table;
  if (!km_input_has_bytes(in, 5 * count)) return false;
  for (int64_t i = 0; i < count; i++) {
    if (in->cursor[5 * i] != 4) return false;
  }
  return !at_start || !km_input_has_bytes(in, 5 * count + 1);
}

static KmStatus read_binary_integers(KmObject *object, KmInputStream *in,
                                     const KmReadContext *context) {
  const bool at_start = km_input_tell(in) == 2;
  KM_TRY(km_read_sized_count(in, &object->cols));
  const int64_t count = object->cols;
  KM_TRY(km_input_check_remaining(in, 4 * count));
  if (!has_size_bytes(in, count, context, at_start)) {
    return km_input_append(in, &object->data, 4 * count);
  }
  if (!km_input_has_bytes(in, 5 * count)) return km_input_fail_truncated(in);
  KM_TRY(km_buffer_reserve(&object->data, 4 * count));
  for (int64_t i = 0; i < count; i++, in->cursor += 5) {
    if (*in->cursor != 4) return km_fail_unexpected(in, "a binary integer");
    memcpy(object->data.data + 4 * i, in->cursor + 1, 4);
  }
  return KM_OK;
}

static KmStatus read_scalar(KmObject *object, KmInputStream *in, const KmReadContext *context) {
  object->cols = 1;
  if (!context->is_binary) context->in_table ? km_input_skip_blanks(in) : km_input_skip_space(in);
  if (object->kind == KM_KIND_INT) {
    int32_t value;
    KM_TRY(context->is_binary ? km_read_sized_int(in, &value) : km_read_number(in, KM_I32, &value));
    object->scalar = value;
  } else {
    KM_TRY(context->is_binary
               ? km_read_sized_real(in, &object->scalar, &object->storage.dtype)
               : km_read_text_real(in, &object->scalar, &(float){0}, &object->needs_double));
  }
  return context->is_binary ? KM_OK : finish_entry(in, context);
}

static KmStatus start_frame(KmObject *object) {
  const int64_t start = (int64_t)(object->data.size / sizeof(KmPosteriorEntry));
  object->rows = (int64_t)(object->values.size / sizeof start);
  return km_buffer_append(&object->values, &start, sizeof start);
}

static KmStatus read_binary_posterior(KmObject *object, KmInputStream *in) {
  int64_t frames, count;
  KM_TRY(km_read_sized_count(in, &frames));
  for (; frames > 0; frames--) {
    KM_TRY(km_read_sized_count(in, &count));
    for (; count > 0; count--) {
      KmPosteriorEntry entry;
      double weight;
      KmDtype dtype;
      KM_TRY(km_read_sized_int(in, &entry.index));
      KM_TRY(km_read_sized_real(in, &weight, &dtype));
      if (dtype == KM_F64 && km_check_float_range(weight) != KM_OK)
        return KM_FAIL_AT(in, "%s", km_get_pending_message());
      entry.weight = (float)weight;
      KM_TRY(km_buffer_append(&object->data, &entry, sizeof entry));
    }
    KM_TRY(start_frame(object));
  }
  return KM_OK;
}

static KmStatus read_text_posterior(KmObject *object, KmInputStream *in) {
  if (km_input_skip_blanks(in) < 0) return km_input_fail_truncated(in);
  while (!accept_line_end(in)) {
    if (!km_input_accept(in, "[", 1)) return km_fail_unexpected(in, "the '[' of a frame");
    while (km_input_skip_blanks(in) != ']') {
      KmPosteriorEntry entry;
      KM_TRY(km_read_number(in, KM_I32, &entry.index));
      km_input_skip_blanks(in);
      KM_TRY(km_read_number(in, KM_F32, &entry.weight));
      KM_TRY(km_buffer_append(&object->data, &entry, sizeof entry));
    }
    in->cursor++;
    KM_TRY(start_frame(object));
  }
  return KM_OK;
}

static KmStatus load_numbers(KmObject *object, KmInputStream *in, const KmReadContext *context) {
  if (object->kind >= KM_KIND_SPARSE_MATRIX) return km_load_sparse(object, in, context);
  if (object->kind == KM_KIND_POSTERIOR) {
    object->cols = 1;
    KM_TRY(start_frame(object));
    return context->is_binary ? read_binary_posterior(object, in) : read_text_posterior(object, in);
  }
  if (object->kind != KM_KIND_REAL) object->storage.dtype = KM_I32;
  if (object->kind != KM_KIND_INT_VECTOR) return read_scalar(object, in, context);
  return context->is_binary ? read_binary_integers(object, in, context)
                            : read_text_integers(object, in, context);
}

static KmStatus append_word(KmObject *object, KmInputStream *in) {
  size_t length;
  KM_TRY(km_input_measure_word(in, '\0', &length));
  if (length == 0) return km_fail_unexpected(in, "a word");
  KM_TRY(km_input_append(in, &object->data, length));
  object->data.size++; /* keeps the terminator */
  object->cols++;
  return KM_OK;
}

static KmStatus load_words(KmObject *object, KmInputStream *in, const KmReadContext *context) {
  if (object->kind == KM_KIND_WORD) {
    context->in_table ? km_input_skip_blanks(in) : km_input_skip_space(in);
    KM_TRY(append_word(object, in));
    if (context->in_table) return finish_entry(in, context);
    if (km_is_space(km_input_peek(in))) in->cursor++;
    return KM_OK;
  }
  if (km_input_peek(in) < 0) return km_input_fail_truncated(in);
  while (!accept_line_end(in)) KM_TRY(append_word(object, in));
  const char *word = object->data.data;
  for (int64_t i = 0; i < object->cols; i++, word += strlen(word) + 1) {
    KM_TRY(km_buffer_append(&object->values, &word, sizeof word));
  }
  return KM_OK;
}

KmStatus km_load_list(KmObject *object, KmInputStream *in, const KmReadContext *context) {
  KM_TRY((object->kind >= KM_KIND_WORD ? load_words : load_numbers)(object, in, context));
  object->stage = KM_STAGE_LOADED;
  return KM_OK;
}
