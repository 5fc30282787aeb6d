/* The Cu mirror of <kmat/storage.h>, which describes each function. */
#ifndef KMAT_CU_STORAGE_H
#define KMAT_CU_STORAGE_H

#include <kmat/cu_types.h>
#include <kmat/storage.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_resize(KmCuMatrix *m, int64_t rows, int64_t cols, KmResize policy);
KmStatus km_cu_matrix_resize_strided(KmCuMatrix *m, int64_t rows, int64_t cols, KmResize policy,
                                     KmStride stride);
KmStatus km_cu_vector_resize(KmCuVector *v, int64_t dim, KmResize policy);
void km_cu_matrix_free(KmCuMatrix *x);
void km_cu_vector_free(KmCuVector *x);
KmStatus km_cu_matrix_swap(KmCuMatrix *a, KmCuMatrix *b);
KmStatus km_cu_vector_swap(KmCuVector *a, KmCuVector *b);
KmStatus km_cu_matrix_assign(KmCuMatrix *dst, const KmCuMatrix *src, KmTrans trans);
KmStatus km_cu_vector_assign(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_transpose(KmCuMatrix *m);
KmStatus km_cu_matrix_remove_row(KmCuMatrix *m, int64_t r);
KmStatus km_cu_vector_remove_element(KmCuVector *v, int64_t i);
KmCuMatrix km_cu_matrix_wrap(void *data, KmDtype dtype, int64_t rows, int64_t cols, int64_t stride);
KmCuVector km_cu_vector_wrap(void *data, KmDtype dtype, int64_t dim);
KmCuMatrix km_cu_matrix_range(const KmCuMatrix *m, int64_t row_offset, int64_t rows,
                              int64_t col_offset, int64_t cols);
KmCuMatrix km_cu_matrix_row_range(const KmCuMatrix *m, int64_t offset, int64_t rows);
KmCuMatrix km_cu_matrix_col_range(const KmCuMatrix *m, int64_t offset, int64_t cols);
KmCuMatrix km_cu_matrix_row_step(const KmCuMatrix *m, int64_t offset, int64_t rows, int64_t step);
KmCuVector km_cu_matrix_row(const KmCuMatrix *m, int64_t r);
KmCuVector km_cu_vector_range(const KmCuVector *v, int64_t offset, int64_t dim);
KmCuMatrix km_cu_matrix_reshape(const KmCuMatrix *m, int64_t rows, int64_t cols);
KmCuVector km_cu_matrix_as_vector(const KmCuMatrix *m);
KmCuMatrix km_cu_vector_as_matrix(const KmCuVector *v, int64_t rows, int64_t cols);
double km_cu_matrix_get(const KmCuMatrix *m, int64_t r, int64_t c);
KmStatus km_cu_matrix_put(KmCuMatrix *m, int64_t r, int64_t c, double value);
double km_cu_vector_get(const KmCuVector *v, int64_t i);
KmStatus km_cu_vector_put(KmCuVector *v, int64_t i, double value);
int64_t km_cu_matrix_size_in_bytes(const KmCuMatrix *x);
int64_t km_cu_vector_size_in_bytes(const KmCuVector *x);

KM_END_DECLS
#endif
