#include "matrix/ops/nn/attention/segments.h"

#include <stdlib.h>

#include "matrix/ops/index/array.h"

static KmStatus check_count(int64_t count) {
  if (count >= 0 && count <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "count is %" PRId64 "; expected a value in [0, 2^31)", count);
}

static KmStatus check_values(const char *name, const int32_t *values, int64_t count) {
  KM_TRY(check_count(count));
  if (count > 0 && !values) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s is a null pointer; expected %" PRId64 " values", name,
                   count);
  }
  for (int64_t i = 0; i < count; i++) {
    if (values[i] >= 0) continue;
    return KM_FAIL(KM_ERR_RANGE, "%s[%" PRId64 "] is %d; expected a value >= 0", name, i,
                   values[i]);
  }
  return KM_OK;
}

static KmStatus check_row_count(int64_t row_count) {
  if (row_count <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE, "the utterances span %" PRId64 " rows; expected fewer than 2^31",
                 row_count);
}

static KmStatus upload_values(const KmDense *array, const int32_t *values) {
  KmDense host;
  KM_TRY(km_wrap_integers(&host, values, KM_I32, array->cols, KM_HOST));
  return km_copy_integers(array, &host);
}

/* Gives `view` the bounds and layout of `result`, and these values. Graphs depend on the bounds, so
 * the arrays are reused only if the bounds are unchanged. */
static KmStatus store_segments(KmSegmentsView *view, KmSegmentsView result, const int32_t *starts,
                               const int32_t *lengths, KmDefaultDeviceFn get_default_device) {
  if (view->count == result.count && view->max_length == result.max_length &&
      view->row_count == result.row_count && view->layout == result.layout) {
    KM_TRY(upload_values(&view->starts, starts));
    return upload_values(&view->lengths, lengths);
  }
  int device_id = km_get_device_id(&view->lengths);
  if (!view->lengths.data && result.count > 0) KM_TRY(get_default_device(&device_id));
  KmStatus status = km_allocate_dense(&result.starts, 1, result.count, KM_I32, device_id);
  if (status == KM_OK)
    status = km_allocate_dense(&result.lengths, 1, result.count, KM_I32, device_id);
  if (status == KM_OK) status = upload_values(&result.starts, starts);
  if (status == KM_OK) status = upload_values(&result.lengths, lengths);
  KmSegmentsView *unused = status == KM_OK ? view : &result;
  km_free_dense(&unused->starts);
  km_free_dense(&unused->lengths);
  if (status == KM_OK) *view = result;
  return status;
}

/* store_segments for a stacked or reserved layout, which determines the starts. Null `lengths` are
 * zeros. */
static KmStatus store_lengths(KmSegmentsView *view, KmSegmentsView result, const int32_t *lengths,
                              KmDefaultDeviceFn get_default_device) {
  KmDense values;
  KM_TRY(km_allocate_dense(&values, 2, result.count, KM_I32, KM_HOST));
  int32_t *starts = values.data, *copied_lengths = starts ? starts + result.count : nullptr;
  for (int64_t i = 0, start = 0; starts && i < result.count; i++) {
    starts[i] = (int32_t)start;
    copied_lengths[i] = lengths ? lengths[i] : 0;
    start += result.layout == KM_SEGMENTS_RESERVED ? result.max_length : copied_lengths[i];
  }
  const KmStatus status = store_segments(view, result, starts, copied_lengths, get_default_device);
  km_free_dense(&values);
  return status;
}

static KmSegmentsView measure_stacked_lengths(const int32_t *lengths, int64_t count) {
  KmSegmentsView bounds = {.count = count, .layout = KM_SEGMENTS_STACKED};
  for (int64_t i = 0; i < count; i++) {
    bounds.max_length = km_max(bounds.max_length, lengths[i]);
    bounds.row_count += lengths[i];
  }
  return bounds;
}

