#include "tests/layers/support.h"

void add_tests(TCase *tests) {
  add_row_norm_tests(tests);
  add_statistics_tests(tests);
  add_conv_tests(tests);
  add_streaming_tests(tests);
  add_validation_tests(tests);
}
