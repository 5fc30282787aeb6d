/* The arguments of sparse operations. */
#ifndef KM_MATRIX_CORE_SPARSE_H
#define KM_MATRIX_CORE_SPARSE_H

#include "matrix/core/sparse_storage.h"

/* Row i of dst = alpha * (slice i times b) + beta * (row i of dst). With `transposed`, the same
 * holds for the columns of dst and b. */
typedef struct KmSparseProductArgs {
  KmDense dst, b;
  KmSparseSlices s; /* the rows of `matrix`; a backend substitutes its columns if `by_columns` */
  double alpha, beta;
  bool transposed;
  bool by_columns;
  bool scatters; /* set by the CPU: slice i multiplies row i of b, and s.indexes are rows of dst */
  const KmSparse *matrix;
  /* A backend may set this instead of computing a transposed product. The front end then transposes
   * dst and b, and submits the product of those. */
  bool *needs_transposed_copies;
} KmSparseProductArgs;

/* Entry k of slice i corresponds to dense[i * slice_stride + s.indexes[k] * index_stride]. With
 * `gathers`, that element is stored as the entry's value; otherwise alpha times the value is added
 * to the element. */
typedef struct KmSparseVisitArgs {
  KmDense dense;
  KmSparseSlices s;
  int64_t slice_stride, index_stride;
  double alpha;
  bool gathers;
} KmSparseVisitArgs;

typedef enum KmSparseSourceKind {
  KM_SPARSE_FROM_ELEMENTS,  /* `elements`; on the CPU only */
  KM_SPARSE_FROM_INDEXES,   /* row i has dense[i], or 1 if `dense` is empty, in column indexes[i] */
  KM_SPARSE_FROM_DENSE,     /* the nonzero elements of `dense` */
  KM_SPARSE_FROM_COPY,      /* `matrix`; only the CPU can crop or extend it to the result's shape */
  KM_SPARSE_FROM_TRANSPOSE, /* the transpose of `matrix` */
  KM_SPARSE_FROM_ROWS,      /* row i is row indexes[i] of `matrix` */
} KmSparseSourceKind;

/* The inputs of a new matrix. Those that the kind does not use are zero. */
typedef struct KmSparseSource {
  KmSparseSourceKind kind;
  KmDense dense, indexes;
  KmSparse matrix;
  const KmElement *elements;
  int64_t element_count;
} KmSparseSource;

/* Allocates and fills *result, whose shape and dtype are set. The caller frees it, also after a
 * failure. A GPU waits until the result is complete. */
typedef struct KmSparseBuildArgs {
  const KmSparseSource *source;
  KmSparse *result;
  /* A GPU sets this instead if it finds an invalid index or too many entries. The CPU then repeats
   * the operation, and reports which. */
  bool *needs_host;
} KmSparseBuildArgs;

/* Copies all rows of src into dst, from row `first_row` and entry `first_entry` on. */
typedef struct KmSparseCopyRowsArgs {
  KmSparse dst, src;
  int64_t first_row, first_entry;
} KmSparseCopyRowsArgs;

/* Computes the column index of a matrix whose rows are complete, if its device stores one. */
typedef struct KmSparseIndexArgs {
  KmSparse *matrix;
} KmSparseIndexArgs;

#define KM_SPARSE_OPERATIONS(X)                                \
  X(sparse_product, KmSparseProductArgs, KM_COMPUTE_DTYPES)    \
  X(sparse_visit, KmSparseVisitArgs, KM_COMPUTE_DTYPES)        \
  X(sparse_build, KmSparseBuildArgs, KM_COMPUTE_DTYPES)        \
  X(sparse_copy_rows, KmSparseCopyRowsArgs, KM_COMPUTE_DTYPES) \
  X(sparse_index, KmSparseIndexArgs, KM_COMPUTE_DTYPES)

#endif
