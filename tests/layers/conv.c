/* Convolutions against a long double reference, and their derivatives against its differences. */
#include "tests/layers/conv_cases.h"

/* Between them, these reach every kernel and each of its loops. */
static const ConvCase cases[] = {
    /* Dense. */
    {1, 32, 24, 3, 2, 1, 0, 0, {0, {71}}},
    {1, 80, 40, 3, 1, 1, 1, 1, {3, {30, 0, 9}}},
    {1, 17, 19, 4, 3, 2, 5, 0, {2, {26, 3}}},
    {1, 16, 16, 20, 1, 3, 0, 0, {0, {70}}},
    {1, 24, 8, 1, 2, 1, 0, 0, {0, {9}}},
    /* Few input channels. */
    {1, 1, 72, 10, 5, 1, 0, 0, {2, {1400, 12}}},
    {2, 3, 132, 5, 2, 2, 3, 8, {2, {300, 2}}},
    {1, 13, 21, 5, 1, 2, 4, 4, {0, {140}}},
    {1, 3, 16, 2, 300, 1, 7, 0, {0, {700}}},
    /* Grouped. */
    {2, 48, 48, 40, 1, 1, 20, 19, {2, {70, 5}}},
    {3, 16, 8, 5, 2, 3, 3, 1, {0, {150}}},
    {2, 80, 72, 2, 1, 1, 3, 0, {0, {11}}},
    {5, 3, 2, 3, 2, 1, 1, 1, {3, {8, 20, 1}}},
    /* Depthwise. */
    {72, 1, 1, 31, 1, 1, 15, 15, {2, {150, 16}}},
    {21, 1, 1, 5, 2, 3, 4, 1, {3, {50, 0, 17}}},
    {9, 1, 1, 70, 1, 1, 69, 0, {0, {200}}},
    {8, 1, 1, 4, 3, 60, 100, 0, {0, {300}}},
    {6, 1, 3, 3, 1, 1, 0, 0, {2, {2, 0}}},
};

/* These fill a GPU, which changes the tile sizes. */
static const ConvCase large_cases[] = {{16, 48, 48, 9, 1, 1, 4, 4, {3, {499, 130, 64}}},
                                       {12, 32, 64, 3, 2, 1, 1, 1, {0, {1001}}},
                                       {520, 1, 1, 35, 1, 1, 30, 4, {4, {260, 129, 40, 300}}},
                                       {1, 256, 256, 3, 2, 1, 0, 0, {0, {4001}}},
                                       {1, 80, 256, 3, 1, 1, 1, 1, {2, {1500, 700}}},
                                       {1, 128, 256, 3, 2, 2, 2, 2, {0, {3000}}}};

static int count_cases(void) { return COUNT_OF(cases) + (on_gpu() ? COUNT_OF(large_cases) : 0); }
static ConvCase get_case(int i) {
  return i < COUNT_OF(cases) ? cases[i] : large_cases[i - COUNT_OF(cases)];
}

/* The index of the utterance that contains row r, or -1. */
static int find_utterance(const Batch *batch, int64_t r) {
  for (int i = 0; i < count_utterances(batch); i++) {
    if (r >= batch->starts[i] && r < batch->starts[i] + batch->lengths[i]) return i;
  }
  return -1;
}

static void run_conv(ConvOperands *conv, bool is_prepared) {
  void *options = &conv->options;
  if (!is_prepared) {
    ck_ok(CALL_API(conv->is_cu, matrix_apply_conv1d, MATRIX_OF(conv->dst), MATRIX_OF(conv->x),
                   MATRIX_OF(conv->w), options));
    return;
  }
  void *weights = &(KmConvWeights){0};
  ck_ok(CALL_API(conv->is_cu, conv_weights_prepare, weights, MATRIX_OF(conv->w), conv->shape.taps,
                 options));
  ck_ok(CALL_API(conv->is_cu, matrix_apply_conv1d_prepared, MATRIX_OF(conv->dst),
                 MATRIX_OF(conv->x), weights, options));
  CALL_API(conv->is_cu, conv_weights_free, weights);
}

/* The bits of `form` select a bias, a scale and a shift, a residual, its use in place, prepared
 * weights, and gaps between the utterances. */
