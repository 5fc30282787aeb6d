/* Compares each component of the complex functions with C's long double functions. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/complex/tests.h"

static Exact exact_log10(Exact z) {
  const Exact w = clogl(z);
  return __builtin_complex(creall(w) / M_LN10l, cimagl(w) / M_LN10l);
}
static Exact exact_abs(Exact z) { return cabsl(z); }
static Exact exact_arg(Exact z) { return cargl(z); }

typedef struct Function {
  const char *name;
  KmStatus (*call)(KmCuVector *dst, const KmCuVector *src);
  Exact (*exact)(Exact z);
  double ulps; /* the bound in docs/types.md */
  bool has_real_result;
} Function;

#define LIKE_C(name, ulps) {#name, km_cu_vector_##name, c##name##l, ulps}

static const Function functions[] = {{"abs", km_cu_vector_abs, exact_abs, 2, true},
                                     {"arg", km_cu_vector_arg, exact_arg, 3, true},
                                     {"log10", km_cu_vector_log10, exact_log10, 6},
                                     LIKE_C(sqrt, 3),
                                     LIKE_C(exp, 5),
                                     LIKE_C(log, 5),
                                     LIKE_C(sin, 6),
                                     LIKE_C(cos, 6),
                                     LIKE_C(sinh, 6),
                                     LIKE_C(cosh, 6),
                                     LIKE_C(tan, 10),
                                     LIKE_C(tanh, 10),
                                     LIKE_C(asin, 8),
                                     LIKE_C(acos, 8),
                                     LIKE_C(asinh, 8),
                                     LIKE_C(acosh, 8),
                                     LIKE_C(atan, 6),
                                     LIKE_C(atanh, 6)};

static double get_special_value(int i, bool is_f32) {
  const double min_value = is_f32 ? FLT_TRUE_MIN : DBL_TRUE_MIN,
               max_value = is_f32 ? FLT_MAX : DBL_MAX;
  const double eps = is_f32 ? FLT_EPSILON : DBL_EPSILON, limit = log(max_value);
  const double sizes[] = {0,
                          min_value,
                          min_value / eps,
                          sqrt(min_value),
                          eps * eps,
                          eps,
                          0.5,
                          M_SQRT1_2,
                          1 - eps / 2,
                          1,
                          1 + eps,
                          M_PI_2,
                          2,
                          M_PI,
                          20,
                          45,
                          limit - 1,
                          limit + 0.3,
                          limit + 1,
                          1.9 * limit,
                          2.03 * limit,
                          4 * limit,
                          0x1p30,
                          0x1p31,
                          sqrt(max_value),
                          max_value / 2,
                          max_value,
                          INFINITY,
                          NAN};
  return (i % 2 ? -1 : 1) * sizes[i / 2];
}
constexpr int SPECIAL_COUNT = 2 * 29;
constexpr int GRID_SIZE = SPECIAL_COUNT * SPECIAL_COUNT;
constexpr int REGION_COUNT = 6;

static double draw_signed_power(KmRng *rng, double low, double high) {
  const double size = exp2(low + (high - low) * km_rand_uniform(rng));
  return km_rand_uniform(rng) < 0.5 ? -size : size;
}

static KmC128 draw_point(int region, bool is_f32, KmRng *rng) {
  const int max_exponent = is_f32 ? FLT_MAX_EXP : DBL_MAX_EXP,
            bits = is_f32 ? FLT_MANT_DIG : DBL_MANT_DIG;
  const double any = draw_signed_power(rng, -max_exponent - bits, max_exponent - 0.01),
               near = draw_signed_power(rng, -bits, 0);
  const double moderate = draw_signed_power(rng, -3, 3), angle = 2 * M_PI * km_rand_uniform(rng);
  switch (region) {
    case 0: return Z(moderate, draw_signed_power(rng, -3, 3));
    case 1: return Z(any, draw_signed_power(rng, -max_exponent - bits, max_exponent - 0.01));
    case 2: return Z(moderate, any);
    case 3:
      return Z(copysign(1 + near, moderate),
               draw_signed_power(rng, -2 * bits, 0)); /* branch points */
    case 4: return Z(cos(angle), sin(angle)) * (1 + near * near);
    default:
      return Z(draw_signed_power(rng, 3, log2(2 * max_exponent)),
               draw_signed_power(rng, -bits, bits));
  }
}

/* A grid of special values, then random points from each region; every second one has its
 * components swapped. */
static KmVector make_points(KmDtype dtype) {
  const char *requested_count = getenv("KMAT_TEST_POINTS");
  const int64_t points_per_region = requested_count ? strtoll(requested_count, nullptr, 10) : 1500;
  KmVector points = {.dtype = dtype};
  ck_ok(km_vector_resize(&points, GRID_SIZE + REGION_COUNT * points_per_region, KM_UNDEFINED));
  KmRng rng = km_rng(7);
  const bool is_f32 = is_single(dtype);
  for (int64_t i = 0; i < points.dim; i++) {
    const KmC128 z = i < GRID_SIZE
                         ? Z(get_special_value(i / SPECIAL_COUNT, is_f32),
                             get_special_value(i % SPECIAL_COUNT, is_f32))
                         : draw_point((int)((i - GRID_SIZE) / points_per_region), is_f32, &rng);
    km_vector_put_complex(&points, i, i >= GRID_SIZE && i % 2 ? Z(cimag(z), creal(z)) : z);
  }
  return points;
}

