/* Plans the kernel for products with few rows. */
#include <kmat/cu_products.h>

#include "cudamatrix/kernels/gemm/cublas.h"
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/kernels/gemm/thin/args.h"
#include "cudamatrix/runtime/kernel_choice.h"

constexpr int MAX_SIZE = 1 << 24;
constexpr int MAX_BLOCK_COLS = 128;
constexpr int MAX_PARTITIONED_WARPS = 8;

static const struct MethodShape {
  int group_rows, tile_cols, registers;
} method_shapes[] = {
#define X(name, ...) [name] = {__VA_ARGS__},
    KM_THIN_METHODS(X)
#undef X
};

/* Returns false if no method reads these operands. */
static bool select_method(KmThinArgs *args, const KmGemm *gemm, const KmQueue *queue) {
  const bool is_float = gemm->a.dtype == KM_F32;
  const bool is_aligned = km_has_aligned_rows(args->a) && args->tap_k % (is_float ? 4 : 8) == 0;
  const bool can_use_mma = (gemm->is_quantized || gemm->b.dtype == gemm->a.dtype) &&
                           km_thin_get_kernel_capability(queue) >= 80;
  args->method = !is_aligned   ? KM_THIN_ANY_A
                 : is_float    ? (args->out.rows <= 2 ? KM_THIN_FMA_2 : KM_THIN_FMA_8)
                 : can_use_mma ? KM_THIN_MMA
                               : KM_THIN_ANY_A;
  return args->method != KM_THIN_ANY_A || (gemm->is_quantized && !gemm->input_norm);
}

/* Returns false if they cannot be read in 16-byte vectors. */
static bool set_weights(KmThinArgs *args, const KmGemm *gemm) {
  if (!gemm->is_quantized) {
    const int element_bytes = (int)km_dtype_size(gemm->b.dtype);
    args->weights = gemm->b.data;
    args->weights_pitch = km_get_leading_dimension(&gemm->b) * element_bytes;
    args->tap_bytes = args->tap_k * element_bytes;
    return km_has_aligned_rows(km_make_gemm_operand(&gemm->b)) && args->tap_bytes % 16 == 0;
  }
  const KmInt8Matrix weights = km_get_int8_weights(gemm);
  args->weights = (const char *)weights.values;
  args->weights_pitch = weights.tap_count * weights.tap_pitch;
  args->tap_bytes = (int)weights.tap_pitch;
  if (weights.block_size) {
    args->scales = weights.scales;
    args->tap_scales = (int)weights.blocks_per_tap, args->block_size = weights.block_size;
  } else {
    args->out.column_scales = weights.scales;
  }
  return true;
}

static int get_slice_bytes(const KmThinArgs *args) {
  return KM_THIN_SLICE_K * (args->is_quantized ? 1 : (int)km_dtype_size(args->weights_dtype));
}

static int count_slices(const KmThinArgs *args) {
  return args->tap_count * (int)km_ceil_div(args->tap_k, KM_THIN_SLICE_K);
}

/* Sets the layout of shared memory, from the division of the work. */
static void set_layout(KmThinArgs *args) {
  const int cols = args->block_cols, sum_bytes = (int)km_round_up(args->out.rows * cols * 4, 16);
  const int slot_count = (int)km_min(args->stage_count * args->round_slices, count_slices(args));
  args->ring_offset = (int)km_round_up(KM_THIN_HEADER_BYTES + 4 * 4 * cols + sum_bytes, 128);
  /* The padding avoids bank conflicts when a warp reads 32 elements of several columns. */
  args->ring_pitch = slot_count * get_slice_bytes(args) + get_slice_bytes(args) / 4 % 128;
  args->scales_offset = args->ring_offset + cols * args->ring_pitch;
  args->sums_offset =
      args->scales_offset + (args->scales ? slot_count * cols * (KM_THIN_SLICE_K / 32) * 4 : 0);
  const bool can_overlap =
      args->out.rows <= method_shapes[args->method].group_rows && args->partition_shift == 0;
  args->gain_offset = can_overlap ? 0 : sum_bytes;
  args->slice_bytes = (int)km_max(
      sum_bytes, args->norm.is_enabled ? args->gain_offset + 2 * 4 * KM_THIN_SLICE_K : 0);
  args->shared_bytes = args->sums_offset + args->round_slices * args->slice_bytes;
}

