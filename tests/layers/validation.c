/* The errors that the misuse suite cannot reach, because they are in an options struct. */
#include "tests/layers/conv_cases.h"

#define CONVOLVE(...)                                                                  \
  km_cu_matrix_apply_conv1d(MATRIX_OF(conv.dst), MATRIX_OF(conv.x), MATRIX_OF(conv.w), \
                            &(KmCuConv1d){__VA_ARGS__})

START_TEST(invalid_convolutions_are_rejected) {
  const Variant variant = {KM_F32, false, PACKED, true};
  ConvOperands conv;
  create_conv_operands(&conv, (ConvCase){1, 4, 4, 3, 1, 1, 1, 1, {2, {6, 4}}}, variant, false);
  TestOperand state = draw_operand(variant, 3, 4, 0, 1);
  const KmCuSegments *segments = get_segments(&conv.shape.batch);
  KmCuSegments other = {0};
  ck_ok(km_cu_segments_assign(&other, (int32_t[]){5, 5}, 2));
  ck_ok(km_cu_matrix_set(MATRIX_OF(conv.dst), 7));
  ck_fails(CONVOLVE(.stride = -1), KM_ERR_ARGUMENT, "options->stride is -1");
  ck_fails(CONVOLVE(.dilation = INT32_MAX), KM_ERR_ARGUMENT, "options->dilation is 2147483647");
  ck_fails(CONVOLVE(.group_count = 3), KM_ERR_SHAPE, "x->cols is 4");
  ck_fails(CONVOLVE(.stride = 1), KM_ERR_SHAPE, "dst has shape 10x4; expected 8x4");
  ck_fails(CONVOLVE(.segments = segments), KM_ERR_ARGUMENT, "options->dst_segments is a null");
  ck_fails(CONVOLVE(.left_padding = 2, .segments = segments, .dst_segments = &other), KM_ERR_SHAPE,
           "max_length is 5; expected 6");
  ck_fails(CONVOLVE(.left_padding = 2, .state = MATRIX_OF(state)), KM_ERR_SHAPE,
           "options->state has shape 3x4; expected 2x4");
  ck_fails(
      CONVOLVE(.left_padding = 2, .state = KM_REF(km_cu_matrix_row_range(MATRIX_OF(conv.x), 0, 2))),
      KM_ERR_OVERLAP, "options->state");
  ck_fails(CONVOLVE(.left_padding = 2, .activation = (KmActivation)99), KM_ERR_ARGUMENT,
           "activation is 99");

  KmCuConvWeights weights = {0};
  ck_fails(km_cu_conv_weights_prepare(&weights, MATRIX_OF(conv.w), 5, nullptr), KM_ERR_SHAPE,
           "5 columns");
  ck_ok(km_cu_conv_weights_prepare(&weights, MATRIX_OF(conv.w), 3, nullptr));
  ck_fails(km_cu_matrix_apply_conv1d_prepared(MATRIX_OF(conv.dst), MATRIX_OF(conv.x), &weights,
                                              &(KmCuConv1d){.dilation = 2, .left_padding = 4}),
           KM_ERR_ARGUMENT, "dilation 2");
  ck_fails(km_cu_matrix_backprop_conv1d(
               nullptr, nullptr, nullptr, MATRIX_OF(conv.x), MATRIX_OF(conv.w), MATRIX_OF(conv.dst),
               &(KmCuConv1d){.left_padding = 2, .state = MATRIX_OF(state)}),
           KM_ERR_ARGUMENT, "options->state is set");
  ck_fails(km_cu_matrix_apply_group_norm(MATRIX_OF(conv.dst), MATRIX_OF(conv.x), nullptr, 3,
                                         nullptr, nullptr, 0, KM_IDENTITY),
           KM_ERR_ARGUMENT, "group_count is 3");
  ck_fails(
      km_cu_matrix_apply_layer_norm(MATRIX_OF(conv.dst), MATRIX_OF(conv.x), nullptr, nullptr, -1),
      KM_ERR_ARGUMENT, "epsilon is -1");
  ck_assert(km_cu_matrix_min(MATRIX_OF(conv.dst)) == 7 &&
            km_cu_matrix_max(MATRIX_OF(conv.dst)) == 7);
  km_cu_conv_weights_free(&weights);
  km_cu_segments_free(&other);
  DESTROY_OPERANDS(&state);
  destroy_conv_operands(&conv);
}
END_TEST

void add_validation_tests(TCase *tests) {
  tcase_add_test(tests, invalid_convolutions_are_rejected);
}
