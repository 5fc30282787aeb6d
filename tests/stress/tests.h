#ifndef KM_TESTS_STRESS_TESTS_H
#define KM_TESTS_STRESS_TESTS_H

#include "tests/stress/api_dispatch.h"

void add_allocation_failure_tests(TCase *tests);

#endif
