/* The products of <kmat/products.h>, in the host and Cu APIs, against naive loops. */
#include <math.h>
#include <stdio.h>

#include "tests/gemm/suite.h"

typedef struct Case {
  KmDtype dtype;
  int64_t m, n, k;
  KmTrans trans_a, trans_b;
  double alpha, beta;
  char name[80];
} Case;

static int64_t draw_size(int64_t max_value) {
  return draw_below(4) ? 1 + draw_below(max_value) : draw_below(3);
}
static bool draw_bool(void) { return draw_below(2); }

static Case draw_case(int seed, int64_t max_value) {
  static const double scalars[] = {0, 1, 1, -0.75, 2.5};
  seed_random(seed);
  Case c = {.dtype = seed / 4 % 2 ? KM_F64 : KM_F32, .trans_a = seed % 2, .trans_b = seed / 2 % 2};
  c.m = draw_size(max_value), c.n = draw_size(max_value), c.k = draw_size(max_value);
  c.alpha = scalars[draw_below(5)], c.beta = scalars[draw_below(4)];
  snprintf(c.name, sizeof c.name, "seed %d, %ldx%ldx%ld", seed, (long)c.m, (long)c.n, (long)c.k);
  return c;
}

/* An operand whose `factor` is 0 is filled with NaN, which the call must ignore. */
static Operand draw_operand(const Case *c, int64_t rows, int64_t cols, KmTrans trans,
                            double factor) {
  Operand x = create_operand(c->dtype, rows, cols, trans, draw_bool());
  if (factor == 0) {
    ck_ok(km_matrix_set(&x.host, NAN));
    upload_operand(&x);
  }
  return x;
}

static void check_product(const Case *c) {
  Operand a = draw_operand(c, c->m, c->k, c->trans_a, c->alpha),
          b = draw_operand(c, c->k, c->n, c->trans_b, 1);
  Operand dst = draw_operand(c, c->m, c->n, KM_NO_TRANS, c->beta);
  Expected e = expect_scaled(&dst.host, c->beta);
  if (c->alpha != 0) expect_product(&e, c->alpha, &a.host, c->trans_a, &b.host, c->trans_b);
  ck_ok(km_matrix_add_mat_mat(&dst.host, c->alpha, &a.host, c->trans_a, &b.host, c->trans_b,
                              c->beta));
  ck_ok(km_cu_matrix_add_mat_mat(&dst.cu, c->alpha, &a.cu, c->trans_a, &b.cu, c->trans_b, c->beta));
  check_result(&dst, &e, c->name);
  free_operand(&a), free_operand(&b), free_operand(&dst);
}

START_TEST(multiplies_matrices) {
  const Case c = draw_case(_i, 90);
  check_product(&c);
}
END_TEST

/* Shapes with a long k, m and n, then one too large for kmat's thin CPU kernel. */
START_TEST(multiplies_elongated_shapes) {
  static const int64_t shapes[][3] = {
      {19, 21, 2300}, {700, 13, 39}, {7, 600, 270}, {270, 260, 250}};
  Case c = draw_case(_i, 1);
  c.m = shapes[_i / 8][0], c.n = shapes[_i / 8][1], c.k = shapes[_i / 8][2], c.alpha = -0.75;
  check_product(&c);
}
END_TEST

START_TEST(thin_products_repeat_at_any_thread_count) {
  seed_random(_i);
  const int64_t m = _i ? 500 : 19, k = _i ? 70 : 9000;
  Operand a = create_operand(KM_F32, m, k, KM_NO_TRANS, false),
          b = create_operand(KM_F32, k, 21, KM_NO_TRANS, false);
  KmMatrix results[2] = {0};
  for (int run = 0; run < 2; run++) {
    km_set_num_threads(1 + 2 * run);
    ck_ok(km_matrix_resize(&results[run], m, 21, KM_UNDEFINED));
    ck_ok(km_matrix_add_mat_mat(&results[run], 1, &a.host, KM_NO_TRANS, &b.host, KM_NO_TRANS, 0));
  }
  km_set_num_threads(0);
  ck_assert(km_matrix_equal(&results[0], &results[1]));
  for (int run = 0; run < 2; run++) km_matrix_free(&results[run]);
  free_operand(&a), free_operand(&b);
}
END_TEST

