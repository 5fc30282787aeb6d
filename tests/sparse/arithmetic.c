/* Sums, traces and products against reference loops over the dense matrix. */
#include <math.h>
#include <stdio.h>

#include "tests/sparse/support.h"

static const struct {
  int64_t m, n, k;
  double density;
} shapes[] = {{0, 3, 2, 1},         {3, 0, 2, 1},       {3, 2, 0, 1},        {5, 7, 9, 0},
              {1, 1, 1, 1},         {17, 33, 19, 0.3},  {64, 128, 48, 0.1},  {3, 2, 3000, 0.7},
              {700, 1, 90, 0.05},   {1, 700, 90, 0.05}, {50, 203, 70, 0.02}, {37, 300, 90, 0.002},
              {260, 316, 200, 0.2}, {9, 5, 900, 0.01},  {300, 13, 40, 0.1},  {300, 7, 40, 0.1}};

static void check_product(int shape_index, KmDtype dtype, KmTrans trans, bool dense_first,
                          bool odd) {
  const int64_t m = shapes[shape_index].m, n = shapes[shape_index].n, k = shapes[shape_index].k;
  const double alpha = -0.75, beta = draw_below(2) ? 0 : 1.5;
  Sample s = create_sample(dtype, dense_first ? k : m, dense_first ? n : k, trans,
                           shapes[shape_index].density);
  Operand x = create_operand(dtype, dense_first ? m : k, dense_first ? k : n, KM_NO_TRANS, odd);
  Operand dst = create_operand(dtype, m, n, KM_NO_TRANS, odd);
  if (beta == 0) ck_ok(km_matrix_set(&dst.host, NAN));
  upload_operand(&dst);
  Expected e = expect_scaled(&dst.host, beta);
  if (dense_first) {
    expect_product(&e, alpha, &x.host, KM_NO_TRANS, &s.dense.host, trans);
    ck_ok(km_matrix_add_mat_smat(&dst.host, alpha, &x.host, &s.host, trans, beta));
    ck_ok(km_cu_matrix_add_mat_smat(&dst.cu, alpha, &x.cu, &s.cu, trans, beta));
  } else {
    expect_product(&e, alpha, &s.dense.host, trans, &x.host, KM_NO_TRANS);
    ck_ok(km_matrix_add_smat_mat(&dst.host, alpha, &s.host, trans, &x.host, beta));
    ck_ok(km_cu_matrix_add_smat_mat(&dst.cu, alpha, &s.cu, trans, &x.cu, beta));
  }
  char description[80];
  snprintf(description, sizeof description, "seed %d, %s, trans %d, dense first %d, odd %d",
           shape_index, km_dtype_name(dtype), trans, dense_first, odd);
  check_result(&dst, &e, description);
  free_sample(&s);
  free_operand(&x);
  free_operand(&dst);
}

START_TEST(products_match_the_reference) {
  seed_random(_i);
  for (int c = 0; c < 16; c++) check_product(_i, c & 1, c >> 1 & 1, c & 4, c & 8);
}
END_TEST

START_TEST(products_match_at_every_width) {
  seed_random(1);
  Sample s = create_sample(_i, 3, 5, KM_NO_TRANS, 0.6);
  for (int64_t n = 1; n < 270; n += 1 + n / 40) {
    Operand b = create_operand(_i, 5, n, KM_NO_TRANS, false),
            dst = create_operand(_i, 3, n, KM_NO_TRANS, false);
    Expected e = expect_scaled(&dst.host, 1);
    expect_product(&e, 1, &s.dense.host, KM_NO_TRANS, &b.host, KM_NO_TRANS);
    ck_ok(km_matrix_add_smat_mat(&dst.host, 1, &s.host, KM_NO_TRANS, &b.host, 1));
    ck_ok(km_cu_matrix_add_smat_mat(&dst.cu, 1, &s.cu, KM_NO_TRANS, &b.cu, 1));
    check_result(&dst, &e, "widths");
    free_operand(&b);
    free_operand(&dst);
  }
  free_sample(&s);
}
END_TEST

