/* The online softmax of the tensor-core attention kernels. A warp has 16 queries. Thread t of quad
 * g has rows g and g + 8, and element 4j + 2h + e of its accumulators is row g + 8h, column 8j + 2t
 * + e. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FLASH_WARP_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FLASH_WARP_CUH

#include "cudamatrix/kernels/nn/attention/flash.cuh"
#include "cudamatrix/kernels/nn/attention/fragments.cuh"

/* The softmax and the output of a warp. Its queries are 16 rows of an operand of ROWS rows. */
template <typename Shape, int ROWS>
struct FlashWarp {
  static constexpr int SIZE = Shape::SIZE;
  float outputs[SIZE / 2] = {};
  float max_scores[2] = {-INFINITY, -INFINITY}, weight_sums[2] = {};
  float query_factors[2]; /* with a tile's key factor, these convert products to scores */
  float max_key_factor = 0, max_value_magnitude = 0;
  int first_query;
  KmKeyRange common_keys; /* visible to all 16 queries */

  __device__ FlashWarp(const KmAttentionArgs &args, const KmFlashPlan &plan,
                       const FlashBlock &block, int first, char *queries)
      : first_query(first) {
    const int last = block.utterance.query_count - 1;
    common_keys = {km_get_visible_keys(&args, &block.utterance, min(first + 15, last)).begin,
                   km_get_visible_keys(&args, &block.utterance, min(first, last)).end};
    float x[2][SIZE / 32][8];
    uint4 bits[2][SIZE / 32];
#pragma unroll
    for (int i = 0; i < SIZE / 16; i++) {
      const int h = i % 2, query = first + get_quad() + 8 * h,
                col = 32 * (i / 2) + 8 * get_quad_lane();
      const int64_t offset = km_get_query_offset(&args, &block.utterance, block.head, query) + col;
      const int count = query <= last ? args.head_size - col : 0;
      if constexpr (Shape::IS_SPLIT) {
        load_floats(x[h][i / 2], args.q.data, args.q.dtype, offset, count,
                    plan.has_aligned_queries);
      } else {
        bits[h][i / 2] = load_halves(args.q.data, offset, count, plan.has_aligned_queries);
      }
    }
#pragma unroll
    for (int h = 0; h < 2; h++) {
      query_factors[h] = args.base2_scale;
      if constexpr (Shape::IS_SPLIT) {
        uint32_t magnitude = 0;
#pragma unroll
        for (int i = 0; i < SIZE / 4; i++)
          magnitude = max(magnitude, get_magnitude_bits(x[h][i / 8][i % 8]));
        magnitude = max(magnitude, __shfl_xor_sync(ALL_LANES, magnitude, 1));
        const Scale scale(max(magnitude, __shfl_xor_sync(ALL_LANES, magnitude, 2)));
        query_factors[h] *= make_power_of_two(scale.exponent - Scale::TARGET_EXPONENT);
#pragma unroll
        for (int j = 0; j < SIZE / 32; j++) {
          uint4 low;
          split_floats(x[h][j], scale.get_float16_factor(), bits[h][j], low);
          *(uint4 *)(queries + get_chunk_offset<ROWS>(get_quad() + 8 * h,
                                                      SIZE / 8 + 4 * j + get_quad_lane())) = low;
        }
      }
#pragma unroll
      for (int j = 0; j < SIZE / 32; j++)
        *(uint4 *)(queries + get_chunk_offset<ROWS>(get_quad() + 8 * h, 4 * j + get_quad_lane())) =
            bits[h][j];
    }
  }

