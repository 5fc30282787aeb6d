/* The constants were fitted to timings on an H100. */
#include "cudamatrix/kernels/gemm/split/plan.h"

#include <math.h>

#include "cudamatrix/runtime/kernel_choice.h"

KmSplitWorkspaceSizes km_split_get_workspace_sizes(const KmSplitArgs *args) {
  const int64_t cols = (int64_t)km_split_get_padded_cols(args) * args->partition_count;
  const int64_t sums =
      args->is_sliced ? km_split_get_slice_stride(args) * args->rows * args->partition_count : 0;
  KmSplitWorkspaceSizes sizes = {.slices = km_round_up(sums * (int64_t)sizeof(float), 256)};
  if (!args->packed && !args->is_portable) {
    sizes.packed = cols * args->partition_blocks * KM_SPLIT_PACKED_BYTES;
    sizes.columns = km_round_up(cols * (int64_t)sizeof(KmSplitColumn), 256);
  }
  if (args->aligns_a) {
    sizes.aligned_a = km_round_up(km_split_get_a_storage(args).rows *
                                      km_split_get_aligned_stride(args) * (int64_t)sizeof(float),
                                  256);
  }
  return sizes;
}

static double get_total_k(const KmSplitArgs *args) { return (double)args->tap_count * args->tap_k; }
static double count_batch_items(const KmSplitArgs *args) {
  return args->is_sliced ? 1 : args->partition_count;
}

static bool is_workspace_acceptable(const KmSplitArgs *args) {
  const KmSplitWorkspaceSizes sizes = km_split_get_workspace_sizes(args);
  const double operand_bytes = 4 * count_batch_items(args) *
                               ((double)args->rows * args->tap_k + args->cols * get_total_k(args));
  const double bytes = (double)(sizes.packed + sizes.columns + sizes.slices);
  return bytes <= KM_QUEUE_SCRATCH_BYTES || bytes <= operand_bytes;
}

/* In microseconds. */
typedef struct TileCost {
  int cols;
  double block, unaligned_block, store;
} TileCost;

static const TileCost tile_costs[] = {
    {64, 1.11, 2.9, 2.4}, {128, 1.38, 3.15, 3.25}, {160, 1.64, INFINITY, 3.55}};

static const TileCost portable_cost = {KM_SPLIT_PORTABLE_COLS, 2.6, 3.0, 5};

/* Published peak rates of one multiprocessor, relative to the H100's: of float arithmetic, and of
 * bfloat16 products with float sums. The portable kernel does six products for one, so it cannot
 * win on the GPUs that are absent here, whose tensor cores have at most 4 times their float rate.
 */
typedef struct Rates {
  int capability;
  double float_rate, tensor_rate;
} Rates;

static const Rates *find_rates(const KmQueue *queue) {
  static const Rates rates[] = {{80, 0.36, 0.39}, {90, 1, 1}, {100, 1, 1}, {103, 1, 1}};
  for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
    if (rates[i].capability == queue->capability) return &rates[i];
  }
  return nullptr;
}

bool km_split_is_profitable(const KmQueue *queue) {
  return km_uses_hopper_kernels(queue) ||
         (find_rates(queue) && km_split_has_portable_kernel(queue));
}

static double estimate_time(const KmSplitArgs *args, const TileCost *tile, const KmQueue *queue) {
  if (!is_workspace_acceptable(args)) return INFINITY;
  const KmSplitWorkspaceSizes sizes = km_split_get_workspace_sizes(args);
  const double row_tile_count = (double)km_ceil_div(args->rows, KM_SPLIT_TILE_ROWS);
  const double col_tile_count = (double)km_ceil_div(args->cols, tile->cols);
  const double tiles = args->partition_count * col_tile_count *
                       (args->out.lower ? (row_tile_count + 1) / 2 : row_tile_count);
  const double block =
      km_split_is_aligned(&args->a) || args->aligns_a ? tile->block : tile->unaligned_block;
  const bool is_output_unaligned =
      !args->is_sliced && km_max(args->out.row_stride, args->out.col_stride) % 4 != 0;
  const double unit_time = args->partition_blocks * block / find_rates(queue)->tensor_rate +
                           tile->store * (is_output_unaligned ? 1.2 : 1);
  double time = 0.5 + ceil(tiles / queue->multiprocessors) * unit_time +
                count_batch_items(args) * args->rows * get_total_k(args) / 2.8e6;
  if (sizes.packed) time += 3.5 + (double)sizes.packed / 1e6 + 0.03 * args->partition_blocks;
  if (args->aligns_a) time += 2.5 + (double)sizes.aligned_a / 1.2e6;
  if (args->is_sliced) time += 2.8 + (double)sizes.slices / 1e6 + 0.06 * args->partition_count;
  return time;
}

