/* The Cu mirror of <kmat/nnet.h>, which describes each function. */
#ifndef KMAT_CU_NNET_H
#define KMAT_CU_NNET_H

#include <kmat/cu_types.h>
#include <kmat/nnet.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_sigmoid(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_sigmoid(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_soft_hinge(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_vector_soft_hinge(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_diff_sigmoid(KmCuMatrix *dst, const KmCuMatrix *value,
                                   const KmCuMatrix *diff);
KmStatus km_cu_vector_diff_sigmoid(KmCuVector *dst, const KmCuVector *value,
                                   const KmCuVector *diff);
KmStatus km_cu_matrix_diff_tanh(KmCuMatrix *dst, const KmCuMatrix *value, const KmCuMatrix *diff);
KmStatus km_cu_vector_diff_tanh(KmCuVector *dst, const KmCuVector *value, const KmCuVector *diff);
KmStatus km_cu_matrix_parametric_relu(KmCuMatrix *dst, const KmCuMatrix *src,
                                      const KmCuVector *alpha, const KmCuVector *beta);
KmStatus km_cu_matrix_diff_parametric_relu(KmCuMatrix *dst, const KmCuMatrix *value,
                                           const KmCuMatrix *diff, const KmCuVector *alpha,
                                           const KmCuVector *beta);
KmStatus km_cu_matrix_regularize_l1(KmCuMatrix *w, KmCuMatrix *grad, double l1, double lr);
double km_cu_matrix_softmax(KmCuMatrix *dst, const KmCuMatrix *src);
double km_cu_vector_softmax(KmCuVector *dst, const KmCuVector *src);
double km_cu_matrix_log_softmax(KmCuMatrix *dst, const KmCuMatrix *src);
double km_cu_vector_log_softmax(KmCuVector *dst, const KmCuVector *src);
KmStatus km_cu_matrix_softmax_per_row(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_matrix_log_softmax_per_row(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_matrix_diff_softmax_per_row(KmCuMatrix *dst, const KmCuMatrix *value,
                                           const KmCuMatrix *diff);
KmStatus km_cu_matrix_diff_log_softmax_per_row(KmCuMatrix *dst, const KmCuMatrix *value,
                                               const KmCuMatrix *diff);
KmStatus km_cu_matrix_normalize_per_row(KmCuMatrix *dst, const KmCuMatrix *src, double target_rms,
                                        bool add_log_stddev);
KmStatus km_cu_matrix_diff_normalize_per_row(KmCuMatrix *in_deriv, const KmCuMatrix *src,
                                             const KmCuMatrix *out_deriv, double target_rms,
                                             bool add_log_stddev);
KmStatus km_cu_matrix_group_pnorm(KmCuMatrix *dst, const KmCuMatrix *src, double p);
KmStatus km_cu_matrix_group_max(KmCuMatrix *dst, const KmCuMatrix *src);
KmStatus km_cu_matrix_group_pnorm_deriv(KmCuMatrix *dst, const KmCuMatrix *in,
                                        const KmCuMatrix *out, double p);
KmStatus km_cu_matrix_diff_group_pnorm(KmCuMatrix *dst, const KmCuMatrix *in, const KmCuMatrix *out,
                                       const KmCuMatrix *out_deriv, double p);
KmStatus km_cu_matrix_group_max_deriv(KmCuMatrix *dst, const KmCuMatrix *in, const KmCuMatrix *out);

KM_END_DECLS
#endif
