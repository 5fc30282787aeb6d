#ifndef KM_TESTS_GEMM_SUITE_H
#define KM_TESTS_GEMM_SUITE_H

#include "tests/support/operands.h"

void add_product_tests(TCase *tests);
void add_limit_tests(TCase *tests);
void add_accuracy_tests(TCase *tests);
void add_exact_tests(TCase *tests);
void add_affine_tests(TCase *tests);
void add_example_tests(TCase *tests);

#endif
