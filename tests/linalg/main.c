#include "tests/linalg/support.h"

void add_tests(TCase *tests) {
  tcase_add_checked_fixture(tests, nullptr, free_operands);
  add_packed_tests(tests);
  add_invalid_input_tests(tests);
  add_inverse_tests(tests);
  add_conditioning_tests(tests);
  add_spectrum_tests(tests);
  add_optimize_tests(tests);
  add_file_tests(tests);
}
