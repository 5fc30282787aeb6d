#include "tests/random/tests.h"

void add_tests(TCase *tests) {
  add_draw_tests(tests);
  add_fill_tests(tests);
}
