#include "matrix/ops/map/widen.h"

#include "matrix/core/allocation.h"
#include "matrix/ops/map/map.h"

KmStatus km_widen_and_submit(KmSubmitFn *submit, const void *args, KmWidenedOperand first,
                             KmWidenedOperand second) {
  const KmWidenedOperand operand = km_needs_widening(first) ? first : second;
  const KmDense stored = *operand.view;
  KmDense wide;
  KM_TRY(km_allocate_dense(&wide, stored.rows, stored.cols, km_get_compute_dtype(stored.dtype),
                           km_get_device_id(&stored)));
  *operand.view = wide;
  KmStatus status = operand.use & KM_READS ? km_copy_dense(&wide, &stored, KM_NO_TRANS) : KM_OK;
  if (status == KM_OK) status = km_submit_widened(submit, args, first, second);
  if (status == KM_OK && operand.use != KM_READS)
    status = km_copy_dense(&stored, &wide, KM_NO_TRANS);
  *operand.view = stored;
  km_free_dense(&wide);
  return status;
}
