/* Runs a convolution. A dense one is a GEMM layer whose input rows overlap. With padding or
 * segments, that GEMM reads a staged copy of x, which is no larger than x with its padding. */
#include <stdlib.h>

#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/nn/layers/conv_plan.h"
#include "matrix/ops/nn/layers/temporaries.h"
#include "matrix/ops/nn/layers/validation.h"

KmConvStaging km_make_conv_staging(const KmConvArgs *args) {
  return (KmConvStaging){args->dst_segments,
                         (km_get_conv_span(&args->shape) - 1) / args->shape.stride};
}

KmStatus km_stage_input(KmDense *staged, KmDtype dtype, int device_id, const KmConvInput *input,
                        const KmConvStaging *staging, int stride, int64_t span) {
  int64_t rows;
  if (__builtin_mul_overflow(km_count_staged_rows(staging) - 1, stride, &rows) ||
      rows > KM_MAX_ELEMENTS) {
    return KM_FAIL(KM_ERR_SHAPE, "options->stride is %d; expected at most 2^48 padded rows",
                   stride);
  }
  KM_TRY(km_allocate_dense(staged, rows + span, input->x.cols, dtype, device_id));
  const KmStageInputArgs args = {*staged, *input, *staging, stride};
  return KM_SUBMIT(stage_input, device_id, &args, {&args.staged, KM_WRITES_ALL},
                   KM_CONV_INPUT_OPERANDS(&args.input, KM_READS),
                   KM_SEGMENTS_OPERANDS(&args.staging.dst_segments));
}

/* x contains every row that dst needs, and is packed if the taps of a row must be contiguous. */
static KmStatus run_gemm_layer(const KmDense *dst, const KmDense *x, const KmConvArgs *args,
                               const KmDenseWeights *prepared, const KmEpilogue *epilogue) {
  static constexpr int64_t ZERO_OFFSET = 0;
  const KmConvShape *shape = &args->shape;
  KmGemm gemm = km_make_gemm(dst, x, &args->weights, KM_NO_TRANS, KM_TRANS, 1, 0);
  gemm.epilogue = epilogue;
  if (prepared) km_set_layer_weights(&gemm, prepared);
  gemm.tap_count = km_count_gemm_taps(shape);
  if (gemm.tap_count == 1) {
    const int64_t k = shape->tap_count * x->cols;
    gemm.a = km_make_strided_view(x, dst->rows, k, dst->rows > 1 ? shape->stride * x->stride : k);
    gemm.row_step = 1, gemm.tap_offsets = &ZERO_OFFSET;
    return km_run_layer(&gemm);
  }
  int64_t *offsets = malloc((size_t)gemm.tap_count * sizeof *offsets);
  if (!offsets)
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate the offsets of %d taps", gemm.tap_count);
  for (int tap = 0; tap < gemm.tap_count; tap++) offsets[tap] = (int64_t)tap * shape->dilation;
  gemm.row_step = shape->stride, gemm.tap_offsets = offsets;
  const KmStatus status = km_run_layer(&gemm);
  free(offsets);
  return status;
}

static bool needs_staged_input(const KmConvArgs *args) {
  const KmConvInput *input = &args->input;
  const KmConvShape *shape = &args->shape;
  return km_has_segments(&input->segments) || km_has_segments(&args->dst_segments) ||
         input->left_padding != 0 || input->upsampling > 1 ||
         (args->dst.rows - 1) * shape->stride + km_get_conv_span(shape) > input->x.rows ||
         (shape->tap_count > km_count_gemm_taps(shape) && !km_is_packed(&input->x));
}

static KmStatus run_gemm_conv(const KmConvArgs *args, const KmDenseWeights *prepared) {
  const KmDense *dst = &args->dst;
  KmEpilogue epilogue = km_make_gemm_epilogue(&args->epilogue);
  if (!needs_staged_input(args))
    return run_gemm_layer(dst, &args->input.x, args, prepared, &epilogue);
  const int device_id = km_get_device_id(dst);
  const KmConvStaging staging = km_make_conv_staging(args);
  KM_TEMPORARY(x);
  KM_TRY(km_stage_input(&x, args->input.x.dtype, device_id, &args->input, &staging,
                        args->shape.stride, km_get_conv_span(&args->shape)));
  if (!km_has_segments(&args->dst_segments))
    return run_gemm_layer(dst, &x, args, prepared, &epilogue);

  KM_TEMPORARY(staged);
  KM_TRY(km_allocate_dense(&staged, km_count_staged_rows(&staging), dst->cols,
                           epilogue.residual ? km_get_compute_dtype(dst->dtype) : dst->dtype,
                           device_id));
  epilogue.residual = nullptr;
  KM_TRY(run_gemm_layer(&staged, &x, args, prepared, &epilogue));
  const KmUnstageOutputArgs unstage = {*dst, staged, args->epilogue.residual, staging,
                                       args->epilogue.residual_scale};
  return KM_SUBMIT(unstage_output, device_id, &unstage, {&unstage.dst, KM_UPDATES},
                   {&unstage.staged, KM_READS}, {&unstage.residual, KM_READS},
                   KM_SEGMENTS_OPERANDS(&unstage.staging.dst_segments));
}

