#include "matrix/core/views.h"

#include "matrix/core/allocation.h"

KmStatus km_host_find_device(const void *, int *device_id) {
  return km_host_get_default_device(device_id);
}

/* C aligns a complex number to the size of a component; a GPU needs the size of the element. */
static KmStatus check_aligned(const void *data, KmDtype dtype, int device_id) {
  const size_t alignment =
      km_dtype_size(dtype) / (device_id == KM_HOST && km_is_complex(dtype) ? 2 : 1);
  if (((uintptr_t)data & (alignment - 1)) == 0) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "data is %p; expected an address aligned to %zu bytes for %s",
                 data, alignment, km_dtype_name(dtype));
}

KmStatus km_wrap_dense(KmDense *view, void *data, KmDtype dtype, int64_t rows, int64_t cols,
                       int64_t stride, KmFindDeviceFn find_device) {
  KM_TRY(km_check_size(rows, cols, dtype));
  if (stride < cols) {
    return KM_FAIL(KM_ERR_SHAPE, "stride is %" PRId64 "; expected at least cols, %" PRId64, stride,
                   cols);
  }
  KM_TRY(km_check_size(rows, stride, dtype));
  int device_id = KM_HOST;
  if (rows == 0 || cols == 0) {
    data = nullptr;
  } else if (!data) {
    return KM_FAIL(KM_ERR_ARGUMENT, "data is a null pointer; expected " KM_SHAPE " elements", rows,
                   cols);
  } else {
    KM_TRY(find_device(data, &device_id));
    KM_TRY(check_aligned(data, dtype, device_id));
  }
  *view = (KmDense){data, rows, cols, stride, dtype, {.device_id = device_id, .role = KM_VIEW}};
  return KM_OK;
}

/* The caller may use the view's address in its own kernels, so a graph must retain its block. */
static inline KmStatus check_parent(const KmDense *m, KmDtypeMask expected) {
  KM_TRY(km_check_operand(m, expected));
  km_report_storage_use(m->memory, KM_STORAGE_REFERENCED);
  return KM_OK;
}

KmStatus km_get_range_view(KmDense *view, const KmDense *m, int64_t r, int64_t rows, int64_t c,
                           int64_t cols) {
  KM_TRY(check_parent(m, KM_ALL_DTYPES));
  KM_TRY(km_check_range(m, r, rows, c, cols));
  *view = km_make_submatrix(m, r, rows, c, cols);
  return KM_OK;
}

KmStatus km_get_row_step_view(KmDense *view, const KmDense *m, int64_t r, int64_t rows,
                              int64_t step) {
  KM_TRY(check_parent(m, KM_REAL_DTYPES | KM_COMPLEX_DTYPES));
  if (step < 1) return KM_FAIL(KM_ERR_ARGUMENT, "step is %" PRId64 "; expected at least 1", step);
  KM_TRY(km_check_range(m, r, rows, 0, m->cols));
  if (rows > 1 && step > (m->rows - 1 - r) / (rows - 1)) {
    return KM_FAIL(KM_ERR_RANGE,
                   "%" PRId64 " rows from row %" PRId64 " in steps of %" PRId64
                   " are outside " KM_OPERAND,
                   rows, r, step, KM_OPERAND_OF(m));
  }
  *view = km_make_submatrix(m, r, rows, 0, m->cols);
  if (rows > 1) view->stride *= step;
  return KM_OK;
}

KmStatus km_get_reshaped_view(KmDense *view, const KmDense *m, int64_t rows, int64_t cols) {
  KM_TRY(check_parent(m, KM_REAL_DTYPES | KM_COMPLEX_DTYPES));
  KM_TRY(km_check_size(rows, cols, m->dtype));
  if (rows * cols != m->rows * m->cols) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "the shape " KM_SHAPE " has %" PRId64 " elements; expected %" PRId64
                   ", as in " KM_OPERAND,
                   rows, cols, rows * cols, m->rows * m->cols, KM_OPERAND_OF(m));
  }
  if (!km_is_packed(m) && !km_is_empty(m)) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " is not packed: its stride is %" PRId64 "; expected %" PRId64,
                   KM_OPERAND_OF(m), m->stride, m->cols);
  }
  *view = km_make_strided_view(m, rows, cols, cols);
  return KM_OK;
}

KmStatus km_get_flat_view(KmDense *view, const KmDense *m) {
  KM_TRY(km_check_float_operand(m));
  return km_get_reshaped_view(view, m, 1, m->rows * m->cols);
}

KmStatus km_get_real_view(KmDense *view, const KmDense *m) {
  KM_TRY(check_parent(m, KM_COMPLEX_DTYPES));
  *view = km_make_real_view(m);
  return KM_OK;
}

/* The complex type whose components have the compute dtype `component`. */
static KmDtype find_complex_dtype(KmDtype component) {
  KmDtype dtype = 0;
  while (!km_is_complex(dtype) || km_get_compute_dtype(dtype) != component) dtype++;
  return dtype;
}

KmStatus km_get_complex_view(KmDense *view, const KmDense *m) {
  KM_TRY(check_parent(m, KM_COMPUTE_DTYPES));
  if (m->cols % 2) {
    return KM_FAIL(KM_ERR_SHAPE, KM_OPERAND " has an odd column count; expected whole pairs",
                   KM_OPERAND_OF(m));
  }
  if (m->rows > 1 && m->stride % 2) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " has stride %" PRId64 "; expected an even stride, for whole pairs",
                   KM_OPERAND_OF(m), m->stride);
  }
  KM_TRY(check_aligned(m->data, find_complex_dtype(m->dtype), km_get_device_id(m)));
  *view = km_make_strided_view(m, m->rows, m->cols / 2, m->stride / 2);
  view->dtype = find_complex_dtype(m->dtype);
  return KM_OK;
}