/* A block takes at most about half of a multiprocessor's registers and shared memory, so that the
 * next kernel's block can load its weights meanwhile. */
static int get_block_bytes(const KmQueue *queue) { return queue->shared_bytes / 2 / 1024 * 1024; }

static int count_block_warps(const KmThinArgs *args) {
  return (1 << 15) / (32 * method_shapes[args->method].registers);
}

static int choose_block_cols(const KmThinArgs *args, const KmQueue *queue) {
  constexpr int SMALL_BLOCK_BYTES = 32 << 10;
  constexpr int MIN_SMALL_BLOCK_COLS = 16;
  const int tile_cols = method_shapes[args->method].tile_cols, slice_bytes = get_slice_bytes(args);
  const int64_t cols = km_ceil_div(args->out.cols, queue->multiprocessors);
  const int64_t round_bytes =
      args->round_slices * (slice_bytes + 4 * args->out.rows) + slice_bytes / 4 % 128;
  int64_t max_cols = km_max(km_min(get_block_bytes(queue) / round_bytes, MAX_BLOCK_COLS), 1);
  /* If one block for each multiprocessor is not enough, small blocks overlap better. */
  if (max_cols < cols)
    return (int)km_min(
        max_cols,
        km_round_up(km_max(SMALL_BLOCK_BYTES / round_bytes, MIN_SMALL_BLOCK_COLS), tile_cols));
  /* Fewer blocks start sooner and read a less often, but should hold all of their weights. */
  max_cols = km_min(max_cols,
                    get_block_bytes(queue) * 9 / 10 / ((int64_t)count_slices(args) * slice_bytes));
  return (int)km_max(cols, km_min(tile_cols, max_cols));
}

/* Returns false if a norm's row is too long. */
static bool divide_work(KmThinArgs *args, const KmQueue *queue) {
  const int slice_count = count_slices(args), tile_cols = method_shapes[args->method].tile_cols;
  const int max_warps = count_block_warps(args) - 1;
  /* A norm needs a warp for each slice, even if they take all the registers. */
  if (args->norm.is_enabled &&
      slice_count > km_min(2 * count_block_warps(args) - 1, KM_THIN_MAX_WARPS))
    return false;
  const int round_count = args->norm.is_enabled ? 1 : (int)km_ceil_div(slice_count, max_warps);
  args->round_slices = (int)km_ceil_div(slice_count, round_count);
  args->block_cols = choose_block_cols(args, queue);
  while (1 << args->col_shift < args->block_cols) args->col_shift++;
  while (args->round_slices << (args->partition_shift + 1) <=
             km_min(max_warps, MAX_PARTITIONED_WARPS) &&
         tile_cols << args->partition_shift < args->block_cols)
    args->partition_shift++;
  args->partition_cols =
      (int)km_round_up(km_ceil_div(args->block_cols, 1 << args->partition_shift), tile_cols);
  args->warp_count = args->round_slices << args->partition_shift;

  args->stage_count = (int)km_min(round_count, KM_THIN_MAX_STAGES);
  for (set_layout(args); args->stage_count > 1 && args->shared_bytes > get_block_bytes(queue);
       set_layout(args))
    args->stage_count--;
  return args->shared_bytes <= queue->shared_bytes;
}

static void plan_copies(KmThinArgs *args, const KmQueue *queue) {
  const int slice_bytes = get_slice_bytes(args);
  if (km_thin_get_kernel_capability(queue) >= 90 &&
      (queue->capability > 90 || km_uses_hopper_kernels(queue)))
    args->bulk_slices =
        args->tap_k % KM_THIN_SLICE_K ? args->tap_k / KM_THIN_SLICE_K : count_slices(args);
  args->has_warp_copies = args->bulk_slices < count_slices(args) || args->scales;
  args->prefetch_offset =
      args->is_prepared ? args->stage_count * args->round_slices * slice_bytes : 0;
  args->prefetch_bytes =
      (int)km_min(km_max(args->tap_count * args->tap_bytes - args->prefetch_offset, 0),
                  get_block_bytes(queue) / args->block_cols / 16 * 16);
}

