/* The functions of <kmat/broadcast.h>. */
#include <kmat/broadcast.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/map/elementwise.h"

KmStatus km_matrix_add_vec_to_rows(KmMatrix *dst, double alpha, const KmVector *v, double beta) {
  return KM_RUN(km_run_axpby(AS_DENSE(dst), alpha, CONVERTED_INPUT(v, KM_PER_COL), beta));
}

KmStatus km_matrix_add_vec_to_cols(KmMatrix *dst, double alpha, const KmVector *v, double beta) {
  return KM_RUN(km_run_axpby(AS_DENSE(dst), alpha, CONVERTED_INPUT(v, KM_PER_ROW), beta));
}

KmStatus km_matrix_mul_cols_vec(KmMatrix *dst, const KmVector *v) {
  return KM_RUN(km_update_elements(KM_MAP_mul, AS_DENSE(dst), AS_DENSE(v), KM_PER_COL));
}

KmStatus km_matrix_mul_rows_vec(KmMatrix *dst, const KmVector *v) {
  return KM_RUN(km_update_elements(KM_MAP_mul, AS_DENSE(dst), AS_DENSE(v), KM_PER_ROW));
}

KmStatus km_matrix_div_rows_vec(KmMatrix *dst, const KmVector *v) {
  return KM_RUN(km_update_elements(KM_MAP_div, AS_DENSE(dst), AS_DENSE(v), KM_PER_ROW));
}

KmStatus km_matrix_mul_rows_group_mat(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_update_elements(KM_MAP_mul, AS_DENSE(dst), AS_DENSE(src), KM_GROUPED));
}

KmStatus km_matrix_add_diag_vec_mat(KmMatrix *dst, double alpha, const KmVector *v,
                                    const KmMatrix *a, KmTrans trans, double beta) {
  return KM_RUN(km_add_diagonal_product(AS_DENSE(dst), alpha, AS_DENSE(a), trans, AS_DENSE(v),
                                        KM_PER_ROW, beta));
}

KmStatus km_matrix_add_mat_diag_vec(KmMatrix *dst, double alpha, const KmMatrix *a, KmTrans trans,
                                    const KmVector *v, double beta) {
  return KM_RUN(km_add_diagonal_product(AS_DENSE(dst), alpha, AS_DENSE(a), trans, AS_DENSE(v),
                                        KM_PER_COL, beta));
}

KmStatus km_matrix_add_vec_vec(KmMatrix *dst, double alpha, const KmVector *a, const KmVector *b) {
  return KM_RUN(km_add_product(AS_DENSE(dst), alpha, CONVERTED_INPUT(a, KM_PER_ROW),
                               CONVERTED_INPUT(b, KM_PER_COL), 1));
}

KmStatus km_matrix_add_outer_product_plus_minus(KmMatrix *plus, KmMatrix *minus, double alpha,
                                                const KmVector *a, const KmVector *b) {
  return KM_RUN(km_add_outer_product_plus_minus(AS_DENSE(plus), AS_DENSE(minus), alpha, AS_DENSE(a),
                                                AS_DENSE(b)));
}
