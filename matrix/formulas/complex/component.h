/* Component is the real or imaginary component of a complex number: one Real on a GPU, and one SIMD
 * register on the CPU. Formulas therefore branch with SELECT, join conditions with & and |, and
 * guard rare cases with `if (is_any_set(...))`. */
#ifndef KM_MATRIX_FORMULAS_COMPLEX_COMPONENT_H
#define KM_MATRIX_FORMULAS_COMPLEX_COMPONENT_H

#include "matrix/formulas/maths.h"

#define KM_COMPONENT_MATHS(X) X(sqrt) X(exp) X(log) X(log1p) X(sinh)

#ifdef __CUDACC__

typedef Real Component;
typedef bool Mask;

#define BROADCAST(x) ((Real)(x))
#define SELECT(mask, if_true, if_false) ((mask) ? BROADCAST(if_true) : BROADCAST(if_false))
#define NOT(mask) (!(mask))
/* For long formulas, so that only one copy is compiled. */
#define KM_NOINLINE_FORMULA static __device__ __attribute__((noinline))

KM_FORMULA bool is_any_set(Mask mask) { return mask; }
KM_FORMULA Component component_copysign(Component x, Component sign) {
  return real_copysign(x, sign);
}
KM_FORMULA Component component_abs(Component x) { return real_abs(x); }
KM_FORMULA Component component_fma(Component a, Component b, Component c) {
  return KM_LIBM(fma)(a, b, c);
}
KM_FORMULA void component_sincos(Component x, Component *sin, Component *cos) {
  KM_LIBM(sincos)(x, sin, cos);
}

#define X(name) \
  KM_FORMULA Component component_##name(Component x) { return real_##name(x); }
KM_COMPONENT_MATHS(X)
X(atan)
#undef X

#else

#include <sleef.h>

#include "matrix/formulas/lanes.h"

typedef Lanes Component;
typedef LaneBits Mask;

#define BROADCAST(x) ((x) - (Component){0})
#define SELECT(mask, if_true, if_false) lanes_select(mask, BROADCAST(if_true), BROADCAST(if_false))
#define NOT(mask) (~(mask))
#define KM_NOINLINE_FORMULA static __attribute__((noinline, unused))

/* A true lane has the bits of a NaN. */
KM_FORMULA bool is_any_set(Mask mask) {
  return lanes_compare_equal((Component)mask, (Component){0}) != (1U << LANES) - 1;
}
KM_FORMULA Component component_copysign(Component x, Component sign) {
  return SELECT((Mask)BROADCAST(REAL(-0.0)), sign, x);
}
KM_FORMULA Component component_abs(Component x) { return component_copysign(x, (Component){0}); }

KM_FORMULA Component component_fma(Component a, Component b, Component c) {
  Component y;
  EACH_LANE (l) y[l] = KM_LIBM(fma)(a[l], b[l], c[l]);
  return y;
}

/* SLEEF's function for a full register, with an error bound in tenths of an ulp. */
#if LANE_BYTES == 64 && KM_BITS == 32
#define KM_SLEEF(name, ulp_tenths) Sleef_##name##f16_u##ulp_tenths##avx512f
#elif LANE_BYTES == 64
#define KM_SLEEF(name, ulp_tenths) Sleef_##name##d8_u##ulp_tenths##avx512f
#elif LANE_BYTES == 32 && KM_BITS == 32
#define KM_SLEEF(name, ulp_tenths) Sleef_##name##f8_u##ulp_tenths##avx2
#elif LANE_BYTES == 32
#define KM_SLEEF(name, ulp_tenths) Sleef_##name##d4_u##ulp_tenths##avx2
#endif

KM_FORMULA void component_sincos(Component x, Component *sin, Component *cos) {
#ifdef KM_SLEEF
  auto sin_cos = KM_SLEEF(sincos, 10)(x);
  *sin = sin_cos.x;
  *cos = sin_cos.y;
#else
  EACH_LANE (l) (*sin)[l] = real_sin(x[l]);
  EACH_LANE (l) (*cos)[l] = real_cos(x[l]);
#endif
}

/* For x in [0, 1], where the 3.5-ulp function loses no bits to argument reduction. */
KM_FORMULA Component component_atan(Component x) {
#ifdef KM_SLEEF
  return KM_SLEEF(atan, 35)(x);
#else
  EACH_LANE (l) x[l] = real_atan(x[l]);
  return x;
#endif
}

#define X(name)                                        \
  KM_FORMULA Component component_##name(Component x) { \
    Component y;                                       \
    EACH_LANE (l) y[l] = real_##name(x[l]);            \
    return y;                                          \
  }
KM_COMPONENT_MATHS(X)
#undef X

#endif

KM_FORMULA Mask is_infinite(Component x) { return component_abs(x) == REAL_INF; }
KM_FORMULA Mask is_not_nan(Component x) { return x >= -REAL_INF; }
KM_FORMULA Mask is_finite(Component x) { return component_abs(x) <= REAL_MAX; }
/* Also true for -0. */
KM_FORMULA Mask is_negative(Component x) { return component_copysign(BROADCAST(1), x) < 0; }
KM_FORMULA Component multiply_by_sign(Component x, Component sign) {
  return SELECT(is_negative(sign), -x, x);
}

#endif
