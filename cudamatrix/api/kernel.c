/* The two functions behind <kmat/kernel.h>. They report a failure under the kernel's name. */
#include <kmat/cu_types.h>

#include "cudamatrix/jit/prepare.h"
#include "cudamatrix/runtime/default_device.h"
#include "matrix/core/recording.h"
#include "matrix/ops/user_kernel.h"

static KmDense make_operand(const KmArgument *argument, const char *name) {
  const void *p = argument->pointer;
  switch (argument->kind) {
    case KM_ARGUMENT_MATRIX: return KM_DENSE_OF_MATRIX((const KmMatrix *)p, name);
    case KM_ARGUMENT_CU_MATRIX: return KM_DENSE_OF_MATRIX((const KmCuMatrix *)p, name);
    case KM_ARGUMENT_VECTOR: return KM_DENSE_OF_VECTOR((const KmVector *)p, name);
    case KM_ARGUMENT_CU_VECTOR: return KM_DENSE_OF_VECTOR((const KmCuVector *)p, name);
    case KM_ARGUMENT_ARRAY: return KM_DENSE_OF_VECTOR((const KmArray *)p, name);
    default: return KM_DENSE_OF_VECTOR((const KmCuArray *)p, name);
  }
}

static KmStatus run_kernel(KmKernel *kernel, const KmArgument *arguments) {
  KM_TRY(km_check_kernel(kernel));
  if (!arguments) return KM_FAIL(KM_ERR_ARGUMENT, "arguments is a null pointer");
  KmKernelCall call;
  call.arguments = arguments;
  for (int i = 0; i < kernel->count; i++) {
    if (!km_is_operand_argument(&arguments[i])) continue;
    call.operands[i] = make_operand(&arguments[i], kernel->parameters[i].name);
    const KmArgumentKind kind = arguments[i].kind;
    if (kind == KM_ARGUMENT_MATRIX || kind == KM_ARGUMENT_VECTOR || kind == KM_ARGUMENT_ARRAY)
      km_report_host_access();
  }
  KM_TRY(km_bind_kernel_call(&call, kernel, km_cu_get_default_device));
  const KmUserKernelArgs *args = &call.args;
  if ((args->rows == 0 || args->cols == 0) && args->sum_count == 0) return KM_OK;
  if (args->device_id != KM_HOST) KM_TRY(km_prepare_user_kernel(args));
  return km_submit_kernel_call(&call);
}

KmStatus km_kernel_run(KmKernel *kernel, const KmArgument *arguments) {
  km_begin_call();
  return km_end_call(kernel ? kernel->name : __func__, run_kernel(kernel, arguments), true);
}

/* Compiles the variant for small operands that are stored in their parameters' types. */
static KmStatus compile_precision(KmKernel *kernel, KmDtype real_dtype, int device_id) {
  KmUserKernelArgs args = {.kernel = kernel, .real_dtype = real_dtype, .device_id = device_id};
  for (int i = 0; i < km_min(kernel->count, KM_MAX_PARAMETERS); i++)
    args.stored_dtypes[i] = km_get_slot_dtype(&args, i);
  return km_prepare_user_kernel(&args);
}

static KmStatus compile_kernel(KmKernel *kernel) {
  KM_TRY(km_check_kernel(kernel));
  int device_id;
  KM_TRY(km_cu_get_default_device(&device_id));
  if (kernel->loops[KM_F32][0]) KM_TRY(compile_precision(kernel, KM_F32, device_id));
  return compile_precision(kernel, KM_F64, device_id);
}

KmStatus km_kernel_compile(KmKernel *kernel) {
  km_begin_call();
  return km_end_call(kernel ? kernel->name : __func__, compile_kernel(kernel), false);
}
