/* The functions of <kmat/elementwise.h>. */
#include <kmat/elementwise.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/map/copy.h"
#include "matrix/ops/map/elementwise.h"
#include "matrix/ops/reduce/clamp.h"

KmStatus km_matrix_scale(KmMatrix *dst, double alpha) {
  return KM_RUN(km_run_map_in_place(KM_MAP_scale, AS_DENSE(dst), alpha, 0));
}

KmStatus km_vector_scale(KmVector *dst, double alpha) {
  return KM_RUN(km_run_map_in_place(KM_MAP_scale, AS_DENSE(dst), alpha, 0));
}

KmStatus km_matrix_add(KmMatrix *dst, double value) {
  return KM_RUN(km_run_map_in_place(KM_MAP_shift, AS_DENSE(dst), value, 0));
}

KmStatus km_vector_add(KmVector *dst, double value) {
  return KM_RUN(km_run_map_in_place(KM_MAP_shift, AS_DENSE(dst), value, 0));
}

KmStatus km_matrix_add_to_diag(KmMatrix *dst, double value) {
  return KM_RUN(km_add_to_diag(AS_DENSE(dst), value));
}

KmStatus km_matrix_add_mat(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans) {
  return KM_RUN(km_add_mat(AS_DENSE(dst), alpha, AS_DENSE(a), trans));
}

KmStatus km_vector_add_vec(KmVector *dst, double alpha, const KmVector *x, double beta) {
  return KM_RUN(km_run_axpby(AS_DENSE(dst), alpha, CONVERTED_INPUT(x, KM_DIRECT), beta));
}

KmStatus km_vector_add_vec2(KmVector *dst, double alpha, const KmVector *x) {
  return KM_RUN(km_add_product(AS_DENSE(dst), alpha, CONVERTED_INPUT(x, KM_DIRECT),
                               CONVERTED_INPUT(x, KM_DIRECT), 1));
}

KmStatus km_matrix_mul_elements(KmMatrix *dst, const KmMatrix *a) {
  return KM_RUN(km_update_elements(KM_MAP_mul, AS_DENSE(dst), AS_DENSE(a), KM_DIRECT));
}

KmStatus km_vector_mul_elements(KmVector *dst, const KmVector *a) {
  return KM_RUN(km_update_elements(KM_MAP_mul, AS_DENSE(dst), AS_DENSE(a), KM_DIRECT));
}

KmStatus km_matrix_div_elements(KmMatrix *dst, const KmMatrix *a) {
  return KM_RUN(km_update_elements(KM_MAP_div, AS_DENSE(dst), AS_DENSE(a), KM_DIRECT));
}

KmStatus km_vector_div_elements(KmVector *dst, const KmVector *a) {
  return KM_RUN(km_update_elements(KM_MAP_div, AS_DENSE(dst), AS_DENSE(a), KM_DIRECT));
}

KmStatus km_matrix_invert_elements(KmMatrix *dst) {
  return KM_RUN(km_run_map_in_place(KM_MAP_invert, AS_DENSE(dst), 0, 0));
}

KmStatus km_vector_invert_elements(KmVector *dst) {
  return KM_RUN(km_run_map_in_place(KM_MAP_invert, AS_DENSE(dst), 0, 0));
}

KmStatus km_matrix_max_elements(KmMatrix *dst, const KmMatrix *a) {
  return KM_RUN(km_run_binary_map(KM_MAP_max, AS_DENSE(dst), AS_DENSE(dst), AS_DENSE(a)));
}

KmStatus km_vector_max_elements(KmVector *dst, const KmVector *a) {
  return KM_RUN(km_run_binary_map(KM_MAP_max, AS_DENSE(dst), AS_DENSE(dst), AS_DENSE(a)));
}

KmStatus km_matrix_min_elements(KmMatrix *dst, const KmMatrix *a) {
  return KM_RUN(km_run_binary_map(KM_MAP_min, AS_DENSE(dst), AS_DENSE(dst), AS_DENSE(a)));
}

KmStatus km_vector_min_elements(KmVector *dst, const KmVector *a) {
  return KM_RUN(km_run_binary_map(KM_MAP_min, AS_DENSE(dst), AS_DENSE(dst), AS_DENSE(a)));
}

KmStatus km_matrix_add_mat_mat_elements(KmMatrix *dst, double alpha, const KmMatrix *a,
                                        const KmMatrix *b, double beta) {
  return KM_RUN(km_add_product(AS_DENSE(dst), alpha, SAME_DTYPE_INPUT(a, KM_DIRECT),
                               SAME_DTYPE_INPUT(b, KM_DIRECT), beta));
}

KmStatus km_vector_add_vec_vec(KmVector *dst, double alpha, const KmVector *a, const KmVector *b,
                               double beta) {
  return KM_RUN(km_add_product(AS_DENSE(dst), alpha, SAME_DTYPE_INPUT(a, KM_DIRECT),
                               SAME_DTYPE_INPUT(b, KM_DIRECT), beta));
}

KmStatus km_vector_add_vec_div_vec(KmVector *dst, double alpha, const KmVector *a,
                                   const KmVector *b, double beta) {
  const KmMapOp op = beta == 0 ? KM_MAP_quotient : KM_MAP_add_quotient;
  const KmDense *d = AS_DENSE(dst);
  return KM_RUN(km_run_map(op, d, KM_INPUTS({AS_DENSE(a)}, {AS_DENSE(b)}, {d}), alpha, beta));
}

