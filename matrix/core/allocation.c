#include "matrix/core/allocation.h"

#include "matrix/core/operation.h"

KmStatus km_host_get_default_device(int *device_id) {
  *device_id = KM_HOST;
  return KM_OK;
}

KmStatus km_allocate_dense(KmDense *d, int64_t rows, int64_t cols, KmDtype dtype, int device_id) {
  *d = (KmDense){nullptr, rows, cols, cols, dtype};
  KmStatus status = km_check_size(rows, cols, dtype);
  if (status == KM_OK && rows && cols) {
    const size_t bytes = (size_t)(rows * cols) * km_dtype_size(dtype);
    status = km_get_backend(device_id)->allocate(device_id, bytes, &d->memory, &d->data);
  }
  if (status != KM_OK) *d = (KmDense){.dtype = d->dtype};
  return status;
}

void km_free_dense(KmDense *d) {
  if (d->memory.role != KM_OWNER) return;
  km_memory_release(d->memory);
  *d = (KmDense){.dtype = d->dtype};
}
