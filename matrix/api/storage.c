/* The functions of <kmat/storage.h>. */
#include <kmat/storage.h>

#include "matrix/api/dense_operands.h"
#include "matrix/core/operation.h"
#include "matrix/core/views.h"
#include "matrix/ops/storage.h"

/* Whether the resize only allocates an empty, valid owner or empties an allocated one. */
static inline bool is_fast_resize(const KmMatrix *m, int64_t rows, int64_t cols, KmResize policy) {
  return m && policy == KM_UNDEFINED && (uint64_t)(rows | cols) < 1 << 24 &&
         km_dtype_is_in(m->dtype, KM_ALL_DTYPES) && m->memory.role == KM_OWNER &&
         (m->data ? !(rows && cols) && m->memory.block && !km_memory_is_stale(m->memory)
                  : !(m->rows | m->cols) && !m->memory.block && rows && cols);
}

/* Modifies *m directly: converting it to a KmDense and back costs more than the allocation. */
static inline KmStatus resize_fast(KmMatrix *m, int64_t rows, int64_t cols) {
  if (m->data) {
    km_memory_release(m->memory);
    m->memory = (KmMemory){0};
    m->data = nullptr;
  } else {
    int device_id;
    KM_TRY(km_host_get_default_device(&device_id));
    const size_t bytes = (size_t)(rows * cols) * km_dtype_size(m->dtype);
    KM_TRY(km_get_backend(device_id)->allocate(device_id, bytes, &m->memory, &m->data));
  }
  m->rows = rows;
  m->cols = m->stride = cols;
  return KM_OK;
}

KmStatus km_matrix_resize(KmMatrix *m, int64_t rows, int64_t cols, KmResize policy) {
  if (is_fast_resize(m, rows, cols, policy)) return KM_RUN(resize_fast(m, rows, cols));
  RETURN_AFTER_UPDATE(
      m, km_resize_dense(&updated, rows, cols, policy, nullptr, km_host_get_default_device));
}

KmStatus km_matrix_resize_strided(KmMatrix *m, int64_t rows, int64_t cols, KmResize policy,
                                  KmStride stride) {
  RETURN_AFTER_UPDATE(
      m, km_resize_dense(&updated, rows, cols, policy, &stride, km_host_get_default_device));
}

KmStatus km_vector_resize(KmVector *v, int64_t dim, KmResize policy) {
  RETURN_AFTER_UPDATE(
      v, km_resize_dense(&updated, 1, dim, policy, nullptr, km_host_get_default_device));
}

void km_matrix_free(KmMatrix *x) {
  if (!x) return;
  KmDense d = KM_DENSE_OF_MATRIX(x, "x");
  km_free_dense(&d);
  *x = to_matrix(&d);
}

void km_vector_free(KmVector *x) {
  if (!x) return;
  KmDense d = KM_DENSE_OF_VECTOR(x, "x");
  km_free_dense(&d);
  *x = to_vector(&d);
}

KmStatus km_matrix_swap(KmMatrix *a, KmMatrix *b) {
  RETURN_AFTER_SWAP(a, b, AS_DENSE(a), AS_DENSE(b));
}

KmStatus km_vector_swap(KmVector *a, KmVector *b) {
  RETURN_AFTER_SWAP(a, b, AS_DENSE(a), AS_DENSE(b));
}

KmStatus km_matrix_assign(KmMatrix *dst, const KmMatrix *src, KmTrans trans) {
  RETURN_AFTER_UPDATE(dst,
                      km_assign_dense(&updated, AS_DENSE(src), trans, km_host_get_default_device));
}

KmStatus km_vector_assign(KmVector *dst, const KmVector *src) {
  RETURN_AFTER_UPDATE(
      dst, km_assign_dense(&updated, AS_DENSE(src), KM_NO_TRANS, km_host_get_default_device));
}

KmStatus km_matrix_transpose(KmMatrix *m) { RETURN_AFTER_UPDATE(m, km_transpose_dense(&updated)); }

KmStatus km_matrix_remove_row(KmMatrix *m, int64_t r) {
  RETURN_AFTER_UPDATE(m, km_remove_dense_row(&updated, r));
}