KmStatus km_assign_stacked_segments(KmSegmentsView *view, const int32_t *lengths, int64_t count,
                                    KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_segments_operand(view));
  KM_TRY(check_values("lengths", lengths, count));
  const KmSegmentsView result = measure_stacked_lengths(lengths, count);
  KM_TRY(check_row_count(result.row_count));
  return store_lengths(view, result, lengths, get_default_device);
}

static int compare_starts(const void *a, const void *b) {
  const KmSegment *first = a, *second = b;
  return (first->start > second->start) - (first->start < second->start);
}

static KmStatus find_layout(const int32_t *starts, const int32_t *lengths, int64_t count,
                            KmSegmentsLayout *layout) {
  KmDense storage;
  KM_TRY(km_allocate_dense(&storage, count, 2, KM_I64, KM_HOST));
  KmSegment *ranges = storage.data;
  int64_t range_count = 0;
  for (int64_t i = 0; i < count; i++) {
    if (lengths[i] > 0) ranges[range_count++] = (KmSegment){starts[i], lengths[i]};
  }
  if (range_count > 1) qsort(ranges, range_count, sizeof *ranges, compare_starts);
  *layout = KM_SEGMENTS_DISJOINT;
  for (int64_t i = 1; i < range_count; i++) {
    if (ranges[i].start < ranges[i - 1].start + ranges[i - 1].length)
      *layout = KM_SEGMENTS_OVERLAPPING;
  }
  km_free_dense(&storage);
  return KM_OK;
}

KmStatus km_assign_segment_ranges(KmSegmentsView *view, const int32_t *starts,
                                  const int32_t *lengths, int64_t count,
                                  KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_segments_operand(view));
  KM_TRY(check_values("starts", starts, count));
  KM_TRY(check_values("lengths", lengths, count));
  KmSegmentsView result = {.count = count};
  for (int64_t i = 0; i < count; i++) {
    result.max_length = km_max(result.max_length, lengths[i]);
    result.row_count = km_max(result.row_count, (int64_t)starts[i] + lengths[i]);
  }
  KM_TRY(check_row_count(result.row_count));
  KM_TRY(find_layout(starts, lengths, count, &result.layout));
  return store_segments(view, result, starts, lengths, get_default_device);
}

KmStatus km_reserve_segments(KmSegmentsView *view, int64_t count, int64_t max_length,
                             KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_segments_operand(view));
  KM_TRY(check_count(count));
  if (max_length < 0 || max_length > INT32_MAX) {
    return KM_FAIL(KM_ERR_SHAPE, "max_length is %" PRId64 "; expected a value in [0, 2^31)",
                   max_length);
  }
  KM_TRY(check_row_count(count * max_length));
  const KmSegmentsView result = {.count = count,
                                 .max_length = count ? max_length : 0,
                                 .row_count = count * max_length,
                                 .layout = KM_SEGMENTS_RESERVED};
  return store_lengths(view, result, nullptr, get_default_device);
}

KmStatus km_set_segment_lengths(KmSegmentsView *view, const int32_t *lengths, int64_t count) {
  KM_TRY(km_check_segments_operand(view));
  if (view->layout >= KM_SEGMENTS_DISJOINT) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "segments has explicit ranges; expected stacked utterances or a cache");
  }
  if (count != view->count) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "count is %" PRId64 "; expected %" PRId64 ", the number of utterances", count,
                   view->count);
  }
  KM_TRY(check_values("lengths", lengths, count));
  const KmSegmentsView bounds = measure_stacked_lengths(lengths, count);
  if (bounds.max_length > view->max_length || bounds.row_count > view->row_count) {
    return KM_FAIL(KM_ERR_RANGE,
                   "lengths has maximum %" PRId64 " and sum %" PRId64
                   "; expected at most max_length = %" PRId64 " and row_count = %" PRId64,
                   bounds.max_length, bounds.row_count, view->max_length, view->row_count);
  }
  if (view->layout == KM_SEGMENTS_RESERVED) return upload_values(&view->lengths, lengths);
  return store_lengths(view, *view, lengths, nullptr);
}
