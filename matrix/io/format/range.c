/* Resolves the range of an object, and reads only the rows that it selects. */
#include "matrix/io/format/object.h"

/* Segment times are rounded to frames, so Kaldi lets a range end this far past the last frame. */
constexpr int MAX_OVERRUN = 3;
/* Copying a gap of fewer bytes is faster than the system call that skips it. */
constexpr int MIN_SKIPPED_BYTES = 1024;

static KmStatus select_span(KmSpan span, int64_t size, int max_overrun, const char *unit,
                            int64_t *first, int64_t *count) {
  if (span.last < 0) return KM_OK;
  if (span.last - max_overrun >= size || span.first >= size) {
    return KM_FAIL(KM_ERR_RANGE,
                   "the range %" PRId64 ":%" PRId64
                   ", which counts from 0 and includes both ends, is outside %" PRId64 " %s",
                   span.first, span.last, size, unit);
  }
  *first = span.first;
  *count = km_min(span.last + 1, size) - span.first;
  return KM_OK;
}

KmStatus km_object_get_region(const KmObject *object, KmObjectRegion *region) {
  *region = (KmObjectRegion){0, object->rows, 0, object->cols};
  const KmSpan *spans = object->range.spans;
  if (object->range.count == 0) return KM_OK;
  if (object->kind == KM_KIND_VECTOR) {
    return select_span(spans[0], object->cols, MAX_OVERRUN, "elements", &region->col,
                       &region->cols);
  }
  KM_TRY(select_span(spans[0], object->rows, MAX_OVERRUN, "rows", &region->row, &region->rows));
  KM_TRY(select_span(spans[1], object->cols, 0, "columns", &region->col, &region->cols));
  if (region->rows == 0) *region = (KmObjectRegion){0};
  return KM_OK;
}

static KmStatus read_all_elements(KmObject *object, KmInputStream *in) {
  KM_TRY(km_input_append(in, &object->data, object->bytes));
  return km_input_skip(in, object->trailer_bytes);
}

KmStatus km_read_elements(KmObject *object, KmInputStream *in) {
  object->loaded = (KmObjectRegion){0, object->rows, 0, object->cols};
  if (!object->range.count || !in->seekable || !object->rows || !object->cols) {
    return read_all_elements(object, in);
  }
  KmObjectRegion region;
  KM_TRY(km_object_get_region(object, &region));
  /* The selected bytes are `run_count` runs: one for each column if columns are contiguous. */
  const bool is_vector = object->kind == KM_KIND_VECTOR;
  const int64_t run_count = object->column_major ? object->cols : 1;
  const int64_t stride = (object->bytes - object->prefix_bytes) / run_count;
  const int64_t index_bytes = stride / (is_vector ? object->cols : object->rows);
  const int64_t run_offset = index_bytes * (is_vector ? region.col : region.row);
  const int64_t run_bytes = index_bytes * (is_vector ? region.cols : region.rows);
  if (stride - run_bytes < MIN_SKIPPED_BYTES) return read_all_elements(object, in);

  KM_TRY(km_input_append_at(in, &object->data, object->start, object->prefix_bytes));
  const int64_t first_offset = object->start + object->prefix_bytes + run_offset;
  for (int64_t run = 0; run < run_count; run++) {
    KM_TRY(km_input_append_at(in, &object->data, first_offset + run * stride, run_bytes));
  }
  object->loaded = is_vector ? region : (KmObjectRegion){region.row, region.rows, 0, object->cols};
  return km_input_skip(in, object->bytes + object->trailer_bytes);
}