static KmSplitArgs make_sliced_args(const KmSplitArgs *args, int64_t slices) {
  KmSplitArgs result = *args;
  const int blocks = km_split_count_blocks(args);
  result.partition_blocks = (int)km_ceil_div(blocks, slices);
  result.is_sliced = result.partition_blocks < blocks;
  if (result.is_sliced) result.partition_count = (int)km_ceil_div(blocks, result.partition_blocks);
  return result;
}

static double select_tiling(KmSplitArgs *args, const KmQueue *queue) {
  const KmSplitArgs unsliced = *args;
  double min_time = INFINITY;
  for (size_t t = 0; t < (unsliced.is_portable ? 1 : sizeof tile_costs / sizeof *tile_costs); t++) {
    const TileCost *tile = unsliced.is_portable ? &portable_cost : &tile_costs[t];
    int64_t tiles =
        km_ceil_div(args->rows, KM_SPLIT_TILE_ROWS) * km_ceil_div(args->cols, tile->cols);
    if (args->out.lower) tiles = (tiles + km_ceil_div(args->cols, tile->cols)) / 2;
    /* The candidates are no slices, and enough for 0.5, 1, 2 or 3 tiles on each multiprocessor. */
    static const int half_waves[] = {0, 1, 2, 4, 6};
    for (int i = 0; i < 5; i++) {
      const int64_t slices = i ? half_waves[i] * queue->multiprocessors / (2 * tiles) : 1;
      if (i && (slices < 2 || unsliced.partition_count > 1)) continue;
      KmSplitArgs candidate = make_sliced_args(&unsliced, slices);
      candidate.tile_cols = tile->cols;
      const double time = estimate_time(&candidate, tile, queue);
      if (time < min_time) min_time = time, *args = candidate;
    }
  }
  return min_time;
}

static bool is_zero_padded(const KmSplitArgs *args) {
  for (int tap = 0; tap < args->tap_count; tap++) {
    if (args->tap_offsets[tap] < 0 || args->rows + args->tap_offsets[tap] > args->a_rows)
      return true;
  }
  return false;
}

double km_split_make_plan(KmSplitArgs *args, const KmQueue *queue) {
  args->is_portable = !km_uses_hopper_kernels(queue);
  if (args->is_portable || km_split_is_aligned(&args->a)) return select_tiling(args, queue);
  /* A copy would unfold overlapping rows, and would be mostly padding for short ones. */
  const KmSplitStorage a = km_split_get_a_storage(args);
  KmSplitArgs aligned = *args;
  aligned.aligns_a = args->partition_count == 1 && a.stride >= a.cols && a.cols >= KM_SPLIT_PANEL_K;
  const double time = is_zero_padded(args) ? INFINITY : select_tiling(args, queue);
  const double aligned_time = aligned.aligns_a ? select_tiling(&aligned, queue) : INFINITY;
  if (aligned_time < time) *args = aligned;
  return fmin(time, aligned_time);
}

double km_estimate_cublas_time(const KmSplitArgs *args, const KmQueue *queue, bool has_epilogue) {
  const double margin = 1.15; /* for the error in both estimates */
  const double rows = (double)km_round_up(args->rows, 8), cols = (double)km_round_up(args->cols, 8);
  const double outputs = count_batch_items(args) * rows * cols * (args->out.lower ? 0.5 : 1);
  const double inputs = count_batch_items(args) * (rows + cols) * args->tap_k;
  double unit_time =
      4 + outputs * args->tap_k / (queue->multiprocessors * 197e3 * find_rates(queue)->float_rate) +
      inputs / 1.25e6 + outputs / 9e5 +
      0.0065 * fmin(args->tap_k, fmin(rows, cols) < 64 ? 1024 : 2048);
  /* SYRK does not slice a long k. */
  if (args->out.lower) unit_time = fmax(unit_time, 4 + 0.027 * args->tap_k);
  return (args->tap_count * unit_time + (has_epilogue ? 2.5 + outputs / 3e5 : 0)) / margin;
}
