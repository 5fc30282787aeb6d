#include "tests/gemm/suite.h"

void add_tests(TCase *tests) {
  add_product_tests(tests);
  add_limit_tests(tests);
  add_accuracy_tests(tests);
  add_exact_tests(tests);
  add_affine_tests(tests);
  add_example_tests(tests);
}
