/* Starts MPI jobs, and runs the library's tests, which are in ranks/. */
#include "tests/mpi/tests.h"

START_TEST(rank_tests_pass) {
  char expected_output[32];
  snprintf(expected_output, sizeof expected_output, "passed on %d", _i);
  ck_job(_i, "\"$BUILD\"/tests/mpi/ranks");
  ck_contains(read_test_file("out").data, expected_output);
}
END_TEST

START_TEST(sums_more_than_2_to_the_31_elements) {
  ck_job(2, "\"$BUILD\"/tests/mpi/ranks long");
  ck_contains(read_test_file("out").data, "passed on 2");
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, enter_test_directory, leave_test_directory);
  tcase_add_loop_test(tests, rank_tests_pass, on_gpu() ? 3 : 1, 4);
  if (!on_gpu()) tcase_add_test(tests, sums_more_than_2_to_the_31_elements);
  add_training_tests(tests);
}
