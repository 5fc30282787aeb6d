/* Maps that gather columns. Entire source rows are staged in shared memory, so that global memory
 * is read sequentially. */
#include <cuda_pipeline.h>

#include "cudamatrix/kernels/map/map.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int TILE_BYTES = 16384;

/* Copies `rows` rows of `width` elements to a packed tile, in runs of V elements. `iterator`
 * iterates over the runs. */
template <int V, typename T>
KM_FORMULA void fetch_rows(T *tile, const T *source, int64_t stride, int rows,
                           const PackIterator &iterator) {
  const int width = iterator.cols;
  for (int i = threadIdx.x; i < rows * (width / V); i += THREADS) {
    int64_t offset = i * V;
    if (stride != width) offset += km_divide(i, iterator.width).quotient * (stride - width);
    if constexpr (V * sizeof(T) < 4) {
      tile[i] = source[offset];
    } else {
      __pipeline_memcpy_async(tile + i * V, source + offset, V * sizeof(T));
    }
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/* The number of consecutive output elements that a thread gathers. */
template <typename T>
constexpr int GATHER_WIDTH = sizeof(T) == 2 ? WIDTH_OF<T> : 1;

/* A block processes src_iterator.rows rows. `src_iterator` iterates over the packs of the source,
 * and `dst_iterator` over those of the output. */
template <KmMapOp Op, typename S, int V>
__global__ void __launch_bounds__(THREADS)
    gather_kernel(const __grid_constant__ KmMapArgs args,
                  const __grid_constant__ PackIterator src_iterator, PackIterator dst_iterator,
                  const __grid_constant__ KmFaultSink sink) {
  using T = typename S::Element;
  constexpr int W = GATHER_WIDTH<T>, U = W == 1 ? 4 : 1;
  extern __shared__ __align__(16) unsigned char shared[];
  T *shared_tile = reinterpret_cast<T *>(shared);
  const KmMapSource &s = args.in[0];
  const int64_t top = blockIdx.x * src_iterator.rows;
  const int rows = km_min(args.rows - top, src_iterator.rows), width = src_iterator.cols;
  dst_iterator.rows = rows;
  km_begin_kernel();
  fetch_rows<V>(shared_tile, static_cast<const T *>(s.data) + top * s.stride, s.stride, rows,
                src_iterator);

  const T *dst = static_cast<const T *>(args.dst) + top * args.stride;
  for (int64_t i = threadIdx.x; i < rows * dst_iterator.width.value; i += THREADS * U) {
    PackCoordinates<U> coords = get_pack_coordinates<W, U>(i, dst_iterator, dst, args.stride);
    StoredPack<W, T> gathered[U] = {};
#pragma unroll
    for (int u = 0; u < U; u++) {
      const Pack<W, int32_t> cols = load_pack<W>(s.index + coords.c[u], coords.mask[u], -1);
#pragma unroll
      for (int v = 0; v < W; v++) {
        const bool is_in_range = (unsigned)cols.at[v] < (unsigned)width;
        const T element = is_in_range ? shared_tile[(int)coords.r[u] * width + cols.at[v]] : 0;
        if constexpr (sizeof(T) == 2) {
          gathered[u].pairs.at[v / 2] |= (uint32_t)element << v % 2 * 16;
        } else {
          gathered[u].elements.at[v] = element;
        }
        /* A sum leaves the element unchanged, where a copy writes 0. */
        if (Op != KM_MAP_copy && !is_in_range) coords.mask[u] &= ~(1U << v);
      }
      coords.r[u] += top;
    }
    Pack<W> x[KM_MAX_MAP_INPUTS][U];
    load_remaining_inputs<Op, true, S>(args, coords, x);
    decode_packs(gathered, args.dtype, x[0]);
    compute_and_store<Op, S>(args, coords, x, 0);
  }
  verify_gather(args, sink);
}

template <KmMapOp Op, typename S>
KmStatus launch_formula(KmQueue *queue, const KmMapArgs &args) {
  using T = typename S::Element;
  constexpr int V = WIDTH_OF<T>, W = GATHER_WIDTH<T>;
  const KmMapSource &s = args.in[0];
  const int64_t width = s.cols.value;
  const bool is_vectorised = width % V == 0 && has_aligned_rows<T>(s.data, s.stride, args.rows);
  const int64_t height = km_clamp(TILE_BYTES / sizeof(T) / km_max(width, args.cols), 1,
                                  km_ceil_div(args.rows, queue->multiprocessors));
  const int64_t dst_pack_count =
      count_packs<W>(args.cols, has_aligned_rows<T, W>(args.dst, args.stride, args.rows));
  KmFaultSink sink;
  KM_TRY(open_gather_sink(queue, args, &sink));
  return km_launch_kernel(
      queue, is_vectorised ? gather_kernel<Op, S, V> : gather_kernel<Op, S, 1>,
      km_ceil_div(args.rows, height), THREADS, height * width * sizeof(T), args,
      make_pack_iterator(height, width, is_vectorised ? width / V : width, THREADS),
      make_pack_iterator(height, args.cols, dst_pack_count, THREADS), sink);
}

template <typename S>
KmStatus launch_gather(KmQueue *queue, const KmMapArgs &args) {
  return args.op == KM_MAP_copy ? launch_formula<KM_MAP_copy, S>(queue, args)
                                : launch_formula<KM_MAP_axpby, S>(queue, args);
}

}  // namespace

KmStatus REAL_NAME(km_launch_col_gather)(KmQueue *queue, const KmMapArgs *args) {
#if KM_BITS == 32
  if (args->dtype != REAL_DTYPE) return launch_gather<HalfStorage>(queue, *args);
#endif
  return launch_gather<RealStorage>(queue, *args);
}
