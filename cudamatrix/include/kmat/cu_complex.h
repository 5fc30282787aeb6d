/* The Cu mirror of <kmat/complex.h>, which describes each function. */
#ifndef KMAT_CU_COMPLEX_H
#define KMAT_CU_COMPLEX_H

#include <kmat/complex.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

KmC128 km_cu_matrix_get_complex(const KmCuMatrix *m, int64_t r, int64_t c);
KmStatus km_cu_matrix_put_complex(KmCuMatrix *m, int64_t r, int64_t c, KmC128 value);
KmC128 km_cu_vector_get_complex(const KmCuVector *v, int64_t i);
KmStatus km_cu_vector_put_complex(KmCuVector *v, int64_t i, KmC128 value);

KmCuMatrix km_cu_matrix_as_real(const KmCuMatrix *x);
KmCuVector km_cu_vector_as_real(const KmCuVector *x);
KmCuMatrix km_cu_matrix_as_complex(const KmCuMatrix *x);
KmCuVector km_cu_vector_as_complex(const KmCuVector *x);

KmStatus km_cu_matrix_from_parts(KmCuMatrix *dst, const KmCuMatrix *re, const KmCuMatrix *im);
KmStatus km_cu_vector_from_parts(KmCuVector *dst, const KmCuVector *re, const KmCuVector *im);
KmStatus km_cu_matrix_real_part(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_real_part(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_imag_part(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_imag_part(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_abs(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_abs(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_arg(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_arg(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_conj(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_conj(KmCuVector *dst, const KmCuVector *src);

KmStatus km_cu_matrix_set_complex(KmCuMatrix *dst, KmC128 value);
KmStatus km_cu_vector_set_complex(KmCuVector *dst, KmC128 value);
KmStatus km_cu_matrix_add_complex(KmCuMatrix *dst, KmC128 value);
KmStatus km_cu_vector_add_complex(KmCuVector *dst, KmC128 value);
KmStatus km_cu_matrix_scale_complex(KmCuMatrix *dst, KmC128 alpha);
KmStatus km_cu_vector_scale_complex(KmCuVector *dst, KmC128 alpha);
KmStatus km_cu_matrix_add_mat_complex(KmCuMatrix *dst, KmC128 alpha, const KmCuMatrix *a,
                                      KmTrans trans);
KmStatus km_cu_vector_add_vec_complex(KmCuVector *dst, KmC128 alpha, const KmCuVector *x,
                                      KmC128 beta);

KmC128 km_cu_matrix_sum_complex(const KmCuMatrix *a);
KmC128 km_cu_vector_sum_complex(const KmCuVector *a);
KmC128 km_cu_matrix_trace_complex(const KmCuMatrix *a, bool check_square);
KmC128 km_cu_matrix_trace_mat_mat_complex(const KmCuMatrix *a, const KmCuMatrix *b, KmTrans trans);
KmC128 km_cu_vector_vec_vec_complex(const KmCuVector *a, const KmCuVector *b, bool conjugate_a);

KmStatus km_cu_matrix_add_mat_mat_complex(KmCuMatrix *dst, KmC128 alpha, const KmCuMatrix *a,
                                          KmTrans trans_a, const KmCuMatrix *b, KmTrans trans_b,
                                          KmC128 beta);
KmStatus km_cu_vector_add_mat_vec_complex(KmCuVector *dst, KmC128 alpha, const KmCuMatrix *m,
                                          KmTrans trans, const KmCuVector *x, KmC128 beta);

KM_END_DECLS
#endif
