/* Helpers of the packed kernels, which are compiled for each dtype and instruction set. */
#ifndef KM_MATRIX_CPU_PACKED_TILES_H
#define KM_MATRIX_CPU_PACKED_TILES_H

#include "matrix/core/packed.h"
#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

/* Iterates over the rows of a register tile of LANES x LANES elements. */
#define FOR_EACH_TILE_ROW _Pragma("GCC unroll 16") for (int r = 0; r < LANES; r++)

static inline Real *get_row(const KmDense *m, KmTriangleLayout layout, int64_t r) {
  return (Real *)m->data + (layout == KM_TRIANGLE_PACKED ? km_get_packed_offset(r) : r * m->stride);
}

KM_INLINE void store_accumulated(Real *dst, Lanes value, int count, Real beta) {
  lanes_store(dst, beta == 0 ? value : value + beta * lanes_load(dst, count), count);
}

/* The first row of chunk i, when `count` rows are divided into `count` chunks of about equal area.
 */
static inline int64_t get_chunk_start(int64_t i, int64_t count) {
  return (int64_t)sqrt((double)(i * count));
}

#endif
