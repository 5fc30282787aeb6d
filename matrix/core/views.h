/* The public views. Each checks its arguments, and sets *view only on success. */
#ifndef KM_MATRIX_CORE_VIEWS_H
#define KM_MATRIX_CORE_VIEWS_H

#include "matrix/core/dense.h"

#define KM_INVALID_VIEW ((KmDense){.rows = -1, .cols = -1, .memory.role = KM_INVALID})

/* Finds the device of external memory, for the host API or the Cu API. */
typedef KmStatus (*KmFindDeviceFn)(const void *data, int *device_id);
KmStatus km_host_find_device(const void *data, int *device_id);

KmStatus km_wrap_dense(KmDense *view, void *data, KmDtype dtype, int64_t rows, int64_t cols,
                       int64_t stride, KmFindDeviceFn find_device);
KmStatus km_get_range_view(KmDense *view, const KmDense *m, int64_t r, int64_t rows, int64_t c,
                           int64_t cols);
KmStatus km_get_row_step_view(KmDense *view, const KmDense *m, int64_t r, int64_t rows,
                              int64_t step);
KmStatus km_get_reshaped_view(KmDense *view, const KmDense *m, int64_t rows, int64_t cols);
KmStatus km_get_flat_view(KmDense *view, const KmDense *m);
KmStatus km_get_real_view(KmDense *view, const KmDense *m);
KmStatus km_get_complex_view(KmDense *view, const KmDense *m);

#endif
