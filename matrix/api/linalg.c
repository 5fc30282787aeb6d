/* The functions of <kmat/linalg.h>. */
#include <kmat/linalg.h>

#include "matrix/api/packed_operands.h"
#include "matrix/ops/linalg/linalg.h"

#define AS_OPTIONAL_DENSE(x) ((x) ? AS_DENSE(x) : nullptr)

KmStatus km_matrix_cholesky(KmMatrix *l, const KmMatrix *a, KmMatrix *inverse) {
  return KM_RUN_MUST_USE(km_compute_cholesky(AS_STRUCTURED(l), AS_STRUCTURED(a),
                                             inverse ? AS_STRUCTURED(inverse) : nullptr));
}

KmStatus km_tp_matrix_cholesky(KmTpMatrix *l, const KmSpMatrix *a) {
  return KM_RUN_MUST_USE(km_compute_cholesky(AS_STRUCTURED(l), AS_STRUCTURED(a), nullptr));
}

KmStatus km_matrix_sym_invert_pos_def(KmMatrix *dst, const KmMatrix *a) {
  return KM_RUN_MUST_USE(km_invert_pos_def(AS_STRUCTURED(dst), AS_STRUCTURED(a)));
}

bool km_sp_matrix_is_pos_def(const KmSpMatrix *a) {
  RETURN_BOOL(km_is_pos_def(AS_STRUCTURED(a), &result));
}

KmStatus km_matrix_invert(KmMatrix *dst, const KmMatrix *a, double *log_det, double *sign) {
  return KM_RUN_MUST_USE(
      km_invert_square(AS_STRUCTURED(dst), AS_STRUCTURED(a), false, log_det, sign));
}

KmStatus km_sp_matrix_invert(KmSpMatrix *dst, const KmSpMatrix *a, double *log_det, double *sign) {
  return KM_RUN_MUST_USE(
      km_invert_square(AS_STRUCTURED(dst), AS_STRUCTURED(a), false, log_det, sign));
}

KmStatus km_tp_matrix_invert(KmTpMatrix *dst, const KmTpMatrix *a) {
  return KM_RUN_MUST_USE(km_invert_triangular(AS_STRUCTURED(dst), AS_STRUCTURED(a), false));
}

KmStatus km_matrix_invert_double(KmMatrix *dst, const KmMatrix *a, double *log_det, double *sign) {
  return KM_RUN_MUST_USE(
      km_invert_square(AS_STRUCTURED(dst), AS_STRUCTURED(a), true, log_det, sign));
}

KmStatus km_sp_matrix_invert_double(KmSpMatrix *dst, const KmSpMatrix *a, double *log_det,
                                    double *sign) {
  return KM_RUN_MUST_USE(
      km_invert_square(AS_STRUCTURED(dst), AS_STRUCTURED(a), true, log_det, sign));
}

KmStatus km_tp_matrix_invert_double(KmTpMatrix *dst, const KmTpMatrix *a) {
  return KM_RUN_MUST_USE(km_invert_triangular(AS_STRUCTURED(dst), AS_STRUCTURED(a), true));
}

KmStatus km_matrix_solve(KmMatrix *x, const KmMatrix *a, KmTrans trans, const KmMatrix *b) {
  return KM_RUN_MUST_USE(km_solve_system(AS_DENSE(x), AS_STRUCTURED(a), trans, AS_DENSE(b), true));
}

KmStatus km_matrix_solve_tp(KmMatrix *x, const KmTpMatrix *a, KmTrans trans, const KmMatrix *b) {
  return KM_RUN_MUST_USE(km_solve_system(AS_DENSE(x), AS_STRUCTURED(a), trans, AS_DENSE(b), true));
}

KmStatus km_vector_solve(KmVector *x, const KmTpMatrix *a, KmTrans trans, const KmVector *b) {
  return KM_RUN_MUST_USE(km_solve_system(AS_DENSE(x), AS_STRUCTURED(a), trans, AS_DENSE(b), false));
}

double km_matrix_log_det(const KmMatrix *a, double *sign) {
  RETURN_SCALAR(km_compute_log_det(AS_STRUCTURED(a), values, sign), NAN);
}

double km_sp_matrix_log_det(const KmSpMatrix *a, double *sign) {
  RETURN_SCALAR(km_compute_log_det(AS_STRUCTURED(a), values, sign), NAN);
}

double km_sp_matrix_log_pos_def_det(const KmSpMatrix *a) {
  RETURN_SCALAR(km_compute_pos_def_log_det(AS_STRUCTURED(a), values), NAN);
}

KmStatus km_matrix_svd(const KmMatrix *a, KmVector *s, KmMatrix *u, KmMatrix *vt) {
  return KM_RUN_MUST_USE(
      km_compute_svd(AS_STRUCTURED(a), AS_DENSE(s), AS_OPTIONAL_DENSE(u), AS_OPTIONAL_DENSE(vt)));
}

