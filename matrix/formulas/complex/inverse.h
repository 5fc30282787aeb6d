/* The complex square root, logarithm and inverse functions, with the branch cuts and special values
 * of C's Annex G. */
#ifndef KM_MATRIX_FORMULAS_COMPLEX_INVERSE_H
#define KM_MATRIX_FORMULAS_COMPLEX_INVERSE_H

#include "matrix/formulas/complex/arithmetic.h"

/* Adding 1 to a number above this does not change it. */
#if KM_BITS == 32
#define LARGE_LIMIT 0x1p30f
#else
#define LARGE_LIMIT 0x1p60
#endif

/* The larger component of the square root of a z in the safe range. */
KM_FORMULA Component compute_larger_sqrt_component(Complex z) {
  return component_sqrt(REAL(0.5) *
                        (component_abs(z.re) + component_sqrt(compute_squared_modulus(z))));
}

KM_FORMULA Complex assemble_sqrt(Complex z, Component larger, Component smaller) {
  const Mask is_left_half_plane = z.re < 0;
  return make_complex(SELECT(is_left_half_plane, smaller, larger),
                      component_copysign(SELECT(is_left_half_plane, larger, smaller), z.im));
}

KM_NOINLINE_FORMULA Complex compute_rescaled_sqrt(Complex z) {
  const RangeMasks range = classify_range(z);
  const Component y = component_abs(z.im),
                  inverse_scale = SELECT_BY_RANGE(range, RESCALE_ROOT, 1 / RESCALE_ROOT, 1);
  const Component larger =
      SELECT(has_infinity(z), REAL_INF,
             compute_larger_sqrt_component(rescale_to_safe_range(z, range)) * inverse_scale);
  return assemble_sqrt(z, larger, SELECT((y == REAL_INF) | (larger == 0), y, y / (2 * larger)));
}

KM_FORMULA Complex compute_complex_sqrt(Complex z) {
  const RangeMasks range = classify_range(z);
  if (is_any_set(range.is_huge | range.is_tiny)) return compute_rescaled_sqrt(z);
  const Component larger = compute_larger_sqrt_component(z);
  return assemble_sqrt(z, larger, component_abs(z.im) / (2 * larger));
}

/* |z|^2 - 1, accurate near the unit circle: the squares are split exactly, and where their sum
 * cancels, each subtraction is also exact. Each product is an explicit fma so that the compiler
 * cannot fuse it with an addition. */
KM_FORMULA Component compute_squared_modulus_minus_one(Complex z) {
  const Component x = component_abs(z.re), y = component_abs(z.im);
  const Component a = SELECT(x > y, x, y), b = SELECT(x > y, y, x);
  const Component aa = component_fma(a, a, BROADCAST(0)), bb = component_fma(b, b, BROADCAST(0));
  const Component offset = SELECT(bb > REAL(0.25), REAL(0.5), 0);
  return (aa - (1 - offset)) + (bb - offset) + component_fma(a, a, -aa) + component_fma(b, b, -bb);
}

/* log |z|. Near the unit circle, the rounding error of |z|^2, divided by approximately |z|^2, is
 * added as a correction. */
KM_FORMULA Component compute_log_modulus(Complex z) {
  const Component excess = compute_squared_modulus_minus_one(z), rounded = 1 + excess;
  const Mask near = component_abs(excess - REAL(0.25)) < REAL(0.75);
  Component square = SELECT(near, rounded, compute_squared_modulus(z));
  Component correction =
      SELECT(near, (excess - (rounded - 1)) * (1 - excess * (1 - REAL(0.5) * excess)), 0);
  if (is_any_set(NOT((square > 1 / SAFE_LIMIT) & (square < SAFE_LIMIT)))) {
    const RangeMasks range = classify_range(z);
    const Real shift = (Real)(RESCALE_BITS * 2 * M_LN2);
    square = SELECT(range.is_huge | range.is_tiny,
                    compute_squared_modulus(rescale_to_safe_range(z, range)), square);
    square = SELECT(has_infinity(z), REAL_INF, square);
    correction = SELECT_BY_RANGE(range, shift, -shift, correction);
  }
  return REAL(0.5) * (component_log(square) + correction);
}

KM_NOINLINE_FORMULA Complex compute_complex_log(Complex z) {
  return make_complex(compute_log_modulus(z), compute_atan2(z.im, z.re));
}

/* For z = x + iy in the first quadrant: asin z = atan2(x, adjacent) + i imag. */
typedef struct Arcsine {
  Component adjacent, imag;
} Arcsine;

/* z lies on an ellipse with foci at 1 and -1, whose semi-major axis is cosh(imag). axis - 1 and
 * axis - x are each computed as a sum of positive terms. */
