#include "tests/fusion/tests.h"

void add_tests(TCase *tests) {
  add_input_tests(tests);
  add_plan_tests(tests);
}
