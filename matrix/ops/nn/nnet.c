#include "matrix/ops/nn/nnet.h"

#include <math.h>

#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/reduce.h"
#include "matrix/ops/reduce/submit.h"

/* Checks the operands of a reduction that emits to dst, and initialises it. b may be null. */
static KmStatus init_emitting_reduction(KmReduction *reduction, KmReduceOp op, KmAxis axis,
                                        const KmDense *dst, const KmDense *a, const KmDense *b) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_emit_input(dst, a));
  if (b) KM_TRY(km_check_emit_input(dst, b));
  km_init_reduction(reduction, op, axis, a, b);
  km_set_reduction_emitted(reduction, dst);
  return KM_OK;
}

KmStatus km_reduce_and_emit_rows(KmReduceOp op, const KmDense *dst, const KmDense *a,
                                 const KmDense *b) {
  KmReduction reduction;
  KM_TRY(init_emitting_reduction(&reduction, op, KM_AXIS_ROW, dst, a, b));
  return km_is_empty(dst) ? KM_OK : km_submit_reduction(&reduction);
}

KmStatus km_reduce_and_emit_all(KmReduceOp op, const KmDense *dst, const KmDense *a,
                                double values[2]) {
  KmReduction reduction;
  KM_TRY(init_emitting_reduction(&reduction, op, KM_AXIS_ALL, dst, a, nullptr));
  reduction.args.scalars = values;
  km_flatten_reduction(&reduction);
  return km_submit_reduction(&reduction);
}

/* `output` has the shape of src, plus one column if add_log_stddev is set. */
static KmStatus check_normalize_args(const KmDense *src, const KmDense *output, double target_rms,
                                     bool add_log_stddev) {
  KM_TRY(km_check_any_real_operand(src));
  KM_TRY(km_check_matching_any_real_operand(src, output));
  KM_TRY(km_check_shape(output, src->rows, src->cols + add_log_stddev));
  if (target_rms > 0 && isfinite(target_rms)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "target_rms is %g; expected a finite value above 0", target_rms);
}

KmStatus km_normalize_per_row(const KmDense *dst, const KmDense *src, double target_rms,
                              bool add_log_stddev) {
  KM_TRY(check_normalize_args(src, dst, target_rms, add_log_stddev));
  const KmDense scaled = km_make_submatrix(dst, 0, src->rows, 0, src->cols);
  const KmDense log_stddevs = km_make_submatrix(dst, 0, src->rows, src->cols, add_log_stddev);
  KmReduction reduction;
  KM_TRY(
      init_emitting_reduction(&reduction, KM_REDUCE_normalize, KM_AXIS_ROW, &scaled, src, nullptr));
  KM_TRY(km_check_disjoint(&log_stddevs, src));
  if (km_is_empty(dst)) return KM_OK;
  if (add_log_stddev) km_set_reduction_output(&reduction, 0, &log_stddevs);
  reduction.args.p = target_rms;
  return km_submit_reduction(&reduction);
}

KmStatus km_diff_normalize_per_row(const KmDense *in_deriv, const KmDense *src,
                                   const KmDense *out_deriv, double target_rms,
                                   bool add_log_stddev) {
  KM_TRY(check_normalize_args(src, out_deriv, target_rms, add_log_stddev));
  const KmDense scaled_deriv = km_make_submatrix(out_deriv, 0, src->rows, 0, src->cols);
  const KmDense log_stddev_deriv =
      km_make_submatrix(out_deriv, 0, src->rows, src->cols, add_log_stddev);
  KmReduction reduction;
  KM_TRY(init_emitting_reduction(&reduction, KM_REDUCE_diff_normalize, KM_AXIS_ROW, in_deriv, src,
                                 &scaled_deriv));
  KM_TRY(km_check_disjoint(in_deriv, &log_stddev_deriv));
  reduction.args.p = target_rms;
  reduction.args.accumulates = in_deriv->data != out_deriv->data;
  reduction.args.has_extra_column = add_log_stddev;
  reduction.in[1] = out_deriv; /* the kernel reads the extra column too */
  return km_is_empty(src) ? KM_OK : km_submit_reduction(&reduction);
}

static KmStatus reduce_groups(KmReduceOp op, const KmDense *dst, const KmDense *src, double p) {
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_matching_any_real_operand(dst, src));
  KM_TRY(km_check_shape(dst, src->rows, dst->cols));
  if ((dst->cols ? src->cols % dst->cols : src->cols) != 0) {
    return KM_FAIL(KM_ERR_SHAPE,
                   "%s has %" PRId64 " columns; expected a multiple of the %" PRId64
                   " columns of %s",
                   km_get_name(src), src->cols, dst->cols, km_get_name(dst));
  }
  KM_TRY(km_check_disjoint_or_alias(dst, src));
  if (km_is_empty(dst)) return KM_OK;
  KmReduction reduction;
  km_init_reduction(&reduction, op, KM_AXIS_ROW, src, nullptr);
  reduction.args.group_count = dst->cols;
  reduction.args.cols = src->cols / dst->cols;
  reduction.args.p = p;
  km_set_reduction_output(&reduction, 0, dst);
  if (km_is_packed(src) && km_is_packed(dst)) {
    reduction.args.rows *= reduction.args.group_count;
    reduction.args.group_count = reduction.args.out[0].stride = 1;
    reduction.args.in[0].stride = reduction.args.cols;
  }
  return km_submit_reduction(&reduction);
}

KmStatus km_compute_group_max(const KmDense *dst, const KmDense *src) {
  return reduce_groups(KM_REDUCE_max, dst, src, 0);
}

KmStatus km_compute_group_pnorm(const KmDense *dst, const KmDense *src, double p) {
  KmReduceOp op;
  KM_TRY(km_select_norm_op(p, &op));
  return reduce_groups(op, dst, src, p);
}

KmStatus km_diff_group_pnorm(const KmDense *dst, const KmDense *in, const KmDense *out,
                             const KmDense *out_deriv, double p) {
  KmReduceOp norm_op;
  KM_TRY(km_select_norm_op(p, &norm_op));
  const KmMapInput inputs[] = {{in}, {out, KM_GROUPED}, {out_deriv, KM_GROUPED}};
  const KmMapOp simple_norm_op = out_deriv ? KM_MAP_diff_simple_norm : KM_MAP_simple_norm_slope;
  KM_TRY(km_check_real_map(simple_norm_op, dst, inputs));
  if (out_deriv) KM_TRY(km_check_shape(out_deriv, out->rows, out->cols));
  if (norm_op != KM_REDUCE_norm_p) return km_run_map(simple_norm_op, dst, inputs, p, 0);
  return km_run_map(out_deriv ? KM_MAP_diff_pnorm : KM_MAP_pnorm_slope, dst, inputs, p - 1, 0);
}
