/* Selects the CPU kernel for a map. */
#include "matrix/cpu/backend.h"
#include "matrix/cpu/variants.h"

typedef KmStatus MapFn(const KmMapArgs *args);
KM_DECLARE_CPU_VARIANTS(MapFn, km_cpu_run_real_map);
KM_DECLARE_CPU_VARIANTS(MapFn, km_cpu_run_complex_map);

KmStatus km_cpu_run_map(const KmMapArgs *args) {
  if (args->is_complex) return KM_CPU_VARIANT(km_cpu_run_complex_map, args->dtype)(args);
  return KM_CPU_VARIANT(km_cpu_run_real_map, km_get_map_kernel_dtype(args))(args);
}

KM_DEFINE_CPU_DISPATCH(km_cpu_run_mirror, KmMirrorArgs, args->matrix.dtype)
