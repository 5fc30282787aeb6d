/* The arguments of index operations, other than gathers, which are maps. They have been validated,
 * and `matrix` is not empty and determines the dtype. */
#ifndef KM_MATRIX_CORE_INDEX_H
#define KM_MATRIX_CORE_INDEX_H

#include "matrix/core/dense.h"

/* What entry i of an index array addresses in a matrix. A single index may be -1, for "none". */
typedef enum KmIndexKind {
  KM_INDEX_ROW,    /* all of row index[i] */
  KM_INDEX_IN_ROW, /* the element (i, index[i]) */
  KM_INDEX_IN_COL, /* the element (index[i], i) */
  KM_INDEX_PAIR,   /* the element (first, second) */
  KM_INDEX_RANGE,  /* the rows first <= r < second */
} KmIndexKind;

typedef struct KmIndexes {
  const int32_t *data;
  int64_t count, stride; /* entry i starts at data[i * stride] */
  KmIndexKind kind;
  int64_t rows, cols; /* of the matrix that they point into */
} KmIndexes;

typedef struct KmIndexEntry {
  int32_t first, second; /* equal for a single index */
} KmIndexEntry;

KM_INLINE KmIndexEntry km_get_entry(const KmIndexes *list, int64_t i) {
  const int32_t *address = list->data + i * list->stride;
  const KmIndexEntry entry = {address[0], address[list->kind >= KM_INDEX_PAIR]};
  return entry;
}

KM_INLINE bool km_is_entry_valid(const KmIndexes *list, KmIndexEntry e) {
  switch (list->kind) {
    case KM_INDEX_IN_ROW: return e.first >= -1 && e.first < list->cols;
    case KM_INDEX_PAIR:
      return (e.first | e.second) >= 0 && e.first < list->rows && e.second < list->cols;
    case KM_INDEX_RANGE: return e.first >= e.second || (e.first >= 0 && e.second <= list->rows);
    default: return e.first >= -1 && e.first < list->rows;
  }
}

/* Returns the offset of the row or element that entry i addresses, or -1 if there is none. */
KM_INLINE int64_t km_get_entry_offset(const KmIndexes *list, int64_t i, int64_t stride) {
  const KmIndexEntry e = km_get_entry(list, i);
  if (e.first < 0 || !km_is_entry_valid(list, e)) return -1;
  switch (list->kind) {
    case KM_INDEX_IN_ROW: return i * stride + e.first;
    case KM_INDEX_IN_COL: return e.first * stride + i;
    case KM_INDEX_PAIR: return e.first * stride + e.second;
    default: return e.first * stride;
  }
}

/* array[i] = src[i] + base + i * increment, with wraparound. Each array is i32 or i64, and an empty
 * src counts as zeros. */
typedef struct KmIntegerFillArgs {
  KmDense array, src;
  uint64_t base, increment;
} KmIntegerFillArgs;

KM_INLINE int64_t km_load_integer(const void *data, bool is_i64, int64_t i) {
  return is_i64 ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
}

/* Computes element i. A loop passes the widths as constants. */
KM_INLINE void km_fill_integer(const KmIntegerFillArgs *args, bool is_i64, bool is_src_i64,
                               int64_t i, uint64_t addend) {
  const uint64_t value =
      addend + (args->src.data ? km_load_integer(args->src.data, is_src_i64, i) : 0);
  if (is_i64) {
    ((uint64_t *)args->array.data)[i] = value;
  } else {
    ((uint32_t *)args->array.data)[i] = (uint32_t)value;
  }
}

/* Row i of src goes to the row or element of `matrix` that entry i addresses. */
typedef struct KmScatterArgs {
  KmDense matrix, src; /* for pair targets, src is one column of any compute dtype */
  KmIndexes targets;
  bool add;      /* adds alpha times the row; otherwise copies it */
  bool distinct; /* no target repeats: certain for pairs, and only a hint for rows */
  double alpha;
} KmScatterArgs;

/* The floor for a probability in a logarithm or a divisor. */
#define KM_MIN_PROBABILITY 1e-20

typedef enum KmElementMode {
  KM_ELEMENT_READ, /* out[i] = x */
  KM_ELEMENT_ADD,  /* x += alpha */
  KM_ELEMENT_XENT, /* out[i] = log(x), x -= 1 */
  KM_ELEMENT_OBJF, /* positions are KmElements; `out` receives f64 weight / x, then weight * log(x)
                    */
} KmElementMode;

/* Accesses the element x that each entry addresses. Where there is none, out[i] = 0. */
typedef struct KmElementAccessArgs {
  KmDense matrix;
  KmIndexes positions;
  KmElementMode mode;
  void *out;
  double alpha;
} KmElementAccessArgs;

typedef enum KmRangeSumKind {
  KM_SUMS_COLUMN_RANGES, /* matrix(r, c) = the sum of src(r, j) over range c */
  KM_SUMS_ROW_RANGES,    /* matrix(r, c) += alpha * the sum of src(j, c) over range r */
  KM_SUMS_BLOCKS,        /* matrix += alpha * the sum of src's blocks of its shape */
} KmRangeSumKind;

typedef struct KmRangeSumsArgs {
  KmDense matrix, src;
  KmRangeSumKind kind;
  KmIndexes ranges;
  double alpha;
} KmRangeSumsArgs;

/* Sets *min and *max to the bounds of an integer array. Waits for a GPU. */
typedef struct KmIntegerBoundsArgs {
  const KmDense *array;
  int64_t *min, *max;
} KmIntegerBoundsArgs;

/* Fails if an entry of `list`, which covers `array`, is invalid. A GPU may defer the failure. */
typedef struct KmIndexCheckArgs {
  const KmDense *array;
  const KmIndexes *list;
  /* A gather, row scatter, element access or range sum on `list` follows. Their GPU kernels report
   * invalid entries, so no separate launch is needed. */
  bool kernel_verifies;
  bool *distinct; /* may be null; set to true if no index is expected to repeat */
} KmIndexCheckArgs;

#define KM_INDEX_OPERATIONS(X)                              \
  X(scatter, KmScatterArgs, KM_COMPUTE_DTYPES)              \
  X(element_access, KmElementAccessArgs, KM_COMPUTE_DTYPES) \
  X(range_sums, KmRangeSumsArgs, KM_COMPUTE_DTYPES)         \
  X(integer_fill, KmIntegerFillArgs, KM_INTEGER_DTYPES)     \
  X(integer_bounds, KmIntegerBoundsArgs, KM_INTEGER_DTYPES) \
  X(index_check, KmIndexCheckArgs, KM_DTYPE_BIT(KM_I32))

#endif
