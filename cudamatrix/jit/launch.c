/* Plans the grid of a user kernel, launches it, and receives its sums. */
#include "cudamatrix/jit/launch.h"

#include <string.h>

#include "base/divisor.h"
#include "cudamatrix/jit/launch_entry.h"
#include "cudamatrix/runtime/faults.h"

constexpr int SUM_BLOCKS_PER_MULTIPROCESSOR = 8;
constexpr int RESULT_BUFFER_SUM_COUNT = 2;
constexpr int SECTOR_BYTES = 32;

bool km_can_use_packs(const KmUserKernelArgs *args, int64_t height, int64_t width, int positions) {
  if (positions == 1) return false;
  const uint64_t mask = positions - 1;
  uint64_t misaligned_bits = width & mask;
  for (int i = 0; i < args->kernel->count; i++) {
    const KmRole role = km_get_role(args, i);
    if (!km_spans_range(role) && role != KM_ROLE_PER_COL) continue;
    misaligned_bits |=
        (uintptr_t)args->slots[i].data & (positions * km_dtype_size(args->stored_dtypes[i]) - 1);
    if (height > 1 && role != KM_ROLE_PER_COL) misaligned_bits |= args->slots[i].stride & mask;
  }
  return misaligned_bits == 0;
}

static int find_first_output(const KmUserKernelArgs *args) {
  for (int i = 0; i < args->kernel->count; i++) {
    if (km_get_role(args, i) == KM_ROLE_OUT || km_get_role(args, i) == KM_ROLE_INOUT) return i;
  }
  return -1;
}

/* Skips threads so that warps store to the first output at sector boundaries. Returns the maximum
 * number skipped in a row. */
static int64_t align_stores(const KmUserKernelArgs *args, int64_t positions, KmUserLaunch *launch) {
  const int i = find_first_output(args);
  if (i < 0) return 0;
  const int shift = __builtin_ctzll(positions * km_dtype_size(args->stored_dtypes[i]));
  const unsigned mask = (SECTOR_BYTES >> shift) - 1,
                 skew = (uintptr_t)args->slots[i].data >> shift & mask;
  const int64_t stride = args->slots[i].stride / positions;
  /* Skipping threads in each row is too costly for short rows, and unnecessary for contiguous ones.
   */
  if (launch->packs_per_row <= 2 * mask ||
      (launch->height > 1 && launch->packs_per_row < KM_USER_THREADS &&
       stride == launch->packs_per_row)) {
    launch->leading_skip = skew;
    return 0;
  }
  launch->skew = skew;
  launch->skew_stride = launch->height > 1 ? stride & mask : 0;
  launch->skew_mask = mask;
  return launch->skew_stride ? mask : skew;
}

/* Fills the geometry of *launch, and returns the entry point to use. */
static int plan_grid(const KmUserKernelArgs *args, const KmKernelImage *image,
                     KmUserLaunch *launch) {
  const bool is_flattened = args->is_packed && !km_has_role(args->kernel, KM_ROLE_PER_ROW) &&
                            !km_has_role(args->kernel, KM_ROLE_PER_COL);
  const int64_t height = is_flattened ? 1 : args->rows,
                cols = is_flattened ? args->rows * args->cols : args->cols;
  const int entry =
      km_can_use_packs(args, height, cols, image->shapes[KM_WIDE].positions) ? KM_WIDE : KM_NARROW;
  const int64_t packs_per_thread = image->shapes[entry].packs,
                positions = image->shapes[entry].positions;
  *launch = (KmUserLaunch){args->rows, args->cols, height, cols / positions};
  if (height == 0 || cols == 0) return entry;
  const int64_t skipped_threads = align_stores(args, positions, launch);
  const int64_t span = km_round_up(launch->packs_per_row + skipped_threads, launch->skew_mask + 1);
  /* A thread's packs lie in the direction that leaves fewer threads idle. */
  const int64_t grid_height =
      km_ceil_div(height, KM_USER_ROW_SPACING * packs_per_thread) * KM_USER_ROW_SPACING;
  const int64_t grid_width =
      km_ceil_div(span, KM_USER_PACK_SPACING * packs_per_thread) * KM_USER_PACK_SPACING;
  const bool is_vertical = grid_height * span <= height * grid_width;
  launch->row_spacing = is_vertical ? KM_USER_ROW_SPACING : 0;
  launch->pack_spacing = is_vertical ? 0 : KM_USER_PACK_SPACING;
  launch->width = is_vertical ? span : grid_width;
  launch->inverse = km_make_divisor(launch->width).inverse;
  const int64_t threads =
      launch->leading_skip + (is_vertical ? grid_height : height) * launch->width;
  launch->batch_count = km_ceil_div(threads, KM_USER_THREADS);
  return entry;
}

