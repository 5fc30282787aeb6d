#include <stdlib.h>

#include "cudamatrix/api/dlpack/tensors.h"
#include "cudamatrix/runtime/default_device.h"
#include "cudamatrix/runtime/gpu.h"
#include "matrix/core/recording.h"

/* The consumer receives one of the two tensors. */
typedef struct Export {
  DLManagedTensor unversioned;
  DLManagedTensorVersioned versioned;
  int64_t shape[2], strides[2];
  KmMemory memory; /* retained, if it has a block */
  struct CUstream_st *stream;
} Export;

static bool needs_stream_ordering(const Export *e) {
  return e->memory.device_id != KM_HOST && e->stream != KM_NO_STREAM;
}

static void end_export(Export *e) {
  KmBlock *block = e->memory.block;
  if (block && needs_stream_ordering(e)) km_gpu_track_consumer_stream(e->memory, e->stream);
  if (block) block->kind->remove_reference(block);
  free(e);
}

static void delete_unversioned(DLManagedTensor *self) { end_export(self->manager_ctx); }
static void delete_versioned(DLManagedTensorVersioned *self) { end_export(self->manager_ctx); }

static KmStatus describe_tensor(Export *e, const KmDense *d, KmTensorKind kind) {
  int device_id = km_get_device_id(d);
  if (kind.is_cu && km_is_empty(d)) KM_TRY(km_cu_get_default_device(&device_id));
  const int first_dimension = 2 - kind.dimension_count;
  const DLTensor tensor = {
      .data = d->data,
      .device = {device_id == KM_HOST ? kDLCPU : kDLCUDA, device_id == KM_HOST ? 0 : device_id - 1},
      .ndim = kind.dimension_count,
      .dtype = km_get_dlpack_type(kind.is_integer && !km_is_integer(d->dtype) ? KM_I32 : d->dtype),
      .shape = e->shape + first_dimension,
      .strides = e->strides + first_dimension};
  e->unversioned = (DLManagedTensor){tensor, e, delete_unversioned};
  e->versioned = (DLManagedTensorVersioned){{1, 0}, e, delete_versioned, 0, tensor};
  return KM_OK;
}

static KmStatus retain_for_consumer(const Export *e) {
  KM_TRY(km_check_not_recording("an export"));
  /* This orders the current queue, and so the consumer, after the block's previous owner. */
  km_report_storage_use(e->memory, KM_STORAGE_REFERENCED);
  if (needs_stream_ordering(e))
    KM_TRY(km_gpu_order_consumer_stream(e->memory.device_id, e->stream));
  KmBlock *block = e->memory.block;
  if (!block || block->kind->add_reference(block, e->memory.generation)) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT, "the memory of x was freed during the call");
}

static KmStatus begin_export(const KmDense *d, KmTensorKind kind, struct CUstream_st *stream,
                             const void *tensor_address, Export **output) {
  KM_TRY(kind.is_integer ? km_check_integer_operand(d) : km_check_float_operand(d));
  if (!tensor_address) return KM_FAIL(KM_ERR_ARGUMENT, "tensor is a null pointer");
  Export *e = malloc(sizeof *e);
  if (!e) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for a DLPack tensor");
  *e = (Export){.shape = {d->rows, d->cols},
                .strides = {d->stride, 1},
                .memory = km_is_empty(d) ? (KmMemory){0} : d->memory,
                .stream = stream};
  KmStatus status = describe_tensor(e, d, kind);
  if (status == KM_OK) status = retain_for_consumer(e);
  if (status == KM_OK) {
    *output = e;
  } else {
    free(e);
  }
  return status;
}

KmStatus km_export_tensor(const KmDense *d, KmTensorKind kind, struct CUstream_st *stream,
                          DLManagedTensor **tensor) {
  Export *e;
  KM_TRY(begin_export(d, kind, stream, tensor, &e));
  *tensor = &e->unversioned;
  return KM_OK;
}

KmStatus km_export_versioned_tensor(const KmDense *d, KmTensorKind kind, struct CUstream_st *stream,
                                    DLManagedTensorVersioned **tensor) {
  Export *e;
  KM_TRY(begin_export(d, kind, stream, tensor, &e));
  *tensor = &e->versioned;
  return KM_OK;
}
