/* The Cu mirror of <kmat/elementwise.h>, which describes each function. */
#ifndef KMAT_CU_ELEMENTWISE_H
#define KMAT_CU_ELEMENTWISE_H

#include <kmat/cu_types.h>
#include <kmat/elementwise.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_scale(KmCuMatrix *dst, double alpha);
KmStatus km_cu_vector_scale(KmCuVector *dst, double alpha);
KmStatus km_cu_matrix_add(KmCuMatrix *dst, double value);
KmStatus km_cu_vector_add(KmCuVector *dst, double value);
KmStatus km_cu_matrix_add_to_diag(KmCuMatrix *dst, double value);
KmStatus km_cu_matrix_add_mat(KmCuMatrix *dst, double alpha, const KmCuMatrix *a, KmTrans trans);
KmStatus km_cu_vector_add_vec(KmCuVector *dst, double alpha, const KmCuVector *x, double beta);
KmStatus km_cu_vector_add_vec2(KmCuVector *dst, double alpha, const KmCuVector *x);
KmStatus km_cu_matrix_mul_elements(KmCuMatrix *dst, const KmCuMatrix *a);
KmStatus km_cu_vector_mul_elements(KmCuVector *dst, const KmCuVector *a);
KmStatus km_cu_matrix_div_elements(KmCuMatrix *dst, const KmCuMatrix *a);
KmStatus km_cu_vector_div_elements(KmCuVector *dst, const KmCuVector *a);
KmStatus km_cu_matrix_invert_elements(KmCuMatrix *dst);
KmStatus km_cu_vector_invert_elements(KmCuVector *dst);
KmStatus km_cu_matrix_max_elements(KmCuMatrix *dst, const KmCuMatrix *a);
KmStatus km_cu_vector_max_elements(KmCuVector *dst, const KmCuVector *a);
KmStatus km_cu_matrix_min_elements(KmCuMatrix *dst, const KmCuMatrix *a);
KmStatus km_cu_vector_min_elements(KmCuVector *dst, const KmCuVector *a);
KmStatus km_cu_matrix_add_mat_mat_elements(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                           const KmCuMatrix *b, double beta);
KmStatus km_cu_vector_add_vec_vec(KmCuVector *dst, double alpha, const KmCuVector *a,
                                  const KmCuVector *b, double beta);
KmStatus km_cu_vector_add_vec_div_vec(KmCuVector *dst, double alpha, const KmCuVector *a,
                                      const KmCuVector *b, double beta);
KmStatus km_cu_matrix_set_mat_mat_div_mat(KmCuMatrix *dst, const KmCuMatrix *a, const KmCuMatrix *b,
                                          const KmCuMatrix *c);
KmStatus km_cu_matrix_replace_value(KmCuMatrix *dst, double orig, double changed);
KmStatus km_cu_vector_replace_value(KmCuVector *dst, double orig, double changed);
KmStatus km_cu_matrix_equal_element_mask(KmCuMatrix *dst, const KmCuMatrix *a, const KmCuMatrix *b);
KmStatus km_cu_vector_equal_element_mask(KmCuVector *dst, const KmCuVector *a, const KmCuVector *b);
KmStatus km_cu_matrix_heaviside(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_heaviside(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_floor(KmCuMatrix *dst, const KmCuMatrix *src, double low);
KmStatus km_cu_vector_floor(KmCuVector *dst, const KmCuVector *src, double low);
KmStatus km_cu_matrix_ceiling(KmCuMatrix *dst, const KmCuMatrix *src, double high);
KmStatus km_cu_vector_ceiling(KmCuVector *dst, const KmCuVector *src, double high);
int64_t km_cu_matrix_floor_count(KmCuMatrix *dst, const KmCuMatrix *src, double low);
int64_t km_cu_vector_floor_count(KmCuVector *dst, const KmCuVector *src, double low);
int64_t km_cu_matrix_ceiling_count(KmCuMatrix *dst, const KmCuMatrix *src, double high);
int64_t km_cu_vector_ceiling_count(KmCuVector *dst, const KmCuVector *src, double high);
int64_t km_cu_vector_floor_vec(KmCuVector *dst, const KmCuVector *low);
KmStatus km_cu_matrix_ensure_nonzero(KmCuMatrix *dst, const KmCuMatrix *src, double eps);
KmStatus km_cu_vector_ensure_nonzero(KmCuVector *dst, const KmCuVector *src, double eps);
KmStatus km_cu_matrix_square(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_square(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_pow(KmCuMatrix *dst, const KmCuMatrix *src, double power);
KmStatus km_cu_vector_pow(KmCuVector *dst, const KmCuVector *src, double power);
KmStatus km_cu_matrix_pow_abs(KmCuMatrix *dst, const KmCuMatrix *src, double power,
                              bool include_sign);
KmStatus km_cu_vector_pow_abs(KmCuVector *dst, const KmCuVector *src, double power,
                              bool include_sign);
KmStatus km_cu_matrix_exp_limited(KmCuMatrix *dst, const KmCuMatrix *src, double low, double high);
KmStatus km_cu_vector_exp_limited(KmCuVector *dst, const KmCuVector *src, double low, double high);
KmStatus km_cu_matrix_exp_special(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_exp_special(KmCuVector *dst, const KmCuVector *src);

KM_END_DECLS
#endif
