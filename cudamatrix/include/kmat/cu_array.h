/* The Cu mirror of <kmat/array.h>, which describes each function. */
#ifndef KMAT_CU_ARRAY_H
#define KMAT_CU_ARRAY_H

#include <kmat/array.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

KmStatus km_cu_array_resize(KmCuArray *a, int64_t dim, KmResize policy);
void km_cu_array_free(KmCuArray *a);
KmStatus km_cu_array_swap(KmCuArray *a, KmCuArray *b);
KmCuArray km_cu_array_wrap(int32_t *data, int64_t dim);
KmCuArray km_cu_array_wrap_i64(int64_t *data, int64_t dim);
KmCuArray km_cu_array_range(const KmCuArray *a, int64_t offset, int64_t dim);
KmStatus km_cu_array_copy_from_array(KmCuArray *dst, const KmCuArray *src);
KmStatus km_cu_array_assign(KmCuArray *dst, const KmCuArray *src);
KmStatus km_cu_array_assign_values(KmCuArray *dst, const int32_t *values, int64_t dim);
KmStatus km_cu_array_assign_values_i64(KmCuArray *dst, const int64_t *values, int64_t dim);
KmStatus km_cu_array_copy_to_values(const KmCuArray *src, int32_t *values, int64_t capacity);
KmStatus km_cu_array_copy_to_values_i64(const KmCuArray *src, int64_t *values, int64_t capacity);
KmStatus km_cu_array_set_zero(KmCuArray *dst);
KmStatus km_cu_array_set(KmCuArray *dst, int64_t value);
KmStatus km_cu_array_sequence(KmCuArray *dst, int64_t base);
KmStatus km_cu_array_add(KmCuArray *dst, int64_t value);
int64_t km_cu_array_min(const KmCuArray *a);
int64_t km_cu_array_max(const KmCuArray *a);
int64_t km_cu_array_get(const KmCuArray *a, int64_t i);
KmStatus km_cu_array_put(KmCuArray *a, int64_t i, int64_t value);

/* Copies to and from a host array, as in <kmat/transfer.h>. A GPU array that is filled whole from
 * the host notes its range until kmat next writes to it, so that a gather need not check it again.
 * To write indexes with a kernel of your own, use an array that has just been resized. */
KmStatus km_cu_array_copy_from_host(KmCuArray *dst, const KmArray *src);
KmStatus km_cu_array_copy_to_host(const KmCuArray *src, KmArray *dst);
KmStatus km_cu_array_assign_from_host(KmCuArray *dst, const KmArray *src);
KmStatus km_cu_array_assign_to_host(const KmCuArray *src, KmArray *dst);

KM_END_DECLS
#endif
