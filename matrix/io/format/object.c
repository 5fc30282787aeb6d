#include "matrix/io/format/object.h"

#include "matrix/io/format/format.h"

void km_object_free(KmObject *object) {
  km_buffer_free(&object->data);
  km_buffer_free(&object->values);
  *object = (KmObject){0};
}

const char *km_describe_kind(KmKind kind) {
  static const char *const descriptions[] = {
      "a matrix",        "a packed matrix", "a vector",       "an integer vector",
      "an integer",      "a real number",   "a posterior",    "a sparse matrix",
      "a sparse vector", "a word",          "a list of words"};
  return descriptions[kind];
}

KmStatus km_read_binary_marker(KmInputStream *in, KmReadContext *context) {
  if (!context->allows_marker) return KM_OK;
  context->allows_marker = false;
  context->is_binary = km_input_accept(in, "\0B", 2);
  if (context->is_binary || km_input_peek(in) != 0) return KM_OK;
  return km_input_has_bytes(in, 2) ? km_fail_unexpected(in, "Kaldi's binary marker")
                                   : km_input_fail_truncated(in);
}

KmStatus km_object_read_header(KmObject *object, KmInputStream *in, KmKind kind,
                               KmReadContext *context) {
  object->data.size = object->values.size = 0;
  *object = (KmObject){.kind = kind,
                       .range = object->range,
                       .rows = 1,
                       .ends_file = context->ends_file,
                       .data = object->data,
                       .values = object->values};
  const int max_span_count = kind == KM_KIND_MATRIX ? 2 : kind == KM_KIND_VECTOR;
  if (object->range.count > max_span_count) {
    return KM_FAIL(KM_ERR_RANGE, "the range has %d FIRST:LAST pairs; expected at most %d for %s",
                   object->range.count, max_span_count, km_describe_kind(kind));
  }
  context->at_file_start =
      context->may_fill_file && context->allows_marker && km_input_tell(in) == 0;
  object->format = km_detect_format(in, kind, context);
  KM_TRY(object->format->read_header(object, in, context));
  if (object->stage == KM_STAGE_LOADED) {
    object->loaded = (KmObjectRegion){0, object->rows, 0, object->cols};
    return km_check_object_end(object, in);
  }
  object->start = km_input_tell(in);
  KM_TRY(km_input_check_remaining(in, object->bytes + object->trailer_bytes));
  object->stage = KM_STAGE_HEADER_READ;
  return KM_OK;
}

void km_swap_bytes(char *data, int64_t count, int size) {
  if (size == 4) {
    for (int64_t i = 0; i < count; i++) {
      uint32_t word;
      memcpy(&word, data + 4 * i, 4);
      word = __builtin_bswap32(word);
      memcpy(data + 4 * i, &word, 4);
    }
    return;
  }
  for (char *element = data; count-- > 0; element += size) {
    for (int low = 0, high = size - 1; low < high; low++, high--) {
      const char byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
  }
}

KmStatus km_object_load(KmObject *object, KmInputStream *in) {
  if (object->stage == KM_STAGE_LOADED) return KM_OK;
  KM_TRY(object->format->read_data(object, in));
  KM_TRY(km_check_object_end(object, in));
  object->stage = KM_STAGE_LOADED;
  return KM_OK;
}

KmStatus km_object_skip(KmObject *object, KmInputStream *in) {
  if (object->stage == KM_STAGE_HEADER_READ) {
    KM_TRY(object->storage.form == KM_FORM_TEXT
               ? object->format->read_data(object, in)
               : km_input_skip(in, object->bytes + object->trailer_bytes));
  }
  object->stage = KM_STAGE_UNREAD;
  return KM_OK;
}

KmStatus km_object_parse(KmObject *object, KmDtype dtype) {
  if (object->storage.form != KM_FORM_TEXT || object->kind > KM_KIND_VECTOR) return KM_OK;
  if (object->is_parsed && object->parsed_as == dtype) return KM_OK;
  object->is_parsed = false;
  object->values.size = 0;
  KM_TRY(object->format->parse_data(object, dtype));
  object->loaded = (KmObjectRegion){0, object->rows, 0, object->cols};
  object->is_parsed = true;
  object->parsed_as = dtype;
  return KM_OK;
}

KmStatus km_object_parse_any(KmObject *object) {
  if (object->is_parsed && object->needs_double) return KM_OK;
  const KmStatus status = km_object_parse(object, KM_F32);
  return status != KM_OK && object->needs_double ? km_object_parse(object, KM_F64) : status;
}
