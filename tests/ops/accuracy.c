/* The maths functions: absolute errors on even grids, and errors in ulps over the whole range. */
#include <float.h>

#include "tests/ops/driver/test_driver.h"
#include "tests/ops/reference/reference.h"
#include "tests/ops/tests.h"

typedef struct Grid {
  const char *name;
  double (*function)(double);
  double low, high, limit;
} Grid;

static const Grid grids[] = {
    {"vector_ceil", ceil, -10, 10, 0},      {"vector_round_down", floor, -10, 10, 0},
    {"vector_fabs", fabs, -10, 10, 0},      {"vector_exp", exp, -3, 3, 1e-5},
    {"vector_log", log, 1e-5, 1, 5e-7},     {"vector_log10", log10, 1e-5, 1, 3e-7},
    {"vector_sqrt", sqrt, 1e-5, 1, 2e-7},   {"vector_sin", sin, -10, 10, 1e-7},
    {"vector_cos", cos, -10, 10, 1e-7},     {"vector_asin", asin, -0.9, 0.9, 5e-7},
    {"vector_acos", acos, -0.9, 0.9, 5e-7},
};

START_TEST(absolute_error_is_within_limit) {
  static const int points[] = {10, 128, 1024, 8192};
  const Grid *grid = &grids[_i];
  Case test_case = begin_operation_test(find_catalog_operation(grid->name));
  for (int i = 0; i < COUNT_OF(points); i++) {
    test_case.size = (Size){1, points[i]};
    TestRun test_run = prepare_test_run(&test_case, nullptr);
    EACH_ELEMENT(&test_run, 1)
    set_input(&test_run, 1, r, c, grid->low + (grid->high - grid->low) * c / points[i]);
    execute_with_crash_report(&test_run);
    EACH_ELEMENT(&test_run, 0) {
      const double x = get_input(&test_run, 1, r, c),
                   error = fabs(get_output(&test_run, 0, r, c) - grid->function(x));
      if (!(error <= grid->limit))
        record_test_failure(&test_run, "the error at %.9g is %g, over %g", x, error, grid->limit);
    }
    finish_test_run(&test_run);
  }
  end_operation_test();
}
END_TEST

static const char *const swept_operations[] = {
    "vector_ceil",      "vector_round_down",  "vector_fabs",
    "vector_exp",       "vector_expm1",       "vector_log",
    "vector_log1p",     "vector_log10",       "vector_sqrt",
    "vector_sin",       "vector_cos",         "vector_tan",
    "vector_asin",      "vector_acos",        "vector_atan",
    "vector_sinh",      "vector_cosh",        "vector_tanh",
    "vector_asinh",     "vector_acosh",       "vector_atanh",
    "vector_sigmoid",   "vector_soft_hinge",  "vector_pow",
    "vector_pow_abs",   "vector_exp_special", "vector_invert_elements",
    "vector_erf",       "vector_apply_gelu",  "vector_apply_silu",
    "vector_diff_gelu", "vector_diff_silu"};

constexpr int SWEEP_POINTS = 32768;
constexpr int NEIGHBOURS = 32;

/* Inputs at which results overflow, underflow, are zero or switch to another formula. */
static const double edges[] = {0,
                               0.5,
                               1,
                               M_SQRT1_2,
                               M_PI_2,
                               M_PI,
                               2 * M_PI,
                               1e5 * M_PI,
                               0x1p23,
                               0x1p52,
                               FLT_MIN,
                               FLT_MAX,
                               DBL_MIN,
                               DBL_MAX,
                               INFINITY,
                               NAN,
                               87.336544750553102,
                               88.722839052068352,
                               89,
                               89.415986232628298,
                               103.97207708399179,
                               708.39641853226408,
                               709.78271289338397,
                               710,
                               710.47586007394386,
                               745.13321910194111};

static double reinterpret_bits(KmDtype dtype, uint64_t bits) {
  const union {
    uint64_t bits;
    float f32;
    double f64;
  } number = {bits};
  return load_element(&number, dtype, 0);
}

/* Returns the edge values and their neighbours first. It then alternates between random bit
 * patterns, moderate magnitudes, and uniform values over the range of exp. */
static double get_sweep_point(TestRun *test_run, int64_t i) {
  const bool is_f32 = test_run->test_case.dtype == KM_F32;
  if (!is_f32 && test_run->test_case.dtype != KM_F64) abort_on_dtype(test_run->test_case.dtype);
  if (i < COUNT_OF(edges) * NEIGHBOURS) {
    double x = edges[i / NEIGHBOURS];
    const double towards = i % 4 < 2 ? INFINITY : -INFINITY;
    for (int step = 0; step < i % NEIGHBOURS / 4; step++) {
      x = is_f32 ? nextafterf((float)x, (float)towards) : nextafter(x, towards);
    }
    return i % 2 ? -x : x;
  }
  const uint64_t bits = km_rand(&test_run->rng);
  const double unit = (double)(int64_t)bits * 0x1p-63;
  switch (i % 4) {
    case 0: return reinterpret_bits(test_run->test_case.dtype, bits);
    case 1: return unit * (is_f32 ? 110 : 750);
    case 2: return ldexp(unit, (int)(bits % 48) - 28);
    default: return ldexp(unit, (int)(bits % 4));
  }
}

START_TEST(ulp_error_is_within_limit) {
  Case test_case = begin_operation_test(find_catalog_operation(swept_operations[_i]));
  const int settings = test_case.operation->setting_count;
  test_case.size = (Size){1, settings > 1 ? SWEEP_POINTS / 8 : SWEEP_POINTS};
  for (int round = 0; round < TESTED_DTYPE_COUNT * settings * get_round_count();
       round++, test_case.seed++) {
    test_case.dtype = TESTED_DTYPES[round % TESTED_DTYPE_COUNT];
    test_case.setting = test_case.operation->settings[round / TESTED_DTYPE_COUNT % settings];
    TestRun test_run = prepare_test_run(&test_case, nullptr);
    const int source = test_run.plan.count > 1;
    EACH_ELEMENT(&test_run, source)
    set_input(&test_run, source, r, c, get_sweep_point(&test_run, c));
    execute_with_crash_report(&test_run);
    check_results(&test_run);
    finish_test_run(&test_run);
  }
  end_operation_test();
}
END_TEST

void add_accuracy_tests(TCase *tests) {
  for (int i = 0; i < COUNT_OF(grids); i++) {
    if (is_operation_selected(grids[i].name))
      tcase_add_loop_test(tests, absolute_error_is_within_limit, i, i + 1);
  }
  for (int i = 0; i < COUNT_OF(swept_operations); i++) {
    if (is_operation_selected(swept_operations[i]))
      tcase_add_loop_test(tests, ulp_error_is_within_limit, i, i + 1);
  }
}
