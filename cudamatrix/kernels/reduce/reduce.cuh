/* Device and launcher code that the reduction kernels share. */
#ifndef KM_CUDAMATRIX_KERNELS_REDUCE_REDUCE_CUH
#define KM_CUDAMATRIX_KERNELS_REDUCE_REDUCE_CUH

#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/pack_iterator.cuh"
#include "cudamatrix/kernels/reduce/launchers.h"
#include "cudamatrix/kernels/stored_pack.cuh"
#include "matrix/formulas/reduce.h"

/* The type of the inputs and the emitted elements. The build compiles some kernels once more with
 * KM_STORES_HALVES, for both 16-bit dtypes. */
#ifdef KM_STORES_HALVES
typedef HalfBits Stored;
#define STORED_NAME(name) name##_half
#else
typedef Real Stored;
#define STORED_NAME(name) REAL_NAME(name)
#endif

constexpr int STORED_WIDTH = WIDTH_OF<Stored>;

KM_FORMULA Stored *get_element_pointer(KmRows rows, int64_t r, int64_t c) {
  return static_cast<Stored *>(rows.data) + r * rows.stride + c;
}

/* U packs of each input, in a thread's registers. */
template <KmReduceOp Op, int U, int V = STORED_WIDTH>
struct RegisterTile {
  static constexpr ReduceTraits traits = reduce_get_traits(Op);
  static constexpr bool has_b = traits.input_count > 1;
  static constexpr bool has_identity_b = reduce_has_flag(Op, KM_B_IDENTITY);
  static constexpr int sum_count = traits.sum_count;
  PackCoordinates<U> at;
  Pack<V> a[U], b[U];

  /* For most reductions some value of a, with b = 0, has no effect. It then fills the elements
   * outside a pack's mask, which need no further tests. */
  static constexpr bool has_neutral_value =
      traits.merge_rule == KM_MERGE_ARG_MAX || traits.merge_rule == KM_MERGE_EXPONENTIAL ||
      traits.merge_rule == KM_MERGE_SQUARES ||
      (traits.merge_rule == KM_MERGE_SUM && traits.axes & KM_AXIS_ROW);

  KM_FORMULA Stored get_neutral_value(KmDtype dtype) {
    constexpr bool is_nan = reduce_has_rule(Op, KM_MERGE_ARG_MAX);
    if constexpr (!is_nan && !reduce_has_rule(Op, KM_MERGE_EXPONENTIAL)) {
      return 0;
    } else if constexpr (sizeof(Stored) == 2) {
      return is_nan ? 0x7fff : dtype == KM_BF16 ? 0xff80 : 0xfc00;
    } else {
      return is_nan ? REAL_NAN : -REAL_INF;
    }
  }

  __device__ __forceinline__ bool is_live(int u, int v) const {
    return has_neutral_value || at.mask[u] >> v & 1;
  }

  /* The coordinates in `at` are relative to (top, left). */
  __device__ __forceinline__ void load_inputs(const KmReduceArgs &args, int64_t top, int64_t left) {
    StoredPack<V, Stored> stored_a[U], stored_b[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int64_t r = top + at.r[u], c = left + at.c[u];
      stored_a[u] = load_stored_pack<V>(get_element_pointer(args.in[0], r, c), at.mask[u],
                                        get_neutral_value(args.dtype));
      if constexpr (has_identity_b) {
        const int diagonal_lane = r - c >= 0 && r - c < V ? (int)(r - c) : -1;
#pragma unroll
        for (int v = 0; v < V; v++) b[u].at[v] = v == diagonal_lane;
      } else if constexpr (has_b) {
        stored_b[u] = load_stored_pack<V>(get_element_pointer(args.in[1], r, c), at.mask[u]);
      } else {
        b[u] = {};
      }
    }
    decode_packs(stored_a, args.dtype, a);
    if constexpr (has_b && !has_identity_b) decode_packs(stored_b, args.dtype, b);
  }

