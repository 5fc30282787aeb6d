/* Staging copies a tile of any source into contiguous rows of Real, which is all that the loops
 * read. */
#ifndef KM_MATRIX_CPU_MAP_STAGE_H
#define KM_MATRIX_CPU_MAP_STAGE_H

#include "matrix/core/map.h"
#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

/* A staged tile fits in the L1 cache. */
constexpr int MAX_TILE_ELEMENTS = 16384 / sizeof(Real);

typedef struct Tile {
  int64_t r, rows, c, cols;
} Tile;

/* dst(i, j) = the source's element for (tile.r + i, tile.c + j), or `fill_value` if its index is
 * out of range. KM_PER_ROW and KM_GROUPED write the rows in order, and may write up to LANES
 * elements past the end of each. */
void VARIANT(km_stage_tile)(const KmMapSource *s, const Tile *tile, Real *dst, int64_t stride,
                            Real fill_value);

#endif
