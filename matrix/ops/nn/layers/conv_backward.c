/* The derivatives of a convolution. That of x is the transposed convolution of dst_deriv. That of w
 * is a sum over the rows of staged copies of x and dst_deriv, whose gaps are zeros. */
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/nn/layers/conv_plan.h"
#include "matrix/ops/nn/layers/temporaries.h"
#include "matrix/ops/nn/layers/validation.h"

/* In the arguments of the forward call, dst is dst_deriv and `weights` is w. */
static KmStatus backprop_input(const KmDense *x_deriv, const KmConvArgs *forward) {
  const KmConvShape *shape = &forward->shape;
  KmConvArgs args = {
      *x_deriv,
      .input = {forward->dst, KM_ABSENT_OPERAND, forward->dst_segments,
                km_get_conv_span(shape) - 1 - forward->input.left_padding, shape->stride},
      forward->input.segments,
      {shape->group_count, shape->group_outputs, shape->group_inputs, shape->tap_count, 1,
       shape->dilation},
      {KM_ABSENT_OPERAND, KM_ABSENT_OPERAND, KM_ABSENT_OPERAND, KM_ABSENT_OPERAND}};
  if (!km_has_conv_output(&args)) return km_accept_empty(x_deriv);
  KM_TEMPORARY(weights);
  KM_TRY(km_copy_conv_weights(&weights, &forward->weights, KM_ORDER_REVERSED, &args.shape));
  args.weights = weights;
  return km_submit_conv(&args, nullptr);
}

typedef struct TapProducts {
  const KmDense *w_deriv, *x, *dst_deriv;
  const KmConvShape *shape;
  int64_t group;
} TapProducts;

static void get_tap_product(KmGemm *gemm, const void *context, int64_t tap) {
  const TapProducts *products = context;
  const KmConvShape *shape = products->shape;
  const int64_t inputs = shape->group_inputs, outputs = shape->group_outputs;
  const int64_t rows = products->dst_deriv->rows, first_output = products->group * outputs;
  const KmDense dst =
      km_make_submatrix(products->w_deriv, first_output, outputs, tap * inputs, inputs);
  const KmDense a = km_make_submatrix(products->dst_deriv, 0, rows, first_output, outputs);
  KmDense b =
      km_make_submatrix(products->x, tap * shape->dilation, rows, products->group * inputs, inputs);
  if (rows > 1) b.stride *= shape->stride;
  *gemm = km_make_gemm(&dst, &a, &b, KM_TRANS, KM_NO_TRANS, 1, 0);
}

static bool has_wide_groups(const KmConvShape *shape) {
  return km_min(shape->group_inputs, shape->group_outputs) >= KM_MIN_GEMM_CHANNELS;
}

/* Sets w_deriv, which has KM_ORDER_NARROW. */
static KmStatus sum_narrow_groups(const KmDense *w_deriv, const KmDense *x,
                                  const KmDense *dst_deriv, const KmConvShape *shape) {
  constexpr int MIN_SLICE_ROWS = 64;
  constexpr int MAX_PARTIAL_COUNT = 1 << 21;
  const int device_id = km_get_device_id(w_deriv);
  const int64_t size = w_deriv->rows * w_deriv->cols;
  const int64_t slice_rows =
      km_max(MIN_SLICE_ROWS, km_ceil_div(dst_deriv->rows, km_ceil_div(MAX_PARTIAL_COUNT, size)));
  KM_TEMPORARY(partials);
  KM_TRY(km_allocate_dense(&partials, km_ceil_div(dst_deriv->rows, slice_rows), size,
                           w_deriv->dtype, device_id));
  const KmConvWeightDerivArgs args = {partials, *x, *dst_deriv, *shape, slice_rows};
  KM_TRY(KM_SUBMIT(conv_weight_deriv, device_id, &args, {&args.partials, KM_WRITES_ALL},
                   {&args.x, KM_READS}, {&args.dst_deriv, KM_READS}));
  return km_sum_rows(KM_REF(km_make_strided_view(w_deriv, 1, size, size)), &partials);
}

/* `sums` receives the derivative of w, in a compute dtype and with the given order. */
static KmStatus sum_weight_deriv(KmDense *sums, KmWeightOrder order, const KmConvArgs *forward,
                                 const KmDense *dst_deriv) {
  const KmConvShape *shape = &forward->shape;
  const KmConvStaging staging = km_make_conv_staging(forward);
  const int device_id = km_get_device_id(dst_deriv);
  const KmDtype compute_dtype = km_get_compute_dtype(dst_deriv->dtype);
  KM_TEMPORARY(x);
  KM_TRY(km_stage_input(&x, order == KM_ORDER_GEMM ? forward->input.x.dtype : compute_dtype,
                        device_id, &forward->input, &staging, shape->stride,
                        km_get_conv_span(shape)));
  KM_TRY(km_allocate_conv_weights(sums, order, shape, compute_dtype, device_id));
  if (order == KM_ORDER_NARROW) return sum_narrow_groups(sums, &x, dst_deriv, shape);
  for (int64_t group = 0; group < shape->group_count; group++) {
    KM_TRY(km_run_gemm_batch(get_tap_product, &(TapProducts){sums, &x, dst_deriv, shape, group},
                             shape->tap_count));
  }
  return KM_OK;
}