/* Every block reads all of a, and a warp's loads along k are sequential. */
static bool has_enough_columns(const KmThinArgs *args, const KmQueue *queue) {
  constexpr int MAX_A_BYTES = 384 << 10;
  constexpr int MAX_ROW_BYTES = 32 << 10;
  const int64_t a_bytes = (int64_t)args->out.rows * args->tap_count * args->tap_k *
                          (int64_t)km_dtype_size(args->a.dtype);
  const int64_t row_bytes = (int64_t)args->tap_count * args->tap_bytes;
  const int64_t cols_per_multiprocessor = args->out.cols / queue->multiprocessors;
  return (a_bytes <= MAX_A_BYTES && row_bytes <= MAX_ROW_BYTES) ||
         (cols_per_multiprocessor >= 4 && a_bytes <= 2 * cols_per_multiprocessor * row_bytes);
}

/* cuBLASLt is as fast for aligned 16-bit weights that cannot be read early. The small layer kernel
 * needs fewer instructions for more than one group of float rows. */
static bool is_other_kernel_faster(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  if (!gemm->tap_count && km_has_cublas_dtypes(gemm)) return gemm->dst.cols % 8 == 0;
  return gemm->dst.rows > method_shapes[KM_THIN_FMA_8].group_rows && !km_is_mixed_gemm(gemm) &&
         !gemm->is_quantized && km_supports_small_layer(launch);
}

bool km_supports_thin_gemm(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const int tap_count = (int)km_max(gemm->tap_count, 1);
  if (gemm->dst.rows > KM_THIN_MAX_ROWS || gemm->trans_a || !gemm->trans_b || gemm->lower ||
      gemm->b_offsets || gemm->dst.dtype == KM_F64 || tap_count > KM_THIN_MAX_TAPS ||
      gemm->row_step > MAX_SIZE ||
      km_max(km_max(gemm->dst.cols, gemm->a.rows), gemm->a.cols * tap_count) > MAX_SIZE)
    return false;
  if (gemm->b.dtype == KM_F32 && !gemm->is_quantized && km_float_products() == KM_PRODUCTS_SGEMM)
    return false;
  KmThinArgs *args = launch->thin_plan;
  *args = (KmThinArgs){.is_quantized = gemm->is_quantized,
                       .is_prepared = gemm->is_prepared,
                       .weights_dtype = gemm->b.dtype,
                       .a = km_make_gemm_operand(&gemm->a),
                       .a_rows = (int)gemm->a.rows,
                       .row_step = (int)km_max(gemm->row_step, 1),
                       .tap_count = tap_count,
                       .tap_k = (int)gemm->a.cols,
                       .norm = km_make_norm_params(gemm),
                       .out = km_make_gemm_output(gemm)};
  args->out.column_scales = launch->column_scales;
  for (int tap = 0; tap < gemm->tap_count; tap++) {
    if (gemm->tap_offsets[tap] < -MAX_SIZE || gemm->tap_offsets[tap] > MAX_SIZE) return false;
    args->tap_offsets[tap] = (int)gemm->tap_offsets[tap];
  }
  if (gemm->input_norm &&
      (tap_count > 1 || gemm->row_step > 1 || gemm->is_zero_padded || !km_has_vector_rows(gemm)))
    return false;
  if (!select_method(args, gemm, launch->queue) || !set_weights(args, gemm)) return false;
  if (!gemm->is_quantized && !has_enough_columns(args, launch->queue)) return false;
  return !is_other_kernel_faster(launch) && divide_work(args, launch->queue);
}

KmStatus km_run_thin_gemm(KmGemmLaunch *launch) {
  plan_copies(launch->thin_plan, launch->queue);
  return km_thin_multiply(launch->queue, launch->thin_plan);
}
