/* Element-wise calls that validate a scalar, select a formula or run more than one map. The public
 * headers document those without a comment. */
#ifndef KM_MATRIX_OPS_MAP_ELEMENTWISE_H
#define KM_MATRIX_OPS_MAP_ELEMENTWISE_H

#include "matrix/ops/map/map.h"

/* dst = op(dst, x), where the precision of x may differ from that of dst. */
static inline KmStatus km_update_elements(KmMapOp op, const KmDense *dst, const KmDense *x,
                                          KmAccess access) {
  return km_run_map(op, dst, KM_INPUTS({dst}, {x, access, .converts = true}), 0, 0);
}

/* For a function that accepts only real operands, but whose formula has a complex form. */
static inline KmStatus km_reject_complex(const KmDense *dst) {
  return km_is_complex(dst->dtype) ? km_check_operand(dst, KM_REAL_DTYPES) : KM_OK;
}

/* dst += alpha * op(a). */
static inline KmStatus km_add_mat(const KmDense *dst, double alpha, const KmDense *a,
                                  KmTrans trans) {
  KM_TRY(km_check_any_trans(trans));
  if (trans == KM_CONJ_TRANS && km_is_complex(a->dtype)) {
    return km_run_complex_axpby(dst, alpha, a, trans, 1);
  }
  return km_run_axpby(
      dst, alpha, (KmMapInput){a, km_get_trans_access(km_get_real_trans(trans)), .converts = true},
      1);
}

/* dst = alpha * op(a) * v + beta * dst, where `access` broadcasts the vector v. */
static inline KmStatus km_add_diagonal_product(const KmDense *dst, double alpha, const KmDense *a,
                                               KmTrans trans, const KmDense *v, KmAccess access,
                                               double beta) {
  KM_TRY(km_reject_complex(dst));
  KM_TRY(km_check_trans(trans));
  return km_add_product(dst, alpha, (KmMapInput){a, km_get_trans_access(trans)},
                        (KmMapInput){v, access, .converts = true}, beta);
}

KmStatus km_apply_pow(const KmDense *dst, const KmDense *src, double power);
KmStatus km_apply_pow_abs(const KmDense *dst, const KmDense *src, double power, bool include_sign);
KmStatus km_apply_exp_limited(const KmDense *dst, const KmDense *src, double low, double high);
KmStatus km_ensure_nonzero(const KmDense *dst, const KmDense *src, double eps);
KmStatus km_add_outer_product_plus_minus(const KmDense *plus, const KmDense *minus, double alpha,
                                         const KmDense *a, const KmDense *b);
KmStatus km_regularize_l1(const KmDense *w, const KmDense *grad, double l1, double lr);

/* dst = op(dst), with the scalars p and q. */
static inline KmStatus km_run_map_in_place(KmMapOp op, const KmDense *dst, double p, double q) {
  return km_run_unary_map(op, dst, dst, p, q);
}

/* dst = alpha * dst, for a dst that must be real. */
static inline KmStatus km_scale_real(const KmDense *dst, double alpha) {
  KM_TRY(km_reject_complex(dst));
  return km_run_map_in_place(KM_MAP_scale, dst, alpha, 0);
}

/* dst = op(a, b). */
static inline KmStatus km_run_binary_map(KmMapOp op, const KmDense *dst, const KmDense *a,
                                         const KmDense *b) {
  return km_run_map(op, dst, KM_INPUTS({a}, {b}), 0, 0);
}

/* dst = scaled * (alpha where value is positive, else beta), with alpha and beta per column. */
static inline KmStatus km_apply_prelu(const KmDense *dst, const KmDense *value,
                                      const KmDense *scaled, const KmDense *alpha,
                                      const KmDense *beta) {
  return km_run_map(KM_MAP_prelu, dst,
                    KM_INPUTS({value}, {scaled}, {alpha, KM_PER_COL}, {beta, KM_PER_COL}), 0, 0);
}

#endif