KmStatus km_matrix_set_mat_mat_div_mat(KmMatrix *dst, const KmMatrix *a, const KmMatrix *b,
                                       const KmMatrix *c) {
  return KM_RUN(km_run_map(KM_MAP_mul_ratio, AS_DENSE(dst),
                           KM_INPUTS({AS_DENSE(a)}, {AS_DENSE(b)}, {AS_DENSE(c)}), 0, 0));
}

KmStatus km_matrix_replace_value(KmMatrix *dst, double orig, double changed) {
  return KM_RUN(km_run_map_in_place(KM_MAP_replace, AS_DENSE(dst), orig, changed));
}

KmStatus km_vector_replace_value(KmVector *dst, double orig, double changed) {
  return KM_RUN(km_run_map_in_place(KM_MAP_replace, AS_DENSE(dst), orig, changed));
}

KmStatus km_matrix_equal_element_mask(KmMatrix *dst, const KmMatrix *a, const KmMatrix *b) {
  return KM_RUN(km_run_binary_map(KM_MAP_equal, AS_DENSE(dst), AS_DENSE(a), AS_DENSE(b)));
}

KmStatus km_vector_equal_element_mask(KmVector *dst, const KmVector *a, const KmVector *b) {
  return KM_RUN(km_run_binary_map(KM_MAP_equal, AS_DENSE(dst), AS_DENSE(a), AS_DENSE(b)));
}

KmStatus km_matrix_heaviside(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_heaviside, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_heaviside(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_heaviside, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_floor(KmMatrix *dst, const KmMatrix *src, double low) {
  return KM_RUN(km_run_unary_map(KM_MAP_floor, AS_DENSE(dst), AS_DENSE(src), low, 0));
}

KmStatus km_vector_floor(KmVector *dst, const KmVector *src, double low) {
  return KM_RUN(km_run_unary_map(KM_MAP_floor, AS_DENSE(dst), AS_DENSE(src), low, 0));
}

KmStatus km_matrix_ceiling(KmMatrix *dst, const KmMatrix *src, double high) {
  return KM_RUN(km_run_unary_map(KM_MAP_ceiling, AS_DENSE(dst), AS_DENSE(src), high, 0));
}

KmStatus km_vector_ceiling(KmVector *dst, const KmVector *src, double high) {
  return KM_RUN(km_run_unary_map(KM_MAP_ceiling, AS_DENSE(dst), AS_DENSE(src), high, 0));
}

int64_t km_matrix_floor_count(KmMatrix *dst, const KmMatrix *src, double low) {
  RETURN_SCALAR(km_clamp_and_count(KM_MAP_floor, AS_DENSE(dst), AS_DENSE(src), low, values), -1);
}

int64_t km_vector_floor_count(KmVector *dst, const KmVector *src, double low) {
  RETURN_SCALAR(km_clamp_and_count(KM_MAP_floor, AS_DENSE(dst), AS_DENSE(src), low, values), -1);
}

int64_t km_matrix_ceiling_count(KmMatrix *dst, const KmMatrix *src, double high) {
  RETURN_SCALAR(km_clamp_and_count(KM_MAP_ceiling, AS_DENSE(dst), AS_DENSE(src), high, values), -1);
}

int64_t km_vector_ceiling_count(KmVector *dst, const KmVector *src, double high) {
  RETURN_SCALAR(km_clamp_and_count(KM_MAP_ceiling, AS_DENSE(dst), AS_DENSE(src), high, values), -1);
}

int64_t km_vector_floor_vec(KmVector *dst, const KmVector *low) {
  RETURN_SCALAR(km_floor_by_and_count(AS_DENSE(dst), AS_DENSE(low), values), -1);
}

KmStatus km_matrix_ensure_nonzero(KmMatrix *dst, const KmMatrix *src, double eps) {
  return KM_RUN(km_ensure_nonzero(AS_DENSE(dst), AS_DENSE(src), eps));
}

KmStatus km_vector_ensure_nonzero(KmVector *dst, const KmVector *src, double eps) {
  return KM_RUN(km_ensure_nonzero(AS_DENSE(dst), AS_DENSE(src), eps));
}

KmStatus km_matrix_square(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_square, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_square(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_square, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_matrix_pow(KmMatrix *dst, const KmMatrix *src, double power) {
  return KM_RUN(km_apply_pow(AS_DENSE(dst), AS_DENSE(src), power));
}

KmStatus km_vector_pow(KmVector *dst, const KmVector *src, double power) {
  return KM_RUN(km_apply_pow(AS_DENSE(dst), AS_DENSE(src), power));
}

KmStatus km_matrix_pow_abs(KmMatrix *dst, const KmMatrix *src, double power, bool include_sign) {
  return KM_RUN(km_apply_pow_abs(AS_DENSE(dst), AS_DENSE(src), power, include_sign));
}

KmStatus km_vector_pow_abs(KmVector *dst, const KmVector *src, double power, bool include_sign) {
  return KM_RUN(km_apply_pow_abs(AS_DENSE(dst), AS_DENSE(src), power, include_sign));
}

KmStatus km_matrix_exp_limited(KmMatrix *dst, const KmMatrix *src, double low, double high) {
  return KM_RUN(km_apply_exp_limited(AS_DENSE(dst), AS_DENSE(src), low, high));
}

KmStatus km_vector_exp_limited(KmVector *dst, const KmVector *src, double low, double high) {
  return KM_RUN(km_apply_exp_limited(AS_DENSE(dst), AS_DENSE(src), low, high));
}

KmStatus km_matrix_exp_special(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_exp_special, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}

KmStatus km_vector_exp_special(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_unary_map(KM_MAP_exp_special, AS_DENSE(dst), AS_DENSE(src), 0, 0));
}
