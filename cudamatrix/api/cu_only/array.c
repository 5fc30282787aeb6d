/* Copies between KmCuArray and KmArray. */
#include <kmat/cu_array.h>

#include "cudamatrix/api/mixed_operands.h"
#include "cudamatrix/runtime/default_device.h"
#include "matrix/ops/index/array.h"

KmStatus km_cu_array_copy_from_host(KmCuArray *dst, const KmArray *src) {
  return KM_RUN(km_copy_integers(VECTOR_AS_DENSE(dst), VECTOR_AS_DENSE(src)));
}

KmStatus km_cu_array_copy_to_host(const KmCuArray *src, KmArray *dst) {
  return KM_RUN(km_copy_integers(VECTOR_AS_DENSE(dst), VECTOR_AS_DENSE(src)));
}

KmStatus km_cu_array_assign_from_host(KmCuArray *dst, const KmArray *src) {
  KmDense d = KM_DENSE_OF_VECTOR(dst, "dst");
  const KmStatus status =
      KM_RUN(km_assign_integers(&d, VECTOR_AS_DENSE(src), km_cu_get_default_device));
  if (status == KM_OK) *dst = (KmCuArray){d.data, d.cols, d.dtype, d.memory};
  return status;
}

KmStatus km_cu_array_assign_to_host(const KmCuArray *src, KmArray *dst) {
  KmDense d = KM_DENSE_OF_VECTOR(dst, "dst");
  const KmStatus status =
      KM_RUN(km_assign_integers(&d, VECTOR_AS_DENSE(src), km_host_get_default_device));
  if (status == KM_OK) *dst = (KmArray){d.data, d.cols, d.dtype, d.memory};
  return status;
}
