/* The functions of <kmat/transfer.h>. */
#include <kmat/transfer.h>

#include "cudamatrix/api/mixed_operands.h"
#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/gpu.h"
#include "matrix/ops/storage.h"

KmStatus km_cu_matrix_copy_from_host(KmCuMatrix *dst, const KmMatrix *src, KmTrans trans) {
  return KM_RUN(km_transfer_dense(MATRIX_AS_DENSE(dst), MATRIX_AS_DENSE(src), trans));
}

KmStatus km_cu_matrix_copy_to_host(const KmCuMatrix *src, KmMatrix *dst, KmTrans trans) {
  return KM_RUN(km_transfer_dense(MATRIX_AS_DENSE(dst), MATRIX_AS_DENSE(src), trans));
}

KmStatus km_cu_vector_copy_from_host(KmCuVector *dst, const KmVector *src) {
  return KM_RUN(km_transfer_dense(VECTOR_AS_DENSE(dst), VECTOR_AS_DENSE(src), KM_NO_TRANS));
}

KmStatus km_cu_vector_copy_to_host(const KmCuVector *src, KmVector *dst) {
  return KM_RUN(km_transfer_dense(VECTOR_AS_DENSE(dst), VECTOR_AS_DENSE(src), KM_NO_TRANS));
}

static KmStatus copy_asynchronously(const KmDense *dst, const KmDense *src, bool is_upload) {
  KM_TRY(km_check_any_operand(dst));
  KM_TRY(km_check_any_operand(src));
  const KmDense *host = is_upload ? src : dst, *device = is_upload ? dst : src;
  if (km_is_empty(dst) || km_get_device_id(device) == KM_HOST || !km_is_pinned(host->memory) ||
      dst->dtype != src->dtype) {
    return km_transfer_dense(dst, src, KM_NO_TRANS);
  }
  KM_TRY(km_check_shape(src, dst->rows, dst->cols));
  km_invalidate_index_bounds(dst);
  return km_submit_transfer(dst, src, true);
}

KmStatus km_cu_matrix_copy_from_host_async(KmCuMatrix *dst, const KmMatrix *src) {
  return KM_RUN(copy_asynchronously(MATRIX_AS_DENSE(dst), MATRIX_AS_DENSE(src), true));
}

KmStatus km_cu_matrix_copy_to_host_async(const KmCuMatrix *src, KmMatrix *dst) {
  return KM_RUN(copy_asynchronously(MATRIX_AS_DENSE(dst), MATRIX_AS_DENSE(src), false));
}

KmStatus km_cu_vector_copy_from_host_async(KmCuVector *dst, const KmVector *src) {
  return KM_RUN(copy_asynchronously(VECTOR_AS_DENSE(dst), VECTOR_AS_DENSE(src), true));
}

KmStatus km_cu_vector_copy_to_host_async(const KmCuVector *src, KmVector *dst) {
  return KM_RUN(copy_asynchronously(VECTOR_AS_DENSE(dst), VECTOR_AS_DENSE(src), false));
}

#define RETURN_AFTER_ASSIGN(KIND, trans, get_default_device)                            \
  KmDense d = *KIND##_AS_DENSE(dst);                                                    \
  KM_TRY(KM_RUN(km_assign_dense(&d, KIND##_AS_DENSE(src), trans, get_default_device))); \
  STORE_##KIND(dst, d);                                                                 \
  return KM_OK

KmStatus km_cu_matrix_assign_from_host(KmCuMatrix *dst, const KmMatrix *src, KmTrans trans) {
  RETURN_AFTER_ASSIGN(MATRIX, trans, km_cu_get_default_device);
}

KmStatus km_cu_matrix_assign_to_host(const KmCuMatrix *src, KmMatrix *dst, KmTrans trans) {
  RETURN_AFTER_ASSIGN(MATRIX, trans, km_host_get_default_device);
}

KmStatus km_cu_vector_assign_from_host(KmCuVector *dst, const KmVector *src) {
  RETURN_AFTER_ASSIGN(VECTOR, KM_NO_TRANS, km_cu_get_default_device);
}

KmStatus km_cu_vector_assign_to_host(const KmCuVector *src, KmVector *dst) {
  RETURN_AFTER_ASSIGN(VECTOR, KM_NO_TRANS, km_host_get_default_device);
}

#define RETURN_AFTER_EXCHANGE(KIND)                                                           \
  KmDense a = *KIND##_AS_DENSE(cu), b = *KIND##_AS_DENSE(host);                               \
  KM_TRY(KM_RUN(                                                                              \
      km_swap_across_devices(&a, km_cu_get_default_device, &b, km_host_get_default_device))); \
  STORE_##KIND(cu, a);                                                                        \
  STORE_##KIND(host, b);                                                                      \
  return KM_OK

KmStatus km_cu_matrix_swap_host(KmCuMatrix *cu, KmMatrix *host) { RETURN_AFTER_EXCHANGE(MATRIX); }

KmStatus km_cu_vector_swap_host(KmCuVector *cu, KmVector *host) { RETURN_AFTER_EXCHANGE(VECTOR); }

static KmStatus resize_pinned(KmDense *m, int64_t rows, int64_t cols, KmResize policy) {
  KM_TRY(km_check_any_operand(m));
  int device_id;
  KM_TRY(km_cu_get_default_device(&device_id));
  if (device_id == KM_HOST || (m->rows == rows && m->cols == cols && km_is_pinned(m->memory))) {
    return km_resize_dense(m, rows, cols, policy, nullptr, km_host_get_default_device);
  }
  return km_resize_dense_with_allocator(m, rows, cols, policy, km_pinned_allocate);
}

KmStatus km_matrix_resize_pinned(KmMatrix *m, int64_t rows, int64_t cols, KmResize policy) {
  KmDense d = *MATRIX_AS_DENSE(m);
  KM_TRY(KM_RUN(resize_pinned(&d, rows, cols, policy)));
  STORE_MATRIX(m, d);
  return KM_OK;
}

KmStatus km_vector_resize_pinned(KmVector *v, int64_t dim, KmResize policy) {
  KmDense d = *VECTOR_AS_DENSE(v);
  KM_TRY(KM_RUN(resize_pinned(&d, 1, dim, policy)));
  STORE_VECTOR(v, d);
  return KM_OK;
}

int km_cu_matrix_device(const KmCuMatrix *m) {
  return KM_RUN_VALUE(km_check_any_operand(KM_REF(KM_DENSE_OF_MATRIX(m, "m"))),
                      m->data ? m->memory.device_id - 1 : -1, -1);
}

int km_cu_vector_device(const KmCuVector *v) {
  return KM_RUN_VALUE(km_check_any_operand(KM_REF(KM_DENSE_OF_VECTOR(v, "v"))),
                      v->data ? v->memory.device_id - 1 : -1, -1);
}
