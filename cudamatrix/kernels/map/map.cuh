/* Code shared by the map's kernels. A thread processes U packs of V elements, and issues all its
 * loads before it uses any. S is the MapStorage of its operands. */
#ifndef KM_CUDAMATRIX_KERNELS_MAP_MAP_CUH
#define KM_CUDAMATRIX_KERNELS_MAP_MAP_CUH

#include <type_traits>

#include "cudamatrix/kernels/index/check.h"
#include "cudamatrix/kernels/launch.cuh"
#include "cudamatrix/kernels/map/launchers.h"
#include "cudamatrix/kernels/pack_iterator.cuh"
#include "cudamatrix/kernels/stored_pack.cuh"
#include "matrix/formulas/map.h"

template <KmMapOp Op>
struct Formula;

#define FORMULA(name, input_count_, access_modes_, cost_, second_name, is_pair_)            \
  template <>                                                                               \
  struct Formula<KM_MAP_##name> {                                                           \
    static constexpr int input_count = (input_count_), cost = (cost_);                      \
    static constexpr KmAccessModes access_modes = access_modes_;                            \
    static constexpr bool is_pair = is_pair_;                                               \
    KM_FORMULA Real evaluate(bool second, Real a, Real b, Real c, Real d, Real p, Real q) { \
      return (is_pair_) && second ? map_##second_name(a, b, c, d, p, q)                     \
                                  : map_##name(a, b, c, d, p, q);                           \
    }                                                                                       \
  };
#define X(name, input_count, access_modes, cost, ...) \
  FORMULA(name, input_count, access_modes, cost, name, false)
