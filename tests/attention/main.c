#include "tests/attention/support.h"

void add_tests(TCase *tests) {
  add_attention_tests(tests);
  add_extreme_value_tests(tests);
  add_cache_tests(tests);
  add_rotary_tests(tests);
  add_validation_tests(tests);
}
