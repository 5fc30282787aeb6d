/* Converts a stored object to a matrix, vector, array or compressed matrix, on any device. */
#include "matrix/core/map.h"
#include "matrix/io/format/narrowing.h"
#include "matrix/io/format/tensor.h"
#include "matrix/io/reader.h"
#include "matrix/ops/codec/codec.h"
#include "matrix/ops/index/array.h"

static const KmMemory VIEW_MEMORY = {.role = KM_VIEW};

static KmCompressedMatrix make_compressed_view(const KmObject *o) {
  return (KmCompressedMatrix){o->data.data, o->loaded.rows, o->loaded.cols, o->codec,
                              o->min,       o->span,        VIEW_MEMORY};
}

/* The view is transposed if the object is column-major. */
static KmDense make_dense_view(const KmObject *o, KmObjectRegion w) {
  void *data = o->is_parsed ? o->values.data : o->data.data;
  const KmDense loaded = {data, .stride = o->column_major ? o->loaded.rows : o->loaded.cols,
                          .dtype = o->is_parsed ? o->parsed_as : o->storage.dtype};
  return o->column_major ? km_make_submatrix(&loaded, w.col, w.cols, w.row, w.rows)
                         : km_make_submatrix(&loaded, w.row, w.rows, w.col, w.cols);
}

static KmStatus assign_object(KmDense *dst, const KmObject *object, KmObjectRegion region,
                              KmDefaultDeviceFn get_default_device) {
  if (object->storage.form != KM_FORM_COMPRESSED) {
    const KmDense src = make_dense_view(object, region);
    if (!km_is_integer(dst->dtype)) {
      KM_TRY(object->source_type ? km_check_integers_fit(&src, dst->dtype)
                                 : km_check_matrix_range(&src, dst->dtype));
    }
    return km_assign_dense(dst, &src, object->column_major ? KM_TRANS : KM_NO_TRANS,
                           get_default_device);
  }
  if (!km_dtype_is_in(dst->dtype, KM_COMPUTE_DTYPES)) {
    KmDense reals = {.dtype = km_get_compute_dtype(dst->dtype)};
    KmStatus status = assign_object(&reals, object, region, km_host_get_default_device);
    if (status == KM_OK) status = km_check_matrix_range(&reals, dst->dtype);
    if (status == KM_OK) status = km_assign_dense(dst, &reals, KM_NO_TRANS, get_default_device);
    km_free_dense(&reals);
    return status;
  }
  const KmCompressedMatrix codes = make_compressed_view(object);
  if (dst->memory.role != KM_OWNER || (dst->rows == region.rows && dst->cols == region.cols)) {
    KM_TRY(km_check_shape(dst, region.rows, region.cols));
    return km_codec_decode_block(dst, &codes, region.row, region.col);
  }
  int device_id = km_get_device_id(dst);
  if (!dst->data) KM_TRY(get_default_device(&device_id));
  KmDense result;
  KM_TRY(km_allocate_dense(&result, region.rows, region.cols, dst->dtype, device_id));
  const KmStatus status = km_codec_decode_block(&result, &codes, region.row, region.col);
  km_free_dense(status == KM_OK ? dst : &result);
  if (status == KM_OK) *dst = result;
  return status;
}

/* A tensor's data stays as stored, so that it can be read again as another kind. */
static KmStatus convert_tensor(KmObject *object) {
  object->is_parsed = false;
  KM_TRY(km_check_tensor_readable(object));
  if (!object->source_type) return KM_OK;
  object->parsed_as =
      km_select_integer_dtype(object->source_type, object->source_bytes, object->kind);
  KM_TRY(km_convert_integer_elements(object, object->parsed_as));
  object->is_parsed = true;
  return KM_OK;
}

/* `region` is relative to the rows and columns that were loaded. */
static KmStatus load_region(KmReader *reader, KmKind kind, KmDtype dtype, KmObject **object,
                            KmObjectRegion *region) {
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_LOADED, object));
  if ((*object)->tensor) KM_TRY(km_reader_finish_read(reader, convert_tensor(*object)));
  KM_TRY(km_reader_fail_in_entry(reader, km_object_parse(*object, dtype)));
  KM_TRY(km_reader_fail_in_entry(reader, km_object_get_region(*object, region)));
  region->row -= (*object)->loaded.row;
  region->col -= (*object)->loaded.col;
  return KM_OK;
}

