#include "cudamatrix/kernels/linalg/cusolver.h"

#include <stdlib.h>

#include "cudamatrix/kernels/linalg/launchers.h"
#include "cudamatrix/runtime/library_memory.h"

static KmCusolver lib;
static const KmSymbol symbols[] = {KM_CUSOLVER_FUNCTIONS(KM_LIBRARY_SYMBOL){nullptr}};
static KmLibrary library = {"cuSOLVER", "libcusolver.so", CUSOLVER_VER_MAJOR, symbols};

/* Per-queue state. Each field is created once, so initialization can resume after a failure. */
typedef struct Handles {
  cusolverDnHandle_t handle;
  cusolverDnParams_t params;
  cudaStream_t stream; /* set when initialization is complete */
} Handles;

KmStatus km_check_cusolver(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return KM_OK;
  return KM_FAIL(km_get_library_failure_status(status == CUSOLVER_STATUS_ALLOC_FAILED),
                 "cuSOLVER failed with status %d", (int)status);
}

/* Several routines with 64-bit arguments still count their workspace in 32 bits. Their limits
 * depend on the cuSOLVER version, and the query reports them as an invalid value or as not
 * supported. */
KmStatus km_check_workspace_query(const KmSolverCall *call, const char *routine,
                                  cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_INVALID_VALUE && status != CUSOLVER_STATUS_NOT_SUPPORTED) {
    return km_check_cusolver(status);
  }
  return KM_FAIL(KM_ERR_SHAPE,
                 "a " KM_SHAPE " matrix exceeds the size limit of cuSOLVER's %s (status %d)",
                 KM_SHAPE_OF(call), routine, (int)status);
}

static KmStatus create_handles(Handles *handles, cudaStream_t stream) {
  KM_TRY(km_library_load(&library));
  if (!handles->handle) {
    cusolverDnHandle_t handle;
    KM_TRY(km_check_cusolver(lib.cusolverDnCreate(&handle)));
    handles->handle = handle;
  }
  if (!handles->params) KM_TRY(km_check_cusolver(lib.cusolverDnCreateParams(&handles->params)));
  KM_TRY(km_check_cusolver(lib.cusolverDnSetStream(handles->handle, stream)));
  handles->stream = stream;
  return KM_OK;
}

KmStatus km_begin_solver_call(KmSolverCall *call, KmQueue *queue, const KmDense *w) {
  static const cudaDataType types[] = {[KM_F32] = CUDA_R_32F, [KM_F64] = CUDA_R_64F};
  KM_TRY(km_queue_check_not_recording(queue, "a factorization"));
  if (!queue->state[KM_SLOT_LINALG]) queue->state[KM_SLOT_LINALG] = calloc(1, sizeof(Handles));
  Handles *handles = queue->state[KM_SLOT_LINALG];
  if (!handles) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate cuSOLVER's handles");
  /* A factorization that runs out of memory has overwritten its input, so it cannot be retried. */
  km_release_idle_memory(queue);
  if (handles->stream != queue->stream) KM_TRY(create_handles(handles, queue->stream));
  const cudaDataType type = types[w->dtype];
  *call = (KmSolverCall){&lib, queue,          handles->handle, handles->params,
                         type, queue->scratch, w->rows,         w->cols};
  return KM_OK;
}

static KmStatus allocate_bytes(KmScratch *scratch, int device_id, size_t bytes, void **data) {
  KmDense buffer;
  scratch->device_id = device_id;
  KM_TRY(km_allocate_scratch(scratch, &buffer, 1, km_ceil_div((int64_t)bytes, sizeof(float))));
  *data = buffer.data;
  return KM_OK;
}

KmStatus km_allocate_solver_workspaces(KmSolverCall *call) {
  KM_TRY(allocate_bytes(&call->scratch, call->queue->device_id, call->device_bytes + 1,
                        &call->device_workspace));
  return allocate_bytes(&call->scratch, KM_HOST, call->host_bytes, &call->host_workspace);
}

KmStatus km_wait_for_solver(KmSolverCall *call, int64_t *info) {
  uint64_t sequence_number;
  double result[2];
  KM_TRY(km_queue_expect_result(call->queue, &sequence_number));
  KM_TRY(km_launch_info_result(call->queue, call->info));
  KM_TRY(km_queue_receive_result(call->queue, result));
  *info = (int64_t)result[0];
  if (*info >= 0) return KM_OK;
  return KM_FAIL(KM_ERR_DEVICE, "cuSOLVER rejected argument number %" PRId64, -*info);
}
