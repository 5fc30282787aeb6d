/* Maps with complex operands. Each function that returns a status validates its own arguments. */
#ifndef KM_MATRIX_OPS_MAP_COMPLEX_H
#define KM_MATRIX_OPS_MAP_COMPLEX_H

#include "matrix/ops/map/map.h"

/* Whether km_run_map accepts a complex dst for this formula and these inputs. */
bool km_has_complex_form(KmMapOp op, const KmDense *dst, const KmMapInput *in);
/* Runs the complex form with the scalars that make it equal to the real formula. */
KmStatus km_run_complex_form(KmMapOp op, const KmDense *dst, const KmMapInput *in, double p,
                             double q);

/* b is valid, and has the dtype and the device of a, which has been validated. */
static inline KmStatus km_check_matching_complex_operand(const KmDense *a, const KmDense *b) {
  KM_TRY(km_check_complex_operand(b));
  KM_TRY(km_check_same_dtype(a, b));
  return km_check_same_device(a, b);
}

/* dst = dst + value. */
static inline KmStatus km_add_complex_scalar(const KmDense *dst, KmC128 value) {
  return km_run_complex_map(KM_MAP_shift, dst, KM_INPUTS({dst}), value, 0);
}

/* dst = op(src). With `converts`, the precision of src may differ from that of dst. */
static inline KmStatus km_run_complex_unary(KmMapOp op, const KmDense *dst, const KmDense *src,
                                            bool converts) {
  return km_run_complex_map(op, dst, KM_INPUTS({src, KM_DIRECT, converts}), 1, 0);
}

/* dst = re + i * im. */
static inline KmStatus km_combine_components(const KmDense *dst, const KmDense *re,
                                             const KmDense *im) {
  const KmMapInput components[] = {{re, .converts = true}, {im, .converts = true}};
  return km_run_complex_map(KM_MAP_from_parts, dst, components, 0, 0);
}

#endif
