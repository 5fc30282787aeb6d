#include "tests/half/tests.h"
#include "tests/ops/driver/test_driver.h"

void add_tests(TCase *tests) {
  skip_if_isa_is_missing();
  add_conversion_tests(tests);
  add_special_case_tests(tests);
  add_user_kernel_tests(tests);
  add_catalog_tests(tests);
}
