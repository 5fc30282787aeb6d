/* cuSOLVER, which is loaded on first use, and the state of one call to it. */
#ifndef KM_CUDAMATRIX_KERNELS_LINALG_CUSOLVER_H
#define KM_CUDAMATRIX_KERNELS_LINALG_CUSOLVER_H

#include <cusolverDn.h>

#include "cudamatrix/runtime/library.h"
#include "cudamatrix/runtime/queue.h"
#include "matrix/core/scratch.h"

#define KM_CUSOLVER_FUNCTIONS(X)  \
  X(cusolverDnCreate)             \
  X(cusolverDnCreateParams)       \
  X(cusolverDnSetStream)          \
  X(cusolverDnXpotrf_bufferSize)  \
  X(cusolverDnXpotrf)             \
  X(cusolverDnXgetrf_bufferSize)  \
  X(cusolverDnXgetrf)             \
  X(cusolverDnXgetrs)             \
  X(cusolverDnXsyevd_bufferSize)  \
  X(cusolverDnXsyevd)             \
  X(cusolverDnXgesvd_bufferSize)  \
  X(cusolverDnXgesvd)             \
  X(cusolverDnXgesvdp_bufferSize) \
  X(cusolverDnXgesvdp)            \
  X(cusolverDnXgeev_bufferSize)   \
  X(cusolverDnXgeev)              \
  X(cusolverDnXgeqrf_bufferSize)  \
  X(cusolverDnXgeqrf)             \
  X(cusolverDnSorgqr_bufferSize)  \
  X(cusolverDnSorgqr)             \
  X(cusolverDnDorgqr_bufferSize)  \
  X(cusolverDnDorgqr)

typedef struct KmCusolver {
  KM_CUSOLVER_FUNCTIONS(KM_LIBRARY_FIELD)
} KmCusolver;

/* The workspaces are freed when the variable goes out of scope. */
typedef struct KmSolverCall {
  const KmCusolver *lib;
  KmQueue *queue;
  cusolverDnHandle_t handle;
  cusolverDnParams_t params;
  cudaDataType type;
  int *info;
  int64_t rows, cols; /* of the matrix, for error messages */
  size_t device_bytes, host_bytes;
  void *device_workspace, *host_workspace;
  KmScratch scratch;
} KmSolverCall;

static inline void km_end_solver_call(KmSolverCall *call) { km_free_scratch(&call->scratch); }
/* Initializes *call for the dtype and shape of w. Fails while the queue is being recorded. */
KmStatus km_begin_solver_call(KmSolverCall *call, KmQueue *queue, const KmDense *w);
#define KM_BEGIN_SOLVER_CALL(name, queue, w)                            \
  __attribute__((cleanup(km_end_solver_call))) KmSolverCall name = {0}; \
  KM_TRY(km_begin_solver_call(&(name), queue, w))

KmStatus km_check_cusolver(cusolverStatus_t status);
/* The same for the workspace query of `routine`, which is where cuSOLVER rejects a large matrix. */
KmStatus km_check_workspace_query(const KmSolverCall *call, const char *routine,
                                  cusolverStatus_t status);
/* Allocates the workspaces whose sizes have been set. */
KmStatus km_allocate_solver_workspaces(KmSolverCall *call);
/* Waits for the call, and fetches its `info`. A negative one is an error. */
KmStatus km_wait_for_solver(KmSolverCall *call, int64_t *info);

/* Queries and allocates the workspaces of a 64-bit routine. */
#define KM_PREPARE_SOLVER(call, name, ...)                                                   \
  KM_TRY(km_check_workspace_query(                                                           \
      &(call), #name,                                                                        \
      (call).lib->cusolverDn##name##_bufferSize((call).handle, (call).params, __VA_ARGS__,   \
                                                &(call).device_bytes, &(call).host_bytes))); \
  KM_TRY(km_allocate_solver_workspaces(&(call)))
#define KM_SOLVER_WORKSPACES(call)                                                        \
  (call).device_workspace, (call).device_bytes, (call).host_workspace, (call).host_bytes, \
      (call).info
#define KM_RUN_SOLVER(call, name, ...) \
  KM_TRY(km_check_cusolver((call).lib->cusolverDn##name((call).handle, (call).params, __VA_ARGS__)))
/* For a routine whose query takes the same arguments. */
#define KM_PREPARE_AND_RUN_SOLVER(call, name, ...) \
  KM_PREPARE_SOLVER(call, name, __VA_ARGS__);      \
  KM_RUN_SOLVER(call, name, __VA_ARGS__, KM_SOLVER_WORKSPACES(call))

#endif
