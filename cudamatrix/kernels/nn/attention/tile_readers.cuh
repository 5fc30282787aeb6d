/* The two ways in which a warp of the kernel for few queries processes tiles. Both load directly
 * into registers. Beyond the tile's last key or the head's last column they load that one again,
 * which needs no predicates; a weight or a query element of zero cancels it. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_TILE_READERS_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_TILE_READERS_CUH

#include "cudamatrix/kernels/nn/attention/few_queries.cuh"
#include "cudamatrix/kernels/nn/attention/fragments.cuh"

/* For aligned float32 heads, or else for any dtype and alignment. col_count / 8 adjacent lanes read
 * one key, and have their own softmax for each of ROWS rows. */
template <bool IS_ALIGNED, int ROWS>
struct FloatReader {
  static constexpr int MAX_ROWS = ROWS, MIN_BLOCKS = 2;
  static constexpr int DEPTH =
      !IS_ALIGNED || ROWS > 1 ? 2 : 4; /* the keys that a thread has in flight */
  static int get_tile_keys(int col_count) { return DEPTH * 256 / col_count; }

  static __device__ KmDtype get_dtype(const KmAttentionArgs &args) {
    return IS_ALIGNED ? KM_F32 : args.q.dtype;
  }

  RowInputs rows[ROWS];
  float queries[ROWS][8], outputs[ROWS][8] = {}, max_scores[ROWS], weight_sums[ROWS] = {};
  int col;

  __device__ __forceinline__ FloatReader(const KmAttentionArgs &args, const FewQueriesPlan &plan,
                                         const Task &task) {
    col = threadIdx.x * 8 & (plan.col_count - 1);
#pragma unroll
    for (int r = 0; r < ROWS; r++) rows[r].set(args, plan, task, r), max_scores[r] = -INFINITY;
  }

  __device__ __forceinline__ void load_queries(const KmAttentionArgs &args) {
#pragma unroll
    for (int r = 0; r < ROWS; r++)
      load_floats(queries[r], args.q.data, get_dtype(args), rows[r].query_offset + col,
                  args.head_size - col, IS_ALIGNED);
  }

  __device__ __forceinline__ void load_chunk(float (&x)[8], KmDtype dtype, const KeyRows &src,
                                             int row, int size) const {
    if constexpr (IS_ALIGNED) {
      load_floats(x, src.get_address(row, min(col, size - 8) * 4), KM_F32, 0, 8, true);
    } else {
      load_floats(x, src.get_address(row, 0), dtype, col, size - col, false);
    }
  }

  __device__ __forceinline__ void attend(const KmAttentionArgs &args, const FewQueriesPlan &plan,
                                         const Tile &tile) {
    const auto get_key = [&](int d) {
      return (int)(threadIdx.x % 32 * 8 >> plan.col_shift) * DEPTH + d;
    };
    float keys[DEPTH][8], values[DEPTH][8], scores[ROWS][DEPTH] = {};
#pragma unroll
    for (int d = 0; d < DEPTH; d++) {
      load_chunk(keys[d], args.q.dtype, tile.keys, min(get_key(d), tile.key_count - 1),
                 args.head_size);
      load_chunk(values[d], args.q.dtype, tile.values, min(get_key(d), tile.key_count - 1),
                 args.value_size);
    }
#pragma unroll
    for (int i = 0; i < ROWS * DEPTH * 8; i++) {
      const int r = i % ROWS, d = i / ROWS % DEPTH, e = i / ROWS / DEPTH;
      scores[r][d] += queries[r][e] * keys[d][e];
    }
#pragma unroll 1
    for (int distance = 1; 8 * distance < plan.col_count; distance *= 2) {
#pragma unroll
      for (int i = 0; i < ROWS * DEPTH; i++)
        scores[i % ROWS][i / ROWS] +=
            __shfl_xor_sync(ALL_LANES, scores[i % ROWS][i / ROWS], distance);
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      const float offset =
          raise_max_score(r, rows[r].convert_products(args, tile, scores[r], get_key));
#pragma unroll
      for (int d = 0; d < DEPTH; d++) {
        const float weight = compute_weight(scores[r][d] - offset);
        weight_sums[r] += weight;
#pragma unroll
        for (int e = 0; e < 8; e++) outputs[r][e] += weight * values[d][e];
      }
    }
  }

