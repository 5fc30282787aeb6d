#include "tests/support/harness.h"
#include "tests/training/tests.h"

void add_tests(TCase *tests) {
  add_ctc_tests(tests);
  add_optimizer_tests(tests);
}
