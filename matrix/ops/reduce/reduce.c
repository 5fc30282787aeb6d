#include "matrix/ops/reduce/reduce.h"

#include <math.h>

#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/submit.h"

/* km_reduce_all for validated operands. Inlining removes the tests of a constant b. */
KM_INLINE KmStatus submit_to_scalars(KmReduceOp op, const KmDense *a, const KmDense *b, double p,
                                     double q, double values[2]) {
  KmReduction reduction;
  km_init_reduction(&reduction, op, KM_AXIS_ALL, a, b);
  reduction.args.p = p;
  reduction.args.q = q;
  reduction.args.scalars = values;
  km_flatten_reduction(&reduction);
  return km_submit_reduction(&reduction);
}

[[gnu::noinline]] static KmStatus reduce_two_inputs(KmReduceOp op, const KmDense *a,
                                                    const KmDense *b, double p, double q,
                                                    double values[2]) {
  KM_TRY(km_check_any_real_operand(a));
  KM_TRY(km_check_matching_any_real_operand(a, b));
  KM_TRY(km_check_shape(b, a->rows, a->cols));
  return submit_to_scalars(op, a, b, p, q, values);
}

KM_INLINE KmStatus reduce_one_input(KmReduceOp op, const KmDense *a, double p, double q,
                                    double values[2]) {
  KM_TRY(km_check_any_real_operand(a));
  return submit_to_scalars(op, a, nullptr, p, q, values);
}

[[gnu::noinline]] KmStatus km_reduce_all(KmReduceOp op, const KmDense *a, const KmDense *b,
                                         double p, double q, double values[2]) {
  return b ? reduce_two_inputs(op, a, b, p, q, values) : reduce_one_input(op, a, p, q, values);
}

/* A reduction of a and op(b), whose dtypes differ. b is converted one tile at a time. */
typedef struct MixedReduction {
  KmReduceOp op;
  const KmDense *a, *b;
  KmTrans trans;
  const KmDense *sums; /* two doubles */
} MixedReduction;

static KmStatus add_tile(const MixedReduction *mixed, const KmDense *workspace, int64_t r,
                         int64_t c) {
  const int64_t rows = km_min(workspace->rows, mixed->a->rows - r),
                cols = km_min(workspace->cols, mixed->a->cols - c);
  const KmDense a = km_make_submatrix(mixed->a, r, rows, c, cols),
                converted_b = km_make_strided_view(workspace, rows, cols, cols);
  const KmDense b = mixed->trans ? km_make_submatrix(mixed->b, c, cols, r, rows)
                                 : km_make_submatrix(mixed->b, r, rows, c, cols);
  KM_TRY(km_copy_dense(&converted_b, &b, mixed->trans));
  KmReduction reduction;
  km_init_reduction(&reduction, mixed->op, KM_AXIS_ALL, &a, &converted_b);
  reduction.args.beta = r == 0 && c == 0 ? 0 : 1;
  KmDense sums[2];
  for (int i = 0; i < 2; i++) {
    sums[i] = km_make_submatrix(mixed->sums, 0, 1, i, 1);
    km_set_reduction_output(&reduction, i, &sums[i]);
  }
  km_flatten_reduction(&reduction);
  return km_submit_widened_reduction(&reduction);
}

[[gnu::noinline]] static KmStatus add_tiles(const MixedReduction *mixed) {
  const KmDense *a = mixed->a;
  KmReduceProperties properties;
  KM_TRY(km_get_reduce_properties(km_get_device_id(a), &properties));
  const int64_t tile_size = properties.tile_size, tile_side = (int64_t)sqrt(tile_size) & -64;
  const int64_t cols = km_min(a->cols, tile_size / km_min(a->rows, tile_side));
  KmDense workspace;
  KM_TRY(km_allocate_dense(&workspace, km_min(a->rows, tile_size / cols), cols,
                           km_get_compute_dtype(a->dtype), km_get_device_id(a)));
  KmStatus status = KM_OK;
  for (int64_t r = 0; r < a->rows; r += workspace.rows) {
    for (int64_t c = 0; c < a->cols && status == KM_OK; c += cols)
      status = add_tile(mixed, &workspace, r, c);
  }
  km_free_dense(&workspace);
  return status;
}

static KmStatus check_second_input(const KmDense *a, const KmDense *b, KmTrans trans) {
  KM_TRY(km_check_any_real_operand(b));
  KM_TRY(km_check_trans(trans));
  KM_TRY(km_check_same_device(a, b));
  return km_check_shape(b, km_get_op_rows(a, trans), km_get_op_cols(a, trans));
}

