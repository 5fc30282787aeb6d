/* Builds host sparse matrices from elements, indexes and dense matrices. */
#include <stdlib.h>

#include "base/divisor.h"
#include "matrix/core/allocation.h"
#include "matrix/cpu/sparse/build.h"

static bool is_zero(double value, KmDtype dtype) {
  return dtype == KM_F32 ? (float)value == 0 : value == 0;
}

/* An element's position in the matrix, and its index in the caller's list, which makes the sort
 * stable. */
typedef struct SortKey {
  int64_t position, list_index;
} SortKey;

static int64_t get_position(const KmElement *e) { return (int64_t)e->row << 32 | e->col; }

static int compare_keys(const void *left, const void *right) {
  const SortKey *a = left, *b = right;
  if (a->position != b->position) return a->position < b->position ? -1 : 1;
  return (a->list_index > b->list_index) - (a->list_index < b->list_index);
}

static KmStatus check_elements(int64_t rows, int64_t cols, const KmElement *elements, int64_t count,
                               bool *is_sorted) {
  *is_sorted = true;
  for (int64_t i = 0; i < count; i++) {
    const KmElement *e = &elements[i];
    if (e->row < 0 || e->row >= rows || e->col < 0 || e->col >= cols) {
      return KM_FAIL(KM_ERR_RANGE,
                     "elements[%" PRId64
                     "] is at (%d, %d); expected a position within the shape " KM_SHAPE,
                     i, e->row, e->col, rows, cols);
    }
    if (i > 0 && get_position(e) < get_position(e - 1)) *is_sorted = false;
  }
  return KM_OK;
}

/* Adds the elements in the order of `keys`, or in their own order if `keys` is null. */
static void add_elements(KmSparseBuilder *builder, const KmElement *elements, const SortKey *keys,
                         int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++) {
    const KmElement *e = &elements[keys ? keys[i].list_index : i];
    sum += e->weight;
    if (i + 1 < count && get_position(e) == (keys ? keys[i + 1].position : get_position(e + 1)))
      continue;
    if (!is_zero(sum, builder->result.dtype)) km_add_sparse_entry(builder, e->row, e->col, sum);
    sum = 0;
  }
}

KmStatus km_build_from_elements(KmSparse *result, const KmElement *elements, int64_t count) {
  const int64_t rows = result->rows, cols = result->cols;
  bool is_sorted;
  KM_TRY(check_elements(rows, cols, elements, count, &is_sorted));
  KmDense key_storage;
  KM_TRY(km_allocate_dense(&key_storage, is_sorted ? 0 : count, sizeof(SortKey) / sizeof(double),
                           KM_F64, KM_HOST));
  SortKey *keys = key_storage.data;
  if (keys) {
    for (int64_t i = 0; i < count; i++) keys[i] = (SortKey){get_position(&elements[i]), i};
    qsort(keys, count, sizeof *keys, compare_keys);
  }
  KmSparseBuilder builder;
  const KmStatus status = km_begin_sparse_builder(&builder, rows, cols, count, result->dtype);
  if (status == KM_OK) {
    add_elements(&builder, elements, keys, count);
    *result = km_take_built_matrix(&builder);
  }
  km_free_dense(&key_storage);
  return status;
}

KmStatus km_build_from_indexes(KmSparse *result, const int32_t *indexes, const KmDense *weights) {
  const int64_t rows = result->rows, dim = result->cols;
  const int64_t invalid = km_find_invalid_index(indexes, rows, INT32_MIN, dim);
  if (invalid < rows) {
    return KM_FAIL(KM_ERR_RANGE, "indexes[%" PRId64 "] is %d; expected less than dim, %" PRId64,
                   invalid, indexes[invalid], dim);
  }
  KmSparseBuilder builder;
  KM_TRY(km_begin_sparse_builder(&builder, rows, dim, rows, result->dtype));
  const KmSparseBuilder to = builder;
  const KmDense from = *weights;
  int64_t count = 0;
  /* The entry written for a negative index is overwritten by the next row. */
  for (int64_t i = 0; i < rows; i++) {
    const int32_t column = indexes[i];
    to.starts[i] = (int32_t)count;
    to.columns[count] = column;
    km_store_real(to.result.values, to.result.dtype, count,
                  from.data ? km_load_real(from.data, from.dtype, i) : 1);
    count += column >= 0;
  }
  builder.result.count = count;
  builder.row = rows - 1;
  *result = km_take_built_matrix(&builder);
  return KM_OK;
}

/* Tests a double as two 32-bit halves without the sign bit, because SSE2 cannot narrow the result
 * of a 64-bit comparison. */