static void check_symmetric(const Case *c) {
  Operand a = draw_operand(c, c->m, c->k, c->trans_a, c->alpha);
  Operand dst = draw_operand(c, c->m, c->m, KM_NO_TRANS, c->beta);
  Expected e = expect_scaled(&dst.host, c->beta);
  if (c->alpha != 0) expect_product(&e, c->alpha, &a.host, c->trans_a, &a.host, !c->trans_a);
  for (int64_t r = 0; r < c->m; r++) {
    for (int64_t j = r + 1; j < c->m; j++) {
      set_op_element(&e.value, KM_NO_TRANS, r, j, get_op_element(&dst.host, KM_NO_TRANS, r, j));
    }
  }
  ck_ok(km_matrix_sym_add_mat2(&dst.host, c->alpha, &a.host, c->trans_a, c->beta));
  ck_ok(km_cu_matrix_sym_add_mat2(&dst.cu, c->alpha, &a.cu, c->trans_a, c->beta));
  check_result(&dst, &e, c->name);
  free_operand(&a), free_operand(&dst);
}

START_TEST(updates_lower_triangle) {
  const Case c = draw_case(_i, 70);
  check_symmetric(&c);
}
END_TEST

START_TEST(updates_large_triangle) {
  seed_random(_i);
  check_symmetric(&(Case){KM_F32, _i < 2 ? 1101 : 260, 0, _i < 2 ? 300 : 5000, _i % 2, 0, 0.5,
                          _i % 3, "large"});
}
END_TEST

START_TEST(updates_small_triangle) {
  seed_random(_i);
  check_symmetric(&(Case){_i / 2 % 2 ? KM_F64 : KM_F32, _i < 4 ? 127 : 37, 0, _i % 3 ? 1300 : 300,
                          _i % 2, 0, 0.5, _i % 3, "thin"});
}
END_TEST

constexpr int MAX_BATCH_SIZE = 200;

/* The items are row ranges of three matrices: in order, shuffled, or all with the same b. */
static void check_batch(const Case *c, int count, int order) {
  const int64_t a_rows = c->trans_a ? c->k : c->m, b_rows = c->trans_b ? c->n : c->k;
  Operand a = draw_operand(c, count * a_rows, c->trans_a ? c->m : c->k, KM_NO_TRANS, c->alpha);
  Operand b = draw_operand(c, count * b_rows, c->trans_b ? c->k : c->n, KM_NO_TRANS, 1);
  Operand dst = draw_operand(c, count * c->m, c->n, KM_NO_TRANS, c->beta);
  Expected e = expect_scaled(&dst.host, c->beta);
  static KmMatrix host[3][MAX_BATCH_SIZE];
  static KmCuMatrix cu[3][MAX_BATCH_SIZE];
  for (int i = 0; i < count; i++) {
    const int64_t b_index = order == 0 ? i : order == 1 ? draw_below(count) : 0;
    const Operand *operands[] = {&dst, &a, &b};
    const int64_t rows[] = {c->m, a_rows, b_rows}, item[] = {i, i, b_index};
    for (int j = 0; j < 3; j++) {
      host[j][i] = km_matrix_row_range(&operands[j]->host, item[j] * rows[j], rows[j]);
      cu[j][i] = km_cu_matrix_row_range(&operands[j]->cu, item[j] * rows[j], rows[j]);
    }
    Expected item_expected = {km_matrix_row_range(&e.value, i * c->m, c->m),
                              km_matrix_row_range(&e.size, i * c->m, c->m)};
    if (c->alpha != 0)
      expect_product(&item_expected, c->alpha, &host[1][i], c->trans_a, &host[2][i], c->trans_b);
  }
  ck_ok(km_matrix_add_mat_mat_batched(host[0], c->alpha, host[1], c->trans_a, host[2], c->trans_b,
                                      c->beta, count));
  ck_ok(km_cu_matrix_add_mat_mat_batched(cu[0], c->alpha, cu[1], c->trans_a, cu[2], c->trans_b,
                                         c->beta, count));
  check_result(&dst, &e, c->name);
  free_operand(&a), free_operand(&b), free_operand(&dst);
}

START_TEST(multiplies_batch) {
  const Case c = draw_case(_i, 24);
  check_batch(&c, (int)draw_size(MAX_BATCH_SIZE), _i % 3);
}
END_TEST

