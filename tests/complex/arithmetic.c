/* Complex copies, arithmetic and sums, over shapes, strides and precisions. */
#include "tests/complex/tests.h"

static const int64_t shapes[][2] = {{0, 3},   {3, 0},   {1, 1},    {5, 1},   {1, 37},
                                    {35, 35}, {300, 3}, {2, 2051}, {67, 130}};
constexpr int CASE_COUNT = 4 * COUNT_OF(shapes);

#define ALPHA Z(0.5, -1.25)
#define BETA Z(-2, 0.75)

/* The operands of one case. `other` has the other precision. */
typedef struct Operands {
  Sample dst, a, transposed, other, real, per_row, per_col;
  double tolerance; /* for results and terms of modulus up to about 20 */
} Operands;

static Operands make_operands(int case_index) {
  const int64_t rows = shapes[case_index / 4][0], cols = shapes[case_index / 4][1];
  const KmDtype dtype = case_index & 1 ? KM_C128 : KM_C64;
  const bool padded = case_index & 2;
  return (Operands){make_sample(dtype, rows, cols, padded, 1),
                    make_sample(dtype, rows, cols, false, 2),
                    make_sample(dtype, cols, rows, padded, 3),
                    make_sample(case_index & 1 ? KM_C64 : KM_C128, rows, cols, padded, 4),
                    make_sample(get_real_dtype(dtype), rows, cols, padded, 5),
                    make_sample(dtype, 1, rows, padded, 6),
                    make_sample(dtype, 1, cols, padded, 7),
                    32 * get_epsilon(dtype)};
}

static void free_operands(Operands *o) {
  Sample *all[] = {&o->dst,  &o->a,       &o->transposed, &o->other,
                   &o->real, &o->per_row, &o->per_col,    nullptr};
  for (int i = 0; all[i]; i++) free_sample(all[i]);
}

#define X(name) get_initial_element(&o.name, KM_NO_TRANS, r, c)
#define T(name, trans) get_initial_element(&o.name, trans, r, c)
#define V(name, i) get_initial_element(&o.name, KM_NO_TRANS, 0, i)

/* Checks that `call` sets the operand `name` to `expected`, then restores the operand. */
#define CHECK_ON(name, call, expected, tolerance)                                \
  do {                                                                           \
    ck_ok(call);                                                                 \
    EXPECT_EACH(&o.name, expected, tolerance);                                   \
    ck_ok(km_cu_matrix_copy_from_host(&o.name.m, &o.name.initial, KM_NO_TRANS)); \
  } while (0)
#define CHECK(call, expected) CHECK_ON(dst, call, expected, o.tolerance)
#define CHECK_EXACT(call, expected) CHECK_ON(dst, call, expected, 0)
#define CHECK_RATIO(call, expected) CHECK_ON(dst, call, expected, o.tolerance / 8 * cabsl(expected))

