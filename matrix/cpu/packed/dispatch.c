/* Selects the kernel variant for each packed operation. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

KM_DEFINE_CPU_DISPATCH(km_cpu_run_triangle_copy, KmTriangleCopyArgs, args->dst.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_packed_slice, KmPackedSliceArgs, args->packed.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_packed_diagonal, KmPackedDiagonalArgs, args->packed.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_packed_update, KmPackedUpdateArgs, args->packed.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_packed_gemv, KmPackedGemvArgs, args->packed.dtype)
