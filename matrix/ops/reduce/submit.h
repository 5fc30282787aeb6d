/* Validating, building and submitting one reduction. */
#ifndef KM_MATRIX_OPS_REDUCE_SUBMIT_H
#define KM_MATRIX_OPS_REDUCE_SUBMIT_H

#include "matrix/core/operation.h"

/* src can be reduced while its elements are emitted to dst, which has been checked. */
static inline KmStatus km_check_emit_input(const KmDense *dst, const KmDense *src) {
  KM_TRY(km_check_matching_any_real_operand(dst, src));
  KM_TRY(km_check_shape(src, dst->rows, dst->cols));
  return km_check_disjoint_or_alias(dst, src);
}

/* Every column index of m fits in an int32. */
static inline KmStatus km_check_column_ids_fit(const KmDense *m) {
  if (m->cols <= INT32_MAX) return KM_OK;
  return KM_FAIL(KM_ERR_SHAPE,
                 "%s has %" PRId64 " columns; expected at most %d, because ids has 32 bits",
                 km_get_name(m), m->cols, INT32_MAX);
}

/* Kernel arguments, and the checked views that they point into. The views must outlive it. */
typedef struct KmReduction {
  KmReduceArgs args;
  const KmDense *in[2], *out[2], *emitted;
} KmReduction;

static inline KmRows km_get_rows(const KmDense *d) { return (KmRows){d->data, d->stride}; }

/* Starts a reduction of a and b, which may be null, with no outputs. It assigns field by field,
 * because GCC clears a struct of this size with `rep stos`, which takes 20 ns to start. */
static inline void km_init_reduction(KmReduction *reduction, KmReduceOp op, KmAxis axis,
                                     const KmDense *a, const KmDense *b) {
  KmReduceArgs *args = &reduction->args;
  args->op = op;
  args->axis = axis;
  args->dtype = args->out_dtype[0] = args->out_dtype[1] = a->dtype;
  args->device_id = km_is_empty(a) ? KM_HOST : km_get_device_id(a);
  args->rows = a->rows;
  args->group_count = 1;
  args->cols = a->cols;
  args->in[0] = km_get_rows(a);
  args->in[1] = b ? km_get_rows(b) : (KmRows){0};
  args->out[0] = args->out[1] = args->emitted = (KmRows){0};
  args->alpha = 1;
  args->beta = args->p = args->q = 0;
  args->scalars = nullptr;
  args->transposed_b = args->allows_float_terms = false;
  args->accumulates = args->has_extra_column = args->identity_b = false;
  reduction->in[0] = a;
  reduction->in[1] = b;
  reduction->out[0] = reduction->out[1] = reduction->emitted = nullptr;
}

/* Stores result i of each slice in `out`, and runs the reduction on that view's device. */
static inline void km_set_reduction_output(KmReduction *reduction, int i, const KmDense *out) {
  reduction->out[i] = out;
  reduction->args.out[i] = km_get_rows(out);
  reduction->args.out_dtype[i] = out->dtype;
  reduction->args.device_id = km_get_device_id(out);
}

static inline void km_set_reduction_emitted(KmReduction *reduction, const KmDense *dst) {
  reduction->emitted = dst;
  reduction->args.emitted = km_get_rows(dst);
}

static inline bool km_is_packed_or_absent(KmRows rows, int64_t cols) {
  return !rows.data || rows.stride == cols;
}

/* Makes a KM_AXIS_ALL over packed operands one row. Not for a transposed or identity b. */
static inline void km_flatten_reduction(KmReduction *reduction) {
  KmReduceArgs *args = &reduction->args;
  if (km_is_packed_or_absent(args->in[0], args->cols) &&
      km_is_packed_or_absent(args->in[1], args->cols) &&
      km_is_packed_or_absent(args->emitted, args->cols)) {
    args->cols *= args->rows;
    args->rows = 1;
  }
}

static inline KmOperandUse km_get_output_use(bool reads_old_value) {
  return reads_old_value ? KM_UPDATES : KM_WRITES_ALL;
}

/* km_submit_reduction, with a temporary of the compute dtype in place of each input that has a
 * storage-only dtype. The backends need that for a transposed or identity b, and for inputs of two
 * dtypes. */
KmStatus km_submit_widened_reduction(KmReduction *reduction);

KM_INLINE KmStatus km_submit_reduction(const KmReduction *reduction) {
  const KmDense *const *in = reduction->in, *const *out = reduction->out;
  const KmReduceArgs *args = &reduction->args;
  return KM_SUBMIT(reduce, args->device_id, args, {in[0], KM_READS}, {in[1], KM_READS},
                   {out[0], km_get_output_use(args->beta != 0)},
                   {out[1], km_get_output_use(args->beta != 0)},
                   {reduction->emitted, km_get_output_use(args->accumulates)});
}

static inline KmStatus km_get_reduce_properties(int device_id, KmReduceProperties *properties) {
  return KM_SUBMIT(reduce_query, device_id, (&(KmReduceQueryArgs){properties}), {nullptr});
}

#endif