KM_MAPS(X) /* NOLINT(bugprone-branch-clone): both branches call the same formula */
#undef X
#define X(name, input_count, access_modes, cost, ...) \
  FORMULA(name, input_count, access_modes, cost, name##_second, true)
KM_PAIR_MAPS(X)
#undef X
#undef FORMULA

/* The element types that a kernel is compiled for. dst has the type Element, and an input has that
 * type or OtherElement. */
template <typename Element_, typename OtherElement_>
struct MapStorage {
  using Element = Element_;
  using OtherElement = OtherElement_;
};

/* An element of any real dtype, on which each access branches. */
struct AnyElement {};

template <typename T>
constexpr bool IS_ANY = std::is_same_v<T, AnyElement>;

using RealStorage = MapStorage<Real, std::conditional_t<KM_BITS == 32, double, float>>;
using WideningStorage = MapStorage<Real, HalfBits>;
using HalfStorage = MapStorage<HalfBits, Real>;
using AnyStorage = MapStorage<AnyElement, AnyElement>;

/* Returns launch(S()) for the most specific storage S of a map that is not direct. */
template <typename Launch>
KmStatus launch_for_storage(const KmMapArgs &args, Launch launch) {
  bool has_half = km_is_storage_only(args.dtype), has_double = false;
  for (int i = 0; i < args.input_count; i++) {
    has_half |= km_is_storage_only(args.in[i].dtype);
    has_double |= args.in[i].dtype == KM_F64;
  }
  if (!has_half) return launch(RealStorage());
  if constexpr (KM_BITS == 32) {
    if (!has_double)
      return args.dtype == KM_F32 ? launch(WideningStorage()) : launch(HalfStorage());
  }
  return launch(AnyStorage());
}

/* Calls visit(T()) for the element type T of `dtype`. */
template <typename S, typename Visit>
KM_FORMULA void visit_element_type(KmDtype dtype, Visit visit) {
  using T = typename S::Element;
  if (IS_ANY<T> || (dtype == REAL_DTYPE) == std::is_same_v<T, Real>) return visit(T());
  if constexpr (!IS_ANY<T>) visit(typename S::OtherElement());
}

template <int U>
KM_FORMULA void find_offsets(KmMapSource s, KmAccess access, const PackCoordinates<U> &coords,
                             int64_t (&offsets)[U]) {
  s.access = access;
#pragma unroll
  for (int u = 0; u < U; u++) {
    offsets[u] =
        coords.mask[u] ? km_get_source_offset(&s, coords.r[u], km_max(coords.c[u], 0)) : -1;
  }
}

/* Loads the elements of masks[u] from offsets[u] on. */
template <typename T, int V, int U>
KM_FORMULA void load_packs(const KmMapSource &s, const int64_t (&offsets)[U],
                           const unsigned (&masks)[U], bool fills_nonzero, Pack<V> (&x)[U]) {
  if constexpr (IS_ANY<T>) {
#pragma unroll
    for (int i = 0; i < U * V; i++) {
      x[i / V].at[i % V] = masks[i / V] >> i % V & 1
                               ? km_load_element(s.data, s.dtype, offsets[i / V] + i % V)
                               : fills_nonzero;
    }
  } else {
    /* These bits are a positive normal number in both 16-bit dtypes. */
    const T fill_value = !fills_nonzero ? 0 : sizeof(T) == 2 ? 0x3c00 : 1;
    StoredPack<V, T> stored[U];
#pragma unroll
    for (int u = 0; u < U; u++)
      stored[u] =
          load_stored_pack<V>(static_cast<const T *>(s.data) + offsets[u], masks[u], fill_value);
    decode_packs(stored, s.dtype, x);
  }
}

/* Groups are so long that a pack spans at most two. */
template <typename T, int V, int U>
KM_FORMULA void load_groups(const KmMapSource &s, const PackCoordinates<U> &coords,
                            Pack<V> (&x)[U]) {
  constexpr int GROUP_COUNT = V > 1 ? 2 : 1;
  int64_t offsets[GROUP_COUNT * U];
  unsigned masks[GROUP_COUNT * U];
  int group_ends[U];
#pragma unroll
  for (int u = 0; u < U; u++) {
    const KmQuotient group = km_divide(km_max(coords.c[u], 0), s.cols);
    group_ends[u] = (int)km_min(s.cols.value - group.remainder - km_min(coords.c[u], 0), V);
#pragma unroll
    for (int i = 0; i < GROUP_COUNT; i++) {
      offsets[GROUP_COUNT * u + i] = coords.r[u] * s.stride + group.quotient + i;
      masks[GROUP_COUNT * u + i] = coords.mask[u] >> (i ? group_ends[u] : 0) != 0;
    }
  }
  Pack<1> values[GROUP_COUNT * U];
  load_packs<T>(s, offsets, masks, true, values);
#pragma unroll
  for (int i = 0; i < U * V; i++) {
    const Pack<1> *pair = values + i / V * GROUP_COUNT;
    x[i / V].at[i % V] =
        i % V && i % V >= group_ends[i / V] ? pair[GROUP_COUNT - 1].at[0] : pair[0].at[0];
  }
}

template <typename T, int V, int U>
KM_FORMULA void load_per_row(const KmMapSource &s, const PackCoordinates<U> &coords,
                             Pack<V> (&x)[U]) {
  int64_t offsets[U];
  unsigned masks[U];
#pragma unroll
  for (int u = 0; u < U; u++) {
    offsets[u] = coords.r[u] * s.stride;
    masks[u] = coords.mask[u] != 0;
  }
  Pack<1> values[U];
  load_packs<T>(s, offsets, masks, true, values);
#pragma unroll
  for (int i = 0; i < U * V; i++) x[i / V].at[i % V] = values[i / V].at[0];
}

/* Returns a mask with a bit for each pack whose index is out of range. Unused elements are
 * positive, which triggers no slow path in any formula, except in a gather, where an invalid index
 * must read 0. */
template <KmAccessModes Modes, typename S, int V, int U>
KM_FORMULA unsigned load_input(const KmMapSource &s, const PackCoordinates<U> &coords,
                               Pack<V> (&x)[U]) {
  int64_t offsets[U];
  unsigned skipped_packs = 0, masks[U];
#pragma unroll
  for (int u = 0; u < U; u++) {
    offsets[u] = coords.r[u] * s.stride + coords.c[u];
    masks[u] = coords.mask[u];
  }
  if constexpr (Modes == KM_MODES_DIRECT) {
    load_packs<typename S::Element>(s, offsets, masks, true, x);
  } else if (s.access == KM_GROUPED) {
    visit_element_type<S>(s.dtype, [&]<typename T>(T) { load_groups<T>(s, coords, x); });
  } else if (s.access == KM_PER_ROW) {
    visit_element_type<S>(s.dtype, [&]<typename T>(T) { load_per_row<T>(s, coords, x); });
  } else {
    if (Modes == KM_MODES_ALL && s.access != KM_DIRECT) {
      if (s.access == KM_ROW_INDEX) {
        find_offsets(s, KM_ROW_INDEX, coords, offsets);
      } else if (s.access == KM_COL_INDEX) {
        find_offsets(s, KM_COL_INDEX, coords, offsets);
      } else if (s.access == KM_SPLICED) {
        find_offsets(s, KM_SPLICED, coords, offsets);
      } else {
        find_offsets(s, KM_TILED, coords, offsets);
      }
#pragma unroll
      for (int u = 0; u < U; u++) {
        skipped_packs |= (unsigned)(offsets[u] < 0) << u;
        if (offsets[u] < 0) masks[u] = 0;
        offsets[u] += km_min(coords.c[u], 0);
      }
    }
    visit_element_type<S>(s.dtype, [&]<typename T>(T) {
      load_packs<T>(s, offsets, masks, Modes != KM_MODES_ALL, x);
    });
  }
  return skipped_packs;
}

/* Opens *sink if the map is a gather, and otherwise zeroes it. */
inline KmStatus open_gather_sink(const KmQueue *queue, const KmMapArgs &args, KmFaultSink *sink) {
  *sink = {};
  const bool is_gather =
      !args.is_direct && (args.in[0].access == KM_ROW_INDEX || args.in[0].access == KM_COL_INDEX);
  return is_gather ? km_open_index_sink(queue, sink) : KM_OK;
}

/* km_verify_entries for a gather's indexes. Inlining it would raise the kernels' register counts.
 */
[[maybe_unused]] static __device__ __noinline__ void verify_gather(const KmMapArgs &args,
                                                                   const KmFaultSink &sink) {
  const KmMapSource &s = args.in[0];
  const bool by_row = s.access == KM_ROW_INDEX;
  km_verify_entries({s.index, by_row ? args.rows : args.cols, 1, KM_INDEX_ROW,
                     by_row ? s.rows.value : s.cols.value, 0},
                    sink);
}

/* Loads the inputs after the first. */
template <KmMapOp Op, bool IsDirect, typename S, int V, int U>
KM_FORMULA void load_remaining_inputs(const KmMapArgs &args, const PackCoordinates<U> &coords,
                                      Pack<V> (&x)[KM_MAX_MAP_INPUTS][U]) {
#pragma unroll
  for (int i = 1; i < Formula<Op>::input_count; i++) {
    load_input<IsDirect ? KM_MODES_DIRECT : KM_MODES_BROADCAST, S>(args.in[i], coords, x[i]);
  }
}

template <KmMapOp Op, typename S, int V, int U>
KM_FORMULA void compute_and_store(const KmMapArgs &args, const PackCoordinates<U> &coords,
                                  const Pack<V> (&x)[KM_MAX_MAP_INPUTS][U],
                                  unsigned skipped_packs) {
  using F = Formula<Op>;
  using T = typename S::Element;
  const Real p = (Real)args.p, q = (Real)args.q;
  const bool is_dst_read =
      F::input_count > 0 &&
      (args.in[0].data == args.dst || args.in[km_max(F::input_count - 1, 0)].data == args.dst);
  if (!IS_ANY<T> && args.rows > 1 && args.stride != args.cols && !is_dst_read) {
#pragma unroll
    for (int u = 0; u < U; u++) {
      if (coords.mask[u])
        prefetch_row_ends(static_cast<T *>(args.dst) + coords.r[u] * args.stride, coords.c[u], V,
                          args.cols);
    }
  }
#pragma unroll
  for (int u = 0; u < U; u++) {
    Pack<V> y, second;
#pragma unroll
    for (int v = 0; v < V; v++) {
      Real in[KM_MAX_MAP_INPUTS] = {};
#pragma unroll
      for (int i = 0; i < F::input_count; i++) in[i] = x[i][u].at[v];
      y.at[v] = F::evaluate(false, in[0], in[1], in[2], in[3], p, q);
      second.at[v] = F::evaluate(true, in[0], in[1], in[2], in[3], p, q);
    }
    const unsigned mask = F::input_count > 1 && (skipped_packs >> u & 1) ? 0 : coords.mask[u];
    const int64_t offset = coords.r[u] * args.stride + coords.c[u];
    if constexpr (IS_ANY<T>) {
#pragma unroll
      for (int v = 0; v < V; v++) {
        if (mask >> v & 1) km_store_element(args.dst, args.dtype, offset + v, y.at[v]);
      }
    } else {
      store_encoded_pack(static_cast<T *>(args.dst) + offset, y, mask, args.dtype);
    }
    if constexpr (F::is_pair) {
      store_pack((Real *)args.in[1].data + coords.r[u] * args.in[1].stride + coords.c[u], second,
                 mask);
    }
  }
}

#endif