START_TEST(multiplies_large_batch) {
  seed_random(_i);
  check_batch(&(Case){KM_F32, 120, 124, 200, _i / 3, _i % 2, -2, _i % 2, "large"}, 60, _i % 3);
}
END_TEST

START_TEST(multiplies_with_long_k) {
  Case c = draw_case(_i, 30);
  c.m += 8, c.n += 8, c.k += _i % 3 ? 4600 : 9000;
  check_product(&c);
  check_batch(&c, 2, _i % 3);
  c.m += _i % 3 ? 0 : 60;
  check_symmetric(&c);
}
END_TEST

START_TEST(multiplies_three_factors) {
  const Case c = draw_case(_i, 30);
  const int64_t l = draw_size(30);
  const KmTrans trans_c = draw_bool();
  Operand a = draw_operand(&c, c.m, c.k, c.trans_a, c.alpha),
          b = draw_operand(&c, c.k, l, c.trans_b, 1);
  Operand x = draw_operand(&c, l, c.n, trans_c, 1),
          dst = draw_operand(&c, c.m, c.n, KM_NO_TRANS, c.beta);
  Expected e = expect_scaled(&dst.host, c.beta);
  Expected pair = expect_scaled(&(KmMatrix){.rows = c.m, .cols = l}, 0);
  Expected bound = expect_scaled(&dst.host, c.beta);
  if (c.alpha != 0) expect_product(&pair, c.alpha, &a.host, c.trans_a, &b.host, c.trans_b);
  expect_product(&e, 1, &pair.value, KM_NO_TRANS, &x.host, trans_c);
  expect_product(&bound, 1, &pair.size, KM_NO_TRANS, &x.host, trans_c);
  ck_ok(km_matrix_swap(&e.size, &bound.size));
  ck_ok(km_matrix_add_mat_mat_mat(&dst.host, c.alpha, &a.host, c.trans_a, &b.host, c.trans_b,
                                  &x.host, trans_c, c.beta));
  ck_ok(km_cu_matrix_add_mat_mat_mat(&dst.cu, c.alpha, &a.cu, c.trans_a, &b.cu, c.trans_b, &x.cu,
                                     trans_c, c.beta));
  check_result(&dst, &e, c.name);
  km_matrix_free(&pair.value), km_matrix_free(&pair.size);
  km_matrix_free(&bound.value), km_matrix_free(&bound.size);
  free_operand(&a), free_operand(&b), free_operand(&x), free_operand(&dst);
}
END_TEST

/* Element (row, start) of the product of factors i to count - 1. */
static double sum_paths(const Operand *factors, const KmTrans *trans, int count, int i, int64_t row,
                        int64_t start) {
  if (i == count - 1) return get_op_element(&factors[i].host, trans[i], row, start);
  double sum = 0;
  for (int64_t col = 0; col < (trans[i] ? factors[i].host.rows : factors[i].host.cols); col++) {
    sum += get_op_element(&factors[i].host, trans[i], row, col) *
           sum_paths(factors, trans, count, i + 1, col, start);
  }
  return sum;
}

START_TEST(computes_product_traces) {
  const Case c = draw_case(_i, 12);
  const int count = 3 + draw_bool();
  const int64_t sizes[] = {c.m, c.n, c.k, draw_size(12)};
  const KmTrans trans[] = {c.trans_a, c.trans_b, draw_bool(), draw_bool()};
  Operand factors[4] = {0};
  double term_count = 1, expected = 0;
  for (int i = 0; i < count; i++) {
    factors[i] = draw_operand(&c, sizes[i], sizes[(i + 1) % count], trans[i], 1);
    term_count *= (double)sizes[i];
  }
  for (int64_t r = 0; r < c.m; r++) expected += sum_paths(factors, trans, count, 0, r, r);
  const double host =
      count == 3
          ? km_matrix_trace_mat_mat_mat(&factors[0].host, trans[0], &factors[1].host, trans[1],
                                        &factors[2].host, trans[2])
          : km_matrix_trace_mat_mat_mat_mat(&factors[0].host, trans[0], &factors[1].host, trans[1],
                                            &factors[2].host, trans[2], &factors[3].host, trans[3]);
  const double cu =
      count == 3
          ? km_cu_matrix_trace_mat_mat_mat(&factors[0].cu, trans[0], &factors[1].cu, trans[1],
                                           &factors[2].cu, trans[2])
          : km_cu_matrix_trace_mat_mat_mat_mat(&factors[0].cu, trans[0], &factors[1].cu, trans[1],
                                               &factors[2].cu, trans[2], &factors[3].cu, trans[3]);
  const double tolerance = sqrt(term_count) * (c.dtype == KM_F32 ? 2e-6 : 1e-14);
  ck_assert_msg(fabs(host - expected) <= tolerance, "%s: %g; expected %g", c.name, host, expected);
  ck_assert_msg(fabs(cu - expected) <= tolerance, "%s: %g on Cu; expected %g", c.name, cu,
                expected);
  for (int i = 0; i < count; i++) free_operand(&factors[i]);
}
END_TEST

