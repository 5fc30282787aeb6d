/* Selects the CPU kernel variant for a layer's operation. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

KM_DEFINE_CPU_DISPATCH(km_cpu_run_row_norm, KmRowNormArgs, args->src.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_row_norm_backward, KmRowNormBackwardArgs, args->src.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_slice_moments, KmSliceMomentsArgs, args->src.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_merge_moments, KmMergeMomentsArgs, args->compute_dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_scale_segments, KmScaleSegmentsArgs, args->src.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_conv, KmConvArgs, args->dst.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_stage_input, KmStageInputArgs, args->staged.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_unstage_output, KmUnstageOutputArgs, args->dst.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_advance_conv_state, KmConvInput, args->state.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_permute, KmPermuteArgs, args->dst.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_conv_weight_deriv, KmConvWeightDerivArgs, args->x.dtype)
