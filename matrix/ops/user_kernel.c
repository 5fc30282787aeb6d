/* Validates the arguments of a user kernel against its parameters, and submits the call. */
#include "matrix/ops/user_kernel.h"

#include <string.h>

#include "matrix/core/operation.h"
#include "matrix/ops/map/widen.h"

static bool is_operand(const KmKernelCall *call, int i) {
  return km_is_operand_argument(&call->arguments[i]);
}

static const char *get_parameter_name(const KmParameter *parameter) {
  return parameter->role == KM_ROLE_ROWS   ? "rows"
         : parameter->role == KM_ROLE_COLS ? "cols"
                                           : parameter->name;
}

[[gnu::cold]] static KmStatus reject_argument_kind(const KmKernelCall *call, int i,
                                                   const char *expected) {
  const KmArgumentKind kind = call->arguments[i].kind;
  const char *actual = is_operand(call, i)              ? "a matrix, vector or array"
                       : kind == KM_ARGUMENT_TO_DOUBLE  ? "a double *"
                       : kind == KM_ARGUMENT_TO_INTEGER ? "an int64_t *"
                                                        : "a number";
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %s; expected %s",
                 get_parameter_name(&call->args.kernel->parameters[i]), actual, expected);
}

static bool is_written(KmRole role) {
  return role == KM_ROLE_OUT || role == KM_ROLE_INOUT || role == KM_ROLE_WRITE ||
         role == KM_ROLE_SUM;
}

static KmStatus check_argument(const KmKernelCall *call, int i) {
  const KmRole role = call->args.kernel->parameters[i].role;
  const KmArgument *argument = &call->arguments[i];
  if (role >= KM_ROLE_VALUE) {
    if (argument->kind >= KM_ARGUMENT_NUMBER) return KM_OK;
    return reject_argument_kind(call, i, "a number");
  }
  if (!is_operand(call, i)) {
    if (role == KM_ROLE_SUM) return KM_OK;
    return reject_argument_kind(call, i, "a matrix, vector or array");
  }
  if (is_written(role) && argument->is_const) {
    return KM_FAIL(KM_ERR_ARGUMENT, "%s points to const; expected a writable operand",
                   km_get_name(&call->operands[i]));
  }
  const bool is_real = call->args.kernel->parameters[i].type == KM_PARAMETER_REAL;
  return km_check_operand(&call->operands[i],
                          is_real ? KM_REAL_DTYPES : KM_ACCEPTED_DTYPES(user_kernel));
}

/* The first operand of type `real` determines the precision. */
static KmDtype choose_real_dtype(const KmKernelCall *call) {
  for (int i = 0; i < call->args.kernel->count; i++) {
    const KmParameter *p = &call->args.kernel->parameters[i];
    if (p->type == KM_PARAMETER_REAL && p->role < KM_ROLE_SUM) {
      return km_get_compute_dtype(call->operands[i].dtype);
    }
  }
  return KM_F64;
}

/* Returns the range's row or column count: from a KM_ROWS or KM_COLS argument, else from the first
 * operand of the range's shape, else from a per-row or per-column vector, else 1. */
static int64_t choose_extent(const KmKernelCall *call, KmRole extent_role, KmRole vector_role) {
  int64_t extent = 1;
  for (int i = 0, best_priority = 0; i < call->args.kernel->count; i++) {
    const KmRole role = call->args.kernel->parameters[i].role;
    if (role == extent_role) return call->arguments[i].integer;
    const int priority = km_spans_range(role) ? 2 : role == vector_role;
    if (priority <= best_priority) continue;
    best_priority = priority;
    extent = priority == 2 && extent_role == KM_ROLE_ROWS ? call->operands[i].rows
                                                          : call->operands[i].cols;
  }
  return extent;
}

