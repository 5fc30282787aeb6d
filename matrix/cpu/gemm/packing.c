#include "matrix/cpu/gemm/packing.h"

#include "matrix/cpu/gemm/integer_lanes.h"
#include "matrix/cpu/panel.h"
#include "matrix/formulas/convert.h"

/* The edge of a block that is converted on the stack. */
constexpr int BLOCK_SIZE = 64;

/* A copy of src, at most BLOCK_SIZE x BLOCK_SIZE, as Real, unless it has that dtype. */
static KmDense convert_block(Real *buffer, const KmDense *src) {
  if (KM_BITS == 64 || src->dtype == REAL_DTYPE) return *src;
  for (int64_t r = 0; r < src->rows; r++)
    km_load_elements(buffer + r * BLOCK_SIZE, src->data, src->dtype, r * src->stride, src->cols);
  return (KmDense){buffer, src->rows, src->cols, BLOCK_SIZE, REAL_DTYPE};
}

/* Writes one PANEL_REAL panel for the transpose of src. */
static void transpose_panel(Real *panel, const KmDense *src) {
  const int64_t width = src->dtype == REAL_DTYPE ? src->cols : BLOCK_SIZE;
  for (int64_t k = 0; k < src->cols; k += width) {
    alignas(64) Real buffer[PANEL_COLS * BLOCK_SIZE];
    const KmDense block = convert_block(
        buffer, KM_REF(km_make_submatrix(src, 0, src->rows, k, km_min(width, src->cols - k))));
    VARIANT(km_load_panel)(panel + k * PANEL_COLS, PANEL_COLS, block.data, block.stride, block.rows,
                           block.cols);
  }
  for (int64_t k = 0; src->rows <= LANES && k < src->cols; k++)
    lanes_store(panel + k * PANEL_COLS + LANES, (Lanes){0}, LANES);
}

KM_INLINE void copy_rows_to_panels(Real *panels, const KmDense *src, KmDtype dtype) {
  constexpr int PREFETCH_ROWS = 6;
  const int64_t rows = src->rows, cols = src->cols, stride = src->stride;
  const int64_t size = (int64_t)km_dtype_size(dtype);
  const char *data = src->data;
  for (int64_t k = 0; k < rows; k++) {
    Real *dst = panels + k * PANEL_COLS;
    int64_t c = 0;
    for (; c + PANEL_COLS <= cols; c += PANEL_COLS, dst += rows * PANEL_COLS) {
      prefetch_panel_row(data + ((k + PREFETCH_ROWS) * stride + c) * size);
      km_load_elements(dst, data, dtype, k * stride + c, PANEL_COLS);
    }
    if (c == cols) continue;
    memset(dst, 0, PANEL_ROW_BYTES);
    km_load_elements(dst, data, dtype, k * stride + c, cols - c);
  }
}

static void pack_real_panels(Real *panels, const KmDense *b, KmTrans trans) {
  if (trans) {
    for (int64_t c = 0; c < b->rows; c += PANEL_COLS) {
      transpose_panel(panels + c * b->cols,
                      KM_REF(km_make_submatrix(b, c, km_min(PANEL_COLS, b->rows - c), 0, b->cols)));
    }
  } else if (KM_BITS == 64 || b->dtype == REAL_DTYPE) {
    copy_rows_to_panels(panels, b, REAL_DTYPE);
  } else if (b->dtype == KM_F16) {
    copy_rows_to_panels(panels, b, KM_F16);
  } else {
    copy_rows_to_panels(panels, b, KM_BF16);
  }
}

/* `src` came from the same 16-bit format, so the conversion is exact. */
static void narrow_panel(char *dst, PanelFormat format, const Real *src, int64_t k_count) {
  if (format == PANEL_F16) {
    km_store_elements(dst, KM_F16, 0, src, k_count * PANEL_COLS);
    return;
  }
  RealWord *words = (RealWord *)dst;
  for (int64_t k = 0; k < k_count; k += 2, src += 2 * PANEL_COLS, words += PANEL_COLS) {
    const bool has_pair = k + 1 < k_count;
#pragma omp simd
    for (int c = 0; c < PANEL_COLS; c++) {
      const Real second = src[c + (has_pair ? PANEL_COLS : 0)];
      words[c] = (RealWord)real_bits(src[c]) >> 16 | (has_pair ? (RealWord)real_bits(second) : 0);
    }
  }
}

void VARIANT(km_pack_panels)(char *panels, PanelFormat format, const KmDense *b, KmTrans trans) {
  if (KM_BITS == 64 || format == PANEL_REAL) {
    pack_real_panels((Real *)panels, b, trans);
    return;
  }
  const int64_t k_count = km_get_op_rows(b, trans), cols = km_get_op_cols(b, trans);
  for (int64_t c = 0; c < cols; c += PANEL_COLS) {
    for (int64_t k = 0; k < k_count; k += BLOCK_SIZE) {
      alignas(64) Real buffer[BLOCK_SIZE * PANEL_COLS];
      const int64_t count = km_min(BLOCK_SIZE, k_count - k);
      pack_real_panels(
          buffer, KM_REF(km_make_op_submatrix(b, trans, k, count, c, km_min(PANEL_COLS, cols - c))),
          trans);
      narrow_panel(panels, format, buffer, count);
      panels += get_panel_bytes(format, 0, count);
    }
  }
}

