/* The copies of packed matrices between the host types and the Cu types. */
#include <kmat/cu_packed.h>

#include "cudamatrix/runtime/default_device.h"
#include "matrix/ops/packed/packed.h"

#define RETURN_AFTER_ASSIGN(structure, get_default_device)                        \
  KmStructuredOperand updated = KM_OPERAND_OF_PACKED(dst, structure, "dst");      \
  const KmStructuredOperand source = KM_OPERAND_OF_PACKED(src, structure, "src"); \
  km_report_host_access();                                                        \
  KM_TRY(KM_RUN(km_packed_assign(&updated, &source, get_default_device)));        \
  if (dst) KM_SET_PACKED(dst, &updated);                                          \
  return KM_OK

KmStatus km_cu_sp_matrix_assign_from_host(KmCuSpMatrix *dst, const KmSpMatrix *src) {
  RETURN_AFTER_ASSIGN(KM_SYMMETRIC, km_cu_get_default_device);
}

KmStatus km_cu_tp_matrix_assign_from_host(KmCuTpMatrix *dst, const KmTpMatrix *src) {
  RETURN_AFTER_ASSIGN(KM_TRIANGULAR, km_cu_get_default_device);
}

KmStatus km_cu_sp_matrix_assign_to_host(const KmCuSpMatrix *src, KmSpMatrix *dst) {
  RETURN_AFTER_ASSIGN(KM_SYMMETRIC, km_host_get_default_device);
}

KmStatus km_cu_tp_matrix_assign_to_host(const KmCuTpMatrix *src, KmTpMatrix *dst) {
  RETURN_AFTER_ASSIGN(KM_TRIANGULAR, km_host_get_default_device);
}