static void check_forward(ConvCase shape, Variant variant, unsigned form) {
  ConvOperands conv;
  create_conv_operands(&conv, shape, variant, form & 32);
  const int64_t rows = conv.dst.values.rows, cols = conv.dst.values.cols;
  TestOperand bias = draw_operand(variant, 1, cols, 0, 1),
              scale = draw_operand(variant, 1, cols, 1, 0.25),
              shift = draw_operand(variant, 1, cols, 0, 1),
              residual = draw_operand(variant, rows, cols, 0, 1),
              initial = {.values.dtype = KM_F64};
  ck_ok(km_matrix_assign(&initial.values, &conv.dst.values, KM_NO_TRANS));
  KmConv1d *options = &conv.options;
  options->activation = form & 1 ? (KmActivation)draw_below(KM_SILU + 1) : KM_IDENTITY;
  if (form & 1) options->bias = VECTOR_OF(bias);
  if (form & 2) options->scale = VECTOR_OF(scale), options->shift = VECTOR_OF(shift);
  options->residual = form & 8 ? MATRIX_OF(conv.dst) : MATRIX_OF(residual);
  options->residual_scale = form & 4 ? 0.5 : 0;
  run_conv(&conv, form & 16);
  load_values(&conv.dst);
  const int64_t step = 1 + rows * cols * shape.inputs * shape.taps / 2000000 * 2;
  for (int64_t i = 0; i < rows * cols; i += step > 1 ? 1 + draw_below(step) : 1) {
    const int64_t r = i / cols, c = i % cols;
    const int utterance = find_utterance(&conv.dst_batch, r);
    if (utterance < 0) {
      ck_assert_double_eq(AT(conv.dst, r, c), AT(initial, r, c));
      continue;
    }
    const ConvSum sum = compute_conv_sum(&conv, utterance, r - conv.dst_batch.starts[utterance], c);
    long double y =
        apply_activation(options->activation, sum.value + (form & 1 ? AT(bias, 0, c) : 0));
    if (form & 2) y = y * AT(scale, 0, c) + AT(shift, 0, c);
    y += options->residual_scale * (form & 8 ? AT(initial, r, c) : AT(residual, r, c));
    assert_element(&conv.dst, r, c, y, 4 * (sum.magnitude + 4), "dst");
  }
  destroy_conv_operands(&conv);
  DESTROY_OPERANDS(&bias, &scale, &shift, &residual, &initial);
}

START_TEST(convolutions_match_the_reference) {
  seed_random((uint64_t)_i + 300);
  for (int i = 0; i < count_cases(); i++) {
    const unsigned form = (unsigned)draw_below(64);
    describe_case(get_variant(_i), "conv case %d, form %u", i, form);
    check_forward(get_case(i), get_variant(_i), form);
  }
}
END_TEST

static int draw_size(int limit) { return 1 + (int)draw_below(1 + draw_below(limit)); }

static ConvCase draw_case(void) {
  const int multiple = draw_below(2) ? 8 : 1;
  ConvCase shape = {draw_size(4),
                    multiple * draw_size(multiple == 1 ? 20 : 4),
                    multiple * draw_size(multiple == 1 ? 20 : 5),
                    draw_size(9),
                    draw_size(4),
                    draw_size(4),
                    draw_size(12) - 1,
                    draw_size(12) - 1,
                    {(int)draw_below(4)}};
  for (int i = 0; i < MAX_UTTERANCES; i++) shape.batch.lengths[i] = draw_size(60) - 1;
  return shape;
}

/* The objective is the sum of dst_deriv times the output. It is linear in each element of x and of
 * w, so a difference with any step is exact. Only output channels from `left` to `right` are
 * summed.
 */
static ConvSum compute_objective(const ConvOperands *conv, int64_t left, int64_t right) {
  ConvSum total = {0};
  for (int utterance = 0; utterance < count_utterances(&conv->dst_batch); utterance++) {
    for (int64_t t = 0; t < conv->dst_batch.lengths[utterance]; t++) {
      for (int64_t c = left; c < right; c++) {
        total.value += compute_conv_sum(conv, utterance, t, c).value *
                       AT(conv->dst, conv->dst_batch.starts[utterance] + t, c);
      }
    }
  }
  return total;
}

static long double differentiate_objective(const ConvOperands *conv, double *element, int64_t left,
                                           int64_t right) {
  const double original = *element;
  *element = 0x1p40;
  const long double above = compute_objective(conv, left, right).value;
  *element = -0x1p40;
  const long double below = compute_objective(conv, left, right).value;
  *element = original;
  return (above - below) / 0x1p41L;
}

/* Checks the derivatives of x and w by finite differences at a few elements, and at all of them by
 * the identity <x_deriv, x> = <w_deriv, w> = <dst_deriv, conv(x, w)>. */
