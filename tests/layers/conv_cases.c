#include "tests/layers/conv_cases.h"

void create_conv_operands(ConvOperands *conv, ConvCase shape, Variant variant, bool has_gaps) {
  *conv = (ConvOperands){shape, {shape.batch.count}, .is_cu = variant.is_cu};
  conv->options = (KmConv1d){shape.stride, shape.dilation, shape.left_padding, shape.right_padding,
                             shape.groups};
  for (int i = 0; i < count_utterances(&shape.batch); i++) {
    const int32_t padded_length = shape.batch.lengths[i] + shape.left_padding + shape.right_padding;
    int32_t *length = &conv->dst_batch.lengths[i];
    while (*length * shape.stride + (shape.taps - 1) * shape.dilation < padded_length) ++*length;
    ck_assert_int_eq(km_count_conv1d_rows(shape.batch.lengths[i], shape.taps, &conv->options),
                     *length);
  }
  complete_batch(&conv->shape.batch, variant.is_cu, has_gaps);
  complete_batch(&conv->dst_batch, variant.is_cu, has_gaps);
  conv->options.segments = get_segments(&conv->shape.batch);
  conv->options.dst_segments = get_segments(&conv->dst_batch);
  const int64_t k = (int64_t)shape.inputs * shape.taps, groups = shape.groups;
  conv->x = draw_operand(variant, conv->shape.batch.row_count, groups * shape.inputs, 0, 1);
  conv->w = draw_operand(variant, groups * shape.outputs, k, 0, 1 / sqrt((double)k));
  conv->dst = draw_operand(variant, conv->dst_batch.row_count, groups * shape.outputs, 0, 1);
}

void destroy_conv_operands(ConvOperands *conv) {
  free_batch(&conv->shape.batch, conv->is_cu);
  free_batch(&conv->dst_batch, conv->is_cu);
  DESTROY_OPERANDS(&conv->x, &conv->w, &conv->dst);
}

ConvSum compute_conv_sum(const ConvOperands *conv, int utterance, int64_t t, int64_t c) {
  const ConvCase *shape = &conv->shape;
  ConvSum sum = {0};
  for (int64_t tap = 0; tap < shape->taps; tap++) {
    const int64_t row = t * shape->stride + tap * shape->dilation - shape->left_padding;
    if (row < 0 || row >= shape->batch.lengths[utterance]) continue;
    const double *x =
        &AT(conv->x, shape->batch.starts[utterance] + row, c / shape->outputs * shape->inputs);
    for (int64_t i = 0; i < shape->inputs; i++) {
      const double w = AT(conv->w, c, i * shape->taps + tap);
      sum.value += (long double)x[i] * w;
      sum.magnitude += fabs(x[i] * w);
    }
  }
  return sum;
}
