#include "matrix/io/table/tensor_header.h"

#include <stdlib.h>

static KmExcerpt quote_text(const char *text) { return km_make_excerpt(text, strlen(text)); }

KmStatus km_add_tensor_context(const char *name, KmStatus status) {
  if (status != KM_OK) km_add_error_context("tensor \"%s\"", quote_text(name).text);
  return status;
}

static KmStatus parse_json_object(const KmBuffer *text, const char *role, json_t **json) {
  json_error_t error = {0};
  errno = 0;
  *json = json_loadb(text->data, text->size, JSON_REJECT_DUPLICATES, &error);
  if (json_is_object(*json)) return KM_OK;
  if (*json) return KM_FAIL(KM_ERR_FORMAT, "%s is a JSON array; expected an object", role);
  /* Jansson reports most failed allocations as syntax errors, or with no message. */
  if (errno == ENOMEM || !error.text[0])
    return KM_FAIL(KM_ERR_MEMORY, "no memory to parse %s", role);
  return KM_FAIL(KM_ERR_FORMAT, "%s is not valid JSON at its byte %d: %s", role, error.position,
                 quote_text(error.text).text);
}

KmStatus km_read_json_object(KmInputStream *in, uint64_t byte_count, const char *role,
                             json_t **json) {
  if (byte_count > KM_MAX_JSON_BYTES) {
    return KM_FAIL(KM_ERR_FORMAT, "%s has %" PRIu64 " bytes; expected at most %d", role, byte_count,
                   KM_MAX_JSON_BYTES);
  }
  KmBuffer text = {0};
  KmStatus status = km_input_append(in, &text, (int64_t)byte_count);
  if (status == KM_OK) status = parse_json_object(&text, role, json);
  km_buffer_free(&text);
  return status;
}

/* Returns -1 for a value that is missing or not an integer. */
static int64_t get_array_integer(const json_t *array, size_t index) {
  const json_t *value = json_array_get(array, index);
  return json_is_integer(value) ? json_integer_value(value) : -1;
}

static KmStatus parse_shape(KmTensor *tensor, const json_t *shape) {
  if (!json_is_array(shape)) return KM_FAIL(KM_ERR_FORMAT, "shape is missing; expected an array");
  tensor->rank = (int)json_array_size(shape);
  tensor->dims = calloc(km_max(tensor->rank, 1), sizeof *tensor->dims);
  if (!tensor->dims) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate a shape");
  for (int i = 0; i < tensor->rank; i++) {
    tensor->dims[i] = get_array_integer(shape, i);
    if (tensor->dims[i] < 0)
      return KM_FAIL(KM_ERR_FORMAT, "shape[%d] is invalid; expected a non-negative integer", i);
  }
  if (km_count_tensor_elements(tensor->rank, tensor->dims, &tensor->element_count)) return KM_OK;
  return KM_FAIL(KM_ERR_FORMAT, "shape overflows; expected a product of less than 2^57");
}

/* Sets tensor->offset relative to the end of the header. */
static KmStatus parse_tensor(KmTensor *tensor, const json_t *entry) {
  const char *type_name = json_string_value(json_object_get(entry, "dtype"));
  if (!type_name) return KM_FAIL(KM_ERR_FORMAT, "dtype is missing; expected a string");
  tensor->type = km_find_tensor_type(type_name);
  if (!tensor->type) {
    return KM_FAIL(KM_ERR_FORMAT, "dtype is \"%s\"; expected a safetensors type such as F32",
                   quote_text(type_name).text);
  }
  KM_TRY(parse_shape(tensor, json_object_get(entry, "shape")));
  const json_t *offsets = json_object_get(entry, "data_offsets");
  const int64_t begin = get_array_integer(offsets, 0), end = get_array_integer(offsets, 1);
  if (json_array_size(offsets) != 2 || begin < 0 || end < begin) {
    return KM_FAIL(KM_ERR_FORMAT,
                   "data_offsets is invalid; expected integers [BEGIN, END], 0 <= BEGIN <= END");
  }
  tensor->offset = begin;
  tensor->bytes = end - begin;
  const int64_t bit_count = tensor->element_count * tensor->type->bit_count;
  if (bit_count % 8 == 0 && bit_count / 8 == tensor->bytes) return KM_OK;
  return KM_FAIL(KM_ERR_FORMAT,
                 "data_offsets spans %" PRId64 " bytes; expected %" PRId64
                 " elements of %d bits, as shape and dtype give",
                 tensor->bytes, tensor->element_count, tensor->type->bit_count);
}

