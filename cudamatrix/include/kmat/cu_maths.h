/* The Cu mirror of <kmat/maths.h>, which describes each function. */
#ifndef KMAT_CU_MATHS_H
#define KMAT_CU_MATHS_H

#include <kmat/cu_types.h>
#include <kmat/maths.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_ceil(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_ceil(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_round_down(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_round_down(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_fabs(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_fabs(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_exp(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_exp(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_expm1(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_expm1(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_log(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_log(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_log1p(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_log1p(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_log10(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_log10(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_sqrt(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_sqrt(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_sin(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_sin(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_cos(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_cos(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_tan(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_tan(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_asin(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_asin(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_acos(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_acos(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_atan(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_atan(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_sinh(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_sinh(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_cosh(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_cosh(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_tanh(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_tanh(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_asinh(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_asinh(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_acosh(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_acosh(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_atanh(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_atanh(KmCuVector *dst, const KmCuVector *src);

KM_END_DECLS
#endif
