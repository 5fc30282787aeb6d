/* Selects the CPU kernel for a reduction. */
#include <string.h>

#include "matrix/core/allocation.h"
#include "matrix/cpu/backend.h"
#include "matrix/cpu/reduce/convert.h"
#include "matrix/cpu/variants.h"

typedef KmStatus ReduceFn(const KmReduceArgs *args);
KM_DECLARE_CPU_VARIANTS(ReduceFn, km_cpu_reduce_short_slices);
KM_DECLARE_CPU_VARIANTS(ReduceFn, km_cpu_reduce_long_slices);
KM_DECLARE_CPU_VARIANTS(ReduceFn, km_cpu_reduce_columns);
KM_DECLARE_CPU_VARIANTS(ReduceFn, km_cpu_reduce_transposed);

/* KM_CPU_VARIANT without its lookup, because args->dtype is already a compute dtype. */
#define CALL_VARIANT(name, args) name##_variants[(args)->dtype][km_isa](args)

/* The identity is a view with stride -1 of a zero vector that contains a single 1. */
[[gnu::noinline]] static KmStatus reduce_with_identity(const KmReduceArgs *args) {
  const void *const ones[] = {[KM_F32] = &(float){1}, [KM_F64] = &(double){1}};
  KmDense vector;
  KM_TRY(km_allocate_dense(&vector, 1, args->rows + args->cols - 1, args->dtype, KM_HOST));
  KmReduceArgs with_identity = *args;
  with_identity.in[1] = (KmRows){km_get_element_address(&vector, 0, args->rows - 1), -1};
  memset(vector.data, 0, km_get_span_bytes(&vector));
  memcpy(with_identity.in[1].data, ones[args->dtype], km_dtype_size(args->dtype));
  const KmStatus status = CALL_VARIANT(km_cpu_reduce_long_slices, &with_identity);
  km_free_dense(&vector);
  return status;
}

KmStatus km_cpu_run_reduce(const KmReduceArgs *args) {
  if (km_is_storage_only(args->dtype)) return km_cpu_reduce_converted(args);
  if (args->transposed_b) return CALL_VARIANT(km_cpu_reduce_transposed, args);
  if (args->axis == KM_AXIS_COLUMN) return CALL_VARIANT(km_cpu_reduce_columns, args);
  if (args->axis == KM_AXIS_ROW && args->cols < 2 * KM_WORK_PER_THREAD)
    return CALL_VARIANT(km_cpu_reduce_short_slices, args);
  if (args->identity_b) return reduce_with_identity(args);
  return CALL_VARIANT(km_cpu_reduce_long_slices, args);
}

KmStatus km_cpu_run_reduce_query(const KmReduceQueryArgs *args) {
  *args->properties = (KmReduceProperties){.tile_size = 1 << 17, .clamps_while_counting = true};
  return KM_OK;
}

KM_DEFINE_CPU_DISPATCH(km_cpu_run_top_k, KmTopKArgs, args->values.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_complex_sums, KmComplexSumsArgs, args->dtype)
