/* The front end of <kmat/dlpack.h>. */
#ifndef KM_CUDAMATRIX_API_DLPACK_TENSORS_H
#define KM_CUDAMATRIX_API_DLPACK_TENSORS_H

#include <dlpack/dlpack.h>
#include <kmat/dlpack.h>

#include "matrix/core/allocation.h"

/* Headers from before DLPack 1 lack this part of its ABI. */
#ifndef DLPACK_MAJOR_VERSION
typedef struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

constexpr int DLPACK_FLAG_BITMASK_READ_ONLY = 1;
#endif

/* The public type of the object. */
typedef struct KmTensorKind {
  int dimension_count;
  bool is_integer, is_cu;
} KmTensorKind;

static inline DLDataType km_get_dlpack_type(KmDtype dtype) {
#define X(dtype, name, bytes, dtype_class, compute, dlpack_code, ...) {dlpack_code, 8 * (bytes), 1},
  static const DLDataType types[] = {KM_DTYPES(X)};
#undef X
  return types[dtype];
}

KmStatus km_export_tensor(const KmDense *d, KmTensorKind kind, struct CUstream_st *stream,
                          DLManagedTensor **tensor);
KmStatus km_export_versioned_tensor(const KmDense *d, KmTensorKind kind, struct CUstream_st *stream,
                                    DLManagedTensorVersioned **tensor);
KmStatus km_import_tensor(KmDense *d, KmTensorKind kind, DLManagedTensor *tensor);
KmStatus km_import_versioned_tensor(KmDense *d, KmTensorKind kind,
                                    DLManagedTensorVersioned *tensor);

#endif
