/* The functions of <kmat/sparse.h>. */
#include <kmat/sparse.h>

#include "matrix/api/dense_operands.h"
#include "matrix/io/reader.h"
#include "matrix/io/sparse_objects.h"
#include "matrix/io/writer.h"

static KmSparse get_sparse_block(const void *blocks, int64_t i) {
  return KM_SPARSE_AS(KmSparse, (const KmSparseMatrix *)blocks + i);
}

void km_sparse_matrix_free(KmSparseMatrix *s) {
  if (!s) return;
  km_memory_release(s->memory);
  *s = (KmSparseMatrix){.dtype = s->dtype};
}

KmStatus km_sparse_matrix_resize(KmSparseMatrix *s, int64_t rows, int64_t cols, KmResize policy) {
  KM_RETURN_SPARSE(s, KM_RUN(km_sparse_resize(&updated, rows, cols, policy)));
}

KmStatus km_sparse_matrix_assign_elements(KmSparseMatrix *dst, int64_t rows, int64_t cols,
                                          const KmElement *elements, int64_t count) {
  KM_RETURN_SPARSE(dst, KM_RUN(km_sparse_assign_elements(&updated, rows, cols, elements, count,
                                                         km_host_get_default_device)));
}

KmStatus km_sparse_matrix_assign_indexes(KmSparseMatrix *dst, const KmArray *indexes,
                                         const KmVector *weights, int64_t dim, KmTrans trans) {
  KM_RETURN_SPARSE(dst, KM_RUN(km_sparse_assign_indexes(&updated, AS_DENSE(indexes),
                                                        weights ? AS_DENSE(weights) : nullptr, dim,
                                                        trans, km_host_get_default_device)));
}

KmStatus km_sparse_matrix_assign_mat(KmSparseMatrix *dst, const KmMatrix *src) {
  KM_RETURN_SPARSE(
      dst, KM_RUN(km_sparse_assign_mat(&updated, AS_DENSE(src), km_host_get_default_device)));
}

KmStatus km_sparse_matrix_assign(KmSparseMatrix *dst, const KmSparseMatrix *src, KmTrans trans) {
  KM_RETURN_SPARSE(dst, KM_RUN(km_sparse_assign(&updated, KM_SPARSE_OPERAND(src), trans,
                                                km_host_get_default_device)));
}

KmStatus km_sparse_matrix_select_rows(KmSparseMatrix *dst, const KmArray *indexes,
                                      const KmSparseMatrix *src) {
  KM_RETURN_SPARSE(dst,
                   KM_RUN(km_sparse_select_rows(&updated, AS_DENSE(indexes), KM_SPARSE_OPERAND(src),
                                                km_host_get_default_device)));
}

KmStatus km_sparse_matrix_append_rows(KmSparseMatrix *dst, const KmSparseMatrix *parts,
                                      int64_t count) {
  KM_RETURN_SPARSE(dst, KM_RUN(km_sparse_append_rows(&updated, parts, count, get_sparse_block,
                                                     km_host_get_default_device)));
}

KmVector km_sparse_matrix_values(const KmSparseMatrix *s) {
  if (KM_RUN(km_check_sparse(KM_SPARSE_OPERAND(s))) != KM_OK)
    return (KmVector){.memory.role = KM_INVALID};
  const KmDense values = km_make_sparse_values_view(KM_SPARSE_OPERAND(s));
  km_host_report_operand(&values);
  km_report_storage_use(values.memory, KM_STORAGE_REFERENCED);
  return to_vector(&values);
}

KmStatus km_sparse_matrix_copy_to_mat(const KmSparseMatrix *s, KmMatrix *dst, KmTrans trans) {
  return KM_RUN(km_sparse_spread(AS_DENSE(dst), 1, KM_SPARSE_OPERAND(s), trans, false));
}

KmStatus km_matrix_add_smat(KmMatrix *dst, double alpha, const KmSparseMatrix *s, KmTrans trans) {
  return KM_RUN(km_sparse_spread(AS_DENSE(dst), alpha, KM_SPARSE_OPERAND(s), trans, true));
}

double km_matrix_trace_mat_smat(const KmMatrix *a, const KmSparseMatrix *s, KmTrans trans) {
  RETURN_SCALAR(km_trace_mat_smat(AS_DENSE(a), KM_SPARSE_OPERAND(s), trans, values), NAN);
}

KmStatus km_matrix_add_smat_mat(KmMatrix *dst, double alpha, const KmSparseMatrix *s, KmTrans trans,
                                const KmMatrix *b, double beta) {
  return KM_RUN(km_sparse_multiply(AS_DENSE(dst), alpha, KM_SPARSE_OPERAND(s), trans, AS_DENSE(b),
                                   false, beta));
}

KmStatus km_matrix_add_mat_smat(KmMatrix *dst, double alpha, const KmMatrix *a,
                                const KmSparseMatrix *s, KmTrans trans, double beta) {
  return KM_RUN(km_sparse_multiply(AS_DENSE(dst), alpha, KM_SPARSE_OPERAND(s), trans, AS_DENSE(a),
                                   true, beta));
}

KmStatus km_sparse_matrix_read(KmSparseMatrix *s, KmReader *reader) {
  KM_RETURN_SPARSE(s, KM_RUN_READ(reader, km_read_sparse(&updated, reader, KM_KIND_SPARSE_MATRIX,
                                                         km_host_get_default_device)));
}

KmStatus km_sparse_matrix_load(KmSparseMatrix *s, const char *name) {
  KM_RETURN_SPARSE(
      s, KM_RUN_MUST_USE(km_load_sparse_matrix(&updated, name, km_host_get_default_device)));
}

KmStatus km_sparse_matrix_write(const KmSparseMatrix *s, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer,
                      km_write_sparse(KM_SPARSE_OPERAND(s), writer, key, KM_KIND_SPARSE_MATRIX));
}

KmStatus km_sparse_matrix_save(const KmSparseMatrix *s, const char *name) {
  return KM_RUN_MUST_USE(km_save_sparse_matrix(KM_SPARSE_OPERAND(s), name));
}

KmStatus km_sparse_vector_read(KmSparseMatrix *s, KmReader *reader) {
  KM_RETURN_SPARSE(s, KM_RUN_READ(reader, km_read_sparse(&updated, reader, KM_KIND_SPARSE_VECTOR,
                                                         km_host_get_default_device)));
}

KmStatus km_sparse_vector_write(const KmSparseMatrix *s, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer,
                      km_write_sparse(KM_SPARSE_OPERAND(s), writer, key, KM_KIND_SPARSE_VECTOR));
}
