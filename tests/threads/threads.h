#ifndef KM_TESTS_THREADS_THREADS_H
#define KM_TESTS_THREADS_THREADS_H

#include "tests/support/harness.h"

/* The order of a square product that OpenBLAS computes in several tiles. */
constexpr int TILED_ORDER = 300;

KmMatrix create_random_matrix(int64_t row_count, int64_t col_count, KmDtype dtype, uint64_t seed);
/* Squares a matrix of ones. Returns KM_ERR_NUMERIC if the result is wrong. */
KmStatus run_checked_product(void);
bool have_same_bits(const KmMatrix *a, const KmMatrix *b);

void add_determinism_tests(TCase *tests);
void add_fork_tests(TCase *tests);
void add_memory_tests(TCase *tests);
void add_scheduling_tests(TCase *tests);
void add_tiling_tests(TCase *tests);

#endif