  /* Replaces a tile's products by weights. With KM_FLASH_SPLIT, the caller applies `corrections` to
   * the outputs, and `scales` are those of the tile. */
  template <bool ALLOWS_BIAS, int COUNT>
  __device__ __forceinline__ void update_softmax(const KmAttentionArgs &args,
                                                 const FlashBlock &block, float (&s)[COUNT],
                                                 int first_key, const float *scales,
                                                 float (&corrections)[2]) {
    float factors[2] = {query_factors[0], query_factors[Shape::IS_SPLIT]};
    if constexpr (Shape::IS_SPLIT) {
      const float key_factor = scales[KM_KEY_FACTOR];
      max_key_factor = fmaxf(max_key_factor, key_factor);
      max_value_magnitude = fmaxf(max_value_magnitude, scales[KM_MAX_VALUE_MAGNITUDE]);
      /* A factor of zero would turn a hidden key's -infinity into NaN. */
      for (float &factor : factors) factor = fmaxf(factor * key_factor, FLT_MIN);
    }
    if (ALLOWS_BIAS && args.bias.data) add_bias(args, block, s, first_key, factors);
    if (first_key < common_keys.begin || first_key + 2 * COUNT > common_keys.end)
      apply_mask(args, block, s, first_key);

    /* 16-bit weights may reach 2^8, so that the outputs rarely need a correction. */
    constexpr float MAX_EXCESS = Shape::IS_SPLIT ? 0 : 8;
    float new_max[2];
#pragma unroll
    for (int h = 0; h < 2; h++) {
      float even = s[2 * h], odd = s[2 * h + 1];
#pragma unroll
      for (int j = 1; j < COUNT / 4; j++)
        even = fmaxf(even, s[4 * j + 2 * h]), odd = fmaxf(odd, s[4 * j + 2 * h + 1]);
      new_max[h] = __fmul_rn(fmaxf(even, odd), factors[h]);
    }
    if (Shape::IS_SPLIT || __any_sync(ALL_LANES, new_max[0] > max_scores[0] + MAX_EXCESS ||
                                                     new_max[1] > max_scores[1] + MAX_EXCESS)) {
#pragma unroll
      for (int h = 0; h < 2; h++) {
        new_max[h] = fmaxf(get_quad_max(new_max[h]), max_scores[h]);
        corrections[h] = compute_weight(max_scores[h] - get_score_offset(new_max[h]));
        max_scores[h] = new_max[h];
        weight_sums[h] *= corrections[h];
      }
#pragma unroll
      for (int i = 0; i < (Shape::IS_SPLIT ? 0 : SIZE / 2); i++)
        outputs[i] *= corrections[i / 2 % 2];
    }
    const float offsets[2] = {get_score_offset(max_scores[0]), get_score_offset(max_scores[1])};
    float sums[2] = {};
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      s[i] = compute_weight(fmaf(s[i], factors[i / 2 % 2], -offsets[i / 2 % 2]));
      sums[i / 2 % 2] += s[i];
    }
    weight_sums[0] += sums[0];
    weight_sums[1] += sums[1];
  }

  /* Converts weights to the left operands of 16 keys each. `low` is for KM_FLASH_SPLIT. */
  template <int COUNT>
  static __device__ __forceinline__ void encode_weights(const float (&s)[COUNT],
                                                        uint32_t (&high)[COUNT / 8][4],
                                                        uint32_t (&low)[COUNT / 8][4]) {
#pragma unroll
    for (int i = 0; i < COUNT / 2; i++) {
      if constexpr (Shape::IS_SPLIT) {
        split_pair(s[2 * i], s[2 * i + 1], 1 << Scale::TARGET_EXPONENT, high[i / 4][i % 4],
                   low[i / 4][i % 4]);
      } else {
        high[i / 4][i % 4] = encode_pair<Shape::FORMAT>(s[2 * i], s[2 * i + 1]);
      }
    }
  }

  /* With KM_FLASH_SPLIT, adds a tile's products for the columns from first_col. The tensor cores
   * truncate their sums, which would bias an accumulation over all tiles. */
  template <int COUNT>
  __device__ __forceinline__ void add_products(const float (&products)[COUNT], int first_col,
                                               const float *scales, const float (&corrections)[2]) {
#pragma unroll
    for (int j = 0; j < COUNT / 4; j++) {
      const float2 factors = *(const float2 *)(scales + KM_FIRST_VALUE_FACTOR + first_col + 8 * j +
                                               2 * get_quad_lane());
#pragma unroll
      for (int i = 0; i < 4; i++) {
        float &output = outputs[first_col / 2 + 4 * j + i];
        output =
            fmaf(products[4 * j + i], i % 2 ? factors.y : factors.x, output * corrections[i / 2]);
      }
    }
  }

  /* Normalizes and stores the outputs. They pass through the memory of the queries. */
  __device__ __forceinline__ void finish(const KmAttentionArgs &args, const KmFlashPlan &plan,
                                         const FlashBlock &block, char *queries) {
    unsigned recomputed_rows = 0;
    __syncwarp();
#pragma unroll
    for (int h = 0; h < 2; h++) {
      const float sum = get_quad_sum(weight_sums[h]);
      const float factor = sum == 0 ? 0 : __fdividef(1, sum);
      float residual = 0, magnitude = 0;
#pragma unroll
      for (int j = 0; j < SIZE / 8; j++) {
        const float x = outputs[4 * j + 2 * h] * factor, y = outputs[4 * j + 2 * h + 1] * factor;
        residual = fmaf(x, 0, fmaf(y, 0, residual));
        magnitude = fmaxf(magnitude, fmaxf(fabsf(x), fabsf(y)));
        const int byte = (8 * j + 2 * get_quad_lane()) * ELEMENT_BYTES;
        char *dst = queries + get_chunk_offset<ROWS>(get_quad() + 8 * h, byte / 16) + byte % 16;
        if constexpr (Shape::IS_SPLIT) {
          *(float2 *)dst = {x, y};
        } else {
          *(uint32_t *)dst = encode_pair<Shape::FORMAT>(x, y);
        }
      }
      /* The weight of a huge maximum score may be far from 1, because the offset is rounded. */
      bool is_inexact =
          residual != 0 || (max_scores[h] != -INFINITY && !(sum >= 0.5f && sum < 0x1p100f));
      if constexpr (Shape::IS_SPLIT) {
        magnitude = get_quad_max(magnitude);
        is_inexact |= may_underflow(h, sum == 0 ? INFINITY : magnitude);
      }
      const unsigned lanes = __ballot_sync(ALL_LANES, is_inexact);
      recomputed_rows |=
          (__ballot_sync(ALL_LANES, threadIdx.x % 32 < 8 && (lanes >> threadIdx.x % 8 * 4 & 15)))
          << 8 * h;
    }
    __syncwarp();
    const int row_count = min(16, block.utterance.query_count - first_query);
    store_outputs(args, plan, block, queries, row_count);
    __syncwarp();
#pragma unroll 1
    for (int row = 0; recomputed_rows >> row && row < row_count; row++) {
      if (recomputed_rows >> row & 1)
        recompute_row(args, block.utterance, block.head, first_query + row);
    }
  }

 private:
  static constexpr int ELEMENT_BYTES = Shape::IS_SPLIT ? 4 : 2;

  /* Rows beyond the utterance repeat its last query. */
  __device__ int get_query(const FlashBlock &block, int h) const {
    return min(first_query + get_quad() + 8 * h, block.utterance.query_count - 1);
  }

  /* An element has an absolute error of up to 2^-39 of the maximum that set its scale. That matters
   * if a score can exceed 2^17, or if all outputs are far smaller than the largest value. */
  __device__ bool may_underflow(int h, float output_magnitude) const {
    constexpr float MAX_SCORE_FACTOR = 0x1p17f / (1 << 2 * Scale::TARGET_EXPONENT);
    return query_factors[h] * max_key_factor > MAX_SCORE_FACTOR || query_factors[h] < FLT_MIN ||
           output_magnitude < THRESHOLD_FACTOR * max_value_magnitude;
  }

  template <int COUNT>
  __device__ __forceinline__ void apply_mask(const KmAttentionArgs &args, const FlashBlock &block,
                                             float (&s)[COUNT], int first_key) const {
#pragma unroll
    for (int h = 0; h < 2; h++) {
      const KmKeyRange keys = km_get_visible_keys(&args, &block.utterance, get_query(block, h));
      const unsigned offset = first_key + 2 * get_quad_lane() - keys.begin,
                     count = keys.end - keys.begin;
#pragma unroll
      for (int i = 0; i < COUNT / 2; i++) {
        if (offset + i / 2 * 8 + i % 2 >= count) s[i / 2 * 4 + 2 * h + i % 2] = -INFINITY;
      }
    }
  }

  /* Converts the products to scores, so the factors become 1. */
  template <int COUNT>
  __device__ __forceinline__ void add_bias(const KmAttentionArgs &args, const FlashBlock &block,
                                           float (&s)[COUNT], int first_key,
                                           float (&factors)[2]) const {
    const int key = first_key + 2 * get_quad_lane(), last_key = block.utterance.key_count - 1;
    int64_t offsets[2];
#pragma unroll
    for (int h = 0; h < 2; h++) {
      offsets[h] = km_get_bias_offset(&args, &block.utterance, block.head, get_query(block, h));
      /* The lanes of a quad cover the next tile's biases. */
      const int next_key = min(first_key + 2 * COUNT + get_quad_lane() * COUNT / 2, last_key);
      prefetch_cache_line((const char *)args.bias.data +
                          (offsets[h] + next_key) * (args.bias.dtype == KM_F32 ? 4 : 2));
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++) s[i] *= factors[i / 2 % 2];
    add_biases(args.bias, s, [&](int i) {
      return offsets[i / 2 % 2] + (unsigned)min(key + i / 4 * 8 + i % 2, last_key);
    });
    factors[0] = factors[1] = 1;
  }

  __device__ __forceinline__ void store_outputs(const KmAttentionArgs &args,
                                                const KmFlashPlan &plan, const FlashBlock &block,
                                                const char *staged, int row_count) const {
    const int64_t offset = km_get_output_offset(&args, &block.utterance, block.head, first_query);
    if (plan.has_aligned_output && (!Shape::IS_SPLIT || args.dst.dtype == KM_F32)) {
      constexpr int CHUNKS = Shape::BLOCKS * 8;
#pragma unroll 4
      for (int i = 0; i < CHUNKS / 2; i++) {
        const int row = (32 * i + threadIdx.x % 32) / CHUNKS,
                  chunk = (32 * i + threadIdx.x % 32) % CHUNKS;
        if (row >= row_count || chunk * 16 >= args.value_size * ELEMENT_BYTES) continue;
        ((uint4 *)((char *)args.dst.data +
                   (offset + row * args.dst.stride) * ELEMENT_BYTES))[chunk] =
            *(const uint4 *)(staged + get_chunk_offset<ROWS>(row, chunk));
      }
      return;
    }
#pragma unroll 1
    for (int row = 0; row < row_count; row++) {
#pragma unroll 1
      for (int col = threadIdx.x % 32; col < args.value_size; col += 32) {
        const char *src = staged + get_chunk_offset<ROWS>(row, col * ELEMENT_BYTES / 16) +
                          col * ELEMENT_BYTES % 16;
        if constexpr (Shape::IS_SPLIT) {
          km_store_element(args.dst.data, args.dst.dtype, offset + row * args.dst.stride + col,
                           *(const float *)src);
        } else {
          ((uint16_t *)args.dst.data)[offset + row * args.dst.stride + col] =
              *(const uint16_t *)src;
        }
      }
    }
  }
};

#endif
