/* Products with packed matrices. A product with a vector reads the packed triangle. A product with
 * a matrix unpacks it first, which is cheap compared with the GEMM. */
#include "matrix/ops/gemm/gemm.h"

#include <math.h>

#include "matrix/ops/map/map.h"
#include "matrix/ops/packed/packed.h"
#include "matrix/ops/reduce/compare.h"
#include "matrix/ops/reduce/reduce.h"

/* *prepared = v, or a copy of it if v overlaps dst or has another dtype. */
static KmStatus prepare_vector(KmScratch *scratch, KmDense *prepared, const KmDense *v,
                               const KmStructuredOperand *dst) {
  KM_TRY(km_check_vector_operand(dst, v, dst->rows));
  *prepared = *v;
  if (v->dtype == dst->stored.dtype && !km_views_overlap(v, &dst->stored)) return KM_OK;
  return km_copy_to_scratch(scratch, prepared, v, KM_NO_TRANS);
}

KmStatus km_add_outer_product(const KmStructuredOperand *dst, double alpha, const KmDense *v,
                              const KmDense *w) {
  KM_TRY(km_check_stored_operand(&dst->stored));
  KM_SCRATCH_LIKE(scratch, dst);
  KmDense first, second = {0};
  KM_TRY(prepare_vector(&scratch, &first, v, dst));
  if (w) KM_TRY(prepare_vector(&scratch, &second, w, dst));
  if (dst->rows == 0 || alpha == 0) return KM_OK;
  const KmPackedUpdateArgs args = {dst->stored, first.data, second.data, dst->rows, alpha};
  return KM_SUBMIT(packed_update, km_get_device_id(&dst->stored), &args, {&dst->stored, KM_UPDATES},
                   {&first, KM_READS}, {&second, KM_READS});
}

/* *product = op(m) X, stored transposed if trans is KM_TRANS. */
static KmStatus multiply_by_middle(KmScratch *scratch, KmDense *product, const KmDense *m,
                                   KmTrans trans, const KmStructuredOperand *middle) {
  KM_TRY(km_allocate_scratch(scratch, product, m->rows, m->cols));
  if (middle->structure == KM_GENERAL) {
    const KmMapInput weights = {&middle->stored, trans ? KM_PER_ROW : KM_PER_COL};
    return km_add_product(product, 1, (KmMapInput){m}, weights, 0);
  }
  KmDense x;
  KM_TRY(km_get_dense_form(scratch, &x, middle));
  return km_run_gemm(KM_REF(
      km_make_gemm(product, trans ? &x : m, trans ? m : &x, KM_NO_TRANS, KM_NO_TRANS, 1, 0)));
}

KmStatus km_add_congruence(const KmStructuredOperand *dst, double alpha,
                           const KmStructuredOperand *m, KmTrans trans,
                           const KmStructuredOperand *middle, double beta) {
  KM_TRY(km_check_stored_operand(&dst->stored));
  KM_TRY(km_check_trans(trans));
  KM_TRY(km_check_matching_operand(&dst->stored, &m->stored));
  const int64_t n = dst->rows, k = trans ? m->rows : m->cols;
  KM_TRY(km_check_structured_operand(dst, m, trans ? k : n, trans ? n : k));
  if (middle) {
    KM_TRY(km_check_matching_operand(&dst->stored, &middle->stored));
    KM_TRY(km_check_structured_operand(dst, middle, middle->structure ? k : 1, k));
  }
  if (n == 0) return KM_OK;
  KM_SCRATCH_LIKE(scratch, dst);
  KmDense left, right, product;
  KM_TRY(km_get_dense_form(&scratch, &right, m));
  if (middle) KM_TRY(multiply_by_middle(&scratch, &left, &right, trans, middle));
  KM_TRY(km_allocate_scratch(&scratch, &product, n, n));
  KmGemm args = km_make_gemm(&product, middle ? &left : &right, &right, trans,
                             trans ? KM_NO_TRANS : KM_TRANS, alpha, 0);
  args.lower = !middle;
  KM_TRY(km_run_gemm(&args));
  return km_copy_triangle((KmTriangleCopyArgs){dst->stored, args.dst, KM_TRIANGLE_PACKED,
                                               KM_TRIANGLE_LOWER, n, 1, beta});
}

KmStatus km_add_vec2_sp(const KmStructuredOperand *dst, double alpha, const KmDense *v,
                        const KmStructuredOperand *s, double beta) {
  KM_TRY(km_check_stored_operand(&dst->stored));
  KM_TRY(km_check_matching_operand(&dst->stored, v));
  KM_TRY(km_check_matching_operand(&dst->stored, &s->stored));
  KM_TRY(km_check_vector_operand(dst, v, dst->rows));
  KM_TRY(km_check_structured_operand(dst, s, dst->rows, dst->rows));
  KM_SCRATCH_LIKE(scratch, dst);
  KmDense prepared, triangle = s->stored;
  KM_TRY(prepare_vector(&scratch, &prepared, v, dst));
  if (dst->rows == 0) return KM_OK;
  if (km_views_overlap(&dst->stored, &s->stored) && !km_views_alias(&dst->stored, &s->stored))
    KM_TRY(km_copy_to_scratch(&scratch, &triangle, &s->stored, KM_NO_TRANS));
  const KmPackedUpdateArgs args = {dst->stored, prepared.data, nullptr,      dst->rows,
                                   alpha,       beta,          triangle.data};
  return KM_SUBMIT(packed_update, km_get_device_id(&dst->stored), &args,
                   {&dst->stored, beta == 0 ? KM_WRITES_ALL : KM_UPDATES}, {&prepared, KM_READS},
                   {&triangle, KM_READS});
}

