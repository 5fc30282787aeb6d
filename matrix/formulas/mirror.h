#ifndef KM_MATRIX_FORMULAS_MIRROR_H
#define KM_MATRIX_FORMULAS_MIRROR_H

#include "matrix/core/map.h"
#include "matrix/formulas/rows.h"

/* Whether `mode` writes the elements above the diagonal (if `above`) or the others. */
KM_FORMULA bool mirror_writes(KmMirror mode, bool above) {
  return mode != (above ? KM_MIRROR_UPPER_TO_LOWER : KM_MIRROR_LOWER_TO_UPPER);
}

/* The new value of an element, from itself and the opposite element. */
KM_FORMULA Real get_mirrored_value(KmMirror mode, Real own, Real opposite, Real alpha) {
  return mode == KM_MIRROR_ADD ? own + alpha * opposite : opposite;
}

/* The tiles on and below the diagonal of a `count` x `count` grid have consecutive indexes: rows i
 * and count - 1 - i together have count + 1 tiles. get_mirror_tile takes an index divided by count
 * + 1. */
typedef struct MirrorTile {
  int64_t row, col;
} MirrorTile;

KM_INLINE int64_t count_mirror_tiles(int64_t count) { return count * (count + 1) / 2; }

KM_FORMULA MirrorTile get_mirror_tile(int64_t quotient, int64_t remainder, int64_t count) {
  const MirrorTile upper_half = {quotient, remainder},
                   lower_half = {count - 1 - quotient, remainder - quotient - 1};
  return remainder <= quotient ? upper_half : lower_half;
}

#endif
