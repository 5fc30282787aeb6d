/* The front end of <kmat/kernel.h>. */
#ifndef KM_MATRIX_OPS_USER_KERNEL_H
#define KM_MATRIX_OPS_USER_KERNEL_H

#include "matrix/core/user_kernel.h"
#include "matrix/ops/storage.h"

typedef struct KmKernelCall {
  const KmArgument *arguments;
  KmDense operands[KM_MAX_PARAMETERS]; /* set only where km_is_operand_argument holds */
  KmUserKernelArgs args;
  bool needs_widening; /* an indexed operand has a storage-only dtype */
} KmKernelCall;

static inline bool km_is_operand_argument(const KmArgument *argument) {
  return argument->kind <= KM_ARGUMENT_CU_ARRAY;
}

/* `return` would skip the rest of a tile on the CPU, but only one position on a GPU. */
static inline KmStatus km_check_kernel(KmKernel *kernel) {
  if (!kernel) return KM_FAIL(KM_ERR_ARGUMENT, "kernel is a null pointer");
  if (!km_get_kernel_traits(kernel).has_return) return KM_OK;
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "%s:%d: the body contains `return`; expected `continue` to skip a position",
                 kernel->file, kernel->line);
}

/* Validates the call's arguments and operands against the kernel's parameters, and sets call->args.
 * A call without operands runs on the device that `get_default_device` gives. */
KmStatus km_bind_kernel_call(KmKernelCall *call, KmKernel *kernel,
                             KmDefaultDeviceFn get_default_device);

/* Submits a call that km_bind_kernel_call has accepted. */
KmStatus km_submit_kernel_call(KmKernelCall *call);

#endif
