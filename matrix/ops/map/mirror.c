#include "matrix/ops/map/mirror.h"

#include "matrix/core/map.h"
#include "matrix/core/operation.h"
#include "matrix/ops/map/widen.h"

static KmStatus submit_mirror(const void *untyped_args) {
  const KmMirrorArgs *args = untyped_args;
  return KM_SUBMIT(mirror, km_get_device_id(&args->matrix), args, {&args->matrix, KM_UPDATES});
}

KmStatus km_run_mirror(const KmDense *m, KmMirror mode, double alpha) {
  KM_TRY(km_check_any_real_operand(m));
  if (mode != KM_MIRROR_ZERO_UPPER) KM_TRY(km_check_square(m));
  if (km_is_empty(m)) return KM_OK;
  KmMirrorArgs args = {*m, mode, alpha};
  return km_submit_widened(submit_mirror, &args, (KmWidenedOperand){&args.matrix, KM_UPDATES},
                           (KmWidenedOperand){});
}
