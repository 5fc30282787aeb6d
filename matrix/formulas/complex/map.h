/* The formulas that matrix/core/complex.h lists: inputs a and b, and the scalar p. */
#ifndef KM_MATRIX_FORMULAS_COMPLEX_MAP_H
#define KM_MATRIX_FORMULAS_COMPLEX_MAP_H

#include "matrix/formulas/complex/exponential.h"
#include "matrix/formulas/complex/inverse.h"

/* For an odd f that is real on the real axis, -i f(iz) equals f applied between two of these swaps.
 */
KM_FORMULA Complex swap_components(Complex z) { return make_complex(z.im, z.re); }
KM_FORMULA Complex make_complex_from_real(Component x) { return make_complex(x, BROADCAST(0)); }

KM_FORMULA bool is_zero(ComplexScalar s) { return s.re == 0 && s.im == 0; }

#define KM_UNUSED [[maybe_unused]]
#define MAP(name)                                                             \
  KM_FORMULA Complex complex_##name(KM_UNUSED Complex a, KM_UNUSED Complex b, \
                                    KM_UNUSED ComplexScalar p)

// clang-format off
MAP(set) { return make_complex(BROADCAST(p.re), BROADCAST(p.im)); }
MAP(shift) { return make_complex(a.re + p.re, a.im + p.im); }
MAP(copy) { return a; }
MAP(conj) { return conjugate(a); }
MAP(product) { return multiply_complex(a, b); }
MAP(quotient) { return divide_complex(a, b); }
MAP(invert) { return divide_complex(make_complex_from_real(BROADCAST(1)), a); }
MAP(from_parts) { return make_complex(a.re, b.re); }
MAP(real_part) { return a; }
MAP(imag_part) { return swap_components(a); }
MAP(abs) { return make_complex_from_real(compute_modulus(a)); }
MAP(arg) { return make_complex_from_real(compute_atan2(a.im, a.re)); }
MAP(exp) { return compute_complex_exp(a); }
MAP(log) { return compute_complex_log(a); }
MAP(log10) { return scale_by_real(compute_complex_log(a), BROADCAST((Real)M_LOG10E)); }
MAP(sqrt) { return compute_complex_sqrt(a); }
MAP(sinh) { return compute_complex_sinh_or_cosh(a, true); }
MAP(cosh) { return compute_complex_sinh_or_cosh(a, false); }
MAP(tanh) { return compute_complex_tanh(a); }
MAP(sin) { return swap_components(compute_complex_sinh_or_cosh(swap_components(a), true)); }
MAP(cos) { return compute_complex_sinh_or_cosh(make_complex(-a.im, a.re), false); }
MAP(tan) { return swap_components(compute_complex_tanh(swap_components(a))); }
MAP(asin) { return compute_complex_asin_or_acos(a, false); }
MAP(acos) { return compute_complex_asin_or_acos(a, true); }
MAP(atan) { return swap_components(compute_complex_atanh(swap_components(a))); }
MAP(asinh) { return swap_components(compute_complex_asin_or_acos(swap_components(a), false)); }
MAP(atanh) { return compute_complex_atanh(a); }
// clang-format on

MAP(acosh) {
  const Complex w = compute_complex_asin_or_acos(a, true);
  return make_complex(component_abs(w.im), component_copysign(w.re, a.im));
}

#undef MAP
#endif
