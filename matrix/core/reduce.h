/* Reductions and top-k. A reduction computes up to two results from each slice of its inputs a and
 * b. Some reductions, such as softmax, then also emit one element for each element of a. */
#ifndef KM_MATRIX_CORE_REDUCE_H
#define KM_MATRIX_CORE_REDUCE_H

#include "matrix/core/dense.h"
#include "matrix/core/reduce_list.h"

typedef enum KmReduceOp {
#define X(name, ...) KM_REDUCE_##name,
  KM_REDUCTIONS(X)
#undef X
} KmReduceOp;

typedef struct KmRows {
  void *data;
  int64_t stride;
} KmRows;

/* A validated reduction. Its slices may be empty. A KM_AXIS_ALL over packed operands has been
 * flattened to one row. With transposed_b or identity_b, `dtype` is a compute dtype. */
typedef struct KmReduceArgs {
  KmReduceOp op;
  KmAxis axis;
  KmDtype dtype; /* of the inputs and of `emitted` */
  int device_id;
  /* A row consists of group_count slices of `cols` elements. group_count exceeds 1 only for a
   * KM_AXIS_ROW that has one input and does not emit. */
  int64_t rows, group_count, cols;
  KmRows in[2]; /* a and b */
  /* If set, the inputs are not empty, and the results of a KM_AXIS_ALL go to `scalars`. */
  bool transposed_b;
  double p, q;

  /* If out[i].data is set, then out[i](row, group) or out[i][column] becomes alpha * (result i) +
   * beta * (its old value). out_dtype[i] is a real dtype or KM_I32, which ignores beta. */
  KmRows out[2];
  KmDtype out_dtype[2];
  double alpha, beta;
  bool allows_float_terms; /* `out` is f64 only for its range, so f32 inputs may be summed in f32 */
  double *scalars;         /* if set, host memory for the two results of a KM_AXIS_ALL */

  KmRows emitted;
  bool accumulates;      /* the emitted elements are added to the old ones */
  bool has_extra_column; /* b(r, cols) exists, and is the `extra` of row r's factors */
  bool identity_b;       /* `op` has KM_B_IDENTITY, and a is not empty; in[1] is unset */
} KmReduceArgs;

/* What the front end needs to know about a backend's reduction kernels. */
typedef struct KmReduceProperties {
  int64_t tile_size; /* how many elements to convert at a time, so that they stay in cache */
  /* A KM_MAY_CLAMP reduction stores a, clamped to [p, q], in `emitted` if that is set. */
  bool clamps_while_counting;
} KmReduceProperties;

typedef struct KmReduceQueryArgs {
  KmReduceProperties *properties;
} KmReduceQueryArgs;

/* Row r of `values` receives the values.cols largest elements of row r of `src`. */
typedef struct KmTopKArgs {
  KmDense values, src;
  int32_t *ids; /* if set, receives their column indexes, packed */
} KmTopKArgs;

#define KM_REDUCE_OPERATIONS(X)                     \
  X(reduce, KmReduceArgs, KM_REAL_DTYPES)           \
  X(reduce_query, KmReduceQueryArgs, KM_ALL_DTYPES) \
  X(top_k, KmTopKArgs, KM_COMPUTE_DTYPES)

#endif
