#ifndef KM_TESTS_TRAINING_TESTS_H
#define KM_TESTS_TRAINING_TESTS_H

#include <check.h>

void add_ctc_tests(TCase *tests);
void add_optimizer_tests(TCase *tests);

#endif