KmStatus km_vector_remove_element(KmVector *v, int64_t i) {
  RETURN_AFTER_UPDATE(v, km_remove_dense_element(&updated, i));
}

KmMatrix km_matrix_wrap(void *data, KmDtype dtype, int64_t rows, int64_t cols, int64_t stride) {
  RETURN_VIEW(to_matrix,
              km_wrap_dense(&view, data, dtype, rows, cols, stride, km_host_find_device));
}

KmVector km_vector_wrap(void *data, KmDtype dtype, int64_t dim) {
  RETURN_VIEW(to_vector, km_wrap_dense(&view, data, dtype, 1, dim, dim, km_host_find_device));
}

KmMatrix km_matrix_range(const KmMatrix *m, int64_t row_offset, int64_t rows, int64_t col_offset,
                         int64_t cols) {
  RETURN_VIEW(to_matrix, km_get_range_view(&view, AS_DENSE(m), row_offset, rows, col_offset, cols));
}

KmMatrix km_matrix_row_range(const KmMatrix *m, int64_t offset, int64_t rows) {
  RETURN_VIEW(to_matrix, km_get_range_view(&view, AS_DENSE(m), offset, rows, 0, AS_DENSE(m)->cols));
}

KmMatrix km_matrix_col_range(const KmMatrix *m, int64_t offset, int64_t cols) {
  RETURN_VIEW(to_matrix, km_get_range_view(&view, AS_DENSE(m), 0, AS_DENSE(m)->rows, offset, cols));
}

KmMatrix km_matrix_row_step(const KmMatrix *m, int64_t offset, int64_t rows, int64_t step) {
  RETURN_VIEW(to_matrix, km_get_row_step_view(&view, AS_DENSE(m), offset, rows, step));
}

KmVector km_matrix_row(const KmMatrix *m, int64_t r) {
  RETURN_VIEW(to_vector, km_get_range_view(&view, AS_DENSE(m), r, 1, 0, AS_DENSE(m)->cols));
}

KmVector km_vector_range(const KmVector *v, int64_t offset, int64_t dim) {
  RETURN_VIEW(to_vector, km_get_range_view(&view, AS_DENSE(v), 0, 1, offset, dim));
}

KmMatrix km_matrix_reshape(const KmMatrix *m, int64_t rows, int64_t cols) {
  RETURN_VIEW(to_matrix, km_get_reshaped_view(&view, AS_DENSE(m), rows, cols));
}

KmVector km_matrix_as_vector(const KmMatrix *m) {
  RETURN_VIEW(to_vector, km_get_flat_view(&view, AS_DENSE(m)));
}

KmMatrix km_vector_as_matrix(const KmVector *v, int64_t rows, int64_t cols) {
  RETURN_VIEW(to_matrix, km_get_reshaped_view(&view, AS_DENSE(v), rows, cols));
}

double km_matrix_get(const KmMatrix *m, int64_t r, int64_t c) {
  RETURN_SCALAR(km_get_dense_element(AS_DENSE(m), r, c, values), NAN);
}

KmStatus km_matrix_put(KmMatrix *m, int64_t r, int64_t c, double value) {
  return KM_RUN(km_put_dense_element(AS_DENSE(m), r, c, value));
}

double km_vector_get(const KmVector *v, int64_t i) {
  RETURN_SCALAR(km_get_dense_element(AS_DENSE(v), 0, i, values), NAN);
}

KmStatus km_vector_put(KmVector *v, int64_t i, double value) {
  return KM_RUN(km_put_dense_element(AS_DENSE(v), 0, i, value));
}

int64_t km_matrix_size_in_bytes(const KmMatrix *x) {
  return KM_RUN_VALUE(km_check_float_operand(AS_DENSE(x)), km_get_span_bytes(AS_DENSE(x)), -1);
}

int64_t km_vector_size_in_bytes(const KmVector *x) {
  return KM_RUN_VALUE(km_check_float_operand(AS_DENSE(x)), km_get_span_bytes(AS_DENSE(x)), -1);
}
