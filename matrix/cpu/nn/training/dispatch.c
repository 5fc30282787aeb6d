/* Selects the precision and the instruction set of the CPU's training kernels. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

KM_DEFINE_CPU_DISPATCH(km_cpu_run_ctc_loss, KmCtcArgs, args->logits.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_sum_gradient_squares, KmParameterBatchArgs,
                       args->step.compute_dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_begin_optimizer_step, KmOptimizerStepArgs, args->compute_dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_update_parameters, KmParameterBatchArgs, args->step.compute_dtype)
