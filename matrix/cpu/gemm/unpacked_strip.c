/* The microkernel for a few rows times unpacked weights, which are too many to transpose. It
 * computes dot products along k, and adds their lanes at the end. */
#include "matrix/cpu/gemm/half_lanes.h"
#include "matrix/cpu/gemm/strip.h"

enum { GROUP_COLS = 4, MAX_ROWS = REGISTER_COUNT == 32 ? 4 : 3 };

/* A function, because it is rare and long. */
[[gnu::noinline]] static Lanes load_partial_lanes(const char *src, KmDtype dtype, int64_t count) {
  Real x[LANES] = {};
  km_load_elements(x, src, KM_BITS == 64 ? REAL_DTYPE : dtype, 0, count);
  return lanes_load(x, LANES);
}

/* dst[i * stride] (+)= the sum of the lanes of x[i], for i < QUAD. */
KM_INLINE void add_lanes(Real *dst, int64_t stride, Lanes x[QUAD], bool accumulates) {
  typedef Real Quad __attribute__((vector_size(16)));
  lanes_transpose_quads(x);
  const union {
    Lanes all;
    Quad quads[LANES / QUAD];
  } sums = {QUAD == 2 ? x[0] + x[1] : (x[0] + x[1]) + (x[QUAD - 2] + x[QUAD - 1])};
  Quad total = sums.quads[0];
#pragma GCC unroll 4
  for (int i = 1; i < LANES / QUAD; i++) total += sums.quads[i];
#pragma GCC unroll 4
  for (int i = 0; i < QUAD; i++) dst[i * stride] = total[i] + (accumulates ? dst[i * stride] : 0);
}

/* A group takes one column from each quarter of the tile, so that the weights are four long
 * streams. The partial register at the end of k comes first, while no sum occupies a register. */
KM_INLINE void multiply_group(const Strip *strip, int64_t first_col, KmDtype dtype, int rows) {
  const int64_t element_bytes = (int64_t)km_dtype_size(dtype), a_stride = strip->a_stride;
  const int64_t full_k = strip->k_count & -LANES, remainder = strip->k_count - full_k;
  const int64_t group_count = km_ceil_div(strip->cols, GROUP_COLS);
  const char *a = strip->a, *b[GROUP_COLS];
  Lanes sums[MAX_ROWS][GROUP_COLS] = {};
#pragma GCC unroll 4
  for (int c = 0; c < GROUP_COLS; c++)
    b[c] = strip->b + km_min(first_col + c * group_count, strip->cols - 1) * strip->b_stride;
  /* Each strip prefetches one of the next block's streams. */
  const char *next = strip->b + strip->next_b_offset +
                     (first_col + strip->index % GROUP_COLS * group_count) * strip->b_stride;
  if (remainder) {
    Lanes weights[GROUP_COLS];
    for (int c = 0; c < GROUP_COLS; c++)
      weights[c] = load_partial_lanes(b[c] + full_k * element_bytes, dtype, remainder);
#pragma GCC unroll 16
    for (int i = 0; i < rows * GROUP_COLS; i++) {
      const Real *inputs = (const Real *)(a + i / GROUP_COLS * a_stride) + full_k;
      sums[i / GROUP_COLS][i % GROUP_COLS] =
          weights[i % GROUP_COLS] * lanes_load(inputs, (int)remainder);
    }
  }
  for (int64_t k = 0; k < full_k; k += LANES) {
    Lanes inputs[MAX_ROWS];
    if (rows > 1) __builtin_prefetch(next + k * element_bytes, 0, 2);
#pragma GCC unroll 4
    for (int r = 0; r < rows; r++)
      inputs[r] = lanes_load((const Real *)(a + r * a_stride) + k, LANES);
#pragma GCC unroll 4
    for (int c = 0; c < GROUP_COLS; c++) {
      if (rows == 1) __builtin_prefetch(b[c] + k * element_bytes + STREAM_DISTANCE, 0, 2);
      const Lanes weights = load_lanes(b[c] + k * element_bytes, dtype);
#pragma GCC unroll 4
      for (int r = 0; r < rows; r++) sums[r][c] += weights * inputs[r];
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < rows * GROUP_COLS; i += QUAD) {
    const int r = i / GROUP_COLS, c = i % GROUP_COLS;
    add_lanes(strip->sums + r * strip->sums_stride + first_col + c * group_count, group_count,
              sums[r] + c, strip->accumulates);
  }
}

KM_INLINE void multiply_strip(const Strip *strip, KmDtype dtype) {
  for (int64_t c = 0; c * GROUP_COLS < strip->cols; c++) {
    if (strip->rows == 1) multiply_group(strip, c, dtype, 1);
    if (strip->rows == 2) multiply_group(strip, c, dtype, 2);
    if (strip->rows == 3) multiply_group(strip, c, dtype, 3);
    if (strip->rows == 4 && MAX_ROWS == 4) multiply_group(strip, c, dtype, MAX_ROWS);
  }
}

static void multiply_real(Strip *strip) { multiply_strip(strip, REAL_DTYPE); }
static void multiply_f16(Strip *strip) { multiply_strip(strip, KM_F16); }
static void multiply_bf16(Strip *strip) { multiply_strip(strip, KM_BF16); }

StripKernel VARIANT(km_get_unpacked_strip_kernel)(KmDtype weights_dtype) {
  const bool is_real = KM_BITS == 64 || weights_dtype == REAL_DTYPE;
  return (StripKernel){is_real                   ? multiply_real
                       : weights_dtype == KM_F16 ? multiply_f16
                                                 : multiply_bf16,
                       MAX_ROWS, 1, sizeof(Real)};
}
