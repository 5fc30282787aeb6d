/* The general map kernel, which reads and writes global memory without staging. */
#include "cudamatrix/kernels/map/map.cuh"

namespace {

constexpr int THREADS = 256;

template <KmMapOp Op, bool IsDirect, typename S, int V, int U>
__global__ void __launch_bounds__(THREADS) map_kernel(const __grid_constant__ KmMapArgs args,
                                                      const __grid_constant__ PackIterator iterator,
                                                      const __grid_constant__ KmFaultSink sink) {
  using F = Formula<Op>;
  const auto process = [&](const PackCoordinates<U> &coords) {
    km_begin_kernel();
    Pack<V> x[KM_MAX_MAP_INPUTS][U];
    unsigned skipped_packs = 0;
    load_remaining_inputs<Op, IsDirect, S>(args, coords, x);
    if constexpr (F::input_count > 0)
      skipped_packs =
          load_input<IsDirect ? KM_MODES_DIRECT : F::access_modes, S>(args.in[0], coords, x[0]);
    compute_and_store<Op, S>(args, coords, x, skipped_packs);
  };
  const auto *dst = static_cast<const typename S::Element *>(args.dst);
  /* A 16-bit thread has so many elements that its index arithmetic is negligible. */
  if constexpr (IsDirect && V == PACK_WIDTH) {
    process_block_packs<V, U, THREADS>(blockIdx.x, iterator, dst, args.stride, process);
  } else {
    process(get_pack_coordinates<V, U>((int64_t)blockIdx.x * (THREADS * U) + threadIdx.x, iterator,
                                       dst, args.stride));
    if (!IsDirect && F::access_modes == KM_MODES_ALL && sink.record) verify_gather(args, sink);
  }
}

/* Copies one strided column. A vectorised pack would be mostly empty, and the row-end prefetch
 * would slow it. */
__global__ void __launch_bounds__(THREADS)
    copy_column_kernel(const __grid_constant__ KmMapArgs args) {
  const int64_t r = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  km_begin_kernel();
  if (r >= args.rows) return;
  static_cast<Real *>(args.dst)[r * args.stride] =
      static_cast<const Real *>(args.in[0].data)[r * args.in[0].stride];
}

/* Whether a vectorised pack of the output reads consecutive elements of this input, or at most two
 * elements. */
bool reads_packs(const KmMapSource &s, int pack_width, bool is_dst_aligned) {
  if (s.access == KM_DIRECT || s.access == KM_PER_ROW || s.access == KM_ROW_INDEX) return true;
  if (s.access == KM_GROUPED)
    return s.cols.value >= pack_width || (is_dst_aligned && pack_width == 8 && s.cols.value == 4);
  return s.access != KM_COL_INDEX && is_dst_aligned && s.cols.value % pack_width == 0;
}

template <KmMapOp Op, bool IsDirect, typename S, int V, int U>
KmStatus launch_packs(KmQueue *queue, const KmMapArgs &args) {
  const int64_t width = count_packs<V>(
      args.cols, has_aligned_rows<typename S::Element, V>(args.dst, args.stride, args.rows));
  KmFaultSink sink;
  KM_TRY(open_gather_sink(queue, args, &sink));
  return km_launch_kernel(queue, map_kernel<Op, IsDirect, S, V, U>,
                          km_ceil_div(args.rows * width, THREADS * U), THREADS, 0, args,
                          make_pack_iterator(args.rows, args.cols, width, THREADS), sink);
}

template <KmMapOp Op, typename S>
KmStatus launch_indirect_map(KmQueue *queue, const KmMapArgs &args) {
  using T = typename S::Element;
  if constexpr (!IS_ANY<T>) {
    const bool is_dst_aligned = has_aligned_rows<T>(args.dst, args.stride, args.rows);
    bool is_vectorised = true;
    for (int i = 0; i < args.input_count; i++)
      is_vectorised = is_vectorised && reads_packs(args.in[i], WIDTH_OF<T>, is_dst_aligned);
    if (is_vectorised) return launch_packs<Op, false, S, WIDTH_OF<T>, 2>(queue, args);
  }
  using ScalarStorage = std::conditional_t<std::is_same_v<S, RealStorage>, S, AnyStorage>;
  return launch_packs<Op, false, ScalarStorage, 1, 4>(queue, args);
}

template <KmMapOp Op>
KmStatus launch_formula(KmQueue *queue, const KmMapArgs &args) {
  using F = Formula<Op>;
  if constexpr (F::access_modes != KM_MODES_DIRECT) {
    if (!args.is_direct)
      return launch_for_storage(
          args, [&]<typename S>(S) { return launch_indirect_map<Op, S>(queue, args); });
  }
  if constexpr (KM_BITS == 32 && !F::is_pair) {
    /* An expensive formula is limited by arithmetic, and needs fewer loads in flight. */
    constexpr int U = F::cost >= 16 ? 1 : 2;
    if (args.dtype != REAL_DTYPE)
      return launch_packs<Op, true, HalfStorage, WIDTH_OF<HalfBits>, U>(queue, args);
  }
  return launch_packs<Op, true, RealStorage, PACK_WIDTH, 2>(queue, args);
}

}  // namespace

KmStatus REAL_NAME(km_launch_map)(KmQueue *queue, const KmMapArgs *args) {
  if (args->op == KM_MAP_copy && args->is_direct && args->cols == 1 && args->dtype == REAL_DTYPE) {
    return km_launch_kernel(queue, copy_column_kernel, km_ceil_div(args->rows, THREADS), THREADS, 0,
                            *args);
  }
  switch (args->op) {
#define X(name, ...) \
  case KM_MAP_##name: return launch_formula<KM_MAP_##name>(queue, *args);
    KM_MAPS(X)
    KM_PAIR_MAPS(X)
#undef X
    default: __builtin_unreachable();
  }
}
