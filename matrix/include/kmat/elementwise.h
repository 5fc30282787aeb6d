/* Element-wise arithmetic. All operands have the same shape and, unless noted, the same precision.
 * dst may alias any input; any other overlap is an error. With beta = 0, the previous contents of
 * dst are ignored. */
#ifndef KMAT_ELEMENTWISE_H
#define KMAT_ELEMENTWISE_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* dst = alpha * dst. NaN is preserved, and 0 * inf is NaN. */
KmStatus km_matrix_scale(KmMatrix *dst, double alpha);
KmStatus km_vector_scale(KmVector *dst, double alpha);
/* dst = dst + value. */
KmStatus km_matrix_add(KmMatrix *dst, double value);
KmStatus km_vector_add(KmVector *dst, double value);
/* dst(i, i) += value, for i < min(rows, cols). */
KmStatus km_matrix_add_to_diag(KmMatrix *dst, double value);
/* dst += alpha * op(a). The precision of a may differ from that of dst. a may alias dst, even when
 * it is transposed. */
KmStatus km_matrix_add_mat(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans);
/* dst = alpha * x + beta * dst. The precision of x may differ from that of dst. */
KmStatus km_vector_add_vec(KmVector *dst, double alpha, const KmVector *x, double beta);
/* dst += alpha * x^2. The precision of x may differ from that of dst. */
KmStatus km_vector_add_vec2(KmVector *dst, double alpha, const KmVector *x);

/* dst = dst * a. The precision of a may differ from that of dst. */
KmStatus km_matrix_mul_elements(KmMatrix *dst, const KmMatrix *a);
KmStatus km_vector_mul_elements(KmVector *dst, const KmVector *a);
/* dst = dst / a. The precision of a may differ from that of dst. */
KmStatus km_matrix_div_elements(KmMatrix *dst, const KmMatrix *a);
KmStatus km_vector_div_elements(KmVector *dst, const KmVector *a);
/* dst = 1 / dst. */
KmStatus km_matrix_invert_elements(KmMatrix *dst);
KmStatus km_vector_invert_elements(KmVector *dst);
/* dst = max(dst, a); the result is NaN if either input is NaN. */
KmStatus km_matrix_max_elements(KmMatrix *dst, const KmMatrix *a);
KmStatus km_vector_max_elements(KmVector *dst, const KmVector *a);
/* dst = min(dst, a); the result is NaN if either input is NaN. */
KmStatus km_matrix_min_elements(KmMatrix *dst, const KmMatrix *a);
KmStatus km_vector_min_elements(KmVector *dst, const KmVector *a);
/* dst = alpha * a * b + beta * dst. */
KmStatus km_matrix_add_mat_mat_elements(KmMatrix *dst, double alpha, const KmMatrix *a,
                                        const KmMatrix *b, double beta);
KmStatus km_vector_add_vec_vec(KmVector *dst, double alpha, const KmVector *a, const KmVector *b,
                               double beta);
/* dst = alpha * a / b + beta * dst. */
KmStatus km_vector_add_vec_div_vec(KmVector *dst, double alpha, const KmVector *a,
                                   const KmVector *b, double beta);
/* dst = a * (b / c) where c != 0, else a. */
KmStatus km_matrix_set_mat_mat_div_mat(KmMatrix *dst, const KmMatrix *a, const KmMatrix *b,
                                       const KmMatrix *c);

/* Replaces each element that equals orig by changed. If orig is NaN, it matches every NaN. */
KmStatus km_matrix_replace_value(KmMatrix *dst, double orig, double changed);
KmStatus km_vector_replace_value(KmVector *dst, double orig, double changed);
/* dst = 1 where a == b, else 0. */
KmStatus km_matrix_equal_element_mask(KmMatrix *dst, const KmMatrix *a, const KmMatrix *b);
KmStatus km_vector_equal_element_mask(KmVector *dst, const KmVector *a, const KmVector *b);
/* dst = 1 where src > 0, else 0 (for NaN too). */
KmStatus km_matrix_heaviside(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_heaviside(KmVector *dst, const KmVector *src);
/* dst = max(src, low); NaN is preserved. With low = 0 this is the ReLU. To round, use round_down.
 */
KmStatus km_matrix_floor(KmMatrix *dst, const KmMatrix *src, double low);
KmStatus km_vector_floor(KmVector *dst, const KmVector *src, double low);
/* dst = min(src, high); NaN is preserved. To round, use ceil. */
KmStatus km_matrix_ceiling(KmMatrix *dst, const KmMatrix *src, double high);
KmStatus km_vector_ceiling(KmVector *dst, const KmVector *src, double high);
/* Does the same as floor. Returns the number of elements below low, or -1 on an error. */
int64_t km_matrix_floor_count(KmMatrix *dst, const KmMatrix *src, double low);
int64_t km_vector_floor_count(KmVector *dst, const KmVector *src, double low);
/* Does the same as ceiling. Returns the number of elements above high, or -1 on an error. */
int64_t km_matrix_ceiling_count(KmMatrix *dst, const KmMatrix *src, double high);
int64_t km_vector_ceiling_count(KmVector *dst, const KmVector *src, double high);
/* dst = low where dst < low. Returns the number of elements changed, or -1 on an error. */
int64_t km_vector_floor_vec(KmVector *dst, const KmVector *low);
/* dst = src, but eps where 0 <= src < eps and -eps where -eps < src < 0; eps > 0. NaN is preserved.
 */
KmStatus km_matrix_ensure_nonzero(KmMatrix *dst, const KmMatrix *src, double eps);
KmStatus km_vector_ensure_nonzero(KmVector *dst, const KmVector *src, double eps);

/* dst = src^2. */
KmStatus km_matrix_square(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_square(KmVector *dst, const KmVector *src);
/* dst = src^power, by the rules of C's pow. */
KmStatus km_matrix_pow(KmMatrix *dst, const KmMatrix *src, double power);
KmStatus km_vector_pow(KmVector *dst, const KmVector *src, double power);
/* dst = |src|^power, negated where include_sign is set and src < 0. */
KmStatus km_matrix_pow_abs(KmMatrix *dst, const KmMatrix *src, double power, bool include_sign);
KmStatus km_vector_pow_abs(KmVector *dst, const KmVector *src, double power, bool include_sign);
/* dst = exp(src clamped to [low, high]), with NaN taken as low; low <= high. */
KmStatus km_matrix_exp_limited(KmMatrix *dst, const KmMatrix *src, double low, double high);
KmStatus km_vector_exp_limited(KmVector *dst, const KmVector *src, double low, double high);
/* dst = exp(src) where src < 0, else src + 1. */
KmStatus km_matrix_exp_special(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_exp_special(KmVector *dst, const KmVector *src);

KM_END_DECLS
#endif