static KmStatus bind_number(KmSlot *slot, const KmParameter *parameter, const KmArgument *argument,
                            KmDtype dtype) {
  if (km_is_integer(dtype) && argument->kind != KM_ARGUMENT_INTEGER) {
    return KM_FAIL(KM_ERR_DTYPE, "%s is the floating-point number %g; expected an integer",
                   get_parameter_name(parameter), argument->real);
  }
  if (!km_is_complex(dtype) && argument->imaginary != 0) {
    return KM_FAIL(KM_ERR_DTYPE, "%s has the imaginary component %g; expected a real number",
                   parameter->name, argument->imaginary);
  }
  if (dtype == KM_I32 && argument->integer != (int32_t)argument->integer) {
    return KM_FAIL(KM_ERR_RANGE, "%s is %" PRId64 "; expected an integer that fits in 32 bits",
                   parameter->name, argument->integer);
  }
  switch (dtype) {
    case KM_I64: slot->value[0] = argument->integer; break;
    case KM_I32:
      memcpy(slot->value, &(int32_t){(int32_t)argument->integer}, sizeof(int32_t));
      break;
    case KM_F32:
    case KM_C64:
      memcpy(slot->value, (float[]){(float)argument->real, (float)argument->imaginary},
             sizeof(KmC64));
      break;
    case KM_F64:
    case KM_C128:
      memcpy(slot->value, (double[]){argument->real, argument->imaginary}, sizeof(KmC128));
      break;
    default:
      return KM_FAIL(KM_ERR_DTYPE, "%s has type %s; expected a type that KM_VALUE supports",
                     parameter->name, km_dtype_name(dtype));
  }
  return KM_OK;
}

static KmStatus bind_sum(KmKernelCall *call, int i, KmDtype dtype) {
  KmUserKernelArgs *args = &call->args;
  const KmArgument *argument = &call->arguments[i];
  const bool is_integer = km_is_integer(dtype);
  const char *name = call->args.kernel->parameters[i].name;
  if (km_is_complex(dtype)) {
    return KM_FAIL(KM_ERR_DTYPE,
                   "%s has type %s; expected a real or integer sum for each component", name,
                   km_dtype_name(dtype));
  }
  args->sum_count++;
  if (is_operand(call, i)) {
    const KmDense *d = &call->operands[i];
    KM_TRY(km_check_shape(d, 1, 1));
    KM_TRY(is_integer ? km_check_operand(d, KM_DTYPE_BIT(KM_I64)) : km_check_real_operand(d));
    args->slots[i] = (KmSlot){.data = d->data, .value = {d->dtype}};
    return KM_OK;
  }
  if (argument->kind != (is_integer ? KM_ARGUMENT_TO_INTEGER : KM_ARGUMENT_TO_DOUBLE)) {
    return reject_argument_kind(call, i,
                                is_integer ? "an int64_t * or an operand with one element"
                                           : "a double * or an operand with one element");
  }
  if (!argument->pointer) return KM_FAIL(KM_ERR_ARGUMENT, "%s is a null pointer", name);
  args->slots[i] =
      (KmSlot){.data = (void *)argument->pointer, .value = {is_integer ? KM_I64 : KM_F64}};
  args->host_sum_mask |= 1U << i;
  return KM_OK;
}

static KmStatus bind_argument(KmKernelCall *call, int i) {
  KmUserKernelArgs *args = &call->args;
  const KmRole role = call->args.kernel->parameters[i].role;
  const KmDtype dtype = km_get_slot_dtype(args, i);
  args->slots[i] = (KmSlot){0};
  args->stored_dtypes[i] = dtype;
  if (role >= KM_ROLE_VALUE)
    return bind_number(&args->slots[i], &call->args.kernel->parameters[i], &call->arguments[i],
                       dtype);
  if (role == KM_ROLE_SUM) return bind_sum(call, i, dtype);
  const KmDense *d = &call->operands[i];
  /* A zero-initialised array is empty, and has no integer dtype yet. */
  if (d->dtype != dtype && !(km_is_integer(dtype) && km_is_empty(d))) {
    /* check_argument accepts a storage-only dtype only for a `real` parameter. */
    if (!km_is_storage_only(d->dtype) || km_get_compute_dtype(d->dtype) != dtype)
      return km_check_operand(d, KM_DTYPE_BIT(dtype));
    /* The body sees an indexed operand as a pointer, so that operand needs a converted copy. */
    if (km_is_indexed(role)) {
      call->needs_widening = true;
    } else {
      args->stored_dtypes[i] = d->dtype;
    }
  }
  if (km_spans_range(role)) {
    KM_TRY(km_check_shape(d, args->rows, args->cols));
    args->is_packed = args->is_packed && km_is_packed(d);
  }
  if (role == KM_ROLE_PER_ROW) KM_TRY(km_check_shape(d, 1, args->rows));
  if (role == KM_ROLE_PER_COL) KM_TRY(km_check_shape(d, 1, args->cols));
  args->slots[i] = (KmSlot){d->data, d->stride, {d->rows, d->cols}};
  return KM_OK;
}

