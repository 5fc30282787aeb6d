/* Convolutions without GEMM. A task computes one tile of one utterance. It copies a window of input
 * rows to a buffer, which applies the padding and converts the dtype. */
#include "matrix/formulas/conv.h"

#include "matrix/cpu/backend.h"
#include "matrix/cpu/gemm/epilogue.h"
#include "matrix/cpu/nn/layers/spans.h"

enum {
  TILE_ROWS = 96,
  TILE_COLS = 256 / sizeof(Real),
  WINDOW_SIZE = 160 * TILE_COLS,
  PANEL_K = 192,
  WEIGHT_COLS = 2 * LANES,
  REGISTER_ROWS = LANE_BYTES == 64 ? 8 : 6,
  CHANNEL_ROWS = 8,
};
static_assert((int)TILE_COLS <= (int)MAX_TILE_COLS);

typedef struct Plan {
  const KmConvArgs *args;
  KmConvWindow window;
  int64_t window_cols; /* the input channels of one window */
  int64_t row_tile_count, col_tile_count;
} Plan;

typedef struct Tile {
  alignas(64) Real sums[TILE_ROWS][TILE_COLS];
  KmConvSequence sequence;
  int64_t top, c;    /* the first row and column in dst */
  int64_t first_row; /* within the utterance */
  int64_t rows, cols;
} Tile;

KM_INLINE void decode_elements(Real *dst, const void *src, KmDtype dtype, int64_t count) {
  if (dtype == REAL_DTYPE && count == TILE_COLS) {
#pragma GCC unroll 16
    for (int j = 0; j < TILE_COLS; j += LANES)
      lanes_store(dst + j, lanes_load((const Real *)src + j, LANES), LANES);
  } else if (dtype == REAL_DTYPE) {
    lanes_copy(dst, src, count);
  } else {
    VARIANT(km_decode_span)(dst, &(KmDense){(void *)src, .dtype = dtype}, 0, 0, count);
  }
}

static int64_t count_window_rows(const Tile *tile, const KmConvShape *shape, int64_t tap_count) {
  return (tile->rows - 1) * shape->stride + (tap_count - 1) * shape->dilation + 1;
}

/* Copies `count` columns, from column c, of `rows` rows of the sequence. */
static void load_window(Real *window, int64_t window_stride, const KmConvSequence *sequence,
                        int64_t position, int64_t rows, int64_t c, int64_t count) {
  const KmConvInput *input = sequence->input;
  const int64_t t = position - input->left_padding;
  if (count == window_stride && count == input->x.stride && input->upsampling == 1 && t >= 0 &&
      t + rows <= sequence->segment.length) {
    decode_elements(window, km_get_sequence_address(sequence, position, c), input->x.dtype,
                    rows * count);
    return;
  }
  for (int64_t r = 0; r < rows; r++, window += window_stride) {
    const void *src = km_get_sequence_address(sequence, position + r, c);
    if (src) {
      decode_elements(window, src, input->x.dtype, count);
    } else {
      memset(window, 0, (size_t)count * sizeof(Real));
    }
  }
}

/* The same for input `index` of the group of each of the tile's output channels. */
static void gather_window(Real (*window)[TILE_COLS], const Tile *tile, const KmConvShape *shape,
                          int64_t position, int64_t rows, int64_t index) {
  int64_t input_cols[TILE_COLS];
  for (int64_t j = 0; j < tile->cols; j++)
    input_cols[j] = km_get_conv_input_col(shape, tile->c + j, index);
  const KmDtype dtype = KM_BITS == 64 ? KM_F64 : tile->sequence.input->x.dtype;
  for (int64_t r = 0; r < rows; r++) {
    const void *src = km_get_sequence_address(&tile->sequence, position + r, 0);
    for (int64_t j = 0; j < tile->cols; j++)
      window[r][j] = src ? km_load_element(src, dtype, input_cols[j]) : 0;
  }
}

