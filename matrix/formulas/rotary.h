/* The rotation of rotary position embedding. */
#ifndef KM_MATRIX_FORMULAS_ROTARY_H
#define KM_MATRIX_FORMULAS_ROTARY_H

#include "matrix/core/attention.h"

typedef struct KmPoint {
  float x, y;
} KmPoint;

/* Returns the cosine and sine of position * frequency, in the units of KmRotaryArgs. */
KM_FORMULA KmPoint km_compute_rotation(int64_t position, uint64_t frequency) {
  const uint32_t phase = (uint32_t)((uint64_t)position * frequency >> 32);
  const uint32_t quadrant = (phase + (1U << 29)) >> 30;
  /* |a| <= pi / 4, where these Taylor series have errors below 2^-25. */
  const float a = (float)(int32_t)(phase - (quadrant << 30)) * (3.14159265358979f * 0x1p-31f);
  const float z = a * a;
  const float sine =
      a + a * z * (-1.f / 6 + z * (1.f / 120 + z * (-1.f / 5040 + z * (1.f / 362880))));
  const float cosine = 1 + z * (-0.5f + z * (1.f / 24 + z * (-1.f / 720 + z * (1.f / 40320))));
  const float x = quadrant & 1 ? -sine : cosine, y = quadrant & 1 ? cosine : sine;
  const KmPoint rotation = {quadrant & 2 ? -x : x, quadrant & 2 ? -y : y};
  return rotation;
}

KM_FORMULA KmPoint km_rotate_pair(float x, float y, float cosine, float sine) {
  const KmPoint rotated = {x * cosine - y * sine, x * sine + y * cosine};
  return rotated;
}

#endif