  __device__ __forceinline__ Real find_max_key(Real max_key) const {
#pragma unroll
    for (int u = 0; u < U; u++) {
#pragma unroll
      for (int v = 0; v < V; v++) {
        if (is_live(u, v))
          max_key = reduce_update_max(Op, max_key, reduce_compute_key(Op, a[u].at[v], b[u].at[v]));
      }
    }
    return max_key;
  }

  /* Rescales `partial` to max_key, which is at least partial.max_key. */
  KM_FORMULA void rescale_accumulator(Accumulator &partial, Real max_key, Real p) {
#pragma unroll
    for (int i = 0; i < sum_count; i++)
      partial.sums[i] = reduce_rescale_sum(Op, i, partial, max_key, p);
    partial.max_key = max_key;
  }

  /* Adds the tile's terms to `partial`, whose max_key already includes the tile. With keeps_terms,
   * the terms replace a. */
  __device__ __forceinline__ void add_to_sums(Accumulator &partial, const KmReduceArgs &args,
                                              bool keeps_terms) {
    const Real pivot = reduce_compute_pivot(Op, partial.max_key), p = (Real)args.p,
               q = (Real)args.q;
    if constexpr (reduce_has_rule(Op, KM_MERGE_ARG_MAX)) {
      /* A thread's packs are in order, and less than 2^31 columns apart. */
      int first = -1;
#pragma unroll
      for (int i = U * V - 1; i >= 0; i--)
        first = reduce_compute_key(Op, a[i / V].at[i % V], 0) == pivot ? i : first;
      int distance = 0;
#pragma unroll
      for (int u = 1; u < U; u++) distance = first >= u * V ? (int)(at.c[u] - at.c[0]) : distance;
      if (first >= 0)
        partial.sums[0] = reduce_merge_sums(Op, partial.sums[0],
                                            (double)(at.c[0] + (distance + (first & (V - 1)))));
    } else {
#pragma unroll
      for (int u = 0; u < U; u++) {
        if (at.mask[u] == 0) continue;
#pragma unroll
        for (int v = 0; v < V; v++) {
#pragma unroll
          for (int i = 0; i < sum_count; i++) {
            const double term = reduce_compute_term(Op, i, a[u].at[v], b[u].at[v], pivot, p, q);
            if (is_live(u, v)) partial.sums[i] += term;
            if (keeps_terms) a[u].at[v] = (Real)term;
          }
        }
      }
    }
  }

  __device__ __forceinline__ void emit_elements(const KmReduceArgs &args, int64_t top,
                                                EmitFactors factors, bool has_kept_terms) const {
    const bool accumulates = reduce_has_flag(Op, KM_MAY_ACCUMULATE) && args.accumulates;
    Pack<V> old[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      old[u] = load_decoded_pack<V>(get_element_pointer(args.emitted, top + at.r[u], at.c[u]),
                                    accumulates ? at.mask[u] : 0, args.dtype);
    }
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (at.mask[u] == 0) continue;
      if (args.rows > 1 && args.emitted.stride != args.cols) {
        prefetch_row_ends(get_element_pointer(args.emitted, top + at.r[u], 0), at.c[u], V,
                          args.cols);
      }
      Pack<V> y;
#pragma unroll
      for (int v = 0; v < V; v++) {
        y.at[v] = has_kept_terms ? a[u].at[v] * factors.u
                                 : reduce_emit_element(Op, a[u].at[v], b[u].at[v], factors);
        if (accumulates) y.at[v] += old[u].at[v];
      }
      store_encoded_pack(get_element_pointer(args.emitted, top + at.r[u], at.c[u]), y, at.mask[u],
                         args.dtype);
    }
  }
};

/* Adds one element's terms. With KM_EMITS_TERMS, the term replaces a. */
template <KmReduceOp Op>
KM_FORMULA void add_terms(Accumulator &partial, const KmReduceArgs &args, Real &a, Real b,
                          Real pivot) {
#pragma unroll
  for (int i = 0; i < reduce_get_traits(Op).sum_count; i++) {
    const double term = reduce_compute_term(Op, i, a, b, pivot, (Real)args.p, (Real)args.q);
    partial.sums[i] += term;
    if (reduce_has_flag(Op, KM_EMITS_TERMS)) a = (Real)term;
  }
}

