/* The front end of <kmat/array.h>. */
#ifndef KM_MATRIX_OPS_INDEX_ARRAY_H
#define KM_MATRIX_OPS_INDEX_ARRAY_H

#include "matrix/core/views.h"
#include "matrix/ops/integers.h"
#include "matrix/ops/storage.h"

KmStatus km_resize_integers(KmDense *a, int64_t dim, KmResize policy,
                            KmDefaultDeviceFn get_default_device);
/* Makes a view of `dim` integers in the caller's memory on `device_id`. */
KmStatus km_wrap_integers(KmDense *view, const void *data, KmDtype dtype, int64_t dim,
                          int device_id);
/* dst = src, on any two devices. */
KmStatus km_copy_integers(const KmDense *dst, const KmDense *src);
/* The same, after resizing dst. src may be a view of dst. */
KmStatus km_assign_integers(KmDense *dst, const KmDense *src, KmDefaultDeviceFn get_default_device);

KmStatus km_set_integers(const KmDense *dst, int64_t value);
KmStatus km_set_integer_sequence(const KmDense *dst, int64_t base);
KmStatus km_add_to_integers(const KmDense *dst, int64_t value);
/* Leaves *min and *max unchanged if `a` is empty. */
KmStatus km_find_integer_bounds(const KmDense *a, int64_t *min, int64_t *max);

/* km_wrap_integers, on the device that `find_device` finds for `data`. */
KmStatus km_wrap_external_integers(KmDense *view, const void *data, KmDtype dtype, int64_t dim,
                                   KmFindDeviceFn find_device);

KmStatus km_get_integer_range(KmDense *view, const KmDense *a, int64_t offset, int64_t dim);
KmStatus km_assign_integer_values(KmDense *dst, const void *values, KmDtype dtype, int64_t dim,
                                  KmDefaultDeviceFn get_default_device);
KmStatus km_copy_integers_to_values(const KmDense *src, void *values, KmDtype dtype,
                                    int64_t capacity);
KmStatus km_get_integer(const KmDense *a, int64_t i, int64_t *value);
KmStatus km_put_integer(const KmDense *a, int64_t i, int64_t value);

#endif
