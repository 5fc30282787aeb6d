/* prepare.h for a build without CUDA. */
#include "cudamatrix/jit/prepare.h"

KmStatus km_prepare_user_kernel(const KmUserKernelArgs *) {
  return KM_FAIL(KM_ERR_UNSUPPORTED, "kmat was built without CUDA");
}
