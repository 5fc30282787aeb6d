/* The arguments of operations on triangles. The operands of each have one dtype, and n > 0. */
#ifndef KM_MATRIX_CORE_PACKED_H
#define KM_MATRIX_CORE_PACKED_H

#include <math.h>

#include "matrix/core/dense.h"

/* The index at which row r of a packed triangle starts, which is also the size of r rows. */
KM_INLINE int64_t km_get_packed_offset(int64_t r) { return r * (r + 1) / 2; }
/* The row count of the largest triangle with at most `count` elements, for count < 2^49. */
KM_INLINE int64_t km_count_packed_rows(int64_t count) {
  return (int64_t)((sqrt(8 * (double)count + 1) - 1) / 2);
}
KM_INLINE int64_t km_get_packed_index(int64_t r, int64_t c) {
  return km_get_packed_offset(km_max(r, c)) + km_min(r, c);
}

/* Where element (r, c) of a triangle is stored, for c <= r. */
typedef enum KmTriangleLayout {
  KM_TRIANGLE_PACKED,
  KM_TRIANGLE_LOWER, /* at (r, c) of a square; an output gets zeros in the other triangle */
  KM_TRIANGLE_UPPER, /* at (c, r), with the same rule */
  KM_TRIANGLE_BOTH,  /* at both; as an input, their mean */
} KmTriangleLayout;

/* dst = alpha * src + beta * dst. dst may be src. */
typedef struct KmTriangleCopyArgs {
  KmDense dst, src;
  KmTriangleLayout dst_layout, src_layout;
  int64_t n;
  double alpha, beta;
} KmTriangleCopyArgs;

constexpr int KM_DIAGONAL = -1;

/* Copies a row of the symmetric matrix, or its KM_DIAGONAL, to `vector`. */
typedef struct KmPackedSliceArgs {
  KmDense packed, vector;
  int64_t row;
} KmPackedSliceArgs;

/* diagonal = alpha * v + beta * diagonal, without the second term if ignores_previous. A null v is
 * a vector of ones. */
typedef struct KmPackedDiagonalArgs {
  KmDense packed;
  const void *v;
  int64_t n;
  double alpha, beta;
  bool ignores_previous;
} KmPackedDiagonalArgs;

/* packed += alpha * v v^T or, given w, alpha * (v w^T + w v^T). Given the triangle s, which may
 * alias `packed`, packed = alpha * diag(v) s diag(v) + beta * packed instead. */
typedef struct KmPackedUpdateArgs {
  KmDense packed;
  const void *v, *w;
  int64_t n;
  double alpha, beta;
  const void *s;
} KmPackedUpdateArgs;

/* y = M x. M is the triangle if `lower`, its transpose if `upper`, or the symmetric matrix if both.
 */
typedef struct KmPackedGemvArgs {
  KmDense packed;
  const void *x;
  void *y;
  int64_t n;
  bool lower, upper;
} KmPackedGemvArgs;

#define KM_PACKED_OPERATIONS(X)                               \
  X(triangle_copy, KmTriangleCopyArgs, KM_COMPUTE_DTYPES)     \
  X(packed_slice, KmPackedSliceArgs, KM_COMPUTE_DTYPES)       \
  X(packed_diagonal, KmPackedDiagonalArgs, KM_COMPUTE_DTYPES) \
  X(packed_update, KmPackedUpdateArgs, KM_COMPUTE_DTYPES)     \
  X(packed_gemv, KmPackedGemvArgs, KM_COMPUTE_DTYPES)

#endif
