/* The front end of <kmat/sparse.h>. */
#ifndef KM_MATRIX_OPS_SPARSE_SPARSE_H
#define KM_MATRIX_OPS_SPARSE_SPARSE_H

#include "matrix/core/sparse.h"
#include "matrix/ops/storage.h"

/* Converts between KmSparseMatrix and KmCuSparseMatrix. */
#define KM_SPARSE_AS(Type, s)                                                                   \
  ((Type){(s)->values, (s)->starts, (s)->columns, (s)->rows, (s)->cols, (s)->count, (s)->dtype, \
          (s)->memory, (s)->longest_row, (s)->longest_col})
/* The KmSparse for a pointer, which may be null, to a host or Cu struct. */
#define KM_SPARSE_OF(s) ((s) ? KM_SPARSE_AS(KmSparse, s) : (KmSparse){.memory.role = KM_NULL})
#define KM_SPARSE_OPERAND(s) ((KmSparse[1]){KM_SPARSE_OF(s)})
/* Evaluates `status`, a call that may replace `updated`, which is a copy of *s. On success it
 * stores `updated` in *s. It returns from the enclosing function. */
#define KM_RETURN_SPARSE(s, status)                   \
  KmSparse updated = KM_SPARSE_OF(s);                 \
  KM_TRY(status);                                     \
  if (s) *(s) = KM_SPARSE_AS(typeof(*(s)), &updated); \
  return KM_OK

KmStatus km_check_sparse_operand(const KmSparse *s, const char *name);
static inline KmStatus km_check_sparse(const KmSparse *s) {
  return km_check_sparse_operand(s, "s");
}

/* Sets *staged to a view of s if s is on `device_id` or has no entries, and otherwise to a copy in
 * host memory. Free *staged afterwards; that never frees s. */
KmStatus km_stage_sparse(const KmSparse *s, int device_id, KmSparse *staged);
static inline KmStatus km_stage_sparse_on_host(const KmSparse *s, KmSparse *host) {
  return km_stage_sparse(s, KM_HOST, host);
}

/* The device for the next contents of dst: its own if it has entries, and otherwise the default. */
static inline KmStatus km_get_sparse_target(const KmSparse *dst,
                                            KmDefaultDeviceFn get_default_device, int *device_id) {
  *device_id = dst->memory.device_id;
  return dst->count ? KM_OK : get_default_device(device_id);
}

/* If `status` is KM_OK, moves *result to the target device of dst and replaces *dst by it. After
 * any failure, *result is freed and *dst is unchanged. */
KmStatus km_replace_sparse(KmSparse *dst, KmSparse *result, KmStatus status,
                           KmDefaultDeviceFn get_default_device);
/* km_replace_sparse with the builder's matrix. */
KmStatus km_finish_sparse_builder(KmSparseBuilder *builder, KmSparse *dst,
                                  KmDefaultDeviceFn get_default_device);

/* The implementations of the public functions. Each validates its own arguments. */

KmStatus km_sparse_resize(KmSparse *s, int64_t rows, int64_t cols, KmResize policy);
KmStatus km_sparse_assign_elements(KmSparse *dst, int64_t rows, int64_t cols,
                                   const KmElement *elements, int64_t count,
                                   KmDefaultDeviceFn get_default_device);
KmStatus km_sparse_assign_indexes(KmSparse *dst, const KmDense *indexes, const KmDense *weights,
                                  int64_t dim, KmTrans trans, KmDefaultDeviceFn get_default_device);
KmStatus km_sparse_assign_mat(KmSparse *dst, const KmDense *src,
                              KmDefaultDeviceFn get_default_device);
KmStatus km_sparse_assign(KmSparse *dst, const KmSparse *src, KmTrans trans,
                          KmDefaultDeviceFn get_default_device);
KmStatus km_sparse_select_rows(KmSparse *dst, const KmDense *indexes, const KmSparse *src,
                               KmDefaultDeviceFn get_default_device);
/* get_block(parts, i) returns parts[i]. */
KmStatus km_sparse_append_rows(KmSparse *dst, const void *parts, int64_t count,
                               KmSparse (*get_block)(const void *, int64_t),
                               KmDefaultDeviceFn get_default_device);

/* dst = alpha * op(s), or dst += alpha * op(s) if `accumulates`. */
KmStatus km_sparse_spread(const KmDense *dst, double alpha, const KmSparse *s, KmTrans trans,
                          bool accumulates);
KmStatus km_trace_mat_smat(const KmDense *a, const KmSparse *s, KmTrans trans, double values[2]);
/* dst = alpha * op(s) * dense + beta * dst, or with the factors swapped if `dense_first`. */
KmStatus km_sparse_multiply(const KmDense *dst, double alpha, const KmSparse *s, KmTrans trans,
                            const KmDense *dense, bool dense_first, double beta);
/* Submits a validated product, on transposed copies if the backend asks for that. */
KmStatus km_run_sparse_product_args(KmSparseProductArgs *args);

#endif
