/* The microkernels of the tiled kernel, and the layout of the weights that they read.
 *
 * A *panel* is PANEL_COLS columns of op(b), stored k-major. Each tap's k is divided into *chunks*.
 * Packed weights are ordered by chunk and then by panel, so that adjacent panels of one chunk are
 * contiguous. A *strip* is a few rows of a, which stay in the L1 cache while such a block of panels
 * streams from the L2 cache.
 *
 * For bf16 and int8, each 32-bit word of a panel holds 2 or 4 consecutive k of one column, as the
 * dot-product instructions require. An int8 chunk is divided into *segments*, each of which starts
 * with the PANEL_COLS float scales of its columns. */
#ifndef KM_MATRIX_CPU_GEMM_STRIP_H
#define KM_MATRIX_CPU_GEMM_STRIP_H

#include "matrix/cpu/gemm/layer.h"
#include "matrix/cpu/gemm/tile.h"

enum {
  MAX_CHUNK_K = 2048 / sizeof(Real), /* 16384 * 127 * MAX_CHUNK_K must fit an int32 */
  MAX_TILE_COLS = 8 * PANEL_COLS,
  PANEL_ROW_BYTES = 2 * LANE_BYTES,
  STREAM_DISTANCE = 512, /* of a prefetch within a sequential stream, in bytes */
/* Added to each int8 weight, because x86 multiplies unsigned bytes by signed ones. */
#ifdef __x86_64__
  WEIGHT_OFFSET = 128,
#else
  WEIGHT_OFFSET = 0,
#endif
};

typedef enum PanelFormat : uint8_t {
  PANEL_REAL,
  PANEL_F16,
  PANEL_BF16,
  PANEL_INT8,
  /* PANEL_INT8 with each row widened to two, of its even and its odd bytes. After a segment's
   * scales come the dot products of those two over the segment. */
  PANEL_INT16,
  PANEL_NONE, /* the kernel reads the rows of a transposed b in place */
} PanelFormat;

typedef struct PanelLayout {
  PanelFormat format;
  int64_t tap_k, chunk_k, segment_k, panel_count;
} PanelLayout;

/* Chunks of nearly equal sizes leave each enough time to prefetch the next. */
static inline int64_t select_chunk_k(int64_t tap_k, int64_t max_k) {
  return tap_k <= max_k ? max_k : km_round_up(km_ceil_div(tap_k, km_ceil_div(tap_k, max_k)), 64);
}

static inline PanelLayout make_panel_layout(KmDtype dtype, bool is_quantized, int block_size,
                                            int64_t tap_k, int64_t cols) {
  int64_t segment_k = block_size ? MAX_CHUNK_K : select_chunk_k(tap_k, MAX_CHUNK_K);
  while (block_size && block_size % segment_k) segment_k -= 32;
  const PanelFormat format = is_quantized       ? PANEL_INT8
                             : dtype == KM_F16  ? PANEL_F16
                             : dtype == KM_BF16 ? PANEL_BF16
                                                : PANEL_REAL;
  return (PanelLayout){format, tap_k, block_size ? MAX_CHUNK_K / segment_k * segment_k : segment_k,
                       segment_k, km_ceil_div(cols, PANEL_COLS)};
}

/* The size of k_count rows of one panel. */
static inline int64_t get_panel_bytes(PanelFormat format, int64_t segment_k, int64_t k_count) {
  switch (format) {
    case PANEL_REAL: return k_count * PANEL_ROW_BYTES;
    case PANEL_F16: return k_count * PANEL_ROW_BYTES / 2;
    case PANEL_BF16: return km_ceil_div(k_count, 2) * PANEL_ROW_BYTES;
    default:
      return (km_ceil_div(k_count, 4) + km_ceil_div(k_count, segment_k)) *
             (format == PANEL_INT8 ? 1 : 2) * PANEL_ROW_BYTES;
  }
}

/* The byte offset of a panel in the chunk that starts at k. */
static inline int64_t get_panel_offset(const PanelLayout *layout, int64_t tap, int64_t k,
                                       int64_t panel) {
  const PanelFormat format = layout->format;
  const int64_t segment_k = layout->segment_k, k_count = km_min(layout->chunk_k, layout->tap_k - k);
  const int64_t preceding_bytes = tap * get_panel_bytes(format, segment_k, layout->tap_k) +
                                  get_panel_bytes(format, segment_k, k);
  return preceding_bytes * layout->panel_count +
         panel * get_panel_bytes(format, segment_k, k_count);
}

/* Describes one segment of one quantized row of a. */
typedef struct InputSegment {
  float scale;
  /* Cancels the terms of an integer sum that depend only on this row: those of WEIGHT_OFFSET and,
   * for PANEL_INT16, the products of adjacent elements. */
  uint32_t initial_sum;
} InputSegment;

/* Prefetches a block of weights as four interleaved sequential streams, with which one core reaches
 * more of the memory's bandwidth than with one. */
