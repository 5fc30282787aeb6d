#include "matrix/core/sparse_storage.h"

#include <string.h>

#include "matrix/core/allocation.h"

KmStatus km_check_sparse_size(int64_t rows, int64_t cols, int64_t count) {
  if ((uint64_t)(rows | cols | count) <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "the sparse matrix has shape " KM_SHAPE " and %" PRId64
                 " entries; expected each size to be from 0 to 2^31 - 1",
                 rows, cols, count);
}

static int64_t count_value_words(const KmSparse *s) {
  return s->count * (int64_t)(km_dtype_size(s->dtype) / sizeof(int32_t));
}
static int64_t count_row_words(const KmSparse *s) {
  return count_value_words(s) + s->rows + 1 + s->count;
}

KmDense km_make_sparse_words_view(const KmSparse *s) {
  const KmDense words = {s->values, 1, count_row_words(s), 0, KM_I32, s->memory};
  return km_make_strided_view(&words, 1, words.cols, words.cols);
}

KmStatus km_allocate_sparse(KmSparse *s, int device_id) {
  KM_TRY(km_check_sparse_size(s->rows, s->cols, s->count));
  if (s->count == 0) return KM_OK;
  const int64_t index_words = device_id == KM_HOST ? 0 : km_count_column_index_words(s);
  KmDense block;
  KM_TRY(km_allocate_dense(&block, 1, count_row_words(s) + index_words, KM_I32, device_id));
  const int32_t *starts = (int32_t *)block.data + count_value_words(s);
  *s = (KmSparse){block.data, starts,   starts + s->rows + 1, s->rows, s->cols,
                  s->count,   s->dtype, block.memory};
  return KM_OK;
}

void km_free_sparse(KmSparse *s) {
  km_memory_release(s->memory);
  *s = (KmSparse){.dtype = s->dtype};
}

static KmSparseSlices describe_columns(const KmSparse *s, const int32_t *words) {
  const int32_t *rows = words + s->cols + 1;
  return (KmSparseSlices){words,   rows,     rows + s->count, s->values,
                          s->cols, s->count, s->longest_col};
}

KmSparseSlices km_get_stored_columns(const KmSparse *s) {
  return describe_columns(s, s->columns + s->count);
}

/* A counting sort. It fills each column from its end, so that the cursors finish as the starts. */
void km_sort_by_columns(const KmSparse *s, int32_t *starts, int32_t *rows, int32_t *permutation) {
  memset(starts, 0, (s->cols + 1) * sizeof *starts);
  for (int64_t k = 0; k < s->count; k++) starts[s->columns[k]]++;
  for (int64_t c = 0; c < s->cols; c++) starts[c + 1] += starts[c];
  for (int64_t r = s->rows - 1; r >= 0; r--) {
    for (int32_t k = s->starts[r + 1] - 1, first = s->starts[r]; k >= first; k--) {
      const int32_t i = --starts[s->columns[k]];
      rows[i] = (int32_t)r;
      permutation[i] = k;
    }
  }
}

KmSparseSlices km_compute_column_index(const KmSparse *s, int32_t *words) {
  int32_t *rows = words + s->cols + 1;
  km_sort_by_columns(s, words, rows, rows + s->count);
  return describe_columns(s, words);
}

KmStatus km_begin_sparse_builder(KmSparseBuilder *builder, int64_t rows, int64_t cols,
                                 int64_t capacity, KmDtype dtype) {
  KmSparse result = {.rows = rows, .cols = cols, .count = capacity, .dtype = dtype};
  KM_TRY(km_allocate_sparse(&result, KM_HOST));
  result.count = 0;
  *builder = (KmSparseBuilder){result, (int32_t *)result.starts, (int32_t *)result.columns, -1};
  return KM_OK;
}

KmSparse km_take_built_matrix(KmSparseBuilder *builder) {
  const KmSparse *s = &builder->result;
  if (s->count == 0) {
    km_memory_release(s->memory);
    return (KmSparse){.rows = s->rows, .cols = s->cols, .dtype = s->dtype};
  }
  km_advance_to_row(builder, s->rows);
  return *s;
}
