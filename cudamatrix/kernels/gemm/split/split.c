/* Converts a KmGemm to the arguments of the split product, and launches its kernels. */

#include <kmat/cu_products.h>
#include <math.h>
#include <stdlib.h>

#include "cudamatrix/kernels/backend.h"
#include "cudamatrix/kernels/gemm/kernels.h"
#include "cudamatrix/kernels/gemm/split/plan.h"
#include "cudamatrix/runtime/kernel_choice.h"

/* A smaller k gains little, and SGEMM's error for it is too small to match reliably. The other
 * limits keep the kernels' indexes within an int, and their grids within CUDA's limits. */
constexpr int MIN_K = 64;
constexpr int MAX_K = 1 << 26;
constexpr int MAX_OUTER_SIZE = 1 << 30;
constexpr int MAX_BATCH_SIZE = 65535;

/* Thinner products only stream an operand, which cuBLAS does at the memory's speed. */
constexpr int MIN_OUTER_SIZE = 8;

static bool can_split(const KmQueue *queue, KmDtype dtype, int64_t outer_count, int64_t k) {
  return dtype == KM_F32 && outer_count <= MAX_OUTER_SIZE && k >= MIN_K && k <= MAX_K &&
         km_split_is_profitable(queue);
}

static bool is_split_enabled(void) { return km_float_products() == KM_PRODUCTS_SPLIT; }

/* The outer index is m's row index, or its column index if is_transposed. */
static KmSplitInput make_input(const KmDense *m, bool is_transposed, int64_t batch_stride) {
  const int64_t stride = km_get_leading_dimension(m);
  return (KmSplitInput){m->data, is_transposed ? 1 : stride, is_transposed ? stride : 1,
                        batch_stride};
}

static bool needs_staging(const KmSplitOutput *out, int cols) {
  const uintptr_t address_bits =
      (uintptr_t)out->data | (uintptr_t)out->epilogue.residual | (uintptr_t)out->activated;
  const int64_t stride_bits = cols | out->row_stride | out->epilogue.residual_stride |
                              out->activated_stride | out->batch_stride;
  return out->col_stride == 1 && (out->lower || address_bits % 16 != 0 || stride_bits % 4 != 0);
}

static KmStatus run_multiply(KmQueue *queue, KmSplitArgs *args) {
  args->is_a_aligned = km_split_is_aligned(&args->a);
  args->is_b_aligned = km_split_is_aligned(&args->b);
  for (int tap = 0; tap < args->tap_count; tap++)
    args->is_b_aligned &= args->b_offsets[tap] % 4 == 0;
  args->has_transposed_panels = args->is_a_aligned && args->a.k_stride != 1;
  args->is_staged = needs_staging(&args->out, args->cols);
  return args->is_portable ? km_split_multiply_portably(queue, args)
                           : km_split_multiply(queue, args);
}

KmStatus km_run_split_gemm(KmGemmLaunch *launch) {
  KmQueue *queue = launch->queue;
  KmSplitArgs *args = launch->split_plan;
  char *scratch = launch->workspace.data ? launch->workspace.data : queue->scratch;
  const KmSplitWorkspaceSizes sizes = km_split_get_workspace_sizes(args);
  if (args->aligns_a)
    KM_TRY(km_split_align_a(queue, args,
                            (float *)(scratch + sizes.packed + sizes.columns + sizes.slices)));
  if (!args->packed && !args->is_portable) {
    args->packed = scratch;
    args->columns = (KmSplitColumn *)(scratch + sizes.packed);
    KM_TRY(km_split_pack(queue, args));
  }
  if (!args->is_sliced) return run_multiply(queue, args);
  const KmSplitOutput out = args->out;
  const int64_t stride = km_split_get_slice_stride(args);
  args->out = (KmSplitOutput){(float *)(scratch + sizes.packed + sizes.columns),
                              stride,
                              1,
                              stride * args->rows,
                              .alpha = 1,
                              .lower = out.lower};
  KM_TRY(run_multiply(queue, args));
  return km_split_add_slices(queue, args, &out);
}

