#ifndef KM_TESTS_SPARSE_SUPPORT_H
#define KM_TESTS_SPARSE_SUPPORT_H

#include "tests/support/operands.h"

/* One random matrix, as a dense matrix and as a host and a Cu sparse matrix. */
typedef struct Sample {
  Operand dense;
  KmSparseMatrix host;
  KmCuSparseMatrix cu;
} Sample;

/* op(sample) is rows x cols, and `density` is the expected fraction of nonzero elements. */
Sample create_sample(KmDtype dtype, int64_t rows, int64_t cols, KmTrans trans, double density);
void free_sample(Sample *s);

/* Checks that s is well formed, and that its elements in row-major order equal `expected`. */
void check_sparse(const KmSparseMatrix *s, int64_t rows, int64_t cols, const double *expected);
void check_cu_sparse(const KmCuSparseMatrix *s, int64_t rows, int64_t cols, const double *expected);

void add_arithmetic_tests(TCase *tests);
void add_building_tests(TCase *tests);

#endif