  /* Returns the new offset of row r's scores. */
  __device__ __forceinline__ float raise_max_score(int r, float score) {
    const float new_max = fmaxf(max_scores[r], score), offset = get_score_offset(new_max),
                correction = compute_weight(max_scores[r] - offset);
    max_scores[r] = new_max;
    weight_sums[r] *= correction;
#pragma unroll
    for (float &output : outputs[r]) output *= correction;
    return offset;
  }

  __device__ __forceinline__ void store_partials(const FewQueriesPlan &plan, float *dst,
                                                 int row_count) {
#pragma unroll
    for (int r = 0; r < ROWS; r++, dst += get_partial_size(plan)) {
      if (r >= row_count) break;
      float warp_max = max_scores[r];
#pragma unroll 1
      for (int distance = plan.col_count / 8; distance < 32; distance *= 2)
        warp_max = fmaxf(warp_max, __shfl_xor_sync(ALL_LANES, warp_max, distance));
      raise_max_score(r, warp_max);
#pragma unroll 1
      for (int distance = plan.col_count / 8; distance < 32; distance *= 2) {
        weight_sums[r] += __shfl_xor_sync(ALL_LANES, weight_sums[r], distance);
#pragma unroll
        for (float &output : outputs[r]) output += __shfl_xor_sync(ALL_LANES, output, distance);
      }
      if (threadIdx.x % 32 * 8 < plan.col_count) store_eight_floats(dst + col, outputs[r]);
      if (threadIdx.x % 32 == 0) *(float2 *)(dst + plan.col_count) = {warp_max, weight_sums[r]};
    }
  }
};

/* For aligned 16-bit heads, on tensor cores. Any order of a product's inner index is valid, so
 * 16-byte loads are operands as they are. Thread t of quad g has the scores of row g for the keys
 * 8j + 2t + e. The outputs are computed transposed, so it has the columns 64b + 8g + e of the rows
 * 2t and 2t + 1. */
template <KmFlashFormat FORMAT, int SIZE>
struct MmaReader {
  static constexpr int MAX_ROWS = SIZE == 256 ? 4 : 8, MIN_BLOCKS = SIZE == 256 ? 1 : 2;
  static constexpr int KEYS = SIZE == 64 ? 32 : 16, KEY_CHUNKS = SIZE / 32,
                       VALUE_CHUNKS = SIZE / 64;
  static int get_tile_keys(int) { return KEYS; }

  static __device__ KmDtype get_dtype(const KmAttentionArgs &) {
    return FORMAT == KM_FLASH_F16 ? KM_F16 : KM_BF16;
  }

  RowInputs row;
  uint4 queries[KEY_CHUNKS];
  float outputs[VALUE_CHUNKS][16] = {}, max_score = -INFINITY, weight_sum = 0;

  __device__ __forceinline__ MmaReader(const KmAttentionArgs &args, const FewQueriesPlan &plan,
                                       const Task &task) {
    row.set(args, plan, task, get_quad());
  }

  __device__ __forceinline__ void load_queries(const KmAttentionArgs &args) {
#pragma unroll
    for (int c = 0, col = 8 * get_quad_lane(); c < KEY_CHUNKS; c++, col += 32)
      queries[c] = load_halves(args.q.data, row.query_offset + col, args.head_size - col, true);
  }

  static __device__ int get_key(int i) { return i / 2 * 8 + 2 * get_quad_lane() + i % 2; }

  static __device__ uint4 load_chunk(const KeyRows &src, const Tile &tile, int key, int col,
                                     int size) {
    return *(const uint4 *)src.get_address(min(key, tile.key_count - 1), min(col, size - 8) * 2);
  }

