/* The C maths functions, applied to each element, with C's results for NaN, infinities and signed
 * zeros. dst may alias src. exp, log, log10, sqrt and the trigonometric and hyperbolic functions
 * also accept a complex dst, and then compute C's cexp, clog and so on. */
#ifndef KMAT_MATHS_H
#define KMAT_MATHS_H

#include <kmat/types.h>

KM_BEGIN_DECLS

/* dst = ceil(src). */
KmStatus km_matrix_ceil(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_ceil(KmVector *dst, const KmVector *src);
/* dst = floor(src), rounding towards -inf. */
KmStatus km_matrix_round_down(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_round_down(KmVector *dst, const KmVector *src);
/* dst = fabs(src). */
KmStatus km_matrix_fabs(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_fabs(KmVector *dst, const KmVector *src);
/* dst = exp(src). */
KmStatus km_matrix_exp(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_exp(KmVector *dst, const KmVector *src);
/* dst = expm1(src). */
KmStatus km_matrix_expm1(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_expm1(KmVector *dst, const KmVector *src);
/* dst = log(src). */
KmStatus km_matrix_log(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_log(KmVector *dst, const KmVector *src);
/* dst = log1p(src). */
KmStatus km_matrix_log1p(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_log1p(KmVector *dst, const KmVector *src);
/* dst = log10(src). */
KmStatus km_matrix_log10(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_log10(KmVector *dst, const KmVector *src);
/* dst = sqrt(src). */
KmStatus km_matrix_sqrt(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_sqrt(KmVector *dst, const KmVector *src);
/* dst = sin(src). */
KmStatus km_matrix_sin(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_sin(KmVector *dst, const KmVector *src);
/* dst = cos(src). */
KmStatus km_matrix_cos(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_cos(KmVector *dst, const KmVector *src);
/* dst = tan(src). */
KmStatus km_matrix_tan(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_tan(KmVector *dst, const KmVector *src);
/* dst = asin(src). */
KmStatus km_matrix_asin(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_asin(KmVector *dst, const KmVector *src);
/* dst = acos(src). */
KmStatus km_matrix_acos(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_acos(KmVector *dst, const KmVector *src);
/* dst = atan(src). */
KmStatus km_matrix_atan(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_atan(KmVector *dst, const KmVector *src);
/* dst = sinh(src). */
KmStatus km_matrix_sinh(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_sinh(KmVector *dst, const KmVector *src);
/* dst = cosh(src). */
KmStatus km_matrix_cosh(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_cosh(KmVector *dst, const KmVector *src);
/* dst = tanh(src). */
KmStatus km_matrix_tanh(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_tanh(KmVector *dst, const KmVector *src);
/* dst = asinh(src). */
KmStatus km_matrix_asinh(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_asinh(KmVector *dst, const KmVector *src);
/* dst = acosh(src). */
KmStatus km_matrix_acosh(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_acosh(KmVector *dst, const KmVector *src);
/* dst = atanh(src). */
KmStatus km_matrix_atanh(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_atanh(KmVector *dst, const KmVector *src);
/* dst = erf(src). */
KmStatus km_matrix_erf(KmMatrix *dst, const KmMatrix *src);
KmStatus km_vector_erf(KmVector *dst, const KmVector *src);

KM_END_DECLS
#endif