/* *y = op(m) x. Both m and `other` are checked too. */
static KmStatus multiply_packed_vector(KmScratch *scratch, KmDense *y, const KmStructuredOperand *m,
                                       KmTrans trans, const KmDense *x, const KmDense *other) {
  KM_TRY(km_check_stored_operand(&m->stored));
  KM_TRY(km_check_trans(trans));
  for (int i = 0; i < 2; i++) {
    KM_TRY(km_check_matching_operand(&m->stored, i ? x : other));
    KM_TRY(km_check_shape(i ? x : other, 1, m->rows));
  }
  KM_TRY(km_allocate_scratch(scratch, y, 1, m->rows));
  if (m->rows == 0) return KM_OK;
  const bool is_symmetric = m->structure == KM_SYMMETRIC;
  const KmPackedGemvArgs args = {
      m->stored, x->data, y->data, m->rows, is_symmetric || !trans, is_symmetric || trans};
  return KM_SUBMIT(packed_gemv, km_get_device_id(y), &args, {&m->stored, KM_READS}, {x, KM_READS},
                   {y, KM_WRITES_ALL});
}

KmStatus km_add_packed_vec(const KmDense *dst, double alpha, const KmStructuredOperand *m,
                           KmTrans trans, const KmDense *x, double beta) {
  KM_SCRATCH_LIKE(scratch, m);
  KmDense y;
  KM_TRY(multiply_packed_vector(&scratch, &y, m, trans, x, dst));
  if (alpha == 0) KM_TRY(km_fill_dense(&y, 0));
  return km_run_axpby(dst, alpha, (KmMapInput){&y}, beta);
}

KmStatus km_compute_bilinear_form(const KmDense *a, const KmStructuredOperand *s, const KmDense *b,
                                  double values[2]) {
  KM_SCRATCH_LIKE(scratch, s);
  KmDense y;
  KM_TRY(multiply_packed_vector(&scratch, &y, s, KM_NO_TRANS, b, a));
  return km_compute_dot(a, &y, values);
}

KmStatus km_add_mixed_product(const KmDense *dst, double alpha, const KmStructuredOperand *a,
                              KmTrans trans_a, const KmStructuredOperand *b, KmTrans trans_b,
                              double beta) {
  KM_TRY(km_check_stored_operand(dst));
  KM_TRY(km_check_matching_operand(dst, &a->stored));
  KM_TRY(km_check_matching_operand(dst, &b->stored));
  KM_SCRATCH_LIKE(scratch, a->structure == KM_GENERAL ? b : a);
  KmDense left, right;
  KM_TRY(km_get_dense_form(&scratch, &left, a));
  KM_TRY(km_get_dense_form(&scratch, &right, b));
  return km_check_and_run_gemm(
      KM_REF(km_make_gemm(dst, &left, &right, trans_a, trans_b, alpha, beta)));
}

KmStatus km_compute_sp_product_trace(const KmStructuredOperand *a, const KmStructuredOperand *b,
                                     double values[2]) {
  KM_TRY(km_check_stored_operand(&a->stored));
  KM_TRY(km_check_structured_operand(a, b, a->rows, a->rows));
  KM_SCRATCH_LIKE(scratch, a);
  KmDense a_diagonal, b_diagonal;
  double diagonal[2] = {0};
  KM_TRY(km_compute_dot(&a->stored, &b->stored, values));
  if (!isfinite(values[0])) return KM_OK;
  KM_TRY(km_extract_diagonal(&scratch, &a_diagonal, a));
  KM_TRY(km_extract_diagonal(&scratch, &b_diagonal, b));
  a_diagonal = km_make_strided_view(&a_diagonal, 1, a->rows, a->rows);
  b_diagonal = km_make_strided_view(&b_diagonal, 1, a->rows, a->rows);
  KM_TRY(km_compute_dot(&a_diagonal, &b_diagonal, diagonal));
  values[0] += values[0] - diagonal[0];
  return KM_OK;
}

KmStatus km_are_packed_close(const KmStructuredOperand *a, const KmStructuredOperand *b, double tol,
                             bool *result) {
  KM_TRY(km_check_stored_operand(&a->stored));
  KM_TRY(km_check_structured_operand(a, b, a->rows, a->rows));
  /* The norm of a triangle is 0.7 to 1 times that of its matrix, which decides most cases. */
  if (a->stored.dtype == b->stored.dtype && tol >= 0) {
    KM_TRY(km_is_approx_equal(&a->stored, &b->stored, 0.7 * tol, result));
    if (*result) return KM_OK;
  }
  const bool is_b_wider = km_dtype_size(b->stored.dtype) > km_dtype_size(a->stored.dtype);
  KM_SCRATCH(scratch, (is_b_wider ? b : a)->stored.dtype, km_get_device_id(&a->stored));
  KmDense first, second;
  KM_TRY(km_get_dense_form(&scratch, &first, a));
  KM_TRY(km_get_dense_form(&scratch, &second, b));
  KM_TRY(km_is_approx_equal(&first, &second, tol, result));
  return *result ? KM_OK : km_is_approx_equal(&second, &first, tol, result);
}
