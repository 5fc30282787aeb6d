/* The functions of <kmat/packed.h>. */
#include <kmat/packed.h>

#include "matrix/api/packed_operands.h"
#include "matrix/core/views.h"
#include "matrix/io/reader.h"
#include "matrix/io/writer.h"
#include "matrix/ops/map/elementwise.h"

/* RETURN_AFTER_UPDATE for a packed matrix. */
#define RETURN_AFTER_PACKED_UPDATE(m, call)          \
  KmStructuredOperand updated = RESIZABLE_PACKED(m); \
  KM_TRY(KM_RUN(call));                              \
  if (m) KM_SET_PACKED(m, &updated);                 \
  return KM_OK

/* Evaluates `read`, which may modify updated.stored, the elements of *m as one row. Stores them in
 * *m even on failure, and returns the status. */
#define RETURN_AFTER_PACKED_READ(m, read)                                                 \
  KmStructuredOperand updated = *AS_STRUCTURED(m);                                        \
  const KmStatus status = (read);                                                         \
  if (updated.stored.cols >= 0) updated.rows = km_count_packed_rows(updated.stored.cols); \
  if (m) KM_SET_PACKED(m, &updated);                                                      \
  return status

KmStatus km_sp_matrix_resize(KmSpMatrix *m, int64_t rows, KmResize policy) {
  RETURN_AFTER_PACKED_UPDATE(m,
                             km_packed_resize(&updated, rows, policy, km_host_get_default_device));
}

KmStatus km_tp_matrix_resize(KmTpMatrix *m, int64_t rows, KmResize policy) {
  RETURN_AFTER_PACKED_UPDATE(m,
                             km_packed_resize(&updated, rows, policy, km_host_get_default_device));
}

void km_sp_matrix_free(KmSpMatrix *m) {
  if (!m) return;
  km_memory_release(m->memory);
  *m = (KmSpMatrix){.dtype = m->dtype};
}

void km_tp_matrix_free(KmTpMatrix *m) {
  if (!m) return;
  km_memory_release(m->memory);
  *m = (KmTpMatrix){.dtype = m->dtype};
}

KmStatus km_sp_matrix_swap(KmSpMatrix *a, KmSpMatrix *b) {
  RETURN_AFTER_SWAP(a, b, &AS_STRUCTURED(a)->stored, &AS_STRUCTURED(b)->stored);
}

KmStatus km_tp_matrix_swap(KmTpMatrix *a, KmTpMatrix *b) {
  RETURN_AFTER_SWAP(a, b, &AS_STRUCTURED(a)->stored, &AS_STRUCTURED(b)->stored);
}

KmStatus km_sp_matrix_assign(KmSpMatrix *dst, const KmSpMatrix *src) {
  RETURN_AFTER_PACKED_UPDATE(
      dst, km_packed_assign(&updated, AS_STRUCTURED(src), km_host_get_default_device));
}

KmStatus km_tp_matrix_assign(KmTpMatrix *dst, const KmTpMatrix *src) {
  RETURN_AFTER_PACKED_UPDATE(
      dst, km_packed_assign(&updated, AS_STRUCTURED(src), km_host_get_default_device));
}

KmStatus km_sp_matrix_scale(KmSpMatrix *m, double alpha) {
  return KM_RUN(km_scale_real(&AS_STRUCTURED(m)->stored, alpha));
}

KmStatus km_tp_matrix_scale(KmTpMatrix *m, double alpha) {
  return KM_RUN(km_scale_real(&AS_STRUCTURED(m)->stored, alpha));
}

KmStatus km_sp_matrix_add_to_diag(KmSpMatrix *m, double value) {
  return KM_RUN(km_packed_map_diagonal(AS_STRUCTURED(m), KM_MAP_shift, value));
}

KmStatus km_tp_matrix_add_to_diag(KmTpMatrix *m, double value) {
  return KM_RUN(km_packed_map_diagonal(AS_STRUCTURED(m), KM_MAP_shift, value));
}

double km_sp_matrix_trace(const KmSpMatrix *m) {
  RETURN_SCALAR(km_compute_packed_trace(AS_STRUCTURED(m), values), NAN);
}