typedef struct PrefetchCursor {
  const char *block;
  int64_t block_bytes, offset, increment;
} PrefetchCursor;

/* sums (+)= rows x k_count elements of a, times panel_count panels. */
typedef struct Strip {
  const char *a, *b;
  int64_t a_stride, panel_bytes; /* in bytes */
  int64_t k_count;
  int rows, panel_count;
  Real *sums;
  int64_t sums_stride;
  bool accumulates;
  /* The next weights, unless its increment is 0. The kernel advances it once in each step, which
   * consumes k_per_step rows of one panel. */
  PrefetchCursor cursor;
  const InputSegment *segments;
  int64_t segments_stride, segment_k;
  /* For PANEL_NONE. The stride and the offset of the next block of b are in bytes. */
  int64_t b_stride, next_b_offset, cols;
  int index; /* of the strip in its tile */
} Strip;

typedef struct StripKernel {
  void (*multiply)(Strip *strip);
  int max_rows;
  int k_per_step;
  int input_bytes; /* of one element of a */
} StripKernel;

/* The kernel for Real inputs, or for bf16 inputs if is_bf16_dot. Inputs are zero-padded to a
 * multiple of k_per_step. */
StripKernel VARIANT(km_get_float_strip_kernel)(PanelFormat format, bool is_bf16_dot);
/* The kernel for PANEL_NONE and Real inputs. */
StripKernel VARIANT(km_get_unpacked_strip_kernel)(KmDtype weights_dtype);
/* The kernel for inputs that are quantized to input_bytes. 1 requires has_int8_dot. */
StripKernel VARIANT(km_get_integer_strip_kernel)(PanelFormat format, int input_bytes);

/* Applies an instruction of KmGemmExtensions to the variables sum, weights and inputs. With
 * assembly, a variant can contain instructions that it selects at run time. */
#if defined(__aarch64__)
constexpr bool HAS_DOT_KERNELS = true;
#define ADD_DOT_PRODUCTS(extension, instruction) \
  __asm__(".arch armv8.2-a+" extension "\n\t" instruction : "+w"(sum) : "w"(weights), "w"(inputs))
#elif LANE_BYTES == 64
constexpr bool HAS_DOT_KERNELS = true;
#define ADD_DOT_PRODUCTS(instruction) \
  __asm__(instruction " %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(inputs))
#elif LANE_BYTES == 32
constexpr bool HAS_DOT_KERNELS = true;
#define ADD_DOT_PRODUCTS(instruction) \
  __asm__("%{vex%} " instruction " %2, %1, %0" : "+x"(sum) : "x"(weights), "x"(inputs))
#else
constexpr bool HAS_DOT_KERNELS = false;
#define ADD_DOT_PRODUCTS(instruction) ((void)weights, (void)inputs, __builtin_unreachable())
#endif

KM_INLINE void prefetch_panel_row(const char *address) {
#pragma GCC unroll 2
  for (int i = 0; i < PANEL_ROW_BYTES; i += 64) __builtin_prefetch(address + i, 0, 2);
}

KM_INLINE void prefetch_next_block(PrefetchCursor *cursor) {
  prefetch_panel_row(cursor->block + cursor->offset);
  cursor->offset += cursor->increment;
  if (cursor->offset >= cursor->block_bytes) cursor->offset -= cursor->block_bytes;
}

/* Defines `name`, which calls multiply(strip, first panel, kind, rows, panel count, whether to
 * prefetch) with constants as the last four arguments. One or two rows take several panels
 * at a time, so that enough independent sums hide the latency of the additions. */
#define DEFINE_STRIP_KERNEL(name, multiply, kind, max_rows)                           \
  static void name(Strip *strip) {                                                    \
    const int rows = strip->rows, count = strip->panel_count;                         \
    int p = 0;                                                                        \
    for (; rows == (max_rows) && !strip->cursor.increment && p < count; p++)          \
      multiply(strip, p, kind, max_rows, 1, false);                                   \
    for (; rows == 1 && p + 4 <= count; p += 4) multiply(strip, p, kind, 1, 4, true); \
    for (; rows == 2 && p + 2 <= count; p += 2) multiply(strip, p, kind, 2, 2, true); \
    for (; p < count; p++) {                                                          \
      if (rows == 1) multiply(strip, p, kind, 1, 1, true);                            \
      if (rows == 2) multiply(strip, p, kind, 2, 1, true);                            \
      if (rows == 3) multiply(strip, p, kind, 3, 1, true);                            \
      if (rows == 4) multiply(strip, p, kind, 4, 1, true);                            \
      if (rows == 5 && (max_rows) >= 5) multiply(strip, p, kind, 5, 1, true);         \
      if (rows == 6 && (max_rows) >= 6) multiply(strip, p, kind, 6, 1, true);         \
      if (rows == 7 && (max_rows) >= 7) multiply(strip, p, kind, 7, 1, true);         \
      if (rows == 8 && (max_rows) >= 8) multiply(strip, p, kind, 8, 1, true);         \
    }                                                                                 \
  }

#endif
