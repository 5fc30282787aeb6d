#include "tests/index/tests.h"

void add_tests(TCase *tests) {
  add_array_tests(tests);
  add_range_tests(tests);
  add_scatter_tests(tests);
  add_validation_tests(tests);
}