double km_tp_matrix_trace(const KmTpMatrix *m) {
  RETURN_SCALAR(km_compute_packed_trace(AS_STRUCTURED(m), values), NAN);
}

KmVector km_sp_matrix_as_vector(const KmSpMatrix *m) {
  RETURN_VIEW(to_vector, km_get_flat_view(&view, &AS_STRUCTURED(m)->stored));
}

KmVector km_tp_matrix_as_vector(const KmTpMatrix *m) {
  RETURN_VIEW(to_vector, km_get_flat_view(&view, &AS_STRUCTURED(m)->stored));
}

double km_sp_matrix_get(const KmSpMatrix *m, int64_t r, int64_t c) {
  RETURN_SCALAR(km_packed_get(AS_STRUCTURED(m), r, c, values), NAN);
}

double km_tp_matrix_get(const KmTpMatrix *m, int64_t r, int64_t c) {
  RETURN_SCALAR(km_packed_get(AS_STRUCTURED(m), r, c, values), NAN);
}

KmStatus km_sp_matrix_put(KmSpMatrix *m, int64_t r, int64_t c, double value) {
  return KM_RUN(km_packed_put(AS_STRUCTURED(m), r, c, value));
}

KmStatus km_tp_matrix_put(KmTpMatrix *m, int64_t r, int64_t c, double value) {
  return KM_RUN(km_packed_put(AS_STRUCTURED(m), r, c, value));
}

KmStatus km_sp_matrix_set_diag(KmSpMatrix *m, double value) {
  return KM_RUN(km_packed_map_diagonal(AS_STRUCTURED(m), KM_MAP_set, value));
}

KmStatus km_tp_matrix_set_diag(KmTpMatrix *m, double value) {
  return KM_RUN(km_packed_map_diagonal(AS_STRUCTURED(m), KM_MAP_set, value));
}

KmStatus km_sp_matrix_scale_diag(KmSpMatrix *m, double alpha) {
  return KM_RUN(km_packed_map_diagonal(AS_STRUCTURED(m), KM_MAP_scale, alpha));
}

KmStatus km_tp_matrix_scale_diag(KmTpMatrix *m, double alpha) {
  return KM_RUN(km_packed_map_diagonal(AS_STRUCTURED(m), KM_MAP_scale, alpha));
}

KmStatus km_sp_matrix_add_diag_vec(KmSpMatrix *m, double alpha, const KmVector *v) {
  return KM_RUN(km_packed_add_diag_vec(AS_STRUCTURED(m), alpha, AS_DENSE(v)));
}

KmStatus km_tp_matrix_add_diag_vec(KmTpMatrix *m, double alpha, const KmVector *v) {
  return KM_RUN(km_packed_add_diag_vec(AS_STRUCTURED(m), alpha, AS_DENSE(v)));
}

KmStatus km_sp_matrix_copy_from_mat(KmSpMatrix *dst, const KmMatrix *src, KmTake take) {
  return KM_RUN(km_pack_symmetric(AS_STRUCTURED(dst), AS_DENSE(src), take));
}

KmStatus km_tp_matrix_copy_from_mat(KmTpMatrix *dst, const KmMatrix *src, KmTrans trans) {
  return KM_RUN(km_pack_triangular(AS_STRUCTURED(dst), AS_DENSE(src), trans));
}

KmStatus km_matrix_copy_from_sp(KmMatrix *dst, const KmSpMatrix *src) {
  return KM_RUN(km_add_packed(AS_STRUCTURED(dst), 1, AS_STRUCTURED(src), KM_NO_TRANS, 0));
}

KmStatus km_matrix_copy_from_tp(KmMatrix *dst, const KmTpMatrix *src, KmTrans trans) {
  return KM_RUN(km_add_packed(AS_STRUCTURED(dst), 1, AS_STRUCTURED(src), trans, 0));
}

KmStatus km_vector_copy_diag_from_sp(KmVector *dst, const KmSpMatrix *src) {
  return KM_RUN(km_packed_copy_slice(AS_DENSE(dst), AS_STRUCTURED(src), nullptr));
}

KmStatus km_vector_copy_diag_from_tp(KmVector *dst, const KmTpMatrix *src) {
  return KM_RUN(km_packed_copy_slice(AS_DENSE(dst), AS_STRUCTURED(src), nullptr));
}

