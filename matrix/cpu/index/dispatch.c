/* Selects the CPU kernel variant for an index operation. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

KM_DEFINE_CPU_DISPATCH(km_cpu_run_scatter, KmScatterArgs, args->matrix.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_element_access, KmElementAccessArgs, args->matrix.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_range_sums, KmRangeSumsArgs, args->matrix.dtype)