/* The error in ulp. It is infinite if the class of the number, or a sign that matters, is wrong. */
static double measure_ulp_error(double actual, long double exact, bool is_f32, bool sign_matters) {
  if (isnan(exact) || isnan(actual)) return isnan(exact) && isnan(actual) ? 0 : INFINITY;
  if (sign_matters && !signbit(actual) != !signbit(exact)) return INFINITY;
  const int max_exponent = is_f32 ? FLT_MAX_EXP : DBL_MAX_EXP,
            bits = is_f32 ? FLT_MANT_DIG : DBL_MANT_DIG;
  if (isinf(exact)) return isinf(actual) ? 0 : INFINITY;
  if (exact == 0 && actual != 0) return INFINITY;
  const long double overflow_threshold = ldexpl(1, max_exponent),
                    size = fminl(fabsl(exact), overflow_threshold);
  const int exponent = (int)fmax(size > 0 ? ilogbl(size) : -max_exponent, 2 - max_exponent);
  return (double)ldexpl(fabsl(fminl(fabs(actual), overflow_threshold) - size), bits - 1 - exponent);
}

START_TEST(functions_match_c) {
  const Function *f = &functions[_i / 2];
  const KmDtype dtype = _i % 2 ? KM_C128 : KM_C64;
  KmVector points = make_points(dtype), results = {.dtype = KM_C128};
  KmCuVector x = {.dtype = dtype}, real = {.dtype = get_real_dtype(dtype)};
  KmCuVector *y = f->has_real_result ? &real : &x;
  ck_ok(km_cu_vector_assign_from_host(&x, &points));
  ck_ok(km_cu_vector_resize(y, x.dim, KM_UNDEFINED));
  ck_ok(f->call(y, &x));
  ck_ok(km_cu_vector_assign_to_host(y, &results));
  double max_error = 0;
  int failure_count = 0;
  for (int64_t i = 0; i < points.dim; i++) {
    const KmC128 z = km_vector_get_complex(&points, i), w = km_vector_get_complex(&results, i);
    const Exact exact = f->exact(z);
    /* C does not specify signs if a component is NaN, or if an infinite angle gives a zero. */
    const bool checks_signs =
        !isnan(creal(z)) && !isnan(cimag(z)) && !isnan(creall(exact)) && !isnan(cimagl(exact)) &&
        !(isinf(creal(z)) && isinf(cimag(z)) && isfinite(cabsl(exact)) && cabsl(exact) <= 1);
    const double error =
        fmax(measure_ulp_error(creal(w), creall(exact), is_single(dtype), checks_signs),
             measure_ulp_error(cimag(w), cimagl(exact), is_single(dtype), checks_signs));
    max_error = fmax(max_error, error);
    if (error <= f->ulps || failure_count++ >= 5) continue;
    fprintf(stderr, "%s %s(%a, %a) = (%a, %a), not (%La, %La): %g ulp\n", km_dtype_name(dtype),
            f->name, creal(z), cimag(z), creal(w), cimag(w), creall(exact), cimagl(exact), error);
  }
  if (getenv("KMAT_TEST_POINTS"))
    fprintf(stderr, "%s %s: %.2f ulp\n", f->name, km_dtype_name(dtype), max_error);
  ck_assert_int_eq(failure_count, 0);
  km_vector_free(&points);
  km_vector_free(&results);
  km_cu_vector_free(&x);
  km_cu_vector_free(&real);
}
END_TEST

static bool is_infinite(Exact z) { return isinf(creall(z)) || isinf(cimagl(z)); }

/* Within 4 epsilon of the modulus over the whole range, and infinite or zero where C's is. */
START_TEST(quotients_match_c) {
  const KmDtype dtype = _i ? KM_C128 : KM_C64;
  const long double max_value = _i ? DBL_MAX : FLT_MAX,
                    min_value = _i ? DBL_TRUE_MIN : FLT_TRUE_MIN;
  KmVector points = make_points(dtype), results = {.dtype = dtype};
  KmCuVector all = {.dtype = dtype}, x = {.dtype = dtype};
  ck_ok(km_cu_vector_assign_from_host(&all, &points));
  for (int64_t shift = 0; shift < points.dim; shift = 3 * shift + 1) {
    const int64_t count = points.dim - shift;
    ck_ok(km_cu_vector_assign(&x, KM_REF(km_cu_vector_range(&all, 0, count))));
    ck_ok(km_cu_vector_div_elements(&x, KM_REF(km_cu_vector_range(&all, shift, count))));
    ck_ok(km_cu_vector_assign_to_host(&x, &results));
    for (int64_t i = 0; i < count; i++) {
      const Exact a = km_vector_get_complex(&points, i),
                  b = km_vector_get_complex(&points, i + shift);
      const KmC128 actual = km_vector_get_complex(&results, i);
      const Exact exact = a / b;
      const long double size = cabsl(exact);
      if (isfinite(size) && size < max_value * 0.999L) {
        expect_near(actual, exact, 4 * get_epsilon(dtype) * size + 2 * min_value, "the quotient");
      } else if (isnan(size) ? !isnan(cabs(actual))
                             : size > 2 * max_value && !is_infinite(actual)) {
        ck_abort_msg("(%Lg, %Lg) / (%Lg, %Lg) gave (%g, %g)", creall(a), cimagl(a), creall(b),
                     cimagl(b), creal(actual), cimag(actual));
      }
    }
  }
  km_vector_free(&points);
  km_vector_free(&results);
  km_cu_vector_free(&all);
  km_cu_vector_free(&x);
}
END_TEST

void add_function_tests(TCase *tests) {
  tcase_add_loop_test(tests, functions_match_c, 0, 2 * COUNT_OF(functions));
  tcase_add_loop_test(tests, quotients_match_c, 0, 2);
}
