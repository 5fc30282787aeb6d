#ifndef KM_TESTS_KERNEL_TESTS_H
#define KM_TESTS_KERNEL_TESTS_H

#include "tests/support/harness.h"

/* Where there is no GPU to run a body, it must still compile for one. */
#ifdef HAVE_CUDA
#define ck_compiles(name) ck_ok(on_gpu() ? KM_OK : KM_COMPILE(name))
#else
#define ck_compiles(name) ck_fails(KM_COMPILE(name), KM_ERR_UNSUPPORTED, "without CUDA")
#endif

/* These return objects filled with zeros. */
KmCuMatrix create_matrix(KmDtype dtype, int64_t rows, int64_t cols);
KmCuVector create_vector(KmDtype dtype, int64_t dim);
KmCuArray create_array(KmDtype dtype, int64_t dim);
/* A copy in host doubles, for the caller to free. */
KmMatrix download_as_f64(const KmCuMatrix *m);

void add_bounds_tests(TCase *tests);
void add_index_tests(TCase *tests);
void add_language_tests(TCase *tests);
void add_maths_tests(TCase *tests);
void add_operand_tests(TCase *tests);
void add_program_tests(TCase *tests);
void add_validation_tests(TCase *tests);
void add_sum_tests(TCase *tests);

#endif
