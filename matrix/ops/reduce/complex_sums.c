/* Chunks of elements are summed, then chunks of those sums in double precision, and so on, so that
 * the error does not grow with the length. */
#include "matrix/ops/reduce/complex_sums.h"

#include "matrix/core/allocation.h"
#include "matrix/core/operation.h"
#include "matrix/ops/map/complex.h"

static KmDense flatten_to_row(const KmDense *d) {
  return km_make_strided_view(d, 1, d->rows * d->cols, d->rows * d->cols);
}

static int64_t get_chunks_per_row(const KmDense *a) {
  return km_ceil_div(a->cols, KM_COMPLEX_CHUNK_SIZE);
}

/* Writes the sum of each chunk to `sums` or, if that is null, the only sum to *host_sum. */
static KmStatus submit_sums(const KmDense *a, const KmDense *b, bool conjugates_b,
                            const KmDense *sums, KmC128 *host_sum) {
  const KmComplexSumsArgs args = {
      .dtype = a->dtype,
      .rows = a->rows,
      .cols = a->cols,
      .chunks_per_row = get_chunks_per_row(a),
      .a = km_make_complex_rows(a->data, a->stride, a->dtype),
      .b = b ? km_make_complex_rows(b->data, b->stride, b->dtype) : (KmComplexRows){0},
      .conjugates_b = conjugates_b,
      .sums = sums ? sums->data : host_sum,
      .to_host = !sums};
  return KM_SUBMIT(complex_sums, km_get_device_id(a), &args, {a, KM_READS}, {b, KM_READS},
                   {sums, KM_WRITES_ALL});
}

/* Allocates *sums, which the caller frees whatever the status, and fills it. */
static KmStatus sum_chunks(const KmDense *a, const KmDense *b, bool conjugates_b, KmDense *sums) {
  KM_TRY(km_allocate_dense(sums, a->rows, get_chunks_per_row(a), KM_C128, km_get_device_id(a)));
  return submit_sums(a, b, conjugates_b, sums, nullptr);
}

static KmStatus sum_elements(const KmDense *a, const KmDense *b, bool conjugates_b, KmC128 *sum) {
  if (a->rows * get_chunks_per_row(a) == 1) return submit_sums(a, b, conjugates_b, nullptr, sum);
  KmDense sums;
  KmStatus status = sum_chunks(a, b, conjugates_b, &sums);
  if (status == KM_OK) status = sum_elements(KM_REF(flatten_to_row(&sums)), nullptr, false, sum);
  km_free_dense(&sums);
  return status;
}

KmStatus km_compute_complex_sum(const KmDense *a, const KmDense *b, bool conjugates_b,
                                KmC128 *sum) {
  KM_TRY(km_check_complex_operand(a));
  if (b) {
    KM_TRY(km_check_matching_complex_operand(a, b));
    KM_TRY(km_check_shape(b, a->rows, a->cols));
  }
  *sum = 0;
  if (km_is_empty(a)) return KM_OK;
  if (!km_is_packed(a) || (b && !km_is_packed(b))) return sum_elements(a, b, conjugates_b, sum);
  return sum_elements(KM_REF(flatten_to_row(a)), b, conjugates_b, sum);
}

static KmStatus add_row_sums(const KmDense *dst, double alpha, const KmDense *m, double beta) {
  if (m->cols == 1)
    return km_run_complex_axpby(KM_REF(km_make_column_view(dst)), alpha, m, KM_NO_TRANS, beta);
  KmDense sums;
  KmStatus status = sum_chunks(m, nullptr, false, &sums);
  if (status == KM_OK) status = add_row_sums(dst, alpha, &sums, beta);
  km_free_dense(&sums);
  return status;
}

KmStatus km_add_complex_axis_sums(KmAxis axis, const KmDense *dst, double alpha, const KmDense *m,
                                  double beta) {
  const bool sums_rows = axis == KM_AXIS_ROW;
  KM_TRY(km_check_complex_operand(dst));
  KM_TRY(km_check_complex_operand(m));
  KM_TRY(km_check_same_device(dst, m));
  KM_TRY(km_check_shape(dst, 1, sums_rows ? m->rows : m->cols));
  KM_TRY(km_check_disjoint(dst, m));
  if (sums_rows && !km_is_empty(m)) return add_row_sums(dst, alpha, m, beta);
  /* The row sums of an empty matrix are the column sums of its transpose. */
  const KmDense columns = sums_rows ? km_make_strided_view(m, m->cols, m->rows, m->rows) : *m;
  return km_reduce_axis(KM_REDUCE_sum, KM_AXIS_COLUMN, KM_REF(km_make_real_view(dst)), alpha,
                        KM_REF(km_make_real_view(&columns)), nullptr, KM_NO_TRANS, beta);
}

KmStatus km_compute_complex_trace(const KmDense *a, bool check_square, KmC128 *trace) {
  KM_TRY(km_check_complex_operand(a));
  if (check_square) KM_TRY(km_check_square(a));
  return km_compute_complex_sum(KM_REF(km_make_diagonal_view(a)), nullptr, false, trace);
}

KmStatus km_compute_complex_product_trace(const KmDense *a, const KmDense *b, KmTrans trans,
                                          KmC128 *trace) {
  KM_TRY(km_check_any_trans(trans));
  if (trans) return km_compute_complex_sum(a, b, trans == KM_CONJ_TRANS, trace);
  KM_TRY(km_check_complex_operand(a));
  KM_TRY(km_check_matching_complex_operand(a, b));
  KmDense transposed;
  KM_TRY(km_allocate_dense(&transposed, a->rows, a->cols, a->dtype, km_get_device_id(a)));
  KmStatus status = km_run_complex_axpby(&transposed, 1, b, KM_TRANS, 0);
  if (status == KM_OK) status = km_compute_complex_sum(a, &transposed, false, trace);
  km_free_dense(&transposed);
  return status;
}

KmStatus km_compute_complex_norm(const KmDense *a, double p, double values[2]) {
  KM_TRY(km_check_complex_operand(a));
  if (p == 2) return km_compute_real_norm(KM_REF(km_make_real_view(a)), p, values);
  KmDense moduli;
  KM_TRY(km_allocate_dense(&moduli, a->rows, a->cols, km_get_compute_dtype(a->dtype),
                           km_get_device_id(a)));
  KmStatus status = km_run_complex_map(KM_MAP_abs, &moduli, KM_INPUTS({a}), 0, 0);
  if (status == KM_OK) status = km_compute_real_norm(&moduli, p, values);
  km_free_dense(&moduli);
  return status;
}
