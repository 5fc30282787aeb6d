#ifndef KM_TESTS_RANDOM_TESTS_H
#define KM_TESTS_RANDOM_TESTS_H

#include "tests/support/guarded_matrix.h"

void add_draw_tests(TCase *tests);
void add_fill_tests(TCase *tests);

#endif
