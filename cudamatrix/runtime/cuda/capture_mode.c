/* Coexistence with stream captures that other libraries have begun. */
#include "cudamatrix/runtime/cuda/state.h"

static thread_local struct {
  int depth;
  enum cudaStreamCaptureMode caller_mode;
} scope;

KmStatus km_enter_gpu(const KmGpu *gpu, CUcontext *caller_context) {
  KM_TRY(km_enter_context(gpu, caller_context));
  if (scope.depth++ > 0) return KM_OK;
  scope.caller_mode = cudaStreamCaptureModeRelaxed;
  const cudaError_t error = cudaThreadExchangeStreamCaptureMode(&scope.caller_mode);
  if (error == cudaSuccess) return KM_OK;
  scope.depth = 0;
  km_leave_context(gpu, *caller_context);
  return km_check_cuda(error, "setting the thread's stream capture mode");
}

void km_leave_gpu(const KmGpu *gpu, CUcontext caller_context) {
  if (--scope.depth == 0) cudaThreadExchangeStreamCaptureMode(&scope.caller_mode);
  km_leave_context(gpu, caller_context);
}
