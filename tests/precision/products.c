/* Single and batched products with every combination of f32, f16 and bf16. */
#include <math.h>
#include <stdio.h>

#include "tests/precision/mixed_operand.h"
#include "tests/precision/suite.h"

#define N KM_NO_TRANS

typedef struct Product {
  GemmShape shape;
  KmDtype dst_dtype, a_dtype, b_dtype;
  KmTrans trans_a, trans_b;
  double alpha, beta;
  char label[128];
} Product;

static Product draw_product(int seed, GemmShape shape) {
  Product p = {shape};
  p.b_dtype = draw_below(2) ? KM_F16 : KM_BF16;
  p.a_dtype = draw_below(3) ? p.b_dtype : KM_F32;
  p.dst_dtype = draw_below(2) ? p.a_dtype : KM_F32;
  if (draw_below(5) == 0)
    p.dst_dtype = draw_dtype(), p.a_dtype = draw_dtype(), p.b_dtype = draw_dtype();
  p.trans_a = draw_below(3) == 0, p.trans_b = draw_below(3) != 0;
  p.alpha = draw_below(2) ? 1 : -0.37;
  p.beta = (double[]){0, 0, 1, 0.6}[draw_below(4)];
  snprintf(p.label, sizeof p.label, "seed %d, %ldx%ldx%ld, %s = %s%s %s%s, beta %g", seed,
           (long)shape.m, (long)shape.n, (long)shape.k, km_dtype_name(p.dst_dtype),
           km_dtype_name(p.a_dtype), p.trans_a ? "^T" : "", km_dtype_name(p.b_dtype),
           p.trans_b ? "^T" : "", p.beta);
  return p;
}

START_TEST(computes_mixed_products) {
  seed_random(_i);
  const Product p = draw_product(_i, draw_shape(_i));
  MixedOperand a = create_mixed_operand(p.a_dtype, p.shape.m, p.shape.k, p.trans_a, !draw_below(5));
  MixedOperand b = create_mixed_operand(p.b_dtype, p.shape.k, p.shape.n, p.trans_b, !draw_below(5));
  MixedOperand dst = create_mixed_operand(p.dst_dtype, p.shape.m, p.shape.n, N, !draw_below(5));
  if (p.beta == 0) ck_ok(km_matrix_set(&dst.values, NAN));
  store_values(&dst);
  Expected e = expect_scaled(&dst.values, p.beta);
  expect_product(&e, p.alpha, &a.values, p.trans_a, &b.values, p.trans_b);
  ck_ok(km_matrix_add_mat_mat(&dst.host, p.alpha, &a.host, p.trans_a, &b.host, p.trans_b, p.beta));
  ck_ok(km_cu_matrix_add_mat_mat(&dst.cu, p.alpha, &a.cu, p.trans_a, &b.cu, p.trans_b, p.beta));
  check_mixed_result(&dst, &e, p.label);
  free_mixed_operand(&a), free_mixed_operand(&b), free_mixed_operand(&dst);
}
END_TEST

/* The items are row blocks of one matrix. Odd cases permute those of b, which makes the batch's
 * addresses irregular. */
START_TEST(computes_mixed_batches) {
  constexpr int COUNT = 5;
  seed_random(_i);
  const int64_t multiple = draw_below(2) ? 8 : 1;
  const Product p =
      draw_product(_i, (GemmShape){(1 + draw_below(12)) * multiple, (1 + draw_below(12)) * multiple,
                                   (1 + draw_below(20)) * multiple});
  const GemmShape s = p.shape;
  const int64_t heights[] = {s.m, p.trans_a ? s.k : s.m, p.trans_b ? s.n : s.k};
  const int64_t widths[] = {s.n, p.trans_a ? s.m : s.k, p.trans_b ? s.k : s.n};
  const KmDtype dtypes[] = {p.dst_dtype, p.a_dtype, p.b_dtype};
  MixedOperand operands[3];
  KmMatrix host[3][COUNT], values[3][COUNT];
  KmCuMatrix cu[3][COUNT];
  for (int j = 0; j < 3; j++) {
    operands[j] = create_mixed_operand(dtypes[j], COUNT * heights[j], widths[j], N, !draw_below(6));
    for (int i = 0; i < COUNT; i++) {
      const int64_t r = (j == 2 && _i % 2 ? 2 * i % COUNT : i) * heights[j];
      host[j][i] = km_matrix_row_range(&operands[j].host, r, heights[j]);
      values[j][i] = km_matrix_row_range(&operands[j].values, r, heights[j]);
      cu[j][i] = km_cu_matrix_row_range(&operands[j].cu, r, heights[j]);
    }
  }
  Expected e = expect_scaled(&operands[0].values, p.beta);
  for (int i = 0; i < COUNT; i++) {
    Expected item = {km_matrix_row_range(&e.value, i * s.m, s.m),
                     km_matrix_row_range(&e.size, i * s.m, s.m)};
    expect_product(&item, p.alpha, &values[1][i], p.trans_a, &values[2][i], p.trans_b);
  }
  ck_ok(km_matrix_add_mat_mat_batched(host[0], p.alpha, host[1], p.trans_a, host[2], p.trans_b,
                                      p.beta, COUNT));
  ck_ok(km_cu_matrix_add_mat_mat_batched(cu[0], p.alpha, cu[1], p.trans_a, cu[2], p.trans_b, p.beta,
                                         COUNT));
  check_mixed_result(&operands[0], &e, p.label);
  for (int j = 0; j < 3; j++) free_mixed_operand(&operands[j]);
}
END_TEST