  __device__ __forceinline__ void attend(const KmAttentionArgs &args, const FewQueriesPlan &,
                                         const Tile &tile) {
    uint4 keys[KEYS / 8][KEY_CHUNKS], values[KEYS / 4][VALUE_CHUNKS];
#pragma unroll
    for (int i = 0; i < KEYS / 8 * KEY_CHUNKS; i++) {
      const int j = i / KEY_CHUNKS, c = i % KEY_CHUNKS;
      keys[j][c] = load_chunk(tile.keys, tile, 8 * j + get_quad(), 32 * c + 8 * get_quad_lane(),
                              args.head_size);
    }
#pragma unroll
    for (int i = 0; i < KEYS / 4 * VALUE_CHUNKS; i++) {
      const int j = i / VALUE_CHUNKS, b = i % VALUE_CHUNKS;
      values[j][b] =
          load_chunk(tile.values, tile, get_key(j), 64 * b + 8 * get_quad(), args.value_size);
    }
    float s[KEYS / 4];
#pragma unroll
    for (int j = 0; j < KEYS / 8; j++) {
      float products[4] = {};
#pragma unroll
      for (int c = 0; c < KEY_CHUNKS; c++) {
        multiply_fragment<FORMAT>(products, {queries[c].x, 0, queries[c].y, 0}, keys[j][c].x,
                                  keys[j][c].y);
        multiply_fragment<FORMAT>(products, {queries[c].z, 0, queries[c].w, 0}, keys[j][c].z,
                                  keys[j][c].w);
      }
      s[2 * j] = products[0], s[2 * j + 1] = products[1];
    }
    update_softmax(row.convert_products(args, tile, s, [](int i) { return get_key(i); }), s);
#pragma unroll
    for (int j = 0; j < KEYS / 4; j += 4) {
      const uint32_t b0 = encode_pair<FORMAT>(s[j], s[j + 1]),
                     b1 = encode_pair<FORMAT>(s[j + 2], s[j + 3]);
#pragma unroll
      for (int i = 0; i < 4 * VALUE_CHUNKS; i++) {
        const auto get_word = [&](int k) {
          return ((const uint32_t *)&values[j + k][i / 4])[i % 4];
        };
        constexpr unsigned LOW_HALVES = 0x5410, HIGH_HALVES = 0x7632;
        const uint32_t a[4] = {__byte_perm(get_word(0), get_word(1), LOW_HALVES),
                               __byte_perm(get_word(0), get_word(1), HIGH_HALVES),
                               __byte_perm(get_word(2), get_word(3), LOW_HALVES),
                               __byte_perm(get_word(2), get_word(3), HIGH_HALVES)};
        multiply_fragment<FORMAT>(outputs[i / 4] + i % 4 * 4, a, b0, b1);
      }
    }
  }

  /* Replaces scores, whose maximum in this thread is new_max, by weights. */
  __device__ __forceinline__ void update_softmax(float new_max, float (&s)[KEYS / 4]) {
    new_max = fmaxf(max_score, get_quad_max(new_max));
    const float offset = get_score_offset(new_max), correction = compute_weight(max_score - offset);
    max_score = new_max;
    weight_sum *= correction;
#pragma unroll
    for (float &score : s) weight_sum += score = compute_weight(score - offset);
    const float corrections[2] = {__shfl_sync(ALL_LANES, correction, 8 * get_quad_lane()),
                                  __shfl_sync(ALL_LANES, correction, 8 * get_quad_lane() + 4)};
#pragma unroll
    for (int i = 0; i < 16 * VALUE_CHUNKS; i++) outputs[i / 16][i % 16] *= corrections[i % 2];
  }

  __device__ __forceinline__ void store_partials(const FewQueriesPlan &, float *dst,
                                                 int row_count) {
    constexpr int STRIDE = SIZE + 4;
    const float sum = get_quad_sum(weight_sum);
    if (get_quad() < row_count && get_quad_lane() == 0)
      *(float2 *)(dst + get_quad() * STRIDE + SIZE) = {max_score, sum};
#pragma unroll
    for (int i = 0; i < 2 * VALUE_CHUNKS; i++) {
      const float *x = outputs[i / 2] + i % 2;
      const int r = 2 * get_quad_lane() + i % 2;
      if (r < row_count)
        store_eight_floats(dst + r * STRIDE + i / 2 * 64 + 8 * get_quad(),
                           {x[0], x[2], x[4], x[6], x[8], x[10], x[12], x[14]});
    }
  }
};

#endif
