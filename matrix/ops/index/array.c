#include "matrix/ops/index/array.h"

#include "matrix/core/index_hints.h"
#include "matrix/core/recording.h"

KmStatus km_resize_integers(KmDense *a, int64_t dim, KmResize policy,
                            KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_integer_operand(a));
  KmDense resized = *a;
  resized.dtype = km_get_array_dtype(a);
  KM_TRY(km_resize_dense(&resized, 1, dim, policy, nullptr, get_default_device));
  km_invalidate_index_bounds(&resized);
  *a = resized;
  return KM_OK;
}

KmStatus km_wrap_integers(KmDense *view, const void *data, KmDtype dtype, int64_t dim,
                          int device_id) {
  const size_t size = km_dtype_size(dtype);
  if (size == 0) __builtin_unreachable(); /* callers pass KM_I32 or KM_I64 */
  if (dim < 0 || dim > INT64_MAX / (int64_t)size) {
    return KM_FAIL(KM_ERR_SHAPE, "dim is %" PRId64 "; expected a value in [0, %" PRId64 "]", dim,
                   INT64_MAX / (int64_t)size);
  }
  if (dim > 0 && !data)
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "the address of the values is null; expected %" PRId64 " values", dim);
  if (dim > 0 && (uintptr_t)data % size != 0) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "the address of the values, %p, is misaligned; expected a multiple of %zu", data,
                   size);
  }
  *view = (KmDense){
      dim ? (void *)data : nullptr, 1, dim, dim, dtype, {.device_id = device_id, .role = KM_VIEW}};
  return KM_OK;
}

static void cache_hints_after_upload(const KmDense *dst, const KmDense *src) {
  if (km_get_device_id(src) == KM_HOST && src->dtype == KM_I32 && dst->dtype == KM_I32) {
    km_cache_index_hints(dst, src->data);
  }
}

KmStatus km_copy_integers(const KmDense *dst, const KmDense *src) {
  KM_TRY(km_check_integer_operand(dst));
  KM_TRY(km_check_integer_operand(src));
  KM_TRY(km_check_shape(src, 1, dst->cols));
  if (km_is_empty(dst) || km_views_alias(dst, src)) return KM_OK;
  KM_TRY(km_transfer_dense(dst, src, KM_NO_TRANS));
  cache_hints_after_upload(dst, src);
  return KM_OK;
}

KmStatus km_assign_integers(KmDense *dst, const KmDense *src,
                            KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_integer_operand(dst));
  KM_TRY(km_check_integer_operand(src));
  if (dst->cols == src->cols && !km_is_empty(dst)) return km_copy_integers(dst, src);
  if (km_is_empty(src)) return km_resize_integers(dst, 0, KM_UNDEFINED, get_default_device);
  KmDense result = *dst;
  result.dtype = km_get_array_dtype(dst);
  KM_TRY(km_assign_dense(&result, src, KM_NO_TRANS, get_default_device));
  cache_hints_after_upload(&result, src);
  *dst = result;
  return KM_OK;
}

KM_INLINE KmStatus fill_integers(const KmDense *dst, bool adds, int64_t base, int64_t increment) {
  KM_TRY(km_check_integer_operand(dst));
  KM_TRY(km_check_integer_range(dst, base));
  if (km_is_empty(dst)) return KM_OK;
  km_invalidate_index_bounds(dst);
  return km_submit_integer_fill(dst, adds ? dst : &(KmDense){}, base, increment);
}

KmStatus km_set_integers(const KmDense *dst, int64_t value) {
  return fill_integers(dst, false, value, 0);
}
KmStatus km_add_to_integers(const KmDense *dst, int64_t value) {
  return fill_integers(dst, true, value, 0);
}

KmStatus km_set_integer_sequence(const KmDense *dst, int64_t base) {
  if (dst->cols > 0 && base > km_get_integer_max(dst) - (dst->cols - 1)) {
    return KM_FAIL(KM_ERR_RANGE,
                   "%" PRId64 " values from base = %" PRId64
                   " do not fit in %zu bits; expected base <= %" PRId64,
                   dst->cols, base, 8 * km_dtype_size(km_get_array_dtype(dst)),
                   km_get_integer_max(dst) - (dst->cols - 1));
  }
  return fill_integers(dst, false, base, 1);
}

KmStatus km_find_integer_bounds(const KmDense *a, int64_t *min, int64_t *max) {
  KM_TRY(km_check_integer_operand(a));
  return km_is_empty(a) ? KM_OK : km_submit_integer_bounds(a, min, max);
}

KmStatus km_wrap_external_integers(KmDense *view, const void *data, KmDtype dtype, int64_t dim,
                                   KmFindDeviceFn find_device) {
  KM_TRY(km_wrap_integers(view, data, dtype, dim, KM_HOST));
  int device_id = KM_HOST;
  if (dim > 0) KM_TRY(find_device(data, &device_id));
  view->memory.device_id = device_id;
  return KM_OK;
}

KmStatus km_get_integer_range(KmDense *view, const KmDense *a, int64_t offset, int64_t dim) {
  KM_TRY(km_check_integer_operand(a));
  KM_TRY(km_check_range(a, 0, 1, offset, dim));
  km_report_storage_use(a->memory, KM_STORAGE_REFERENCED);
  *view = km_make_submatrix(a, 0, 1, offset, dim);
  return KM_OK;
}

KmStatus km_assign_integer_values(KmDense *dst, const void *values, KmDtype dtype, int64_t dim,
                                  KmDefaultDeviceFn get_default_device) {
  KmDense host;
  km_report_host_access();
  KM_TRY(km_wrap_integers(&host, values, dtype, dim, KM_HOST));
  return km_assign_integers(dst, &host, get_default_device);
}

KmStatus km_copy_integers_to_values(const KmDense *src, void *values, KmDtype dtype,
                                    int64_t capacity) {
  KM_TRY(km_check_integer_operand(src));
  if (capacity < src->cols) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "capacity is %" PRId64 "; expected at least %" PRId64 ", the length of %s",
                   capacity, src->cols, km_get_name(src));
  }
  KmDense host;
  km_report_host_access();
  KM_TRY(km_wrap_integers(&host, values, dtype, src->cols, KM_HOST));
  return km_copy_integers(&host, src);
}

KmStatus km_get_integer(const KmDense *a, int64_t i, int64_t *value) {
  KmDense element;
  KM_TRY(km_get_integer_range(&element, a, i, 1));
  if (element.dtype == KM_I64) return km_copy_integers_to_values(&element, value, KM_I64, 1);
  int32_t value_i32 = 0;
  KM_TRY(km_copy_integers_to_values(&element, &value_i32, KM_I32, 1));
  *value = value_i32;
  return KM_OK;
}

KmStatus km_put_integer(const KmDense *a, int64_t i, int64_t value) {
  KmDense element;
  KM_TRY(km_get_integer_range(&element, a, i, 1));
  return km_set_integers(&element, value);
}
