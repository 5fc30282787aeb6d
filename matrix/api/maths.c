/* The functions of <kmat/maths.h>. */
#include <kmat/maths.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/map/elementwise.h"

KmStatus km_matrix_ceil(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_ceil, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_ceil(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_ceil, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_round_down(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_round_down, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_round_down(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_round_down, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_fabs(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_fabs, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_fabs(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_fabs, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_exp(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_exp, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_exp(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_exp, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_expm1(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_expm1, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_expm1(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_expm1, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_log(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_log, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_log(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_log, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_log1p(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_log1p, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_log1p(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_log1p, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_log10(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_log10, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_log10(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_log10, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_sqrt(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sqrt, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_sqrt(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sqrt, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_sin(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sin, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_sin(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sin, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_cos(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_cos, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_cos(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_cos, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_tan(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_tan, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_tan(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_tan, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_asin(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_asin, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_asin(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_asin, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_acos(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_acos, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_acos(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_acos, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_atan(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_atan, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_atan(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_atan, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_sinh(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sinh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_sinh(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_sinh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_cosh(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_cosh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_cosh(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_cosh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_tanh(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_tanh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_tanh(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_tanh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_asinh(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_asinh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_asinh(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_asinh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_acosh(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_acosh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_acosh(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_acosh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_atanh(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_atanh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_atanh(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_atanh, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_erf(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_erf, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_erf(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_erf, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}
