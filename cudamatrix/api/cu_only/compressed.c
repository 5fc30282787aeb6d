/* Compressed matrices between the host type and the Cu type. */
#include "cudamatrix/api/cu_compressed_operands.h"
#include "cudamatrix/runtime/default_device.h"
#include "matrix/core/recording.h"

KmStatus km_cu_compressed_assign_from_host(KmCuCompressedMatrix *dst,
                                           const KmCompressedMatrix *src) {
  KmCompressed updated = from_compressed(dst);
  km_report_host_access();
  return store_compressed(dst, &updated,
                          KM_RUN(km_codec_assign(&updated, src, km_cu_get_default_device)));
}

KmStatus km_cu_compressed_assign_to_host(const KmCuCompressedMatrix *src, KmCompressedMatrix *dst) {
  km_report_host_access();
  return KM_RUN(km_codec_assign(dst, AS_COMPRESSED(src), km_host_get_default_device));
}

KmStatus km_cu_matrix_copy_from_compressed(KmCuMatrix *dst, const KmCompressedMatrix *src,
                                           KmTrans trans) {
  const KmDense d = KM_DENSE_OF_MATRIX(dst, "dst");
  km_report_host_access();
  return KM_RUN(km_codec_decode(&d, src, trans));
}