KmStatus km_vector_copy_row_from_sp(KmVector *dst, const KmSpMatrix *src, int64_t r) {
  return KM_RUN(km_packed_copy_slice(AS_DENSE(dst), AS_STRUCTURED(src), &r));
}

KmStatus km_sp_matrix_add_sp(KmSpMatrix *dst, double alpha, const KmSpMatrix *src) {
  return KM_RUN(km_add_packed(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(src), KM_NO_TRANS, 1));
}

KmStatus km_tp_matrix_add_tp(KmTpMatrix *dst, double alpha, const KmTpMatrix *src) {
  return KM_RUN(km_add_packed(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(src), KM_NO_TRANS, 1));
}

KmStatus km_matrix_add_sp(KmMatrix *dst, double alpha, const KmSpMatrix *src) {
  return KM_RUN(km_add_packed(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(src), KM_NO_TRANS, 1));
}

KmStatus km_sp_matrix_add_vec2(KmSpMatrix *dst, double alpha, const KmVector *v) {
  return KM_RUN(km_add_outer_product(AS_STRUCTURED(dst), alpha, AS_DENSE(v), nullptr));
}

KmStatus km_sp_matrix_add_vec_vec(KmSpMatrix *dst, double alpha, const KmVector *v,
                                  const KmVector *w) {
  return KM_RUN(km_add_outer_product(AS_STRUCTURED(dst), alpha, AS_DENSE(v), AS_DENSE(w)));
}

KmStatus km_sp_matrix_add_mat2(KmSpMatrix *dst, double alpha, const KmMatrix *m, KmTrans trans,
                               double beta) {
  return KM_RUN(
      km_add_congruence(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(m), trans, nullptr, beta));
}

KmStatus km_sp_matrix_add_mat2_vec(KmSpMatrix *dst, double alpha, const KmMatrix *m, KmTrans trans,
                                   const KmVector *v, double beta) {
  const KmStructuredOperand diagonal = km_wrap_general(AS_DENSE(v));
  return KM_RUN(
      km_add_congruence(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(m), trans, &diagonal, beta));
}

KmStatus km_sp_matrix_add_mat2_sp(KmSpMatrix *dst, double alpha, const KmMatrix *m, KmTrans trans,
                                  const KmSpMatrix *s, double beta) {
  return KM_RUN(km_add_congruence(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(m), trans,
                                  AS_STRUCTURED(s), beta));
}

KmStatus km_sp_matrix_add_tp2(KmSpMatrix *dst, double alpha, const KmTpMatrix *m, KmTrans trans,
                              double beta) {
  return KM_RUN(
      km_add_congruence(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(m), trans, nullptr, beta));
}

KmStatus km_sp_matrix_add_tp2_sp(KmSpMatrix *dst, double alpha, const KmTpMatrix *m, KmTrans trans,
                                 const KmSpMatrix *s, double beta) {
  return KM_RUN(km_add_congruence(AS_STRUCTURED(dst), alpha, AS_STRUCTURED(m), trans,
                                  AS_STRUCTURED(s), beta));
}

KmStatus km_sp_matrix_add_vec2_sp(KmSpMatrix *dst, double alpha, const KmVector *v,
                                  const KmSpMatrix *s, double beta) {
  return KM_RUN(km_add_vec2_sp(AS_STRUCTURED(dst), alpha, AS_DENSE(v), AS_STRUCTURED(s), beta));
}

KmStatus km_vector_add_sp_vec(KmVector *dst, double alpha, const KmSpMatrix *m, const KmVector *x,
                              double beta) {
  return KM_RUN(
      km_add_packed_vec(AS_DENSE(dst), alpha, AS_STRUCTURED(m), KM_NO_TRANS, AS_DENSE(x), beta));
}

KmStatus km_vector_add_tp_vec(KmVector *dst, double alpha, const KmTpMatrix *m, KmTrans trans,
                              const KmVector *x, double beta) {
  return KM_RUN(
      km_add_packed_vec(AS_DENSE(dst), alpha, AS_STRUCTURED(m), trans, AS_DENSE(x), beta));
}

