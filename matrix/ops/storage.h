/* Allocating, resizing and moving KmDense objects of any dtype. */
#ifndef KM_MATRIX_OPS_STORAGE_H
#define KM_MATRIX_OPS_STORAGE_H

#include "matrix/core/allocation.h"

/* The public resize. `stride` is NULL if any stride is acceptable. On failure *d is unchanged. */
KmStatus km_resize_dense(KmDense *d, int64_t rows, int64_t cols, KmResize policy,
                         const KmStride *stride, KmDefaultDeviceFn get_default_device);
/* The same, always into new, packed host memory from `allocate_host`. */
KmStatus km_resize_dense_with_allocator(KmDense *d, int64_t rows, int64_t cols, KmResize policy,
                                        KmAllocateFn allocate_host);
/* Makes *d an int32 array of `dim` uninitialised elements on `device_id`. */
KmStatus km_resize_index_output(KmDense *d, int64_t dim, int device_id);

/* Submits a transfer without validation. KmTransferArgs gives the conditions. */
KmStatus km_submit_transfer(const KmDense *dst, const KmDense *src, bool is_asynchronous);
/* dst = op(src) between any devices and dtypes. Checks the shapes. */
KmStatus km_transfer_dense(const KmDense *dst, const KmDense *src, KmTrans trans);
/* km_transfer_dense, after resizing dst. */
KmStatus km_assign_dense(KmDense *dst, const KmDense *src, KmTrans trans,
                         KmDefaultDeviceFn get_default_device);

/* Must precede every swap of two owners: on success it records the swap for graphs. */
KmStatus km_prepare_swap(const KmDense *a, const KmDense *b);
/* Swaps the contents of two owners, each of which stays on its device. */
KmStatus km_swap_across_devices(KmDense *a, KmDefaultDeviceFn get_a_device, KmDense *b,
                                KmDefaultDeviceFn get_b_device);
KmStatus km_transpose_dense(KmDense *m);
KmStatus km_remove_dense_row(KmDense *m, int64_t r);
KmStatus km_remove_dense_element(KmDense *v, int64_t i);
KmStatus km_get_dense_element(const KmDense *m, int64_t r, int64_t c, double *value);
KmStatus km_put_dense_element(const KmDense *m, int64_t r, int64_t c, double value);
KmStatus km_get_dense_complex_element(const KmDense *m, int64_t r, int64_t c, KmC128 *value);
KmStatus km_put_dense_complex_element(const KmDense *m, int64_t r, int64_t c, KmC128 value);

#endif
