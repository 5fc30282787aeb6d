/* The microkernels for int8 weights. Their integer sums are exact. Without a dot-product
 * instruction for bytes, both operands are 16-bit, because x86's byte multiplication saturates. */

#ifndef __clang__
/* With this pass, GCC copies each sum before and after every assembly statement. */
#pragma GCC optimize("no-tree-ter")
#endif

#include "matrix/cpu/gemm/integer_lanes.h"

#if KM_BITS == 32

typedef enum Kind : uint8_t {
  INT16_WEIGHTS,    /* and int16 inputs */
  INT8_WEIGHTS,     /* and int16 inputs */
  INT8_WEIGHTS_DOT, /* the same, with one instruction for the multiplication and the addition */
  INT8_DOT,         /* int8 weights and inputs */
} Kind;

KM_INLINE Lanes convert_sums(Words sums) {
#if LANE_BYTES > 16
  /* With a cast, GCC keeps two copies of every sum in the preceding loop. */
  Lanes converted;
  __asm__("vcvtdq2ps %1, %0" : "=v"(converted) : "v"(sums));
  return converted;
#else
  return __builtin_convertvector((LaneBits)sums, Lanes);
#endif
}

/* Adds the terms of four k to `rows` pairs of sums. */
KM_INLINE void multiply_step(Words *sums, const char *a, int64_t a_stride, const char *b, Kind kind,
                             int rows) {
  Words weights[2][2]; /* for the even and the odd k, in each half of the panel */
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) {
    const Words words = load_words(b + (kind == INT16_WEIGHTS ? i : i % 2) * LANE_BYTES);
    weights[i / 2][i % 2] =
        kind == INT16_WEIGHTS || kind == INT8_DOT ? words : widen_weights(words, i / 2);
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * rows; i++) {
    const char *inputs = a + i / 2 * a_stride;
    const Words even = weights[0][i % 2], odd = weights[1][i % 2], first = broadcast_word(inputs);
    if (kind == INT8_DOT) {
      sums[i] = add_int8_dot_products(sums[i], even, first);
      continue;
    }
    const Words second = broadcast_word(inputs + 4);
    if (kind == INT8_WEIGHTS_DOT) {
      sums[i] = add_int16_dot_products(add_int16_dot_products(sums[i], even, first), odd, second);
    } else if (kind == INT8_WEIGHTS) {
      sums[i] += multiply_int16_pairs(even, first) + multiply_int16_pairs(odd, second);
    } else {
      /* Winograd's inner product trades one multiplication for an addition, which more execution
       * units can run: x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1. */
      sums[i] += multiply_int16_pairs(add_int16(first, odd), add_int16(second, even));
    }
  }
}

KM_INLINE void multiply_panels(Strip *strip, int first_panel, Kind kind, int rows, int panel_count,
                               bool prefetches) {
  const int step_bytes = (kind == INT16_WEIGHTS ? 2 : 1) * PANEL_ROW_BYTES;
  const int64_t a_stride = strip->a_stride, panel_bytes = strip->panel_bytes;
  const char *a = strip->a, *b = strip->b + first_panel * panel_bytes;
  PrefetchCursor cursor = strip->cursor;
  const InputSegment *segments = strip->segments;
  for (int64_t k = 0; k < strip->k_count; k += strip->segment_k, segments++) {
    const char *scales = b;
    b += step_bytes;
    Words sums[2 * MICRO_ROWS];
#pragma GCC unroll 16
    for (int i = 0; i < 2 * rows * panel_count; i++) {
      sums[i] = broadcast_word(&segments[i / 2 % rows * strip->segments_stride].initial_sum);
      if (kind == INT16_WEIGHTS)
        sums[i] -= load_words(scales + i / 2 / rows * panel_bytes + (2 + i % 2) * LANE_BYTES);
    }

    const int64_t step_count = (km_min(strip->segment_k, strip->k_count - k) + 3) >> 2;
    const char *end = b + step_count * step_bytes;
    do {
#pragma GCC unroll 4
      for (int p = 0; p < panel_count; p++) {
        if (prefetches) prefetch_next_block(&cursor);
        multiply_step(sums + 2 * p * rows, a, a_stride, b + p * panel_bytes, kind, rows);
      }
      a += kind == INT8_DOT ? 4 : 8, b += step_bytes;
    } while (b != end);

    float *origin = strip->sums + first_panel * PANEL_COLS;
    const int64_t stride = strip->sums_stride, segments_stride = strip->segments_stride;
    const bool accumulates = strip->accumulates || k > 0;
#pragma GCC unroll 16
    for (int i = 0; i < 2 * rows * panel_count; i++) {
      const int r = i / 2 % rows, p = i / 2 / rows;
      float *dst = origin + r * stride + p * PANEL_COLS + i % 2 * LANES;
      const Lanes sum =
          convert_sums(sums[i]) *
          lanes_load((const float *)(scales + p * panel_bytes) + i % 2 * LANES, LANES);
      const Lanes previous = accumulates ? lanes_load(dst, LANES) : (Lanes){0};
      lanes_store(dst, sum * segments[r * segments_stride].scale + previous, LANES);
    }
  }
  strip->cursor.offset = cursor.offset;
}

/* With 16 registers, 16-bit weights leave enough for only this many rows. */
enum { INT16_ROWS = REGISTER_COUNT == 32 ? MICRO_ROWS : 4 };

DEFINE_STRIP_KERNEL(multiply_int16, multiply_panels, INT16_WEIGHTS, INT16_ROWS)
DEFINE_STRIP_KERNEL(multiply_int8, multiply_panels, INT8_WEIGHTS, INT16_ROWS)
DEFINE_STRIP_KERNEL(multiply_int8_by_int16_dot, multiply_panels, INT8_WEIGHTS_DOT, INT16_ROWS)
DEFINE_STRIP_KERNEL(multiply_int8_dot, multiply_panels, INT8_DOT, MICRO_ROWS)

StripKernel VARIANT(km_get_integer_strip_kernel)(PanelFormat format, int input_bytes) {
  if (format == PANEL_INT16) return (StripKernel){multiply_int16, INT16_ROWS, 4, 2};
  if (!HAS_DOT_KERNELS || !km_get_gemm_extensions().has_int8_dot)
    return (StripKernel){multiply_int8, INT16_ROWS, 4, 2};
  if (input_bytes == 1) return (StripKernel){multiply_int8_dot, MICRO_ROWS, 4, 1};
  return (StripKernel){multiply_int8_by_int16_dot, INT16_ROWS, 4, 2};
}
#endif
