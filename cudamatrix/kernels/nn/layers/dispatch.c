/* Selects the GPU kernel variant for a layer's operation. */
#include "cudamatrix/kernels/dispatch.h"

#include "cudamatrix/kernels/backend.h"

KM_DEFINE_GPU_DISPATCH(km_gpu_run_row_norm, KmRowNormArgs, args->src.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_row_norm_backward, KmRowNormBackwardArgs, args->src.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_slice_moments, KmSliceMomentsArgs, args->src.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_merge_moments, KmMergeMomentsArgs, args->compute_dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_scale_segments, KmScaleSegmentsArgs, args->src.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_conv, KmConvArgs, args->dst.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_stage_input, KmStageInputArgs, args->staged.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_unstage_output, KmUnstageOutputArgs, args->dst.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_advance_conv_state, KmConvInput, args->state.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_permute, KmPermuteArgs, args->dst.dtype)
KM_DEFINE_GPU_DISPATCH(km_gpu_run_conv_weight_deriv, KmConvWeightDerivArgs, args->x.dtype)
