/* Temporary copies of operands. */
#ifndef KM_MATRIX_OPS_SCRATCH_H
#define KM_MATRIX_OPS_SCRATCH_H

#include "matrix/core/scratch.h"
#include "matrix/ops/storage.h"

/* *d = op(src), from any device and dtype. Error messages call the copy by the name of src. */
static inline KmStatus km_copy_to_scratch(KmScratch *scratch, KmDense *d, const KmDense *src,
                                          KmTrans trans) {
  KM_TRY(km_allocate_scratch(scratch, d, km_get_op_rows(src, trans), km_get_op_cols(src, trans)));
  d->name = src->name;
  return km_transfer_dense(d, src, trans);
}

#endif
