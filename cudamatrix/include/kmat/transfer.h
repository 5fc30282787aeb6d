/* Copies between the host types and the Cu types. Each converts between precisions. Except after an
 * asynchronous one, the host's memory may be reused, or read, as soon as the call returns. */
#ifndef KMAT_TRANSFER_H
#define KMAT_TRANSFER_H

#include <kmat/cu_types.h>

KM_BEGIN_DECLS

/* dst = op(src); the shapes must already match. */
KmStatus km_cu_matrix_copy_from_host(KmCuMatrix *dst, const KmMatrix *src, KmTrans trans);
KmStatus km_cu_matrix_copy_to_host(const KmCuMatrix *src, KmMatrix *dst, KmTrans trans);
KmStatus km_cu_vector_copy_from_host(KmCuVector *dst, const KmVector *src);
KmStatus km_cu_vector_copy_to_host(const KmCuVector *src, KmVector *dst);

/* The same, after resizing dst to fit. */
KmStatus km_cu_matrix_assign_from_host(KmCuMatrix *dst, const KmMatrix *src, KmTrans trans);
KmStatus km_cu_matrix_assign_to_host(const KmCuMatrix *src, KmMatrix *dst, KmTrans trans);
KmStatus km_cu_vector_assign_from_host(KmCuVector *dst, const KmVector *src);
KmStatus km_cu_vector_assign_to_host(const KmCuVector *src, KmVector *dst);

/* dst = src, in the current queue, without waiting. Do not access the host operand until the queue
 * has completed the copy; either operand may be freed. A copy that changes precision, or whose host
 * memory is not from a resize_pinned call, is synchronous. */
KmStatus km_cu_matrix_copy_from_host_async(KmCuMatrix *dst, const KmMatrix *src);
KmStatus km_cu_matrix_copy_to_host_async(const KmCuMatrix *src, KmMatrix *dst);
KmStatus km_cu_vector_copy_from_host_async(KmCuVector *dst, const KmVector *src);
KmStatus km_cu_vector_copy_to_host_async(const KmCuVector *src, KmVector *dst);

/* Exchanges the shapes, dtypes and contents of two owning objects. */
KmStatus km_cu_matrix_swap_host(KmCuMatrix *cu, KmMatrix *host);
KmStatus km_cu_vector_swap_host(KmCuVector *cu, KmVector *host);

/* km_matrix_resize into page-locked memory, which a GPU reads and writes at full bus bandwidth.
 * With no GPU selected the memory is pageable. */
KmStatus km_matrix_resize_pinned(KmMatrix *m, int64_t rows, int64_t cols, KmResize policy);
KmStatus km_vector_resize_pinned(KmVector *v, int64_t dim, KmResize policy);

/* The number of the GPU that contains the elements, or -1 for the CPU and for an empty object. */
int km_cu_matrix_device(const KmCuMatrix *m);
int km_cu_vector_device(const KmCuVector *v);

KM_END_DECLS
#endif
