/* The front end of the functions in <kmat/nnet.h> that reduce rows or groups. */
#ifndef KM_MATRIX_OPS_NN_NNET_H
#define KM_MATRIX_OPS_NN_NNET_H

#include "matrix/core/dense.h"
#include "matrix/core/reduce.h"

/* Reduces each row of a and b, which may be null, and emits to dst. */
KmStatus km_reduce_and_emit_rows(KmReduceOp op, const KmDense *dst, const KmDense *a,
                                 const KmDense *b);
/* Reduces all elements of a, emits to dst, and stores the two results in `values`. */
KmStatus km_reduce_and_emit_all(KmReduceOp op, const KmDense *dst, const KmDense *a,
                                double values[2]);

/* <kmat/nnet.h> documents these. With a null out_deriv, the last one is group_pnorm_deriv. */
KmStatus km_normalize_per_row(const KmDense *dst, const KmDense *src, double target_rms,
                              bool add_log_stddev);
KmStatus km_diff_normalize_per_row(const KmDense *in_deriv, const KmDense *src,
                                   const KmDense *out_deriv, double target_rms,
                                   bool add_log_stddev);
KmStatus km_compute_group_max(const KmDense *dst, const KmDense *src);
KmStatus km_compute_group_pnorm(const KmDense *dst, const KmDense *src, double p);
KmStatus km_diff_group_pnorm(const KmDense *dst, const KmDense *in, const KmDense *out,
                             const KmDense *out_deriv, double p);

#endif