KmStatus km_vector_sort_svd(KmVector *s, KmMatrix *u, KmMatrix *vt, bool by_abs) {
  return KM_RUN(km_sort_svd(AS_DENSE(s), AS_OPTIONAL_DENSE(u), AS_OPTIONAL_DENSE(vt), by_abs));
}

double km_matrix_cond(const KmMatrix *a) {
  double range[2];
  return KM_RUN_VALUE(km_compute_singular_range(AS_STRUCTURED(a), range),
                      km_compute_condition_ratio(range), NAN);
}

double km_sp_matrix_cond(const KmSpMatrix *a) {
  double range[2];
  return KM_RUN_VALUE(km_compute_singular_range(AS_STRUCTURED(a), range),
                      km_compute_condition_ratio(range), NAN);
}

double km_matrix_min_singular_value(const KmMatrix *a) {
  double range[2];
  return KM_RUN_VALUE(km_compute_singular_range(AS_STRUCTURED(a), range), range[1], NAN);
}

double km_sp_matrix_max_abs_eig(const KmSpMatrix *a) {
  RETURN_SCALAR(km_compute_singular_range(AS_STRUCTURED(a), values), NAN);
}

KmStatus km_sp_matrix_eig(const KmSpMatrix *a, KmVector *s, KmMatrix *p) {
  return KM_RUN_MUST_USE(
      km_compute_symmetric_eig(AS_STRUCTURED(a), AS_DENSE(s), AS_OPTIONAL_DENSE(p)));
}

KmStatus km_matrix_sym_eig(const KmMatrix *a, KmVector *s, KmMatrix *p) {
  return KM_RUN_MUST_USE(
      km_compute_symmetric_eig(AS_STRUCTURED(a), AS_DENSE(s), AS_OPTIONAL_DENSE(p)));
}

KmStatus km_sp_matrix_sym_pos_semi_def_eig(const KmSpMatrix *a, KmVector *s, KmMatrix *p,
                                           double tolerance) {
  return KM_RUN_MUST_USE(
      km_compute_semidefinite_eig(AS_STRUCTURED(a), AS_DENSE(s), AS_OPTIONAL_DENSE(p), tolerance));
}

KmStatus km_matrix_sym_pos_semi_def_eig(const KmMatrix *a, KmVector *s, KmMatrix *p,
                                        double tolerance) {
  return KM_RUN_MUST_USE(
      km_compute_semidefinite_eig(AS_STRUCTURED(a), AS_DENSE(s), AS_OPTIONAL_DENSE(p), tolerance));
}

KmStatus km_sp_matrix_pow(KmSpMatrix *dst, const KmSpMatrix *a, double power) {
  return KM_RUN_MUST_USE(km_compute_symmetric_power(AS_STRUCTURED(dst), AS_STRUCTURED(a), power));
}

KmStatus km_sp_matrix_floor(KmSpMatrix *dst, const KmSpMatrix *a, double floor, int64_t *count) {
  return KM_RUN_MUST_USE(km_floor_eigenvalues(AS_STRUCTURED(dst), AS_STRUCTURED(a), floor, count));
}

KmStatus km_sp_matrix_floor_sp(KmSpMatrix *dst, const KmSpMatrix *a, const KmSpMatrix *floor,
                               double alpha, int64_t *count) {
  return KM_RUN_MUST_USE(
      km_floor_by_matrix(AS_STRUCTURED(dst), AS_STRUCTURED(a), AS_STRUCTURED(floor), alpha, count));
}

KmStatus km_sp_matrix_limit_cond(KmSpMatrix *dst, const KmSpMatrix *a, double max_cond, bool invert,
                                 int64_t *count) {
  return KM_RUN_MUST_USE(
      km_limit_condition(AS_STRUCTURED(dst), AS_STRUCTURED(a), max_cond, 1e-40, invert, count));
}

KmStatus km_matrix_eig(const KmMatrix *a, KmMatrix *p, KmVector *re, KmVector *im) {
  return KM_RUN_MUST_USE(km_compute_general_eig(AS_DENSE(a), AS_OPTIONAL_DENSE(p),
                                                AS_OPTIONAL_DENSE(re), AS_OPTIONAL_DENSE(im)));
}

KmStatus km_matrix_power(KmMatrix *dst, const KmMatrix *a, double power) {
  return KM_RUN_MUST_USE(km_compute_general_power(AS_DENSE(dst), AS_DENSE(a), power));
}

KmStatus km_matrix_orthogonalize_rows(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN_MUST_USE(km_orthogonalize_rows(AS_DENSE(dst), AS_DENSE(src)));
}

KmStatus km_matrix_compute_pca(const KmMatrix *x, KmMatrix *u, KmMatrix *a) {
  return KM_RUN_MUST_USE(km_compute_pca(AS_DENSE(x), AS_DENSE(u), AS_OPTIONAL_DENSE(a)));
}
