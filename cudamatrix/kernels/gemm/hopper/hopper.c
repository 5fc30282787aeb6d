/* Converts a KmGemm to the arguments of the Hopper kernel. */
#include "cudamatrix/kernels/gemm/hopper/plan.h"
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/runtime/kernel_choice.h"
#include "matrix/core/allocation.h"

/* These keep the kernel's indexes within an int, and its strides within TMA's limit. */
constexpr int64_t MAX_SIZE = 1 << 28;
constexpr int64_t MAX_OUTPUT_SIZE = (int64_t)1 << 40;
constexpr int64_t MAX_STRIDE_BYTES = (int64_t)1 << 34;

constexpr int MAX_PREFETCH_COUNT = 8;

/* A matrix of the kernel's element type. The strides are in bytes. */
typedef struct Input {
  const void *data;
  int64_t stride, tap_stride;
} Input;

static bool is_valid_input(Input input) {
  return ((uintptr_t)input.data | (uintptr_t)input.stride | (uintptr_t)input.tap_stride) % 16 ==
             0 &&
         input.stride > 0 && input.stride < MAX_STRIDE_BYTES && input.tap_stride >= 0 &&
         input.tap_stride < MAX_STRIDE_BYTES;
}

static int count_taps(const KmGemm *gemm) { return (int)km_max(gemm->tap_count, 1); }

/* TMA needs an aligned stride even for a single row. */
static int64_t get_stride_bytes(const KmDense *d) {
  return 2 * (d->rows > 1 ? d->stride : km_round_up(d->cols, 8));
}

static Input make_a_input(const KmGemm *gemm) {
  return (Input){gemm->a.data, get_stride_bytes(&gemm->a)};
}

/* TMA's strides are positive, so taps whose weights have decreasing addresses are reversed. */
static bool has_reversed_taps(const KmGemm *gemm) {
  return gemm->b_offsets && gemm->tap_count > 1 && gemm->b_offsets[1] < gemm->b_offsets[0];
}

/* The result is not valid if the taps' weights are irregularly spaced. */
static Input make_b_input(const KmGemm *gemm) {
  const int64_t stride = get_stride_bytes(&gemm->b);
  if (gemm->tap_count == 0) return (Input){gemm->b.data, stride};
  const int last = gemm->tap_count - 1;
  const char *first_data = km_get_tap_weights(gemm, 0).data,
             *last_data = km_get_tap_weights(gemm, last).data;
  const int64_t tap_stride =
      last ? (int64_t)((uintptr_t)last_data - (uintptr_t)first_data) / last : 0;
  for (int tap = 1; gemm->b_offsets && tap <= last; tap++) {
    if (tap_stride == 0 || 2 * (gemm->b_offsets[tap] - gemm->b_offsets[tap - 1]) != tap_stride)
      return (Input){};
  }
  return has_reversed_taps(gemm) ? (Input){last_data, stride, -tap_stride}
                                 : (Input){first_data, stride, tap_stride};
}

bool km_supports_hopper_shape(const KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  if (!km_uses_hopper_kernels(launch->queue) || gemm->trans_a ||
      gemm->tap_count > KM_HOPPER_MAX_TAPS ||
      km_max(km_max(gemm->a.rows, gemm->dst.rows),
             km_max(gemm->dst.cols, gemm->a.cols * count_taps(gemm))) > MAX_SIZE ||
      gemm->dst.rows * gemm->dst.cols > MAX_OUTPUT_SIZE)
    return false;
  for (int tap = 0; tap < gemm->tap_count; tap++) {
    if (gemm->tap_offsets[tap] < -MAX_SIZE || gemm->tap_offsets[tap] > MAX_SIZE) return false;
  }
  return gemm->row_step <= 1 || (!gemm->is_zero_padded && gemm->row_step <= 32);
}

static bool is_like_dst(const KmGemmOutput *out, KmGemmOperand operand) {
  return !operand.data || operand.dtype == out->dst.dtype;
}

