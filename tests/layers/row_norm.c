/* Layer norm, RMS norm and GLU against long double references. */
#include "tests/layers/support.h"

static const int64_t shapes[][2] = {{1, 1},    {0, 4},    {3, 7},    {9, 128},  {1, 1280},
                                    {37, 200}, {5, 2052}, {2, 4100}, {2, 8200}, {1100, 132}};
/* On a GPU, enough rows for the kernels that have several packs in each thread. */
static const int64_t large_shapes[][2] = {{400, 700}, {300, 1024}, {230, 1280}, {100, 3000}};

typedef struct RowStatistics {
  long double mean, inverse_deviation;
} RowStatistics;

static RowStatistics compute_statistics(const long double *x, int64_t count, double epsilon,
                                        bool is_centered) {
  long double mean = 0, variance = 0;
  for (int64_t c = 0; is_centered && c < count; c++) mean += x[c];
  mean /= count;
  for (int64_t c = 0; c < count; c++) variance += (x[c] - mean) * (x[c] - mean) / count;
  return (RowStatistics){mean, 1 / sqrtl(variance + epsilon)};
}

/* The bits of `form` select a residual, a sum, a gain, a bias, centering and in-place use. */
static void check_forward(Variant variant, int64_t rows, int64_t cols, unsigned form) {
  const bool has_residual = form & 1, has_sum = (form & 3) == 3, has_gain = form & 4,
             is_centered = form & 16, has_bias = is_centered && form & 8, is_in_place = form & 32;
  describe_case(variant, "%lldx%lld, form %u", (long long)rows, (long long)cols, form);
  TestOperand src = draw_operand(variant, rows, cols, 3, 2),
              residual = draw_operand(variant, rows, cols, 0, 1),
              other_dst = draw_operand(variant, rows, cols, 0, 1),
              other_sum = draw_operand(variant, rows, cols, 0, 1),
              gain = draw_operand(variant, 1, cols, 1, 0.5),
              bias = draw_operand(variant, 1, cols, 0, 1);
  TestOperand *dst = is_in_place ? &src : &other_dst, *sum = is_in_place ? &residual : &other_sum;
  long double *inputs = malloc((size_t)(rows * cols + 1) * sizeof *inputs);
  for (int64_t i = 0; i < rows * cols; i++)
    inputs[i] = (long double)AT(src, 0, i) + (has_residual ? AT(residual, 0, i) : 0);
  void *g = has_gain ? VECTOR_OF(gain) : nullptr, *b = has_bias ? VECTOR_OF(bias) : nullptr;
  void *y = MATRIX_OF(*dst), *s = has_sum ? MATRIX_OF(*sum) : nullptr, *x = MATRIX_OF(src);
  const bool is_cu = variant.is_cu;
  if (has_residual) {
    ck_ok(is_centered ? CALL_API(is_cu, matrix_apply_residual_layer_norm, y, s, x,
                                 MATRIX_OF(residual), g, b, 1e-3)
                      : CALL_API(is_cu, matrix_apply_residual_rms_norm, y, s, x,
                                 MATRIX_OF(residual), g, 1e-3));
  } else {
    ck_ok(is_centered ? CALL_API(is_cu, matrix_apply_layer_norm, y, x, g, b, 1e-3)
                      : CALL_API(is_cu, matrix_apply_rms_norm, y, x, g, 1e-3));
  }
  load_values(dst), load_values(sum);
  for (int64_t r = 0; r < rows; r++) {
    const long double *row = inputs + r * cols;
    const RowStatistics statistics = compute_statistics(row, cols, 1e-3, is_centered);
    for (int64_t c = 0; c < cols; c++) {
      const long double normalized = (row[c] - statistics.mean) * statistics.inverse_deviation;
      assert_element(dst, r, c,
                     normalized * (has_gain ? AT(gain, 0, c) : 1) + (has_bias ? AT(bias, 0, c) : 0),
                     12 * (1 + fabs((double)normalized)), "dst");
      if (has_sum) assert_element(sum, r, c, row[c], fabs((double)row[c]), "sum");
    }
  }
  free(inputs);
  DESTROY_OPERANDS(&src, &residual, &other_dst, &other_sum, &gain, &bias);
}