KmStatus km_matrix_add_sp_mat(KmMatrix *dst, double alpha, const KmSpMatrix *a, const KmMatrix *b,
                              KmTrans trans_b, double beta) {
  return KM_RUN(km_add_mixed_product(AS_DENSE(dst), alpha, AS_STRUCTURED(a), KM_NO_TRANS,
                                     AS_STRUCTURED(b), trans_b, beta));
}

KmStatus km_matrix_add_mat_sp(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                              const KmSpMatrix *b, double beta) {
  return KM_RUN(km_add_mixed_product(AS_DENSE(dst), alpha, AS_STRUCTURED(a), trans_a,
                                     AS_STRUCTURED(b), KM_NO_TRANS, beta));
}

KmStatus km_matrix_add_tp_mat(KmMatrix *dst, double alpha, const KmTpMatrix *a, KmTrans trans_a,
                              const KmMatrix *b, KmTrans trans_b, double beta) {
  return KM_RUN(km_add_mixed_product(AS_DENSE(dst), alpha, AS_STRUCTURED(a), trans_a,
                                     AS_STRUCTURED(b), trans_b, beta));
}

KmStatus km_matrix_add_mat_tp(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans_a,
                              const KmTpMatrix *b, KmTrans trans_b, double beta) {
  return KM_RUN(km_add_mixed_product(AS_DENSE(dst), alpha, AS_STRUCTURED(a), trans_a,
                                     AS_STRUCTURED(b), trans_b, beta));
}

double km_vector_vec_sp_vec(const KmVector *a, const KmSpMatrix *s, const KmVector *b) {
  RETURN_SCALAR(km_compute_bilinear_form(AS_DENSE(a), AS_STRUCTURED(s), AS_DENSE(b), values), NAN);
}

double km_sp_matrix_trace_sp_sp(const KmSpMatrix *a, const KmSpMatrix *b) {
  RETURN_SCALAR(km_compute_sp_product_trace(AS_STRUCTURED(a), AS_STRUCTURED(b), values), NAN);
}

bool km_sp_matrix_approx_equal(const KmSpMatrix *a, const KmSpMatrix *b, double tol) {
  RETURN_BOOL(km_are_packed_close(AS_STRUCTURED(a), AS_STRUCTURED(b), tol, &result));
}

KmStatus km_sp_matrix_read(KmSpMatrix *m, KmReader *reader) {
  RETURN_AFTER_PACKED_READ(
      m, KM_RUN_READ(reader, km_read_dense(&updated.stored, reader, KM_KIND_PACKED,
                                           km_host_get_default_device)));
}

KmStatus km_tp_matrix_read(KmTpMatrix *m, KmReader *reader) {
  RETURN_AFTER_PACKED_READ(
      m, KM_RUN_READ(reader, km_read_dense(&updated.stored, reader, KM_KIND_PACKED,
                                           km_host_get_default_device)));
}

KmStatus km_sp_matrix_load(KmSpMatrix *m, const char *name) {
  RETURN_AFTER_PACKED_READ(m, KM_RUN_MUST_USE(km_load_dense(&updated.stored, name, KM_KIND_PACKED,
                                                            km_host_get_default_device)));
}

KmStatus km_tp_matrix_load(KmTpMatrix *m, const char *name) {
  RETURN_AFTER_PACKED_READ(m, KM_RUN_MUST_USE(km_load_dense(&updated.stored, name, KM_KIND_PACKED,
                                                            km_host_get_default_device)));
}

KmStatus km_sp_matrix_write(const KmSpMatrix *m, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer,
                      km_write_dense(&AS_STRUCTURED(m)->stored, writer, key, KM_KIND_PACKED));
}

KmStatus km_tp_matrix_write(const KmTpMatrix *m, KmWriter *writer, const char *key) {
  return KM_RUN_WRITE(writer,
                      km_write_dense(&AS_STRUCTURED(m)->stored, writer, key, KM_KIND_PACKED));
}

KmStatus km_sp_matrix_save(const KmSpMatrix *m, const char *name) {
  return KM_RUN_MUST_USE(km_save_dense(&AS_STRUCTURED(m)->stored, name, KM_KIND_PACKED));
}

KmStatus km_tp_matrix_save(const KmTpMatrix *m, const char *name) {
  return KM_RUN_MUST_USE(km_save_dense(&AS_STRUCTURED(m)->stored, name, KM_KIND_PACKED));
}
