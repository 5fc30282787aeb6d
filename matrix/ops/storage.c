#include "matrix/ops/storage.h"

#include "matrix/core/operation.h"
#include "matrix/ops/map/map.h"

constexpr int ROW_ALIGNMENT = 64;

static inline int64_t compute_stride(int64_t cols, KmDtype dtype, KmStride kind) {
  return kind == KM_STRIDE_PADDED ? km_round_up(cols, ROW_ALIGNMENT / km_dtype_size(dtype)) : cols;
}

/* Allocates the storage of d, whose shape, stride and dtype are set. */
static inline KmStatus allocate_storage(KmDense *d, int device_id) {
  const size_t bytes = (size_t)(d->rows * d->stride) * km_dtype_size(d->dtype);
  return km_get_backend(device_id)->allocate(device_id, bytes, &d->memory, &d->data);
}

static KmStatus check_owner(const KmDense *d, const char *action) {
  KM_TRY(km_check_any_operand(d));
  if (d->memory.role == KM_OWNER) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, KM_OPERAND " is a view, which cannot be %s; expected an owner",
                 KM_OPERAND_OF(d), action);
}

static KmStatus fill_zero(KmDense d) {
  km_invalidate_index_bounds(&d);
  if (!km_dtype_is_in(d.dtype, KM_REAL_DTYPES)) d = km_make_real_view(&d);
  return km_fill_dense(&d, 0);
}

/* A new owner with the dtype and device of `old`, or on the default device if `old` is empty. */
static inline KmStatus allocate_replacement(KmDense *d, const KmDense *old, int64_t rows,
                                            int64_t cols, KmStride kind,
                                            KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_size(rows, cols, old->dtype));
  *d = (KmDense){nullptr, rows, cols, compute_stride(cols, old->dtype, kind), old->dtype};
  if (km_is_empty(d)) return KM_OK;
  int device_id = km_get_device_id(old);
  if (!old->data) KM_TRY(get_default_device(&device_id));
  return allocate_storage(d, device_id);
}

/* If `status` is KM_OK, `replacement` replaces *d; otherwise it is freed. Returns `status`. */
static inline KmStatus replace_storage(KmDense *d, KmDense *replacement, KmStatus status) {
  km_memory_release(status == KM_OK ? d->memory : replacement->memory);
  if (status == KM_OK) *d = *replacement;
  return status;
}

static KmStatus copy_rows(const KmDense *dst, int64_t dst_row, const KmDense *src, int64_t src_row,
                          int64_t rows, int64_t cols) {
  const KmDense dst_view = km_make_submatrix(dst, dst_row, rows, 0, cols);
  const KmDense src_view = km_make_submatrix(src, src_row, rows, 0, cols);
  return km_transfer_dense(&dst_view, &src_view, KM_NO_TRANS);
}

static KmStatus copy_top_left(const KmDense *replacement, const KmDense *old) {
  const int64_t rows = km_min(replacement->rows, old->rows),
                cols = km_min(replacement->cols, old->cols);
  KM_TRY(copy_rows(replacement, 0, old, 0, rows, cols));
  KM_TRY(fill_zero(km_make_submatrix(replacement, 0, rows, cols, replacement->cols - cols)));
  return fill_zero(
      km_make_submatrix(replacement, rows, replacement->rows - rows, 0, replacement->cols));
}

static inline KmStatus check_policy(KmResize policy) {
  if ((unsigned)policy <= KM_COPY_DATA) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "policy is %d; expected a KmResize", (int)policy);
}

static inline KmStatus initialize_and_replace(KmDense *d, KmDense *replacement, KmResize policy) {
  if (policy == KM_UNDEFINED) return replace_storage(d, replacement, KM_OK);
  if (policy == KM_SET_ZERO) return replace_storage(d, replacement, fill_zero(*replacement));
  /* Repeating the call would keep all elements, but a graph would repeat the copy and the fill. */
  km_invalidate_owner(replacement->memory.block);
  km_report_storage_use(d->memory, KM_STORAGE_REFERENCED);
  return replace_storage(d, replacement, copy_top_left(replacement, d));
}

KmStatus km_resize_dense(KmDense *d, int64_t rows, int64_t cols, KmResize policy,
                         const KmStride *stride, KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_any_operand(d));
  KM_TRY(check_policy(policy));
  const KmStride kind = stride ? *stride : KM_STRIDE_PACKED;
  if ((unsigned)kind > KM_STRIDE_PADDED) {
    return KM_FAIL(KM_ERR_ARGUMENT, "stride is %d; expected a KmStride", (int)kind);
  }
  if (d->rows == rows && d->cols == cols &&
      (!stride || d->stride == compute_stride(cols, d->dtype, kind))) {
    km_report_storage_use(d->memory, KM_STORAGE_REFERENCED);
    return policy == KM_SET_ZERO ? fill_zero(*d) : KM_OK;
  }
  if (d->memory.role != KM_OWNER) return check_owner(d, "resized");
  KmDense replacement;
  KM_TRY(allocate_replacement(&replacement, d, rows, cols, kind, get_default_device));
  return initialize_and_replace(d, &replacement, policy);
}