START_TEST(row_norms_match_the_reference) {
  seed_random((uint64_t)_i);
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    const bool is_large = shapes[i][0] > 1000;
    for (int round = 0; round < (is_large ? 1 : 3); round++) {
      check_forward(get_variant(_i), shapes[i][0] * (is_large && on_gpu() ? 2 : 1), shapes[i][1],
                    (unsigned)draw_below(64));
    }
  }
  for (int i = 0; on_gpu() && i < COUNT_OF(large_shapes); i++)
    check_forward(get_variant(_i), large_shapes[i][0], large_shapes[i][1],
                  (unsigned)draw_below(64));
}
END_TEST

START_TEST(extreme_rows_are_normalized) {
  const Variant variant = {_i % 2 ? KM_F64 : KM_F32, false, _i / 2 ? UNALIGNED : PACKED, true};
  const double large = _i % 2 ? 0x1p1021 : 0x1p125, small = _i % 2 ? 0x1p-1000 : 0x1p-120;
  const double values[][4] = {{40000, 40001, 40002, 40003},
                              {large, 2 * large, 3 * large, 4 * large},
                              {small, 2 * small, 3 * small, 4 * small},
                              {4 * large, 4 * large, 4 * large, 4 * large},
                              {1, INFINITY, 2, 3},
                              {0x1p23, 0x1p23 + 1, 0x1p23 + 2, 0x1p23 + 3}};
  describe_case(variant, "extreme rows");
  TestOperand x = draw_operand(variant, COUNT_OF(values), 4, 0, 1);
  for (int round = 0; round < 2; round++) {
    const double epsilon = round ? 1e-5 : 0;
    memcpy(x.values.data, values, sizeof values);
    store_values(&x);
    ck_ok(km_cu_matrix_apply_layer_norm(MATRIX_OF(x), MATRIX_OF(x), nullptr, nullptr, epsilon));
    load_values(&x);
    for (int r = 0; r < COUNT_OF(values); r++) {
      const long double row[] = {values[r][0], values[r][1], values[r][2], values[r][3]};
      const RowStatistics statistics = compute_statistics(row, 4, epsilon, true);
      for (int c = 0; c < 4; c++)
        assert_element(&x, r, c, (row[c] - statistics.mean) * statistics.inverse_deviation, 4, "x");
    }
  }
  DESTROY_OPERANDS(&x);
}
END_TEST

/* The sum over one row of the output times dst_deriv. `weights` is dst_deriv times the gain. */
static long double compute_objective(const long double *x, const long double *weights,
                                     int64_t count, bool is_centered) {
  const RowStatistics statistics = compute_statistics(x, count, 1e-3, is_centered);
  long double sum = 0;
  for (int64_t c = 0; c < count; c++)
    sum += (x[c] - statistics.mean) * statistics.inverse_deviation * weights[c];
  return sum;
}

/* A central difference of the fourth order. */
static long double differentiate_row(long double *x, const long double *weights, int64_t count,
                                     int64_t c, bool is_centered) {
  const long double step = 0x1p-13L, original = x[c];
  long double sum = 0;
  for (int offset = -2; offset <= 2; offset += offset == -1 ? 2 : 1) {
    x[c] = original + offset * step;
    sum += compute_objective(x, weights, count, is_centered) *
           (abs(offset) == 1 ? 8 * offset : -offset / 2);
  }
  x[c] = original;
  return sum / (12 * step);
}