KM_INLINE void multiply_channel_rows(Real (*sums)[TILE_COLS], const Real *x, const Real *w,
                                     int64_t j, const KmConvShape *shape, int64_t stride,
                                     int64_t tap_count, int rows) {
  Lanes sum[CHANNEL_ROWS];
#pragma GCC unroll 8
  for (int r = 0; r < rows; r++) sum[r] = lanes_load(&sums[r][j], LANES);
  for (int64_t tap = 0; tap < tap_count; tap++, x += (int64_t)shape->dilation * TILE_COLS) {
    const Lanes weight = lanes_load(w + tap * TILE_COLS + j, LANES);
#pragma GCC unroll 8
    for (int r = 0; r < rows; r++)
      sum[r] += weight * lanes_load(x + r * stride * TILE_COLS + j, LANES);
  }
#pragma GCC unroll 8
  for (int r = 0; r < rows; r++) lanes_store(&sums[r][j], sum[r], LANES);
}

/* Prefetches these rows of the tile of dst, and for a depthwise convolution the inputs of the next
 * tile. */
static void prefetch_rows(const Tile *tile, const KmConvArgs *args, int64_t first, int64_t count) {
  const KmDense *x = &args->input.x;
  const KmSegment segment = tile->sequence.segment;
  const bool is_last = tile->c + tile->cols == args->dst.cols;
  const int64_t c = is_last ? 0 : tile->c + TILE_COLS;
  for (int64_t r = first; r < first + count; r++) {
    const int64_t t = tile->first_row + r + (is_last ? tile->rows : 0);
    prefetch_span(&args->dst, tile->top + r, tile->c, tile->cols);
    if (x->cols == args->dst.cols && args->shape.stride == 1 && t < segment.length)
      prefetch_span(x, segment.start + t, c, km_min(TILE_COLS, x->cols - c));
  }
}

/* Each output channel gets its own copy of its input, one input of its group at a time. */
static void sum_narrow_groups(Tile *tile, const Plan *plan) {
  const KmConvShape *shape = &plan->args->shape;
  const KmDense *w = &plan->args->weights;
  const int64_t stride = shape->stride;
  alignas(64) Real window[WINDOW_SIZE / TILE_COLS][TILE_COLS], weights[TILE_COLS][TILE_COLS];
  if (tile->cols % LANES) memset(window, 0, sizeof window), memset(weights, 0, sizeof weights);
  for (int64_t index = 0; index < shape->group_inputs; index++) {
    for (int64_t tap = 0; tap < shape->tap_count; tap += plan->window.tap_count) {
      const int64_t tap_count = km_min(plan->window.tap_count, shape->tap_count - tap);
      const int64_t position = tile->first_row * stride + tap * shape->dilation;
      const int64_t rows = count_window_rows(tile, shape, tap_count);
      if (shape->group_inputs == 1 && shape->group_outputs == 1) {
        load_window((Real *)window, TILE_COLS, &tile->sequence, position, rows, tile->c,
                    tile->cols);
      } else {
        gather_window(window, tile, shape, position, rows, index);
      }
      for (int64_t i = 0; i < tap_count; i++) {
        decode_elements(weights[i],
                        km_get_element_address(w, (tap + i) * shape->group_inputs + index, tile->c),
                        w->dtype, tile->cols);
      }
      for (int64_t r = 0, step; r < tile->rows; r += step) {
        step = r + CHANNEL_ROWS <= tile->rows ? CHANNEL_ROWS : 1;
        if (index == 0 && tap == 0) prefetch_rows(tile, plan->args, r, step);
        for (int64_t j = 0; j < tile->cols; j += LANES) {
          if (step == 1) {
            multiply_channel_rows(tile->sums + r, window[r * stride], weights[0], j, shape, stride,
                                  tap_count, 1);
          } else {
            multiply_channel_rows(tile->sums + r, window[r * stride], weights[0], j, shape, stride,
                                  tap_count, CHANNEL_ROWS);
          }
        }
      }
    }
  }
}

