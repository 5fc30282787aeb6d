/* Selects the tiled kernel's microkernel and tile size, and runs the tiles in parallel. The tile
 * size depends on the thread count, but the order of a sum's terms depends only on the shape. */
#include "matrix/cpu/gemm/plan.h"

#include <kmat/runtime.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/thread_pool.h"
#include "matrix/core/scratch.h"

/* Up to this many rows, the inputs of an int8 layer keep 16 bits. */
constexpr int MAX_THIN_ROWS = 16;
/* Up to this many rows, the time to read the weights is significant. */
constexpr int MAX_STREAMING_ROWS = 64;
constexpr int MAX_TILE_ROWS = 288;
constexpr int MAX_THREAD_COUNT = 256;
constexpr int MAX_STACK_WORKSPACE_BYTES = 32768;

static void select_kernel(TilePlan *plan) {
  const KmGemm *gemm = plan->gemm;
  const int64_t rows = gemm->dst.rows, tap_k = gemm->a.cols;
  const KmGemmExtensions extensions = km_get_gemm_extensions();
  plan->layout =
      make_panel_layout(gemm->b.dtype, gemm->is_quantized, gemm->block_size, tap_k, gemm->dst.cols);
  plan->prefetches_weights = gemm->packed_b && rows <= MAX_STREAMING_ROWS;
#if KM_BITS == 32
  if (gemm->is_quantized) {
    const bool is_thin = rows <= MAX_THIN_ROWS;
    plan->format = is_thin || extensions.has_int8_dot ? PANEL_INT8 : PANEL_INT16;
    plan->kernel = VARIANT(km_get_integer_strip_kernel)(plan->format, is_thin ? 2 : 1);
    return;
  }
#endif
  if (!gemm->packed_b && gemm->trans_b && rows <= KM_MAX_UNPACKED_ROWS &&
      tap_k >= 8 * LANES + 16 * (rows - 1)) {
    plan->format = PANEL_NONE;
    plan->kernel = VARIANT(km_get_unpacked_strip_kernel)(gemm->b.dtype);
    if (gemm->a.dtype == REAL_DTYPE)
      plan->layout.chunk_k =
          select_chunk_k(tap_k, MAX_CHUNK_K * (rows <= plan->kernel.max_rows ? 16 : 4));
    return;
  }
  const bool is_bf16_dot = extensions.has_bf16_dot && gemm->a.dtype == KM_BF16 &&
                           gemm->b.dtype == KM_BF16 && tap_k % 2 == 0 &&
                           (gemm->packed_b || rows > MAX_THIN_ROWS);
  plan->format = is_bf16_dot || plan->prefetches_weights ? plan->layout.format : PANEL_REAL;
  plan->kernel = VARIANT(km_get_float_strip_kernel)(plan->format, is_bf16_dot);
}

/* With few rows, the L2 cache holds both a tile's block of weights and the prefetched one. */
static int64_t get_max_tile_panels(const TilePlan *plan) {
  const int64_t rows = plan->gemm->dst.rows, panel_count = MAX_TILE_COLS / PANEL_COLS;
  if (plan->format == PANEL_NONE) return rows <= plan->kernel.max_rows ? panel_count : 2;
  return rows <= MAX_STREAMING_ROWS ? panel_count / 2 : panel_count;
}

static void set_tile_size(TilePlan *plan, int64_t row_tile_count, int64_t tile_panels) {
  const int64_t rows = plan->gemm->dst.rows, panel_count = plan->layout.panel_count;
  plan->tile_rows =
      km_min(km_round_up(km_ceil_div(rows, row_tile_count), plan->kernel.max_rows), rows);
  plan->row_tile_count = km_ceil_div(rows, plan->tile_rows);
  plan->col_tile_count = km_ceil_div(panel_count, tile_panels);
  plan->tile_cols = km_ceil_div(panel_count, plan->col_tile_count) * PANEL_COLS;
}

/* Loading a tile's operands costs as much as some additional rows and columns would. The fraction
 * of a tile is for threads of unequal speeds. */
static double estimate_time(const TilePlan *plan, int64_t thread_count) {
  const int extra_rows = !plan->gemm->packed_b ? 24 : plan->format != plan->layout.format ? 12 : 6;
  const int64_t round_count =
      km_ceil_div(plan->row_tile_count * plan->col_tile_count, thread_count);
  const int64_t extra_cols = plan->gemm->dst.rows > MAX_STREAMING_ROWS ? PANEL_COLS / 2 : 1;
  return ((double)round_count + 0.25) * (double)(plan->tile_rows + extra_rows) *
         (double)(plan->tile_cols + extra_cols);
}

