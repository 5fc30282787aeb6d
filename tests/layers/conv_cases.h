/* The operands of a convolution test, and its reference. */
#ifndef KM_TESTS_LAYERS_CONV_CASES_H
#define KM_TESTS_LAYERS_CONV_CASES_H

#include "tests/layers/support.h"

/* `inputs` and `outputs` count the channels of one group. */
typedef struct ConvCase {
  int groups, inputs, outputs, taps, stride, dilation, left_padding, right_padding;
  Batch batch;
} ConvCase;

typedef struct ConvOperands {
  ConvCase shape;
  Batch dst_batch;
  TestOperand x, w, dst;
  KmConv1d options; /* with the fields of KmCuConv1d if the operands are Cu types */
  bool is_cu;
} ConvOperands;

void create_conv_operands(ConvOperands *conv, ConvCase shape, Variant variant, bool has_gaps);
void destroy_conv_operands(ConvOperands *conv);

/* A sum of products, and the sum of their magnitudes. */
typedef struct ConvSum {
  long double value;
  double magnitude;
} ConvSum;

/* The sum for row t of an utterance and output channel c, from the values of x and w. */
ConvSum compute_conv_sum(const ConvOperands *conv, int utterance, int64_t t, int64_t c);

#endif
