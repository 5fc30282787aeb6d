/* Finds the float16 results that may be inaccurate, and recomputes a few as dot products. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_RECOMPUTE_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_RECOMPUTE_CUH

#include "cudamatrix/kernels/gemm/split/output.cuh"

/* With more such results in a warp's rows, it is faster to recompute the tile. */
constexpr int MAX_DOT_PRODUCTS = 8;

/* Running statistics of a thread's two rows of a. */
struct RowRanges {
  uint32_t max_magnitude = 0;  /* the high 16 bits for each row, over the quad */
  float underflow_sum[2] = {}; /* the sum of the scales of this thread's underflowed elements */
  /* For each row, the OR over panels of the high 16 bits of this thread's maximum magnitude. */
  uint32_t or_of_maxima = 0;
};

/* The mantissa bits among those 16. They are all zero for a row of powers of two and zeros. */
constexpr uint32_t TOP_MANTISSA_BITS = 0xff;

/* Computes one result with all lanes of a warp. */
DEVICE float compute_dot_product(const KmSplitArgs &args, const Partition &partition, int row,
                                 int col) {
  const Panel first(args, 2 * partition.first_block),
      last(args, 2 * (partition.first_block + partition.blocks));
  double sum = 0;
  for (int tap = first.tap; tap <= last.tap; tap++) {
    if (!has_input_row(args, row, tap)) continue;
    const float *a = get_a_address(args, partition.item, row, tap, 0),
                *b = get_b_address(args, partition.item, col, tap, 0);
    const int end = tap == last.tap ? min(last.k_index, args.tap_k) : args.tap_k;
    for (int k = (tap == first.tap ? first.k_index : 0) + threadIdx.x % 32; k < end; k += 8 * 32) {
      float x[8], y[8];
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const int k_index = k + 32 * i;
        x[i] = k_index < end ? a[k_index * args.a.k_stride] : 0;
        y[i] = k_index < end ? b[k_index * args.b.k_stride] : 0;
      }
#pragma unroll
      for (int i = 0; i < 8; i++) sum += (double)x[i] * y[i];
    }
  }
  for (int lane_mask = 16; lane_mask > 0; lane_mask /= 2)
    sum += __shfl_xor_sync(ALL_LANES, sum, lane_mask);
  return (float)sum;
}

/* Rescales a warp's sums and recomputes those that need it. Returns false if all the warp's rows
 * must be recomputed instead. */
template <int COLS>
DEVICE bool finalize_sums(float (&sum)[COLS / 2], const RowRanges &ranges,
                          const ColumnParams<COLS> &column_params, const KmSplitArgs &args,
                          const Tile &tile, const Fragment &fragment) {
  float max_magnitude[2], threshold[2];
  uint32_t or_of_maxima = ranges.or_of_maxima;
  or_of_maxima |= __shfl_xor_sync(ALL_LANES, or_of_maxima, 1);
  or_of_maxima |= __shfl_xor_sync(ALL_LANES, or_of_maxima, 2);
#pragma unroll
  for (int h = 0; h < 2; h++) {
    const uint32_t max_bits = h ? ranges.max_magnitude & 0xffff0000 : ranges.max_magnitude << 16;
    float underflow_sum = ranges.underflow_sum[h];
    underflow_sum += __shfl_xor_sync(ALL_LANES, underflow_sum, 1);
    underflow_sum += __shfl_xor_sync(ALL_LANES, underflow_sum, 2);
    const bool may_be_one_hot = max_bits != 0 && (or_of_maxima >> 16 * h & TOP_MANTISSA_BITS) == 0;
    /* An element of b is under twice its scale. */
    threshold[h] = Scale(max_bits).may_overflow() || may_be_one_hot
                       ? NAN
                       : 2 * THRESHOLD_FACTOR * underflow_sum;
    max_magnitude[h] = __uint_as_float(max_bits >> 1);
  }
  const auto needs_recompute = [&](int i, int h, float rescale, float column_threshold) {
    return !(fabsf(sum[i]) >= threshold[h] * rescale + max_magnitude[h] * column_threshold);
  };
  const float *rescales = column_params.rescale + fragment.col,
              *thresholds = column_params.threshold + fragment.col;
  bool has_any = false;
  for_each_element<COLS>(rescales, thresholds,
                         [&](int i, int h, float rescale, float column_threshold) {
                           sum[i] *= rescale;
                           has_any |= needs_recompute(i, h, rescale, column_threshold);
                         });
  if (!__any_sync(ALL_LANES, has_any)) return true;

  /* Bit 4g + e of mask[h] is set for each in-bounds result that needs recomputation. */
  uint64_t mask[2] = {};
  const int row = tile.row + fragment.row, col = tile.col + fragment.col;
  /* Equals fragment.col, but is opaque to the compiler, so that the common path keeps no registers
   * for this one. */
  const int opaque_col = __shfl_sync(ALL_LANES, fragment.col, threadIdx.x % 4);
  for_each_element<COLS>(column_params.rescale + opaque_col, column_params.threshold + opaque_col,
                         [&](int i, int h, float rescale, float column_threshold) {
                           mask[h] |= (uint64_t)needs_recompute(i, h, rescale, column_threshold)
                                      << (i / 8 * 4 + i % 8 / 4 * 2 + i % 2);
                         });
#pragma unroll
  for (int h = 0; h < 2; h++) {
    const int length = min(max(get_row_length(args, row + 8 * h) - col, 0), COLS);
    mask[h] &= (1ull << (length / 16 * 4 + min(length % 16, 4))) - 1;
  }
  const int count = __reduce_add_sync(ALL_LANES, __popcll(mask[0]) + __popcll(mask[1]));
  if (count > MAX_DOT_PRODUCTS) return false;

  for (int recomputed_count = 0; recomputed_count < count; recomputed_count++) {
    const int owner = __ffs(__ballot_sync(ALL_LANES, mask[0] || mask[1])) - 1;
    const int h = mask[0] == 0, bit = __ffsll(h ? mask[1] : mask[0]) - 1;
    const float value = compute_dot_product(
        args, Partition(args, tile.partition), __shfl_sync(ALL_LANES, row + 8 * h, owner),
        __shfl_sync(ALL_LANES, col + bit / 4 * 16 + bit % 4, owner));
    if (threadIdx.x % 32 != owner) continue;
    if (h) {
      mask[1] &= mask[1] - 1;
    } else {
      mask[0] &= mask[0] - 1;
    }
    const int target = Fragment::index(h, bit / 4, bit % 4);
#pragma unroll
    for (int i = 0; i < COLS / 2; i++) sum[i] = i == target ? value : sum[i];
  }
  return true;
}

#endif
