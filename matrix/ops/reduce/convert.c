#include "matrix/core/allocation.h"
#include "matrix/ops/map/map.h"
#include "matrix/ops/reduce/submit.h"

/* Repeats km_submit_widened_reduction with a temporary in place of input i. */
static KmStatus widen_input_and_submit(KmReduction *reduction, int i) {
  KmReduceArgs *args = &reduction->args;
  const KmDense *stored = reduction->in[i];
  args->dtype = km_get_compute_dtype(args->dtype);
  KmDense wide;
  KM_TRY(km_allocate_dense(&wide, stored->rows, stored->cols, args->dtype, args->device_id));
  reduction->in[i] = &wide;
  args->in[i].data = wide.data;
  /* A packed view keeps its layout, for which the caller may have chosen another stride. */
  if (!km_is_packed(stored)) args->in[i].stride = wide.stride;
  KmStatus status = km_copy_dense(&wide, stored, KM_NO_TRANS);
  if (status == KM_OK) status = km_submit_widened_reduction(reduction);
  reduction->in[i] = stored;
  km_free_dense(&wide);
  return status;
}

KmStatus km_submit_widened_reduction(KmReduction *reduction) {
  for (int i = 0; i < 2; i++) {
    if (reduction->in[i] && km_is_storage_only(reduction->in[i]->dtype))
      return widen_input_and_submit(reduction, i);
  }
  return km_submit_reduction(reduction);
}