KmStatus km_submit_conv(const KmConvArgs *args, const KmDenseWeights *prepared) {
  if (km_is_gemm_conv(&args->shape)) return run_gemm_conv(args, prepared);
  const KmConvEpilogue *epilogue = &args->epilogue;
  const bool updates_dst =
      km_has_segments(&args->dst_segments) || epilogue->residual.data == args->dst.data;
  return KM_SUBMIT(conv, km_get_device_id(&args->dst), args,
                   {&args->dst, updates_dst ? KM_UPDATES : KM_WRITES_ALL},
                   {&args->weights, KM_READS}, KM_CONV_INPUT_OPERANDS(&args->input, KM_UPDATES),
                   KM_SEGMENTS_OPERANDS(&args->dst_segments), {&epilogue->bias, KM_READS},
                   {&epilogue->scale, KM_READS}, {&epilogue->shift, KM_READS},
                   {&epilogue->residual, KM_READS});
}

static KmStatus check_state(const KmConvArgs *args, const KmDense *w) {
  const KmConvInput *input = &args->input;
  const KmConvEpilogue *e = &args->epilogue;
  const KmDense *state = &input->state;
  if (!km_is_present(state)) return KM_OK;
  KM_TRY(km_check_matching_any_real_operand(&input->x, state));
  KM_TRY(km_check_same_device(&args->dst, state));
  if (km_has_segments(&input->segments))
    KM_TRY(km_check_same_device(&input->segments.lengths, state));
  KM_TRY(km_check_shape(state, input->segments.count * input->left_padding, input->x.cols));
  return KM_CHECK_DISJOINT_OUTPUTS(1, state, &args->dst, &input->x, w, &e->bias, &e->scale,
                                   &e->shift, &e->residual);
}

/* Given args->shape, sets every other field except `weights`. */
static KmStatus check_forward(KmConvArgs *args, const KmDense *dst, const KmDense *x,
                              const KmDense *w, const KmDenseConv *options) {
  KM_TRY(km_check_conv_rows(args, dst, x, options, true));
  KM_TRY(km_check_same_device(dst, w));
  KM_TRY(KM_CHECK_DISJOINT_OUTPUTS(1, dst, x, w));
  args->epilogue = options->epilogue;
  KM_TRY(km_check_epilogue(dst, KM_REF(km_make_gemm_epilogue(&args->epilogue))));
  if (args->epilogue.residual_scale == 0) args->epilogue.residual = KM_ABSENT_OPERAND;
  return check_state(args, w);
}

static KmStatus run_forward(const KmConvArgs *args, const KmDenseWeights *prepared) {
  const KmConvInput *input = &args->input;
  if (km_is_empty(&input->x)) km_accept_empty(&input->x);
  KM_TRY(km_has_conv_output(args) ? km_submit_conv(args, prepared) : km_accept_empty(&args->dst));
  if (!input->state.data || (km_has_conv_output(args) && !km_is_gemm_conv(&args->shape)))
    return KM_OK;
  return KM_SUBMIT(advance_conv_state, km_get_device_id(&input->state), input,
                   KM_CONV_INPUT_OPERANDS(input, KM_UPDATES));
}

KmStatus km_run_conv(const KmDense *dst, const KmDense *x, const KmDense *w,
                     const KmDenseConv *options) {
  KmConvArgs args;
  KM_TRY(km_infer_conv_shape(&args.shape, x, w, options));
  KM_TRY(check_forward(&args, dst, x, w, options));
  const bool is_reordered = !km_is_gemm_conv(&args.shape) || args.shape.tap_count > 1;
  KM_TEMPORARY(weights);
  if (is_reordered && km_has_conv_output(&args))
    KM_TRY(km_copy_conv_weights(&weights, w, KM_ORDER_PUBLIC, &args.shape));
  args.weights = is_reordered ? weights : *w;
  return run_forward(&args, nullptr);
}

KmStatus km_run_prepared_conv(const KmDense *dst, const KmDense *x,
                              const KmDenseConvWeights *weights, const KmDenseConv *options) {
  const KmDenseWeights *prepared = &weights->weights;
  KmConvArgs args;
  KM_TRY(km_check_operand(x, KM_ACCEPTED_DTYPES(conv)));
  KM_TRY(km_check_any_real_operand(dst));
  KM_TRY(km_check_dense_weights(dst, prepared));
  if (km_max(options->dilation, 1) != weights->dilation ||
      km_max(options->group_count, 1) != weights->group_count) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   "options has dilation %d and group_count %d; expected %d and %d, for which "
                   "weights was prepared",
                   options->dilation, options->group_count, weights->dilation,
                   weights->group_count);
  }
  KM_TRY(
      km_make_conv_shape(&args.shape, prepared->rows, prepared->cols, weights->tap_count, options));
  KM_TRY(check_forward(&args, dst, x, &prepared->unpacked, options));
  args.weights = prepared->unpacked;
  return run_forward(&args, prepared);
}
