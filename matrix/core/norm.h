/* The operations of <kmat/norm.h>. An operand that is absent has null `data`. No operand that is
 * present is empty, except the src of a segment operation, and all have one compute dtype. */
#ifndef KM_MATRIX_CORE_NORM_H
#define KM_MATRIX_CORE_NORM_H

#include <kmat/affine.h>

#include "matrix/core/segments.h"

/* A layer norm of src + residual, or an RMS norm unless is_centered. */
typedef struct KmRowNormArgs {
  KmDense dst, src, gain, bias, residual, sum;
  double epsilon;
  bool is_centered;
} KmRowNormArgs;

/* Row i of `partials`, which has a compute dtype, becomes the [gain, bias] derivatives of the i-th
 * of slice_count disjoint sets of rows. */
typedef struct KmRowNormBackwardArgs {
  KmDense src_deriv, partials, src, gain, dst_deriv;
  int64_t slice_count;
  double epsilon;
  bool is_centered;
} KmRowNormBackwardArgs;

/* The moments of each column over each slice of slice_rows rows of each utterance. `moments` is
 * KM_F64. Its row i * src.cols + c has a KmMoments for each slice of column c of utterance i. */
typedef struct KmSliceMomentsArgs {
  KmDense moments, src;
  KmSegmentsView segments;
  int64_t slice_rows;
} KmSliceMomentsArgs;

/* Merges the result of slice_moments over each group of group_cols columns of each utterance. Each
 * output has one row for each utterance. `deviation` is sqrt(variance + epsilon). `scaling` has a
 * compute dtype, and the column blocks [center, factor, offset] for which the group norm is
 * (x - center) * factor + offset. */
typedef struct KmMergeMomentsArgs {
  KmDense mean, variance, deviation, scaling, gain, bias, moments;
  KmSegmentsView segments;
  int64_t cols, group_cols, slice_rows;
  double epsilon;
  KmDtype compute_dtype;
} KmMergeMomentsArgs;

/* dst = activation((src - center) * factor + offset), with the `scaling` of each utterance. */
typedef struct KmScaleSegmentsArgs {
  KmDense dst, src, scaling;
  KmSegmentsView segments;
  KmActivation activation;
} KmScaleSegmentsArgs;

#define KM_NORM_OPERATIONS(X)                                 \
  X(row_norm, KmRowNormArgs, KM_REAL_DTYPES)                  \
  X(row_norm_backward, KmRowNormBackwardArgs, KM_REAL_DTYPES) \
  X(slice_moments, KmSliceMomentsArgs, KM_REAL_DTYPES)        \
  X(merge_moments, KmMergeMomentsArgs, KM_REAL_DTYPES)        \
  X(scale_segments, KmScaleSegmentsArgs, KM_REAL_DTYPES)

#endif