KmStatus km_reader_finish_read(KmReader *reader, KmStatus status) {
  if (status == KM_OK) {
    km_reader_consume(reader);
    return KM_OK;
  }
  km_entry_add_error_context(&reader->entry, status);
  km_add_error_context("%s", reader->name);
  return status;
}

/* A single matrix or a model's tensors may fill most of the memory, so where possible they are read
 * directly into a new host object. */
static bool can_read_directly(const KmDense *dst, const KmReader *reader,
                              KmDefaultDeviceFn get_default_device) {
  const KmObject *o = &reader->entry.object;
  if (o->stage != KM_STAGE_HEADER_READ) return false;
  const bool is_raw =
      o->tensor ? o->tensor->type == km_find_tensor_type_of_dtype(dst->dtype)
                : reader->mode == KM_READER_SINGLE &&
                      (o->storage.form == KM_FORM_BINARY || o->storage.form == KM_FORM_NPY);
  return is_raw && reader->table.input.seekable &&
         get_default_device == km_host_get_default_device && !dst->data &&
         dst->memory.role == KM_OWNER && o->bytes > 0 && o->kind <= KM_KIND_VECTOR &&
         o->storage.dtype == dst->dtype && !o->big_endian && !o->source_type && !o->column_major &&
         !o->range.count;
}

static KmStatus read_directly(KmDense *dst, KmReader *reader, const KmObject *object) {
  KmDense result;
  KM_TRY(km_allocate_dense(&result, object->rows, object->cols, dst->dtype, KM_HOST));
  KmInputStream *in = object->tensor ? object->tensor->input : &reader->table.input;
  KmStatus status = object->tensor ? km_seek_tensor(object->tensor) : KM_OK;
  if (status == KM_OK) status = km_input_read(in, result.data, object->bytes);
  if (status == KM_OK) status = km_check_object_end(object, in);
  if (status == KM_OK) {
    *dst = result;
    return km_reader_finish_read(reader, KM_OK);
  }
  km_free_dense(&result);
  return km_reader_fail_in_entry(reader, status);
}

KmStatus km_read_dense(KmDense *dst, KmReader *reader, KmKind kind,
                       KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_file_operand(dst, kind));
  KmObject *object;
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_HEADER_READ, &object));
  if (can_read_directly(dst, reader, get_default_device)) return read_directly(dst, reader, object);
  KmObjectRegion region;
  /* Text for a 16-bit output is parsed as doubles, because rounding to a float could create a tie.
   */
  const KmDtype text_dtype =
      km_is_storage_only(dst->dtype) ? KM_F64 : km_get_compute_dtype(dst->dtype);
  KM_TRY(load_region(reader, kind, text_dtype, &object, &region));
  KmDense result = *dst;
  if (kind == KM_KIND_INT_VECTOR) result.dtype = km_get_array_dtype(dst);
  const KmStatus status = assign_object(&result, object, region, get_default_device);
  if (status == KM_OK || kind != KM_KIND_INT_VECTOR) *dst = result;
  return km_reader_finish_read(reader, status);
}

KmStatus km_load_dense(KmDense *dst, const char *name, KmKind kind,
                       KmDefaultDeviceFn get_default_device) {
  KmReader *reader;
  KM_TRY(km_open_reader(&reader, name, KM_READ_ONE_OBJECT));
  return km_close_reader(reader, km_read_dense(dst, reader, kind, get_default_device));
}

KmStatus km_read_compressed(KmCompressedMatrix *dst, KmReader *reader,
                            KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_codec_check(dst, "c"));
  KmObject *object;
  KmObjectRegion w;
  KM_TRY(load_region(reader, KM_KIND_MATRIX, KM_F32, &object, &w));
  if (object->storage.form == KM_FORM_COMPRESSED) {
    const KmCompressedMatrix stored = make_compressed_view(object);
    return km_reader_finish_read(reader, object->range.count
                                             ? km_codec_extract(dst, &stored, w.row, w.rows, w.col,
                                                                w.cols, false, get_default_device)
                                             : km_codec_assign(dst, &stored, get_default_device));
  }
  KmDense uncompressed = {.dtype = KM_F32};
  KmStatus status = assign_object(&uncompressed, object, w, km_host_get_default_device);
  if (status == KM_OK)
    status = km_codec_encode(dst, &uncompressed, KM_COMPRESS_AUTO, get_default_device);
  km_free_dense(&uncompressed);
  return km_reader_finish_read(reader, status);
}