/* A few full rows and columns among nearly empty ones. */
START_TEST(products_match_with_uneven_row_lengths) {
  constexpr int SIDE = 700;
  seed_random(_i);
  const KmDtype dtype = _i & 1;
  const KmTrans trans = _i >> 1 & 1;
  const int64_t width = _i & 4 ? 133 : 8;
  Sample s = create_sample(dtype, SIDE, SIDE, KM_NO_TRANS, 0.003);
  for (int64_t i = 0; i < SIDE; i++) {
    for (int64_t full = 0; full < SIDE; full += 233) {
      set_op_element(&s.dense.host, KM_NO_TRANS, full, i, draw_normal());
      set_op_element(&s.dense.host, KM_TRANS, full, i, draw_normal());
    }
  }
  ck_ok(km_sparse_matrix_assign_mat(&s.host, &s.dense.host));
  ck_ok(km_cu_sparse_matrix_assign_from_host(&s.cu, &s.host, KM_NO_TRANS));
  Operand b = create_operand(dtype, SIDE, width, KM_NO_TRANS, false),
          dst = create_operand(dtype, SIDE, width, KM_NO_TRANS, false);
  Expected e = expect_scaled(&dst.host, 2);
  expect_product(&e, 0.5, &s.dense.host, trans, &b.host, KM_NO_TRANS);
  ck_ok(km_matrix_add_smat_mat(&dst.host, 0.5, &s.host, trans, &b.host, 2));
  ck_ok(km_cu_matrix_add_smat_mat(&dst.cu, 0.5, &s.cu, trans, &b.cu, 2));
  check_result(&dst, &e, "uneven row lengths");
  free_sample(&s);
  free_operand(&b);
  free_operand(&dst);
}
END_TEST

/* Adds alpha * op(s), and returns its dot product with `other`. */
static double expect_sum(Expected *e, double alpha, const Sample *s, KmTrans trans,
                         const KmMatrix *other) {
  double dot = 0;
  for (int64_t r = 0; r < other->rows; r++) {
    for (int64_t c = 0; c < other->cols; c++) {
      const double value = get_op_element(&s->dense.host, trans, r, c);
      km_matrix_row_f64(&e->value, r)[c] += alpha * value;
      km_matrix_row_f64(&e->size, r)[c] += fabs(alpha * value);
      dot += value * get_op_element(other, KM_NO_TRANS, r, c);
    }
  }
  return dot;
}

START_TEST(sums_copies_and_traces_match) {
  seed_random(_i);
  for (int c = 0; c < 8; c++) {
    const KmTrans trans = c & 1, opposite_trans = !trans;
    Sample s = create_sample(c >> 1 & 1, shapes[_i].m, shapes[_i].k, trans, shapes[_i].density);
    Operand dst = create_operand(c >> 2, shapes[_i].m, shapes[_i].k, KM_NO_TRANS, true);
    Expected e = expect_scaled(&dst.host, 1);
    const double trace = expect_sum(&e, 0.3, &s, trans, &dst.host);
    const double tolerance = (c >= 6 ? 1e-14 : 1e-6) * (double)(s.host.count + 1);
    ck_assert_double_eq_tol(km_matrix_trace_mat_smat(&dst.host, &s.host, opposite_trans), trace,
                            tolerance);
    ck_assert_double_eq_tol(km_cu_matrix_trace_mat_smat(&dst.cu, &s.cu, opposite_trans), trace,
                            tolerance);
    ck_ok(km_matrix_add_smat(&dst.host, 0.3, &s.host, trans));
    ck_ok(km_cu_matrix_add_smat(&dst.cu, 0.3, &s.cu, trans));
    check_result(&dst, &e, "add_smat");

    e = expect_scaled(&dst.host, 0);
    expect_sum(&e, 1, &s, trans, &dst.host);
    ck_ok(km_sparse_matrix_copy_to_mat(&s.host, &dst.host, trans));
    ck_ok(km_cu_sparse_matrix_copy_to_mat(&s.cu, &dst.cu, trans));
    check_result(&dst, &e, "copy_to_mat");
    free_sample(&s);
    free_operand(&dst);
  }
}
END_TEST

