/* The functions of <kmat/reduce.h>. */
#include <kmat/reduce.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/nn/nnet.h"
#include "matrix/ops/reduce/complex_sums.h"
#include "matrix/ops/reduce/reduce.h"

double km_matrix_sum(const KmMatrix *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_sum, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_vector_sum(const KmVector *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_sum, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_matrix_max(const KmMatrix *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_max, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_vector_max(const KmVector *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_max, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_matrix_min(const KmMatrix *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_min, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_vector_min(const KmVector *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_min, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_matrix_largest_abs_elem(const KmMatrix *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_norm_inf, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_vector_largest_abs_elem(const KmVector *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_norm_inf, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_matrix_sum_log(const KmMatrix *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_sum_log, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_vector_sum_log(const KmVector *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_sum_log, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_matrix_log_sum_exp(const KmMatrix *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_log_sum_exp, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_vector_log_sum_exp(const KmVector *a) {
  RETURN_SCALAR(km_reduce_all(KM_REDUCE_log_sum_exp, AS_DENSE(a), nullptr, 0, 0, values), NAN);
}

double km_matrix_trace(const KmMatrix *a, bool check_square) {
  RETURN_SCALAR(km_compute_trace(AS_DENSE(a), check_square, values), NAN);
}

double km_matrix_frobenius_norm(const KmMatrix *a) {
  RETURN_SCALAR(km_compute_norm(AS_DENSE(a), 2, values), NAN);
}

double km_vector_norm(const KmVector *a, double p) {
  RETURN_SCALAR(km_compute_norm(AS_DENSE(a), p, values), NAN);
}

double km_vector_max_index(const KmVector *a, int64_t *index) {
  RETURN_SCALAR(km_find_extremum(KM_REDUCE_arg_max, AS_DENSE(a), index, values), NAN);
}

double km_vector_min_index(const KmVector *a, int64_t *index) {
  RETURN_SCALAR(km_find_extremum(KM_REDUCE_arg_min, AS_DENSE(a), index, values), NAN);
}

double km_vector_vec_vec(const KmVector *a, const KmVector *b) {
  RETURN_SCALAR(km_compute_dot(AS_DENSE(a), AS_DENSE(b), values), NAN);
}

double km_vector_vec_mat_vec(const KmVector *a, const KmMatrix *m, const KmVector *b) {
  RETURN_SCALAR(km_compute_vec_mat_vec(AS_DENSE(a), AS_DENSE(m), AS_DENSE(b), values), NAN);
}

double km_matrix_trace_mat_mat(const KmMatrix *a, const KmMatrix *b, KmTrans trans) {
  RETURN_SCALAR(km_compute_trace_mat_mat(AS_DENSE(a), AS_DENSE(b), trans, values), NAN);
}

KmStatus km_vector_add_row_sum_mat(KmVector *dst, double alpha, const KmMatrix *m, double beta) {
  return KM_RUN(km_add_axis_sums(KM_AXIS_COLUMN, AS_DENSE(dst), alpha, AS_DENSE(m), beta));
}

KmStatus km_vector_add_col_sum_mat(KmVector *dst, double alpha, const KmMatrix *m, double beta) {
  return KM_RUN(km_add_axis_sums(KM_AXIS_ROW, AS_DENSE(dst), alpha, AS_DENSE(m), beta));
}

KmStatus km_vector_add_mat_vec(KmVector *dst, double alpha, const KmMatrix *m, KmTrans trans,
                               const KmVector *x, double beta) {
  if (km_is_complex(AS_DENSE(dst)->dtype)) {
    return KM_RUN(
        km_add_complex_mat_vec(AS_DENSE(dst), alpha, AS_DENSE(m), trans, AS_DENSE(x), beta));
  }
  return KM_RUN(km_add_mat_vec(AS_DENSE(dst), alpha, AS_DENSE(m), km_get_real_trans(trans),
                               AS_DENSE(x), beta));
}

KmStatus km_vector_add_diag_mat2(KmVector *dst, double alpha, const KmMatrix *m, KmTrans trans,
                                 double beta) {
  const KmAxis axis = trans ? KM_AXIS_COLUMN : KM_AXIS_ROW;
  return KM_RUN(km_reduce_axis(KM_REDUCE_squares, axis, AS_DENSE(dst), alpha, AS_DENSE(m), nullptr,
                               trans, beta));
}

KmStatus km_vector_add_diag_mat_mat(KmVector *dst, double alpha, const KmMatrix *m, KmTrans trans_m,
                                    const KmMatrix *n, KmTrans trans_n, double beta) {
  return KM_RUN(
      km_add_diag_mat_mat(AS_DENSE(dst), alpha, AS_DENSE(m), trans_m, AS_DENSE(n), trans_n, beta));
}

KmStatus km_vector_log_sum_exp_per_row(KmVector *dst, const KmMatrix *m) {
  return KM_RUN(km_reduce_axis(KM_REDUCE_log_sum_exp, KM_AXIS_ROW, AS_DENSE(dst), 1, AS_DENSE(m),
                               nullptr, KM_NO_TRANS, 0));
}

KmStatus km_vector_mean_var_per_col(KmVector *mean, KmVector *var, const KmMatrix *m) {
  return KM_RUN(km_compute_mean_var_per_col(AS_DENSE(mean), AS_DENSE(var), AS_DENSE(m)));
}

KmStatus km_matrix_find_row_max_id(const KmMatrix *m, KmArray *ids) {
  KmDense resized = RESIZABLE_DENSE(ids);
  const KmStatus status =
      KM_RUN(km_find_row_max_id(AS_DENSE(m), &resized, km_host_get_default_device));
  if (ids) *ids = to_array(&resized);
  return status;
}
