/* The front end of the map, which validates every element-wise, broadcast and gather call. */
#ifndef KM_MATRIX_OPS_MAP_MAP_H
#define KM_MATRIX_OPS_MAP_MAP_H

#include "matrix/core/map.h"

typedef struct KmMapInput {
  const KmDense *view;
  KmAccess access;
  bool converts;        /* its precision may differ from that of dst */
  const KmDense *index; /* the map checks its length; the caller checks its values */
  int64_t shift;
} KmMapInput;

/* The inputs of km_run_map, each as {&dense} or {&dense, access, ...}. */
#define KM_INPUTS(...) ((const KmMapInput[]){__VA_ARGS__})

/* Validates the operands and runs the formula with scalars p and q. Only a KM_DIRECT or KM_GROUPED
 * input may alias dst; any other overlap is an error.
 *
 * dst may have any real dtype. It may be complex if the formula has a complex form, each access
 * mode is KM_DIRECT, KM_PER_COL, KM_PER_ROW or KM_TRANSPOSED, and the input that the formula
 * accumulates, if any, is dst itself; the inputs may then be real or complex. A caller that accepts
 * only real operands must check dst. KM_MAP_copy also copies KM_I32 arrays. */
KmStatus km_run_map(KmMapOp op, const KmDense *dst, const KmMapInput *in, double p, double q);
/* Runs the complex form of `op` with complex scalars. dst must be complex, unless the result of
 * the form is real. */
KmStatus km_run_complex_map(KmMapOp op, const KmDense *dst, const KmMapInput *in, KmC128 p,
                            KmC128 q);
/* Validates a map whose dst must be real, without running it. A call that consists of
 * several operations uses this so that it cannot fail after it has written an output. */
KmStatus km_check_real_map(KmMapOp op, const KmDense *dst, const KmMapInput *in);

/* Submits a validated, non-empty map, after copying the inputs that its kernels cannot read. */
KmStatus km_submit_map_with_copies(KmMapOp op, const KmDense *dst, const KmMapInput *in,
                                   bool is_complex, KmC128 p, KmC128 q);

/* The same elements as another dtype of the same size. */
static inline KmDense km_reinterpret_as(KmDense d, KmDtype dtype) {
  d.dtype = dtype;
  return d;
}

/* The access mode that reads op(x). km_run_map rejects the result for any other `trans`. */
static inline KmAccess km_get_trans_access(KmTrans trans) {
  return trans == KM_NO_TRANS ? KM_DIRECT : trans == KM_TRANS ? KM_TRANSPOSED : (KmAccess)-1;
}

/* For a real operand, the conjugate transpose is the transpose. */
static inline KmTrans km_get_real_trans(KmTrans trans) {
  return trans == KM_CONJ_TRANS ? KM_TRANS : trans;
}

static inline KmStatus km_fill_dense(const KmDense *dst, double value) {
  return km_run_map(KM_MAP_set, dst, nullptr, value, 0);
}

static inline KmStatus km_run_unary_map(KmMapOp op, const KmDense *dst, const KmDense *src,
                                        double p, double q) {
  return km_run_map(op, dst, KM_INPUTS({src}), p, q);
}

/* dst = op(src) on one device, converting the dtype. src may alias dst. */
KmStatus km_copy_dense(const KmDense *dst, const KmDense *src, KmTrans trans);
/* The case of km_run_axpby in which x may be the transpose of dst. */
KmStatus km_add_transposed(const KmDense *dst, double alpha, const KmMapInput in[2]);

/* dst = alpha * x + beta * dst; beta = 0 ignores dst. This is inline because passing a KmMapInput
 * by value takes a quarter of the time of a small call. */
static inline KmStatus km_run_axpby(const KmDense *dst, double alpha, KmMapInput x, double beta) {
  const KmMapInput in[] = {x, {dst}};
  if (beta == 1 && x.access == KM_TRANSPOSED) return km_add_transposed(dst, alpha, in);
  return km_run_map(beta == 0 ? KM_MAP_scale : KM_MAP_axpby, dst, in, alpha, beta);
}

/* dst = alpha * x * y + beta * dst; beta = 0 ignores dst. */
static inline KmStatus km_add_product(const KmDense *dst, double alpha, KmMapInput x, KmMapInput y,
                                      double beta) {
  return km_run_map(beta == 0 ? KM_MAP_product : KM_MAP_add_product, dst, KM_INPUTS(x, y, {dst}),
                    alpha, beta);
}

/* dst = alpha * op(a) + beta * dst for a complex dst, converting the dtype. a may alias dst. */
KmStatus km_run_complex_axpby(const KmDense *dst, KmC128 alpha, const KmDense *a, KmTrans trans,
                              KmC128 beta);

#endif
