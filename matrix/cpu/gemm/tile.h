/* The microkernel of kmat's CPU products: MICRO_ROWS rows of two accumulator registers. */
#ifndef KM_MATRIX_CPU_GEMM_TILE_H
#define KM_MATRIX_CPU_GEMM_TILE_H

#include "matrix/formulas/lanes.h"

#if LANE_BYTES == 64 || defined(__aarch64__)
#define REGISTER_COUNT 32
#else
#define REGISTER_COUNT 16
#endif

enum {
  MICRO_ROWS = REGISTER_COUNT == 32 ? 8 : 6,
  PANEL_COLS = 2 * LANES,
  K_BLOCK = 16384 / (2 * LANE_BYTES), /* the right operand of one block fills half the L1 cache */
};

/* left(r, k) is left[r * row_stride + k * k_stride], and right(k, c) is right[k * right_stride +
 * c]. */
typedef struct MicroOperands {
  const Real *left, *right;
  int64_t row_stride, k_stride, right_stride, k_count;
} MicroOperands;

/* With should_prefetch, prefetches 16 bytes from prefetch_address for each k. */
KM_INLINE void multiply_micro_tile(Lanes sum[MICRO_ROWS][2], MicroOperands f, int rows,
                                   bool should_prefetch, const char *prefetch_address) {
#pragma GCC unroll 8
  for (int r = 0; r < rows; r++) sum[r][0] = sum[r][1] = (Lanes){0};
  for (int64_t k = 0; k < f.k_count; k++, f.left += f.k_stride, f.right += f.right_stride) {
    const Lanes low = lanes_load(f.right, LANES), high = lanes_load(f.right + LANES, LANES);
    if (should_prefetch) __builtin_prefetch(prefetch_address + k * 16, 0, 2);
#pragma GCC unroll 8
    for (int r = 0; r < rows; r++) {
      sum[r][0] += low * f.left[r * f.row_stride];
      sum[r][1] += high * f.left[r * f.row_stride];
    }
  }
}

#endif