static void check_backward(ConvCase shape, Variant variant, int sample_count) {
  ConvOperands conv;
  create_conv_operands(&conv, shape, variant, draw_below(2));
  const int64_t rows = conv.x.values.rows, cols = conv.x.values.cols, outputs = conv.w.values.rows;
  TestOperand x_deriv = draw_operand(variant, rows, cols, 7, 0),
              w_deriv = draw_operand(variant, outputs, conv.w.values.cols, 0, 1),
              bias_deriv = draw_operand(variant, 1, outputs, 0, 1);
  ck_ok(CALL_API(variant.is_cu, matrix_backprop_conv1d, MATRIX_OF(x_deriv), MATRIX_OF(w_deriv),
                 VECTOR_OF(bias_deriv), MATRIX_OF(conv.x), MATRIX_OF(conv.w), MATRIX_OF(conv.dst),
                 (void *)&conv.options));
  load_values(&x_deriv), load_values(&w_deriv), load_values(&bias_deriv);
  const double error_scale = 8 * (1 + (double)conv.dst.values.rows / 2);
  for (int i = 0; i < sample_count; i++) {
    const int64_t output = draw_below(outputs), k = draw_below(conv.w.values.cols);
    assert_element(&w_deriv, output, k,
                   differentiate_objective(&conv, &AT(conv.w, output, k), output, output + 1),
                   error_scale, "w_deriv");
    if (rows == 0 || i % 4) continue;
    const int64_t r = i == 0 ? rows - 1 : draw_below(rows), c = draw_below(cols);
    const int64_t left = c / shape.inputs * shape.outputs;
    assert_element(
        &x_deriv, r, c,
        find_utterance(&conv.shape.batch, r) < 0
            ? 7
            : differentiate_objective(&conv, &AT(conv.x, r, c), left, left + shape.outputs),
        8 * (1 + shape.outputs * sqrt((double)shape.taps / shape.inputs)), "x_deriv");
  }
  for (int64_t c = 0; c < outputs; c++) {
    long double sum = 0;
    for (int64_t r = 0; r < conv.dst.values.rows; r++)
      sum += find_utterance(&conv.dst_batch, r) < 0 ? 0 : AT(conv.dst, r, c);
    assert_element(&bias_deriv, 0, c, sum, error_scale, "bias_deriv");
  }
  if (!variant.is_mixed && (variant.dtype == KM_F32 || variant.dtype == KM_F64)) {
    const double expected = (double)compute_objective(&conv, 0, outputs).value;
    long double x_product = 0, w_product = 0;
    for (int64_t i = 0; i < rows * cols; i++)
      x_product += find_utterance(&conv.shape.batch, i / cols) < 0
                       ? 0
                       : AT(x_deriv, 0, i) * AT(conv.x, 0, i);
    for (int64_t i = 0; i < outputs * w_deriv.values.cols; i++)
      w_product += AT(w_deriv, 0, i) * AT(conv.w, 0, i);
    ck_assert_double_eq_tol((double)x_product, expected, 1e-3);
    ck_assert_double_eq_tol((double)w_product, expected, 1e-3);
  }
  destroy_conv_operands(&conv);
  DESTROY_OPERANDS(&x_deriv, &w_deriv, &bias_deriv);
}

START_TEST(derivatives_match_finite_differences) {
  seed_random((uint64_t)_i + 400);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    describe_case(get_variant(_i), "backward conv case %d", i);
    check_backward(cases[i], get_variant(_i), cases[i].inputs * cases[i].taps > 1000 ? 1 : 8);
  }
}
END_TEST

START_TEST(random_convolutions_match_the_reference) {
  seed_random((uint64_t)_i + 500);
  for (int i = 0; i < 12; i++) {
    describe_case(get_variant(_i), "random conv %d of seed %d", i, _i + 500);
    const ConvCase shape = draw_case();
    check_forward(shape, get_variant(_i), (unsigned)draw_below(64));
    check_backward(shape, get_variant(_i), 8);
  }
}
END_TEST

START_TEST(an_infinity_affects_only_its_receptive_field) {
  const Variant variant = {_i % 2 ? KM_F16 : KM_F32, false, PACKED, true};
  static const ConvCase shapes[] = {{1, 16, 16, 3, 2, 1, 1, 1, {2, {40, 40}}},
                                    {2, 16, 16, 3, 1, 1, 1, 1, {2, {40, 40}}},
                                    {1, 2, 16, 3, 1, 1, 1, 1, {2, {40, 40}}},
                                    {8, 1, 1, 3, 1, 1, 1, 1, {2, {40, 40}}}};
  describe_case(variant, "infinity in case %d", _i / 2);
  ConvOperands conv;
  create_conv_operands(&conv, shapes[_i / 2], variant, false);
  AT(conv.x, 39, 1) = INFINITY;
  store_values(&conv.x);
  run_conv(&conv, true);
  load_values(&conv.dst);
  for (int64_t r = 0; r < conv.dst.values.rows; r++) {
    const int utterance = find_utterance(&conv.dst_batch, r);
    for (int64_t c = 0; c < conv.dst.values.cols; c++) {
      const ConvSum sum =
          compute_conv_sum(&conv, utterance, r - conv.dst_batch.starts[utterance], c);
      assert_element(&conv.dst, r, c, sum.value, 4 * sum.magnitude, "dst");
    }
  }
  destroy_conv_operands(&conv);
}
END_TEST

void add_conv_tests(TCase *tests) {
  tcase_add_loop_test(tests, convolutions_match_the_reference, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, derivatives_match_finite_differences, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, random_convolutions_match_the_reference, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, an_infinity_affects_only_its_receptive_field, 0, 8);
}
