/* The storage of a sparse matrix. One block of 32-bit words contains the values, the row starts and
 * the columns. On a GPU a column index follows them, so that no product has to scatter. */
#ifndef KM_MATRIX_CORE_SPARSE_STORAGE_H
#define KM_MATRIX_CORE_SPARSE_STORAGE_H

#include <kmat/sparse.h>

#include "matrix/core/dense.h"
#include "matrix/core/real_elements.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef KmSparseMatrix KmSparse;

/* The rows or the columns of a matrix that has entries. Slice i has the entries k in [starts[i],
 * starts[i + 1]). Entry k is at indexes[k] within its slice, and its value is
 * values[permutation[k]], or values[k] if `permutation` is null. */
typedef struct KmSparseSlices {
  const int32_t *starts, *indexes, *permutation;
  void *values;
  int64_t slice_count, entry_count;
  int64_t max_length; /* of a slice; set only on a GPU */
} KmSparseSlices;

/* A view of the values. As an operand, it stands for the whole block. */
static inline KmDense km_make_sparse_values_view(const KmSparse *s) {
  KmDense values = {s->values, 1, s->count, s->count, s->dtype, s->memory};
  if (values.memory.role == KM_OWNER) values.memory.role = KM_VIEW;
  return values;
}

static inline KmSparseSlices km_get_sparse_rows(const KmSparse *s) {
  return (KmSparseSlices){s->starts, s->columns, nullptr,       s->values,
                          s->rows,   s->count,   s->longest_row};
}

/* s is in host memory. */
static inline int64_t km_get_sparse_row_start(const KmSparse *s, int64_t r) {
  return s->count ? s->starts[r] : 0;
}

/* The columns of s, which has entries on a GPU. */
KmSparseSlices km_get_stored_columns(const KmSparse *s);

/* The size of a column index, in 32-bit words. */
static inline int64_t km_count_column_index_words(const KmSparse *s) {
  return s->cols + 1 + 2 * s->count;
}
/* Writes the column index of the host matrix s to `words`, and returns the columns that it
 * describes. */
KmSparseSlices km_compute_column_index(const KmSparse *s, int32_t *words);
/* Sorts the entries of the host matrix s by column. Entry i of the result is in row rows[i], and is
 * entry permutation[i] of s. `starts` has s->cols + 1 elements. */
void km_sort_by_columns(const KmSparse *s, int32_t *starts, int32_t *rows, int32_t *permutation);

KmStatus km_check_sparse_size(int64_t rows, int64_t cols, int64_t count);
/* Gives uninitialised storage to s, whose shape, count and dtype are set. */
KmStatus km_allocate_sparse(KmSparse *s, int device_id);
void km_free_sparse(KmSparse *s);
/* The block of s, which km_allocate_sparse laid out for s->count entries, without a column index.
 */
KmDense km_make_sparse_words_view(const KmSparse *s);

/* A host matrix whose entries are being added in row order. */
typedef struct KmSparseBuilder {
  KmSparse result;
  int32_t *starts, *columns;
  int64_t row; /* the last row whose start is set */
} KmSparseBuilder;

/* Allocates storage for up to `capacity` entries. */
KmStatus km_begin_sparse_builder(KmSparseBuilder *builder, int64_t rows, int64_t cols,
                                 int64_t capacity, KmDtype dtype);

/* Sets the starts of the rows up to and including `row`. */
static inline void km_advance_to_row(KmSparseBuilder *builder, int64_t row) {
  while (builder->row < row) builder->starts[++builder->row] = (int32_t)builder->result.count;
}

static inline void km_add_sparse_entry(KmSparseBuilder *builder, int64_t row, int64_t col,
                                       double value) {
  KmSparse *s = &builder->result;
  km_advance_to_row(builder, row);
  builder->columns[s->count] = (int32_t)col;
  km_store_real(s->values, s->dtype, s->count++, value);
}

/* Returns the matrix, which has no storage if no entry was added. */
KmSparse km_take_built_matrix(KmSparseBuilder *builder);

#ifdef __cplusplus
}
#endif
#endif
