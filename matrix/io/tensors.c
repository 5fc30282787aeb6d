/* The public functions that only safetensors tables support. */
#include <kmat/safetensors.h>

#include "matrix/io/reader.h"
#include "matrix/io/writer.h"

static KmStatus check_table_options(int options, const char *name) {
  if (options & KM_OPTION_SAFETENSORS) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "%s: expected a table that was opened as \"safetensors:FILE\"",
                 name);
}

static KmStatus check_tensor_reader(const KmReader *reader) {
  KM_TRY(KM_REQUIRE_POINTER(reader));
  KM_TRY(km_failure_restore(&reader->failure));
  return check_table_options(reader->table.options, reader->name);
}

static KmStatus check_tensor_writer(const KmWriter *writer) {
  KM_TRY(KM_REQUIRE_POINTER(writer));
  KM_TRY(km_failure_restore(&writer->failure));
  return check_table_options(writer->table, writer->name);
}

static KmStatus get_tensor_shape(KmReader *reader, int *rank, const int64_t **dims) {
  KmObject *object;
  KM_TRY(KM_REQUIRE_POINTER(rank));
  KM_TRY(KM_REQUIRE_POINTER(dims));
  KM_TRY(check_tensor_reader(reader));
  KM_TRY(km_reader_advance(reader, KM_KIND_MATRIX, KM_STAGE_HEADER_READ, &object));
  *rank = object->tensor->rank;
  *dims = object->tensor->dims;
  return KM_OK;
}

static KmStatus get_metadata(KmReader *reader, KmWords *metadata) {
  KM_TRY(KM_REQUIRE_POINTER(metadata));
  KM_TRY(check_tensor_reader(reader));
  const KmBuffer *strings = &reader->table.checkpoint.metadata;
  *metadata =
      (KmWords){(int64_t)(strings->size / sizeof(char *)), (const char *const *)strings->data};
  return KM_OK;
}

static KmStatus set_tensor_shape(KmWriter *writer, const char *key, int rank, const int64_t *dims) {
  KM_TRY(check_tensor_writer(writer));
  KM_TRY(KM_REQUIRE_POINTER(key));
  if (rank < 0) return KM_FAIL(KM_ERR_ARGUMENT, "rank is %d; expected at least 0", rank);
  if (rank) KM_TRY(KM_REQUIRE_POINTER(dims));
  return km_writer_add_error_context(writer, key,
                                     km_tensor_writer_set_shape(&writer->tensors, key, rank, dims));
}

static KmStatus set_metadata(KmWriter *writer, const char *name, const char *value) {
  KM_TRY(check_tensor_writer(writer));
  KM_TRY(KM_REQUIRE_POINTER(name));
  KM_TRY(KM_REQUIRE_POINTER(value));
  return km_writer_add_error_context(writer, nullptr,
                                     km_tensor_writer_set_metadata(&writer->tensors, name, value));
}

static KmStatus copy_tensor(KmWriter *writer, const char *key, KmReader *reader) {
  KmObject *object;
  KM_TRY(check_tensor_writer(writer));
  KM_TRY(km_writer_check(writer, key));
  KM_TRY(check_tensor_reader(reader));
  KM_TRY(km_reader_advance(reader, KM_KIND_MATRIX, KM_STAGE_LOADED, &object));
  KmTensor tensor = *object->tensor;
  tensor.name = key;
  KM_TRY(km_writer_add_error_context(writer, key, km_tensor_writer_add(&writer->tensors, &tensor)));
  km_output_write(&writer->tensors.spool, object->data.data, tensor.bytes);
  return km_failure_save(&writer->failure, km_output_get_status(&writer->tensors.spool));
}

KmStatus km_reader_get_tensor_shape(KmReader *reader, int *rank, const int64_t **dims) {
  return KM_RUN_READ(reader, get_tensor_shape(reader, rank, dims));
}
KmStatus km_reader_get_metadata(KmReader *reader, KmWords *metadata) {
  return KM_RUN_READ(reader, get_metadata(reader, metadata));
}
KmStatus km_writer_set_tensor_shape(KmWriter *writer, const char *key, int rank,
                                    const int64_t *dims) {
  return KM_RUN_WRITE(writer, set_tensor_shape(writer, key, rank, dims));
}
KmStatus km_writer_set_metadata(KmWriter *writer, const char *name, const char *value) {
  return KM_RUN_WRITE(writer, set_metadata(writer, name, value));
}
KmStatus km_writer_copy_tensor(KmWriter *writer, const char *key, KmReader *reader) {
  return KM_RUN_WRITE(writer, copy_tensor(writer, key, reader));
}
