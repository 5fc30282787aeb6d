/* The inner loop of the map, compiled once for each formula, for inputs with contiguous rows. */
#ifndef KM_MATRIX_CPU_MAP_MAP_LOOPS_H
#define KM_MATRIX_CPU_MAP_MAP_LOOPS_H

#include "matrix/core/map.h"
#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

/* The maximum number of elements in one iteration of the loop. */
constexpr int UNROLLED_ELEMENTS = 4 * LANES;

typedef struct DirectInput {
  const Real *data;
  int64_t stride;
  int64_t column_stride; /* 1, or 0 if each row is one value, repeated UNROLLED_ELEMENTS times */
} DirectInput;

typedef struct DirectMap {
  Real *dst;
  int64_t stride, rows, cols;
  Real p, q;
  DirectInput in[KM_MAX_MAP_INPUTS];
} DirectMap;

extern void (*const VARIANT(km_map_loops)[])(const DirectMap *args);

/* The loops below exist only for the formulas that cost at most this, and are null for the others,
 * whose arithmetic outweighs what they save. */
constexpr int MAX_SPECIALISED_COST = 2;

/* Each runs a map of a few elements, whose inputs have the type Real and are KM_DIRECT or
 * KM_PER_ROW. */
extern KmStatus (*const VARIANT(km_small_map_loops)[])(const KmMapArgs *args);

/* KM_MAP_axpby on Real operands, for a transposed first input, dst as the second, and at least QUAD
 * rows. */
void VARIANT(km_add_transposed_tiles)(const KmMapArgs *args);

constexpr int HALF_BLOCK_ELEMENTS = 2 * LANES;

/* float16 needs the conversion instructions that come with AVX2. */
KM_INLINE bool has_half_loops(KmDtype dtype) {
  return KM_BITS == 32 && (dtype == KM_BF16 || LANE_BYTES > 16);
}

/* Each runs `count` columns of row r, from column c, of a direct map with a 16-bit dtype. `count`
 * is a multiple of HALF_BLOCK_ELEMENTS, and neither p nor q is NaN. */
extern void (*const VARIANT(km_half_map_loops)[])(const KmMapArgs *args, int64_t r, int64_t c,
                                                  int64_t count);

#endif
