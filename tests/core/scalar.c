#include "tests/core/tests.h"

START_TEST(logs_add_and_subtract_without_overflow) {
  ck_assert_double_eq_tol(km_log_add(log(2), log(3)), log(5), 1e-15);
  ck_assert_double_eq_tol(km_log_add(1000, 1000), 1000 + M_LN2, 1e-12);
  ck_assert_double_eq(km_log_add(-INFINITY, 3), 3);
  ck_assert_double_eq(km_log_add(-INFINITY, -INFINITY), -INFINITY);
  ck_assert_double_nan(km_log_add(NAN, 1));
  ck_assert_double_eq_tol(km_log_sub(log(5), log(3)), log(2), 1e-15);
  ck_assert_double_eq_tol(km_log_sub(0, -1e-20), log(1e-20), 1e-12);
  ck_assert_double_eq(km_log_sub(7, 7), -INFINITY);
  ck_ok(km_error());
  ck_assert_double_nan(km_log_sub(1, 2));
  ck_fails(km_error(), KM_ERR_ARGUMENT, "km_log_sub");
}
END_TEST

START_TEST(scalars_compare_by_relative_difference) {
  ck_assert(km_approx_equal(100, 100.1, 0.001));
  ck_assert(!km_approx_equal(100, 101, 0.001));
  ck_assert(km_approx_equal(INFINITY, INFINITY, 0));
  ck_assert(!km_approx_equal(INFINITY, 1, 1));
  ck_assert(!km_approx_equal(NAN, NAN, 1));
}
END_TEST

START_TEST(integers_round_divide_and_factorize) {
  ck_assert_int_eq(km_round_up_to_nearest_power_of_two(1), 1);
  ck_assert_int_eq(km_round_up_to_nearest_power_of_two(400), 512);
  ck_assert_int_eq(km_round_up_to_nearest_power_of_two(512), 512);
  ck_assert_int_eq(km_divide_rounding_down(-7, 2), -4);
  ck_assert_int_eq(km_divide_rounding_down(-8, -2), 4);
  ck_assert_int_eq(km_gcd(-12, 18), 6);
  ck_assert_int_eq(km_lcm(4, 6), 12);
  int32_t factors[31];
  ck_assert_int_eq(km_factorize(84, factors), 4);
  ck_assert_mem_eq(factors, ((int32_t[]){2, 2, 3, 7}), 4 * sizeof(int32_t));
  ck_assert_int_eq(km_factorize(INT32_MAX, factors), 1);
  ck_ok(km_error());
  ck_assert_int_eq(km_divide_rounding_down(INT64_MIN, -1), 0);
  ck_fails(km_error(), KM_ERR_ARGUMENT, "cannot divide");
  ck_assert_int_eq(km_lcm(INT64_MAX, 2), 0);
  ck_fails(km_error(), KM_ERR_ARGUMENT, "below 2^63");
}
END_TEST

void add_scalar_tests(TCase *tests) {
  tcase_add_test(tests, logs_add_and_subtract_without_overflow);
  tcase_add_test(tests, scalars_compare_by_relative_difference);
  tcase_add_test(tests, integers_round_divide_and_factorize);
}