static void select_tile_size(TilePlan *plan, int64_t thread_count) {
  const int64_t rows = plan->gemm->dst.rows, max_panels = get_max_tile_panels(plan);
  const int64_t min_row_tile_count = km_ceil_div(rows, MAX_TILE_ROWS);
  if (thread_count == 1 && rows <= MAX_TILE_ROWS && plan->layout.panel_count <= max_panels) {
    plan->tile_rows = rows, plan->tile_cols = plan->layout.panel_count * PANEL_COLS;
    plan->row_tile_count = plan->col_tile_count = 1;
    return;
  }
  set_tile_size(plan, min_row_tile_count, max_panels);
  if (thread_count == 1) return;
  double min_time = estimate_time(plan, thread_count);
  TilePlan candidate = *plan;
  for (int64_t panels = max_panels; panels > 0; panels /= 2) {
    const int64_t col_tile_count = km_ceil_div(plan->layout.panel_count, panels);
    const int64_t min_round_count = km_ceil_div(min_row_tile_count * col_tile_count, thread_count);
    for (int i = 0; i < (rows > MAX_THIN_ROWS ? 3 : 1); i++) {
      set_tile_size(&candidate, (min_round_count + i) * thread_count / col_tile_count, panels);
      const double time = estimate_time(&candidate, thread_count);
      if (time < min_time) *plan = candidate, min_time = time;
    }
  }
}

static void set_workspace_sizes(TilePlan *plan) {
  const KmGemm *gemm = plan->gemm;
  const int64_t strip_rows = km_min(plan->kernel.max_rows, plan->tile_rows);
  const int64_t k_count = km_min(plan->layout.chunk_k, plan->layout.tap_k);
  plan->sums_bytes = km_round_up((has_single_chunk(plan) ? strip_rows : plan->tile_rows) *
                                     plan->tile_cols * (int64_t)sizeof(Real),
                                 64);
  plan->panels_bytes = plan->inputs_bytes = 0;
  if (gemm->packed_b ? plan->format != plan->layout.format : plan->format != PANEL_NONE) {
    plan->panels_bytes =
        km_round_up(plan->tile_cols / PANEL_COLS *
                        get_panel_bytes(plan->format, plan->layout.segment_k, k_count),
                    64);
  }
  const bool reads_a_in_place = km_dtype_size(gemm->a.dtype) == (size_t)plan->kernel.input_bytes &&
                                (gemm->a.cols & (plan->kernel.k_per_step - 1)) == 0;
  if (!gemm->is_quantized && !reads_a_in_place)
    plan->inputs_bytes = strip_rows * get_input_buffer_stride(plan);
}

static KmStatus allocate_bytes(KmScratch *scratch, char **data, int64_t count, int64_t bytes) {
  KmDense buffer;
  KM_TRY(km_allocate_scratch(scratch, &buffer, count, bytes / (int64_t)sizeof(Real)));
  *data = buffer.data;
  return KM_OK;
}

#if KM_BITS == 32
/* Quantizes the range of rows that the taps read. */
static KmStatus quantize_inputs(TilePlan *plan, KmScratch *scratch) {
  const KmGemm *gemm = plan->gemm;
  int64_t begin = INT64_MAX, end = 0;
  for (int tap = 0; tap < gemm->tap_count; tap++) {
    begin = km_min(begin, gemm->tap_offsets[tap]);
    end = km_max(end, gemm->tap_offsets[tap] + (gemm->dst.rows - 1) * gemm->row_step + 1);
  }
  begin = km_clamp(begin, 0, gemm->a.rows - 1), end = km_clamp(end, begin + 1, gemm->a.rows);
  const KmDense *a = KM_REF(km_make_submatrix(&gemm->a, begin, end - begin, 0, gemm->a.cols));
  QuantizedInputs *inputs = &plan->quantized;
  plan->first_quantized_row = begin;
  inputs->element_bytes = plan->kernel.input_bytes;
  inputs->weights_format = plan->format;
  inputs->segment_k = plan->layout.segment_k;
  inputs->segments_stride = km_ceil_div(a->cols, inputs->segment_k);
  /* An odd number of cache lines keeps a strip's rows in different cache sets. */
  inputs->stride = km_round_up(a->cols * inputs->element_bytes, 64) | 64;
  KM_TRY(allocate_bytes(scratch, &inputs->data, a->rows,
                        inputs->stride + inputs->segments_stride * (int64_t)sizeof(InputSegment)));
  inputs->segments = (InputSegment *)(inputs->data + a->rows * inputs->stride);
  VARIANT(km_quantize_inputs)(inputs, a);
  return KM_OK;
}
#endif

