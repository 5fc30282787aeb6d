#ifndef KM_TESTS_MAP_TESTS_H
#define KM_TESTS_MAP_TESTS_H

#include "tests/support/guarded_matrix.h"

void add_large_shape_tests(TCase *tests);

#endif
