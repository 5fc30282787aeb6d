/* The linear algebra operations on a GPU. */
#include <limits.h>

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/gemm/cublas.h"
#include "cudamatrix/kernels/linalg/cusolver.h"

KM_DEFINE_GPU_DISPATCH(km_gpu_run_upper_inverse, KmUpperInverseArgs, args->matrix.dtype)

static KmStatus wait_for_convergence(KmSolverCall *call) {
  int64_t info;
  KM_TRY(km_wait_for_solver(call, &info));
  return km_check_converged(info);
}

KmStatus km_gpu_run_triangular_solve(KmQueue *queue, const KmTriangularSolveArgs *args) {
  return km_run_cublas_trsm(queue, &args->matrix, args->trans, &args->b);
}

KmStatus km_gpu_run_lu(KmQueue *queue, const KmLuArgs *args) {
  const KmDense *w = &args->matrix;
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  const int64_t n = w->rows;
  KM_PREPARE_SOLVER(call, Xgetrf, n, n, call.type, w->data, n, call.type);
  KM_RUN_SOLVER(call, Xgetrf, n, n, call.type, w->data, n, args->swaps.data, call.type,
                KM_SOLVER_WORKSPACES(call));
  int64_t info;
  return km_wait_for_solver(&call, &info);
}

KmStatus km_gpu_run_lu_solve(KmQueue *queue, const KmLuArgs *args) {
  const KmDense *w = &args->matrix;
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  KM_RUN_SOLVER(call, Xgetrs, args->trans ? CUBLAS_OP_N : CUBLAS_OP_T, w->rows, args->b.rows,
                call.type, w->data, w->rows, args->swaps.data, call.type, args->b.data, w->rows,
                call.info);
  return KM_OK;
}

static cusolverEigMode_t get_eig_mode(bool has_vectors) {
  return has_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

KmStatus km_gpu_run_symmetric_eig(KmQueue *queue, const KmSymmetricEigArgs *args) {
  const KmDense *w = &args->matrix;
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  KM_PREPARE_AND_RUN_SOLVER(call, Xsyevd, get_eig_mode(args->has_vectors), CUBLAS_FILL_MODE_LOWER,
                            w->rows, call.type, w->data, w->rows, call.type, args->values.data,
                            call.type);
  return wait_for_convergence(&call);
}

KmStatus km_gpu_run_svd(KmQueue *queue, const KmSvdArgs *args) {
  const KmDense *w = &args->matrix;
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  const int64_t m = w->cols, n = w->rows;
#define SVD_ARGUMENTS                                                                       \
  m, n, call.type, w->data, m, call.type, args->values.data, call.type, args->left.data, m, \
      call.type, args->right.data, n, call.type
  if (!args->is_polar_exact) {
    const signed char mode = args->left.data ? 'S' : 'N';
    KM_PREPARE_AND_RUN_SOLVER(call, Xgesvd, mode, mode, SVD_ARGUMENTS);
    return wait_for_convergence(&call);
  }
  double perturbation;
  int64_t info;
  KM_PREPARE_SOLVER(call, Xgesvdp, get_eig_mode(true), 1, SVD_ARGUMENTS);
  KM_RUN_SOLVER(call, Xgesvdp, get_eig_mode(true), 1, SVD_ARGUMENTS, KM_SOLVER_WORKSPACES(call),
                &perturbation);
#undef SVD_ARGUMENTS
  KM_TRY(km_wait_for_solver(&call, &info));
  *args->is_polar_exact = info == 0 && perturbation == 0;
  return KM_OK;
}

KmStatus km_gpu_run_general_eig(KmQueue *queue, const KmGeneralEigArgs *args) {
  const KmDense *w = &args->matrix;
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  const int64_t n = w->rows;
  KM_PREPARE_AND_RUN_SOLVER(call, Xgeev, get_eig_mode(false),
                            get_eig_mode(args->vectors.data != nullptr), n, call.type, w->data, n,
                            call.type, args->values.data, call.type, nullptr, n, call.type,
                            args->vectors.data, n, call.type);
  return wait_for_convergence(&call);
}

KmStatus km_gpu_run_qr(KmQueue *queue, const KmQrArgs *args) {
  const KmDense *w = &args->matrix;
  /* orgqr has only a 32-bit interface. This check precedes the factorization, which is slow. */
  if (w->rows * w->cols > INT_MAX) {
    return KM_FAIL(KM_ERR_SHAPE,
                   KM_OPERAND " is too large for cuSOLVER's orgqr; expected at most %d elements",
                   KM_OPERAND_OF(w), INT_MAX);
  }
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  KM_PREPARE_AND_RUN_SOLVER(call, Xgeqrf, w->cols, w->rows, call.type, w->data, w->cols, call.type,
                            args->tau.data, call.type);
  return wait_for_convergence(&call);
}

KmStatus km_gpu_run_qr_basis(KmQueue *queue, const KmQrArgs *args) {
  const KmDense *w = &args->matrix;
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  const int m = (int)w->cols, n = (int)w->rows;
  int size = 0;
#define CALL_ORGQR(suffix, ...)                                                                     \
  (call.type == CUDA_R_32F   ? call.lib->cusolverDnSorgqr##suffix(call.handle, m, n, n, w->data, m, \
                                                                  args->tau.data, __VA_ARGS__)      \
   : call.type == CUDA_R_64F ? call.lib->cusolverDnDorgqr##suffix(call.handle, m, n, n, w->data,    \
                                                                  m, args->tau.data, __VA_ARGS__)   \
                             : CUSOLVER_STATUS_NOT_SUPPORTED)
  KM_TRY(km_check_workspace_query(&call, "orgqr", CALL_ORGQR(_bufferSize, &size)));
  if (size < 0) return km_check_workspace_query(&call, "orgqr", CUSOLVER_STATUS_INVALID_VALUE);
  call.device_bytes = (size_t)size * km_dtype_size(w->dtype);
  KM_TRY(km_allocate_solver_workspaces(&call));
  return km_check_cusolver(CALL_ORGQR(, call.device_workspace, size, call.info));
#undef CALL_ORGQR
}
