/* The eigenvectors of a small symmetric tridiagonal matrix. LAPACK's divide and conquer is slower
 * at this size, and its rotations are scalar. */
#ifndef KM_MATRIX_CPU_LINALG_TRIDIAGONAL_H
#define KM_MATRIX_CPU_LINALG_TRIDIAGONAL_H

#include "matrix/core/dense.h"

constexpr int KM_MAX_TRIDIAGONAL_ROWS = 128;
constexpr int KM_TRIDIAGONAL_PADDING = 16;

/* `values` holds the diagonal and `off_diagonal` the adjacent elements; their squares do not
 * overflow. `values` receives the ascending eigenvalues, and the rows of the square `vectors` are
 * rotated into the eigenvectors. `workspace` has as many rows, each padded to a multiple of
 * KM_TRIDIAGONAL_PADDING. */
typedef struct KmTridiagonalArgs {
  void *values;
  const void *off_diagonal;
  KmDense vectors, workspace;
} KmTridiagonalArgs;

/* False if the iteration does not converge. */
typedef bool KmTridiagonalFn(const KmTridiagonalArgs *args);

#endif