static KmStatus check_metadata(json_t *metadata) {
  bool is_valid = json_is_object(metadata) || json_is_null(metadata);
  const char *name;
  json_t *value;
  json_object_foreach(metadata, name, value) is_valid &= json_is_string(value);
  return is_valid
             ? KM_OK
             : KM_FAIL(KM_ERR_FORMAT, KM_METADATA_KEY " is invalid; expected an object of strings");
}

static int compare_offsets(const void *first, const void *second) {
  const KmTensor *a = first, *b = second;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  if (a->bytes != b->bytes) return a->bytes < b->bytes ? -1 : 1;
  return a->header_index < b->header_index ? -1 : 1;
}

/* The format requires the tensors to cover the data exactly. Makes their offsets absolute. */
static KmStatus resolve_offsets(KmTensorHeader *header, KmInputStream *in) {
  qsort(header->tensors, header->tensor_count, sizeof *header->tensors, compare_offsets);
  const int64_t data_offset = km_input_tell(in);
  int64_t data_bytes = 0;
  for (int64_t i = 0; i < header->tensor_count; i++) {
    KmTensor *tensor = &header->tensors[i];
    if (tensor->offset != data_bytes) {
      return km_add_tensor_context(
          tensor->name,
          KM_FAIL(KM_ERR_FORMAT, "data_offsets begins at %" PRId64 ", which %s; expected %" PRId64,
                  tensor->offset,
                  tensor->offset < data_bytes ? "overlaps another tensor" : "leaves a gap",
                  data_bytes));
    }
    data_bytes += tensor->bytes;
    if (data_bytes > INT64_MAX - data_offset)
      return KM_FAIL(KM_ERR_FORMAT, "data_offsets overflows; expected less than 2^63 bytes");
    tensor->offset += data_offset;
  }
  header->end_offset = data_offset + data_bytes;
  KM_TRY(km_input_check_remaining(in, data_bytes));
  if (!in->seekable || in->size == header->end_offset) return KM_OK;
  return KM_FAIL(KM_ERR_FORMAT,
                 "the file has %" PRId64 " bytes; expected %" PRId64 ", where the last tensor ends",
                 in->size, header->end_offset);
}

KmStatus km_read_tensor_header(KmTensorHeader *header, KmInputStream *in) {
  uint64_t byte_count;
  KM_TRY(km_input_read(in, &byte_count, sizeof byte_count));
  KM_TRY(km_read_json_object(in, byte_count, "the safetensors header", &header->json));
  header->tensors = calloc(json_object_size(header->json) + 1, sizeof *header->tensors);
  if (!header->tensors) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the list of tensors");
  const char *name;
  json_t *entry;
  json_object_foreach(header->json, name, entry) {
    if (!strcmp(name, KM_METADATA_KEY)) {
      KM_TRY(check_metadata(entry));
      continue;
    }
    KmTensor *tensor = &header->tensors[header->tensor_count];
    *tensor = (KmTensor){name, .input = in, .header_index = header->tensor_count};
    header->tensor_count++;
    KM_TRY(km_add_tensor_context(name, parse_tensor(tensor, entry)));
  }
  return resolve_offsets(header, in);
}

void km_free_tensor_header(KmTensorHeader *header) {
  for (int64_t i = 0; i < header->tensor_count; i++) free(header->tensors[i].dims);
  free(header->tensors);
  json_decref(header->json);
  *header = (KmTensorHeader){0};
}