START_TEST(copy_and_fill_complex_matrices) {
  Operands o = make_operands(_i);
  KmCuMatrix *dst = &o.dst.m;
  CHECK_EXACT(km_cu_matrix_set_zero(dst), 0);
  CHECK_EXACT(km_cu_matrix_set(dst, 3), 3);
  CHECK_EXACT(km_cu_matrix_set_complex(dst, ALPHA), ALPHA);
  CHECK_EXACT(km_cu_matrix_set_unit(dst), r == c);
  CHECK_EXACT(km_cu_matrix_copy_from_mat(dst, &o.a.m, KM_NO_TRANS), X(a));
  CHECK_EXACT(km_cu_matrix_copy_from_mat(dst, &o.real.m, KM_NO_TRANS), X(real));
  CHECK(km_cu_matrix_copy_from_mat(dst, &o.other.m, KM_NO_TRANS), X(other));
  CHECK_EXACT(km_cu_matrix_conj(dst, dst), conjl(X(dst)));
  CHECK(km_cu_matrix_conj(dst, &o.other.m), conjl(X(other)));
  CHECK_EXACT(km_cu_matrix_from_parts(dst, &o.real.m, &o.real.m), X(real) * (1 + I));
  CHECK_EXACT(km_cu_matrix_copy_rows_from_vec(dst, &o.per_col.v), V(per_col, c));
  CHECK_EXACT(km_cu_matrix_copy_cols_from_vec(dst, &o.per_row.v), V(per_row, r));
  for (KmTrans trans = KM_TRANS; trans <= KM_CONJ_TRANS; trans++) {
    CHECK_EXACT(km_cu_matrix_copy_from_mat(dst, &o.transposed.m, trans), T(transposed, trans));
    CHECK_EXACT(km_cu_matrix_copy_from_host(dst, &o.transposed.initial, trans),
                T(transposed, trans));
    CHECK_ON(transposed, km_cu_matrix_copy_from_mat(&o.transposed.m, &o.real.m, trans),
             T(real, trans), 0);
    if (dst->rows == dst->cols)
      CHECK_EXACT(km_cu_matrix_copy_from_mat(dst, dst, trans), T(dst, trans));
    KmMatrix host = {.dtype = KM_C128};
    ck_ok(km_cu_matrix_assign_to_host(&o.transposed.m, &host, trans));
    CHECK_EXACT(km_cu_matrix_copy_from_host(dst, &host, KM_NO_TRANS), T(transposed, trans));
    km_matrix_free(&host);
  }
  ck_ok(km_cu_matrix_real_part(&o.real.m, dst));
  EXPECT_EACH(&o.real, creall(X(dst)), 0);
  ck_ok(km_cu_matrix_imag_part(&o.real.m, &o.other.m));
  EXPECT_EACH(&o.real, cimagl(X(other)), o.tolerance);
  ck_ok(km_cu_matrix_abs(&o.real.m, dst));
  EXPECT_EACH(&o.real, cabsl(X(dst)), o.tolerance);
  ck_ok(km_cu_matrix_arg(&o.real.m, dst));
  EXPECT_EACH(&o.real, cargl(X(dst)), o.tolerance);
  free_operands(&o);
}
END_TEST

START_TEST(compute_matrix_arithmetic) {
  Operands o = make_operands(_i);
  KmCuMatrix *dst = &o.dst.m;
  CHECK(km_cu_matrix_scale(dst, 3), 3 * X(dst));
  CHECK(km_cu_matrix_scale_complex(dst, ALPHA), ALPHA * X(dst));
  CHECK(km_cu_matrix_add(dst, 3), X(dst) + 3);
  CHECK(km_cu_matrix_add_complex(dst, ALPHA), X(dst) + ALPHA);
  CHECK(km_cu_matrix_add_to_diag(dst, 1), X(dst) + (r == c));
  CHECK(km_cu_matrix_add_mat(dst, 2, &o.other.m, KM_NO_TRANS), X(dst) + 2 * X(other));
  CHECK(km_cu_matrix_add_mat(dst, 2, &o.transposed.m, KM_TRANS),
        X(dst) + 2 * T(transposed, KM_TRANS));
  CHECK(km_cu_matrix_add_mat_complex(dst, ALPHA, &o.real.m, KM_NO_TRANS), X(dst) + ALPHA * X(real));
  CHECK(km_cu_matrix_add_mat_complex(dst, ALPHA, &o.transposed.m, KM_CONJ_TRANS),
        X(dst) + ALPHA * T(transposed, KM_CONJ_TRANS));
  if (dst->rows == dst->cols) {
    CHECK(km_cu_matrix_add_mat(dst, 1, dst, KM_CONJ_TRANS), X(dst) + T(dst, KM_CONJ_TRANS));
  }
  CHECK(km_cu_matrix_mul_elements(dst, &o.other.m), X(dst) * X(other));
  CHECK(km_cu_matrix_mul_elements(dst, &o.real.m), X(dst) * X(real));
  CHECK(km_cu_matrix_square(dst, &o.a.m), X(a) * X(a));
  CHECK(km_cu_matrix_add_mat_mat_elements(dst, 0.5, &o.a.m, dst, 2),
        0.5 * X(a) * X(dst) + 2 * X(dst));
  CHECK_RATIO(km_cu_matrix_div_elements(dst, &o.a.m), X(dst) / X(a));
  CHECK_RATIO(km_cu_matrix_invert_elements(dst), 1 / X(dst));
  CHECK_RATIO(km_cu_matrix_sqrt(dst, &o.real.m), csqrtl(X(real)));
  CHECK(km_cu_matrix_add_vec_to_rows(dst, 2, &o.per_col.v, 0.5), 2 * V(per_col, c) + 0.5 * X(dst));
  CHECK(km_cu_matrix_add_vec_to_cols(dst, 2, &o.per_row.v, 0.5), 2 * V(per_row, r) + 0.5 * X(dst));
  CHECK(km_cu_matrix_mul_cols_vec(dst, &o.per_col.v), X(dst) * V(per_col, c));
  CHECK(km_cu_matrix_mul_rows_vec(dst, &o.per_row.v), X(dst) * V(per_row, r));
  CHECK_RATIO(km_cu_matrix_div_rows_vec(dst, &o.per_row.v), X(dst) / V(per_row, r));
  CHECK(km_cu_matrix_add_vec_vec(dst, 1, &o.per_row.v, &o.per_col.v),
        X(dst) + V(per_row, r) * V(per_col, c));
  free_operands(&o);
}
END_TEST

