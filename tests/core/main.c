#include "tests/core/tests.h"

void add_tests(TCase *tests) {
  add_error_tests(tests);
  add_scalar_tests(tests);
  add_storage_tests(tests);
  add_value_tests(tests);
}
