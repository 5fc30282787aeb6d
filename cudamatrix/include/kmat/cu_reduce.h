/* The Cu mirror of <kmat/reduce.h>, which describes each function. */
#ifndef KMAT_CU_REDUCE_H
#define KMAT_CU_REDUCE_H

#include <kmat/cu_types.h>
#include <kmat/reduce.h>

KM_BEGIN_DECLS

double km_cu_matrix_sum(const KmCuMatrix *a);
double km_cu_vector_sum(const KmCuVector *a);
double km_cu_matrix_max(const KmCuMatrix *a);
double km_cu_vector_max(const KmCuVector *a);
double km_cu_matrix_min(const KmCuMatrix *a);
double km_cu_vector_min(const KmCuVector *a);
double km_cu_matrix_largest_abs_elem(const KmCuMatrix *a);
double km_cu_vector_largest_abs_elem(const KmCuVector *a);
double km_cu_matrix_sum_log(const KmCuMatrix *a);
double km_cu_vector_sum_log(const KmCuVector *a);
double km_cu_matrix_log_sum_exp(const KmCuMatrix *a);
double km_cu_vector_log_sum_exp(const KmCuVector *a);
double km_cu_matrix_trace(const KmCuMatrix *a, bool check_square);
double km_cu_matrix_frobenius_norm(const KmCuMatrix *a);
double km_cu_vector_norm(const KmCuVector *a, double p);
double km_cu_vector_max_index(const KmCuVector *a, int64_t *index);
double km_cu_vector_min_index(const KmCuVector *a, int64_t *index);
double km_cu_vector_vec_vec(const KmCuVector *a, const KmCuVector *b);
double km_cu_vector_vec_mat_vec(const KmCuVector *a, const KmCuMatrix *m, const KmCuVector *b);
double km_cu_matrix_trace_mat_mat(const KmCuMatrix *a, const KmCuMatrix *b, KmTrans trans);
KmStatus km_cu_vector_add_row_sum_mat(KmCuVector *dst, double alpha, const KmCuMatrix *m,
                                      double beta);
KmStatus km_cu_vector_add_col_sum_mat(KmCuVector *dst, double alpha, const KmCuMatrix *m,
                                      double beta);
KmStatus km_cu_vector_add_mat_vec(KmCuVector *dst, double alpha, const KmCuMatrix *m, KmTrans trans,
                                  const KmCuVector *x, double beta);
KmStatus km_cu_vector_add_diag_mat2(KmCuVector *dst, double alpha, const KmCuMatrix *m,
                                    KmTrans trans, double beta);
KmStatus km_cu_vector_add_diag_mat_mat(KmCuVector *dst, double alpha, const KmCuMatrix *m,
                                       KmTrans trans_m, const KmCuMatrix *n, KmTrans trans_n,
                                       double beta);
KmStatus km_cu_vector_log_sum_exp_per_row(KmCuVector *dst, const KmCuMatrix *m);
KmStatus km_cu_vector_mean_var_per_col(KmCuVector *mean, KmCuVector *var, const KmCuMatrix *m);
KmStatus km_cu_matrix_find_row_max_id(const KmCuMatrix *m, KmCuArray *ids);

KM_END_DECLS
#endif
