/* The operation that runs a user's KM_KERNEL. */
#ifndef KM_MATRIX_CORE_USER_KERNEL_H
#define KM_MATRIX_CORE_USER_KERNEL_H

#include <kmat/detail/kernel_types.h>

#include "matrix/core/dense.h"

/* The properties of a kernel that its body's text shows. */
typedef struct KmKernelTraits {
  bool is_known;
  bool uses_row_or_col : 1;
  bool has_loop : 1;
  bool has_return : 1;
  bool uses_at : 1;   /* the body contains KM_AT */
  bool can_probe : 1; /* a run without its stores terminates, and computes the same indexes */
  bool loops_on_elements : 1;    /* a loop's condition may depend on an indexed operand's element */
  bool has_interval_indexes : 1; /* see kernel_indexes.h */
  uint16_t cost;                 /* the estimated work of one position, for km_parallel_for */
} KmKernelTraits;

KmKernelTraits km_get_kernel_traits(KmKernel *kernel);

/* A validated call. The range may be empty. */
typedef struct KmUserKernelArgs {
  KmKernel *kernel;
  KmKernelTraits traits;
  KmDtype real_dtype; /* the type that `real` stands for */
  int device_id;
  int64_t rows, cols;
  /* The operands of the range's shape are packed, and the body uses neither `row` nor `col`. */
  bool is_packed;
  /* A sum's slot has the address of its result, and that result's dtype in value[0]. */
  KmSlot slots[KM_MAX_PARAMETERS];
  /* The KmDtype of each slot's data. It is the parameter's own, except that a `real` operand that
   * is not indexed may have a storage-only dtype, which the backend converts. */
  uint8_t stored_dtypes[KM_MAX_PARAMETERS];
  uint32_t aliased_input_mask; /* bit i is set if parameter i is a KM_IN that aliases an output */
  int sum_count;
  uint32_t host_sum_mask; /* bit i is set if parameter i is a sum into a host variable */
} KmUserKernelArgs;

#define KM_USER_KERNEL_OPERATIONS(X) \
  X(user_kernel, KmUserKernelArgs, KM_COMPUTE_DTYPES | KM_COMPLEX_DTYPES | KM_INTEGER_DTYPES)

static inline KmRole km_get_role(const KmUserKernelArgs *args, int i) {
  return args->kernel->parameters[i].role;
}
static inline bool km_spans_range(KmRole role) { return role <= KM_ROLE_INOUT; }
static inline bool km_is_indexed(KmRole role) {
  return role == KM_ROLE_READ || role == KM_ROLE_WRITE;
}

static inline KmDtype km_get_parameter_dtype(const KmParameter *parameter, KmDtype real_dtype) {
  return parameter->type == KM_PARAMETER_REAL ? real_dtype : (KmDtype)parameter->type;
}

static inline KmDtype km_get_slot_dtype(const KmUserKernelArgs *args, int i) {
  return km_get_parameter_dtype(&args->kernel->parameters[i], args->real_dtype);
}

static inline bool km_has_role(const KmKernel *kernel, KmRole role) {
  for (int i = 0; i < kernel->count; i++) {
    if (kernel->parameters[i].role == role) return true;
  }
  return false;
}

static inline bool km_has_indexed_operand(const KmKernel *kernel) {
  return km_has_role(kernel, KM_ROLE_READ) || km_has_role(kernel, KM_ROLE_WRITE);
}

#endif
