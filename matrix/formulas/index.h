/* The arithmetic of the index kernels, for both backends. */
#ifndef KM_MATRIX_FORMULAS_INDEX_H
#define KM_MATRIX_FORMULAS_INDEX_H

#include <kmat/gather.h>

#include "matrix/core/index.h"
#include "matrix/formulas/maths.h"
#include "matrix/formulas/rows.h"

/* Element i of an f32 or f64 column. */
KM_FORMULA double load_column_value(const KmDense *column, int64_t i) {
  switch (column->dtype) {
    case KM_F32: return ((const float *)column->data)[i * column->stride];
    case KM_F64: return ((const double *)column->data)[i * column->stride];
    default: __builtin_unreachable(); /* a scatter accepts only compute dtypes */
  }
}

/* Adds source i of a scatter whose targets are valid pairs. */
KM_FORMULA void add_element(const KmScatterArgs *args, int64_t i) {
  const int32_t *pair = args->targets.data + i * args->targets.stride;
  Real *x = get_row(&args->matrix, pair[0]) + pair[1];
  *x = (Real)(*x + args->alpha * load_column_value(&args->src, i));
}

KM_FORMULA void compute_objf_entry(const KmElementAccessArgs *args, int64_t i) {
  const KmElement label = ((const KmElement *)args->positions.data)[i];
  const Real x = get_row(&args->matrix, label.row)[label.col];
  const double p = x < KM_MIN_PROBABILITY ? KM_MIN_PROBABILITY : x;
  ((double *)args->out)[i] = label.weight / p;
  ((double *)args->out)[args->positions.count + i] = label.weight * log(p);
}

KM_FORMULA Real compute_floored_log(Real x) {
  return real_log(real_max(x, (Real)KM_MIN_PROBABILITY));
}

KM_FORMULA void access_element(const KmElementAccessArgs *args, int64_t i) {
  const KmElementMode mode = args->mode;
  const int64_t offset = km_get_entry_offset(&args->positions, i, args->matrix.stride);
  Real result = 0;
  if (offset >= 0) {
    Real *x = (Real *)args->matrix.data + offset;
    result = *x;
    if (mode != KM_ELEMENT_READ) *x = result + (mode == KM_ELEMENT_ADD ? (Real)args->alpha : -1);
    if (mode == KM_ELEMENT_XENT) result = compute_floored_log(result);
  }
  if (mode != KM_ELEMENT_ADD) ((Real *)args->out)[i] = result;
}

KM_FORMULA void access_entry(const KmElementAccessArgs *args, int64_t i) {
  if (args->mode == KM_ELEMENT_OBJF) {
    compute_objf_entry(args, i);
  } else {
    access_element(args, i);
  }
}

/* Returns range i, or (0, 0) if it is empty or invalid. */
KM_FORMULA KmIndexEntry get_range(const KmIndexes *ranges, int64_t i) {
  const KmIndexEntry range = km_get_entry(ranges, i), none = {0, 0};
  return range.first < range.second && km_is_entry_valid(ranges, range) ? range : none;
}

/* The row segments of src that are summed into one result row: `row_count` rows, `pitch` elements
 * apart from offset `start`, each with `blocks_per_row` adjacent segments. */
typedef struct RowSegments {
  int64_t start, pitch, row_count, blocks_per_row;
} RowSegments;

/* `blocks` is the result of get_block_segments, which is computed once because it divides. */
KM_FORMULA RowSegments get_row_segments(const KmRangeSumsArgs *args, RowSegments blocks,
                                        int64_t r) {
  if (args->kind == KM_SUMS_BLOCKS) {
    blocks.start = r * args->src.stride;
    return blocks;
  }
  const KmIndexEntry range = get_range(&args->ranges, r);
  const RowSegments segments = {range.first * args->src.stride, args->src.stride,
                                range.second - range.first, 1};
  return segments;
}

/* The segments of row 0 for KM_SUMS_BLOCKS. For ranges, the counts estimate the average length. */
KM_INLINE RowSegments get_block_segments(const KmRangeSumsArgs *args) {
  const RowSegments segments = {0, args->matrix.rows * args->src.stride,
                                args->src.rows / args->matrix.rows,
                                args->src.cols / args->matrix.cols};
  return segments;
}

#endif
