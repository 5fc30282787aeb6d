/* Moves complex numbers between memory and one SIMD register for each component. */
#ifndef KM_MATRIX_CPU_COMPLEX_LANES_H
#define KM_MATRIX_CPU_COMPLEX_LANES_H

#include "matrix/formulas/complex/arithmetic.h"

/* Shuffles are cheapest within a quad, so the first half of the elements goes to the first half of
 * each quad, and the second half to the second. */
#define HALF_QUAD (64 / KM_BITS)

KM_INLINE LaneBits get_element_indexes(void) {
  const LaneBits l = {LANE_INDEXES};
  return l / HALF_QUAD % 2 * (LANES / 2) + l / (2 * HALF_QUAD) * HALF_QUAD + l % HALF_QUAD;
}

KM_INLINE LaneBits get_lane_indexes(LaneBits i) {
  return i / (LANES / 2) * HALF_QUAD + i % (LANES / 2) / HALF_QUAD * (2 * HALF_QUAD) +
         i % HALF_QUAD;
}

/* The first n <= LANES elements, of 1 or 2 components each, followed by zeros. */
KM_INLINE Complex load_complex_lanes(const Real *src, int component_count, int n) {
  if (component_count == 1)
    return make_complex(lanes_shuffle(lanes_load(src, n), BROADCAST(0), get_element_indexes()),
                        BROADCAST(0));
  const Lanes low = lanes_load(src, (int)km_min(2 * n, LANES));
  const Lanes high = 2 * n > LANES ? lanes_load(src + LANES, 2 * n - LANES) : BROADCAST(0);
  const LaneBits even = 2 * get_element_indexes();
  return make_complex(lanes_shuffle(low, high, even), lanes_shuffle(low, high, even + 1));
}

KM_INLINE void store_complex_lanes(Real *dst, int component_count, Complex z, int n) {
  const LaneBits l = {LANE_INDEXES}, imag_offset = l % 2 * LANES;
  if (component_count == 1) {
    lanes_store(dst, lanes_shuffle(z.re, z.re, get_lane_indexes(l)), n);
    return;
  }
  const LaneBits low = get_lane_indexes(l / 2) + imag_offset;
  lanes_store(dst, lanes_shuffle(z.re, z.im, low), (int)km_min(2 * n, LANES));
  if (2 * n > LANES)
    lanes_store(dst + LANES, lanes_shuffle(z.re, z.im, low + HALF_QUAD), 2 * n - LANES);
}

#endif