static KmHopperArgs make_args(const KmGemmLaunch *launch, KmHopperType type, Input b) {
  const KmGemm *gemm = launch->gemm;
  const int element_bytes = type == KM_HOPPER_INT8 ? 1 : 2,
            tap_bytes = (int)gemm->a.cols * element_bytes;
  KmHopperArgs args = {.type = type,
                       .has_row_step = gemm->row_step > 1,
                       .tap_count = count_taps(gemm),
                       .tap_k = (int)gemm->a.cols,
                       .blocks_per_tap = (int)km_ceil_div(tap_bytes, KM_HOPPER_BLOCK_BYTES),
                       .out = km_make_gemm_output(gemm)};
  KmGemmOutput *out = &args.out;
  out->column_scales = launch->column_scales;
  for (int tap = 0; tap < gemm->tap_count; tap++)
    args.tap_offsets[tap] =
        (int)gemm->tap_offsets[has_reversed_taps(gemm) ? gemm->tap_count - 1 - tap : tap];
  /* A permuted tensor map has no dimension for the taps, and no bound within 32 rows. */
  const bool can_permute = out->cols % KM_HOPPER_CHUNK_COLS == 0 &&
                           (args.tap_count == 1 ||
                            (b.tap_stride == tap_bytes && tap_bytes % KM_HOPPER_BLOCK_BYTES == 0));
  args.b_layout = !gemm->trans_b ? KM_HOPPER_K_BY_N
                  : can_permute  ? KM_HOPPER_PERMUTED
                                 : KM_HOPPER_N_BY_K;
  args.prefetch_count = gemm->trans_b ? (int)km_min(args.blocks_per_tap, MAX_PREFETCH_COUNT) : 0;
  args.has_aligned_output = km_has_aligned_rows(out->dst) && km_has_aligned_rows(out->activated) &&
                            km_has_aligned_rows(out->residual);
  const bool has_extra_stages = out->scale.data || out->shift.data || out->activated.data;
  args.has_common_epilogue =
      args.has_aligned_output && out->dst.dtype != KM_F32 && is_like_dst(out, out->residual) &&
      out->cols % 8 == 0 &&
      (out->activation == KM_RELU ||
       (!has_extra_stages && out->activation != KM_SIGMOID && out->activation != KM_TANH));
  args.has_staged_residual = args.has_common_epilogue && out->residual.data;
  return args;
}

static KmTensorLayout make_a_layout(const KmGemm *gemm, const KmHopperArgs *args, Input a,
                                    unsigned block_k) {
  const uint64_t k = args->tap_k, stride = a.stride;
  if (!args->has_row_step)
    return (KmTensorLayout){
        a.data, 3, {k, gemm->a.rows, 1}, {stride, stride}, {block_k, args->tile_rows, 1}};
  int64_t max_offset = 0;
  for (int tap = 0; tap < args->tap_count; tap++)
    max_offset = km_max(max_offset, args->tap_offsets[tap]);
  return (KmTensorLayout){a.data,
                          3,
                          {k, args->out.rows, max_offset + 1},
                          {stride * gemm->row_step, stride},
                          {block_k, args->tile_rows, 1}};
}

static KmTensorLayout make_b_layout(const KmHopperArgs *args, Input b, unsigned block_k) {
  const uint64_t k = args->tap_k, n = args->out.cols, tap_count = args->tap_count,
                 stride = b.stride;
  const uint64_t tap_stride = b.tap_stride ? b.tap_stride : b.stride;
  const unsigned tile_cols = args->plan.tile_cols;
  switch (args->b_layout) {
    case KM_HOPPER_N_BY_K:
      return (KmTensorLayout){
          b.data, 3, {k, n, tap_count}, {stride, tap_stride}, {block_k, tile_cols, 1}};
    case KM_HOPPER_K_BY_N:
      return (KmTensorLayout){b.data,
                              3,
                              {n, k, tap_count},
                              {stride, tap_stride},
                              {KM_HOPPER_BOX_SIZE, KM_HOPPER_BOX_SIZE, 1}};
    default: /* Of each 32 rows, row 8 i + 2 j + l becomes row 8 j + 2 i + l. */
      return (KmTensorLayout){b.data,
                              5,
                              {k * tap_count, 2, 4, 4, n / 32},
                              {stride, 8 * stride, 2 * stride, 32 * stride},
                              {block_k, 2, 4, 4, tile_cols / 32}};
  }
}

