/* Layer norm and RMS norm. */

#include "cudamatrix/kernels/nn/layers/row_norm.cuh"

namespace {

/* A prefetch to L2 may precede km_begin_kernel, but one to L1 could then cache a stale line. */
template <int CACHE_LEVEL>
KM_FORMULA void prefetch_vector(const KmDense &vector) {
  constexpr int LINE_BYTES = 128;
  const int64_t offset = (threadIdx.y * blockDim.x + threadIdx.x) * LINE_BYTES;
  if (!vector.data || offset >= vector.cols * (has_16_bits(vector.dtype) ? 2 : (int)sizeof(Real)))
    return;
  const char *address = (const char *)vector.data + offset;
  if (CACHE_LEVEL == 1) asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
  if (CACHE_LEVEL == 2) asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__host__ __device__ constexpr int get_max_threads(int pack_count) {
  return pack_count <= 4 ? MAX_SUM_THREADS : THREADS;
}

/* N is 1 for a few rows, where latency matters most. */
template <int N, int V, int DTYPE>
__global__ __launch_bounds__(get_max_threads(N), KM_BITS == 32 ? 2 : 1) void normalize_rows(
    const __grid_constant__ KmRowNormArgs args, Real inverse_cols, Real epsilon) {
  using Row = RowTile<N, V, DTYPE>;
  /* Whether there are enough registers to load the gain and the bias with the row. */
  constexpr bool LOADS_EARLY = N == 1;
  const int64_t cols = args.src.cols, r = (int64_t)blockIdx.x * blockDim.y + threadIdx.y;
  const Row first_tile(r, 0, cols);
  if (blockIdx.x == 0) prefetch_vector<2>(args.gain), prefetch_vector<2>(args.bias);
  km_begin_kernel();
  if (!LOADS_EARLY) prefetch_vector<1>(args.gain), prefetch_vector<1>(args.bias);
  if (r >= args.src.rows) return;
  const auto load_input = [&](const Row &tile) {
    Tile<N, V> x = tile.load(args.src);
    if (args.residual.data) {
      Tile<N, V> residual = tile.load(args.residual);
      x.decode(get_dtype<DTYPE>(args.src)), residual.decode(get_dtype<DTYPE>(args.residual));
      EACH_ELEMENT(i, v, N, V) x.at[i][v] += residual.at[i][v];
    } else {
      x.decode(get_dtype<DTYPE>(args.src));
    }
    return x;
  };
  Tile<N, V> input, gain = {}, bias = {};
  if (LOADS_EARLY && args.gain.data) gain = first_tile.load(args.gain, true);
  if (LOADS_EARLY && args.bias.data) bias = first_tile.load(args.bias, true);
  if (V > 1) input = load_input(first_tile);
  const auto get_input = [&](const Row &tile) { return V > 1 ? input : load_input(tile); };
  BlockSummer<Real> summer;
  const KmRowScaling scaling = compute_row_scaling<N, V, DTYPE>(
      summer, r, cols, inverse_cols, epsilon, args.is_centered, get_input);
  visit_tiles<N, V, DTYPE>(r, cols, [&](const Row &tile) {
    Tile<N, V> x = get_input(tile);
    tile.store(args.sum, x);
    EACH_ELEMENT(i, v, N, V) x.at[i][v] = km_normalize_element(&scaling, x.at[i][v]);
    if (args.gain.data) {
      if (!LOADS_EARLY) gain = tile.load(args.gain, true);
      gain.decode(get_dtype<DTYPE>(args.gain));
      EACH_ELEMENT(i, v, N, V) x.at[i][v] *= gain.at[i][v];
    }
    if (args.bias.data) {
      if (!LOADS_EARLY) bias = tile.load(args.bias, true);
      bias.decode(get_dtype<DTYPE>(args.bias));
      EACH_ELEMENT(i, v, N, V) x.at[i][v] += bias.at[i][v];
    }
    tile.store(args.dst, x);
  });
}

template <int N>
auto select_kernel(const KmRowNormArgs &args) {
  return select_by_dtype(
      [](auto dtype) { return normalize_rows<N, QUAD_WIDTH, decltype(dtype)::value>; }, args.src,
      args.dst, args.gain, args.bias, args.residual, args.sum);
}

/* Returns the N that covers a row of quads with the fewest warps, and then the least waste. */
int select_pack_count(int64_t rows, int64_t quad_count, int multiprocessors) {
  constexpr int MAX_PACK_COUNT = 10;
  constexpr int MAX_QUADS_PER_MULTIPROCESSOR = 512; /* for one pack in each thread */
  if (quad_count <= WARP ||
      (quad_count <= MAX_SUM_THREADS &&
       rows * quad_count <= (int64_t)MAX_QUADS_PER_MULTIPROCESSOR * multiprocessors))
    return 1;
  if (KM_BITS == 64) return 4;

  const int64_t warp_count = km_ceil_div(quad_count, MAX_PACK_COUNT * WARP);
  return (int)km_max(km_round_up(km_ceil_div(quad_count, warp_count * WARP), 2), 4);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_row_norm)(KmQueue *queue, const KmRowNormArgs *args) {
  constexpr int WARPS_PER_BLOCK = 4, UNALIGNED_PACK_COUNT = 8;
  const int64_t rows = args->src.rows, cols = args->src.cols;
  const int pack_count = select_pack_count(rows, cols / QUAD_WIDTH, queue->multiprocessors);
  int64_t thread_count = count_row_threads(cols, pack_count * QUAD_WIDTH);
  auto kernel = pack_count == 1 ? select_kernel<1>(*args) : select_kernel<4>(*args);
#if KM_BITS == 32
  if (pack_count == 6) kernel = select_kernel<6>(*args);
  if (pack_count == 8) kernel = select_kernel<8>(*args);
  if (pack_count == 10) kernel = select_kernel<10>(*args);
#endif
  if (thread_count > get_max_threads(pack_count) ||
      !have_aligned_quads(args->dst, args->src, args->gain, args->bias, args->residual,
                          args->sum)) {
    kernel = normalize_rows<UNALIGNED_PACK_COUNT, 1, ANY_DTYPE>;
    thread_count = km_min(count_row_threads(cols, 2 * UNALIGNED_PACK_COUNT), THREADS);
  }
  const dim3 block((unsigned)thread_count, thread_count == WARP ? WARPS_PER_BLOCK : 1);
  if (km_ceil_div(rows, block.y) > INT32_MAX)
    return KM_FAIL(KM_ERR_SHAPE, "src->rows is %" PRId64 "; expected less than 2^33", rows);
  return km_launch_kernel(queue, kernel, (unsigned)km_ceil_div(rows, block.y), block, 0, *args,
                          (Real)(1 / (double)cols), (Real)args->epsilon);
}
