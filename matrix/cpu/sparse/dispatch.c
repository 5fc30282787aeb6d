/* Selects the CPU implementation of each sparse operation. */
#include "matrix/core/allocation.h"
#include "matrix/cpu/backend.h"
#include "matrix/cpu/sparse/build.h"
#include "matrix/cpu/variants.h"

/* A product that uses each entry more often than this is faster with a column index. */
constexpr int MAX_SCATTER_WIDTH = 96;

KM_DECLARE_CPU_VARIANTS(typeof(KmStatus(const KmSparseProductArgs *)), km_multiply_sparse);
KM_DEFINE_CPU_DISPATCH(km_cpu_run_sparse_visit, KmSparseVisitArgs, args->dense.dtype)

KmStatus km_cpu_run_sparse_product(const KmSparseProductArgs *args) {
  auto const multiply = KM_CPU_VARIANT(km_multiply_sparse, args->dst.dtype);
  if (!args->by_columns) return multiply(args);
  const KmSparse *s = args->matrix;
  KmSparseProductArgs product = *args;
  product.scatters = s->count >= s->cols && (args->transposed || s->count >= 4 * s->rows) &&
                     (args->transposed ? args->dst.rows : args->dst.cols) <= MAX_SCATTER_WIDTH;
  if (product.scatters) return multiply(&product);
  KmDense column_index;
  KM_TRY(km_allocate_dense(&column_index, 1, km_count_column_index_words(s), KM_I32, KM_HOST));
  product.s = km_compute_column_index(s, column_index.data);
  const KmStatus status = multiply(&product);
  km_free_dense(&column_index);
  return status;
}

KmStatus km_cpu_run_sparse_build(const KmSparseBuildArgs *args) {
  const KmSparseSource *source = args->source;
  switch (source->kind) {
    case KM_SPARSE_FROM_ELEMENTS:
      return km_build_from_elements(args->result, source->elements, source->element_count);
    case KM_SPARSE_FROM_INDEXES:
      return km_build_from_indexes(args->result, source->indexes.data, &source->dense);
    case KM_SPARSE_FROM_DENSE: return km_build_from_dense(args->result, &source->dense);
    case KM_SPARSE_FROM_COPY: return km_build_copy(args->result, &source->matrix);
    case KM_SPARSE_FROM_TRANSPOSE: return km_build_transpose(args->result, &source->matrix);
    case KM_SPARSE_FROM_ROWS:
      return km_build_selected_rows(args->result, source->indexes.data, &source->matrix);
  }
  __builtin_unreachable();
}

/* A host matrix stores no column index. */
KmStatus km_cpu_run_sparse_index(const KmSparseIndexArgs *) { return KM_OK; }