/* Row r multiplies run_count runs of run_size elements of x, from x[r * row_stride] on. */
typedef struct PanelProduct {
  const Real *x, *panel;
  int64_t row_stride, run_stride, run_count, run_size;
} PanelProduct;

KM_INLINE void multiply_panel_rows(Real *sums, const Real *x, const PanelProduct *product, int rows,
                                   int vectors) {
  Lanes sum[REGISTER_ROWS][2] = {0};
  const Real *w = product->panel;
  for (int64_t run = 0; run < product->run_count; run++, x += product->run_stride) {
    for (int64_t k = 0; k < product->run_size; k++, w += WEIGHT_COLS) {
#pragma GCC unroll 16
      for (int i = 0; i < rows * vectors; i++) {
        sum[i / vectors][i % vectors] +=
            lanes_load(w + i % vectors * LANES, LANES) * x[i / vectors * product->row_stride + k];
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < rows * vectors; i++) {
    Real *dst = sums + i / vectors * TILE_COLS + i % vectors * LANES;
    lanes_store(dst, lanes_load(dst, LANES) + sum[i / vectors][i % vectors], LANES);
  }
}

[[gnu::noinline]] static void multiply_panel(Real *sums, PanelProduct product, int64_t rows,
                                             int64_t cols) {
  for (int64_t r = 0, step; r < rows; r += step) {
    const Real *x = product.x + r * product.row_stride;
    step = r + REGISTER_ROWS <= rows ? REGISTER_ROWS : 1;
    if (step == 1) {
      multiply_panel_rows(sums + r * TILE_COLS, x, &product, 1, 2);
    } else if (cols > LANES) {
      multiply_panel_rows(sums + r * TILE_COLS, x, &product, REGISTER_ROWS, 2);
    } else {
      multiply_panel_rows(sums + r * TILE_COLS, x, &product, REGISTER_ROWS, 1);
    }
  }
}

/* `window` has `channels` input channels from `index` on, and starts at this tap. */
static void multiply_taps(Tile *tile, const KmConvArgs *args, const Real *window, int64_t tap,
                          int64_t tap_count, int64_t index, int64_t channels) {
  const KmConvShape *shape = &args->shape;
  alignas(64) Real panels[TILE_COLS / WEIGHT_COLS][PANEL_K][WEIGHT_COLS], buffer[TILE_COLS];
  const int64_t first_tap = tile->c / shape->group_outputs * shape->tap_count + tap;
  const int64_t group_col = tile->c % shape->group_outputs;
  for (int64_t i = 0, k = 0; i < tap_count; i++) {
    for (int64_t channel = index; channel < index + channels; channel++, k++) {
      const Real *w =
          load_span(buffer, &args->weights, (first_tap + i) * shape->group_inputs + channel,
                    group_col, tile->cols);
      for (int64_t j = 0; j < km_round_up(tile->cols, WEIGHT_COLS); j += LANES) {
        const int count = (int)km_clamp(tile->cols - j, 0, LANES);
        lanes_store(&panels[j / WEIGHT_COLS][k][j % WEIGHT_COLS],
                    count == LANES ? lanes_load(w + j, LANES) : lanes_load(w + j, count), LANES);
      }
    }
  }
  const bool is_contiguous = shape->dilation == 1;
  PanelProduct product = {window,
                          nullptr,
                          shape->stride * channels,
                          shape->dilation * channels,
                          is_contiguous ? 1 : tap_count,
                          is_contiguous ? tap_count * channels : channels};
  for (int64_t j = 0; j < tile->cols; j += WEIGHT_COLS) {
    product.panel = panels[j / WEIGHT_COLS][0];
    for (int64_t r = 0; tap == 0 && index == 0 && r < tile->rows; r++)
      prefetch_span(&args->dst, tile->top + r, tile->c + j, WEIGHT_COLS);
    multiply_panel(&tile->sums[0][j], product, tile->rows, tile->cols - j);
  }
}

static void sum_wide_group(Tile *tile, const Plan *plan) {
  const KmConvShape *shape = &plan->args->shape;
  alignas(64) Real window[WINDOW_SIZE];
  for (int64_t index = 0; index < shape->group_inputs; index += plan->window_cols) {
    const int64_t channels = km_min(plan->window_cols, shape->group_inputs - index);
    for (int64_t tap = 0; tap < shape->tap_count; tap += plan->window.tap_count) {
      const int64_t tap_count = km_min(plan->window.tap_count, shape->tap_count - tap);
      load_window(window, channels, &tile->sequence,
                  tile->first_row * shape->stride + tap * shape->dilation,
                  count_window_rows(tile, shape, tap_count),
                  km_get_conv_input_col(shape, tile->c, index), channels);
      for (int64_t i = 0; i < tap_count; i += PANEL_K / channels) {
        multiply_taps(tile, plan->args, window + i * shape->dilation * channels, tap + i,
                      km_min(PANEL_K / channels, tap_count - i), index, channels);
      }
    }
  }
}

static void convolve_tile_range(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  const KmConvArgs *args = plan->args;
  const bool is_narrow = km_has_narrow_groups(&args->shape);
  const int64_t width = is_narrow ? args->dst.cols : args->shape.group_outputs;
  const int64_t tiles_per_group = km_ceil_div(width, TILE_COLS);
  const KmEpilogue epilogue = km_make_gemm_epilogue(&args->epilogue);
  Tile tile;
  for (int64_t task = begin; task < end; task++) {
    const int64_t col_tile = task % plan->col_tile_count, row_task = task / plan->col_tile_count;
    const int64_t utterance = row_task / plan->row_tile_count;
    const int64_t group_col = col_tile % tiles_per_group * TILE_COLS;
    const KmSegment segment = km_get_segment(&args->dst_segments, utterance);
    tile.first_row = row_task % plan->row_tile_count * plan->window.rows;
    tile.rows = km_min(plan->window.rows, segment.length - tile.first_row);
    if (tile.rows <= 0) continue;
    tile.top = segment.start + tile.first_row;
    tile.c = col_tile / tiles_per_group * width + group_col;
    tile.cols = km_min(TILE_COLS, width - group_col);
    tile.sequence = km_get_conv_sequence(&args->input, utterance);
    memset(tile.sums, 0, (size_t)tile.rows * sizeof tile.sums[0]);
    (is_narrow ? sum_narrow_groups : sum_wide_group)(&tile, plan);
    TileEpilogue tile_epilogue;
    VARIANT(km_load_tile_epilogue)(&tile_epilogue, &args->dst, &epilogue, 1, tile.c, tile.cols);
    VARIANT(km_apply_tile_epilogue)(&tile_epilogue, tile.top, tile.rows, tile.sums[0], TILE_COLS);
  }
}

KmStatus VARIANT(km_cpu_run_conv)(const KmConvArgs *args) {
  const KmConvShape *shape = &args->shape;
  const bool is_narrow = km_has_narrow_groups(shape);
  Plan plan = {args,
               .window_cols = is_narrow ? TILE_COLS : km_clamp(shape->group_inputs, 1, TILE_COLS)};
  const int window_rows = (int)(WINDOW_SIZE / plan.window_cols);
  plan.window = km_plan_conv_window(
      shape, (int)km_min((int64_t)TILE_ROWS * shape->stride, window_rows * 3 / 4),
      is_narrow ? TILE_COLS : window_rows, window_rows);
  plan.row_tile_count = km_ceil_div(args->dst_segments.max_length, plan.window.rows);
  plan.col_tile_count = is_narrow
                            ? km_ceil_div(args->dst.cols, TILE_COLS)
                            : shape->group_count * km_ceil_div(shape->group_outputs, TILE_COLS);
  km_parallel_for(
      args->dst_segments.count * plan.row_tile_count * plan.col_tile_count,
      args->dst.rows * args->dst.cols * (2 + shape->tap_count * shape->group_inputs / 8),
      convolve_tile_range, &plan);
  return args->input.state.data ? km_cpu_run_advance_conv_state(&args->input) : KM_OK;
}
