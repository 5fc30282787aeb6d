#include "tests/ops/driver/test_driver.h"
#include "tests/ops/tests.h"

void add_tests(TCase *tests) {
  skip_if_isa_is_missing();
  add_reference_tests(tests);
  add_validation_tests(tests);
  add_determinism_tests(tests);
  add_accuracy_tests(tests);
  add_derivative_tests(tests);
  add_special_case_tests(tests);
  add_storage_tests(tests);
  add_coverage_tests(tests);
}
