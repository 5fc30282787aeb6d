/* Cholesky factorization on a GPU. */
#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/linalg/cusolver.h"
#include "cudamatrix/kernels/linalg/launchers.h"

/* Up to this size the time is mostly latency, which is lower in kmat's kernel than in cuSOLVER's.
 */
constexpr int MAX_ROW_BYTES = 8192;

static KmStatus factorize_with_cusolver(KmQueue *queue, const KmDense *w, int64_t *failed_pivot) {
  KM_BEGIN_SOLVER_CALL(call, queue, w);
  KM_PREPARE_AND_RUN_SOLVER(call, Xpotrf, CUBLAS_FILL_MODE_LOWER, w->rows, call.type, w->data,
                            w->rows, call.type);
  return km_wait_for_solver(&call, failed_pivot);
}

KmStatus km_gpu_run_cholesky(KmQueue *queue, const KmCholeskyArgs *args) {
  const KmDense *w = &args->matrix;
  KM_TRY(km_queue_check_not_recording(queue, "a factorization"));
  const int64_t element_size = (int64_t)km_dtype_size(w->dtype);
  const bool uses_cusolver = w->rows * element_size > MAX_ROW_BYTES;
  int64_t solver_pivot = 0;
  if (uses_cusolver) KM_TRY(factorize_with_cusolver(queue, w, &solver_pivot));

  constexpr int VECTOR_COUNT = 2 * KM_FACTOR_PROBE_COUNT + 1;
  KM_SCRATCH(scratch, w->dtype, queue->device_id);
  KmDense workspace;
  KM_TRY(km_allocate_scratch(&scratch, &workspace, VECTOR_COUNT + 1,
                             km_round_up(w->rows, KM_GPU_INVERSE_BLOCK_SIZE)));
  KM_TRY(
      km_check_cuda(cudaMemsetAsync(workspace.data, 0xff,
                                    workspace.rows * workspace.cols * element_size, queue->stream),
                    "initializing a workspace"));
  const KmFactor factor = {*w, km_get_element_address(&workspace, VECTOR_COUNT, 0),
                           args->inverse_norm ? workspace.data : nullptr};
  if (!uses_cusolver) KM_TRY(KM_GPU_VARIANT(km_launch_cholesky, w->dtype)(queue, &factor));

  uint64_t sequence_number;
  double result[2];
  KM_TRY(km_queue_expect_result(queue, &sequence_number));
  KM_TRY(KM_GPU_VARIANT(km_launch_factor_check, w->dtype)(queue, &factor));
  KM_TRY(km_queue_receive_result(queue, result));
  const int64_t pivot = (int64_t)result[0];
  *args->failed_pivot = solver_pivot && pivot ? km_min(solver_pivot, pivot) : solver_pivot + pivot;
  if (args->inverse_norm) *args->inverse_norm = result[1];
  return KM_OK;
}
