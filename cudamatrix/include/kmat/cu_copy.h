/* The Cu mirror of <kmat/copy.h>, which describes each function. */
#ifndef KMAT_CU_COPY_H
#define KMAT_CU_COPY_H

#include <kmat/copy.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_set_zero(KmCuMatrix *dst);
KmStatus km_cu_vector_set_zero(KmCuVector *dst);
KmStatus km_cu_matrix_set(KmCuMatrix *dst, double value);
KmStatus km_cu_vector_set(KmCuVector *dst, double value);
KmStatus km_cu_matrix_set_sequence(KmCuMatrix *dst, double start, double step);
KmStatus km_cu_vector_set_sequence(KmCuVector *dst, double start, double step);
KmStatus km_cu_matrix_set_unit(KmCuMatrix *dst);
KmStatus km_cu_matrix_set_zero_above_diag(KmCuMatrix *dst);
KmStatus km_cu_matrix_copy_from_mat(KmCuMatrix *dst, const KmCuMatrix *src, KmTrans trans);
KmStatus km_cu_vector_copy_from_vec(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_copy_rows_from_vec(KmCuMatrix *dst, const KmCuVector *v);
KmStatus km_cu_matrix_copy_cols_from_vec(KmCuMatrix *dst, const KmCuVector *v);
KmStatus km_cu_matrix_copy_row_from_vec(KmCuMatrix *dst, const KmCuVector *v, int64_t r);
KmStatus km_cu_matrix_copy_col_from_vec(KmCuMatrix *dst, const KmCuVector *v, int64_t c);
KmStatus km_cu_matrix_copy_diag_from_vec(KmCuMatrix *dst, const KmCuVector *v);
KmStatus km_cu_vector_copy_rows_from_mat(KmCuVector *dst, const KmCuMatrix *m);
KmStatus km_cu_vector_copy_cols_from_mat(KmCuVector *dst, const KmCuMatrix *m);
KmStatus km_cu_vector_copy_row_from_mat(KmCuVector *dst, const KmCuMatrix *m, int64_t r);
KmStatus km_cu_vector_copy_col_from_mat(KmCuVector *dst, const KmCuMatrix *m, int64_t c);
KmStatus km_cu_vector_copy_diag_from_mat(KmCuVector *dst, const KmCuMatrix *m);
KmStatus km_cu_matrix_copy_lower_to_upper(KmCuMatrix *m);
KmStatus km_cu_matrix_copy_upper_to_lower(KmCuMatrix *m);

KM_END_DECLS
#endif
