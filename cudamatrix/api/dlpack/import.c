#include "cudamatrix/api/dlpack/tensors.h"
#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/gpu.h"
#include "cudamatrix/runtime/pool/host_pool.h"
#include "matrix/core/views.h"

static KmStatus read_dtype(DLDataType type, KmTensorKind kind, KmDtype *dtype) {
  const KmDtypeMask accepted =
      kind.is_integer ? KM_INTEGER_DTYPES : KM_REAL_DTYPES | KM_COMPLEX_DTYPES;
  for (int i = 0; i < KM_DTYPE_COUNT; i++) {
    *dtype = (KmDtype)i;
    const DLDataType candidate = km_get_dlpack_type(*dtype);
    if (km_dtype_is_in(*dtype, accepted) && candidate.code == type.code &&
        candidate.bits == type.bits && candidate.lanes == type.lanes) {
      return KM_OK;
    }
  }
  return KM_FAIL(KM_ERR_DTYPE, "tensor has dtype (code %d, %d bits, %d lanes); expected %s",
                 type.code, type.bits, type.lanes, km_format_dtype_names(accepted).text);
}

/* The stride of a dimension of size 1 is arbitrary. */
static KmStatus read_stride(const DLTensor *t, int64_t rows, int64_t cols, int64_t *stride) {
  *stride = cols;
  if (!t->strides || rows <= 0 || cols <= 0) return KM_OK;
  const int64_t last_stride = t->strides[t->ndim - 1];
  if (cols > 1 && last_stride != 1) {
    return KM_FAIL(KM_ERR_SHAPE, "tensor's last stride is %" PRId64 "; expected 1", last_stride);
  }
  if (rows > 1) *stride = t->strides[0];
  return KM_OK;
}

/* *view is on the host until the caller sets its device. */
static KmStatus read_layout(const DLTensor *t, KmTensorKind kind, KmDense *view) {
  if (t->ndim != kind.dimension_count) {
    return KM_FAIL(KM_ERR_SHAPE, "tensor's ndim is %d; expected %d", t->ndim, kind.dimension_count);
  }
  if (!t->shape) return KM_FAIL(KM_ERR_ARGUMENT, "tensor's shape is a null pointer");
  KmDtype dtype;
  KM_TRY(read_dtype(t->dtype, kind, &dtype));
  const int64_t rows = t->ndim == 2 ? t->shape[0] : 1, cols = t->shape[t->ndim - 1];
  int64_t stride;
  KM_TRY(read_stride(t, rows, cols, &stride));
  void *data = t->data ? (char *)t->data + t->byte_offset : nullptr;
  return km_wrap_dense(view, data, dtype, rows, cols, stride, km_host_find_device);
}

/* DLPack specifies device_id 0 for managed memory, which every GPU can access. Such a tensor
 * belongs on the selected GPU, where the other operands are. */
static KmStatus get_gpu_number(DLDevice device, int *gpu_number) {
  *gpu_number = device.device_id;
  if (device.device_type != kDLCUDAManaged || device.device_id != 0) return KM_OK;
  int selected_device_id;
  KM_TRY(km_cu_get_default_device(&selected_device_id));
  if (selected_device_id != KM_HOST) *gpu_number = selected_device_id - 1;
  return KM_OK;
}

static KmStatus read_device_id(DLDevice device, KmTensorKind kind, const void *data,
                               int *device_id) {
  *device_id = KM_HOST;
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return KM_OK;
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged) {
    return KM_FAIL(KM_ERR_DEVICE, "tensor's device_type is %d; expected a CPU or CUDA type",
                   (int)device.device_type);
  }
  if (!kind.is_cu)
    return KM_FAIL(KM_ERR_DEVICE, "tensor is on a GPU; expected host memory, or a Cu type as x");
  if (!data) return KM_OK;
  int gpu_number;
  KM_TRY(get_gpu_number(device, &gpu_number));
  KM_TRY(km_cu_start_gpu(gpu_number, device_id));
  KM_TRY(km_gpu_find_device(data, device_id));
  if (*device_id == gpu_number + 1) return KM_OK;
  return KM_FAIL(KM_ERR_DEVICE, "tensor's device_id is %d; expected %d, the GPU of its data",
                 device.device_id, *device_id - 1);
}

/* A pool with no memory of its own, which tracks the imported host tensors. */
static KmPool *_Atomic host_pool;

static KmStatus find_pool(int device_id, KmPool **pool) {
  static const KmChunkSource no_source;
  if (device_id != KM_HOST) return km_gpu_get_pool(device_id, pool);
  KM_TRY(km_ensure_host_pool(&host_pool, &no_source, true));
  *pool = host_pool;
  return KM_OK;
}

static KmStatus take_ownership(KmDense *d, KmTensorKind kind, const DLTensor *tensor,
                               KmExternalMemory external) {
  KM_TRY(km_check_any_operand(d));
  if (d->memory.role != KM_OWNER) {
    return KM_FAIL(KM_ERR_ARGUMENT,
                   KM_OPERAND " is a view, which cannot own a tensor; expected an owner",
                   KM_OPERAND_OF(d));
  }
  KmDense imported;
  int device_id;
  KM_TRY(read_layout(tensor, kind, &imported));
  KM_TRY(read_device_id(tensor->device, kind, imported.data, &device_id));
  if (imported.data) {
    KmPool *pool;
    KM_TRY(find_pool(device_id, &pool));
    KM_TRY(km_pool_import_memory(pool, external, &imported.memory));
  } else {
    imported.memory = (KmMemory){0};
    external.deleter(external.context);
  }
  km_free_dense(d);
  *d = imported;
  return KM_OK;
}

static void delete_unversioned(void *context) {
  DLManagedTensor *tensor = context;
  if (tensor->deleter) tensor->deleter(tensor);
}

static void delete_versioned(void *context) {
  DLManagedTensorVersioned *tensor = context;
  if (tensor->deleter) tensor->deleter(tensor);
}

static KmStatus reject_null_tensor(void) {
  return KM_FAIL(KM_ERR_ARGUMENT, "tensor is a null pointer");
}

KmStatus km_import_tensor(KmDense *d, KmTensorKind kind, DLManagedTensor *tensor) {
  if (!tensor) return reject_null_tensor();
  return take_ownership(d, kind, &tensor->dl_tensor,
                        (KmExternalMemory){delete_unversioned, tensor});
}

KmStatus km_import_versioned_tensor(KmDense *d, KmTensorKind kind,
                                    DLManagedTensorVersioned *tensor) {
  if (!tensor) return reject_null_tensor();
  if (tensor->version.major != 1) {
    return KM_FAIL(KM_ERR_UNSUPPORTED, "tensor is of DLPack %u; expected major version 1",
                   tensor->version.major);
  }
  if (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) {
    return KM_FAIL(KM_ERR_UNSUPPORTED, "tensor is read-only; expected a writable tensor");
  }
  return take_ownership(d, kind, &tensor->dl_tensor, (KmExternalMemory){delete_versioned, tensor});
}
