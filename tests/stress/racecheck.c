/* The smoke test alone, for `compute-sanitizer --tool racecheck test-racecheck gpu`. */
#include "tests/stress/smoke_test.h"

START_TEST(smoke_case_matches_host) { ck_ok(run_smoke_case(_i / 2, _i % 2)); }
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, smoke_case_matches_host, 0, 2 * count_smoke_cases());
}
