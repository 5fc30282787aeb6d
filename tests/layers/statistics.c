/* The statistics of each utterance, and group norm, against long double references. */
#include "tests/layers/support.h"

static const struct {
  int64_t cols, group_count;
  Batch batch;
} cases[] = {{1, 1, {0, {40000}}},        {4, 4, {0, {0}}},           {12, 3, {3, {5, 0, 1500}}},
             {7, 7, {2, {1, 33}}},        {132, 132, {2, {300, 40}}}, {132, 1, {0, {600}}},
             {2100, 3, {4, {2, 9, 1, 3}}}};

typedef struct Moments {
  long double mean, variance;
} Moments;

static Moments compute_moments(const TestOperand *x, const Batch *batch, int utterance, int64_t c,
                               int64_t cols) {
  const int64_t top = batch->starts[utterance], count = batch->lengths[utterance] * cols;
  Moments moments = {0};
  for (int64_t i = 0; i < count; i++) moments.mean += AT(*x, top + i / cols, c + i % cols);
  moments.mean /= count ? count : 1;
  for (int64_t i = 0; i < count; i++) {
    const long double deviation = AT(*x, top + i / cols, c + i % cols) - moments.mean;
    moments.variance += deviation * deviation / count;
  }
  return moments;
}

/* A float has a mean that is far larger than its spread. */
static TestOperand draw_source(Variant variant, const Batch *batch, int64_t cols) {
  const bool is_f32 = variant.dtype == KM_F32 && !variant.is_mixed;
  return draw_operand(variant, batch->row_count, cols, is_f32 ? 40000 : 1, 2);
}

static void check_statistics(Variant variant, Batch *batch, int64_t cols) {
  const int count = count_utterances(batch);
  TestOperand src = draw_source(variant, batch, cols),
              mean = draw_operand(variant, count, cols, 0, 1),
              variance = draw_operand(variant, count, cols, 0, 1),
              pooled = draw_operand(variant, count, 2 * cols, 0, 1);
  ck_ok(CALL_API(variant.is_cu, matrix_compute_mean_and_variance, MATRIX_OF(mean),
                 MATRIX_OF(variance), MATRIX_OF(src), get_segments(batch)));
  ck_ok(CALL_API(variant.is_cu, matrix_pool_statistics, MATRIX_OF(pooled), MATRIX_OF(src),
                 get_segments(batch), 0.25));
  load_values(&mean), load_values(&variance), load_values(&pooled);
  for (int64_t i = 0; i < count * cols; i++) {
    const int64_t r = i / cols, c = i % cols;
    const Moments expected = compute_moments(&src, batch, (int)r, c, 1);
    assert_element(&mean, r, c, expected.mean, 32, "mean");
    assert_element(&variance, r, c, expected.variance, 64 * (double)expected.variance, "variance");
    assert_element(&pooled, r, c, expected.mean, 32, "pooled mean");
    assert_element(&pooled, r, cols + c, sqrtl(expected.variance + 0.25), 64, "pooled deviation");
  }
  DESTROY_OPERANDS(&src, &mean, &variance, &pooled);
}

/* The bits of `form` select a gain, a bias and in-place use. */
static void check_group_norm(Variant variant, Batch *batch, int64_t cols, int64_t group_count,
                             unsigned form) {
  const KmActivation activation = (KmActivation)draw_below(KM_SILU + 1);
  const int64_t width = cols / group_count;
  TestOperand src = draw_source(variant, batch, cols), dst = draw_source(variant, batch, cols),
              gain = draw_operand(variant, 1, cols, 1, 0.25),
              bias = draw_operand(variant, 1, cols, 0, 1);
  const bool is_in_place = form & 4 && !variant.is_mixed;
  for (int64_t i = 0; i < batch->row_count * cols; i++) AT(dst, 0, i) = AT(src, 0, i);
  store_values(&dst);
  KmMatrix initial = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&initial, &dst.values, KM_NO_TRANS));
  ck_ok(CALL_API(variant.is_cu, matrix_apply_group_norm, MATRIX_OF(dst),
                 is_in_place ? MATRIX_OF(dst) : MATRIX_OF(src), get_segments(batch), group_count,
                 form & 1 ? VECTOR_OF(gain) : nullptr, form & 2 ? VECTOR_OF(bias) : nullptr, 0.01,
                 activation));
  load_values(&dst);
  for (int i = 0; i < count_utterances(batch) * group_count; i++) {
    const int utterance = (int)(i / group_count);
    const int64_t left = i % group_count * width;
    const Moments moments = compute_moments(&src, batch, utterance, left, width);
    for (int64_t j = 0; j < batch->lengths[utterance] * width; j++) {
      const int64_t r = batch->starts[utterance] + j / width, c = left + j % width;
      const long double x = (AT(src, r, c) - moments.mean) / sqrtl(moments.variance + 0.01);
      const long double y = x * (form & 1 ? AT(gain, 0, c) : 1) + (form & 2 ? AT(bias, 0, c) : 0);
      assert_element(&dst, r, c, apply_activation(activation, y), 32 * (1 + fabs((double)x)),
                     "dst");
      AT(dst, r, c) = km_matrix_row_f64(&initial, r)[c];
    }
  }
  ck_assert_msg(km_matrix_equal(&dst.values, &initial), "a row outside the utterances was written");
  km_matrix_free(&initial);
  DESTROY_OPERANDS(&src, &dst, &gain, &bias);
}

START_TEST(statistics_and_group_norm_match_the_reference) {
  const Variant variant = get_variant(_i);
  seed_random((uint64_t)_i + 200);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Batch batch = cases[i].batch;
    describe_case(variant, "statistics case %d", i);
    complete_batch(&batch, variant.is_cu, draw_below(2));
    check_statistics(variant, &batch, cases[i].cols);
    check_group_norm(variant, &batch, cases[i].cols, cases[i].group_count, (unsigned)draw_below(8));
    free_batch(&batch, variant.is_cu);
  }
}
END_TEST

START_TEST(group_norm_handles_large_and_non_finite_columns) {
  const Variant variant = {KM_F32, false, (Layout)_i, true};
  describe_case(variant, "large values");
  Batch batch = {0, {300}};
  complete_batch(&batch, true, false);
  TestOperand src = draw_operand(variant, 300, 4, 0, 1e30),
              dst = draw_operand(variant, 300, 4, 0, 1);
  AT(src, 17, 1) = INFINITY;
  store_values(&src);
  ck_ok(km_cu_matrix_apply_group_norm(MATRIX_OF(dst), MATRIX_OF(src), nullptr, 4, nullptr, nullptr,
                                      1e-5, KM_IDENTITY));
  load_values(&dst);
  for (int64_t c = 0; c < 4; c++) {
    const Moments moments = compute_moments(&src, &batch, 0, c, 1);
    for (int64_t r = 0; r < 300; r++)
      assert_element(&dst, r, c, (AT(src, r, c) - moments.mean) / sqrtl(moments.variance), 16,
                     "dst");
  }
  DESTROY_OPERANDS(&src, &dst);
}
END_TEST

void add_statistics_tests(TCase *tests) {
  tcase_add_loop_test(tests, statistics_and_group_norm_match_the_reference, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, group_norm_handles_large_and_non_finite_columns, 0, 3);
}
