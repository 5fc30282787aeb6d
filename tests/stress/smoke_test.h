/* A smoke test that reaches each GPU kernel with shared memory and each CUDA library, at sizes that
 * compute-sanitizer's racecheck completes in seconds. */
#ifndef KM_TESTS_STRESS_SMOKE_TEST_H
#define KM_TESTS_STRESS_SMOKE_TEST_H

#include "tests/stress/api_dispatch.h"

int count_smoke_cases(void);
/* Runs one case on the Cu types and returns the first error. If there is none, asserts that the
 * result matches the host's. */
KmStatus run_smoke_case(int case_index, KmDtype dtype);

#endif
