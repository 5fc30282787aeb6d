/* The derivatives of layer norm and RMS norm. */
#include "cudamatrix/kernels/nn/layers/row_norm.cuh"

namespace {

constexpr int N = 4;

/* Each block processes one slice. If V > 1, its partial sums stay in registers, and it loads each
 * row while it processes the one before. */
template <int V, int DTYPE>
__global__ __launch_bounds__(THREADS) void backprop_rows(
    const __grid_constant__ KmRowNormBackwardArgs args, Real inverse_cols, Real epsilon) {
  using Row = RowTile<N, V, DTYPE>;
  km_begin_kernel();
  const int64_t cols = args.src.cols;
  Real *partials = (Real *)args.partials.data + blockIdx.x * args.partials.stride;
  Tile<N, V> x, dst_deriv, next_x, next_deriv, gain, gain_sum = {}, bias_sum = {};
  const auto load_inputs = [&](const Row &tile) {
    next_x = tile.load(args.src), next_deriv = tile.load(args.dst_deriv);
  };
  const auto decode_inputs = [&] {
    x = next_x, dst_deriv = next_deriv;
    x.decode(get_dtype<DTYPE>(args.src)), dst_deriv.decode(get_dtype<DTYPE>(args.dst_deriv));
  };
  const auto load_gain = [&](const Row &tile) {
    if (args.gain.data) {
      gain = tile.load(args.gain, true);
      gain.decode(get_dtype<DTYPE>(args.gain));
    } else {
      EACH_ELEMENT(i, v, N, V) gain.at[i][v] = 1;
    }
  };
  const auto store_partials = [&](const Row &tile) {
    if (!args.partials.data) return;
    gain_sum.store(partials, REAL_DTYPE, tile.c, Row::STEP, tile.count);
    bias_sum.store(partials, REAL_DTYPE, cols + tile.c, Row::STEP, tile.count);
  };
  const Row first_tile(blockIdx.x, 0, cols);
  if (V > 1) load_inputs(first_tile), load_gain(first_tile);
  BlockSummer<Real> summer;
  for (int64_t r = blockIdx.x; r < args.src.rows; r += gridDim.x) {
    if (V > 1) decode_inputs();
    if (V > 1 && r + gridDim.x < args.src.rows) load_inputs(Row(r + gridDim.x, 0, cols));
    const KmRowScaling scaling = compute_row_scaling<N, V, DTYPE>(
        summer, r, cols, inverse_cols, epsilon, args.is_centered, [&](const Row &tile) {
          if (V == 1) x = tile.load(args.src), x.decode(args.src.dtype);
          return x;
        });
    const auto normalize = [&](const Row &tile) {
      EACH_ELEMENT(i, v, N, V)
      x.at[i][v] = i < tile.count ? km_normalize_element(&scaling, x.at[i][v]) : 0;
    };
    Real sums[2] = {};
    visit_tiles<N, V, DTYPE>(r, cols, [&](const Row &tile) {
      if (V == 1) {
        const int count = args.partials.data && r != blockIdx.x ? tile.count : 0;
        gain_sum.load(partials, REAL_DTYPE, tile.c, Row::STEP, count);
        bias_sum.load(partials, REAL_DTYPE, cols + tile.c, Row::STEP, count);
        load_inputs(tile), load_gain(tile), decode_inputs();
      }
      normalize(tile);
      EACH_ELEMENT(i, v, N, V) {
        const Real deriv = dst_deriv.at[i][v] * gain.at[i][v];
        gain_sum.at[i][v] += dst_deriv.at[i][v] * x.at[i][v];
        bias_sum.at[i][v] += dst_deriv.at[i][v];
        sums[0] += deriv, sums[1] += deriv * x.at[i][v];
      }
      if (V == 1) store_partials(tile);
    });
    summer.sum(sums);
    visit_tiles<N, V, DTYPE>(r, cols, [&](const Row &tile) {
      if (V == 1) load_inputs(tile), load_gain(tile), decode_inputs(), normalize(tile);
      EACH_ELEMENT(i, v, N, V) {
        x.at[i][v] = km_backprop_norm_element(
            &scaling, x.at[i][v], dst_deriv.at[i][v] * gain.at[i][v],
            args.is_centered ? sums[0] * inverse_cols : 0, sums[1] * inverse_cols);
      }
      tile.store(args.src_deriv, x);
    });
  }
  if (V > 1) store_partials(first_tile);
}

}  // namespace

extern "C" KmStatus REAL_NAME(km_gpu_run_row_norm_backward)(KmQueue *queue,
                                                            const KmRowNormBackwardArgs *args) {
  const int64_t cols = args->src.cols;
  int64_t thread_count = count_row_threads(cols, N * QUAD_WIDTH);
  auto kernel =
      select_by_dtype([](auto dtype) { return backprop_rows<QUAD_WIDTH, decltype(dtype)::value>; },
                      args->src, args->src_deriv, args->gain, args->dst_deriv);
  if (thread_count > THREADS ||
      !have_aligned_quads(args->src_deriv, args->src, args->gain, args->dst_deriv)) {
    kernel = backprop_rows<1, ANY_DTYPE>;
    thread_count = km_min(count_row_threads(cols, N), THREADS);
  }
  return km_launch_kernel(queue, kernel, (unsigned)args->slice_count, (unsigned)thread_count, 0,
                          *args, (Real)(1 / (double)cols), (Real)args->epsilon);
}