START_TEST(absent_entries_contribute_nothing) {
  KmCuSparseMatrix s = {0};
  KmCuMatrix a = {0}, dst = {0};
  ck_ok(km_cu_sparse_matrix_assign_elements(&s, 2, 2, (KmElement[]){{0, 1, 2}}, 1));
  ck_ok(km_cu_matrix_resize(&a, 2, 2, KM_UNDEFINED));
  ck_ok(km_cu_matrix_resize(&dst, 2, 2, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set(&a, -INFINITY));
  ck_ok(km_cu_matrix_put(&a, 1, 0, 3));
  ck_assert_double_eq(km_cu_matrix_trace_mat_smat(&a, &s, KM_NO_TRANS), 6);
  /* Transposed products must see a change to the values too. */
  ck_ok(km_cu_vector_scale(KM_REF(km_cu_sparse_matrix_values(&s)), 2));
  ck_ok(km_cu_matrix_add_mat_smat(&dst, 1, &a, &s, KM_NO_TRANS, 0));
  ck_assert_double_eq(km_cu_matrix_get(&dst, 0, 0), 0);
  ck_assert_double_eq(km_cu_matrix_get(&dst, 1, 1), 12);
  ck_ok(km_cu_matrix_add_smat_mat(&dst, 0, &s, KM_NO_TRANS, &a, 0.5));
  ck_assert_double_eq(km_cu_matrix_get(&dst, 1, 1), 6);
  km_cu_sparse_matrix_free(&s);
  km_cu_matrix_free(&a);
  km_cu_matrix_free(&dst);
}
END_TEST

START_TEST(products_repeat_at_any_thread_count) {
  seed_random(2);
  Sample s = create_sample(KM_F32, 300, 300, KM_NO_TRANS, 0.2);
  KmCuMatrix results[2] = {0};
  for (int run = 0; run < 2; run++) {
    km_set_num_threads(1 + 2 * run);
    ck_ok(km_cu_matrix_resize(&results[run], 300, 300, KM_UNDEFINED));
    ck_ok(km_cu_matrix_add_smat_mat(&results[run], 1, &s.cu, KM_TRANS, &s.dense.cu, 0));
    ck_ok(km_cu_matrix_add_mat_smat(&results[run], 1, &s.dense.cu, &s.cu, KM_NO_TRANS, 1));
  }
  km_set_num_threads(0);
  ck_assert(km_cu_matrix_equal(&results[0], &results[1]));
  for (int run = 0; run < 2; run++) km_cu_matrix_free(&results[run]);
  free_sample(&s);
}
END_TEST

START_TEST(rejects_invalid_operands) {
  seed_random(3);
  Sample s = create_sample(KM_F32, 4, 4, KM_NO_TRANS, 1);
  Operand wider = create_operand(KM_F32, 4, 5, KM_NO_TRANS, false),
          doubles = create_operand(KM_F64, 4, 4, KM_NO_TRANS, false);
  KmCuMatrix *square = &s.dense.cu;
  Expected e = expect_scaled(&wider.host, 1);
  ck_fails(km_cu_matrix_add_smat_mat(&wider.cu, 1, &s.cu, KM_NO_TRANS, square, 0), KM_ERR_SHAPE,
           "dst has shape 4x5; expected 4x4");
  ck_fails(km_cu_sparse_matrix_copy_to_mat(&s.cu, &wider.cu, KM_NO_TRANS), KM_ERR_SHAPE, "4x5");
  ck_fails(km_cu_matrix_add_mat_smat(square, 1, square, &s.cu, KM_NO_TRANS, 0), KM_ERR_OVERLAP,
           "overlaps");
  ck_fails(km_cu_matrix_add_mat_smat(&doubles.cu, 1, square, &s.cu, KM_NO_TRANS, 0), KM_ERR_DTYPE,
           "f64");
  ck_fails(km_cu_matrix_add_smat(square, 1, nullptr, KM_NO_TRANS), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_matrix_add_smat(square, 1, &s.cu, 7), KM_ERR_ARGUMENT, "KM_TRANS");
  ck_assert_double_nan(km_cu_matrix_trace_mat_smat(&wider.cu, &s.cu, KM_TRANS));
  ck_fails(km_error(), KM_ERR_SHAPE, "4x5");
  KmCuSparseMatrix stale = s.cu;
  km_cu_sparse_matrix_free(&s.cu);
  ck_fails(km_cu_matrix_add_smat(square, 1, &stale, KM_NO_TRANS), KM_ERR_ARGUMENT, "freed");
  km_cu_sparse_matrix_free(&stale);
  check_result(&wider, &e, "after rejected calls");
  free_sample(&s);
  free_operand(&wider);
  free_operand(&doubles);
}
END_TEST

void add_arithmetic_tests(TCase *tests) {
  tcase_add_loop_test(tests, products_match_the_reference, 0, COUNT_OF(shapes));
  tcase_add_loop_test(tests, products_match_at_every_width, KM_F32, KM_F64 + 1);
  tcase_add_loop_test(tests, products_match_with_uneven_row_lengths, 0, 8);
  tcase_add_loop_test(tests, sums_copies_and_traces_match, 0, COUNT_OF(shapes));
  tcase_add_test(tests, absent_entries_contribute_nothing);
  tcase_add_test(tests, products_repeat_at_any_thread_count);
  tcase_add_test(tests, rejects_invalid_operands);
}
