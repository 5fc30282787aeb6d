/* The microkernels for floating-point weights. Each sum adds its terms in the order of k. */
#include "matrix/cpu/gemm/half_lanes.h"
#include "matrix/cpu/gemm/strip.h"

typedef enum Kind : uint8_t { REAL_WEIGHTS, F16_WEIGHTS, BF16_WEIGHTS, BF16_DOT } Kind;

constexpr bool CAN_USE_BF16_DOT = KM_BITS == 32 && REGISTER_COUNT == 32;

/* Register `half` of the panel's row for k. */
KM_INLINE Lanes load_weights(const char *row, Kind kind, int k, int half) {
  if (kind == F16_WEIGHTS) return load_lanes(row + half * LANE_BYTES / 2, KM_F16);
  const Lanes words = lanes_load((const Real *)row + half * LANES, LANES);
  if (kind != BF16_WEIGHTS) return words;
  return (Lanes)(k ? (LaneBits)words & -0x10000 : (LaneBits)words << 16);
}

KM_INLINE Lanes multiply_add(Lanes sum, Lanes weights, const char *input,
                             [[maybe_unused]] Kind kind) {
  Real x;
  memcpy(&x, input, sizeof x);
#if KM_BITS == 32 && REGISTER_COUNT == 32
  if (kind == BF16_DOT) {
    const LaneBits inputs = real_bits(x) + (LaneBits){0};
#ifdef __aarch64__
    ADD_DOT_PRODUCTS("bf16", "bfdot %0.4s, %1.8h, %2.8h");
#else
    ADD_DOT_PRODUCTS("vdpbf16ps");
#endif
    return sum;
  }
#endif
  return sum + weights * x;
}

KM_INLINE void multiply_panels(Strip *strip, int first_panel, Kind kind, int rows, int panel_count,
                               bool prefetches) {
  const int k_per_step = kind == BF16_WEIGHTS || kind == BF16_DOT ? 2 : 1;
  const int words_per_step = kind == BF16_WEIGHTS ? 2 : 1;
  const int64_t a_stride = strip->a_stride, panel_bytes = strip->panel_bytes;
  const char *a = strip->a, *b = strip->b + first_panel * panel_bytes;
  PrefetchCursor cursor = strip->cursor;
  Lanes sums[2 * MICRO_ROWS];
#pragma GCC unroll 16
  for (int i = 0; i < 2 * rows * panel_count; i++) sums[i] = (Lanes){0};

  for (int64_t i = km_ceil_div(strip->k_count, k_per_step); i > 0; i--) {
#pragma GCC unroll 4
    for (int p = 0; p < panel_count; p++) {
      /* Several panels are already several streams. */
      if (panel_count > 1) prefetch_panel_row(b + p * panel_bytes + STREAM_DISTANCE);
      if (panel_count == 1 && prefetches) prefetch_next_block(&cursor);
#pragma GCC unroll 2
      for (int k = 0; k < words_per_step; k++) {
        const Lanes low = load_weights(b + p * panel_bytes, kind, k, 0);
        const Lanes high = load_weights(b + p * panel_bytes, kind, k, 1);
#pragma GCC unroll 8
        for (int r = 0; r < rows; r++) {
          Lanes *sum = &sums[2 * (p * rows + r)];
          const char *input = a + r * a_stride + k * sizeof(Real);
          sum[0] = multiply_add(sum[0], low, input, kind);
          sum[1] = multiply_add(sum[1], high, input, kind);
        }
      }
    }
    a += words_per_step * sizeof(Real);
    b += kind == F16_WEIGHTS ? PANEL_ROW_BYTES / 2 : PANEL_ROW_BYTES;
  }
  strip->cursor.offset = cursor.offset;

  Real *origin = strip->sums + first_panel * PANEL_COLS;
  const int64_t stride = strip->sums_stride;
  const bool accumulates = strip->accumulates;
#pragma GCC unroll 16
  for (int i = 0; i < 2 * rows * panel_count; i++) {
    Real *dst = origin + i / 2 % rows * stride + i / 2 / rows * PANEL_COLS + i % 2 * LANES;
    lanes_store(dst, accumulates ? lanes_load(dst, LANES) + sums[i] : sums[i], LANES);
  }
}

/* With 16 registers, decoding bf16 leaves enough for only this many rows. */
enum { BF16_ROWS = REGISTER_COUNT == 32 ? MICRO_ROWS : 4 };

DEFINE_STRIP_KERNEL(multiply_real, multiply_panels, REAL_WEIGHTS, MICRO_ROWS)
DEFINE_STRIP_KERNEL(multiply_f16, multiply_panels, F16_WEIGHTS, MICRO_ROWS)
DEFINE_STRIP_KERNEL(multiply_bf16, multiply_panels, BF16_WEIGHTS, BF16_ROWS)
DEFINE_STRIP_KERNEL(multiply_bf16_dot, multiply_panels, BF16_DOT, MICRO_ROWS)

StripKernel VARIANT(km_get_float_strip_kernel)(PanelFormat format, bool is_bf16_dot) {
  if (KM_BITS == 64 || format == PANEL_REAL)
    return (StripKernel){multiply_real, MICRO_ROWS, 1, sizeof(Real)};
  if (format == PANEL_F16) return (StripKernel){multiply_f16, MICRO_ROWS, 1, sizeof(Real)};
  if (CAN_USE_BF16_DOT && is_bf16_dot) return (StripKernel){multiply_bf16_dot, MICRO_ROWS, 2, 2};
  return (StripKernel){multiply_bf16, BF16_ROWS, 2, sizeof(Real)};
}