/* km_reduce_pair for validated operands. */
static KmStatus submit_pair(KmReduceOp op, const KmDense *a, const KmDense *b, KmTrans trans,
                            double values[2]) {
  if (km_is_empty(a)) return km_reduce_all(op, a, a, 0, 0, values);
  if (!trans && a->dtype == b->dtype) return submit_to_scalars(op, a, b, 0, 0, values);
  if (a->dtype == b->dtype) {
    KmReduction reduction;
    km_init_reduction(&reduction, op, KM_AXIS_ALL, a, b);
    reduction.args.transposed_b = true;
    reduction.args.scalars = values;
    return km_submit_widened_reduction(&reduction);
  }
  KmDense sums;
  KM_TRY(km_allocate_dense(&sums, 1, 2, KM_F64, km_get_device_id(a)));
  KmStatus status = add_tiles(&(MixedReduction){op, a, b, trans, &sums});
  if (status == KM_OK) {
    status = km_transfer_dense(&(KmDense){values, 1, 2, 2, KM_F64}, &sums, KM_NO_TRANS);
  }
  km_free_dense(&sums);
  return status;
}

KmStatus km_reduce_pair(KmReduceOp op, const KmDense *a, const KmDense *b, KmTrans trans,
                        double values[2]) {
  KM_TRY(km_check_any_real_operand(a));
  KM_TRY(check_second_input(a, b, trans));
  return submit_pair(op, a, b, trans, values);
}

/* dst has one element for each slice of a. */
KM_INLINE KmStatus check_results(const KmDense *dst, KmAxis axis, const KmDense *a) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_any_real_operand(a));
  KM_TRY(km_check_same_device(dst, a));
  const int64_t slice_count = axis == KM_AXIS_ROW ? a->rows : a->cols;
  if (dst->cols == slice_count) return km_check_disjoint(dst, a);
  return KM_FAIL(KM_ERR_SHAPE,
                 "%s has %" PRId64 " elements; expected %" PRId64
                 ", one for each %s of " KM_OPERAND,
                 km_get_name(dst), dst->cols, slice_count, axis == KM_AXIS_ROW ? "row" : "column",
                 KM_OPERAND_OF(a));
}

KM_INLINE KmStatus submit_to_vector(KmReduction *reduction, const KmDense *dst, double alpha,
                                    double beta) {
  if (km_is_empty(dst)) return KM_OK;
  km_set_reduction_output(reduction, 0, dst);
  reduction->args.out[0].stride = 1;
  reduction->args.alpha = alpha;
  reduction->args.beta = beta;
  return reduction->args.transposed_b ? km_submit_widened_reduction(reduction)
                                      : km_submit_reduction(reduction);
}

KmStatus km_reduce_axis(KmReduceOp op, KmAxis axis, const KmDense *dst, double alpha,
                        const KmDense *a, const KmDense *b, KmTrans trans, double beta) {
  KM_TRY(check_results(dst, axis, a));
  KM_TRY(km_check_trans(trans));
  if (b) {
    KM_TRY(check_second_input(a, b, trans));
    KM_TRY(km_check_same_dtype(a, b));
    KM_TRY(km_check_disjoint(dst, b));
  }
  KmReduction reduction;
  if (!b || !trans || km_is_empty(a)) {
    km_init_reduction(&reduction, op, axis, a, b);
    return submit_to_vector(&reduction, dst, alpha, beta);
  }
  /* The columns of a are the rows of b. */
  km_init_reduction(&reduction, op, KM_AXIS_ROW, axis == KM_AXIS_ROW ? a : b,
                    axis == KM_AXIS_ROW ? b : a);
  reduction.args.transposed_b = true;
  return submit_to_vector(&reduction, dst, alpha, beta);
}

KmStatus km_compute_trace(const KmDense *a, bool check_square, double values[2]) {
  KM_TRY(km_check_any_real_operand(a));
  if (check_square) KM_TRY(km_check_square(a));
  const KmDense diagonal = km_make_diagonal_view(a);
  return submit_to_scalars(KM_REDUCE_sum, &diagonal, nullptr, 0, 0, values);
}

KmStatus km_compute_trace_mat_mat(const KmDense *a, const KmDense *b, KmTrans trans,
                                  double *value) {
  double values[2];
  KM_TRY(km_check_trans(trans));
  KM_TRY(km_check_any_real_operand(a));
  KM_TRY(km_check_matching_any_real_operand(a, b));
  const KmTrans trans_b = trans ? KM_NO_TRANS : KM_TRANS;
  KM_TRY(km_check_shape(b, km_get_op_rows(a, trans_b), km_get_op_cols(a, trans_b)));
  KM_TRY(submit_pair(KM_REDUCE_dot, a, b, trans_b, values));
  *value = values[0];
  return KM_OK;
}

KmStatus km_select_norm_op(double p, KmReduceOp *op) {
  if (!(p >= 0)) return KM_FAIL(KM_ERR_ARGUMENT, "p is %g; expected 0 or more", p);
  *op = p == 0     ? KM_REDUCE_norm_0
        : p == 1   ? KM_REDUCE_norm_1
        : p == 2   ? KM_REDUCE_norm_2
        : isinf(p) ? KM_REDUCE_norm_inf
                   : KM_REDUCE_norm_p;
  return KM_OK;
}