static void fill_operand(MixedOperand *x, double value) {
  ck_ok(km_matrix_set(&x->values, value));
  store_values(x);
}

static void check_constant_product(KmDtype dst_dtype, KmDtype a_dtype, KmDtype b_dtype,
                                   GemmShape shape, double a_value) {
  MixedOperand a = create_mixed_operand(a_dtype, shape.m, shape.k, N, false);
  MixedOperand b = create_mixed_operand(b_dtype, shape.k, shape.n, KM_TRANS, false);
  MixedOperand dst = create_mixed_operand(dst_dtype, shape.m, shape.n, N, false);
  fill_operand(&a, a_value), fill_operand(&b, 1);
  Expected e = expect_scaled(&dst.values, 0);
  expect_product(&e, 1, &a.values, N, &b.values, KM_TRANS);
  ck_ok(km_matrix_add_mat_mat(&dst.host, 1, &a.host, N, &b.host, KM_TRANS, 0));
  ck_ok(km_cu_matrix_add_mat_mat(&dst.cu, 1, &a.cu, N, &b.cu, KM_TRANS, 0));
  check_mixed_result(&dst, &e, km_dtype_name(b_dtype));
  free_mixed_operand(&a), free_mixed_operand(&b), free_mixed_operand(&dst);
}

START_TEST(keeps_float_precision) {
  const KmDtype dtype = _i % 2 ? KM_BF16 : KM_F16;
  const int64_t rows = (int64_t[]){1, 9, 130}[_i / 2];
  /* A 16-bit sum of ones stops growing at 2048 or 256. */
  check_constant_product(dtype, dtype, dtype, (GemmShape){rows, 24, 3072}, 1);
  /* Neither input has a 16-bit representation. */
  check_constant_product(KM_F32, KM_F32, dtype, (GemmShape){rows, 64, 128}, 1 + 0x1p-12);
  check_constant_product(KM_F32, KM_F32, dtype, (GemmShape){rows, 64, 128}, 70001);
  check_constant_product(KM_F32, KM_F32, dtype, (GemmShape){rows, 64, 128}, 1.001e-9);
}
END_TEST

START_TEST(rejects_other_dtypes) {
  MixedOperand half = create_mixed_operand(KM_F16, 4, 4, N, false);
  MixedOperand wide = create_mixed_operand(KM_F64, 4, 4, N, false);
  MixedOperand dst = create_mixed_operand(KM_F16, 4, 4, N, false);
  Expected unchanged = expect_scaled(&dst.values, 1);
  ck_fails(km_cu_matrix_add_mat_mat(&dst.cu, 1, &half.cu, N, &wide.cu, N, 0), KM_ERR_DTYPE,
           "b (4x4) has dtype f64");
  ck_fails(km_cu_matrix_add_mat_mat(&wide.cu, 1, &half.cu, N, &half.cu, N, 0), KM_ERR_DTYPE,
           "a (4x4) has dtype f16; expected f64");
  ck_fails(km_cu_matrix_add_mat_mat_batched(&dst.cu, 1, &wide.cu, N, &half.cu, N, 0, 1),
           KM_ERR_DTYPE, "f64");
  ck_fails(km_cu_matrix_affine(&dst.cu, &wide.cu, &half.cu, nullptr), KM_ERR_DTYPE, "f64");
  ck_fails(km_cu_matrix_sym_add_mat2(&dst.cu, 1, &half.cu, N, 0), KM_ERR_DTYPE, "f16");
  ck_fails(km_cu_matrix_add_mat_mat(&dst.cu, 1, &dst.cu, N, &half.cu, N, 0), KM_ERR_OVERLAP,
           "overlaps");
  check_mixed_result(&dst, &unchanged, "after rejected calls");
  free_mixed_operand(&half), free_mixed_operand(&wide), free_mixed_operand(&dst);
}
END_TEST

void add_product_tests(TCase *tests) {
  tcase_add_loop_test(tests, computes_mixed_products, 0, on_gpu() ? 96 : 60);
  tcase_add_loop_test(tests, computes_mixed_batches, 0, 16);
  tcase_add_loop_test(tests, keeps_float_precision, 0, 6);
  tcase_add_test(tests, rejects_other_dtypes);
}
