/* Selects the precision and the instruction set of the CPU's feature kernels. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

KM_DEFINE_CPU_DISPATCH(km_cpu_run_mel_features, KmMelFeaturesArgs, args->dst.dtype)
KM_DEFINE_CPU_DISPATCH(km_cpu_run_limit_range, KmLimitRangeArgs, args->dst.dtype)