KM_FORMULA Arcsine compute_unscaled_arcsine(Component x, Component y) {
  const Component far = component_sqrt(compute_squared_modulus(make_complex(1 + x, y))),
                  distance_to_one = component_abs(1 - x);
  const Component near = component_sqrt(compute_squared_modulus(make_complex(distance_to_one, y))),
                  axis = REAL(0.5) * (far + near);
  const Component far_sum = far + (1 + x), near_sum = near + distance_to_one,
                  ratio = y * y / (far_sum * near_sum);
  const Component far_excess = ratio * near_sum, near_excess = ratio * far_sum;
  const Component axis_minus_one = REAL(0.5) * (far_excess + SELECT(x < 1, near_excess, near_sum));
  const Component axis_minus_x = REAL(0.5) * (far_excess + SELECT(x < 1, near_sum, near_excess));
  const Arcsine a = {component_sqrt(axis_minus_x * (axis + x)),
                     component_log1p(axis_minus_one + component_sqrt(axis_minus_one * (axis + 1)))};
  return a;
}

/* The same, from the square roots of 1 - z and 1 + z, which avoids squaring y. */
KM_NOINLINE_FORMULA Arcsine compute_robust_arcsine(Component x, Component y) {
  const Complex sqrt_one_minus = compute_complex_sqrt(make_complex(1 - x, y)),
                sqrt_one_plus = compute_complex_sqrt(make_complex(1 + x, y));
  const Component sinh =
                      sqrt_one_minus.re * sqrt_one_plus.im + sqrt_one_minus.im * sqrt_one_plus.re,
                  square = sinh * sinh;
  Arcsine a = {sqrt_one_minus.re * sqrt_one_plus.re + sqrt_one_minus.im * sqrt_one_plus.im,
               component_log1p(sinh + square / (1 + component_sqrt(1 + square)))};
  if (is_any_set(NOT((x <= LARGE_LIMIT) & (y <= LARGE_LIMIT)))) {
    const Mask far = (x > LARGE_LIMIT) | (y > LARGE_LIMIT);
    a.adjacent = SELECT(x == 0, 1, SELECT(far, y, a.adjacent));
    a.imag = SELECT(far, compute_log_modulus(make_complex(x, y)) + (Real)M_LN2, a.imag);
  }
  return a;
}

/* acos z if `is_acos`, else asin z. */
KM_NOINLINE_FORMULA Complex compute_complex_asin_or_acos(Complex z, bool is_acos) {
  const Component x = component_abs(z.re), y = component_abs(z.im);
  const Mask is_in_safe_range = (x <= LARGE_LIMIT) & (y <= LARGE_LIMIT) & (y >= 1 / LARGE_LIMIT);
  Arcsine a = compute_unscaled_arcsine(x, y);
  if (is_any_set(NOT(is_in_safe_range))) {
    const Arcsine robust = compute_robust_arcsine(x, y);
    a.adjacent = SELECT(is_in_safe_range, a.adjacent, robust.adjacent);
    a.imag = SELECT(is_in_safe_range, a.imag, robust.imag);
  }
  return make_complex(compute_atan2(is_acos ? a.adjacent : z.re, is_acos ? z.re : a.adjacent),
                      component_copysign(a.imag, is_acos ? -z.im : z.im));
}

KM_NOINLINE_FORMULA Complex compute_complex_atanh(Complex z) {
  const Component x = component_abs(z.re), y = component_abs(z.im), distance_to_one = 1 - x;
  Complex w = make_complex(
      REAL(0.25) * component_log1p(4 * x / (distance_to_one * distance_to_one + y * y)),
      REAL(0.5) * compute_atan2(2 * y, distance_to_one * (1 + x) - y * y));
  const Mask at_pole = (x == 1) & (y < 1 / LARGE_LIMIT);
  if (is_any_set(at_pole | NOT((x <= LARGE_LIMIT) & (y <= LARGE_LIMIT)))) {
    const Component half_modulus = compute_modulus(scale_by_real(z, BROADCAST(REAL(0.5))));
    const Component inverse =
        SELECT(has_infinity(z), 0, REAL(0.25) * x / half_modulus / half_modulus);
    const Component half_pi = SELECT(is_not_nan(z.im), (Real)M_PI_2, y);
    w = select_complex(
        ((x > LARGE_LIMIT) | (y > LARGE_LIMIT)) & (is_not_nan(z.re) | (y == REAL_INF)),
        make_complex(inverse, half_pi), w);
    w.re = SELECT(at_pole, REAL(0.5) * ((Real)M_LN2 - component_log(y)), SELECT(x == 0, 0, w.re));
  }
  return make_complex(component_copysign(w.re, z.re), component_copysign(w.im, z.im));
}

#endif
