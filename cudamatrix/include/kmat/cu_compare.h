/* The Cu mirror of <kmat/compare.h>, which describes each function. */
#ifndef KMAT_CU_COMPARE_H
#define KMAT_CU_COMPARE_H

#include <kmat/compare.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

bool km_cu_matrix_same_dim(const KmCuMatrix *a, const KmCuMatrix *b);
bool km_cu_vector_same_dim(const KmCuVector *a, const KmCuVector *b);
bool km_cu_matrix_same_dim_and_stride(const KmCuMatrix *a, const KmCuMatrix *b);
bool km_cu_matrix_approx_equal(const KmCuMatrix *a, const KmCuMatrix *b, double tol);
bool km_cu_vector_approx_equal(const KmCuVector *a, const KmCuVector *b, double tol);
bool km_cu_matrix_equal(const KmCuMatrix *a, const KmCuMatrix *b);
bool km_cu_vector_equal(const KmCuVector *a, const KmCuVector *b);
bool km_cu_matrix_is_zero(const KmCuMatrix *m, double cutoff);
bool km_cu_vector_is_zero(const KmCuVector *v, double cutoff);
bool km_cu_matrix_is_unit(const KmCuMatrix *m, double cutoff);
bool km_cu_matrix_is_diagonal(const KmCuMatrix *m, double cutoff);
bool km_cu_matrix_is_symmetric(const KmCuMatrix *m, double cutoff);

KM_END_DECLS
#endif
