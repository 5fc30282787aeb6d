/* The split of floats into float16 halves, and the layouts that the tensor cores require. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_HALVES_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_HALVES_CUH

#include <cuda_fp16.h>

#include "cudamatrix/kernels/gemm/split/args.h"
#include "cudamatrix/kernels/gemm/split/hopper.cuh"

/* An integer that orders floats by magnitude, with infinity and NaN last. Its high byte is the
 * biased exponent. */
DEVICE uint32_t get_magnitude_bits(float x) { return __float_as_uint(x) << 1; }
DEVICE float make_power_of_two(int exponent) { return __int_as_float((exponent + 127) << 23); }

/* The scale of a set of floats: 2^exponent is at most their maximum magnitude, unless the exponent
 * is clamped to MIN_EXPONENT. */
struct Scale {
  static constexpr int TARGET_EXPONENT = 14; /* the maximum is scaled to [2^14, 2^15) */
  static constexpr int UNDERFLOW_EXPONENT =
      -16;                                 /* below 2^-2, a low half has fewer than its 11 bits */
  static constexpr int MIN_EXPONENT = -80; /* keeps every factor and sum normal */
  static constexpr int MAX_EXPONENT = 49;  /* up to this, no sum can overflow */
  int exponent;

  __device__ explicit Scale(uint32_t max_magnitude)
      : exponent(max((int)(max_magnitude >> 24) - 127, MIN_EXPONENT)) {}
  __device__ float get_value() const { return make_power_of_two(exponent); }
  __device__ float get_float16_factor() const {
    return make_power_of_two(TARGET_EXPONENT - exponent);
  }
  __device__ bool may_overflow() const { return exponent > MAX_EXPONENT; }
  /* The subtraction of one makes zero, which is exact, wrap around and not count. */
  __device__ bool underflows(uint32_t magnitude_minus_one) const {
    return magnitude_minus_one <
           get_magnitude_bits(make_power_of_two(exponent + UNDERFLOW_EXPONENT)) - 1;
  }
};

/* An element that underflows has an error of at most 2^-39 of its scale. That is within 2^-23 of a
 * result if the result is at least this factor times the scale times the element of the other
 * operand. */
constexpr float THRESHOLD_FACTOR = 0x1p-16f;

/* Whether a product with these floats can be exact in float but not in two halves, given the OR of
 * their bits. Two halves hold 23 significant bits, and low times low is omitted, so the cases are a
 * power of two times 24 bits, and 12 or 13 bits times 12 or 13. */
DEVICE bool needs_exact_products(uint32_t or_of_bits) {
  const int significant_bits = 25 - __ffs((int)(or_of_bits | 1 << 23));
  return significant_bits == 1 || significant_bits == 12 || significant_bits == 13;
}

/* Splits x and y times `factor`. Subtracting 8192 x from the rounded 8193 x leaves x's top 11 bits.
 */
DEVICE void split_pair(float x, float y, float factor, uint32_t &high, uint32_t &low) {
  const float top_x = fmaf(x, -8192 * factor, __fmul_rn(x, 8193 * factor));
  const float top_y = fmaf(y, -8192 * factor, __fmul_rn(y, 8193 * factor));
  const __half2 h = __floats2half2_rn(top_x, top_y);
  const __half2 l = __floats2half2_rn(fmaf(x, factor, -top_x), fmaf(y, factor, -top_y));
  high = reinterpret_cast<const uint32_t &>(h);
  low = reinterpret_cast<const uint32_t &>(l);
}

/* Of each 16 values of k, and each 16 columns, the tensor cores assign thread q of a quad the
 * positions 2q, 2q + 1, 2q + 8 and 2q + 9. Elements 4q to 4q + 3 are mapped to those, so that the
 * thread can access them as a float4. */
DEVICE int get_mma_position(int i) { return (i & ~15) | (i & 1) | (i & 12) >> 1 | (i & 2) << 2; }

/* Rows of 128 bytes have their 16-byte chunks permuted, to spread each column over the banks. */
DEVICE int get_swizzled_offset(int row, int chunk) { return row * 128 + (chunk ^ (row & 7)) * 16; }

/* In a packed block, each 8 columns have one plane of high halves followed by one of low halves. */
constexpr int PLANE_BYTES = 1024;

/* The batch item and the range of blocks of one partition. */
struct Partition {
  int item, first_block, blocks;

  __device__ Partition(const KmSplitArgs &args, int partition)
      : item(args.is_sliced ? 0 : partition),
        first_block(args.is_sliced ? partition * args.partition_blocks : 0),
        blocks(min(args.partition_blocks, km_split_count_blocks(&args) - first_block)) {}
};

DEVICE char *get_packed_block(const KmSplitArgs &args, int partition, int block) {
  const int64_t index = (int64_t)partition * args.partition_blocks + block;
  return (char *)args.packed + index * km_split_get_padded_cols(&args) * KM_SPLIT_PACKED_BYTES;
}

/* The start of a panel. The panel that pads the last block starts beyond the end of the last tap.
 */
struct Panel {
  int tap, k_index;

  __device__ Panel(const KmSplitArgs &args, int index) {
    const int panels_per_tap = km_split_count_tap_panels(&args);
    tap = min(index / panels_per_tap, args.tap_count - 1);
    k_index = (index - tap * panels_per_tap) * KM_SPLIT_PANEL_K;
  }
  __device__ void advance(const KmSplitArgs &args) {
    k_index += KM_SPLIT_PANEL_K;
    if (k_index >= args.tap_k && tap + 1 < args.tap_count) tap++, k_index = 0;
  }
};

DEVICE const float *get_a_address(const KmSplitArgs &args, int item, int row, int tap,
                                  int k_index) {
  const KmSplitInput &a = args.a;
  return a.data + item * a.batch_stride + (row + args.tap_offsets[tap]) * a.outer_stride +
         k_index * a.k_stride;
}
DEVICE const float *get_b_address(const KmSplitArgs &args, int item, int col, int tap,
                                  int k_index) {
  const KmSplitInput &b = args.b;
  return b.data + item * b.batch_stride + col * b.outer_stride + args.b_offsets[tap] +
         k_index * b.k_stride;
}

/* A panel of an operand. Only its rows in [outer_begin, outer_end) and its first k_count elements
 * of each exist; the others count as zeros. */
struct PanelSource {
  const float *data;
  int outer_begin, outer_end, k_count;

  __device__ bool has_row(int row) const { return row >= outer_begin && row < outer_end; }
};

DEVICE PanelSource get_a_source(const KmSplitArgs &args, int item, int row, const Panel &panel) {
  const int first = row + args.tap_offsets[panel.tap];
  return {get_a_address(args, item, row, panel.tap, panel.k_index), -first,
          min(args.rows - row, args.a_rows - first), args.tap_k - panel.k_index};
}
DEVICE PanelSource get_b_source(const KmSplitArgs &args, int item, int col, const Panel &panel) {
  return {get_b_address(args, item, col, panel.tap, panel.k_index), 0, args.cols - col,
          args.tap_k - panel.k_index};
}

DEVICE bool has_input_row(const KmSplitArgs &args, int row, int tap) {
  return (unsigned)(row + args.tap_offsets[tap]) < (unsigned)args.a_rows;
}

#endif