KmStatus km_launch_entry(const KmQueue *queue, const KmKernelImage *image, int entry,
                         int64_t blocks, const KmUserLaunch *launch, const KmSlot *slots) {
  cudaLaunchAttribute dependent_launch = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                          .val.programmaticStreamSerializationAllowed = 1};
  const cudaLaunchConfig_t config = {
      {(unsigned)blocks, 1, 1}, {KM_USER_THREADS, 1, 1},     0, queue->stream,
      &dependent_launch,        image->uses_dependent_launch};
  void *arguments[] = {(void *)launch, (void *)slots};
  return km_check_cuda(cudaLaunchKernelExC(&config, image->entries[entry], arguments),
                       "launching the kernel");
}

static KmStatus receive_sums(KmQueue *queue, const KmUserKernelArgs *args,
                             const KmUserLaunch *launch, int64_t blocks) {
  double results[KM_MAX_PARAMETERS];
  if (launch->result_buffer) {
    KM_TRY(km_queue_receive_result(queue, results));
  } else {
    KM_TRY(km_check_cuda(cudaMemcpyAsync(results, launch->partial_sums + args->sum_count * blocks,
                                         __builtin_popcount(args->host_sum_mask) * sizeof(double),
                                         cudaMemcpyDeviceToHost, queue->stream),
                         "downloading the sums"));
    KM_TRY(km_queue_wait(queue));
  }
  for (int i = 0, result_index = 0; i < args->kernel->count; i++) {
    if (args->host_sum_mask >> i & 1)
      memcpy(args->slots[i].data, &results[result_index++], sizeof(double));
  }
  return KM_OK;
}

/* The values are those of report_violation in access.cuh. */
static KmStatus format_access_fault(const int64_t values[KM_FAULT_VALUE_COUNT]) {
  const KmKernel *kernel = (const KmKernel *)values[0]; /* NOLINT(performance-no-int-to-ptr) */
  return KM_FAIL(KM_ERR_RANGE, "%s: an index into %s is outside its shape " KM_SHAPE, kernel->name,
                 kernel->parameters[values[1]].name, values[2], values[3]);
}

KmStatus km_gpu_run_user_kernel(KmQueue *queue, const KmUserKernelArgs *args) {
  const KmKernelVariant variant = km_get_kernel_variant(args);
  const KmKernelImage *image = km_find_loaded_image(args->kernel, &variant, queue->capability);
  KmUserLaunch launch;
  const int entry = plan_grid(args, image, &launch);
  if (km_has_indexed_operand(args->kernel)) {
    launch.kernel_address = (intptr_t)args->kernel;
    KM_TRY(km_open_fault_sink(queue, format_access_fault, &launch.fault_sink));
  }
  if (args->sum_count == 0) {
    for (; launch.batch_count - launch.first_batch > INT32_MAX; launch.first_batch += INT32_MAX) {
      KM_TRY(km_launch_entry(queue, image, entry, INT32_MAX, &launch, args->slots));
    }
    return km_launch_entry(queue, image, entry, launch.batch_count - launch.first_batch, &launch,
                           args->slots);
  }

  const int64_t blocks =
      km_clamp(launch.batch_count, 1, SUM_BLOCKS_PER_MULTIPROCESSOR * queue->multiprocessors);
  launch.partial_sums = queue->scratch;
  launch.counter = queue->counters;
  if (args->host_sum_mask) KM_TRY(km_queue_expect_result(queue, &launch.sequence_number));
  if (args->host_sum_mask && __builtin_popcount(args->host_sum_mask) <= RESULT_BUFFER_SUM_COUNT)
    launch.result_buffer = queue->result_buffer->words;
  KmSlot slots[KM_MAX_PARAMETERS];
  for (int i = 0; i < args->kernel->count; i++)
    slots[i] = args->host_sum_mask >> i & 1 ? (KmSlot){0} : args->slots[i];
  KM_TRY(km_launch_entry(queue, image, entry, blocks, &launch, slots));
  return args->host_sum_mask ? receive_sums(queue, args, &launch, blocks) : KM_OK;
}
