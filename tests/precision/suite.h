#ifndef KM_TESTS_PRECISION_SUITE_H
#define KM_TESTS_PRECISION_SUITE_H

#include "tests/support/harness.h"

void add_product_tests(TCase *tests);
void add_layer_tests(TCase *tests);
void add_backward_tests(TCase *tests);
void add_quantized_tests(TCase *tests);

#endif
