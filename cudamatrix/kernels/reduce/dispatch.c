/* Selects the GPU kernel for a reduction. */
#include "cudamatrix/kernels/dispatch.h"
#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/reduce/launchers.h"

static bool is_pack_aligned(const KmRows *rows, int64_t element_size) {
  return ((uintptr_t)rows->data | (uintptr_t)(rows->stride * element_size)) % 16 == 0;
}

/* Registers are faster for a slice of one pack, and for two inputs of many aligned packs, which
 * would fill the shared memory. With few slices, one thread per slice is too little parallelism. */
static bool uses_narrow_kernel(const KmQueue *queue, const KmReduceArgs *args) {
  const int64_t element_size = (int64_t)km_dtype_size(args->dtype),
                bytes = args->cols * element_size;
  if (args->emitted.data && args->in[1].data && bytes > 128 && bytes % 16 == 0 &&
      is_pack_aligned(&args->in[0], element_size) && is_pack_aligned(&args->in[1], element_size)) {
    return false;
  }
  return bytes > 0 && bytes <= KM_MAX_NARROW_SLICE_BYTES && (args->emitted.data || bytes > 16) &&
         args->rows * args->group_count >= 64 * queue->multiprocessors &&
         (args->group_count == 1 || args->in[0].stride == args->group_count * args->cols);
}

static bool uses_staged_kernel(const KmQueue *queue, const KmReduceArgs *args) {
  const int64_t bytes = args->cols * (int64_t)km_dtype_size(args->dtype);
  return args->axis == KM_AXIS_ROW && args->emitted.data && 2 * bytes > KM_MAX_SHORT_SLICE_BYTES &&
         bytes * (args->in[1].data ? 2 : 1) <= km_get_max_staged_bytes(queue) &&
         args->rows <= INT32_MAX;
}

static KmReduceLauncher *select_half_launcher(const KmReduceArgs *args) {
  if (args->axis == KM_AXIS_COLUMN) return km_launch_column_reduction_half;
  const int64_t max_bytes =
      args->in[1].data ? KM_MAX_SHORT_SLICE_BYTES / 2 - 8 : KM_MAX_SHORT_SLICE_BYTES;
  return args->axis == KM_AXIS_ALL || args->cols * 2 > max_bytes ? km_launch_long_slices_half
                                                                 : km_launch_short_slices_half;
}

static KmReduceLauncher *select_launcher(const KmQueue *queue, const KmReduceArgs *args) {
  if (km_dtype_size(args->dtype) == 2) return select_half_launcher(args);
  if (args->transposed_b) return KM_GPU_VARIANT(km_launch_transposed_reduction, args->dtype);
  if (args->axis == KM_AXIS_COLUMN) return KM_GPU_VARIANT(km_launch_column_reduction, args->dtype);
  if (uses_staged_kernel(queue, args)) return KM_GPU_VARIANT(km_launch_staged_slices, args->dtype);
  if (args->axis == KM_AXIS_ALL ||
      args->cols * km_dtype_size(args->dtype) > KM_MAX_SHORT_SLICE_BYTES) {
    return KM_GPU_VARIANT(km_launch_long_slices, args->dtype);
  }
  return uses_narrow_kernel(queue, args) ? KM_GPU_VARIANT(km_launch_narrow_slices, args->dtype)
                                         : KM_GPU_VARIANT(km_launch_short_slices, args->dtype);
}

KmStatus km_gpu_run_reduce(KmQueue *queue, const KmReduceArgs *args) {
  uint64_t sequence_number;
  if (args->scalars) KM_TRY(km_queue_expect_result(queue, &sequence_number));
  KM_TRY(select_launcher(queue, args)(queue, args));
  return args->scalars ? km_queue_receive_result(queue, args->scalars) : KM_OK;
}

KmStatus km_gpu_run_reduce_query(KmQueue *, const KmReduceQueryArgs *args) {
  *args->properties = (KmReduceProperties){.tile_size = 1 << 22};
  return KM_OK;
}

KM_DEFINE_GPU_DISPATCH(km_gpu_run_top_k, KmTopKArgs, args->values.dtype)
