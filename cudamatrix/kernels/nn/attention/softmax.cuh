/* What all GPU attention kernels share. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_SOFTMAX_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_SOFTMAX_CUH

#define KM_BITS 32
#include "cudamatrix/kernels/gemm/split/halves.cuh"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/nn/attention/launchers.h"
#include "matrix/formulas/attention.h"

DEVICE float compute_weight(float exponent) {
  float weight;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"(exponent));
  return weight;
}

/* What to subtract from scores with this maximum. -infinity means that all are hidden. */
DEVICE float get_score_offset(float max_score) { return max_score == -INFINITY ? 0 : max_score; }

/* A quad is four adjacent lanes, which share the rows of a tensor core's result. */
DEVICE int get_quad() { return threadIdx.x % 32 / 4; }
DEVICE int get_quad_lane() { return threadIdx.x % 4; }
DEVICE float get_quad_max(float x) {
  x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 1));
  return fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 2));
}
DEVICE float get_quad_sum(float x) {
  x += __shfl_xor_sync(ALL_LANES, x, 1);
  return x + __shfl_xor_sync(ALL_LANES, x, 2);
}

/* Adds element get_offset(i) of the bias to score i. All loads precede the first use. */
template <int COUNT, typename GetOffset>
DEVICE void add_biases(const KmDense &bias, float (&scores)[COUNT], GetOffset get_offset) {
  float biases[COUNT];
  if (bias.dtype == KM_F32) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) biases[i] = ((const float *)bias.data)[get_offset(i)];
  } else {
    uint16_t bits[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) bits[i] = ((const uint16_t *)bias.data)[get_offset(i)];
#pragma unroll
    for (int i = 0; i < COUNT; i++) biases[i] = km_decode_half(bits[i], bias.dtype);
  }
#pragma unroll
  for (int i = 0; i < COUNT; i++) scores[i] = km_add_bias(scores[i], biases[i]);
}

/* Loads 8 elements, or the first `count` followed by zeros. With is_aligned, count is not 1 to 7.
 */
DEVICE void load_floats(float (&x)[8], const void *data, KmDtype dtype, int64_t offset, int count,
                        bool is_aligned) {
  if (is_aligned && dtype == KM_F32) {
    float4 low = {}, high = {};
    if (count > 0)
      low = *(const float4 *)((const float *)data + offset),
      high = *(const float4 *)((const float *)data + offset + 4);
    x[0] = low.x, x[1] = low.y, x[2] = low.z, x[3] = low.w;
    x[4] = high.x, x[5] = high.y, x[6] = high.z, x[7] = high.w;
  } else if (dtype == KM_F32) {
#pragma unroll
    for (int i = 0; i < 8; i++) x[i] = i < count ? ((const float *)data)[offset + i] : 0;
  } else {
#pragma unroll
    for (int i = 0; i < 8; i++)
      x[i] = km_decode_half(i < count ? ((const uint16_t *)data)[offset + i] : 0, dtype);
  }
}

/* The same for the bits of 16-bit elements. */
DEVICE uint4 load_halves(const void *data, int64_t offset, int count, bool is_aligned) {
  const uint16_t *src = (const uint16_t *)data + offset;
  if (is_aligned) return count > 0 ? *(const uint4 *)src : uint4{};
  uint32_t words[4] = {};
#pragma unroll
  for (int i = 0; i < 8; i++) words[i / 2] |= (i < count ? (uint32_t)src[i] : 0) << i % 2 * 16;
  return {words[0], words[1], words[2], words[3]};
}

/* One warp writes one head of one query, computed in double precision. This is the slow path for a
 * row whose result is not finite or may be inaccurate. */
DEVICE void recompute_row(const KmAttentionArgs &args, const KmUtterance &utterance, int head,
                          int query) {
  const int lane = threadIdx.x % 32;
  const KmKeyRange keys = km_get_visible_keys(&args, &utterance, query);
  const int64_t first_col = (int64_t)(head / args.group_size) * args.value_size;
#pragma unroll 1
  for (int col = lane; col - lane < args.value_size; col += 32) {
    double max_score = -INFINITY, sum = 0, output = 0;
#pragma unroll 1
    for (int first = keys.begin; first < keys.end && !isnan(sum); first += 32) {
      const double score = first + lane < keys.end ? km_compute_exact_score(&args, &utterance, head,
                                                                            query, first + lane)
                                                   : -INFINITY;
      unsigned visible_lanes = __ballot_sync(ALL_LANES, score != -INFINITY);
      if (!visible_lanes) continue;
      double new_max = fmax(max_score, score);
#pragma unroll 1
      for (int distance = 1; distance < 32; distance *= 2)
        new_max = fmax(new_max, __shfl_xor_sync(ALL_LANES, new_max, distance));
      const double correction = exp(max_score - new_max), lane_weight = exp(score - new_max);
      max_score = new_max;
      sum *= correction;
      output *= correction;
#pragma unroll 1
      for (; visible_lanes; visible_lanes &= visible_lanes - 1) {
        const int j = __ffs((int)visible_lanes) - 1;
        const double weight = __shfl_sync(ALL_LANES, lane_weight, j);
        sum += weight;
        if (col < args.value_size)
          output += weight * km_load_key_element(&args.value_cache, &args.v, &utterance, first + j,
                                                 first_col + col);
      }
    }
    /* A division in double precision is a function call, which would serialize wgmma instructions.
     */
    const float reciprocal = __fdividef(1, (float)sum);
    if (col < args.value_size) {
      km_store_element(args.dst.data, args.dst.dtype,
                       km_get_output_offset(&args, &utterance, head, query) + col,
                       sum == 0 ? 0 : (float)(output * reciprocal * (2 - sum * reciprocal)));
    }
  }
}

#endif
