/* Complex arithmetic, moduli and arguments. */
#ifndef KM_MATRIX_FORMULAS_COMPLEX_ARITHMETIC_H
#define KM_MATRIX_FORMULAS_COMPLEX_ARITHMETIC_H

#include "matrix/formulas/complex/component.h"

typedef struct Complex {
  Component re, im;
} Complex;

typedef struct ComplexScalar {
  Real re, im;
} ComplexScalar;

KM_FORMULA Complex make_complex(Component re, Component im) {
  const Complex z = {re, im};
  return z;
}

KM_FORMULA ComplexScalar make_complex_scalar(const double components[2]) {
  const ComplexScalar s = {(Real)components[0], (Real)components[1]};
  return s;
}

KM_FORMULA Complex select_complex(Mask mask, Complex if_true, Complex if_false) {
  return make_complex(SELECT(mask, if_true.re, if_false.re), SELECT(mask, if_true.im, if_false.im));
}

KM_FORMULA Complex conjugate(Complex z) { return make_complex(z.re, -z.im); }
KM_FORMULA Complex add_complex(Complex a, Complex b) {
  return make_complex(a.re + b.re, a.im + b.im);
}
KM_FORMULA Complex scale_by_real(Complex z, Component factor) {
  return make_complex(z.re * factor, z.im * factor);
}

KM_FORMULA Complex multiply_complex(Complex a, Complex b) {
  return make_complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

/* A real scalar multiplies each component separately, so that an infinity in one does not make the
 * other NaN. */
KM_FORMULA Complex scale_complex(ComplexScalar p, Complex z) {
  return p.im == 0 ? scale_by_real(z, BROADCAST(p.re))
                   : multiply_complex(make_complex(BROADCAST(p.re), BROADCAST(p.im)), z);
}

KM_FORMULA Mask has_infinity(Complex z) { return is_infinite(z.re) | is_infinite(z.im); }

/* A number above SAFE_LIMIT or below its reciprocal is rescaled by 2^-RESCALE_BITS or
 * 2^RESCALE_BITS. Products of two components, and ratios of such products, then stay in range. */
#if KM_BITS == 32
#define SAFE_LIMIT 0x1p40f
#define RESCALE_BITS 90
#define RESCALE_ROOT 0x1p45f
#else
#define SAFE_LIMIT 0x1p340
#define RESCALE_BITS 700
#define RESCALE_ROOT 0x1p350
#endif
#define RESCALE (RESCALE_ROOT * RESCALE_ROOT)

typedef struct RangeMasks {
  Mask is_huge, is_tiny;
} RangeMasks;

KM_FORMULA RangeMasks classify_range(Complex z) {
  const Component x = component_abs(z.re), y = component_abs(z.im);
  const RangeMasks range = {(Mask)((x > SAFE_LIMIT) | (y > SAFE_LIMIT)),
                            (Mask)((x < 1 / SAFE_LIMIT) & (y < 1 / SAFE_LIMIT))};
  return range;
}

#define SELECT_BY_RANGE(range, if_huge, if_tiny, otherwise) \
  SELECT((range).is_huge, if_huge, SELECT((range).is_tiny, if_tiny, otherwise))

KM_FORMULA Complex rescale_to_safe_range(Complex z, RangeMasks range) {
  return scale_by_real(z, SELECT_BY_RANGE(range, 1 / RESCALE, RESCALE, 1));
}

KM_FORMULA Component compute_squared_modulus(Complex z) { return z.re * z.re + z.im * z.im; }

KM_FORMULA Component compute_modulus(Complex z) {
  const RangeMasks range = classify_range(z);
  if (!is_any_set(range.is_huge | range.is_tiny)) return component_sqrt(compute_squared_modulus(z));
  const Component root = component_sqrt(compute_squared_modulus(rescale_to_safe_range(z, range)));
  return SELECT(has_infinity(z), REAL_INF, root * SELECT_BY_RANGE(range, RESCALE, 1 / RESCALE, 1));
}

/* C's atan2(y, x). */
KM_FORMULA Component compute_atan2(Component y, Component x) {
  const Component abs_x = component_abs(x), abs_y = component_abs(y);
  const Mask is_steep = abs_y > abs_x;
  const Component ratio = SELECT(is_steep, abs_x, abs_y) / SELECT(is_steep, abs_y, abs_x);
  const Component reduced_angle =
      component_atan(SELECT(abs_y == abs_x, SELECT(abs_y == 0, 0, 1), ratio));
  const Component signed_angle = multiply_by_sign(reduced_angle, x);
  const Component base_angle =
      SELECT(is_steep, (Real)M_PI_2, SELECT(is_negative(x), (Real)M_PI, 0));
  return component_copysign(base_angle + SELECT(is_steep, -signed_angle, signed_angle), y);
}

KM_FORMULA Complex divide_unscaled(Complex a, Complex b) {
  return scale_by_real(multiply_complex(a, conjugate(b)), 1 / compute_squared_modulus(b));
}

/* The direction of an infinite number. */
KM_FORMULA Complex get_infinity_direction(Complex z) {
  return make_complex(component_copysign(SELECT(is_infinite(z.re), 1, 0), z.re),
                      component_copysign(SELECT(is_infinite(z.im), 1, 0), z.im));
}

/* a / b for any magnitudes, with C's rules for zeros and infinities. */
KM_NOINLINE_FORMULA Complex divide_rescaled(Complex a, Complex b) {
  const RangeMasks a_range = classify_range(a), b_range = classify_range(b);
  Complex z = divide_unscaled(rescale_to_safe_range(a, a_range), rescale_to_safe_range(b, b_range));
  const Mask scales_cancel =
      (a_range.is_huge & b_range.is_huge) | (a_range.is_tiny & b_range.is_tiny);
  z = scale_by_real(z, SELECT(scales_cancel, 1, SELECT_BY_RANGE(a_range, RESCALE, 1 / RESCALE, 1)));
  z = scale_by_real(z, SELECT(scales_cancel, 1, SELECT_BY_RANGE(b_range, 1 / RESCALE, RESCALE, 1)));

  const Complex b_conjugate = conjugate(rescale_to_safe_range(b, b_range));
  z = select_complex(
      has_infinity(a) & is_finite(b.re) & is_finite(b.im),
      scale_by_real(multiply_complex(get_infinity_direction(a), b_conjugate), BROADCAST(REAL_INF)),
      z);
  z = select_complex(has_infinity(b) & is_finite(a.re) & is_finite(a.im),
                     scale_by_real(multiply_complex(rescale_to_safe_range(a, a_range),
                                                    conjugate(get_infinity_direction(b))),
                                   BROADCAST(0)),
                     z);
  return select_complex((b.re == 0) & (b.im == 0),
                        scale_by_real(a, component_copysign(BROADCAST(REAL_INF), b.re)), z);
}

KM_FORMULA Complex divide_complex(Complex a, Complex b) {
  const RangeMasks a_range = classify_range(a), b_range = classify_range(b);
  const Mask is_a_tiny = a_range.is_tiny & ((a.re != 0) | (a.im != 0));
  if (is_any_set(a_range.is_huge | is_a_tiny | b_range.is_huge | b_range.is_tiny))
    return divide_rescaled(a, b);
  return divide_unscaled(a, b);
}

#endif
