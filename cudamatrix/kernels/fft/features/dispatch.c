/* Selects the precision of the GPU's feature kernels. */
#include "cudamatrix/kernels/dispatch.h"

#include "cudamatrix/kernels/backend.h"

KM_DEFINE_GPU_DISPATCH(km_gpu_run_mel_features, KmMelFeaturesArgs, args->dst.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_limit_range, KmLimitRangeArgs, args->dst.dtype)
