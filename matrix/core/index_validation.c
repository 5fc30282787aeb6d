#include "matrix/core/index_validation.h"

#include "base/parallel.h"

KmStatus km_reject_entry(const KmIndexes *list, int64_t i, KmIndexEntry entry) {
  if (list->kind == KM_INDEX_PAIR) {
    return KM_FAIL(KM_ERR_RANGE,
                   "position %" PRId64 " is (%d, %d); expected a position within " KM_SHAPE, i,
                   entry.first, entry.second, KM_SHAPE_OF(list));
  }
  if (list->kind == KM_INDEX_RANGE) {
    return KM_FAIL(KM_ERR_RANGE,
                   "range %" PRId64 " is [%d, %d); expected a range within [0, %" PRId64 ")", i,
                   entry.first, entry.second, list->rows);
  }
  return KM_FAIL(KM_ERR_RANGE, "index %" PRId64 " is %d; expected a value in [-1, %" PRId64 ")", i,
                 entry.first, list->kind == KM_INDEX_IN_ROW ? list->cols : list->rows);
}

#if defined(__x86_64__) && !defined(__clang__)
#define TARGET_AVX2 __attribute__((target("avx2")))
#else
#define TARGET_AVX2
#endif

/* Each integer width has accumulators of its own type, so that its loop fills the SIMD lanes. */
KM_FORMULA void scan_bounds(const KmDense *array, int64_t *min, int64_t *max) {
  const bool is_i64 = array->dtype == KM_I64;
  const int32_t *values_i32 = array->data;
  int32_t min_i32 = INT32_MAX, max_i32 = INT32_MIN;
  for (int64_t i = 0; i < (is_i64 ? 0 : array->cols); i++) {
    min_i32 = values_i32[i] < min_i32 ? values_i32[i] : min_i32;
    max_i32 = values_i32[i] > max_i32 ? values_i32[i] : max_i32;
  }
  const int64_t *values_i64 = array->data;
  int64_t low = is_i64 ? INT64_MAX : min_i32, high = is_i64 ? INT64_MIN : max_i32;
  for (int64_t i = 0; i < (is_i64 ? array->cols : 0); i++) {
    low = km_min(low, values_i64[i]);
    high = km_max(high, values_i64[i]);
  }
  *min = low;
  *max = high;
}

TARGET_AVX2 static void scan_bounds_avx2(const KmDense *array, int64_t *min, int64_t *max) {
  scan_bounds(array, min, max);
}

void km_find_host_bounds(const KmDense *array, int64_t *min, int64_t *max) {
  if (km_isa >= KM_ISA_AVX2) {
    scan_bounds_avx2(array, min, max);
  } else {
    scan_bounds(array, min, max);
  }
}

KmStatus km_check_host_entries(const KmIndexes *list) {
  if (list->stride == 1 && list->count > 16) {
    int64_t min, max;
    km_find_host_bounds(&(KmDense){(void *)list->data, 1, list->count, list->count, KM_I32}, &min,
                        &max);
    if (km_are_bounds_valid(list, (int32_t)min, (int32_t)max)) return KM_OK;
  }
  for (int64_t i = 0; i < list->count; i++) {
    const KmIndexEntry entry = km_get_entry(list, i);
    if (!km_is_entry_valid(list, entry)) return km_reject_entry(list, i, entry);
  }
  return KM_OK;
}