KM_INLINE bool is_zero_at(const void *data, KmDtype stored_dtype, KmDtype dtype, int i) {
  if (dtype == KM_F32) return is_zero(km_load_real(data, stored_dtype, i), dtype);
  uint64_t word;
  __builtin_memcpy(&word, (const double *)data + i, sizeof word);
  return ((uint32_t)(word >> 32) << 1 | (uint32_t)word) == 0;
}

/* Bit i is set if element i of the `count` <= 32 is not zero in `dtype`. */
KM_INLINE uint32_t find_nonzero_bits(const void *data, KmDtype stored_dtype, KmDtype dtype,
                                     int count) {
  static const uint32_t bit[32] = {
#define FOUR(i) 1U << (i), 2U << (i), 4U << (i), 8U << (i)
      FOUR(0),  FOUR(4),  FOUR(8), FOUR(12), FOUR(16),
      FOUR(20), FOUR(24), FOUR(28)
#undef FOUR
  };
  uint32_t bits = 0;
#pragma omp simd reduction(| : bits)
  for (int i = 0; i < count; i++) bits |= bit[i] & (is_zero_at(data, stored_dtype, dtype, i) - 1U);
  return bits;
}

/* Calls `function` with constant dtypes, so that its loop is vectorised. Widening creates no zeros.
 */
static_assert(KM_COMPUTE_DTYPES == (KM_DTYPE_BIT(KM_F32) | KM_DTYPE_BIT(KM_F64)));
#define CALL_FOR_DTYPES(function, data, stored_dtype, dtype, count) \
  ((stored_dtype) == KM_F32 ? function(data, KM_F32, KM_F32, count) \
   : (dtype) == KM_F32      ? function(data, KM_F64, KM_F32, count) \
                            : function(data, KM_F64, KM_F64, count))

/* A host matrix whose elements are tested for zero after rounding to `dtype`. */
typedef struct DenseSource {
  const KmDense *m;
  KmDtype dtype;
} DenseSource;

KM_INLINE int count_chunk_nonzeros(const void *data, KmDtype stored_dtype, KmDtype dtype,
                                   int count) {
  int zero_count = 0;
#pragma omp simd reduction(+ : zero_count)
  for (int i = 0; i < count; i++) zero_count += is_zero_at(data, stored_dtype, dtype, i);
  return count - zero_count;
}

/* The number of rows to read as one range: all of them if they are contiguous. */
static int64_t count_contiguous_rows(const KmDense *m, int64_t rows) {
  return km_is_packed(m) ? rows : 1;
}

static int64_t count_nonzeros(const void *context, int64_t begin, int64_t end) {
  constexpr int CHUNK_SIZE = 1 << 20;
  const DenseSource *from = context;
  const KmDense *m = from->m;
  const int64_t rows_per_range = count_contiguous_rows(m, end - begin),
                length = rows_per_range * m->cols;
  int64_t count = 0;
  for (int64_t r = begin; length && r < end; r += rows_per_range) {
    for (int64_t c = 0; c < length; c += CHUNK_SIZE) {
      const void *chunk = km_get_element_address(m, r, c);
      const int n = (int)km_min(CHUNK_SIZE, length - c);
      count += CALL_FOR_DTYPES(count_chunk_nonzeros, chunk, m->dtype, from->dtype, n);
    }
  }
  return count;
}

static void add_nonzeros(const void *context, int64_t begin, int64_t end, KmSparseBuilder *builder,
                         int64_t limit) {
  const KmDense m = *((const DenseSource *)context)->m;
  const int64_t rows_per_range = count_contiguous_rows(&m, end - begin),
                length = rows_per_range * m.cols;
  const KmDivisor width = km_make_divisor(m.cols);
  KmSparseBuilder local_builder = *builder;
  for (int64_t r = begin; r < end && local_builder.result.count < limit; r += rows_per_range) {
    for (int64_t c = 0; c < length; c += 32) {
      const void *chunk = km_get_element_address(&m, r, c);
      const int n = (int)km_min(32, length - c);
      uint32_t bits =
          CALL_FOR_DTYPES(find_nonzero_bits, chunk, m.dtype, local_builder.result.dtype, n);
      for (; bits; bits &= bits - 1) {
        const int i = __builtin_ctz(bits);
        const KmQuotient coordinates = km_divide(c + i, width);
        km_add_sparse_entry(&local_builder, r + coordinates.quotient, coordinates.remainder,
                            km_load_real(chunk, m.dtype, i));
      }
    }
  }
  *builder = local_builder;
}

KmStatus km_build_from_dense(KmSparse *result, const KmDense *src) {
  const KmRowSource source = {&(DenseSource){src, result->dtype}, src->rows * src->cols,
                              count_nonzeros, add_nonzeros};
  return km_build_from_rows(result, &source);
}
