/* Plans for the CPU's FFT, which runs one transform in each SIMD lane. */
#ifndef KM_MATRIX_CPU_FFT_PLAN_H
#define KM_MATRIX_CPU_FFT_PLAN_H

#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"

constexpr int MAX_RADIX = 61;
constexpr int MAX_STAGE_COUNT = 30;

/* One complex number in each lane. */
typedef struct ComplexLanes {
  Lanes re, im;
} ComplexLanes;

typedef struct Root {
  Real re, im;
} Root;

KM_INLINE ComplexLanes add_complex(ComplexLanes a, ComplexLanes b) {
  return (ComplexLanes){a.re + b.re, a.im + b.im};
}
KM_INLINE ComplexLanes subtract_complex(ComplexLanes a, ComplexLanes b) {
  return (ComplexLanes){a.re - b.re, a.im - b.im};
}
KM_INLINE ComplexLanes multiply_complex(ComplexLanes a, ComplexLanes b) {
  return (ComplexLanes){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
KM_INLINE ComplexLanes conjugate(ComplexLanes a) { return (ComplexLanes){a.re, -a.im}; }
KM_INLINE ComplexLanes broadcast_root(Root w) {
  return (ComplexLanes){lanes_broadcast(w.re), lanes_broadcast(w.im)};
}

/* Converts points k and complex_count - k of the complex transform to those of the real one, or
 * back. */
KM_INLINE void convert_real_pair(bool forward, ComplexLanes *low, ComplexLanes *high, Lanes cosine,
                                 Lanes sine) {
  const ComplexLanes sum = add_complex(*low, conjugate(*high));
  const ComplexLanes rotated = multiply_complex(subtract_complex(*low, conjugate(*high)),
                                                (ComplexLanes){sine, forward ? -cosine : cosine});
  const ComplexLanes a = add_complex(sum, rotated), b = conjugate(subtract_complex(sum, rotated));
  const Real scale = forward ? REAL(0.5) : 1;
  *low = (ComplexLanes){a.re * scale, a.im * scale};
  *high = (ComplexLanes){b.re * scale, b.im * scale};
}

/* A forward transform of `point_count` complex points. If that has a prime factor above MAX_RADIX,
 * the transform is Bluestein's convolution with `chirp`, and `length` is the convolution's
 * length. */
typedef struct Transform {
  int64_t point_count, length;
  int radices[MAX_STAGE_COUNT];
  Root *roots; /* exp(-2 pi i k / length) */
  Root *chirp, *filter;
} Transform;

/* `in` is disjoint from `out` and is overwritten. Both have transform->length elements. */
void VARIANT(km_run_fft_stages)(const Transform *transform, ComplexLanes *out, ComplexLanes *in);

/* For rows of `complex_count` complex numbers. If `splits_row`, each lane takes every LANES-th
 * number of one row. The row then passes through `per_lane`, is multiplied by `twiddles`, and
 * passes through `cross_lane`. */
typedef struct Plan {
  int64_t complex_count;
  bool real, splits_row;
  Transform per_lane, cross_lane;
  ComplexLanes *twiddles;
  /* For real rows: of -pi k / complex_count, for k to one register past complex_count / 2. */
  Real *cosines, *sines;
} Plan;

/* Returns null if allocation fails. The caller has exclusive use of the plan until it releases
 * it. */
Plan *VARIANT(km_acquire_fft_plan)(int64_t complex_count, bool real, bool splits_row);
void VARIANT(km_release_fft_plan)(Plan *plan);

#endif
