/* The parts of this suite. */
#ifndef KM_TESTS_OPS_TESTS_H
#define KM_TESTS_OPS_TESTS_H

#include "tests/support/harness.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

void add_reference_tests(TCase *tests);
void add_validation_tests(TCase *tests);
void add_determinism_tests(TCase *tests);
void add_accuracy_tests(TCase *tests);
void add_derivative_tests(TCase *tests);
void add_special_case_tests(TCase *tests);
void add_storage_tests(TCase *tests);
void add_coverage_tests(TCase *tests);

#endif