/* Reduces x over a thread group, and returns the same result to each thread. A group is either a
 * power of two of a warp's threads, or the block, which needs one `workspace` element per warp. */
template <typename T, typename Combine>
KM_FORMULA T reduce_thread_group(T x, int thread_count, T *workspace, T identity, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance < thread_count) x = combine(x, __shfl_xor_sync(~0U, x, distance));
  }
  if (thread_count <= 32) return x;
  const int lane = threadIdx.x % 32;
  if (lane == 0) workspace[threadIdx.x / 32] = x;
  __syncthreads();
  x = lane < thread_count / 32 ? workspace[lane] : identity;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2)
    x = combine(x, __shfl_xor_sync(~0U, x, distance));
  return x;
}

constexpr int MAX_GROUP_THREADS = 1024;

/* Shared memory for one call each of reduce_group_max and reduce_group_sums. */
struct GroupWorkspace {
  Real max_keys[MAX_GROUP_THREADS / 32];
  double sums[2][MAX_GROUP_THREADS / 32];
};

template <KmReduceOp Op>
KM_FORMULA Real reduce_group_max(Real max_key, int thread_count, GroupWorkspace &workspace) {
  if constexpr (!reduce_get_traits(Op).has_max) return max_key;
  return reduce_thread_group(max_key, thread_count, workspace.max_keys, -REAL_INF,
                             [](Real x, Real y) { return reduce_update_max(Op, x, y); });
}

/* All threads of the group must have the same partial.max_key. */
template <KmReduceOp Op>
KM_FORMULA void reduce_group_sums(Accumulator &partial, int thread_count,
                                  GroupWorkspace &workspace) {
#pragma unroll
  for (int i = 0; i < reduce_get_traits(Op).sum_count; i++) {
    partial.sums[i] = reduce_thread_group(
        partial.sums[i], thread_count, workspace.sums[i], reduce_make_empty(Op).sums[i],
        [](double x, double y) { return reduce_merge_sums(Op, x, y); });
  }
}

/* Whether this block is the last of block_count to arrive. If so, the other blocks' writes are
 * visible to it, and the counter has been reset to 0. */
KM_FORMULA bool is_last_block(unsigned *counter, unsigned block_count) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(counter, block_count - 1) == block_count - 1;
  __syncthreads();
  if (is_last) __threadfence();
  return is_last;
}

/* The maximum number of packs in a slice. Packs are aligned to a's addresses. */
static inline int64_t count_slice_packs(const KmReduceArgs &args) {
  const bool aligned = has_aligned_rows<Stored>(args.in[0].data, args.in[0].stride, args.rows);
  return count_packs<STORED_WIDTH>(
      args.cols, aligned && (args.group_count == 1 || args.cols % STORED_WIDTH == 0));
}

static constexpr bool has_kernel(KmReduceOp op, int axes) {
  return (reduce_get_traits(op).axes & axes) &&
         (sizeof(Stored) > 2 || !reduce_has_flag(op, KM_B_IDENTITY));
}

/* The body of a launcher for `axes`: returns launch_reduction<args->op>(queue, *args). */
#define LAUNCH_CASE(name, ...)                                 \
  case KM_REDUCE_##name:                                       \
    if constexpr (has_kernel(KM_REDUCE_##name, AXES)) {        \
      return launch_reduction<KM_REDUCE_##name>(queue, *args); \
    }                                                          \
    break;
#define RETURN_LAUNCH_FOR_OP(axes)                                                            \
  constexpr int AXES = axes;                                                                  \
  switch (args->op) { KM_REDUCTIONS(LAUNCH_CASE) }                                            \
  return KM_FAIL(KM_ERR_UNSUPPORTED, "reduction %d has no kernel for axis %d", (int)args->op, \
                 (int)args->axis)

#endif
