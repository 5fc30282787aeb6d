/* Products and affine layers with 16-bit operands and int8 weights. */
#include "tests/precision/suite.h"

void add_tests(TCase *tests) {
  add_product_tests(tests);
  add_layer_tests(tests);
  add_backward_tests(tests);
  add_quantized_tests(tests);
}
