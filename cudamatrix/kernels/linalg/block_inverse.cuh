/* The inverse of one diagonal block of an upper-triangular matrix. */
#ifndef KM_CUDAMATRIX_KERNELS_LINALG_BLOCK_INVERSE_CUH
#define KM_CUDAMATRIX_KERNELS_LINALG_BLOCK_INVERSE_CUH

#include "base/real.h"
#include "matrix/core/linalg.h"

constexpr int BLOCK_SIZE = KM_GPU_INVERSE_BLOCK_SIZE;

struct DiagonalBlock {
  alignas(16) Real columns[BLOCK_SIZE][BLOCK_SIZE + 4];
  Real reciprocals[BLOCK_SIZE];
};

/* Thread c < BLOCK_SIZE loads column c of block `index`. The last block is padded with the
 * identity.
 */
static __device__ __forceinline__ void load_block_column(DiagonalBlock &block, const KmDense &w,
                                                         int index) {
  const int64_t start = (int64_t)index * BLOCK_SIZE;
  const int c = (int)threadIdx.x;
  const Real *column = (const Real *)w.data + start * (w.stride + 1) + c;
  Real x[BLOCK_SIZE];
#pragma unroll
  for (int r = 0; r < BLOCK_SIZE; r++)
    x[r] = start + c < w.rows && r <= c ? column[r * w.stride] : Real(r == c);
#pragma unroll
  for (int r = 0; r < BLOCK_SIZE; r++) block.columns[c][r] = x[r];
  block.reciprocals[c] = 1 / block.columns[c][c];
}

/* Thread c < BLOCK_SIZE computes column c of the inverse, in registers, by back substitution. */
static __device__ __forceinline__ void invert_block_column(Real (&x)[BLOCK_SIZE],
                                                           const DiagonalBlock &block) {
#pragma unroll
  for (int r = 0; r < BLOCK_SIZE; r++) x[r] = Real(r == threadIdx.x);
#pragma unroll
  for (int k = BLOCK_SIZE - 1; k >= 0; k--) {
    x[k] *= block.reciprocals[k];
#pragma unroll
    for (int r = 0; r < BLOCK_SIZE; r++) {
      if (r < k) x[r] -= block.columns[k][r] * x[k];
    }
  }
}

#endif
