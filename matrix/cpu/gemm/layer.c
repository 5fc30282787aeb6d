/* One tile of the tiled kernel. Its sums stay in the cache until their epilogue has run. */
#include "matrix/cpu/gemm/epilogue.h"
#include "matrix/cpu/gemm/plan.h"
#include "matrix/formulas/convert.h"

typedef struct Tile {
  const TilePlan *plan;
  int64_t first_row, rows, first_col, cols;
  int strip_count;
  Real *sums;
  char *panel_buffer;
  char *input_buffer;
  TileEpilogue epilogue;
} Tile;

/* Sets the fields of `strip` that describe the weights of the chunk that starts at k. */
static void load_panels(const Tile *tile, Strip *strip, int tap, int64_t k) {
  const TilePlan *plan = tile->plan;
  const KmGemm *gemm = plan->gemm;
  strip->panel_bytes = get_panel_bytes(plan->format, strip->segment_k, strip->k_count);
  strip->b = tile->panel_buffer;
  if (!gemm->packed_b) {
    const KmDense block = km_make_op_submatrix(KM_REF(km_get_tap_weights(gemm, tap)), gemm->trans_b,
                                               k, strip->k_count, tile->first_col, tile->cols);
    if (plan->format == PANEL_NONE) {
      const int64_t element_bytes = (int64_t)km_dtype_size(block.dtype);
      const bool is_last = k + block.cols == plan->layout.tap_k;
      strip->b = block.data, strip->cols = tile->cols;
      strip->b_stride = block.stride * element_bytes;
      strip->next_b_offset = (is_last ? tile->cols * block.stride - k : block.cols) * element_bytes;
      if (tile->strip_count == 1) strip->next_b_offset = STREAM_DISTANCE;
    } else {
      VARIANT(km_pack_panels)(tile->panel_buffer, plan->format, &block, gemm->trans_b);
    }
    return;
  }
  const char *packed = (const char *)gemm->packed_b->data +
                       get_panel_offset(&plan->layout, tap, k, tile->first_col / PANEL_COLS);
  if (plan->panels_bytes == 0) {
    strip->b = packed;
    return;
  }
  VARIANT(km_widen_panels)(tile->panel_buffer, packed, &plan->layout, strip->k_count,
                           strip->panel_count);
}

/* Spreads prefetches of the panels that follow the chunk at k over this chunk's strips. After the
 * last chunk, they are those of the next tile. */
static void prefetch_next_panels(const Tile *tile, Strip *strip, int tap, int64_t k) {
  const TilePlan *plan = tile->plan;
  const PanelLayout *layout = &plan->layout;
  int64_t panel = tile->first_col / PANEL_COLS;
  k += layout->chunk_k;
  if (k >= layout->tap_k) k = 0, tap++;
  if (tap == plan->gemm->tap_count) tap = 0, panel += strip->panel_count;
  const int64_t panel_bytes = get_panel_bytes(layout->format, layout->segment_k,
                                              km_min(layout->chunk_k, layout->tap_k - k));
  const int64_t step_count = km_ceil_div(strip->k_count, plan->kernel.k_per_step);
  const int64_t quarter_bytes = strip->panel_count * panel_bytes / 4;
  const int64_t bytes_per_step =
      km_min(km_ceil_div(panel_bytes, tile->strip_count * step_count), PANEL_ROW_BYTES);
  strip->cursor = (PrefetchCursor){
      (const char *)plan->gemm->packed_b->data + get_panel_offset(layout, tap, k, panel),
      4 * quarter_bytes, 0, quarter_bytes + km_ceil_div(bytes_per_step, 4)};
}

/* Sets the fields of `strip` that describe its inputs, from column k of row r of a. */
static void load_inputs(const Tile *tile, Strip *strip, int64_t r, int64_t k) {
  const TilePlan *plan = tile->plan;
  const KmDense *a = &plan->gemm->a;
  const QuantizedInputs *quantized = &plan->quantized;
  const int64_t row_step = plan->gemm->row_step;
  if (quantized->data) {
    r -= plan->first_quantized_row;
    strip->a = quantized->data + r * quantized->stride + k * quantized->element_bytes;
    strip->a_stride = row_step * quantized->stride;
    strip->segments = quantized->segments + r * quantized->segments_stride + k / strip->segment_k;
    strip->segments_stride = row_step * quantized->segments_stride;
  } else {
    strip->a = km_get_element_address(a, r, k);
    strip->a_stride = row_step * a->stride * (int64_t)km_dtype_size(a->dtype);
  }
  if (KM_BITS == 64 || plan->inputs_bytes == 0) return;
  const int64_t stride = get_input_buffer_stride(plan);
  for (int i = 0; i < strip->rows; i++) {
    char *row = tile->input_buffer + i * stride;
    const char *src = strip->a + i * strip->a_stride;
    km_load_elements((Real *)row, src, a->dtype, 0, strip->k_count);
    if (strip->k_count % 2) ((Real *)row)[strip->k_count] = 0;
  }
  strip->a = tile->input_buffer;
  strip->a_stride = stride;
}

