/* Conversions between KmSegments and KmSegmentsView. */
#ifndef KM_MATRIX_API_SEGMENTS_OPERANDS_H
#define KM_MATRIX_API_SEGMENTS_OPERANDS_H

#include <kmat/segments.h>

#include "matrix/api/dense_operands.h"
#include "matrix/core/segments.h"

/* `segments` may be null. Error messages call it `name`. */
static inline KmSegmentsView from_segments(const KmSegments *segments, const char *name) {
  if (!segments) return (KmSegmentsView){from_array(nullptr, name), from_array(nullptr, name)};
  return (KmSegmentsView){from_resizable_array(&segments->starts, name),
                          from_array(&segments->lengths, name),
                          segments->lengths.dim,
                          segments->max_length,
                          segments->row_count,
                          (KmSegmentsLayout)segments->layout};
}

/* A pointer to a temporary view, which error messages call by the text of `x`. */
#define AS_SEGMENTS(x) ((KmSegmentsView[1]){from_segments(x, #x)})

static inline KmSegments to_segments(const KmSegmentsView *view) {
  return (KmSegments){to_array(&view->starts), to_array(&view->lengths), view->max_length,
                      view->row_count, (int)view->layout};
}

#endif