KmStatus km_resize_dense_with_allocator(KmDense *d, int64_t rows, int64_t cols, KmResize policy,
                                        KmAllocateFn allocate_host) {
  KM_TRY(check_owner(d, "resized"));
  KM_TRY(check_policy(policy));
  KM_TRY(km_check_size(rows, cols, d->dtype));
  KmDense replacement = {nullptr, rows, cols, cols, d->dtype};
  if (!km_is_empty(&replacement))
    KM_TRY(allocate_host(KM_HOST, km_get_span_bytes(&replacement), &replacement.memory,
                         &replacement.data));
  return initialize_and_replace(d, &replacement, policy);
}

KmStatus km_resize_index_output(KmDense *d, int64_t dim, int device_id) {
  KM_TRY(km_check_operand(
      d, km_is_empty(d) && !km_is_integer(d->dtype) ? KM_ALL_DTYPES : KM_DTYPE_BIT(KM_I32)));
  km_invalidate_index_bounds(d);
  if (d->cols == dim && (km_get_device_id(d) == device_id || dim == 0)) return KM_OK;
  KM_TRY(check_owner(d, "resized or moved to another device"));
  KmDense replacement;
  KM_TRY(km_allocate_dense(&replacement, 1, dim, KM_I32, device_id));
  return replace_storage(d, &replacement, KM_OK);
}

KmStatus km_assign_dense(KmDense *dst, const KmDense *src, KmTrans trans,
                         KmDefaultDeviceFn get_default_device) {
  const int64_t rows = km_get_op_rows(src, trans), cols = km_get_op_cols(src, trans);
  const bool has_shape = dst->rows == rows && dst->cols == cols;
  KM_TRY(km_check_any_operand(dst));
  KM_TRY(km_check_any_operand(src));
  KM_TRY(km_check_any_trans(trans));
  if (km_is_empty(src)) km_accept_empty(src);
  if (has_shape) return km_transfer_dense(dst, src, trans);
  if (dst->memory.role != KM_OWNER) return check_owner(dst, "resized");
  KmDense replacement;
  KM_TRY(allocate_replacement(&replacement, dst, rows, cols, KM_STRIDE_PACKED, get_default_device));
  return replace_storage(dst, &replacement, km_transfer_dense(&replacement, src, trans));
}

KmStatus km_prepare_swap(const KmDense *a, const KmDense *b) {
  KM_TRY(check_owner(a, "swapped"));
  KM_TRY(check_owner(b, "swapped"));
  km_report_storage_use(a->memory, KM_STORAGE_REFERENCED);
  km_report_storage_use(b->memory, KM_STORAGE_REFERENCED);
  km_swap_owners(a->memory.block, b->memory.block);
  return KM_OK;
}

KmStatus km_swap_across_devices(KmDense *a, KmDefaultDeviceFn get_a_device, KmDense *b,
                                KmDefaultDeviceFn get_b_device) {
  KM_TRY(km_prepare_swap(a, b));
  int a_device_id = km_get_device_id(a), b_device_id = km_get_device_id(b);
  if (!a->data) KM_TRY(get_a_device(&a_device_id));
  if (!b->data) KM_TRY(get_b_device(&b_device_id));
  KmDense new_a = *b, new_b = *a;
  if (a_device_id != b_device_id) {
    KM_TRY(km_allocate_dense(&new_a, b->rows, b->cols, b->dtype, a_device_id));
    KmStatus status = km_allocate_dense(&new_b, a->rows, a->cols, a->dtype, b_device_id);
    if (status == KM_OK) status = km_transfer_dense(&new_a, b, KM_NO_TRANS);
    if (status == KM_OK) status = km_transfer_dense(&new_b, a, KM_NO_TRANS);
    replace_storage(a, &new_a, status);
    return replace_storage(b, &new_b, status);
  }
  *a = new_a;
  *b = new_b;
  return KM_OK;
}

KmStatus km_transpose_dense(KmDense *m) {
  const KmDense old = *m;
  return km_assign_dense(m, &old, KM_TRANS, km_host_get_default_device);
}

/* dst = src without its row r. */
static KmStatus copy_without_row(const KmDense *dst, const KmDense *src, int64_t r) {
  KM_TRY(copy_rows(dst, 0, src, 0, r, src->cols));
  return copy_rows(dst, r, src, r + 1, dst->rows - r, src->cols);
}

KmStatus km_remove_dense_row(KmDense *m, int64_t r) {
  KM_TRY(check_owner(m, "resized"));
  KM_TRY(km_check_range(m, r, 1, 0, m->cols));
  km_report_storage_use(m->memory, KM_STORAGE_REFERENCED);
  KmDense replacement;
  KM_TRY(km_allocate_dense(&replacement, m->rows - 1, m->cols, m->dtype, km_get_device_id(m)));
  return replace_storage(m, &replacement, copy_without_row(&replacement, m, r));
}

KmStatus km_remove_dense_element(KmDense *v, int64_t i) {
  KM_TRY(check_owner(v, "resized"));
  KM_TRY(km_check_range(v, 0, 1, i, 1));
  km_report_storage_use(v->memory, KM_STORAGE_REFERENCED);
  KmDense replacement;
  KM_TRY(km_allocate_dense(&replacement, 1, v->cols - 1, v->dtype, km_get_device_id(v)));
  const KmDense dst_view = km_make_column_view(&replacement), src_view = km_make_column_view(v);
  return replace_storage(v, &replacement, copy_without_row(&dst_view, &src_view, i));
}