static KmStatus plan_and_multiply(const KmGemmLaunch *launch, KmHopperArgs *args, Input a,
                                  Input b) {
  const unsigned block_k = KM_HOPPER_BLOCK_BYTES / (args->type == KM_HOPPER_INT8 ? 1 : 2);
  km_hopper_make_plan(args, launch->queue);
  return km_hopper_multiply(launch->queue, args,
                            KM_REF(make_a_layout(launch->gemm, args, a, block_k)),
                            KM_REF(make_b_layout(args, b, block_k)));
}

bool km_supports_hopper_gemm(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  return km_has_16_bit_dtype(&gemm->a) && gemm->a.dtype == gemm->b.dtype &&
         km_supports_hopper_shape(launch) && is_valid_input(make_a_input(gemm)) &&
         is_valid_input(make_b_input(gemm));
}

bool km_prefers_hopper_gemm(KmGemmLaunch *launch) {
  if (!km_supports_hopper_gemm(launch)) return false;
  const KmGemm *gemm = launch->gemm;
  const KmDense *dst = &gemm->dst;
  /* Unlike cuBLASLt, the kernel does not divide k among blocks. */
  if (dst->rows * dst->cols < 64 * gemm->a.cols) return false;
  if (!km_has_aligned_rows(km_make_gemm_operand(dst))) return km_is_large_unaligned_gemm(gemm);
  return gemm->epilogue && !km_is_identity_epilogue(gemm->epilogue);
}

KmStatus km_run_hopper_gemm(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const Input b = make_b_input(gemm);
  return plan_and_multiply(
      launch,
      KM_REF(make_args(launch, gemm->a.dtype == KM_F16 ? KM_HOPPER_F16 : KM_HOPPER_BF16, b)),
      make_a_input(gemm), b);
}

bool km_supports_hopper_int8(KmGemmLaunch *launch) {
  const KmGemm *gemm = launch->gemm;
  const bool has_one_block = gemm->block_size == 0 || gemm->block_size >= gemm->a.cols;
  return gemm->is_quantized && has_one_block && gemm->tap_count == 1 &&
         gemm->dst.rows > KM_THIN_MAX_ROWS && !gemm->is_zero_padded &&
         km_supports_hopper_shape(launch) && gemm->a.cols <= KM_MAX_QUANTIZED_COLS &&
         km_has_vector_rows(gemm);
}

KmStatus km_run_hopper_int8(KmGemmLaunch *launch) {
  static constexpr int64_t ZERO_OFFSET = 0;
  KmGemm gemm = *launch->gemm;
  KmGemmOperand rows = km_make_gemm_operand(&gemm.a);
  rows.data = km_get_element_address(&gemm.a, gemm.tap_offsets[0], 0), rows.stride *= gemm.row_step;
  gemm.a.rows = gemm.dst.rows, gemm.row_step = 1, gemm.tap_offsets = &ZERO_OFFSET;

  KmInt8Matrix a = km_make_int8_matrix(nullptr, gemm.a.rows, gemm.a.cols, 1, 0);
  KmDense memory;
  KM_TRY(
      km_allocate_dense(&memory, 1, km_get_int8_bytes(&a) / 4, KM_F32, launch->queue->device_id));
  a = km_make_int8_matrix(memory.data, gemm.a.rows, gemm.a.cols, 1, 0);
  const KmInt8Matrix weights = km_get_int8_weights(&gemm);
  const KmGemmLaunch int8_launch = {launch->queue, &gemm, 1, .column_scales = weights.scales};
  const Input b = {weights.values, weights.tap_pitch};
  KmHopperArgs args = make_args(&int8_launch, KM_HOPPER_INT8, b);
  args.row_scales = a.scales;
  KmStatus status = km_quantize_rows(launch->queue, &a, rows, KM_REF(km_make_norm_params(&gemm)));
  if (status == KM_OK)
    status = plan_and_multiply(&int8_launch, &args, (Input){a.values, a.tap_pitch}, b);
  km_free_dense(&memory);
  return status;
}
