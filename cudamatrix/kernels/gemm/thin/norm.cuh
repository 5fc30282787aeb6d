/* The norm of a layer's input, applied to the rows in a product's registers. Each warp has one
 * slice.
 */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_THIN_NORM_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_THIN_NORM_CUH

#include "cudamatrix/kernels/gemm/split/hopper.cuh"
#include "cudamatrix/kernels/gemm/thin/products.cuh"

/* Each slice's term of a sum, for each row of a group. */
typedef float RowTerms[8][KM_THIN_MAX_WARPS];

struct alignas(16) NormScratch {
  RowTerms sums, square_sums;
};

template <int COUNT>
KM_FORMULA float add_pairwise(const float *terms) {
  if constexpr (COUNT == 1)
    return terms[0];
  else
    return add_pairwise<COUNT / 2>(terms) + add_pairwise<COUNT / 2>(terms + COUNT / 2);
}

KM_FORMULA void clear_unused_scratch(NormScratch &scratch, const KmThinArgs &args) {
#pragma unroll 1
  for (int slice = args.round_slices + get_lane() / 8; slice < KM_THIN_MAX_WARPS; slice += 4)
    scratch.sums[get_lane() % 8][slice] = scratch.square_sums[get_lane() % 8][slice] = 0;
}

/* Copies a slice of the gain, then of the bias, to shared memory. Both are 0 beyond the row's end.
 */
KM_FORMULA void load_gain_and_bias(float *dst, const KmThinArgs &args, int first_k) {
  const bool is_bias = get_lane() >= 16;
  const int k = first_k + get_lane() % 16 * VECTOR_SIZE;
  const KmGemmOperand operand = {is_bias ? args.norm.bias.data : args.norm.gain.data, 0,
                                 is_bias ? args.norm.bias.dtype : args.norm.gain.dtype};
  float values[VECTOR_SIZE] = {};
  if (k < args.tap_k) load_optional_vector(values, operand, k, is_bias ? 0 : 1);
  store_vector(dst + get_lane() * VECTOR_SIZE, KM_F32, values);
}

/* Replaces each lane's terms by the means over their rows. It synchronizes the multiplying warps.
 */
template <typename Product>
KM_FORMULA void compute_row_means(float (&values)[Product::LANE_ROWS], const KmThinArgs &args,
                                  RowTerms &terms, int slice) {
  const int first_row = get_lane() / Product::ROW_LANES;
#pragma unroll
  for (int row = 0; row < Product::LANE_ROWS; row++) {
#pragma unroll
    for (int mask = Product::ROW_LANES / 2; mask; mask /= 2)
      values[row] += __shfl_xor_sync(ALL_LANES, values[row], mask);
    if (get_lane() % Product::ROW_LANES == 0 && threadIdx.x / 32 == slice << args.partition_shift)
      terms[first_row + row][slice] = values[row];
  }
  sync_barrier(1, 32 * args.warp_count);
#pragma unroll
  for (int row = 0; row < Product::LANE_ROWS; row++) {
    float row_terms[KM_THIN_MAX_WARPS];
#pragma unroll
    for (int i = 0; i < KM_THIN_MAX_WARPS; i += VECTOR_SIZE)
      load_vector(row_terms + i, &terms[first_row + row][i], KM_F32);
    values[row] = divide_by_count(add_pairwise<KM_THIN_MAX_WARPS>(row_terms), args.norm);
  }
}

template <typename Product>
KM_FORMULA void normalize_rows(Product &product, const KmThinArgs &args, NormScratch &scratch,
                               const float *gain, int slice) {
  constexpr int ROWS = Product::LANE_ROWS, VECTOR_K = Product::VECTOR_K,
                COUNT = Product::VECTOR_COUNT;
  const int lane_k = get_lane() % Product::ROW_LANES * VECTOR_K;
  float values[ROWS][COUNT * VECTOR_K], means[ROWS], variances[ROWS] = {};
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) product.get_vector(values[row] + i * VECTOR_K, row, i);
    means[row] = args.norm.is_rms ? 0 : add_pairwise<COUNT * VECTOR_K>(values[row]);
  }
  compute_row_means<Product>(means, args, scratch.sums, slice);
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      float square_sum = 0;
#pragma unroll
      for (int j = i * VECTOR_K; j < (i + 1) * VECTOR_K; j++)
        values[row][j] -= means[row], square_sum += values[row][j] * values[row][j];
      if (slice * KM_THIN_SLICE_K + lane_k + 32 * i < args.tap_k) variances[row] += square_sum;
    }
  }
  compute_row_means<Product>(variances, args, scratch.square_sums, slice);
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    const float factor = rsqrtf(variances[row] + args.norm.epsilon);
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      float *x = values[row] + i * VECTOR_K;
#pragma unroll
      for (int j = 0; j < VECTOR_K; j += 4) {
        const float4 g = *(const float4 *)(gain + lane_k + 32 * i + j),
                     b = *(const float4 *)(gain + KM_THIN_SLICE_K + lane_k + 32 * i + j);
        x[j] = x[j] * factor * g.x + b.x, x[j + 1] = x[j + 1] * factor * g.y + b.y;
        x[j + 2] = x[j + 2] * factor * g.z + b.z, x[j + 3] = x[j + 3] * factor * g.w + b.w;
      }
      product.set_vector(x, row, i);
    }
  }
}

#endif
