/* The copy of a spliced input. Most packs lie within one source row, and read only one offset. */
#include "cudamatrix/kernels/map/map.cuh"

namespace {

constexpr int THREADS = 256, U = 2;

__global__ void __launch_bounds__(THREADS)
    splice_kernel(const __grid_constant__ KmMapArgs args,
                  const __grid_constant__ PackIterator iterator) {
  const PackCoordinates<U> coords = get_pack_coordinates<PACK_WIDTH, U>(
      (int64_t)blockIdx.x * (THREADS * U) + threadIdx.x, iterator,
      static_cast<const Real *>(args.dst), args.stride);
  KmMapSource s = args.in[0];
  s.access = KM_SPLICED;
  const Real *source = static_cast<const Real *>(s.data);
  Pack<PACK_WIDTH> x[KM_MAX_MAP_INPUTS][U];
  km_begin_kernel();
#pragma unroll
  for (int u = 0; u < U; u++) {
    if (!coords.mask[u]) continue;
    /* A source row is at least as long as a pack, so a pack spans at most two. */
    const int64_t first = km_max(coords.c[u], 0),
                  last = km_min(coords.c[u] + PACK_WIDTH, args.cols) - 1;
    const int64_t next = first + s.cols.value - km_divide(first, s.cols).remainder;
    const Real *left =
        source + km_get_source_offset(&s, coords.r[u], first) - (first - coords.c[u]);
    x[0][u] = load_pack<PACK_WIDTH>(left, last < next ? coords.mask[u] : 0);
    if (last < next) continue;
    const Real *right = source + km_get_source_offset(&s, coords.r[u], next) - (next - coords.c[u]);
    const int copy_end = km_min(next - coords.c[u], PACK_WIDTH);
#pragma unroll
    for (int v = 0; v < PACK_WIDTH; v++)
      x[0][u].at[v] = coords.mask[u] >> v & 1 ? (v < copy_end ? left : right)[v] : 0;
  }
  compute_and_store<KM_MAP_copy, RealStorage>(args, coords, x, 0);
}

}  // namespace

KmStatus REAL_NAME(km_launch_splice)(KmQueue *queue, const KmMapArgs *args) {
  const int64_t width =
      count_row_packs(args->cols, is_aligned(args->dst, args->stride, args->rows));
  return km_launch_kernel(queue, splice_kernel, km_ceil_div(args->rows * width, THREADS * U),
                          THREADS, 0, *args,
                          make_pack_iterator(args->rows, args->cols, width, THREADS));
}
