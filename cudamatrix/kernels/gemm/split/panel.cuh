/* The stages of a consumer thread for each float16 panel: read, split, multiply and add. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_PANEL_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_PANEL_CUH

#include "cudamatrix/kernels/gemm/split/recompute.cuh"

/* Packs the high 16 bits of both rows' values into one register. */
DEVICE uint32_t pack_high_bits(const uint32_t (&x)[2]) { return __byte_perm(x[0], x[1], 0x7632); }

/* A thread's elements of one panel of a. */
struct PanelValues {
  float x[2][2][4];       /* [h][s][e] has row fragment.row + 8 h and k = 16 s + fragment.col + e */
  uint32_t max_magnitude; /* the high 16 bits for each row */
  uint32_t min_magnitude; /* the same, of the magnitudes minus one */
  uint32_t quad_maxima[3]; /* max_magnitude of the quad's other threads */
};

DEVICE void read_panel(PanelValues &values, const char *panel, const Fragment &fragment,
                       bool is_transposed) {
  auto &x = values.x;
  if (is_transposed) {
    const int first = fragment.row / 32 * BOX_BYTES +
                      get_swizzled_offset(fragment.col, fragment.row % 32 / 4) +
                      fragment.row % 4 * 4;
#pragma unroll
    for (int i = 0; i < 16; i++) {
      const int h = i / 8, k_step = i / 4 % 2, e = i % 4;
      x[h][k_step][e] =
          *(const float *)(panel + (first ^ (e ^ 2 * h) * 16) + (k_step * 16 + e) * 128);
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const int h = i / 2, k_step = i % 2;
    load_four(
        x[h][k_step],
        (const float *)(panel + get_swizzled_offset(fragment.row, k_step * 4 + fragment.col / 4) +
                        h * 8 * 128));
  }
}

/* The same elements as wgmma operands. */
struct Halves {
  uint32_t high[2][4], low[2][4];
  float rescale[2]; /* for each row, converts a product of halves to a * b / (b's scale) */
};

DEVICE void find_panel_range(PanelValues &values) {
  uint32_t max_magnitude[2] = {}, min_magnitude[2] = {~0u, ~0u};
#pragma unroll
  for (int i = 0; i < 8; i++) {
    const int h = i % 2;
    const float *pair = values.x[h][i / 4] + (i & 2);
    const uint32_t p = get_magnitude_bits(pair[0]), q = get_magnitude_bits(pair[1]);
    max_magnitude[h] = __vimax3_u32(max_magnitude[h], p, q);
    min_magnitude[h] = __vimin3_u32(min_magnitude[h], p - 1, q - 1);
  }
  values.max_magnitude = pack_high_bits(max_magnitude),
  values.min_magnitude = pack_high_bits(min_magnitude);
}

DEVICE void exchange_maxima(PanelValues &values) {
#pragma unroll
  for (int i = 0; i < 3; i++)
    values.quad_maxima[i] = __shfl_xor_sync(ALL_LANES, values.max_magnitude, i + 1);
}

DEVICE uint32_t get_quad_maxima(const PanelValues &values) {
  return __vmaxu2(
      __vimax3_u16x2(values.quad_maxima[0], values.quad_maxima[1], values.quad_maxima[2]),
      values.max_magnitude);
}

DEVICE bool has_underflow(const PanelValues &values, uint32_t quad_maxima) {
  return Scale(quad_maxima << 16).underflows(values.min_magnitude << 16) ||
         Scale(quad_maxima).underflows(values.min_magnitude & 0xffff0000);
}

DEVICE void split_panel(Halves &halves, RowRanges &ranges, const PanelValues &values) {
  const uint32_t max_magnitude = get_quad_maxima(values);
  ranges.max_magnitude = __vmaxu2(ranges.max_magnitude, max_magnitude);
  ranges.or_of_maxima |= values.max_magnitude;
  const Scale scale[2] = {Scale(max_magnitude << 16), Scale(max_magnitude)};
  if (__any_sync(ALL_LANES, has_underflow(values, max_magnitude))) {
#pragma unroll
    for (int i = 0; i < 16; i++) {
      const int h = i / 8;
      float element = values.x[h][i / 4 % 2][i % 4];
      make_opaque(element);
      if (scale[h].underflows(get_magnitude_bits(element) - 1))
        ranges.underflow_sum[h] += scale[h].get_value();
    }
  }
#pragma unroll
  for (int h = 0; h < 2; h++) {
    halves.rescale[h] = make_power_of_two(scale[h].exponent - 2 * Scale::TARGET_EXPONENT);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int k_step = i / 2, pair = i % 2;
      split_pair(values.x[h][k_step][2 * pair], values.x[h][k_step][2 * pair + 1],
                 scale[h].get_float16_factor(), halves.high[k_step][2 * pair + h],
                 halves.low[k_step][2 * pair + h]);
    }
  }
#pragma unroll
  for (int k_step = 0; k_step < 2; k_step++)
    pin_registers(halves.high[k_step]), pin_registers(halves.low[k_step]);
}

/* The small products are accumulated first, while the sum that truncates them is also small. */
template <int COUNT>
DEVICE void start_panel(float (&panel)[COUNT], const Halves &a, uint64_t b_high) {
  constexpr int K_STEP_OFFSET = 16 * sizeof(__half) / 16;
  const uint64_t b_low = b_high + PLANE_BYTES / 16;
  begin_mma();
  issue_mma<0>(panel, a.low[0], b_high);
  issue_mma<1>(panel, a.low[1], b_high + K_STEP_OFFSET);
  issue_mma<1>(panel, a.high[0], b_low);
  issue_mma<1>(panel, a.high[1], b_low + K_STEP_OFFSET);
  issue_mma<1>(panel, a.high[0], b_high);
  issue_mma<1>(panel, a.high[1], b_high + K_STEP_OFFSET);
  commit_mma();
}

template <int COUNT>
DEVICE void add_panel(float (&sum)[COUNT], float (&panel)[COUNT], const Halves &a) {
  wait_for_mma(panel);
#pragma unroll
  for (int i = 0; i < COUNT; i++) sum[i] += panel[i] * a.rescale[i / 2 % 2];
}

#endif
