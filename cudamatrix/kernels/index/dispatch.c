/* Selects the GPU kernel variant for an index operation. */
#include "cudamatrix/kernels/dispatch.h"

#include "cudamatrix/kernels/backend.h"

KM_DEFINE_GPU_DISPATCH(km_gpu_run_scatter, KmScatterArgs, args->matrix.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_element_access, KmElementAccessArgs, args->matrix.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_range_sums, KmRangeSumsArgs, args->matrix.dtype)