KmStatus km_compute_real_norm(const KmDense *a, double p, double values[2]) {
  KmReduceOp op;
  KM_TRY(km_select_norm_op(p, &op));
  return reduce_one_input(op, a, p, 0, values);
}

static KmStatus add_mat_vec(const KmDense *dst, double alpha, const KmDense *m, KmTrans trans,
                            const KmDense *x, double beta, bool allows_float_terms) {
  const KmAxis axis = trans ? KM_AXIS_COLUMN : KM_AXIS_ROW;
  KM_TRY(km_check_trans(trans));
  KM_TRY(check_results(dst, axis, m));
  KM_TRY(km_check_matching_any_real_operand(m, x));
  KM_TRY(km_check_shape(x, 1, km_get_op_cols(m, trans)));
  KM_TRY(km_check_disjoint(dst, x));
  KmReduction reduction;
  km_init_reduction(&reduction, trans ? KM_REDUCE_weighted_sum : KM_REDUCE_dot, axis, m, x);
  reduction.args.in[1].stride = trans ? 1 : 0;
  reduction.args.allows_float_terms = allows_float_terms;
  return submit_to_vector(&reduction, dst, alpha, beta);
}

KmStatus km_add_mat_vec(const KmDense *dst, double alpha, const KmDense *m, KmTrans trans,
                        const KmDense *x, double beta) {
  return add_mat_vec(dst, alpha, m, trans, x, beta, false);
}

KmStatus km_compute_vec_mat_vec(const KmDense *a, const KmDense *m, const KmDense *b,
                                double values[2]) {
  KM_TRY(km_check_any_real_operand(m));
  KM_TRY(km_check_matching_any_real_operand(m, a));
  KM_TRY(km_check_shape(a, 1, m->rows));
  KmDense product;
  KM_TRY(km_allocate_dense(&product, 1, m->rows, KM_F64, km_get_device_id(a)));
  KmStatus status = add_mat_vec(&product, 1, m, KM_NO_TRANS, b, 0, true);
  if (status == KM_OK) status = km_reduce_pair(KM_REDUCE_dot, &product, a, KM_NO_TRANS, values);
  km_free_dense(&product);
  return status;
}

KmStatus km_add_diag_mat_mat(const KmDense *dst, double alpha, const KmDense *m, KmTrans trans_m,
                             const KmDense *n, KmTrans trans_n, double beta) {
  KM_TRY(km_check_trans(trans_m));
  KM_TRY(km_check_trans(trans_n));
  return km_reduce_axis(KM_REDUCE_dot, trans_m ? KM_AXIS_COLUMN : KM_AXIS_ROW, dst, alpha, m, n,
                        trans_m == trans_n ? KM_TRANS : KM_NO_TRANS, beta);
}

KmStatus km_compute_mean_var_per_col(const KmDense *mean, const KmDense *var, const KmDense *m) {
  KM_TRY(check_results(mean, KM_AXIS_COLUMN, m));
  KM_TRY(check_results(var, KM_AXIS_COLUMN, m));
  KM_TRY(km_check_same_device(mean, var));
  KM_TRY(km_check_disjoint(mean, var));
  KmReduction reduction;
  km_init_reduction(&reduction, KM_REDUCE_moments, KM_AXIS_COLUMN, m, nullptr);
  km_set_reduction_output(&reduction, 1, var);
  return submit_to_vector(&reduction, mean, 1, 0);
}

KmStatus km_find_row_max_id(const KmDense *m, KmDense *ids, KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_any_real_operand(m));
  KM_TRY(km_check_column_ids_fit(m));
  KM_TRY(km_check_index_operand(ids));
  KM_TRY(km_check_disjoint(ids, m));
  int device_id = km_get_device_id(m);
  if (km_is_empty(m)) KM_TRY(get_default_device(&device_id));
  KM_TRY(km_resize_index_output(ids, m->rows, device_id));
  KmReduction reduction;
  km_init_reduction(&reduction, KM_REDUCE_arg_max, KM_AXIS_ROW, m, nullptr);
  return submit_to_vector(&reduction, ids, 1, 0);
}

KmStatus km_find_extremum(KmReduceOp op, const KmDense *a, int64_t *index, double *value) {
  double results[2];
  if (index) *index = -1;
  KM_TRY(reduce_one_input(op, a, 0, 0, results));
  if (index) *index = (int64_t)results[0];
  *value = results[1];
  return KM_OK;
}

KmStatus km_compute_dot(const KmDense *a, const KmDense *b, double values[2]) {
  /* The second input is converted, so an f64 one must come first. */
  const bool swap = b->dtype == KM_F64;
  return km_reduce_pair(KM_REDUCE_dot, swap ? b : a, swap ? a : b, KM_NO_TRANS, values);
}
