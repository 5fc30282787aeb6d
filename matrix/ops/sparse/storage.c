/* Validates sparse matrices, and moves them between the host and a GPU. */
#include <string.h>

#include "matrix/core/operation.h"
#include "matrix/ops/sparse/sparse.h"

/* Not inlined, so that km_check_sparse_operand does not build the view that a message needs. */
[[gnu::cold, gnu::noinline]] static KmStatus reject_values(const KmSparse *s, const char *name) {
  KmDense values = km_make_sparse_values_view(s);
  values.name = name;
  return km_check_operand(&values, KM_ACCEPTED_DTYPES(sparse_build));
}

KmStatus km_check_sparse_operand(const KmSparse *s, const char *name) {
  const KmDense values = km_make_sparse_values_view(s);
  if (!km_is_usable(&values) || !km_dtype_is_in(s->dtype, KM_ACCEPTED_DTYPES(sparse_build)))
    return reject_values(s, name);
  return km_check_sparse_size(s->rows, s->cols, s->count);
}

KmStatus km_stage_sparse(const KmSparse *s, int device_id, KmSparse *staged) {
  *staged = *s;
  staged->memory.role = KM_VIEW;
  if (!s->count || s->memory.device_id == device_id) return KM_OK;
  KM_TRY(km_allocate_sparse(staged, KM_HOST));
  const KmDense to = km_make_sparse_words_view(staged), from = km_make_sparse_words_view(s);
  const KmStatus status = km_transfer_dense(&to, &from, KM_NO_TRANS);
  if (status != KM_OK) km_free_sparse(staged);
  return status;
}

static int32_t find_max_slice_length(const int32_t *starts, int64_t slice_count) {
  int64_t max_length = 0;
  for (int64_t i = 0; i < slice_count; i++)
    max_length = km_max(max_length, starts[i + 1] - starts[i]);
  return (int32_t)max_length;
}

/* Replaces the host matrix *s, which has entries, by a copy on a GPU. The block is assembled in a
 * staging buffer, so that it takes one transfer. */
static KmStatus upload_sparse(KmSparse *s, int device_id) {
  const int64_t row_words = km_make_sparse_words_view(s).cols;
  KmDense staging;
  KM_TRY(
      km_allocate_dense(&staging, 1, row_words + km_count_column_index_words(s), KM_I32, KM_HOST));
  int32_t *index = (int32_t *)staging.data + row_words, *columns = index - s->count;
  memcpy(staging.data, s->values, s->count * km_dtype_size(s->dtype));
  memcpy(columns - (s->rows + 1), s->starts, (s->rows + 1) * sizeof *s->starts);
  memcpy(columns, s->columns, s->count * sizeof *s->columns);
  km_compute_column_index(s, index);
  KmSparse copy = {.rows = s->rows, .cols = s->cols, .count = s->count, .dtype = s->dtype};
  KmStatus status = km_allocate_sparse(&copy, device_id);
  if (status == KM_OK) {
    const KmDense block = {copy.values, 1, staging.cols, staging.cols, KM_I32, copy.memory};
    status = km_transfer_dense(&block, &staging, KM_NO_TRANS);
  }
  copy.longest_row = find_max_slice_length(s->starts, s->rows);
  copy.longest_col = find_max_slice_length(index, s->cols);
  km_free_dense(&staging);
  km_free_sparse(status == KM_OK ? s : &copy);
  if (status == KM_OK) *s = copy;
  return status;
}

KmStatus km_replace_sparse(KmSparse *dst, KmSparse *result, KmStatus status,
                           KmDefaultDeviceFn get_default_device) {
  if (status == KM_OK && result->count) {
    int device_id;
    status = km_get_sparse_target(dst, get_default_device, &device_id);
    if (status == KM_OK && device_id != result->memory.device_id)
      status = upload_sparse(result, device_id);
  }
  km_memory_release(status == KM_OK ? dst->memory : result->memory);
  if (status == KM_OK) *dst = *result;
  return status;
}

KmStatus km_finish_sparse_builder(KmSparseBuilder *builder, KmSparse *dst,
                                  KmDefaultDeviceFn get_default_device) {
  KmSparse result = km_take_built_matrix(builder);
  return km_replace_sparse(dst, &result, KM_OK, get_default_device);
}