/* Checks an output against the other operands, and invalidates its cached index bounds. */
static KmStatus prepare_output(KmKernelCall *call, int i) {
  if (!is_operand(call, i)) return KM_OK;
  const KmRole role = call->args.kernel->parameters[i].role;
  if (!is_written(role)) return KM_OK;
  km_invalidate_index_bounds(&call->operands[i]);
  for (int other = 0; other < call->args.kernel->count; other++) {
    if (other == i || !is_operand(call, other)) continue;
    const KmDense *a = &call->operands[i], *b = &call->operands[other];
    if (!km_views_overlap(a, b)) continue;
    if (!km_spans_range(role) || call->args.kernel->parameters[other].role != KM_ROLE_IN ||
        !km_views_alias(a, b)) {
      return km_check_disjoint(a, b);
    }
    call->args.aliased_input_mask |= 1U << other;
  }
  return KM_OK;
}

static KmStatus choose_device(KmKernelCall *call, KmDefaultDeviceFn get_default_device) {
  const KmDense *first = nullptr;
  bool has_operand = false;
  for (int i = 0; i < call->args.kernel->count; i++) {
    if (!is_operand(call, i)) continue;
    has_operand = true;
    const KmDense *d = &call->operands[i];
    if (km_is_empty(d)) km_accept_empty(d);
    if (!first && !km_is_empty(d)) first = d;
    if (first) KM_TRY(km_check_same_device(first, d));
  }
  call->args.device_id = first ? km_get_device_id(first) : KM_HOST;
  return has_operand ? KM_OK : get_default_device(&call->args.device_id);
}

KmStatus km_bind_kernel_call(KmKernelCall *call, KmKernel *kernel,
                             KmDefaultDeviceFn get_default_device) {
  KmUserKernelArgs *args = &call->args;
  args->kernel = kernel;
  for (int i = 0; i < kernel->count; i++) KM_TRY(check_argument(call, i));
  args->traits = km_get_kernel_traits(kernel);
  args->real_dtype = choose_real_dtype(call);
  args->rows = choose_extent(call, KM_ROLE_ROWS, KM_ROLE_PER_ROW);
  args->cols = choose_extent(call, KM_ROLE_COLS, KM_ROLE_PER_COL);
  args->is_packed = !args->traits.uses_row_or_col;
  args->sum_count = 0;
  call->needs_widening = false;
  args->host_sum_mask = args->aliased_input_mask = 0;
  KM_TRY(km_check_size(args->rows, args->cols, KM_F32));
  for (int i = 0; i < kernel->count; i++) KM_TRY(bind_argument(call, i));
  KM_TRY(choose_device(call, get_default_device));
  for (int i = 0; i < kernel->count; i++) KM_TRY(prepare_output(call, i));
  return KM_OK;
}

static KmOperandUse get_operand_use(KmRole role) {
  if (role == KM_ROLE_OUT || role == KM_ROLE_SUM) return KM_WRITES_ALL;
  return is_written(role) ? KM_UPDATES : KM_READS;
}

static KmStatus submit_call(const KmKernelCall *call) {
  /* As in KM_SUBMIT, only an observer needs the operand list. */
  const int device_id = call->args.device_id;
  if (!km_has_operation_observer())
    return km_get_backend(device_id)->user_kernel(&call->args, device_id);
  KmOperand operands[KM_MAX_PARAMETERS];
  int operand_count = 0;
  for (int i = 0; i < call->args.kernel->count; i++) {
    if (!is_operand(call, i)) continue;

    operands[operand_count++] =
        (KmOperand){&call->operands[i], get_operand_use(call->args.kernel->parameters[i].role)};
  }
  return km_submit_operation(
      &(KmOperation){KM_OPERATION_user_kernel, device_id, &call->args, operands, operand_count});
}

/* Recurses once for each indexed operand with a storage-only dtype. `context` points to the call's
 * address.
 */
static KmStatus widen_and_submit_call(const void *context) {
  KmKernelCall *call = *(KmKernelCall *const *)context;
  for (int i = 0; i < call->args.kernel->count; i++) {
    const KmRole role = call->args.kernel->parameters[i].role;
    if (!km_is_indexed(role)) continue;
    const KmWidenedOperand operand = {&call->operands[i], get_operand_use(role)};
    if (km_needs_widening(operand))
      return km_widen_and_submit(widen_and_submit_call, context, operand, (KmWidenedOperand){});
    call->args.slots[i].data = operand.view->data;
    call->args.slots[i].stride = operand.view->stride;
  }
  return submit_call(call);
}

KmStatus km_submit_kernel_call(KmKernelCall *call) {
  return call->needs_widening ? widen_and_submit_call((const void *)&call) : submit_call(call);
}
