/* Operations on i32 and i64 arrays. An empty array may have any dtype, and is treated as KM_I32
 * unless it is KM_I64. */
#ifndef KM_MATRIX_OPS_INTEGERS_H
#define KM_MATRIX_OPS_INTEGERS_H

#include "matrix/core/allocation.h"
#include "matrix/core/operation.h"
#include "matrix/ops/storage.h"

static inline KmDtype km_get_array_dtype(const KmDense *a) {
  return a->dtype == KM_I64 ? KM_I64 : KM_I32;
}
static inline int64_t km_get_integer_max(const KmDense *a) {
  return a->dtype == KM_I64 ? INT64_MAX : INT32_MAX;
}
static inline int64_t km_get_integer_min(const KmDense *a) { return -km_get_integer_max(a) - 1; }

/* Submits a KmIntegerFillArgs operation. `src` is empty if there is none. */
static inline KmStatus km_submit_integer_fill(const KmDense *dst, const KmDense *src, int64_t base,
                                              int64_t increment) {
  const KmIntegerFillArgs args = {*dst, *src, base, increment};
  return KM_SUBMIT(integer_fill, km_get_device_id(dst), &args,
                   {dst, km_views_alias(dst, src) ? KM_UPDATES : KM_WRITES_ALL}, {src, KM_READS});
}

static inline KmStatus km_submit_integer_bounds(const KmDense *array, int64_t *min, int64_t *max) {
  const KmIntegerBoundsArgs args = {array, min, max};
  return KM_SUBMIT(integer_bounds, km_get_device_id(array), &args, {array, KM_READS});
}

/* Fails unless the dtype of dst can represent `value`. */
static inline KmStatus km_check_integer_range(const KmDense *dst, int64_t value) {
  if (value >= km_get_integer_min(dst) && value <= km_get_integer_max(dst)) return KM_OK;
  return KM_FAIL(KM_ERR_RANGE,
                 "the value %" PRId64 " does not fit in 32 bits, the element size of %s", value,
                 km_get_name(dst));
}

/* km_transfer_dense for validated, non-empty arrays of different widths. */
static inline KmStatus km_convert_integers(const KmDense *dst, const KmDense *src) {
  if (src->dtype == KM_I64) {
    int64_t min, max;
    KM_TRY(km_submit_integer_bounds(src, &min, &max));
    KM_TRY(km_check_integer_range(dst, min));
    KM_TRY(km_check_integer_range(dst, max));
  }
  if (km_get_device_id(dst) == km_get_device_id(src)) {
    KM_TRY(km_check_disjoint(dst, src));
    return km_submit_integer_fill(dst, src, 0, 0);
  }
  /* The transfer between devices uses the narrower type. */
  KmDense staging;
  KM_TRY(km_allocate_dense(&staging, src->rows, src->cols, KM_I32,
                           km_get_device_id(src->dtype == KM_I64 ? src : dst)));
  KmStatus status = src->dtype == KM_I64 ? km_submit_integer_fill(&staging, src, 0, 0)
                                         : km_transfer_dense(&staging, src, KM_NO_TRANS);
  if (status == KM_OK) status = km_transfer_dense(dst, &staging, KM_NO_TRANS);
  km_free_dense(&staging);
  return status;
}

#endif