static void select_plan(KmGemmLaunch *launch, const KmSplitArgs *args) {
  const KmSplitWorkspaceSizes sizes = km_split_get_workspace_sizes(args);
  const int64_t bytes = sizes.packed + sizes.columns + sizes.slices + sizes.aligned_a;
  *launch->split_plan = *args;
  if (bytes > KM_QUEUE_SCRATCH_BYTES) launch->workspace.cols = bytes / (int64_t)sizeof(float);
}

/* The arguments that compute the same dst through its transpose, and so pack the other operand. */
static KmSplitArgs transpose_args(const KmSplitArgs *args) {
  KmSplitArgs transposed = *args;
  transposed.rows = transposed.a_rows = args->cols, transposed.cols = args->rows;
  transposed.a = args->b, transposed.b = args->a;
  transposed.out.row_stride = transposed.out.epilogue.residual_stride = 1;
  transposed.out.col_stride = args->out.row_stride;
  return transposed;
}

bool km_supports_split_gemm(KmGemmLaunch *launch) {
  const KmQueue *queue = launch->queue;
  const KmGemm *gemm = launch->gemm;
  const KmBatchStrides batch_strides = launch->batch_strides;
  const KmDense *dst = &gemm->dst;
  const int64_t k = km_get_gemm_k(gemm), stride = km_get_leading_dimension(dst);

  if (!can_split(queue, dst->dtype, km_max(dst->rows, dst->cols), k) || !is_split_enabled() ||
      launch->count > MAX_BATCH_SIZE) {
    return false;
  }
  const KmEpilogueParams epilogue = km_make_fused_epilogue(gemm);
  KmSplitArgs args = {
      (int)dst->rows,
      (int)dst->cols,
      1,
      (int)k,
      (int)dst->rows,
      .a = make_input(&gemm->a, gemm->trans_a, batch_strides.a),
      .b = make_input(&gemm->b, !gemm->trans_b, batch_strides.b),
      .out = {dst->data, stride, 1, batch_strides.dst, epilogue, (float)gemm->alpha, gemm->lower},
      .partition_count = (int)launch->count};
  const double cublas_time = km_estimate_cublas_time(&args, queue, false);
  /* Planning takes a microsecond, which is significant for the fastest products. */
  const bool is_thin = km_min(dst->rows, dst->cols) < MIN_OUTER_SIZE && !gemm->lower;
  if (is_thin || cublas_time < KM_SPLIT_MIN_TIME) return false;
  KmSplitArgs transposed = transpose_args(&args);
  const double time = km_split_make_plan(&args, queue);
  const double transposed_time =
      gemm->lower || args.is_portable ? INFINITY : km_split_make_plan(&transposed, queue);
  if (fmin(time, transposed_time) >= cublas_time) return false;
  select_plan(launch, transposed_time < time ? &transposed : &args);
  return true;
}

static bool can_split_layer(const KmQueue *queue, KmDtype dtype, int64_t cols, int tap_count,
                            int64_t tap_k) {
  /* Taps are padded to a multiple of the panel size, which would dominate a narrow tap. */
  return tap_count <= KM_SPLIT_MAX_TAPS && tap_k >= KM_SPLIT_PANEL_K / 2 &&
         can_split(queue, dtype, cols, tap_count * tap_k);
}

/* Prepared weights keep a split copy only up to this size. The launch that splits them on each call
 * would add a third to the time of a small layer, and a copy of a large layer takes much memory. */
constexpr int MAX_SPLIT_WEIGHT_COUNT = 1 << 20;

static bool can_split_weights(const KmQueue *queue, const KmDense *w, int tap_count) {
  return km_uses_hopper_kernels(queue) && w->rows * w->cols <= MAX_SPLIT_WEIGHT_COUNT &&
         can_split_layer(queue, w->dtype, w->rows, tap_count, w->cols / tap_count);
}

