/* Compiles and launches a chain. */
#include "cudamatrix/jit/chain_kernel.h"
#include "cudamatrix/jit/image.h"
#include "cudamatrix/jit/launch_entry.h"

static int round_up_to_power_of_two(int64_t count, int limit) {
  int result = 1;
  while (result < count && result < limit) result *= 2;
  return result;
}

/* Returns the number of blocks. See sum_rows in chain_sums.cuh. */
static int64_t plan_row_sums(int64_t packs_per_row, KmUserLaunch *launch) {
  launch->width =
      round_up_to_power_of_two(packs_per_row / (2 * KM_CHAIN_SUM_PACKS), KM_USER_THREADS);
  return km_ceil_div(launch->rows, KM_USER_THREADS / launch->width);
}

static int64_t plan_column_sums(const KmQueue *queue, int64_t packs_per_row, KmUserLaunch *launch) {
  constexpr int64_t BLOCKS_PER_MULTIPROCESSOR = 4;
  constexpr int MAX_WIDTH = 16;
  launch->width = round_up_to_power_of_two(packs_per_row, MAX_WIDTH);
  const int64_t tile_count = km_ceil_div(packs_per_row, launch->width);
  const int64_t row_step = KM_CHAIN_SUM_PACKS * KM_USER_THREADS / launch->width;
  const int64_t max_chunk_count =
      km_min(BLOCKS_PER_MULTIPROCESSOR * queue->multiprocessors / tile_count,
             KM_QUEUE_SCRATCH_BYTES / (int64_t)sizeof(double) / launch->cols);
  const int64_t chunk_count =
      tile_count > KM_QUEUE_COUNTER_COUNT
          ? 1
          : km_max(km_min(max_chunk_count, launch->rows / (2 * row_step)), 1);
  launch->height = km_round_up(km_ceil_div(launch->rows, chunk_count), row_step);
  launch->batch_count = km_ceil_div(launch->rows, launch->height);
  launch->partial_sums = queue->scratch;
  launch->counter = queue->counters;
  return tile_count * launch->batch_count;
}

static KmStatus launch_sums(const KmQueue *queue, const KmKernelImage *image,
                            const KmUserKernelArgs *call, KmAxis axis) {
  const int entry = km_can_use_packs(call, call->rows, call->cols, image->shapes[KM_WIDE].positions)
                        ? KM_WIDE
                        : KM_NARROW;
  const int64_t packs_per_row = call->cols / image->shapes[entry].positions;
  KmUserLaunch launch = {call->rows, call->cols};
  const int64_t block_count = axis == KM_AXIS_ROW ? plan_row_sums(packs_per_row, &launch)
                                                  : plan_column_sums(queue, packs_per_row, &launch);
  return km_launch_entry(queue, image, entry, block_count, &launch, call->slots);
}

/* Returns KM_ERR_UNSUPPORTED, with no work launched, if the chain cannot be compiled. */
KmStatus km_gpu_run_chain(KmQueue *queue, const KmChainArgs *args) {
  KmUserKernelArgs call;
  KM_TRY(km_make_chain_call(args, &call));
  const KmKernelVariant variant = km_get_kernel_variant(&call);
  KmKernelImage *image;
  if (km_compile_image(call.kernel, &variant, queue->capability, &image) != KM_OK ||
      km_load_image(call.kernel, image) != KM_OK)
    return KM_ERR_UNSUPPORTED;
  return args->reduction ? launch_sums(queue, image, &call, args->reduction->axis)
                         : km_gpu_run_user_kernel(queue, &call);
}
