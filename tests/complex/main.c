#include "tests/complex/tests.h"

void add_tests(TCase *tests) {
  add_integer_tests(tests);
  add_storage_tests(tests);
  add_file_tests(tests);
  add_arithmetic_tests(tests);
  add_function_tests(tests);
  add_product_tests(tests);
  add_validation_tests(tests);
}
