/* The functions of <kmat/io.h>. */
#include <kmat/io.h>

#include "matrix/api/dense_operands.h"
#include "matrix/io/reader.h"
#include "matrix/io/writer.h"

/* Evaluates `read`, which may modify `updated`, a copy of *x. Stores that in *x even on failure,
 * and returns the status. */
#define RETURN_AFTER_READ(x, read) \
  KmDense updated = *AS_DENSE(x);  \
  const KmStatus status = (read);  \
  STORE_DENSE(x, &updated);        \
  return status

KmStatus km_matrix_read(KmMatrix *m, KmReader *reader) {
  RETURN_AFTER_READ(m, KM_RUN_READ(reader, km_read_dense(&updated, reader, KM_KIND_MATRIX,
                                                         km_host_get_default_device)));
}

KmStatus km_vector_read(KmVector *v, KmReader *reader) {
  RETURN_AFTER_READ(v, KM_RUN_READ(reader, km_read_dense(&updated, reader, KM_KIND_VECTOR,
                                                         km_host_get_default_device)));
}

KmStatus km_array_read(KmArray *a, KmReader *reader) {
  RETURN_AFTER_READ(a, KM_RUN_READ(reader, km_read_dense(&updated, reader, KM_KIND_INT_VECTOR,
                                                         km_host_get_default_device)));
}

KmStatus km_matrix_load(KmMatrix *m, const char *name) {
  RETURN_AFTER_READ(m, KM_RUN_MUST_USE(km_load_dense(&updated, name, KM_KIND_MATRIX,
                                                     km_host_get_default_device)));
}

KmStatus km_vector_load(KmVector *v, const char *name) {
  RETURN_AFTER_READ(v, KM_RUN_MUST_USE(km_load_dense(&updated, name, KM_KIND_VECTOR,
                                                     km_host_get_default_device)));
}

KmStatus km_array_load(KmArray *a, const char *name) {
  RETURN_AFTER_READ(a, KM_RUN_MUST_USE(km_load_dense(&updated, name, KM_KIND_INT_VECTOR,
                                                     km_host_get_default_device)));
}

KmStatus km_matrix_write(const KmMatrix *m, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer, km_write_dense(AS_DENSE(m), writer, key, KM_KIND_MATRIX));
}

KmStatus km_vector_write(const KmVector *v, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer, km_write_dense(AS_DENSE(v), writer, key, KM_KIND_VECTOR));
}

KmStatus km_array_write(const KmArray *a, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer, km_write_dense(AS_DENSE(a), writer, key, KM_KIND_INT_VECTOR));
}

KmStatus km_matrix_save(const KmMatrix *m, const char *name) {
  return KM_RUN_MUST_USE(km_save_dense(AS_DENSE(m), name, KM_KIND_MATRIX));
}

KmStatus km_vector_save(const KmVector *v, const char *name) {
  return KM_RUN_MUST_USE(km_save_dense(AS_DENSE(v), name, KM_KIND_VECTOR));
}

KmStatus km_array_save(const KmArray *a, const char *name) {
  return KM_RUN_MUST_USE(km_save_dense(AS_DENSE(a), name, KM_KIND_INT_VECTOR));
}