/* The derivatives of w and the bias, before they are stored. */
typedef struct ParameterSums {
  KmDense w, bias;
  KmWeightOrder order;
} ParameterSums;

static void free_parameter_sums(ParameterSums *sums) {
  km_free_dense(&sums->w);
  km_free_dense(&sums->bias);
}

static KmStatus sum_parameter_derivs(ParameterSums *sums, const KmConvArgs *forward, bool needs_w,
                                     bool needs_bias) {
  const KmDense *dst_deriv = &forward->dst;
  const int device_id = km_get_device_id(dst_deriv);
  const KmDtype compute_dtype = km_get_compute_dtype(dst_deriv->dtype);
  sums->order = has_wide_groups(&forward->shape) ? KM_ORDER_GEMM : KM_ORDER_NARROW;
  const KmDtype dtype = sums->order == KM_ORDER_GEMM ? dst_deriv->dtype : compute_dtype;
  KM_TEMPORARY(staged);
  if (km_has_segments(&forward->dst_segments) || dtype != dst_deriv->dtype) {
    const KmConvInput input = {*dst_deriv, KM_ABSENT_OPERAND, forward->dst_segments, 0, 1};
    KM_TRY(km_stage_input(&staged, dtype, device_id, &input, KM_REF(km_make_conv_staging(forward)),
                          1, 1));
    dst_deriv = &staged;
  }
  if (needs_w) KM_TRY(sum_weight_deriv(&sums->w, sums->order, forward, dst_deriv));
  if (!needs_bias) return KM_OK;
  KM_TRY(km_allocate_dense(&sums->bias, 1, dst_deriv->cols, compute_dtype, device_id));
  return km_sum_rows(&sums->bias, dst_deriv);
}

static KmStatus check_backward(KmConvArgs *forward, const KmDense *x_deriv, const KmDense *w_deriv,
                               const KmDense *bias_deriv, const KmDense *x, const KmDense *w,
                               const KmDense *dst_deriv, const KmDenseConv *options) {
  KM_TRY(km_infer_conv_shape(&forward->shape, x, w, options));
  if (km_is_present(&options->state))
    return KM_FAIL(KM_ERR_ARGUMENT, "options->state is set; expected a null pointer");
  KM_TRY(km_check_conv_rows(forward, dst_deriv, x, options, false));
  KM_TRY(km_check_same_device(dst_deriv, w));
  KM_TRY(km_check_optional_operand(x, x_deriv, x->rows, x->cols));
  if (km_is_present(x_deriv)) KM_TRY(km_check_segments(&forward->input.segments, x_deriv, true));
  KM_TRY(km_check_optional_operand(w, w_deriv, w->rows, w->cols));
  KM_TRY(km_check_optional_operand(w, bias_deriv, 1, w->rows));
  forward->weights = *w;
  return KM_CHECK_DISJOINT_OUTPUTS(3, x_deriv, w_deriv, bias_deriv, x, w, dst_deriv);
}

KmStatus km_backprop_conv(const KmDense *x_deriv, const KmDense *w_deriv, const KmDense *bias_deriv,
                          const KmDense *x, const KmDense *w, const KmDense *dst_deriv,
                          const KmDenseConv *options) {
  KmConvArgs forward;
  KM_TRY(check_backward(&forward, x_deriv, w_deriv, bias_deriv, x, w, dst_deriv, options));
  [[gnu::cleanup(free_parameter_sums)]] ParameterSums sums = {0};
  if (!km_has_conv_output(&forward)) {
    km_accept_empty(dst_deriv);
  } else if (w_deriv->data || bias_deriv->data) {
    KM_TRY(sum_parameter_derivs(&sums, &forward, w_deriv->data, bias_deriv->data));
  }
  if (x_deriv->data) KM_TRY(backprop_input(x_deriv, &forward));
  if (w_deriv->data) {
    KM_TRY(sums.w.data ? km_reorder_conv_weights(w_deriv, KM_ORDER_PUBLIC, &sums.w, sums.order,
                                                 &forward.shape)
                       : km_fill_dense(w_deriv, 0));
  }
  if (!bias_deriv->data) return KM_OK;
  return sums.bias.data ? km_copy_dense(bias_deriv, &sums.bias, KM_NO_TRANS)
                        : km_fill_dense(bias_deriv, 0);
}
