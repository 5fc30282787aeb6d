#include "matrix/io/tensor_writer.h"

#include <stdlib.h>

#include "matrix/io/table/tensor_header.h"
#include "matrix/ops/index/array.h"

/* The size of the widest element. */
constexpr int DATA_ALIGNMENT = 8;

typedef struct Record {
  json_t *offsets; /* the header's data_offsets */
  int64_t spool_offset, bytes;
  int alignment;
} Record;

static KmStatus fail_allocation(void) {
  return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the safetensors header");
}

KmStatus km_tensor_writer_open(KmTensorWriter *writer, const KmOutput *destination) {
  writer->header = json_object();
  return writer->header ? km_output_open_spool(&writer->spool, destination) : fail_allocation();
}

static KmStatus check_utf8(const char *text, const char *parameter) {
  json_error_t error = {0};
  json_t *string = json_pack_ex(&error, 0, "s", text);
  if (string) {
    json_decref(string);
    return KM_OK;
  }
  if (json_error_code(&error) != json_error_invalid_utf8) return fail_allocation();
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is \"%s\"; expected valid UTF-8", parameter,
                 km_make_excerpt(text, strlen(text)).text);
}

static KmStatus set_entry_shape(json_t *entry, int rank, const int64_t *dims) {
  json_t *shape = json_array();
  for (int i = 0; i < rank; i++) {
    if (json_array_append_new(shape, json_integer(dims[i])) == 0) continue;
    json_decref(shape);
    return fail_allocation();
  }
  return json_object_set_new(entry, "shape", shape) == 0 ? KM_OK : fail_allocation();
}

KmStatus km_tensor_writer_add(KmTensorWriter *writer, const KmTensor *tensor) {
  KM_TRY(check_utf8(tensor->name, "key"));
  if (!strcmp(tensor->name, KM_METADATA_KEY))
    return KM_FAIL(KM_ERR_ARGUMENT, "the format reserves this key; expected a tensor's name");
  if (json_object_get(writer->header, tensor->name))
    return KM_FAIL(KM_ERR_ARGUMENT, "the key occurs twice; expected unique tensor names");
  KM_TRY(km_buffer_reserve(&writer->records, sizeof(Record)));
  json_t *entry =
      json_pack("{s:s, s:n, s:[ii]}", "dtype", tensor->type->name, "shape", "data_offsets", 0, 0);
  KmStatus status = set_entry_shape(entry, tensor->rank, tensor->dims);
  if (status == KM_OK && json_object_set(writer->header, tensor->name, entry) != 0)
    status = fail_allocation();
  const Record record = {json_object_get(entry, "data_offsets"), km_output_tell(&writer->spool),
                         tensor->bytes, (tensor->type->bit_count + 7) / 8};
  json_decref(entry);
  KM_TRY(status);
  return km_buffer_append(&writer->records, &record, sizeof record);
}

KmStatus km_tensor_writer_add_item(KmTensorWriter *writer, const char *name, const KmItem *item) {
  const KmDense *src = item->dense;
  const KmDtype dtype = item->kind == KM_KIND_INT_VECTOR ? km_get_array_dtype(src) : src->dtype;
  const bool is_matrix = item->kind == KM_KIND_MATRIX;
  int64_t dims[] = {src->rows, src->cols}, element_count;
  if (!km_count_tensor_elements(2, dims, &element_count)) {
    return KM_FAIL(KM_ERR_SHAPE, "the shape is " KM_SHAPE "; expected dimensions less than 2^57",
                   KM_SHAPE_OF(src));
  }
  KM_TRY(km_tensor_writer_add(
      writer, &(KmTensor){name, km_find_tensor_type_of_dtype(dtype), 1 + is_matrix,
                          dims + !is_matrix, .bytes = element_count * km_dtype_size(dtype)}));
  km_write_elements(src, &writer->spool);
  return KM_OK;
}

