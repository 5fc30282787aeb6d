/* Selects the precision of the GPU's training kernels, and allocates their workspace. */
#include "cudamatrix/kernels/dispatch.h"

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/nn/training/launchers.h"
#include "matrix/core/scratch.h"

KM_DEFINE_GPU_DISPATCH(km_gpu_run_sum_gradient_squares, KmParameterBatchArgs,
                       args->step.compute_dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_begin_optimizer_step, KmOptimizerStepArgs, args->compute_dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_update_parameters, KmParameterBatchArgs, args->step.compute_dtype)

static KmStatus format_label_fault(const int64_t values[KM_FAULT_VALUE_COUNT]) {
  return km_reject_ctc_label(values[0], values[1], values[2], values[3]);
}

KmStatus km_gpu_run_ctc_loss(KmQueue *queue, const KmCtcArgs *args) {
  const int64_t count = args->losses.cols, pitch = args->label_segments.max_length + 1;
  KmCtcWorkspace workspace;
  KM_SCRATCH(scratch, KM_I32, queue->device_id);
  KM_TRY(km_allocate_scratch(&scratch, &workspace.label_order, count, pitch));
  scratch.dtype = KM_F64;
  KM_TRY(km_allocate_scratch(&scratch, &workspace.results, count, KM_CTC_RESULT_SIZE));
  scratch.dtype = km_get_compute_dtype(args->logits.dtype);
  KM_TRY(km_allocate_scratch(&scratch, &workspace.frames, count * args->logit_segments.max_length,
                             2 * (3 * pitch + 1)));
  KM_TRY(km_open_fault_sink(queue, format_label_fault, &workspace.sink));
  return KM_GPU_VARIANT(km_launch_ctc_loss, args->logits.dtype)(queue, args, &workspace);
}
