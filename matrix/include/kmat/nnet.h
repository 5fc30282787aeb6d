/* Neural-network nonlinearities and their derivatives. dst may alias any input of the same shape.
 */
#ifndef KMAT_NNET_H
#define KMAT_NNET_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* dst = 1 / (1 + exp(-src)). */
KmStatus km_matrix_sigmoid(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_sigmoid(KmVector *dst, const KmVector *src);
/* dst = log(1 + exp(src)). */
KmStatus km_matrix_soft_hinge(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_soft_hinge(KmVector *dst, const KmVector *src);
/* dst = src * (1 + erf(src / sqrt(2))) / 2, the exact GELU rather than its tanh approximation. */
KmStatus km_matrix_apply_gelu(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_apply_gelu(KmVector *dst, const KmVector *src);
/* dst = src / (1 + exp(-src)), which is also called swish. */
KmStatus km_matrix_apply_silu(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_apply_silu(KmVector *dst, const KmVector *src);
/* dst = diff times the derivative of GELU at src, which is GELU's input. */
KmStatus km_matrix_diff_gelu(KmMatrix *dst, const KmMatrix *src, const KmMatrix *diff);
KmStatus km_vector_diff_gelu(KmVector *dst, const KmVector *src, const KmVector *diff);
/* dst = diff times the derivative of SiLU at src, which is SiLU's input. */
KmStatus km_matrix_diff_silu(KmMatrix *dst, const KmMatrix *src, const KmMatrix *diff);
KmStatus km_vector_diff_silu(KmVector *dst, const KmVector *src, const KmVector *diff);
/* dst = diff * value * (1 - value), where value is sigmoid's output. */
KmStatus km_matrix_diff_sigmoid(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff);
KmStatus km_vector_diff_sigmoid(KmVector *dst, const KmVector *value, const KmVector *diff);
/* dst = diff * (1 - value^2), where value is tanh's output. */
KmStatus km_matrix_diff_tanh(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff);
KmStatus km_vector_diff_tanh(KmVector *dst, const KmVector *value, const KmVector *diff);
/* dst(r, c) = src(r, c) * (src(r, c) > 0 ? alpha[c] : beta[c]). */
KmStatus km_matrix_parametric_relu(KmMatrix *dst, const KmMatrix *src, const KmVector *alpha,
                                   const KmVector *beta);
/* dst(r, c) = diff(r, c) * (value(r, c) > 0 ? alpha[c] : beta[c]), where value is the input. */
KmStatus km_matrix_diff_parametric_relu(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff,
                                        const KmVector *alpha, const KmVector *beta);
/* Where w != 0, with s = sign(w) * l1: if w - lr * grad - s is not on the same side of "> 0" as w,
 * both w and grad become 0; otherwise w -= s. */
KmStatus km_matrix_regularize_l1(KmMatrix *w, KmMatrix *grad, double l1, double lr);

/* In a softmax, a single +inf receives all the weight. Several +inf, or only -inf, give NaN. */

/* dst = exp(src - z), where z = log(sum of exp(src)) over all elements. Returns z, or NaN on an
 * error. */
double km_matrix_softmax(KmMatrix *dst, const KmMatrix *src);
double km_vector_softmax(KmVector *dst, const KmVector *src);
/* dst = src - z, where z = log(sum of exp(src)) over all elements. Returns z, or NaN on an error.
 */
double km_matrix_log_softmax(KmMatrix *dst, const KmMatrix *src);
double km_vector_log_softmax(KmVector *dst, const KmVector *src);
/* dst(r, c) = exp(src(r, c)) / (sum over j of exp(src(r, j))). */
KmStatus km_matrix_softmax_per_row(KmMatrix *dst, const KmMatrix *src);
/* dst(r, c) = src(r, c) - log(sum over j of exp(src(r, j))). */
KmStatus km_matrix_log_softmax_per_row(KmMatrix *dst, const KmMatrix *src);
/* dst(r, c) = value(r, c) * (diff(r, c) - sum over j of value(r, j) * diff(r, j)), where value is
 * the softmax's output. */
KmStatus km_matrix_diff_softmax_per_row(KmMatrix *dst, const KmMatrix *value, const KmMatrix *diff);
/* dst(r, c) = diff(r, c) - exp(value(r, c)) * (sum over j of diff(r, j)), where value is the
 * log-softmax's output. */
KmStatus km_matrix_diff_log_softmax_per_row(KmMatrix *dst, const KmMatrix *value,
                                            const KmMatrix *diff);

/* For each row x of D elements, with q = max(sum of x^2 / (D * target_rms^2), 2^-66):
 * dst = x / sqrt(q). With add_log_stddev, dst has one more column, log(target_rms * sqrt(q)). */
KmStatus km_matrix_normalize_per_row(KmMatrix *dst, const KmMatrix *src, double target_rms,
                                     bool add_log_stddev);
/* Adds the derivative with respect to src to in_deriv. out_deriv has the shape of the output. If
 * in_deriv starts at the same address as out_deriv, it is overwritten instead, as in Kaldi. */
KmStatus km_matrix_diff_normalize_per_row(KmMatrix *in_deriv, const KmMatrix *src,
                                          const KmMatrix *out_deriv, double target_rms,
                                          bool add_log_stddev);

/* Group j of a row is its g elements from column j * g, where g is the ratio of the two widths. */

/* dst(r, j) = the p-norm of group j of row r, with p as in km_vector_norm. */
KmStatus km_matrix_group_pnorm(KmMatrix *dst, const KmMatrix *src, double p);
/* dst(r, j) = the maximum of group j of row r, or NaN if the group contains a NaN. */
KmStatus km_matrix_group_max(KmMatrix *dst, const KmMatrix *src);
/* With x = in(r, c) and y = out(r, c / g), dst = dy/dx = sign(x) * (|x| / y)^(p - 1). It is 0 where
 * x or y is 0, and for p = 0. For p = inf it is sign(x) where |x| == y, else 0. */
KmStatus km_matrix_group_pnorm_deriv(KmMatrix *dst, const KmMatrix *in, const KmMatrix *out,
                                     double p);
/* dst(r, c) = out_deriv(r, c / g) times the result of group_pnorm_deriv. */
KmStatus km_matrix_diff_group_pnorm(KmMatrix *dst, const KmMatrix *in, const KmMatrix *out,
                                    const KmMatrix *out_deriv, double p);
/* dst(r, c) = 1 where in(r, c) == out(r, c / g), else 0. */
KmStatus km_matrix_group_max_deriv(KmMatrix *dst, const KmMatrix *in, const KmMatrix *out);

KM_END_DECLS
#endif
