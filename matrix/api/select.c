/* The functions of <kmat/select.h>. */
#include <kmat/select.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/reduce/select.h"

KmStatus km_matrix_top_k_per_row(KmMatrix *values, KmArray *ids, const KmMatrix *src) {
  KmDense resized = RESIZABLE_DENSE(ids);
  const KmStatus status =
      KM_RUN(km_select_top_k(AS_DENSE(values), ids ? &resized : nullptr, AS_DENSE(src)));
  if (ids) *ids = to_array(&resized);
  return status;
}
