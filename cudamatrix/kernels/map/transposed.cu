/* Maps with a transposed input. Each thread transposes a square of packs in registers, and a warp's
 * squares cover full sectors of the input and of the output. Narrow and unaligned operands have few
 * full packs, and are transposed in shared memory. */
#include "cudamatrix/kernels/map/map.cuh"
#include "cudamatrix/kernels/tile.cuh"

namespace {

constexpr int THREADS = 256;
constexpr int TILE_SIDE = 16 * PACK_WIDTH; /* of a block's tile */

template <KmMapOp Op, typename S>
__global__ void __launch_bounds__(THREADS)
    transposed_kernel(const __grid_constant__ KmMapArgs args, const KmDivisor tiles_per_row) {
  constexpr bool is_direct = Op == KM_MAP_axpby;
  const KmQuotient tile = km_divide(blockIdx.x, tiles_per_row);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t r = tile.quotient * TILE_SIDE + (warp / 2 * 4 + lane / 8) * PACK_WIDTH;
  const int64_t c = tile.remainder * TILE_SIDE + (warp % 2 * 8 + lane % 8) * PACK_WIDTH;
  const unsigned row_mask = get_pack_mask<PACK_WIDTH>(r, args.rows - r),
                 col_mask = get_pack_mask<PACK_WIDTH>(c, args.cols - c);
  PackCoordinates<PACK_WIDTH> src_coords, dst_coords;
#pragma unroll
  for (int u = 0; u < PACK_WIDTH; u++) {
    src_coords.r[u] = c + u;
    src_coords.c[u] = r;
    src_coords.mask[u] = col_mask >> u & 1 ? row_mask : 0;
    dst_coords.r[u] = r + u;
    dst_coords.c[u] = c;
    dst_coords.mask[u] = row_mask >> u & 1 ? col_mask : 0;
  }
  KmMapSource source = args.in[0];
  source.access = KM_DIRECT;
  km_begin_kernel();
  if (!row_mask || !col_mask) return;

  Pack<PACK_WIDTH> stored[PACK_WIDTH], x[KM_MAX_MAP_INPUTS][PACK_WIDTH];
  load_remaining_inputs<Op, is_direct, S>(args, dst_coords, x);
  load_input<KM_MODES_BROADCAST, S>(source, src_coords, stored);
#pragma unroll
  for (int i = 0; i < PACK_WIDTH * PACK_WIDTH; i++)
    x[0][i / PACK_WIDTH].at[i % PACK_WIDTH] = stored[i % PACK_WIDTH].at[i / PACK_WIDTH];
  compute_and_store<Op, S>(args, dst_coords, x, 0);
}

/* A block computes height x width elements of the output. */
template <KmMapOp Op>
__global__ void __launch_bounds__(THREADS)
    tile_kernel(const __grid_constant__ KmMapArgs args, const KmDivisor tiles_per_row, int height,
                int width) {
  constexpr int U = 4;
  constexpr bool is_direct = Op == KM_MAP_axpby || Op == KM_MAP_copy;
  const KmQuotient tile = km_divide(blockIdx.x, tiles_per_row);
  const int64_t top = tile.quotient * height, left = tile.remainder * width;
  const TileDimension rows(km_min(height, args.rows - top)), cols(km_min(width, args.cols - left));
  const KmMapSource &s = args.in[0];
  Real *shared_tile = get_shared_memory();
  km_begin_kernel();
  fetch_tile(shared_tile, static_cast<const Real *>(s.data) + left * s.stride + top, s.stride,
             cols.length, rows);
  wait_for_tiles();
  const int count = rows.length * cols.length;
  for (int first = threadIdx.x; first < count; first += U * THREADS) {
    PackCoordinates<U> coords;
    Pack<1> x[KM_MAX_MAP_INPUTS][U];
#pragma unroll
    for (int u = 0; u < U; u++) {
      const int i = min(first + u * THREADS, count - 1), r = cols.quotient(i),
                c = i - r * cols.length;
      coords.r[u] = top + r;
      coords.c[u] = left + c;
      coords.mask[u] = first + u * THREADS < count;
      x[0][u].at[0] = shared_tile[c * get_odd_pitch(rows.length) + r];
    }
    load_remaining_inputs<Op, is_direct, RealStorage>(args, coords, x);
    compute_and_store<Op, RealStorage>(args, coords, x, 0);
  }
}

template <KmMapOp Op>
KmStatus launch_tiles(KmQueue *queue, const KmMapArgs &args) {
  /* Small maps use small tiles, so that there are enough blocks. */
  const int side = args.rows * args.cols < 8192 * queue->multiprocessors ? 32 : 64,
            size = side * side;
  const auto get_tile_length = [&](int64_t length) {
    return length < 3 * side / 2 ? (int)length : side;
  };
  const bool is_tall = args.rows >= args.cols;
  const int shorter = get_tile_length(is_tall ? args.cols : args.rows),
            longer = km_max(size / shorter / 32, 1) * 32;
  const int height = is_tall ? longer : shorter, width = is_tall ? shorter : longer;
  const int64_t tiles_per_row = km_ceil_div(args.cols, width);
  return km_launch_kernel(queue, tile_kernel<Op>, tiles_per_row * km_ceil_div(args.rows, height),
                          THREADS, width * get_odd_pitch(height) * sizeof(Real), args,
                          km_make_divisor(tiles_per_row), height, width);
}

template <KmMapOp Op>
KmStatus launch_formula(KmQueue *queue, const KmMapArgs &args) {
  const KmMapSource &s = args.in[0];
  const bool is_vectorised = is_aligned(args.dst, args.stride, args.rows) &&
                             is_aligned(s.data, s.stride, args.cols) &&
                             km_min(args.rows, args.cols) > TILE_SIDE / 2;
  const int64_t tiles_per_row = km_ceil_div(args.cols, TILE_SIDE);
  return launch_for_storage(args, [&]<typename S>(S) {
    if (std::is_same_v<S, RealStorage> && !is_vectorised && s.dtype == REAL_DTYPE)
      return launch_tiles<Op>(queue, args);
    return km_launch_kernel(queue, transposed_kernel<Op, S>,
                            tiles_per_row * km_ceil_div(args.rows, TILE_SIDE), THREADS, 0, args,
                            km_make_divisor(tiles_per_row));
  });
}

}  // namespace

KmStatus REAL_NAME(km_launch_transposed)(KmQueue *queue, const KmMapArgs *args) {
  switch (args->op) {
    case KM_MAP_copy: return launch_formula<KM_MAP_copy>(queue, *args);
    case KM_MAP_scale: return launch_formula<KM_MAP_scale>(queue, *args);
    case KM_MAP_axpby: return launch_formula<KM_MAP_axpby>(queue, *args);
    case KM_MAP_product: return launch_formula<KM_MAP_product>(queue, *args);
    case KM_MAP_add_product: return launch_formula<KM_MAP_add_product>(queue, *args);
    default:
      return KM_FAIL(KM_ERR_UNSUPPORTED, "map formula %d has no kernel for a transposed input",
                     (int)args->op);
  }
}
