/* The sparse copies between the host types and the Cu types. */
#include <kmat/cu_sparse.h>

#include "cudamatrix/runtime/default_device.h"
#include "matrix/ops/sparse/sparse.h"

KmStatus km_cu_sparse_matrix_assign_from_host(KmCuSparseMatrix *dst, const KmSparseMatrix *src,
                                              KmTrans trans) {
  KM_RETURN_SPARSE(dst, KM_RUN(km_sparse_assign(&updated, KM_SPARSE_OPERAND(src), trans,
                                                km_cu_get_default_device)));
}

KmStatus km_cu_sparse_matrix_assign_to_host(const KmCuSparseMatrix *src, KmSparseMatrix *dst,
                                            KmTrans trans) {
  KM_RETURN_SPARSE(dst, KM_RUN(km_sparse_assign(&updated, KM_SPARSE_OPERAND(src), trans,
                                                km_host_get_default_device)));
}
