/* Reorders and prepares the weights of a convolution. */
#include "matrix/ops/nn/layers/conv_plan.h"
#include "matrix/ops/nn/layers/temporaries.h"
#include "matrix/ops/nn/layers/validation.h"

enum { GROUP, OUTPUT, INPUT, TAP, AXIS_COUNT };

typedef struct WeightLayout {
  int64_t strides[AXIS_COUNT], offset;
} WeightLayout;

static WeightLayout get_layout(const KmDense *w, KmWeightOrder order, const KmConvShape *shape) {
  const int64_t stride = w->stride, inputs = shape->group_inputs, outputs = shape->group_outputs;
  switch (order) {
    case KM_ORDER_PUBLIC: return (WeightLayout){{outputs * stride, stride, shape->tap_count, 1}};
    case KM_ORDER_GEMM: return (WeightLayout){{outputs * stride, stride, 1, inputs}};
    case KM_ORDER_NARROW: return (WeightLayout){{outputs, 1, stride, inputs * stride}};
    case KM_ORDER_GROUPED:
      return (WeightLayout){{shape->tap_count * inputs * stride, 1, stride, inputs * stride}};
    default:
      return (WeightLayout){{inputs * stride, shape->tap_count, stride, -1}, shape->tap_count - 1};
  }
}

KmStatus km_allocate_conv_weights(KmDense *weights, KmWeightOrder order, const KmConvShape *shape,
                                  KmDtype dtype, int device_id) {
  const int64_t outputs = shape->group_count * shape->group_outputs;
  const int64_t k = shape->group_inputs * shape->tap_count;
  if (order == KM_ORDER_GROUPED)
    return km_allocate_dense(weights, shape->group_count * k, shape->group_outputs, dtype,
                             device_id);
  return order == KM_ORDER_NARROW ? km_allocate_dense(weights, k, outputs, dtype, device_id)
                                  : km_allocate_dense(weights, outputs, k, dtype, device_id);
}

KmStatus km_reorder_conv_weights(const KmDense *dst, KmWeightOrder dst_order, const KmDense *src,
                                 KmWeightOrder src_order, const KmConvShape *shape) {
  /* The last axis has a small stride in dst, and the one before it in src where possible. */
  static constexpr int LOOP_ORDERS[][AXIS_COUNT] = {
      [KM_ORDER_PUBLIC] = {GROUP, OUTPUT, INPUT, TAP},
      [KM_ORDER_GEMM] = {GROUP, OUTPUT, TAP, INPUT},
      [KM_ORDER_NARROW] = {OUTPUT, INPUT, TAP, GROUP},
      [KM_ORDER_GROUPED] = {GROUP, INPUT, TAP, OUTPUT}};
  if (km_is_empty(dst)) return km_accept_empty(src);
  const int64_t sizes[] = {shape->group_count, shape->group_outputs, shape->group_inputs,
                           shape->tap_count};
  const WeightLayout dst_layout = get_layout(dst, dst_order, shape);
  const WeightLayout src_layout = get_layout(src, src_order, shape);
  KmPermuteArgs args = {*dst, *src, .src_offset = src_layout.offset};

  for (int i = 0; i < AXIS_COUNT; i++) {
    const int axis = LOOP_ORDERS[dst_order][i];

    args.sizes[i] = sizes[axis];
    args.dst_strides[i] = dst_layout.strides[axis];
    args.src_strides[i] = src_layout.strides[axis];
  }
  return KM_SUBMIT(permute, km_get_device_id(dst), &args, {&args.dst, KM_WRITES_ALL},
                   {&args.src, KM_READS});
}

KmStatus km_copy_conv_weights(KmDense *weights, const KmDense *w, KmWeightOrder order,
                              const KmConvShape *shape) {
  const KmWeightOrder dst_order = km_is_gemm_conv(shape)        ? KM_ORDER_GEMM
                                  : km_has_narrow_groups(shape) ? KM_ORDER_NARROW
                                                                : KM_ORDER_GROUPED;
  KM_TRY(km_allocate_conv_weights(weights, dst_order, shape, w->dtype, km_get_device_id(w)));
  return km_reorder_conv_weights(weights, dst_order, w, order, shape);
}

KmStatus km_prepare_conv_weights(KmDenseConvWeights *weights, const KmDense *w, int tap_count,
                                 const KmDenseConv *options) {
  KmConvShape shape;
  KM_TRY(km_check_operand(w, KM_ACCEPTED_DTYPES(conv)));
  KM_TRY(km_make_conv_shape(&shape, w->rows, w->cols, tap_count, options));
  KM_TEMPORARY(copy);
  KM_TRY(km_copy_conv_weights(&copy, w, KM_ORDER_PUBLIC, &shape));
  if (km_is_gemm_conv(&shape)) {
    KM_TRY(km_prepare_dense_weights(&weights->weights, &copy,
                                    (KmWeightsFormat){km_count_gemm_taps(&shape)}));
  } else {
    km_free_dense_weights(&weights->weights);
    weights->weights = (KmDenseWeights){w->rows, w->cols, w->dtype, {tap_count}, copy};
    copy = (KmDense){0};
  }
  weights->tap_count = tap_count;
  weights->dilation = shape.dilation;
  weights->group_count = (int)shape.group_count;
  return KM_OK;
}