START_TEST(compute_vector_arithmetic) {
  Operands o = make_operands(4 * 4 + _i);
  KmCuVector *dst = &o.dst.v, *a = &o.a.v, *real = &o.real.v;
  CHECK_EXACT(km_cu_vector_set_complex(dst, ALPHA), ALPHA);
  CHECK_EXACT(km_cu_vector_conj(dst, a), conjl(X(a)));
  CHECK_EXACT(km_cu_vector_from_parts(dst, real, real), X(real) * (1 + I));
  CHECK(km_cu_vector_add_complex(dst, ALPHA), X(dst) + ALPHA);
  CHECK(km_cu_vector_scale_complex(dst, ALPHA), X(dst) * ALPHA);
  CHECK(km_cu_vector_add_vec(dst, 2, real, 3), 2 * X(real) + 3 * X(dst));
  CHECK(km_cu_vector_add_vec_complex(dst, ALPHA, a, BETA), ALPHA * X(a) + BETA * X(dst));
  CHECK(km_cu_vector_add_vec2(dst, 1, a), X(dst) + X(a) * X(a));
  CHECK_RATIO(km_cu_vector_add_vec_div_vec(dst, 2, dst, a, 0), 2 * X(dst) / X(a));
  ck_ok(km_cu_vector_set_complex(dst, Z(NAN, NAN)));
  CHECK(km_cu_vector_add_vec_vec(dst, 1, a, a, 0), X(a) * X(a));
  ck_ok(km_cu_vector_real_part(real, a));
  EXPECT_EACH(&o.real, creall(X(a)), 0);
  ck_ok(km_cu_vector_imag_part(real, a));
  EXPECT_EACH(&o.real, cimagl(X(a)), 0);
  Exact sum = 0, unconjugated = 0, conjugated = 0, moduli = 0;
  for (int64_t r = 0, c = 0; c < a->dim; c++) {
    sum += X(a);
    unconjugated += X(a) * X(dst);
    conjugated += conjl(X(a)) * X(dst);
    moduli += cabsl(X(a));
  }
  expect_near(km_cu_vector_sum_complex(a), sum, o.tolerance, "the sum");
  expect_near(km_cu_vector_vec_vec_complex(a, dst, false), unconjugated, o.tolerance, "a . b");
  expect_near(km_cu_vector_vec_vec_complex(a, dst, true), conjugated, o.tolerance, "conj(a) . b");
  expect_near(km_cu_vector_norm(a, 1), moduli, 2 * o.tolerance, "the 1-norm");
  free_operands(&o);
}
END_TEST