KmStatus km_tensor_writer_set_shape(KmTensorWriter *writer, const char *name, int rank,
                                    const int64_t *dims) {
  json_t *entry = json_object_get(writer->header, name);
  const json_t *shape = json_object_get(entry, "shape");
  if (!json_is_array(shape))
    return KM_FAIL(KM_ERR_ARGUMENT, "no tensor has this key; expected one that has been written");
  int64_t element_count, expected_count = 1;
  for (size_t i = 0; i < json_array_size(shape); i++)
    expected_count *= json_integer_value(json_array_get(shape, i));
  if (!km_count_tensor_elements(rank, dims, &element_count)) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "dims is invalid; expected non-negative values with a product less than 2^57");
  }
  if (element_count == expected_count) return set_entry_shape(entry, rank, dims);
  return KM_FAIL(KM_ERR_SHAPE,
                 "the product of dims is %" PRId64 "; expected %" PRId64
                 ", the tensor's element count",
                 element_count, expected_count);
}

KmStatus km_tensor_writer_set_metadata(KmTensorWriter *writer, const char *name,
                                       const char *value) {
  KM_TRY(check_utf8(name, "name"));
  KM_TRY(check_utf8(value, "value"));
  if (!json_object_get(writer->header, KM_METADATA_KEY))
    json_object_set_new(writer->header, KM_METADATA_KEY, json_object());
  json_t *metadata = json_object_get(writer->header, KM_METADATA_KEY);
  return json_object_set_new(metadata, name, json_string(value)) == 0 ? KM_OK : fail_allocation();
}

/* Wider elements come first, which aligns every tensor with no gap between them. */
static int compare_records(const void *first, const void *second) {
  const Record *a = first, *b = second;
  if (a->alignment != b->alignment) return b->alignment - a->alignment;
  return (a->spool_offset > b->spool_offset) - (a->spool_offset < b->spool_offset);
}

static KmStatus write_header(const json_t *header, KmOutput *destination) {
  /* json_dumps can return incomplete text after a failed allocation; json_dumpb does not grow a
   * buffer. */
  const size_t length = json_dumpb(header, nullptr, 0, JSON_COMPACT);
  const uint64_t padded_length = km_round_up((int64_t)length, DATA_ALIGNMENT);
  if (padded_length > KM_MAX_JSON_BYTES) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "the safetensors header has %" PRIu64 " bytes; expected at most %d",
                   padded_length, KM_MAX_JSON_BYTES);
  }
  char *text = length ? malloc(padded_length) : nullptr;
  const bool is_encoded = text && json_dumpb(header, text, length, JSON_COMPACT) == length;
  if (is_encoded) {
    memset(text + length, ' ', padded_length - length);
    km_output_write(destination, &padded_length, sizeof padded_length);
    km_output_write(destination, text, padded_length);
  }
  free(text);
  return is_encoded ? KM_OK : fail_allocation();
}

KmStatus km_tensor_writer_finish(KmTensorWriter *writer, KmOutput *destination) {
  km_output_flush(&writer->spool);
  KM_TRY(km_output_get_status(&writer->spool));
  Record *records = (Record *)writer->records.data;
  const size_t record_count = writer->records.size / sizeof *records;
  if (record_count) qsort(records, record_count, sizeof *records, compare_records);
  int64_t offset = 0;
  for (size_t i = 0; i < record_count; i++) {
    json_integer_set(json_array_get(records[i].offsets, 0), offset);
    offset += records[i].bytes;
    json_integer_set(json_array_get(records[i].offsets, 1), offset);
  }
  KM_TRY(write_header(writer->header, destination));
  for (size_t i = 0; i < record_count; i++) {
    KM_TRY(km_output_copy_spooled(destination, &writer->spool, records[i].spool_offset,
                                  records[i].bytes));
  }
  return KM_OK;
}

void km_tensor_writer_free(KmTensorWriter *writer) {
  if (!writer->header) return;
  km_output_free(&writer->spool);
  json_decref(writer->header);
  km_buffer_free(&writer->records);
}