static void multiply_chunk(const Tile *tile, int tap, int64_t k) {
  const TilePlan *plan = tile->plan;
  const KmGemm *gemm = plan->gemm;
  const int64_t offset = gemm->tap_offsets[tap], row_step = gemm->row_step;
  const int64_t k_count = km_min(plan->layout.chunk_k, plan->layout.tap_k - k);
  const bool is_first = tap == 0 && k == 0;
  const bool is_last = tap + 1 == gemm->tap_count && k + k_count == plan->layout.tap_k;
  Strip strip = {.k_count = k_count,
                 .panel_count = (int)km_ceil_div(tile->cols, PANEL_COLS),
                 .sums_stride = plan->tile_cols,
                 .accumulates = !is_first,
                 .segment_k = plan->layout.segment_k};
  load_panels(tile, &strip, tap, k);
  strip.cursor.block = strip.b; /* prefetching an unmapped address would walk the page tables */
  if (plan->prefetches_weights && !(is_last && plan->col_tile_count == 1))
    prefetch_next_panels(tile, &strip, tap, k);

  /* The rows of dst for which a has a row. */
  int64_t min_row = 0, end_row = INT64_MAX;
  if (gemm->is_zero_padded) {
    min_row = km_ceil_div(km_max(-offset, 0), row_step);
    end_row = km_ceil_div(km_max(gemm->a.rows - offset, 0), row_step);
  }
  /* The strips have nearly equal heights. */
  const int short_rows = (int)tile->rows / tile->strip_count;
  const int long_strip_count = (int)tile->rows % tile->strip_count;
  int64_t r = tile->first_row;
  for (int i = 0; i < tile->strip_count; i++) {
    const int rows = short_rows + (i < long_strip_count);
    Real *sums = tile->sums + (has_single_chunk(plan) ? 0 : r - tile->first_row) * plan->tile_cols;
    const int64_t begin = km_max(r, min_row), end = km_min(r + rows, end_row);
    if (is_first && end - begin < rows) memset(sums, 0, rows * plan->tile_cols * sizeof *sums);
    if (begin < end) {
      strip.index = i, strip.rows = (int)(end - begin);
      strip.sums = sums + (begin - r) * plan->tile_cols;
      load_inputs(tile, &strip, begin * row_step + offset, k);
      plan->kernel.multiply(&strip);
    }
    if (is_last) VARIANT(km_apply_tile_epilogue)(&tile->epilogue, r, rows, sums, plan->tile_cols);
    r += rows;
  }
}

void VARIANT(km_multiply_tile)(const TilePlan *plan, int64_t index, char *workspace) {
  const KmGemm *gemm = plan->gemm;
  Tile tile;
  tile.plan = plan;
  tile.first_row = index / plan->col_tile_count * plan->tile_rows;
  tile.first_col = index % plan->col_tile_count * plan->tile_cols;
  tile.rows = km_min(plan->tile_rows, gemm->dst.rows - tile.first_row);
  tile.cols = km_min(plan->tile_cols, gemm->dst.cols - tile.first_col);
  tile.strip_count = ((int)tile.rows - 1) / plan->kernel.max_rows + 1;
  tile.sums = (Real *)workspace;
  tile.panel_buffer = workspace + plan->sums_bytes;
  tile.input_buffer = tile.panel_buffer + plan->panels_bytes;
  VARIANT(km_load_tile_epilogue)(&tile.epilogue, &gemm->dst, gemm->epilogue, (Real)gemm->alpha,
                                 tile.first_col, tile.cols);
  for (int tap = 0; tap < gemm->tap_count; tap++) {
    for (int64_t k = 0; k < plan->layout.tap_k; k += plan->layout.chunk_k)
      multiply_chunk(&tile, tap, k);
  }
}
