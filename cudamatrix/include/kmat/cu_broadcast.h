/* The Cu mirror of <kmat/broadcast.h>, which describes each function. */
#ifndef KMAT_CU_BROADCAST_H
#define KMAT_CU_BROADCAST_H

#include <kmat/broadcast.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_add_vec_to_rows(KmCuMatrix *dst, double alpha, const KmCuVector *v,
                                      double beta);
KmStatus km_cu_matrix_add_vec_to_cols(KmCuMatrix *dst, double alpha, const KmCuVector *v,
                                      double beta);
KmStatus km_cu_matrix_mul_cols_vec(KmCuMatrix *dst, const KmCuVector *v);
KmStatus km_cu_matrix_mul_rows_vec(KmCuMatrix *dst, const KmCuVector *v);
KmStatus km_cu_matrix_div_rows_vec(KmCuMatrix *dst, const KmCuVector *v);
KmStatus km_cu_matrix_mul_rows_group_mat(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_matrix_add_diag_vec_mat(KmCuMatrix *dst, double alpha, const KmCuVector *v,
                                       const KmCuMatrix *a, KmTrans trans, double beta);
KmStatus km_cu_matrix_add_mat_diag_vec(KmCuMatrix *dst, double alpha, const KmCuMatrix *a,
                                       KmTrans trans, const KmCuVector *v, double beta);
KmStatus km_cu_matrix_add_vec_vec(KmCuMatrix *dst, double alpha, const KmCuVector *a,
                                  const KmCuVector *b);
KmStatus km_cu_matrix_add_outer_product_plus_minus(KmCuMatrix *plus, KmCuMatrix *minus,
                                                   double alpha, const KmCuVector *a,
                                                   const KmCuVector *b);

KM_END_DECLS
#endif
