/* The maths functions of a body against long double ones. */
#include <float.h>

#include "tests/kernel/tests.h"

/* clang-format off */
#define UNARY(X)                                                                               \
  X(exp) X(expm1) X(log) X(log1p) X(sqrt) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) \
  X(cosh) X(tanh) X(erf) X(fabs) X(floor) X(ceil)
#define BINARY(X) X(pow) X(atan2) X(fmin) X(fmax) X(copysign)

#define NUMBER(name) OF_##name,
KM_SHARED(enum { UNARY(NUMBER) BINARY(NUMBER) FUNCTIONS };);

#define ONE(name) case OF_##name: y = km_##name(a); break;
#define TWO(name) case OF_##name: y = km_##name(a, b); break;
KM_KERNEL(apply_selected, (KM_OUT(real, y), KM_PER_COL(real, a), KM_PER_ROW(real, b), KM_VALUE(int, selector)),
          { switch (selector) { UNARY(ONE) BINARY(TWO) default: y = a; } });

#define EXACT_ONE(name) case OF_##name: return name##l(a);
#define EXACT_TWO(name) case OF_##name: return name##l(a, b);
static long double compute_reference(int selector, long double a, long double b) {
  switch (selector) { UNARY(EXACT_ONE) BINARY(EXACT_TWO) default: return NAN; }
}
/* clang-format on */

static bool is_near(double actual, long double exact, KmDtype dtype, double ulps) {
  const double expected = dtype == KM_F32 ? (float)exact : (double)exact;
  if (!isfinite(expected) || exact == 0)
    return isnan(expected) ? isnan(actual) : actual == expected;
  const double ulp = dtype == KM_F32 ? fmax(ldexp(FLT_EPSILON, ilogb(expected)), FLT_TRUE_MIN)
                                     : fmax(ldexp(DBL_EPSILON, ilogb(expected)), DBL_TRUE_MIN);
  return fabsl(actual - exact) <= ulps * ulp;
}

START_TEST(functions_are_accurate) {
  constexpr int COUNT = 160;
  const KmDtype dtype = _i ? KM_F64 : KM_F32;
  double values[COUNT] = {0,        -0.0,     1,        -1,        2,    -2,       3,
                          -3,       0.5,      -0.5,     88,        -100, 0x1p-140, 0x1p100,
                          -0x1p100, 16777215, INFINITY, -INFINITY, NAN};
  KmRng rng = km_rng(5);
  for (int i = 19; i < COUNT; i++) values[i] = (float)ldexp(km_rand_gauss(&rng), i % 12 - 7);
  KmCuVector x = create_vector(dtype, COUNT);
  KmCuMatrix y = create_matrix(dtype, COUNT, COUNT);
  ck_ok(km_cu_vector_copy_from_host(&x, KM_REF(km_vector_wrap(values, KM_F64, COUNT))));
  for (int selector = 0; selector < FUNCTIONS; selector++) {
    ck_ok(KM_CALL(apply_selected, &y, &x, &x, selector));
    KmMatrix actual = download_as_f64(&y);
    for (int i = 0; i < (selector < OF_pow ? COUNT : COUNT * COUNT); i++) {
      const double a = values[i % COUNT], b = values[i / COUNT], value = ((double *)actual.data)[i];
      /* CUDA promises 4 ulps for tanf and powf. */
      if (!is_near(value, compute_reference(selector, a, b), dtype, 4))
        ck_abort_msg("function %d of %a and %a is %a", selector, a, b, value);
    }
    km_matrix_free(&actual);
  }
  km_cu_vector_free(&x);
  km_cu_matrix_free(&y);
}
END_TEST

/* A switch keeps apply_selected scalar. These loops call the functions' vector forms, the last of
 * them under a condition. */
KM_KERNEL(apply_vector_forms,
          (KM_IN(real, x), KM_OUT(real, sine), KM_OUT(real, error_function), KM_OUT(real, power),
           KM_OUT(real, logarithm)),
          {
            sine = km_sin(x);
            error_function = km_erf(x);
            power = km_exp(x);
            if (x > 0) logarithm = km_log(x);
          });

START_TEST(vector_forms_are_accurate) {
  constexpr int COUNT = 203;
  static const int selectors[] = {OF_sin, OF_erf, OF_exp, OF_log};
  const KmDtype dtype = _i ? KM_F64 : KM_F32;
  KmCuMatrix m = create_matrix(dtype, 5, COUNT);
  KmCuVector rows[5];
  for (int r = 0; r < 5; r++) rows[r] = km_cu_matrix_row(&m, r);
  ck_ok(km_cu_vector_set_sequence(&rows[0], -9.7, 0.1));
  ck_ok(KM_CALL(apply_vector_forms, &rows[0], &rows[1], &rows[2], &rows[3], &rows[4]));
  KmMatrix actual = download_as_f64(&m);
  for (int i = 0; i < 4 * COUNT; i++) {
    const int selector = selectors[i / COUNT];
    const double x = km_matrix_get(&actual, 0, i % COUNT),
                 y = km_matrix_get(&actual, 1 + i / COUNT, i % COUNT);
    if (!is_near(y, selector == OF_log && x <= 0 ? 0 : compute_reference(selector, x, 0), dtype, 4))
      ck_abort_msg("function %d of %a is %a", selector, x, y);
  }
  km_matrix_free(&actual);
  km_cu_matrix_free(&m);
}
END_TEST

KM_KERNEL(sum_unrolled, (KM_OUT(float, y), KM_IN(float, x)),
          { _Pragma("GCC unroll 64") for (int k = 0; k < 20; k++) y += x * (float)k; });

START_TEST(a_body_may_request_unrolling) {
  KmCuVector x = create_vector(KM_F32, 40);
  ck_compiles(sum_unrolled);
  ck_ok(km_cu_vector_set(&x, 2));
  ck_ok(KM_CALL(sum_unrolled, &x, &x));
  ck_assert_double_eq(km_cu_vector_sum(&x), 40 * 380);
  km_cu_vector_free(&x);
}
END_TEST

START_TEST(maths_compiles) { ck_compiles(apply_selected); }
END_TEST

void add_maths_tests(TCase *tests) {
  tcase_add_loop_test(tests, functions_are_accurate, 0, 2);
  tcase_add_loop_test(tests, vector_forms_are_accurate, 0, 2);
  tcase_add_test(tests, a_body_may_request_unrolling);
  tcase_add_test(tests, maths_compiles);
}
