/* The functions of <kmat/array.h>. */
#include <kmat/array.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/index/array.h"

/* Returns the `view` that `call` sets, or an invalid array on failure. */
#define RETURN_ARRAY_VIEW(call) \
  KmDense view = {0};           \
  return KM_RUN_VALUE(call, to_array(&view), invalid_array)

static const KmArray invalid_array = {.dim = -1, .dtype = KM_I32, .memory.role = KM_INVALID};

KmStatus km_array_resize(KmArray *a, int64_t dim, KmResize policy) {
  RETURN_AFTER_UPDATE(a, km_resize_integers(&updated, dim, policy, km_host_get_default_device));
}

void km_array_free(KmArray *a) {
  if (!a || a->memory.role != KM_OWNER) return;
  km_memory_release(a->memory);
  *a = (KmArray){.dtype = a->dtype};
}

KmStatus km_array_swap(KmArray *a, KmArray *b) {
  RETURN_AFTER_SWAP(a, b, AS_DENSE(a), AS_DENSE(b));
}

KmArray km_array_wrap(int32_t *data, int64_t dim) {
  RETURN_ARRAY_VIEW(km_wrap_external_integers(&view, data, KM_I32, dim, km_host_find_device));
}

KmArray km_array_wrap_i64(int64_t *data, int64_t dim) {
  RETURN_ARRAY_VIEW(km_wrap_external_integers(&view, data, KM_I64, dim, km_host_find_device));
}

KmArray km_array_range(const KmArray *a, int64_t offset, int64_t dim) {
  RETURN_ARRAY_VIEW(km_get_integer_range(&view, AS_DENSE(a), offset, dim));
}

KmStatus km_array_copy_from_array(KmArray *dst, const KmArray *src) {
  return KM_RUN(km_copy_integers(AS_DENSE(dst), AS_DENSE(src)));
}

KmStatus km_array_assign(KmArray *dst, const KmArray *src) {
  RETURN_AFTER_UPDATE(dst, km_assign_integers(&updated, AS_DENSE(src), km_host_get_default_device));
}

KmStatus km_array_assign_values(KmArray *dst, const int32_t *values, int64_t dim) {
  RETURN_AFTER_UPDATE(
      dst, km_assign_integer_values(&updated, values, KM_I32, dim, km_host_get_default_device));
}

KmStatus km_array_assign_values_i64(KmArray *dst, const int64_t *values, int64_t dim) {
  RETURN_AFTER_UPDATE(
      dst, km_assign_integer_values(&updated, values, KM_I64, dim, km_host_get_default_device));
}

KmStatus km_array_copy_to_values(const KmArray *src, int32_t *values, int64_t capacity) {
  return KM_RUN(km_copy_integers_to_values(AS_DENSE(src), values, KM_I32, capacity));
}

KmStatus km_array_copy_to_values_i64(const KmArray *src, int64_t *values, int64_t capacity) {
  return KM_RUN(km_copy_integers_to_values(AS_DENSE(src), values, KM_I64, capacity));
}

KmStatus km_array_set_zero(KmArray *dst) { return KM_RUN(km_set_integers(AS_DENSE(dst), 0)); }

KmStatus km_array_set(KmArray *dst, int64_t value) {
  return KM_RUN(km_set_integers(AS_DENSE(dst), value));
}

KmStatus km_array_sequence(KmArray *dst, int64_t base) {
  return KM_RUN(km_set_integer_sequence(AS_DENSE(dst), base));
}

KmStatus km_array_add(KmArray *dst, int64_t value) {
  return KM_RUN(km_add_to_integers(AS_DENSE(dst), value));
}

int64_t km_array_min(const KmArray *a) {
  int64_t min = km_get_integer_max(AS_DENSE(a)), max;
  KM_RUN(km_find_integer_bounds(AS_DENSE(a), &min, &max));
  return min;
}

int64_t km_array_max(const KmArray *a) {
  int64_t min, max = km_get_integer_min(AS_DENSE(a));
  KM_RUN(km_find_integer_bounds(AS_DENSE(a), &min, &max));
  return max;
}

int64_t km_array_get(const KmArray *a, int64_t i) {
  int64_t value = 0;
  return KM_RUN_VALUE(km_get_integer(AS_DENSE(a), i, &value), value,
                      km_get_integer_min(AS_DENSE(a)));
}

KmStatus km_array_put(KmArray *a, int64_t i, int64_t value) {
  return KM_RUN(km_put_integer(AS_DENSE(a), i, value));
}