typedef struct TileLoop {
  const TilePlan *plan;
  char *workspaces; /* one for each thread, or null if a workspace fits on the stack */
  int64_t workspace_count, workspace_bytes;
  atomic_bool *is_workspace_used;
} TileLoop;

static void multiply_tile_range(const void *context, int64_t begin, int64_t end) {
  const TileLoop *loop = context;
  alignas(64) char stack_workspace[MAX_STACK_WORKSPACE_BYTES];
  int64_t index = 0;
  while (loop->workspaces && atomic_exchange(&loop->is_workspace_used[index], true))
    index = (index + 1) % loop->workspace_count;
  char *workspace =
      loop->workspaces ? loop->workspaces + index * loop->workspace_bytes : stack_workspace;
  for (int64_t i = begin; i < end; i++) VARIANT(km_multiply_tile)(loop->plan, i, workspace);
  if (loop->workspaces) atomic_store(&loop->is_workspace_used[index], false);
}

static int64_t select_thread_count(const KmGemm *gemm) {
  const double weight_count = (double)km_round_up(gemm->dst.cols, PANEL_COLS) *
                              (double)(gemm->a.cols * gemm->tap_count + 8);
  const double weight_bytes = gemm->is_quantized ? 1 : (double)km_dtype_size(gemm->b.dtype);
  /* In the units of km_parallel_for, for reading the weights and for multiplying them. */
  const int lane_count = LANES;
  const double work = ((weight_bytes + 1) / 4 + (double)gemm->dst.rows / lane_count) * weight_count;
  if (work < 2 * KM_WORK_PER_THREAD) return 1;
  const int64_t max_count = km_min(km_num_threads(), MAX_THREAD_COUNT);
  const double count = work / KM_WORK_PER_THREAD;
  return count < (double)max_count ? (int64_t)count : max_count;
}

static KmStatus run_layer(const KmGemm *gemm, KmScratch *scratch) {
  const int64_t thread_count = select_thread_count(gemm);
  TilePlan plan;
  plan.gemm = gemm, plan.quantized.data = nullptr;
  select_kernel(&plan);
  select_tile_size(&plan, thread_count);
  set_workspace_sizes(&plan);
#if KM_BITS == 32
  if (gemm->is_quantized) KM_TRY(quantize_inputs(&plan, scratch));
#endif
  const int64_t tile_count = plan.row_tile_count * plan.col_tile_count;
  atomic_bool is_workspace_used[MAX_THREAD_COUNT];
  TileLoop loop = {&plan, nullptr, km_min(thread_count, tile_count),
                   plan.sums_bytes + plan.panels_bytes + plan.inputs_bytes, is_workspace_used};
  if (loop.workspace_bytes > MAX_STACK_WORKSPACE_BYTES) {
    KM_TRY(allocate_bytes(scratch, &loop.workspaces, loop.workspace_count, loop.workspace_bytes));
    for (int64_t i = 0; i < loop.workspace_count; i++) atomic_init(&is_workspace_used[i], false);
  }
  if (loop.workspace_count == 1) {
    multiply_tile_range(&loop, 0, tile_count);
    return KM_OK;
  }
  const int64_t tiles_per_chunk =
      gemm->dst.rows <= MAX_STREAMING_ROWS ? km_ceil_div(tile_count, 2 * thread_count) : 1;
  km_run_parallel_loop(&(KmParallelLoop){multiply_tile_range, &loop, tile_count,
                                         loop.workspace_count, tiles_per_chunk, 1});
  return KM_OK;
}

KmStatus VARIANT(km_run_tiled_gemm)(const KmGemm *gemm) {
  KM_SCRATCH(scratch, REAL_DTYPE, KM_HOST);
  if (gemm->tap_count) return run_layer(gemm, &scratch);

  /* A product is a layer with one tap, whose residual is dst. */
  static constexpr int64_t ZERO_OFFSET = 0;
  const KmEpilogue epilogue = {.residual = (Real)gemm->beta != 0 ? &gemm->dst : nullptr,
                               .residual_scale = gemm->beta};
  KmGemm layer = *gemm;
  layer.tap_count = layer.row_step = 1, layer.tap_offsets = &ZERO_OFFSET;
  layer.epilogue = &epilogue;
  if (gemm->trans_a) {
    const int64_t stride = km_round_up(gemm->a.rows, 16) | 16;
    KM_TRY(km_allocate_scratch(&scratch, &layer.a, gemm->a.cols, stride));
    layer.a.cols = gemm->a.rows, layer.trans_a = KM_NO_TRANS;
    VARIANT(km_transpose_inputs)(&layer.a, &gemm->a);
  }
  return run_layer(&layer, &scratch);
}