/* 1 to 1000 as a 10x100 and a 100x10 matrix, each row-major or column-major. */
START_TEST(matches_known_answers) {
  static const struct {
    KmTrans trans_a, trans_b;
    double c00, c10, c01, c11;
  } answers[] = {{KM_NO_TRANS, KM_NO_TRANS, 3338050, 8298050, 3343100, 8313100},
                 {KM_NO_TRANS, KM_TRANS, 338350, 843350, 843350, 2348350},
                 {KM_TRANS, KM_TRANS, 3338050, 3343100, 8298050, 8313100},
                 {KM_TRANS, KM_NO_TRANS, 32934100, 32983700, 32983700, 33033400}};
  const KmDtype dtype = _i / 4 ? KM_F64 : KM_F32;
  const KmTrans trans_a = answers[_i % 4].trans_a, trans_b = answers[_i % 4].trans_b;
  Operand a = create_operand(dtype, 10, 100, trans_a, false),
          b = create_operand(dtype, 100, 10, trans_b, false);
  Operand c = create_operand(dtype, 10, 10, KM_NO_TRANS, false);
  for (int i = 0; i < 1000; i++) {
    set_op_element(&a.host, KM_NO_TRANS, i / a.host.cols, i % a.host.cols, i + 1);
    set_op_element(&b.host, KM_NO_TRANS, i / b.host.cols, i % b.host.cols, i + 1);
  }
  upload_operand(&a), upload_operand(&b);
  ck_ok(km_matrix_add_mat_mat(&c.host, 1, &a.host, trans_a, &b.host, trans_b, 0));
  ck_ok(km_cu_matrix_add_mat_mat(&c.cu, 1, &a.cu, trans_a, &b.cu, trans_b, 0));
  const bool is_exact = _i % 4 < 3;
  const double expected[] = {answers[_i % 4].c00, answers[_i % 4].c10, answers[_i % 4].c01,
                             answers[_i % 4].c11, 33835000};
  for (int i = 0; i < 5 - is_exact; i++) {
    const int r = i < 4 ? i % 2 : 9, col = i < 4 ? i / 2 : 9;
    const double tolerance = is_exact ? 0 : expected[i] * 1e-6;
    ck_assert_double_le(fabs(km_matrix_get(&c.host, r, col) - expected[i]), tolerance);
    ck_assert_double_le(fabs(km_cu_matrix_get(&c.cu, r, col) - expected[i]), tolerance);
  }
  free_operand(&a), free_operand(&b), free_operand(&c);
}
END_TEST

void add_product_tests(TCase *tests) {
  tcase_add_loop_test(tests, matches_known_answers, 0, 8);
  tcase_add_loop_test(tests, multiplies_matrices, 0, 96);
  tcase_add_loop_test(tests, multiplies_elongated_shapes, 0, 26);
  tcase_add_loop_test(tests, thin_products_repeat_at_any_thread_count, 0, 2);
  tcase_add_loop_test(tests, updates_lower_triangle, 0, 48);
  tcase_add_loop_test(tests, multiplies_batch, 0, 48);
  tcase_add_loop_test(tests, multiplies_with_long_k, 0, 8);
  tcase_add_loop_test(tests, multiplies_three_factors, 0, 32);
  tcase_add_loop_test(tests, computes_product_traces, 0, 48);
  if (!on_gpu()) return;
  tcase_add_loop_test(tests, updates_large_triangle, 0, 4);
  tcase_add_loop_test(tests, updates_small_triangle, 0, 8);
  tcase_add_loop_test(tests, multiplies_large_batch, 0, 4);
}
