/* Sums, traces and products of a sparse and a dense matrix. */
#include "matrix/core/operation.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"
#include "matrix/ops/sparse/sparse.h"

/* An operand without storage that has the shape of op(s), for validation. */
static KmDense make_shape_operand(const KmSparse *s, KmTrans trans) {
  return (KmDense){.rows = trans ? s->cols : s->rows,
                   .cols = trans ? s->rows : s->cols,
                   .dtype = s->dtype,
                   .name = trans ? "the transpose of s" : "s"};
}

static KmDense make_values_operand(const KmSparse *s) {
  KmDense values = km_make_sparse_values_view(s);
  values.name = "s";
  return values;
}

static KmStatus check_operands(const KmDense *dense, const KmSparse *s, KmTrans trans) {
  const KmDense values = make_values_operand(s);
  KM_TRY(km_check_operand(dense, KM_ACCEPTED_DTYPES(sparse_product)));
  KM_TRY(km_check_sparse(s));
  KM_TRY(km_check_trans(trans));
  if (!s->count) km_accept_empty(&values);
  return km_check_same_device(dense, &values);
}

/* `dense` has the shape of op(s), and `values` replaces the values of s. */
static KmSparseVisitArgs make_visit_args(const KmDense *dense, const KmSparse *s, KmTrans trans,
                                         const KmDense *values) {
  KmSparseVisitArgs args = {*dense, km_get_sparse_rows(s), trans ? 1 : dense->stride,
                            trans ? dense->stride : 1};
  args.s.values = values->data;
  return args;
}

KmStatus km_sparse_spread(const KmDense *dst, double alpha, const KmSparse *s, KmTrans trans,
                          bool accumulates) {
  const KmDense shape = make_shape_operand(s, trans), stored = make_values_operand(s);
  KM_TRY(check_operands(dst, s, trans));
  KM_TRY(km_check_shape(dst, shape.rows, shape.cols));
  KM_TRY(km_check_disjoint(dst, &stored));
  if (!s->count) return accumulates ? KM_OK : km_fill_dense(dst, 0);
  KmDense values = stored;
  KmStatus status = KM_OK;
  if (s->dtype != dst->dtype) {
    KM_TRY(km_allocate_dense(&values, 1, s->count, dst->dtype, km_get_device_id(dst)));
    status = km_copy_dense(&values, &stored, KM_NO_TRANS);
  }
  KmSparseVisitArgs args = make_visit_args(dst, s, trans, &values);
  args.alpha = alpha;
  if (status == KM_OK && !accumulates) status = km_fill_dense(dst, 0);
  if (status == KM_OK) {
    status = KM_SUBMIT(sparse_visit, km_get_device_id(dst), &args, {dst, KM_UPDATES},
                       {&stored, KM_READS}, {&values, KM_READS});
  }
  km_free_dense(&values);
  return status;
}

KmStatus km_trace_mat_smat(const KmDense *a, const KmSparse *s, KmTrans trans, double values[2]) {
  const KmDense shape = make_shape_operand(s, trans), stored = make_values_operand(s);
  KM_TRY(check_operands(a, s, trans));
  KM_TRY(km_check_shape(a, shape.cols, shape.rows));
  if (!s->count) return KM_OK;
  KmDense gathered;
  KM_TRY(km_allocate_dense(&gathered, 1, s->count, a->dtype, km_get_device_id(a)));
  KmSparseVisitArgs args = make_visit_args(a, s, trans ? KM_NO_TRANS : KM_TRANS, &gathered);
  args.gathers = true;
  KmStatus status = KM_SUBMIT(sparse_visit, km_get_device_id(a), &args, {&gathered, KM_WRITES_ALL},
                              {a, KM_READS}, {&stored, KM_READS});
  if (status == KM_OK) status = km_compute_dot(&gathered, &stored, values);
  km_free_dense(&gathered);
  return status;
}

static KmStatus check_product(const KmDense *dst, const KmDense *left, const KmDense *right) {
  KM_TRY(km_check_same_dtype(dst, left));
  KM_TRY(km_check_same_dtype(dst, right));
  if (left->cols != right->rows) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " has %" PRId64 " rows; expected %" PRId64 ", the column count of %s",
                   KM_OPERAND_OF(right), right->rows, left->cols, km_get_name(left));
  }
  return km_check_shape(dst, left->rows, right->cols);
}

KM_INLINE KmStatus submit_product(const KmSparseProductArgs *args) {
  const KmDense values = km_make_sparse_values_view(args->matrix);
  return KM_SUBMIT(sparse_product, km_get_device_id(&args->dst), args,
                   {&args->dst, args->beta == 0 ? KM_WRITES_ALL : KM_UPDATES}, {&args->b, KM_READS},
                   {&values, KM_READS});
}

/* Computes a transposed product as an untransposed one, on copies whose rows are 16-byte aligned.
 */
static KmStatus multiply_transposed_copies(const KmSparseProductArgs *args) {
  const KmDense *dst = &args->dst, *b = &args->b;
  KmDense workspace;
  KM_TRY(km_allocate_dense(&workspace, b->cols + dst->cols, km_round_up(dst->rows, 4), dst->dtype,
                           km_get_device_id(dst)));
  const KmSparseProductArgs product = {
      km_make_submatrix(&workspace, b->cols, dst->cols, 0, dst->rows),
      km_make_submatrix(&workspace, 0, b->cols, 0, dst->rows),
      args->s,
      .alpha = 1,
      .by_columns = args->by_columns,
      .matrix = args->matrix};
  KmStatus status = km_copy_dense(&product.b, b, KM_TRANS);
  if (status == KM_OK) status = submit_product(&product);
  if (status == KM_OK)
    status = km_run_axpby(dst, args->alpha, (KmMapInput){&product.dst, KM_TRANSPOSED}, args->beta);
  km_free_dense(&workspace);
  return status;
}

KmStatus km_run_sparse_product_args(KmSparseProductArgs *args) {
  bool needs_transposed_copies = false;
  args->needs_transposed_copies = &needs_transposed_copies;
  const KmStatus status = submit_product(args);
  args->needs_transposed_copies = nullptr;
  return status == KM_OK && needs_transposed_copies ? multiply_transposed_copies(args) : status;
}

KmStatus km_sparse_multiply(const KmDense *dst, double alpha, const KmSparse *s, KmTrans trans,
                            const KmDense *dense, bool dense_first, double beta) {
  const KmDense shape = make_shape_operand(s, trans), stored = make_values_operand(s);
  KM_TRY(check_operands(dst, s, trans));
  KM_TRY(km_check_matching_operand(dst, dense));
  KM_TRY(dense_first ? check_product(dst, dense, &shape) : check_product(dst, &shape, dense));
  KM_TRY(km_check_disjoint(dst, dense));
  KM_TRY(km_check_disjoint(dst, &stored));
  if (km_is_empty(dst)) return KM_OK;
  if (!s->count || alpha == 0) {
    return beta == 0 ? km_fill_dense(dst, 0) : km_run_axpby(dst, beta, (KmMapInput){dst}, 0);
  }
  KmSparseProductArgs args = {*dst,
                              *dense,
                              km_get_sparse_rows(s),
                              alpha,
                              beta,
                              dense_first,
                              .by_columns = dense_first != (trans == KM_TRANS),
                              .matrix = s};
  return km_run_sparse_product_args(&args);
}