static void widen_int8_panel(char *dst, const char *src, int64_t segment_k, int64_t k_count) {
  for (int64_t k = 0; k < k_count; k += segment_k) {
    char *header = memcpy(dst, src, PANEL_ROW_BYTES);
    dst += 2 * PANEL_ROW_BYTES, src += PANEL_ROW_BYTES;
    Words dot_products[2] = {};
    for (int64_t i = km_min(segment_k, k_count - k); i > 0; i -= 4) {
#pragma GCC unroll 2
      for (int half = 0; half < 2; half++) {
        const Words words = load_words(src + half * LANE_BYTES);
        const Words even = widen_weights(words, false), odd = widen_weights(words, true);
        store_words(dst + half * LANE_BYTES, even);
        store_words(dst + (2 + half) * LANE_BYTES, odd);
        dot_products[half] += multiply_int16_pairs(even, odd);
      }
      dst += 2 * PANEL_ROW_BYTES, src += PANEL_ROW_BYTES;
    }
    store_words(header + PANEL_ROW_BYTES, dot_products[0]);
    store_words(header + PANEL_ROW_BYTES + LANE_BYTES, dot_products[1]);
  }
}

static void widen_bf16_panel(Real *dst, const Real *src, int64_t k_count) {
  for (int64_t k = 0; k < k_count; k += 2, src += PANEL_COLS, dst += 2 * PANEL_COLS) {
#pragma GCC unroll 2
    for (int c = 0; c < PANEL_COLS; c += LANES) {
      const LaneBits words = (LaneBits)lanes_load(src + c, LANES);
      lanes_store(dst + c, (Lanes)(words << 16), LANES);
      if (k + 1 < k_count) lanes_store(dst + PANEL_COLS + c, (Lanes)(words & -0x10000), LANES);
    }
  }
}

void VARIANT(km_widen_panels)(char *dst, const char *src, const PanelLayout *layout,
                              int64_t k_count, int64_t panel_count) {
  const PanelFormat format = layout->format;
  for (int64_t p = 0; KM_BITS == 32 && p < panel_count; p++) {
    if (format == PANEL_F16) {
      km_load_elements((Real *)dst, src, KM_F16, 0, k_count * PANEL_COLS);
    } else if (format == PANEL_BF16) {
      widen_bf16_panel((Real *)dst, (const Real *)src, k_count);
    } else {
      widen_int8_panel(dst, src, layout->segment_k, k_count);
    }
    src += get_panel_bytes(format, layout->segment_k, k_count);
    dst += get_panel_bytes(format == PANEL_INT8 ? PANEL_INT16 : PANEL_REAL, layout->segment_k,
                           k_count);
  }
}

typedef struct Transposition {
  const KmDense *dst, *src;
} Transposition;

static void transpose_block_range(const void *context, int64_t begin, int64_t end) {
  const KmDense *dst = ((const Transposition *)context)->dst;
  const KmDense *src = ((const Transposition *)context)->src;
  const int64_t col_block_count = km_ceil_div(src->cols, BLOCK_SIZE);
  for (int64_t i = begin; i < end; i++) {
    const int64_t r = i / col_block_count * BLOCK_SIZE, c = i % col_block_count * BLOCK_SIZE;
    alignas(64) Real buffer[BLOCK_SIZE * BLOCK_SIZE];
    const KmDense block =
        convert_block(buffer, KM_REF(km_make_submatrix(src, r, km_min(BLOCK_SIZE, src->rows - r), c,
                                                       km_min(BLOCK_SIZE, src->cols - c))));
    VARIANT(km_transpose_block)((Real *)dst->data + c * dst->stride + r, dst->stride, block.data,
                                block.stride, block.rows, block.cols);
  }
}

void VARIANT(km_transpose_inputs)(const KmDense *dst, const KmDense *src) {
  km_parallel_for(km_ceil_div(src->rows, BLOCK_SIZE) * km_ceil_div(src->cols, BLOCK_SIZE),
                  2 * src->rows * src->cols, transpose_block_range, &(Transposition){dst, src});
}

static PanelLayout make_weights_layout(const KmPackWeightsArgs *args) {
  const KmDense *w = args->weights;
  return make_panel_layout(w->dtype, args->is_quantized, args->block_size,
                           w->cols / args->tap_count, w->rows);
}

int64_t VARIANT(km_count_packed_elements)(const KmPackWeightsArgs *args) {
  return get_panel_offset(KM_REF(make_weights_layout(args)), args->tap_count, 0, 0) /
         (int64_t)sizeof(Real);
}

static void pack_panel_range(const void *context, int64_t begin, int64_t end) {
  const KmPackWeightsArgs *args = context;
  const KmDense *w = args->weights;
  const PanelLayout layout = make_weights_layout(args);
  for (int64_t panel = begin; panel < end; panel++) {
#if KM_BITS == 32
    if (args->is_quantized) {
      VARIANT(km_quantize_panel)(args, &layout, panel);
      continue;
    }
#endif
    const int64_t r = panel * PANEL_COLS;
    for (int tap = 0; tap < args->tap_count; tap++) {
      for (int64_t k = 0; k < layout.tap_k; k += layout.chunk_k) {
        const KmDense block =
            km_make_submatrix(w, r, km_min(PANEL_COLS, w->rows - r), tap * layout.tap_k + k,
                              km_min(layout.chunk_k, layout.tap_k - k));
        VARIANT(km_pack_panels)(
            (char *)args->packed->data + get_panel_offset(&layout, tap, k, panel), layout.format,
            &block, KM_TRANS);
      }
    }
  }
}

KmStatus VARIANT(km_pack_weights)(const KmPackWeightsArgs *args) {
  const KmDense *w = args->weights;
  km_parallel_for(km_ceil_div(w->rows, PANEL_COLS), 2 * w->rows * w->cols, pack_panel_range, args);
  return KM_OK;
}
