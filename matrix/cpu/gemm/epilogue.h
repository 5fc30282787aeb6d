/* The epilogue of a range of columns. */
#ifndef KM_MATRIX_CPU_GEMM_EPILOGUE_H
#define KM_MATRIX_CPU_GEMM_EPILOGUE_H

#include "matrix/cpu/gemm/strip.h"

typedef struct TileEpilogue {
  const KmDense *dst;
  const KmEpilogue *epilogue;
  Real alpha;
  int64_t first_col, cols;
  const Real *bias, *scale, *shift; /* for those columns, with defaults for absent operands */
  Real buffers[3][MAX_TILE_COLS];
} TileEpilogue;

/* cols is at most MAX_TILE_COLS. */
void VARIANT(km_load_tile_epilogue)(TileEpilogue *tile, const KmDense *dst,
                                    const KmEpilogue *epilogue, Real alpha, int64_t first_col,
                                    int64_t cols);
/* Writes the epilogue of alpha * sums to `rows` rows of dst. sums may be those elements of dst. */
void VARIANT(km_apply_tile_epilogue)(const TileEpilogue *tile, int64_t first_row, int64_t rows,
                                     const Real *sums, int64_t sums_stride);

#endif
