/* Runs an operation that has no kernels for storage-only dtypes on temporaries of the compute
 * dtype. */
#ifndef KM_MATRIX_OPS_MAP_WIDEN_H
#define KM_MATRIX_OPS_MAP_WIDEN_H

#include "matrix/core/operation.h"

/* A checked real operand, as a field of an operation's arguments. A null `view` means none. */
typedef struct KmWidenedOperand {
  KmDense *view;
  KmOperandUse use;
} KmWidenedOperand;

typedef KmStatus KmSubmitFn(const void *args);

static inline bool km_needs_widening(KmWidenedOperand operand) {
  return operand.view && km_is_storage_only(operand.view->dtype);
}

/* km_submit_widened, where an operand needs a temporary. */
KmStatus km_widen_and_submit(KmSubmitFn *submit, const void *args, KmWidenedOperand first,
                             KmWidenedOperand second);

/* Returns submit(args), with a temporary substituted for each operand that has a storage-only
 * dtype. Afterwards the temporaries of outputs are rounded into their operands. */
KM_INLINE KmStatus km_submit_widened(KmSubmitFn *submit, const void *args, KmWidenedOperand first,
                                     KmWidenedOperand second) {
  if (!km_needs_widening(first) && !km_needs_widening(second)) return submit(args);
  return km_widen_and_submit(submit, args, first, second);
}

#endif
