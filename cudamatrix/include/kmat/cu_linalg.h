/* The Cu mirror of <kmat/linalg.h>, which describes each function. */
#ifndef KMAT_CU_LINALG_H
#define KMAT_CU_LINALG_H

#include <kmat/cu_packed.h>
#include <kmat/linalg.h>

KM_BEGIN_DECLS

KM_MUST_USE KmStatus km_cu_matrix_cholesky(KmCuMatrix *l, const KmCuMatrix *a, KmCuMatrix *inverse);
KM_MUST_USE KmStatus km_cu_tp_matrix_cholesky(KmCuTpMatrix *l, const KmCuSpMatrix *a);
KM_MUST_USE KmStatus km_cu_matrix_sym_invert_pos_def(KmCuMatrix *dst, const KmCuMatrix *a);
bool km_cu_sp_matrix_is_pos_def(const KmCuSpMatrix *a);

KM_MUST_USE KmStatus km_cu_matrix_invert(KmCuMatrix *dst, const KmCuMatrix *a, double *log_det,
                                         double *sign);
KM_MUST_USE KmStatus km_cu_sp_matrix_invert(KmCuSpMatrix *dst, const KmCuSpMatrix *a,
                                            double *log_det, double *sign);
KM_MUST_USE KmStatus km_cu_tp_matrix_invert(KmCuTpMatrix *dst, const KmCuTpMatrix *a);
KM_MUST_USE KmStatus km_cu_matrix_invert_double(KmCuMatrix *dst, const KmCuMatrix *a,
                                                double *log_det, double *sign);
KM_MUST_USE KmStatus km_cu_sp_matrix_invert_double(KmCuSpMatrix *dst, const KmCuSpMatrix *a,
                                                   double *log_det, double *sign);
KM_MUST_USE KmStatus km_cu_tp_matrix_invert_double(KmCuTpMatrix *dst, const KmCuTpMatrix *a);

KM_MUST_USE KmStatus km_cu_matrix_solve(KmCuMatrix *x, const KmCuMatrix *a, KmTrans trans,
                                        const KmCuMatrix *b);
KM_MUST_USE KmStatus km_cu_matrix_solve_tp(KmCuMatrix *x, const KmCuTpMatrix *a, KmTrans trans,
                                           const KmCuMatrix *b);
KM_MUST_USE KmStatus km_cu_vector_solve(KmCuVector *x, const KmCuTpMatrix *a, KmTrans trans,
                                        const KmCuVector *b);

double km_cu_matrix_log_det(const KmCuMatrix *a, double *sign);
double km_cu_sp_matrix_log_det(const KmCuSpMatrix *a, double *sign);
double km_cu_sp_matrix_log_pos_def_det(const KmCuSpMatrix *a);

KM_MUST_USE KmStatus km_cu_matrix_svd(const KmCuMatrix *a, KmCuVector *s, KmCuMatrix *u,
                                      KmCuMatrix *vt);
KmStatus km_cu_vector_sort_svd(KmCuVector *s, KmCuMatrix *u, KmCuMatrix *vt, bool by_abs);
double km_cu_matrix_cond(const KmCuMatrix *a);
double km_cu_sp_matrix_cond(const KmCuSpMatrix *a);
double km_cu_matrix_min_singular_value(const KmCuMatrix *a);
double km_cu_sp_matrix_max_abs_eig(const KmCuSpMatrix *a);

KM_MUST_USE KmStatus km_cu_sp_matrix_eig(const KmCuSpMatrix *a, KmCuVector *s, KmCuMatrix *p);
KM_MUST_USE KmStatus km_cu_matrix_sym_eig(const KmCuMatrix *a, KmCuVector *s, KmCuMatrix *p);
KM_MUST_USE KmStatus km_cu_sp_matrix_sym_pos_semi_def_eig(const KmCuSpMatrix *a, KmCuVector *s,
                                                          KmCuMatrix *p, double tolerance);
KM_MUST_USE KmStatus km_cu_matrix_sym_pos_semi_def_eig(const KmCuMatrix *a, KmCuVector *s,
                                                       KmCuMatrix *p, double tolerance);

KM_MUST_USE KmStatus km_cu_sp_matrix_pow(KmCuSpMatrix *dst, const KmCuSpMatrix *a, double power);
KM_MUST_USE KmStatus km_cu_sp_matrix_floor(KmCuSpMatrix *dst, const KmCuSpMatrix *a, double floor,
                                           int64_t *count);
KM_MUST_USE KmStatus km_cu_sp_matrix_floor_sp(KmCuSpMatrix *dst, const KmCuSpMatrix *a,
                                              const KmCuSpMatrix *floor, double alpha,
                                              int64_t *count);
KM_MUST_USE KmStatus km_cu_sp_matrix_limit_cond(KmCuSpMatrix *dst, const KmCuSpMatrix *a,
                                                double max_cond, bool invert, int64_t *count);

KM_MUST_USE KmStatus km_cu_matrix_eig(const KmCuMatrix *a, KmCuMatrix *p, KmCuVector *re,
                                      KmCuVector *im);
KM_MUST_USE KmStatus km_cu_matrix_power(KmCuMatrix *dst, const KmCuMatrix *a, double power);

KM_MUST_USE KmStatus km_cu_matrix_orthogonalize_rows(KmCuMatrix *dst, const KmCuMatrix *src);
KM_MUST_USE KmStatus km_cu_matrix_compute_pca(const KmCuMatrix *x, KmCuMatrix *u, KmCuMatrix *a);

KM_END_DECLS
#endif
