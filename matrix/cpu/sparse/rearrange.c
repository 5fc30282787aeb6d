/* Builds host sparse matrices from other sparse matrices. Stored zeros are kept. */
#include <string.h>

#include "matrix/core/allocation.h"
#include "matrix/cpu/backend.h"
#include "matrix/cpu/sparse/build.h"

/* Adds the entries of row `from` of s that are within the result's columns. */
static void add_row(KmSparseBuilder *builder, int64_t row, const KmSparse *s, int64_t from) {
  const int64_t end = km_get_sparse_row_start(s, from + 1);
  for (int64_t k = km_get_sparse_row_start(s, from);
       k < end && s->columns[k] < builder->result.cols; k++) {
    km_add_sparse_entry(builder, row, s->columns[k], km_load_real(s->values, s->dtype, k));
  }
}

/* Adds the first `rows` rows of s, which need neither cropping nor conversion. */
static void copy_rows(KmSparseBuilder *builder, int64_t row, const KmSparse *s, int64_t rows) {
  KmSparse *result = &builder->result;
  const int32_t first_entry = (int32_t)result->count, count = s->starts[rows];
  const size_t size = km_dtype_size(s->dtype);
  km_advance_to_row(builder, row - 1);
  for (int64_t r = 0; r < rows; r++) builder->starts[row + r] = first_entry + s->starts[r];
  builder->row = row + rows - 1;
  memcpy(builder->columns + first_entry, s->columns, count * sizeof *s->columns);
  memcpy((char *)result->values + first_entry * size, s->values, count * size);
  result->count += count;
}

/* Adds the first `rows` rows of s, from row `row` of the result on. */
static void add_rows(KmSparseBuilder *builder, int64_t row, const KmSparse *s, int64_t rows) {
  if (!s->count || !rows) return;
  if (s->dtype == builder->result.dtype && s->cols <= builder->result.cols) {
    copy_rows(builder, row, s, rows);
  } else {
    for (int64_t r = 0; r < rows; r++) add_row(builder, row + r, s, r);
  }
}

KmStatus km_cpu_run_sparse_copy_rows(const KmSparseCopyRowsArgs *args) {
  KmSparseBuilder builder = {args->dst, (int32_t *)args->dst.starts, (int32_t *)args->dst.columns,
                             args->first_row - 1};
  builder.result.count = args->first_entry;
  add_rows(&builder, args->first_row, &args->src, args->src.rows);
  km_advance_to_row(&builder, args->first_row + args->src.rows);
  return KM_OK;
}

KmStatus km_build_copy(KmSparse *result, const KmSparse *src) {
  KmSparseBuilder builder;
  KM_TRY(km_begin_sparse_builder(&builder, result->rows, result->cols, src->count, result->dtype));
  add_rows(&builder, 0, src, km_min(result->rows, src->rows));
  *result = km_take_built_matrix(&builder);
  return KM_OK;
}

KmStatus km_build_transpose(KmSparse *result, const KmSparse *src) {
  if (!src->count) return KM_OK;
  result->count = src->count;
  KM_TRY(km_allocate_sparse(result, KM_HOST));
  KmDense workspace;
  KM_TRY(km_allocate_dense(&workspace, 1, src->count, KM_I32, KM_HOST));
  int32_t *permutation = workspace.data;
  km_sort_by_columns(src, (int32_t *)result->starts, (int32_t *)result->columns, permutation);
  for (int64_t k = 0; k < src->count; k++) {
    km_store_real(result->values, result->dtype, k,
                  km_load_real(src->values, src->dtype, permutation[k]));
  }
  km_free_dense(&workspace);
  return KM_OK;
}

typedef struct Selection {
  const int32_t *indexes;
  const KmSparse *src;
} Selection;

static int64_t count_selected_entries(const void *context, int64_t begin, int64_t end) {
  const Selection *s = context;
  int64_t count = 0;
  for (int64_t i = begin; s->src->count && i < end; i++) {
    count += s->src->starts[s->indexes[i] + 1] - s->src->starts[km_max(s->indexes[i], 0)];
  }
  return count;
}

/* A branch on a short row's length would be mispredicted, so SHORT_ROW entries are copied wherever
 * both arrays have the capacity. The next row overwrites the excess. */
KM_INLINE void copy_selected_rows(const Selection *s, int64_t begin, int64_t end,
                                  KmSparseBuilder *builder, int64_t limit, size_t size) {
  constexpr int SHORT_ROW = 4;
  const KmSparse src = *s->src;
  const KmSparseBuilder to = *builder;
  int64_t entry = to.result.count;
  for (int64_t i = begin; i < end; i++) {
    const int64_t first = src.starts[km_max(s->indexes[i], 0)];
    const int64_t length = src.starts[s->indexes[i] + 1] - first;
    char *values = (char *)to.result.values + entry * size;
    const char *from = (const char *)src.values + first * size;
    if (length <= SHORT_ROW && entry + SHORT_ROW <= limit && first + SHORT_ROW <= src.count) {
      memcpy(to.columns + entry, src.columns + first, SHORT_ROW * sizeof *src.columns);
      memcpy(values, from, SHORT_ROW * size);
    } else {
      memcpy(to.columns + entry, src.columns + first, length * sizeof *src.columns);
      memcpy(values, from, length * size);
    }
    to.starts[i] = (int32_t)entry;
    entry += length;
  }
  builder->result.count = entry;
  builder->row = end - 1;
}

static void add_selected_rows(const void *context, int64_t begin, int64_t end,
                              KmSparseBuilder *builder, int64_t limit) {
  const Selection *s = context;
  if (s->src->dtype != builder->result.dtype) {
    for (int64_t i = begin; i < end; i++) {
      if (s->indexes[i] >= 0) add_row(builder, i, s->src, s->indexes[i]);
    }
    return;
  }
  /* A constant element size turns the short copies into single moves. */
  switch (s->src->dtype) {
    case KM_F32: copy_selected_rows(s, begin, end, builder, limit, sizeof(float)); break;
    case KM_F64: copy_selected_rows(s, begin, end, builder, limit, sizeof(double)); break;
    default: __builtin_unreachable();
  }
}

KmStatus km_build_selected_rows(KmSparse *result, const int32_t *indexes, const KmSparse *src) {
  const int64_t i = km_find_invalid_index(indexes, result->rows, -1, src->rows);
  if (i < result->rows) {
    return KM_FAIL(KM_ERR_RANGE,
                   "indexes[%" PRId64 "] is %d; expected -1 or a row of src, which has %" PRId64
                   " rows",
                   i, indexes[i], src->rows);
  }
  const KmRowSource source = {&(Selection){indexes, src}, 8 * result->rows, count_selected_entries,
                              add_selected_rows};
  return km_build_from_rows(result, &source);
}
