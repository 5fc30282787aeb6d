/* Selects the kernel variant for each packed operation. */
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/backend.h"

KM_DEFINE_GPU_DISPATCH(km_gpu_run_triangle_copy, KmTriangleCopyArgs, args->dst.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_packed_slice, KmPackedSliceArgs, args->packed.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_packed_diagonal, KmPackedDiagonalArgs, args->packed.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_packed_update, KmPackedUpdateArgs, args->packed.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_packed_gemv, KmPackedGemvArgs, args->packed.dtype)
