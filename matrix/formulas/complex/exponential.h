/* The complex exponential and hyperbolic functions, with the special values of C's Annex G. */
#ifndef KM_MATRIX_FORMULAS_COMPLEX_EXPONENTIAL_H
#define KM_MATRIX_FORMULAS_COMPLEX_EXPONENTIAL_H

#include "matrix/formulas/complex/arithmetic.h"

/* The largest integer whose exponential is finite, and that exponential. */
#if KM_BITS == 32
#define EXP_LIMIT 88
#define EXP_OF_LIMIT 1.6516362549940018e38f
#else
#define EXP_LIMIT 709
#define EXP_OF_LIMIT 8.218407461554972e307
#endif

/* Above this, sinh x and cosh x round to the same number. */
#define TANH_LIMIT 20

/* e^(iy). */
KM_FORMULA Complex compute_cis(Component y) {
  Complex z;
  component_sincos(y, &z.im, &z.re);
  return z;
}

/* factor * e^x * phase, for x > EXP_LIMIT. A small component of `phase` can make the result finite.
 * For an infinite x, the real component is infinite even if `phase` is NaN; callers restore a zero
 * component. */
KM_NOINLINE_FORMULA Complex compute_large_exp(Component x, Complex phase, Real factor) {
  const Mask needs_two_factors = x > 2 * EXP_LIMIT;
  const Component remainder =
      SELECT(x > 3 * EXP_LIMIT, EXP_LIMIT, x - SELECT(needs_two_factors, 2 * EXP_LIMIT, EXP_LIMIT));
  Complex z = scale_by_real(phase, BROADCAST(factor * EXP_OF_LIMIT));
  z = scale_by_real(scale_by_real(z, SELECT(needs_two_factors, EXP_OF_LIMIT, 1)),
                    component_exp(remainder));
  z.re = SELECT((x == REAL_INF) & NOT(is_finite(phase.re)), REAL_INF, z.re);
  return z;
}

KM_NOINLINE_FORMULA Complex compute_complex_exp(Complex z) {
  const Complex phase = compute_cis(z.im);
  Complex w = scale_by_real(phase, component_exp(z.re));
  if (!is_any_set(NOT((z.re <= EXP_LIMIT) & is_finite(z.im)))) return w;
  w = select_complex(z.re > EXP_LIMIT, compute_large_exp(z.re, phase, 1), w);
  w = select_complex((z.re == -REAL_INF) & NOT(is_finite(z.im)),
                     make_complex(BROADCAST(0), BROADCAST(0)), w);
  return make_complex(w.re, SELECT(z.im == 0, z.im, w.im));
}

/* cosh x, from sinh x. */
KM_FORMULA Component compute_cosh_from_sinh(Component sinh) {
  return SELECT(component_abs(sinh) > REAL(0x1p28), component_abs(sinh),
                component_sqrt(1 + sinh * sinh));
}

/* sinh z if `is_sinh`, else cosh z. */
KM_NOINLINE_FORMULA Complex compute_complex_sinh_or_cosh(Complex z, bool is_sinh) {
  const Component x = component_abs(z.re), sinh = component_sinh(x),
                  cosh = compute_cosh_from_sinh(sinh);
  const Complex phase = compute_cis(z.im);
  Complex w = make_complex((is_sinh ? sinh : cosh) * phase.re, (is_sinh ? cosh : sinh) * phase.im);
  if (is_any_set(NOT((x <= EXP_LIMIT) & is_finite(z.im)))) {
    w = select_complex(x > EXP_LIMIT, compute_large_exp(x, phase, REAL(0.5)), w);
    const Mask has_zero_sinh = (x == 0) & NOT(is_finite(z.im));
    w.im = SELECT(z.im == 0, z.im, w.im);
    w = is_sinh ? make_complex(SELECT(has_zero_sinh, 0, w.re), w.im)
                : make_complex(w.re, SELECT(has_zero_sinh, 0, w.im));
  }
  return is_sinh ? make_complex(multiply_by_sign(w.re, z.re), w.im)
                 : make_complex(w.re, multiply_by_sign(w.im, z.re));
}

/* (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), which has no cancellation. */
KM_NOINLINE_FORMULA Complex compute_complex_tanh(Complex z) {
  const Component x = component_abs(z.re), sinh = component_sinh(x);
  const Complex phase = compute_cis(z.im);
  const Component denominator = sinh * sinh + phase.re * phase.re, sin_cos = phase.re * phase.im;
  Complex w =
      make_complex(sinh * compute_cosh_from_sinh(sinh) / denominator, sin_cos / denominator);
  if (is_any_set(NOT((x <= TANH_LIMIT) & is_finite(z.im)))) {
    const Component decay = component_exp(-x);
    w = select_complex((x > TANH_LIMIT) & is_finite(z.im),
                       make_complex(BROADCAST(1), 4 * sin_cos * decay * decay), w);
    w = select_complex((x == REAL_INF) & NOT(is_finite(z.im)),
                       make_complex(BROADCAST(1), BROADCAST(0)), w);
    w = make_complex(SELECT(x == 0, 0, w.re), SELECT(z.im == 0, z.im, w.im));
  }
  return make_complex(component_copysign(w.re, z.re), w.im);
}

#endif