/* Prepared weights are one partition: the packed blocks, followed by the KmSplitColumn array. */
static KmSplitArgs make_weights_args(const KmDense *w, int tap_count) {
  KmSplitArgs args = {.cols = (int)w->rows,
                      tap_count,
                      (int)(w->cols / tap_count),
                      .b = make_input(w, false, 0),
                      .partition_count = 1};
  args.partition_blocks = km_split_count_blocks(&args);
  for (int tap = 0; tap < tap_count; tap++) args.b_offsets[tap] = (int64_t)tap * args.tap_k;
  return args;
}

static void set_packed_weights(KmSplitArgs *args, void *memory) {
  args->columns = (KmSplitColumn *)((char *)memory + km_split_get_workspace_sizes(args).packed);
  args->packed = memory;
  args->has_shared_columns = true;
}

KmStatus km_split_get_packed_shape(KmQueue *queue, const KmPackWeightsArgs *args) {
  if (!can_split_weights(queue, args->weights, args->tap_count)) return KM_OK;
  const KmSplitWorkspaceSizes sizes =
      km_split_get_workspace_sizes(KM_REF(make_weights_args(args->weights, args->tap_count)));
  args->packed->rows = 1;
  args->packed->cols = (sizes.packed + sizes.columns) / (int64_t)sizeof(float);
  return KM_OK;
}

KmStatus km_split_pack_weights(KmQueue *queue, const KmPackWeightsArgs *args) {
  if (km_is_empty(args->packed)) return KM_OK;
  KmSplitArgs split_args = make_weights_args(args->weights, args->tap_count);
  set_packed_weights(&split_args, args->packed->data);
  return km_split_pack(queue, &split_args);
}

static bool can_split_taps(const KmQueue *queue, const KmGemm *gemm) {
  if (km_is_mixed_gemm(gemm) || km_is_mixed_epilogue(gemm->epilogue) || gemm->is_quantized ||
      gemm->input_norm || gemm->row_step != 1 ||
      km_max(gemm->a.rows, gemm->dst.rows) > MAX_OUTER_SIZE ||
      !can_split_layer(queue, gemm->dst.dtype, gemm->dst.cols, gemm->tap_count, gemm->a.cols))
    return false;
  for (int tap = 0; tap < gemm->tap_count; tap++) {
    if (llabs(gemm->tap_offsets[tap]) > MAX_OUTER_SIZE / 2) return false;
  }
  return is_split_enabled();
}

bool km_supports_split_layer(KmGemmLaunch *launch) {
  const KmQueue *queue = launch->queue;
  const KmGemm *gemm = launch->gemm;
  if (!can_split_taps(queue, gemm)) return false;
  const KmDense *dst = &gemm->dst, *activated = gemm->epilogue->activated;
  KmSplitArgs args = {
      (int)dst->rows,
      (int)dst->cols,
      gemm->tap_count,
      (int)gemm->a.cols,
      1,
      .a = make_input(&gemm->a, false, 0),
      .b = make_input(&gemm->b, !gemm->trans_b, 0),
      .out = {dst->data, km_get_leading_dimension(dst), 1, 0, km_make_fused_epilogue(gemm),
              (float)gemm->alpha, .activated = activated ? activated->data : nullptr,
              .activated_stride = activated ? km_get_leading_dimension(activated) : 0},
      .partition_count = 1};
  args.partition_blocks = km_split_count_blocks(&args);
  for (int tap = 0; tap < args.tap_count; tap++) {
    args.tap_offsets[tap] = (int)gemm->tap_offsets[tap];
    args.b_offsets[tap] =
        gemm->b_offsets ? gemm->b_offsets[tap] : args.b.k_stride * tap * args.tap_k;
    args.a_rows = (int)km_max(args.a_rows, km_min(gemm->a.rows, dst->rows + args.tap_offsets[tap]));
  }
  if (gemm->packed_b && km_uses_hopper_kernels(queue))
    set_packed_weights(&args, gemm->packed_b->data);
  const double cublas_time =
      km_estimate_cublas_time(&args, queue, !km_is_identity_epilogue(gemm->epilogue));
  if (km_split_make_plan(&args, queue) >= cublas_time) return false;
  select_plan(launch, &args);
  return true;
}
