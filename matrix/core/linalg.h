/* The arguments of linear algebra operations. Every matrix is a contiguous, non-empty temporary
 * whose dimensions fit an int, and an absent operand has no data. LAPACK and cuSOLVER are
 * column-major, so they see the transpose of each matrix. */
#ifndef KM_MATRIX_CORE_LINALG_H
#define KM_MATRIX_CORE_LINALG_H

#include <math.h>

#include "matrix/core/dense.h"

/* The upper triangle of `matrix` becomes U, where U^T U = matrix. *failed_pivot is the 1-based
 * index of the first pivot that is not positive and finite, or 0. */
typedef struct KmCholeskyArgs {
  KmDense matrix;
  int64_t *failed_pivot;
  /* If not null, a GPU writes an estimate of the 2-norm of inv(U), with U's columns scaled to unit
   * norm, or infinity if that overflows. The CPU leaves it unchanged. */
  double *inverse_norm;
} KmCholeskyArgs;

/* `matrix` is upper triangular, with zeros below its diagonal and none on it. Its upper triangle
 * becomes that of X = inv(matrix), or of X X^T if is_squared. See inverse_block_size. */
typedef struct KmUpperInverseArgs {
  KmDense matrix;
  bool is_squared;
} KmUpperInverseArgs;

/* Each row x of b becomes inv(op(matrix)) x, for a lower-triangular matrix. */
typedef struct KmTriangularSolveArgs {
  KmDense matrix, b;
  KmTrans trans;
  bool is_packed; /* `matrix` is a packed triangle and b is one row; requires is_host_memory */
} KmTriangularSolveArgs;

/* For lu, `matrix` A becomes the LU factors of A^T, and `swaps`, which has 8 bytes per row,
 * receives the 1-based pivot indexes. With those, lu_solve sets each row x of b to inv(op(A)) x. */
typedef struct KmLuArgs {
  KmDense matrix, swaps, b;
  KmTrans trans;
} KmLuArgs;

/* The remaining operations require a finite `matrix` and overwrite it. Vectors are rows. */

/* Reads the upper triangle. `values` are ascending; with has_vectors, those replace `matrix`. */
typedef struct KmSymmetricEigArgs {
  KmDense matrix, values;
  bool has_vectors;
} KmSymmetricEigArgs;

/* matrix^T = left^T diag(values) right^T, where rows <= cols and `values` are descending. `left`
 * has the shape of `matrix` and `right` is square; both or neither are absent. */
typedef struct KmSvdArgs {
  KmDense matrix, values, left, right;
  /* If not null, selects the polar method (see has_polar_svd), which needs both sets of vectors and
   * does not transpose `right`. Receives whether it converged without perturbing the matrix. */
  bool *is_polar_exact;
} KmSvdArgs;

/* Decomposes matrix^T. `values` has two rows, real and imaginary. `vectors` is optional. */
typedef struct KmGeneralEigArgs {
  KmDense matrix, values, vectors;
} KmGeneralEigArgs;

/* For matrix = R^T Q, qr stores R and Householder reflectors in `matrix`, and their scalar factors
 * in `tau`. qr_basis then replaces `matrix` by Q. */
typedef struct KmQrArgs {
  KmDense matrix, tau;
} KmQrArgs;

#define KM_LINALG_OPERATIONS(X)                                 \
  X(cholesky, KmCholeskyArgs, KM_COMPUTE_DTYPES)                \
  X(upper_inverse, KmUpperInverseArgs, KM_COMPUTE_DTYPES)       \
  X(triangular_solve, KmTriangularSolveArgs, KM_COMPUTE_DTYPES) \
  X(lu, KmLuArgs, KM_COMPUTE_DTYPES)                            \
  X(lu_solve, KmLuArgs, KM_COMPUTE_DTYPES)                      \
  X(symmetric_eig, KmSymmetricEigArgs, KM_COMPUTE_DTYPES)       \
  X(svd, KmSvdArgs, KM_COMPUTE_DTYPES)                          \
  X(general_eig, KmGeneralEigArgs, KM_COMPUTE_DTYPES)           \
  X(qr, KmQrArgs, KM_COMPUTE_DTYPES)                            \
  X(qr_basis, KmQrArgs, KM_COMPUTE_DTYPES)

/* The properties of a backend from which the front end chooses a sequence of operations. */
typedef struct KmLinalgTraits {
  bool is_host_memory; /* elements can be read without a transfer or a synchronization */
  bool has_polar_svd;
  bool needs_orthogonality_check; /* of singular vectors and symmetric eigenvectors */
  int pivot_index_bytes;          /* 4 or 8 */
  /* If not 0, upper_inverse inverts only the diagonal blocks of this size; is_squared is false. */
  int inverse_block_size;
  /* Up to these element counts, LAPACK on the host is faster, including the transfers. */
  int host_symmetric_eig_limit, host_svd_limit, host_general_eig_limit;
} KmLinalgTraits;

constexpr int KM_GPU_INVERSE_BLOCK_SIZE = 64;

static inline const KmLinalgTraits *km_get_linalg_traits(const KmDense *d) {
  static const KmLinalgTraits cpu = {true, false, false, 4, 0, 0, 0, 0};
  static const KmLinalgTraits gpu = {false,   true,      true,     8, KM_GPU_INVERSE_BLOCK_SIZE,
                                     96 * 96, 128 * 128, 128 * 128};
  return km_get_device_id(d) == KM_HOST ? &cpu : &gpu;
}

/* An element in host memory. NaN for a dtype that these operations do not accept. */
static inline double km_read_host_real(const KmDense *d, int64_t r, int64_t c) {
  switch (d->dtype) {
    case KM_F32: return (double)((const float *)d->data)[r * d->stride + c];
    case KM_F64: return ((const double *)d->data)[r * d->stride + c];
    default: return (double)NAN;
  }
}

/* The status for the `info` of an iterative routine. */
static inline KmStatus km_check_converged(int64_t info) {
  if (info == 0) return KM_OK;
  return KM_FAIL(KM_ERR_NUMERIC, "the iteration did not converge (info = %" PRId64 ")", info);
}

#endif
