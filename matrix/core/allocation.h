/* Allocation of KmDense objects on any device. */
#ifndef KM_MATRIX_CORE_ALLOCATION_H
#define KM_MATRIX_CORE_ALLOCATION_H

#include "matrix/core/dense.h"

#define KM_MAX_ELEMENTS ((int64_t)1 << 48)

/* Gets the device on which the host API or the Cu API allocates an object that has no storage. */
typedef KmStatus (*KmDefaultDeviceFn)(int *device_id);
KmStatus km_host_get_default_device(int *device_id);

/* Checks that an object can have this shape and dtype. */
static inline KmStatus km_check_size(int64_t rows, int64_t cols, KmDtype dtype) {
  if (!km_dtype_size(dtype)) {
    return KM_FAIL(KM_ERR_DTYPE, "dtype is %d; expected a KmDtype", (int)dtype);
  }
  if ((rows | cols) < 0) {
    return KM_FAIL(KM_ERR_SHAPE, "the shape is " KM_SHAPE "; expected no negative size", rows,
                   cols);
  }
  int64_t element_count;
  if (rows > KM_MAX_ELEMENTS || cols > KM_MAX_ELEMENTS ||
      __builtin_mul_overflow(rows, cols, &element_count) || element_count > KM_MAX_ELEMENTS) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "the shape " KM_SHAPE " is too large; expected at most 2^48 elements", rows,
                   cols);
  }
  return KM_OK;
}

/* Makes *d a new packed owner with uninitialised elements. On failure *d is empty. */
KmStatus km_allocate_dense(KmDense *d, int64_t rows, int64_t cols, KmDtype dtype, int device_id);
/* Makes an owner empty and keeps its dtype. Does nothing to a view. */
void km_free_dense(KmDense *d);

#endif
