/* Building a sparse matrix in host memory. */
#ifndef KM_MATRIX_CPU_SPARSE_BUILD_H
#define KM_MATRIX_CPU_SPARSE_BUILD_H

#include "matrix/core/sparse_storage.h"

/* One function for each KmSparseSourceKind. *result has its shape and dtype, but no storage. */
KmStatus km_build_from_elements(KmSparse *result, const KmElement *elements, int64_t count);
KmStatus km_build_from_indexes(KmSparse *result, const int32_t *indexes, const KmDense *weights);
KmStatus km_build_from_dense(KmSparse *result, const KmDense *src);
KmStatus km_build_copy(KmSparse *result, const KmSparse *src);
KmStatus km_build_transpose(KmSparse *result, const KmSparse *src);
KmStatus km_build_selected_rows(KmSparse *result, const int32_t *indexes, const KmSparse *src);

/* Returns the first i for which indexes[i] is outside [min_value, end), or `count` if there is
 * none. */
static inline int64_t km_find_invalid_index(const int32_t *indexes, int64_t count,
                                            int32_t min_value, int64_t end) {
  const int32_t max_value = (int32_t)(end - 1);
  int has_invalid = 0;
  for (int64_t i = 0; i < count; i++)
    has_invalid |= (indexes[i] < min_value) | (indexes[i] > max_value);
  int64_t i = has_invalid ? 0 : count;
  while (i < count && indexes[i] >= min_value && indexes[i] <= max_value) i++;
  return i;
}

/* Produces the rows [begin, end) of a matrix. Both functions may run on several ranges at once. */
typedef struct KmRowSource {
  const void *context;
  int64_t work; /* for km_parallel_for */
  int64_t (*count_entries)(const void *context, int64_t begin, int64_t end);
  /* Adds the entries that were counted, which raises the builder's entry count to `limit`. */
  void (*add_entries)(const void *context, int64_t begin, int64_t end, KmSparseBuilder *builder,
                      int64_t limit);
} KmRowSource;

KmStatus km_build_from_rows(KmSparse *result, const KmRowSource *source);

#endif
