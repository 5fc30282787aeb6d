/* Maps with complex operands: their dtype rules, and the choice between the complex and the real
 * kernels. */
#include "matrix/ops/map/complex.h"

#include <complex.h>

#include "matrix/core/operation.h"
#include "matrix/ops/map/validation.h"

/* KM_C64 elements can be moved as doubles if they have the alignment of a double. */
static bool can_move_as_doubles(const KmDense *d) {
  return d->dtype == KM_C64 && (uintptr_t)d->data % sizeof(double) == 0;
}

/* dst = p * x + q * dst, on the real kernels if the components do not mix. */
static KmStatus run_complex_axpby(KmMapOp op, const KmDense *dst, const KmMapInput *in, KmC128 p,
                                  KmC128 q) {
  KmMapInput x = *in;
  const bool is_copy = p == 1 && q == 0;
  if (is_copy && x.access == KM_TRANSPOSED && can_move_as_doubles(dst) &&
      can_move_as_doubles(x.view)) {
    return km_copy_dense(KM_REF(km_reinterpret_as(*dst, KM_F64)),
                         KM_REF(km_reinterpret_as(*x.view, KM_F64)), KM_TRANS);
  }
  if (cimag(p) != 0 || cimag(q) != 0 || !km_is_complex(x.view->dtype) ||
      (x.access != KM_DIRECT && x.access != KM_PER_COL)) {
    return km_submit_map_with_copies(op, dst, in, true, p, q);
  }
  const KmDense real_dst = km_make_real_view(dst), real_x = km_make_real_view(x.view);
  x.view = &real_x;
  return is_copy ? km_run_map(KM_MAP_copy, &real_dst, &x, 0, 0)
                 : km_run_axpby(&real_dst, creal(p), x, creal(q));
}

KmStatus km_run_complex_map(KmMapOp op, const KmDense *dst, const KmMapInput *in, KmC128 p,
                            KmC128 q) {
  const KmComplexOp form = km_map_traits[op].complex_form;
  MapRules rules = {KM_COMPLEX_DTYPES, KM_ACCEPTED_DTYPES(map), true, true};
  if (form == KM_COMPLEX_from_parts) rules.input_dtypes = KM_REAL_DTYPES;
  if (km_complex_traits[form].result == KM_RESULT_REAL) {
    rules.dst_dtypes = KM_COMPUTE_DTYPES;
    rules.input_dtypes = KM_COMPLEX_DTYPES;
  }
  KM_TRY(check_operands(op, dst, in, rules));
  if (km_is_empty(dst)) return km_accept_empty(dst);
  if (form == KM_COMPLEX_copy) return run_complex_axpby(op, dst, in, p, q);
  return km_submit_map_with_copies(op, dst, in, true, p, q);
}

bool km_has_complex_form(KmMapOp op, const KmDense *dst, const KmMapInput *in) {
  const KmMapTraits traits = km_map_traits[op];
  for (int i = 0; in && i < traits.input_count; i++) {
    if (in[i].access == KM_GROUPED || in[i].access > KM_TRANSPOSED) return false;
    if (i >= km_complex_traits[traits.complex_form].input_count && in[i].view != dst) return false;
  }
  return traits.complex_form != KM_COMPLEX_none;
}

KmStatus km_run_complex_form(KmMapOp op, const KmDense *dst, const KmMapInput *in, double p,
                             double q) {
  switch (op) {
    case KM_MAP_copy:
    case KM_MAP_mul:
    case KM_MAP_div:
    case KM_MAP_square: return km_run_complex_map(op, dst, in, 1, 0);
    /* Adding -0 preserves the sign of a zero imaginary component. */
    case KM_MAP_shift: return km_run_complex_map(op, dst, in, __builtin_complex(p, -0.0), 0);
    default: return km_run_complex_map(op, dst, in, p, q);
  }
}

KmStatus km_run_complex_axpby(const KmDense *dst, KmC128 alpha, const KmDense *a, KmTrans trans,
                              KmC128 beta) {
  KM_TRY(km_check_any_trans(trans));
  const bool conjugates = trans == KM_CONJ_TRANS && km_is_complex(a->dtype);
  const KmMapInput in[] = {{a, trans ? KM_TRANSPOSED : KM_DIRECT, .converts = true}, {dst}};
  const KmMapOp op = conjugates ? KM_MAP_conj : beta == 0 ? KM_MAP_scale : KM_MAP_axpby;
  return km_run_complex_map(op, dst, in, alpha, beta);
}
