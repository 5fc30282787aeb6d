/* The division of work in the kernel for few queries. A row is one head of one query. A task is a
 * group of rows that share a key head, and has split_count consecutive blocks. Their warps take
 * turns at the task's tiles of keys, and each keeps its own online softmax. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FEW_QUERIES_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FEW_QUERIES_CUH

#include "base/divisor.h"
#include "cudamatrix/kernels/nn/attention/softmax.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

struct FewQueriesPlan {
  int col_count, col_shift; /* the head size, rounded up to 2^col_shift >= 8 */
  int task_rows, row_group_count, split_count, element_bytes;
  KmDivisor group_size, tile_keys;
  bool is_aligned, uses_cluster, prefetches;
  /* Without a cluster, the last block of a task to finish merges the splits' partial results. */
  float *partials;
  unsigned *counters;
  KmFaultSink sink;
};

/* A row's partial result is col_count unnormalized outputs, its maximum score and its sum of
 * weights. */
KM_INLINE int get_partial_size(const FewQueriesPlan &plan) { return plan.col_count + 4; }

/* One head of consecutive keys or values. */
struct KeyRows {
  const char *first;
  unsigned stride; /* in bytes */

  __device__ const char *get_address(unsigned row, unsigned byte) const {
    return first + byte + (uint64_t)row * stride;
  }
};

struct Tile {
  KeyRows keys, values;
  int first_key, key_count;
};

struct Row {
  int head, query;
};

struct Task {
  unsigned index, split, utterance_index, key_head, first_row;
  KmUtterance utterance;
  int row_count;
  /* No tile has both cached and new keys. The new ones start at key `boundary`. */
  KmKeyRange keys;
  int boundary, cached_tile_count, tile_count;
  int active_splits; /* the others have no tile */

  __device__ Task(const KmAttentionArgs &args, const FewQueriesPlan &plan) {
    index = blockIdx.x / plan.split_count;
    split = blockIdx.x % plan.split_count;
    key_head = index % args.key_head_count;
    first_row = index / args.key_head_count % plan.row_group_count * plan.task_rows;
    utterance_index = index / args.key_head_count / plan.row_group_count;
  }

  __device__ __forceinline__ void set_utterance(const KmAttentionArgs &args,
                                                const FewQueriesPlan &plan,
                                                const KmUtterance &rows) {
    utterance = rows;
    row_count = rows.key_count > args.max_key_count
                    ? 0
                    : (int)km_clamp((int64_t)rows.query_count * args.group_size - first_row, 0,
                                    plan.task_rows);
    keys = {};
    if (row_count)
      keys = {km_get_visible_keys(&args, &rows, get_row(plan, 0).query).begin,
              km_get_visible_keys(&args, &rows, get_row(plan, row_count - 1).query).end};
    boundary = min(max(rows.cached_count, keys.begin), keys.end);
    const auto count_tiles = [&](int key_count) {
      return (int)km_divide(key_count + plan.tile_keys.value - 1, plan.tile_keys).quotient;
    };
    cached_tile_count = count_tiles(boundary - keys.begin);
    tile_count = cached_tile_count + count_tiles(keys.end - boundary);
    active_splits = min(max((tile_count + WARPS - 1) / WARPS, 1), plan.split_count);
  }

  /* Indexes beyond the last row repeat it. */
  __device__ Row get_row(const FewQueriesPlan &plan, int r) const {
    const KmQuotient row = km_divide(first_row + max(min(r, row_count - 1), 0), plan.group_size);
    return {(int)(key_head * plan.group_size.value + row.remainder), (int)row.quotient};
  }

  __device__ int get_first_tile() const { return split * WARPS + threadIdx.x / 32; }

  /* The task's head of m, from this row on. */
  __device__ KeyRows get_rows(const FewQueriesPlan &plan, const KmDense &m, int row,
                              int size) const {
    const unsigned stride = (unsigned)m.stride * plan.element_bytes;
    return {(const char *)m.data + (uint64_t)row * stride + key_head * size * plan.element_bytes,
            stride};
  }

  __device__ __forceinline__ Tile get_tile(const KmAttentionArgs &args, const FewQueriesPlan &plan,
                                           int tile) const {
    const int size = (int)plan.tile_keys.value;
    if (tile < cached_tile_count) {
      const int key = keys.begin + tile * size, row = utterance.cache_start + key;
      return {get_rows(plan, args.key_cache, row, args.head_size),
              get_rows(plan, args.value_cache, row, args.value_size), key,
              min(size, boundary - key)};
    }
    const int key = boundary + (tile - cached_tile_count) * size,
              row = utterance.key_start + key - utterance.cached_count;
    return {get_rows(plan, args.k, row, args.head_size),
            get_rows(plan, args.v, row, args.value_size), key, min(size, keys.end - key)};
  }
};

/* What a thread needs of a row. */
struct RowInputs {
  int64_t query_offset, bias_offset;
  KmKeyRange keys;

  __device__ __forceinline__ void set(const KmAttentionArgs &args, const FewQueriesPlan &plan,
                                      const Task &task, int r) {
    const Row row = task.get_row(plan, r);
    query_offset = km_get_query_offset(&args, &task.utterance, row.head, row.query);
    bias_offset = km_get_bias_offset(&args, &task.utterance, row.head, row.query);
    keys = km_get_visible_keys(&args, &task.utterance, row.query);
  }

  /* Replaces products by masked scores. Element i is for the tile's key get_key(i). Returns their
   * maximum. */
  template <int COUNT, typename GetKey>
  __device__ __forceinline__ float convert_products(const KmAttentionArgs &args, const Tile &tile,
                                                    float (&s)[COUNT], GetKey get_key) const {
#pragma unroll
    for (float &score : s) score = __fmul_rn(score, args.base2_scale);
    if (args.bias.data)
      add_biases(args.bias, s, [&](int i) {
        return bias_offset + tile.first_key + min(get_key(i), tile.key_count - 1);
      });
    const int begin = max(keys.begin - tile.first_key, 0),
              end = min(keys.end - tile.first_key, tile.key_count);
    float max_score = -INFINITY;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      if (get_key(i) < begin || get_key(i) >= end) s[i] = -INFINITY;
      max_score = fmaxf(max_score, s[i]);
    }
    return max_score;
  }
};

DEVICE void store_eight_floats(float *dst, const float (&x)[8]) {
  ((float4 *)dst)[0] = {x[0], x[1], x[2], x[3]};
  ((float4 *)dst)[1] = {x[4], x[5], x[6], x[7]};
}

#endif