static Exact sum_row(const Sample *s, KmTrans trans, int64_t r) {
  Exact sum = 0;
  for (int64_t c = 0; c < (trans ? s->m.rows : s->m.cols); c++)
    sum += get_initial_element(s, trans, r, c);
  return sum;
}

START_TEST(compute_matrix_sums) {
  Operands o = make_operands(_i);
  const KmCuMatrix *m = &o.dst.m;
  Exact sum = 0, trace = 0, squares = 0, products[3] = {0};
  for (int64_t r = 0; r < m->rows; r++) {
    for (int64_t c = 0; c < m->cols; c++) {
      sum += X(dst);
      trace += r == c ? X(dst) : 0;
      squares += X(dst) * conjl(X(dst));
      products[KM_NO_TRANS] += X(dst) * T(transposed, KM_TRANS);
      products[KM_TRANS] += X(dst) * X(a);
      products[KM_CONJ_TRANS] += X(dst) * conjl(X(a));
    }
  }
  const double error_bound = o.tolerance * sqrt((double)(m->rows * m->cols) + 1) / 2;
  expect_near(km_cu_matrix_sum_complex(m), sum, error_bound, "the sum");
  expect_near(km_cu_matrix_trace_complex(m, false), trace, error_bound, "the trace");
  expect_near(km_cu_matrix_frobenius_norm(m), csqrtl(squares), error_bound, "the norm");
  for (KmTrans trans = KM_NO_TRANS; trans <= KM_CONJ_TRANS; trans++) {
    const KmCuMatrix *b = trans ? &o.a.m : &o.transposed.m;
    expect_near(km_cu_matrix_trace_mat_mat_complex(m, b, trans), products[trans], error_bound,
                "a trace");
  }
  CHECK_ON(per_row, km_cu_vector_add_col_sum_mat(&o.per_row.v, 2, m, 0.5),
           2 * sum_row(&o.dst, KM_NO_TRANS, c) + 0.5 * X(per_row), error_bound);
  CHECK_ON(per_col, km_cu_vector_add_row_sum_mat(&o.per_col.v, 2, m, 0.5),
           2 * sum_row(&o.dst, KM_TRANS, c) + 0.5 * X(per_col), error_bound);
  free_operands(&o);
}
END_TEST

/* At this size the CPU uses threads, and a sum takes three passes. */
START_TEST(long_sums_stay_accurate) {
  KmCuMatrix m = {.dtype = KM_C64};
  ck_ok(km_cu_matrix_resize(&m, 1031, 1033, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set_complex(&m, Z(0.1, 0.3)));
  ck_ok(km_cu_matrix_conj(&m, &m));
  const Exact sum = 1031 * 1033 * (Exact)Z(0.1F, -0.3F);
  expect_near(km_cu_matrix_sum_complex(&m), sum, 16 * FLT_EPSILON * cabsl(sum), "the sum");
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(real_scalars_apply_to_each_component) {
  KmC128 values[] = {Z(INFINITY, -0.0), Z(1, NAN)};
  KmVector v = km_vector_wrap(values, KM_C128, 2);
  ck_ok(km_vector_scale(&v, 2));
  ck_ok(km_vector_add(&v, 1));
  ck_ok(km_vector_conj(&v, &v));
  ck_assert(isinf(creal(values[0])) && cimag(values[0]) == 0 && !signbit(cimag(values[0])));
  ck_assert(creal(values[1]) == 3 && isnan(cimag(values[1])));
}
END_TEST

void add_arithmetic_tests(TCase *tests) {
  tcase_add_loop_test(tests, copy_and_fill_complex_matrices, 0, CASE_COUNT);
  tcase_add_loop_test(tests, compute_matrix_arithmetic, 0, CASE_COUNT);
  tcase_add_loop_test(tests, compute_vector_arithmetic, 0, 4);
  tcase_add_loop_test(tests, compute_matrix_sums, 0, CASE_COUNT);
  tcase_add_test(tests, long_sums_stay_accurate);
  tcase_add_test(tests, real_scalars_apply_to_each_component);
}