/* The bits of `form` select a gain, centering, in-place use, and outputs to omit. */
static void check_backward(Variant variant, int64_t rows, int64_t cols, unsigned form) {
  const bool has_gain = form & 1, is_centered = form & 2, is_in_place = form & 4;
  const bool has_src_deriv = form >> 3 != 0, has_sums = form >> 3 != 1;
  describe_case(variant, "backward %lldx%lld, form %u", (long long)rows, (long long)cols, form);
  TestOperand src = draw_operand(variant, rows, cols, 3, 2),
              dst_deriv = draw_operand(variant, rows, cols, 0, 1),
              src_deriv = draw_operand(variant, rows, cols, 0, 1),
              gain = draw_operand(variant, 1, cols, 1, 0.5),
              gain_deriv = draw_operand(variant, 1, cols, 0, 1),
              bias_deriv = draw_operand(variant, 1, cols, 0, 1);
  long double *x = calloc((size_t)cols, 4 * sizeof *x), *weights = x + cols,
              *gain_sums = weights + cols, *bias_sums = gain_sums + cols;
  if (is_in_place && src_deriv.view.matrix.dtype == dst_deriv.view.matrix.dtype) {
    ck_ok(km_matrix_copy_from_mat(&src_deriv.values, &dst_deriv.values, KM_NO_TRANS));
    store_values(&src_deriv);
  } else {
    form &= ~4U;
  }
  void *dx = has_src_deriv ? MATRIX_OF(src_deriv) : nullptr,
       *dy = form & 4 ? MATRIX_OF(src_deriv) : MATRIX_OF(dst_deriv);
  void *g = has_gain ? VECTOR_OF(gain) : nullptr, *dg = has_sums ? VECTOR_OF(gain_deriv) : nullptr;
  ck_ok(
      is_centered
          ? CALL_API(variant.is_cu, matrix_backprop_layer_norm, dx, dg,
                     has_sums ? VECTOR_OF(bias_deriv) : nullptr, MATRIX_OF(src), g, dy, 1e-3)
          : CALL_API(variant.is_cu, matrix_backprop_rms_norm, dx, dg, MATRIX_OF(src), g, dy, 1e-3));
  load_values(&src_deriv), load_values(&gain_deriv), load_values(&bias_deriv);
  /* The finite differences themselves are not accurate to double precision. */
  const double error_scale = variant.dtype == KM_F64 ? 1e5 : 16;
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0; c < cols; c++)
      x[c] = AT(src, r, c),
      weights[c] = (long double)AT(dst_deriv, r, c) * (has_gain ? AT(gain, 0, c) : 1);
    const RowStatistics statistics = compute_statistics(x, cols, 1e-3, is_centered);
    for (int64_t c = 0; c < cols; c++) {
      gain_sums[c] += AT(dst_deriv, r, c) * (x[c] - statistics.mean) * statistics.inverse_deviation;
      bias_sums[c] += AT(dst_deriv, r, c);
    }
    for (int i = 0; has_src_deriv && i < (rows > 100 ? 1 : 12); i++) {
      const int64_t c = i == 1 ? cols - 1 : draw_below(cols);
      assert_element(&src_deriv, r, c, differentiate_row(x, weights, cols, c, is_centered),
                     error_scale * (1 + (double)statistics.inverse_deviation), "src_deriv");
    }
  }
  for (int64_t c = 0; has_sums && c < cols; c++) {
    assert_element(&gain_deriv, 0, c, gain_sums[c], 32 * sqrt((double)rows), "gain_deriv");
    if (is_centered)
      assert_element(&bias_deriv, 0, c, bias_sums[c], 16 * sqrt((double)rows), "bias_deriv");
  }
  free(x);
  DESTROY_OPERANDS(&src, &dst_deriv, &src_deriv, &gain, &gain_deriv, &bias_deriv);
}

START_TEST(row_norm_derivatives_match_finite_differences) {
  seed_random((uint64_t)_i + 100);
  for (int i = 0; i < COUNT_OF(shapes); i++)
    check_backward(get_variant(_i), shapes[i][0], shapes[i][1], (unsigned)draw_below(48));
}
END_TEST

START_TEST(glu_matches_the_reference) {
  Variant variant = get_variant(_i);
  variant.is_mixed = false;
  describe_case(variant, "GLU");
  TestOperand src = draw_operand(variant, 9, 2 * 37, 0, 3),
              dst = draw_operand(variant, 9, 37, 0, 1);
  ck_ok(CALL_API(variant.is_cu, matrix_apply_glu, MATRIX_OF(dst), MATRIX_OF(src)));
  load_values(&dst);
  for (int64_t i = 0; i < 9 * 37; i++) {
    const int64_t r = i / 37, c = i % 37;
    const long double expected = AT(src, r, c) * apply_activation(KM_SIGMOID, AT(src, r, 37 + c));
    assert_element(&dst, r, c, expected, 4 * fabs((double)expected), "dst");
  }
  DESTROY_OPERANDS(&src, &dst);
}
END_TEST

void add_row_norm_tests(TCase *tests) {
  tcase_add_loop_test(tests, row_norms_match_the_reference, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, extreme_rows_are_normalized, 0, 4);
  tcase_add_loop_test(tests, row_norm_derivatives_match_finite_differences, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, glu_matches_the_reference, 0, VARIANT_COUNT);
}
