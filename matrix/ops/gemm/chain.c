/* Products of three and four matrices, and their order of evaluation. */
#include "matrix/core/allocation.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/reduce/reduce.h"

static int64_t get_rows(const KmFactor *f) { return km_get_op_rows(&f->matrix, f->trans); }
static int64_t get_cols(const KmFactor *f) { return km_get_op_cols(&f->matrix, f->trans); }

static KmStatus check_chain(const KmFactor *factors, int count) {
  for (int i = 0; i < count; i++) {
    KM_TRY(km_check_real_operand(&factors[i].matrix));
    KM_TRY(km_check_trans(factors[i].trans));
    for (int j = 0; j < i; j++)
      KM_TRY(km_check_matching_operand(&factors[j].matrix, &factors[i].matrix));
    if (i > 0 && get_cols(&factors[i - 1]) != get_rows(&factors[i])) {
      return KM_FAIL(KM_ERR_SHAPE,
                     "op(%s) has %" PRId64 " rows; expected %" PRId64
                     ", the column count of op(%s)",
                     km_get_name(&factors[i].matrix), get_rows(&factors[i]),
                     get_cols(&factors[i - 1]), km_get_name(&factors[i - 1].matrix));
    }
  }
  return KM_OK;
}

static bool has_empty_factor(const KmFactor *factors, int count) {
  for (int i = 0; i < count; i++) {
    if (km_is_empty(&factors[i].matrix)) return true;
  }
  return false;
}

static KmStatus multiply_into(const KmDense *dst, double alpha, const KmFactor *x,
                              const KmFactor *y, double beta) {
  return km_run_gemm(
      KM_REF(km_make_gemm(dst, &x->matrix, &y->matrix, x->trans, y->trans, alpha, beta)));
}

/* *product = x y, in new storage that the caller frees even on failure. */
static KmStatus multiply_pair(KmFactor *product, const KmFactor *x, const KmFactor *y) {
  KM_TRY(km_allocate_dense(&product->matrix, get_rows(x), get_cols(y), x->matrix.dtype,
                           km_get_device_id(&x->matrix)));
  return multiply_into(&product->matrix, 1, x, y, 0);
}

KmStatus km_add_triple_product(const KmDense *dst, double alpha, const KmFactor factors[3],
                               double beta) {
  const KmFactor *a = &factors[0], *b = &factors[1], *c = &factors[2];
  KM_TRY(km_check_real_operand(dst));
  KM_TRY(check_chain(factors, 3));
  KM_TRY(km_check_shape(dst, get_rows(a), get_cols(c)));
  for (int i = 0; i < 3; i++) {
    KM_TRY(km_check_matching_operand(dst, &factors[i].matrix));
    KM_TRY(km_check_disjoint(dst, &factors[i].matrix));
  }
  if (alpha == 0 || has_empty_factor(factors, 3)) return km_run_gemm(&(KmGemm){*dst, .beta = beta});

  const double m = (double)dst->rows, n = (double)dst->cols;
  const double p = (double)get_rows(b), q = (double)get_cols(b);
  const bool is_left_first = m * q * (p + n) <= p * n * (q + m);
  KmFactor pair = {0};
  KmStatus status = is_left_first ? multiply_pair(&pair, a, b) : multiply_pair(&pair, b, c);
  if (status == KM_OK) {
    status = multiply_into(dst, alpha, is_left_first ? &pair : a, is_left_first ? c : &pair, beta);
  }
  km_free_dense(&pair.matrix);
  return status;
}

/* A trace is invariant under cyclic permutation. The adjacent pair with the smallest product, which
 * may be the last and first factors, is replaced by that product until two factors remain. */
static KmStatus compute_cyclic_trace(const KmFactor *factors, int count, double *trace) {
  if (count == 2) {
    const KmTrans trans = factors[0].trans != factors[1].trans ? KM_TRANS : KM_NO_TRANS;
    return km_compute_trace_mat_mat(&factors[0].matrix, &factors[1].matrix, trans, trace);
  }
  int best_index = 0;
  double min_size = 0;
  for (int i = 0; i < count; i++) {
    const double size = (double)get_rows(&factors[i]) * (double)get_cols(&factors[(i + 1) % count]);
    if (i == 0 || size < min_size) best_index = i, min_size = size;
  }
  KmFactor remaining[3] = {0};
  for (int i = 2; i < count; i++) remaining[i - 1] = factors[(best_index + i) % count];
  /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): count is at least 3 here */
  KmStatus status =
      multiply_pair(&remaining[0], &factors[best_index], &factors[(best_index + 1) % count]);
  if (status == KM_OK) status = compute_cyclic_trace(remaining, count - 1, trace);
  km_free_dense(&remaining[0].matrix);
  return status;
}

KmStatus km_compute_product_trace(const KmFactor *factors, int count, double *trace) {
  KM_TRY(check_chain(factors, count));
  const int64_t rows = get_rows(&factors[0]), cols = get_cols(&factors[count - 1]);
  if (rows != cols) {
    return KM_FAIL(KM_ERR_SHAPE, "the product has shape " KM_SHAPE "; expected a square matrix",
                   rows, cols);
  }
  *trace = 0;
  return has_empty_factor(factors, count) ? KM_OK : compute_cyclic_trace(factors, count, trace);
}
