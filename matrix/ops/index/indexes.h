/* Validation of the index arrays that gathers and scatters take. */
#ifndef KM_MATRIX_OPS_INDEX_INDEXES_H
#define KM_MATRIX_OPS_INDEX_INDEXES_H

#include "matrix/core/operation.h"

static inline KmIndexes km_make_indexes(const KmDense *array, KmIndexKind kind, int64_t rows,
                                        int64_t cols) {
  const int64_t stride = kind >= KM_INDEX_PAIR ? 2 : 1;
  return (KmIndexes){array->data, array->cols / stride, stride, kind, rows, cols};
}

/* `array` is a live i32 array of `length` elements, on the device of `output` and disjoint from it.
 */
static inline KmStatus km_check_index_array(const KmDense *output, const KmDense *array,
                                            int64_t length) {
  KM_TRY(km_check_index_operand(array));
  if (array->cols != length) {
    return KM_FAIL(KM_ERR_SHAPE, "%s has %" PRId64 " elements; expected %" PRId64,
                   km_get_name(array), array->cols, length);
  }
  KM_TRY(km_check_same_device(output, array));
  return km_check_disjoint(output, array);
}

/* See KmIndexCheckArgs. This may launch a kernel, so it must be the last check of a call. */
static inline KmStatus km_check_entries(const KmDense *array, const KmIndexes *list,
                                        bool kernel_verifies, bool *distinct) {
  if (list->count == 0) return KM_OK;
  const KmIndexCheckArgs args = {array, list, kernel_verifies, distinct};
  return KM_SUBMIT(index_check, km_get_device_id(array), &args, {array, KM_READS});
}

#endif
