/* Integer arrays, of dtype KM_I32 (the default) or KM_I64. Operations that take indexes require
 * KM_I32. An array keeps its dtype, and rejects any value that the dtype cannot represent.
 * <kmat/storage.h> describes ownership and views. */
#ifndef KMAT_ARRAY_H
#define KMAT_ARRAY_H

#include <kmat/types.h>

KM_BEGIN_DECLS

KmStatus km_array_resize(KmArray *a, int64_t dim, KmResize policy);
void km_array_free(KmArray *a);
KmStatus km_array_swap(KmArray *a, KmArray *b);

/* A view of the caller's memory. */
KmArray km_array_wrap(int32_t *data, int64_t dim);
KmArray km_array_wrap_i64(int64_t *data, int64_t dim);
KmArray km_array_range(const KmArray *a, int64_t offset, int64_t dim);

/* dst = src. The dtypes may differ, but the lengths must match. A copy from KM_I64 on a GPU to
 * KM_I32 waits for the GPU. */
KmStatus km_array_copy_from_array(KmArray *dst, const KmArray *src);
/* The same, after resizing dst to fit. */
KmStatus km_array_assign(KmArray *dst, const KmArray *src);
/* Resizes dst to `dim`, and fills it from host memory. */
KmStatus km_array_assign_values(KmArray *dst, const int32_t *values, int64_t dim);
KmStatus km_array_assign_values_i64(KmArray *dst, const int64_t *values, int64_t dim);
/* Copies all of src to `values`, a host buffer of `capacity` elements. */
KmStatus km_array_copy_to_values(const KmArray *src, int32_t *values, int64_t capacity);
KmStatus km_array_copy_to_values_i64(const KmArray *src, int64_t *values, int64_t capacity);

/* Every element = 0. */
KmStatus km_array_set_zero(KmArray *dst);
/* Every element = value. */
KmStatus km_array_set(KmArray *dst, int64_t value);
/* dst[i] = base + i. */
KmStatus km_array_sequence(KmArray *dst, int64_t base);
/* dst[i] += value, modulo 2^32 or 2^64. */
KmStatus km_array_add(KmArray *dst, int64_t value);

/* Returns the minimum element, or the dtype's maximum value for an empty array or an error. */
int64_t km_array_min(const KmArray *a);
/* Returns the maximum element, or the dtype's minimum value for an empty array or an error. */
int64_t km_array_max(const KmArray *a);

/* These access one element, and check i. After an error, the result is the dtype's minimum value.
 * On a GPU, each read is a transfer. */
int64_t km_array_get(const KmArray *a, int64_t i);
KmStatus km_array_put(KmArray *a, int64_t i, int64_t value);

KM_END_DECLS
#endif
