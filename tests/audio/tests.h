#ifndef KM_TESTS_AUDIO_TESTS_H
#define KM_TESTS_AUDIO_TESTS_H

#include <check.h>

void add_example_tests(TCase *tests);

#endif
