/* The front end of the reductions. Each function checks its own arguments. b is null for a
 * reduction with one input, and `values` receives the two results of a KM_AXIS_ALL. */
#ifndef KM_MATRIX_OPS_REDUCE_REDUCE_H
#define KM_MATRIX_OPS_REDUCE_REDUCE_H

#include "matrix/core/reduce.h"
#include "matrix/ops/storage.h"

/* Reduces all elements, with the parameters p and q. b has the shape and the dtype of a. */
KmStatus km_reduce_all(KmReduceOp op, const KmDense *a, const KmDense *b, double p, double q,
                       double values[2]);
/* dst = alpha * (result 0 of each slice of a and op(b)) + beta * dst. */
KmStatus km_reduce_axis(KmReduceOp op, KmAxis axis, const KmDense *dst, double alpha,
                        const KmDense *a, const KmDense *b, KmTrans trans, double beta);
/* Reduces all elements of a and op(b), which is converted to a's compute dtype. The reduction must
 * have KM_MERGE_SUM and, if b is transposed, KM_B_MAY_TRANSPOSE. */
KmStatus km_reduce_pair(KmReduceOp op, const KmDense *a, const KmDense *b, KmTrans trans,
                        double values[2]);

/* <kmat/reduce.h> documents these. */
KmStatus km_compute_trace(const KmDense *a, bool check_square, double values[2]);
KmStatus km_compute_trace_mat_mat(const KmDense *a, const KmDense *b, KmTrans trans, double *value);
KmStatus km_compute_real_norm(const KmDense *a, double p, double values[2]);
KmStatus km_compute_dot(const KmDense *a, const KmDense *b, double values[2]);
KmStatus km_compute_vec_mat_vec(const KmDense *a, const KmDense *m, const KmDense *b,
                                double values[2]);
KmStatus km_add_mat_vec(const KmDense *dst, double alpha, const KmDense *m, KmTrans trans,
                        const KmDense *x, double beta);
KmStatus km_add_diag_mat_mat(const KmDense *dst, double alpha, const KmDense *m, KmTrans trans_m,
                             const KmDense *n, KmTrans trans_n, double beta);
KmStatus km_compute_mean_var_per_col(const KmDense *mean, const KmDense *var, const KmDense *m);
KmStatus km_find_row_max_id(const KmDense *m, KmDense *ids, KmDefaultDeviceFn get_default_device);

/* `op` is KM_REDUCE_arg_max or KM_REDUCE_arg_min. `index` may be null. */
KmStatus km_find_extremum(KmReduceOp op, const KmDense *a, int64_t *index, double *value);
/* Sets *op to the reduction that computes the p-norm. */
KmStatus km_select_norm_op(double p, KmReduceOp *op);

#endif
