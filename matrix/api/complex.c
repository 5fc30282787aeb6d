/* The functions of <kmat/complex.h>. */
#include <kmat/complex.h>

#include "matrix/api/dense_operands.h"
#include "matrix/core/views.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/map/complex.h"
#include "matrix/ops/reduce/complex_sums.h"
#include "matrix/ops/storage.h"

/* Returns the `value` that `call` sets, or NaN on failure. */
#define RETURN_COMPLEX(call) \
  KmC128 value = 0;          \
  return KM_RUN_VALUE(call, value, __builtin_complex((double)NAN, (double)NAN))

KmC128 km_matrix_get_complex(const KmMatrix *m, int64_t r, int64_t c) {
  RETURN_COMPLEX(km_get_dense_complex_element(AS_DENSE(m), r, c, &value));
}

KmStatus km_matrix_put_complex(KmMatrix *m, int64_t r, int64_t c, KmC128 value) {
  return KM_RUN(km_put_dense_complex_element(AS_DENSE(m), r, c, value));
}

KmC128 km_vector_get_complex(const KmVector *v, int64_t i) {
  RETURN_COMPLEX(km_get_dense_complex_element(AS_DENSE(v), 0, i, &value));
}

KmStatus km_vector_put_complex(KmVector *v, int64_t i, KmC128 value) {
  return KM_RUN(km_put_dense_complex_element(AS_DENSE(v), 0, i, value));
}

KmMatrix km_matrix_as_real(const KmMatrix *x) {
  RETURN_VIEW(to_matrix, km_get_real_view(&view, AS_DENSE(x)));
}

KmVector km_vector_as_real(const KmVector *x) {
  RETURN_VIEW(to_vector, km_get_real_view(&view, AS_DENSE(x)));
}

KmMatrix km_matrix_as_complex(const KmMatrix *x) {
  RETURN_VIEW(to_matrix, km_get_complex_view(&view, AS_DENSE(x)));
}

KmVector km_vector_as_complex(const KmVector *x) {
  RETURN_VIEW(to_vector, km_get_complex_view(&view, AS_DENSE(x)));
}

KmStatus km_matrix_from_parts(KmMatrix *dst, const KmMatrix *re, const KmMatrix *im) {
  return KM_RUN(km_combine_components(AS_DENSE(dst), AS_DENSE(re), AS_DENSE(im)));
}

KmStatus km_vector_from_parts(KmVector *dst, const KmVector *re, const KmVector *im) {
  return KM_RUN(km_combine_components(AS_DENSE(dst), AS_DENSE(re), AS_DENSE(im)));
}

KmStatus km_matrix_real_part(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_real_part, AS_DENSE(dst), AS_DENSE(src), true));
}

KmStatus km_vector_real_part(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_real_part, AS_DENSE(dst), AS_DENSE(src), true));
}

KmStatus km_matrix_imag_part(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_imag_part, AS_DENSE(dst), AS_DENSE(src), true));
}

KmStatus km_vector_imag_part(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_imag_part, AS_DENSE(dst), AS_DENSE(src), true));
}

KmStatus km_matrix_abs(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_abs, AS_DENSE(dst), AS_DENSE(src), false));
}

KmStatus km_vector_abs(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_abs, AS_DENSE(dst), AS_DENSE(src), false));
}

KmStatus km_matrix_arg(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_arg, AS_DENSE(dst), AS_DENSE(src), false));
}

KmStatus km_vector_arg(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_arg, AS_DENSE(dst), AS_DENSE(src), false));
}

KmStatus km_matrix_conj(KmMatrix *dst, const KmMatrix *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_conj, AS_DENSE(dst), AS_DENSE(src), true));
}

KmStatus km_vector_conj(KmVector *dst, const KmVector *src) {
  return KM_RUN(km_run_complex_unary(KM_MAP_conj, AS_DENSE(dst), AS_DENSE(src), true));
}

KmStatus km_matrix_set_complex(KmMatrix *dst, KmC128 value) {
  return KM_RUN(km_run_complex_map(KM_MAP_set, AS_DENSE(dst), nullptr, value, 0));
}

KmStatus km_vector_set_complex(KmVector *dst, KmC128 value) {
  return KM_RUN(km_run_complex_map(KM_MAP_set, AS_DENSE(dst), nullptr, value, 0));
}

KmStatus km_matrix_add_complex(KmMatrix *dst, KmC128 value) {
  return KM_RUN(km_add_complex_scalar(AS_DENSE(dst), value));
}

KmStatus km_vector_add_complex(KmVector *dst, KmC128 value) {
  return KM_RUN(km_add_complex_scalar(AS_DENSE(dst), value));
}

KmStatus km_matrix_scale_complex(KmMatrix *dst, KmC128 alpha) {
  return KM_RUN(km_run_complex_axpby(AS_DENSE(dst), alpha, AS_DENSE(dst), KM_NO_TRANS, 0));
}

KmStatus km_vector_scale_complex(KmVector *dst, KmC128 alpha) {
  return KM_RUN(km_run_complex_axpby(AS_DENSE(dst), alpha, AS_DENSE(dst), KM_NO_TRANS, 0));
}

KmStatus km_matrix_add_mat_complex(KmMatrix *dst, KmC128 alpha, const KmMatrix *a, KmTrans trans) {
  return KM_RUN(km_run_complex_axpby(AS_DENSE(dst), alpha, AS_DENSE(a), trans, 1));
}

KmStatus km_vector_add_vec_complex(KmVector *dst, KmC128 alpha, const KmVector *x, KmC128 beta) {
  return KM_RUN(km_run_complex_axpby(AS_DENSE(dst), alpha, AS_DENSE(x), KM_NO_TRANS, beta));
}

KmC128 km_matrix_sum_complex(const KmMatrix *a) {
  RETURN_COMPLEX(km_compute_complex_sum(AS_DENSE(a), nullptr, false, &value));
}

KmC128 km_vector_sum_complex(const KmVector *a) {
  RETURN_COMPLEX(km_compute_complex_sum(AS_DENSE(a), nullptr, false, &value));
}

KmC128 km_matrix_trace_complex(const KmMatrix *a, bool check_square) {
  RETURN_COMPLEX(km_compute_complex_trace(AS_DENSE(a), check_square, &value));
}

KmC128 km_matrix_trace_mat_mat_complex(const KmMatrix *a, const KmMatrix *b, KmTrans trans) {
  RETURN_COMPLEX(km_compute_complex_product_trace(AS_DENSE(a), AS_DENSE(b), trans, &value));
}

KmC128 km_vector_vec_vec_complex(const KmVector *a, const KmVector *b, bool conjugate_a) {
  RETURN_COMPLEX(km_compute_complex_sum(AS_DENSE(b), AS_DENSE(a), conjugate_a, &value));
}

KmStatus km_matrix_add_mat_mat_complex(KmMatrix *dst, KmC128 alpha, const KmMatrix *a,
                                       KmTrans trans_a, const KmMatrix *b, KmTrans trans_b,
                                       KmC128 beta) {
  return KM_RUN(km_add_complex_mat_mat(AS_DENSE(dst), alpha, AS_DENSE(a), trans_a, AS_DENSE(b),
                                       trans_b, beta));
}

KmStatus km_vector_add_mat_vec_complex(KmVector *dst, KmC128 alpha, const KmMatrix *m,
                                       KmTrans trans, const KmVector *x, KmC128 beta) {
  return KM_RUN(
      km_add_complex_mat_vec(AS_DENSE(dst), alpha, AS_DENSE(m), trans, AS_DENSE(x), beta));
}
