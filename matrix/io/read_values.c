/* Reads metadata, scalars, posteriors, words and tags, which have no Cu counterparts. */
#include "matrix/core/packed.h"
#include "matrix/io/reader.h"

static KmStatus read_storage(KmReader *reader, KmKind kind, KmStorage *storage) {
  KmObject *object;
  KM_TRY(KM_REQUIRE_POINTER(storage));
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_HEADER_READ, &object));
  *storage = object->storage;
  return KM_OK;
}

static KmStatus get_precision(KmReader *reader, KmKind kind, KmDtype *dtype) {
  KmObject *object;
  KM_TRY(KM_REQUIRE_POINTER(dtype));
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_HEADER_READ, &object));
  if (object->storage.form == KM_FORM_TEXT) {
    KM_TRY(km_reader_advance(reader, kind, KM_STAGE_LOADED, &object));
    KM_TRY(km_reader_fail_in_entry(reader, km_object_parse_any(object)));
  }
  *dtype = object->needs_double ? KM_F64 : km_get_compute_dtype(object->storage.dtype);
  return KM_OK;
}

static KmStatus read_shape(KmReader *reader, KmKind kind, int64_t *rows, int64_t *cols) {
  KmObject *object;
  KM_TRY(KM_REQUIRE_POINTER(rows));
  KM_TRY(KM_REQUIRE_POINTER(cols));
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_HEADER_READ, &object));
  if (object->storage.form == KM_FORM_TEXT && !object->is_parsed) {
    KM_TRY(km_reader_advance(reader, kind, KM_STAGE_LOADED, &object));
    KM_TRY(km_reader_fail_in_entry(reader, km_object_parse_any(object)));
  }
  KmObjectRegion region;
  KM_TRY(km_reader_fail_in_entry(reader, km_object_get_region(object, &region)));
  *rows = region.rows;
  *cols = region.cols;
  if (kind == KM_KIND_PACKED) *rows = *cols = km_count_packed_rows(region.cols);
  return KM_OK;
}

static KmStatus read_value(KmReader *reader, KmKind kind, void *output) {
  KmObject *o;
  if (!output)
    return KM_FAIL(KM_ERR_ARGUMENT, "the output for %s is a null pointer", km_describe_kind(kind));
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_LOADED, &o));
  const void *data = o->data.data, *values = o->values.data;
  switch (kind) {
    case KM_KIND_INT: *(int32_t *)output = (int32_t)o->scalar; break;
    case KM_KIND_REAL: *(double *)output = o->scalar; break;
    case KM_KIND_POSTERIOR: *(KmPosterior *)output = (KmPosterior){o->rows, values, data}; break;
    case KM_KIND_WORD: *(const char **)output = data; break;
    default: *(KmWords *)output = (KmWords){o->cols, values};
  }
  km_reader_consume(reader);
  return KM_OK;
}

/* Positions a model's input after its binary marker, or after the last object that was read. */
static KmStatus begin_model_read(KmReader *reader) {
  KM_TRY(KM_REQUIRE_POINTER(reader));

  KM_TRY(km_failure_restore(&reader->failure));
  if (reader->mode != KM_READER_SINGLE) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s: this is a table, not a model", reader->name);
  }
  reader->context.may_fill_file = false;
  KM_TRY(km_reader_fail(reader, km_object_skip(&reader->entry.object, &reader->table.input)));
  return km_reader_fail(reader, km_read_binary_marker(&reader->table.input, &reader->context));
}

static KmStatus read_bool(KmReader *reader, bool *value) {
  KM_TRY(KM_REQUIRE_POINTER(value));
  KM_TRY(begin_model_read(reader));
  KmInputStream *in = &reader->table.input;
  const int letter = reader->context.is_binary ? km_input_peek(in) : km_input_skip_space(in);
  if (letter != 'T' && letter != 'F')
    return km_reader_fail(reader, km_fail_unexpected(in, "T or F"));
  in->cursor++;
  *value = letter == 'T';
  return KM_OK;
}

/* Consumes the tag and the whitespace byte after it, if they come next. */
static bool accept_tag(KmInputStream *in, const char *tag) {
  const size_t length = strlen(tag);
  if (!km_input_starts_with(in, tag, length)) return false;
  const bool has_next_byte = km_input_has_bytes(in, length + 1);
  if (has_next_byte && !km_is_space(in->cursor[length])) return false;
  in->cursor += length + has_next_byte;
  return true;
}

static KmStatus expect_tag(KmReader *reader, const char *tag) {
  KM_TRY(KM_REQUIRE_POINTER(tag));
  KM_TRY(begin_model_read(reader));
  KmInputStream *in = &reader->table.input;
  km_input_skip_space(in);
  return accept_tag(in, tag) ? KM_OK : km_reader_fail(reader, km_fail_unexpected(in, tag));
}

static KmStatus skip_to_tag(KmReader *reader, const char *tag) {
  KM_TRY(KM_REQUIRE_POINTER(tag));
  KM_TRY(begin_model_read(reader));
  KmInputStream *in = &reader->table.input;
  while (km_input_has_bytes(in, 1)) {
    const char *start = memchr(in->cursor, tag[0], in->end - in->cursor);
    in->cursor = start ? start : in->end;
    if (start && accept_tag(in, tag)) return KM_OK;
    in->cursor += start != nullptr;
  }
  KM_TRY(km_reader_fail(reader, km_input_get_status(in)));
  return km_reader_fail(reader, KM_FAIL_AT(in, "the data ends with no %s", tag));
}

KmStatus km_reader_storage(KmReader *reader, KmKind kind, KmStorage *storage) {
  return KM_RUN_READ(reader, read_storage(reader, kind, storage));
}
KmStatus km_reader_get_precision(KmReader *reader, KmKind kind, KmDtype *dtype) {
  return KM_RUN_READ(reader, get_precision(reader, kind, dtype));
}
KmStatus km_reader_shape(KmReader *reader, KmKind kind, int64_t *rows, int64_t *cols) {
  return KM_RUN_READ(reader, read_shape(reader, kind, rows, cols));
}
KmStatus km_read_int(KmReader *reader, int32_t *value) {
  return KM_RUN_READ(reader, read_value(reader, KM_KIND_INT, value));
}
KmStatus km_read_real(KmReader *reader, double *value) {
  return KM_RUN_READ(reader, read_value(reader, KM_KIND_REAL, value));
}
KmStatus km_read_posterior(KmReader *reader, KmPosterior *posterior) {
  return KM_RUN_READ(reader, read_value(reader, KM_KIND_POSTERIOR, posterior));
}
KmStatus km_read_word(KmReader *reader, const char **word) {
  return KM_RUN_READ(reader, read_value(reader, KM_KIND_WORD, word));
}
KmStatus km_read_words(KmReader *reader, KmWords *words) {
  return KM_RUN_READ(reader, read_value(reader, KM_KIND_WORDS, words));
}
KmStatus km_read_bool(KmReader *reader, bool *value) {
  return KM_RUN_READ(reader, read_bool(reader, value));
}
KmStatus km_reader_expect(KmReader *reader, const char *tag) {
  return KM_RUN_READ(reader, expect_tag(reader, tag));
}
KmStatus km_reader_skip_to(KmReader *reader, const char *tag) {
  return KM_RUN_READ(reader, skip_to_tag(reader, tag));
}
