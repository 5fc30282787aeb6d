#include "matrix/io/sparse_objects.h"

#include "matrix/io/format/narrowing.h"
#include "matrix/io/reader.h"
#include "matrix/io/writer.h"

KmStatus km_read_sparse(KmSparse *dst, KmReader *reader, KmKind kind,
                        KmDefaultDeviceFn get_default_device) {
  KmObject *object;
  KM_TRY(km_check_sparse(dst));
  KM_TRY(km_reader_advance(reader, kind, KM_STAGE_LOADED, &object));
  const KmStoredEntry *entries = (const void *)object->data.data;
  const int64_t count = (int64_t)(object->data.size / sizeof *entries);
  const bool narrows = km_get_compute_dtype(dst->dtype) == KM_F32 &&
                       (object->storage.dtype == KM_F64 || object->needs_double);
  for (int64_t k = 0; narrows && k < count; k++) {
    const KmStatus status = km_check_float_range(entries[k].as_double);
    if (status != KM_OK) return km_reader_finish_read(reader, status);
  }
  KmSparseBuilder builder;
  KM_TRY(km_begin_sparse_builder(&builder, object->rows, object->cols, count, dst->dtype));
  for (int64_t k = 0; k < count; k++) {
    const KmStoredEntry *e = &entries[k];
    km_add_sparse_entry(&builder, e->row, e->col,
                        km_get_compute_dtype(dst->dtype) == KM_F32 ? e->as_float : e->as_double);
  }
  KM_TRY(km_finish_sparse_builder(&builder, dst, get_default_device));
  km_reader_consume(reader);
  return KM_OK;
}

/* *dst is unchanged unless the file also closes without an error. */
KmStatus km_load_sparse_matrix(KmSparse *dst, const char *name,
                               KmDefaultDeviceFn get_default_device) {
  KmReader *reader;
  KM_TRY(km_check_sparse(dst));
  KM_TRY(km_open_reader(&reader, name, KM_READ_ONE_OBJECT));
  KmSparse loaded = {.dtype = dst->dtype};
  const KmStatus status = km_close_reader(
      reader, km_read_sparse(&loaded, reader, KM_KIND_SPARSE_MATRIX, get_default_device));
  km_free_sparse(status == KM_OK ? dst : &loaded);
  if (status == KM_OK) *dst = loaded;
  return status;
}

KmStatus km_write_sparse(const KmSparse *s, KmWriter *writer, const char *key, KmKind kind) {
  KM_TRY(km_check_sparse(s));
  KM_TRY(km_writer_check(writer, key));
  if (kind == KM_KIND_SPARSE_VECTOR && s->rows != 1) {
    return KM_FAIL(KM_ERR_SHAPE, "the sparse vector has shape " KM_SHAPE "; expected one row",
                   KM_SHAPE_OF(s));
  }
  KmSparse host;
  KM_TRY(km_stage_sparse_on_host(s, &host));
  const KmStatus status = km_write_item(writer, key, &(KmItem){kind, .sparse = &host});
  km_free_sparse(&host);
  return status;
}

KmStatus km_save_sparse_matrix(const KmSparse *s, const char *name) {
  KmWriter *writer;
  KM_TRY(km_open_writer(&writer, name, nullptr));
  return km_close_writer(writer, km_write_sparse(s, writer, nullptr, KM_KIND_SPARSE_MATRIX));
}
