/* Single draws from a stream. */
#include "tests/random/tests.h"

constexpr int DRAW_COUNT = 200000;

/* The known answers that Philox's authors publish with Random123. */
START_TEST(streams_are_philox) {
  KmRng zero = km_rng(0), ones = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
  KmRng pi = {0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88};
  ck_assert_uint_eq(km_rand(&zero), 0xe169c58d6627e8d5);
  ck_assert_uint_eq(km_rand(&ones), 0x41c83b0e408f276d);
  ck_assert_uint_eq(km_rand(&pi), 0x94fdccebd16cfe09);
  ck_assert_uint_eq(zero.position, 1);
  ck_assert_uint_ne(km_rand(KM_REF(km_rng_stream(0, 1))), km_rand(KM_REF(km_rng(0))));
}
END_TEST

/* Asserts that a binomial count is within five standard deviations of its mean. */
static void assert_frequency(int count, double p) {
  ck_assert_double_le(fabs(count - DRAW_COUNT * p), 5 * sqrt(DRAW_COUNT * p * (1 - p)) + 1);
}

START_TEST(integers_are_uniform_over_any_range) {
  KmRng rng = km_rng(1);
  int value_counts[7] = {0}, residue_counts[3] = {0}, negative = 0;
  for (int i = 0; i < DRAW_COUNT; i++) {
    value_counts[km_rand_int(-3, 3, &rng) + 3]++;
    /* Without rejection, a third of these 3 * 2^62 values would come twice as often. */
    residue_counts[((uint64_t)km_rand_int(INT64_MIN, (INT64_C(1) << 62) - 1, &rng) -
                    (uint64_t)INT64_MIN) %
                   3]++;
    negative += km_rand_int(INT64_MIN, INT64_MAX, &rng) < 0;
  }
  for (int i = 0; i < 7; i++) assert_frequency(value_counts[i], 1.0 / 7);
  for (int i = 0; i < 3; i++) assert_frequency(residue_counts[i], 1.0 / 3);
  assert_frequency(negative, 0.5);
  ck_assert_int_eq(km_rand_int(INT64_MAX, INT64_MAX, &rng), INT64_MAX);
}
END_TEST

START_TEST(reals_follow_their_distributions) {
  KmRng rng = km_rng(2);
  int low = 0, tail = 0, both = 0, success_count = 0, kept = 0;
  for (int i = 0; i < DRAW_COUNT; i++) {
    double a, b;
    km_rand_gauss2(&a, &b, &rng);
    both += a > 0 && b > 1;
    low += km_rand_uniform(&rng) < 0.3;
    tail += km_rand_gauss(&rng) < -2;
    success_count += km_with_prob(0.01, &rng);
    kept += km_rand_prune(-0.5, 2, &rng) == -2;
  }
  assert_frequency(low, 0.3);
  assert_frequency(tail, erfc(2 / M_SQRT2) / 2);
  assert_frequency(both, erfc(1 / M_SQRT2) / 4);
  assert_frequency(success_count, 0.01);
  assert_frequency(kept, 0.25);
  ck_assert(km_with_prob(1, &rng) && !km_with_prob(0, &rng));
  ck_assert_double_eq(km_rand_prune(-3, 2, &rng), -3);
}
END_TEST

static const double means[] = {0, 0.2, 9.9, 10, 45, 1e4};

START_TEST(poisson_counts_match_their_probabilities) {
  constexpr int BIN_COUNT = 11000;
  static int counts[BIN_COUNT];
  memset(counts, 0, sizeof counts);
  KmRng rng = km_rng(3);
  const double mean = means[_i];
  for (int i = 0; i < DRAW_COUNT; i++) counts[km_rand_poisson(mean, &rng) % BIN_COUNT]++;
  assert_frequency(counts[0], exp(-mean));
  for (int k = 1; k < BIN_COUNT; k++) {
    const double p = exp(k * log(mean) - mean - lgamma(k + 1));
    if (p > 1e-4) assert_frequency(counts[k], p);
  }
}
END_TEST

START_TEST(poisson_variance_is_correct_at_the_maximum_mean) {
  KmRng rng = km_rng(4);
  int above = 0;
  for (int i = 0; i < DRAW_COUNT; i++)
    above += km_rand_poisson(0x1p40, &rng) > (int64_t)(0x1p40 + 0x1p21);
  assert_frequency(above, erfc(2 / M_SQRT2) / 2);
}
END_TEST

#define ck_rejected(condition, text)               \
  do {                                             \
    ck_assert(condition);                          \
    ck_fails(km_error(), KM_ERR_ARGUMENT, (text)); \
  } while (0)

START_TEST(rejected_draws_do_not_advance_the_stream) {
  KmRng rng = km_rng(5);
  double x;
  ck_rejected(km_rand_int(2, 1, &rng) == 0, "[2, 1]");
  ck_rejected(km_rand_poisson(-1, &rng) == 0, "mean");
  ck_rejected(km_rand_poisson(NAN, &rng) == 0, "mean");
  ck_rejected(!km_with_prob(1.5, &rng), "probability");
  ck_rejected(isnan(km_rand_prune(1, -1, &rng)), "threshold");
  ck_rejected(km_rand_gauss2(&x, nullptr, &rng) != KM_OK, "null");
  ck_rejected(isnan(km_rand_uniform(nullptr)), "null");
  ck_assert_uint_eq(rng.position, 0);
}
END_TEST

void add_draw_tests(TCase *tests) {
  tcase_add_test(tests, streams_are_philox);
  tcase_add_test(tests, integers_are_uniform_over_any_range);
  tcase_add_test(tests, reals_follow_their_distributions);
  tcase_add_loop_test(tests, poisson_counts_match_their_probabilities, 0, COUNT_OF(means));
  tcase_add_test(tests, poisson_variance_is_correct_at_the_maximum_mean);
  tcase_add_test(tests, rejected_draws_do_not_advance_the_stream);
}
