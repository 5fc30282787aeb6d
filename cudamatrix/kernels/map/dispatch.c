/* Selects the GPU kernel for a map. */
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/map/launchers.h"

/* Rows this long do not stay in the L1 cache, and the maximum limits the workspace. */
static bool uses_wide_gather(const KmMapArgs *args) {
  constexpr int64_t MIN_ROW_BYTES = 256 << 10;
  constexpr int64_t MIN_SOURCE_BYTES = 4 << 20;
  constexpr int64_t MAX_SOURCE_BYTES = 256 << 20;
  const KmMapSource *first = &args->in[0];
  if (first->access != KM_COL_INDEX || km_is_storage_only(args->dtype)) return false;
  const int64_t row_bytes = first->cols.value * (int64_t)km_dtype_size(args->dtype);
  return args->rows >= 4 && row_bytes >= MIN_ROW_BYTES &&
         args->rows * row_bytes >= MIN_SOURCE_BYTES && args->rows * row_bytes <= MAX_SOURCE_BYTES &&
         2 * args->cols >= first->cols.value;
}

static KmMapLauncher *select_launcher(const KmMapArgs *args) {
  const KmMapSource *first = &args->in[0];
  if (args->is_complex) return KM_GPU_VARIANT(km_launch_complex_map, args->dtype);
  if (args->is_direct) return KM_GPU_VARIANT(km_launch_map, args->dtype);
  const KmDtype kernel_dtype = km_get_map_kernel_dtype(args);
  if (first->access == KM_TRANSPOSED) return KM_GPU_VARIANT(km_launch_transposed, kernel_dtype);
  if (first->access == KM_SPLICED && args->op == KM_MAP_copy && first->dtype == args->dtype &&
      !km_is_storage_only(args->dtype) && first->cols.value * km_dtype_size(args->dtype) >= 16) {
    return KM_GPU_VARIANT(km_launch_splice, args->dtype);
  }
  if (uses_wide_gather(args)) return KM_GPU_VARIANT(km_launch_wide_gather, args->dtype);
  /* Reading entire rows is faster if at least an eighth of each is gathered. */
  if (first->access == KM_COL_INDEX && first->cols.value > 0 &&
      first->cols.value <= 8 * args->cols &&
      first->cols.value * km_dtype_size(args->dtype) <= KM_MAX_GATHERED_ROW_BYTES) {
    return KM_GPU_VARIANT(km_launch_col_gather, args->dtype);
  }
  return KM_GPU_VARIANT(km_launch_map, kernel_dtype);
}

KmStatus km_gpu_run_map(KmQueue *queue, const KmMapArgs *args) {
  return select_launcher(args)(queue, args);
}

KM_DEFINE_GPU_DISPATCH(km_gpu_run_mirror, KmMirrorArgs, args->matrix.dtype)

KM_DEFINE_GPU_DISPATCH(km_gpu_run_complex_sums, KmComplexSumsArgs, args->dtype)
