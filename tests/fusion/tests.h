/* The tests of recorded graphs and their fusion. */
#ifndef KM_TESTS_FUSION_TESTS_H
#define KM_TESTS_FUSION_TESTS_H

#include "tests/support/harness.h"

void add_branch_tests(TCase *tests);
void add_gpu_source_tests(TCase *tests);
void add_input_tests(TCase *tests);
void add_plan_tests(TCase *tests);

KmCuMatrix create_random_matrix(KmDtype dtype, int64_t rows, int64_t cols, uint64_t seed);
/* Whether the elements of a and b have the same bits. Any two NaNs count as equal. */
bool have_same_bits(const KmCuMatrix *a, const KmCuMatrix *b);
/* Whether no element differs by more than `tolerance` times the largest finite magnitude in
 * `expected`, or than `tolerance` itself. */
bool are_close(const KmCuMatrix *actual, const KmCuMatrix *expected, double tolerance);
/* The caller frees the result. */
char *format_plan(const KmGraph *graph);

#endif
