/* What the convolution kernels share. A block of THREADS threads computes one tile of one
 * utterance. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_CONV_TILE_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_CONV_TILE_CUH

#include "cudamatrix/kernels/nn/layers/activation.cuh"
#include "cudamatrix/kernels/nn/layers/row_blocks.cuh"
#include "cudamatrix/kernels/nn/layers/sequence.cuh"

/* Each of these launches the convolution, sets *status and returns true if its kernel suits the
 * arguments, whose compute dtype is KM_F32. */
bool km_try_mma_conv(KmQueue *queue, const KmConvArgs *args, KmStatus *status);
bool km_try_short_filter_conv(KmQueue *queue, const KmConvArgs *args, KmStatus *status);
/* This kernel also advances the state. */
bool km_try_chunk_conv(KmQueue *queue, const KmConvArgs *args, KmStatus *status);

namespace {

constexpr int MAX_TILE_ROWS = 128, ROW_QUADS = 16, MAX_TILE_COLS = ROW_QUADS * QUAD_WIDTH;

/* The columns of dst are divided into spans of `width`, and each span into tiles. */
struct ColumnTiling {
  int64_t width;
  int tile_cols, tiles_per_span;
  bool has_aligned_output;

  ColumnTiling(const KmConvArgs &args, int64_t span_width, int cols)
      : width(span_width), tile_cols(cols), tiles_per_span((int)km_ceil_div(span_width, cols)) {
    const KmConvEpilogue &e = args.epilogue;
    has_aligned_output = width % QUAD_WIDTH == 0 &&
                         have_aligned_quads(args.dst, e.bias, e.scale, e.shift, e.residual);
  }

  RowBlocks make_blocks(const KmConvArgs &args, int tile_rows) const {
    return {args.dst_segments, tile_rows, args.dst.cols / width * tiles_per_span};
  }
};

struct ConvTile {
  int64_t top, c;    /* the first row and column in dst */
  int64_t first_row; /* within the utterance */
  int64_t span, span_col;
  int rows, cols;
  KmConvSequence sequence;

  __device__ __forceinline__ ConvTile(const KmConvArgs &args, const ColumnTiling &tiling,
                                      const RowBlocks &blocks) {
    const RowBlock block = blocks.get_block(args.dst_segments);
    span_col = (int)block.col_block % tiling.tiles_per_span * (int64_t)tiling.tile_cols;
    sequence = km_get_conv_sequence(&args.input, block.utterance);
    first_row = block.first_row, top = block.segment.start + first_row, rows = block.rows;
    span = (int)block.col_block / tiling.tiles_per_span, c = span * tiling.width + span_col;
    cols = (int)km_min(tiling.tile_cols, tiling.width - span_col);
  }
};

/* Adds x[i] * w[v] to each sum. x and w are aligned, and in shared memory. */
template <int N>
KM_FORMULA void add_outer_product(Tile<N, QUAD_WIDTH> &sums, const Real *x, const Real *w) {
  Tile<N / QUAD_WIDTH, QUAD_WIDTH> inputs;
  Tile<1, QUAD_WIDTH> weights;
  inputs.load(x, REAL_DTYPE, 0, QUAD_WIDTH, N);
  weights.load(w, REAL_DTYPE, 0, 0, 1);
  EACH_ELEMENT(i, v, N, QUAD_WIDTH)
  sums.at[i][v] += inputs.at[i / QUAD_WIDTH][i % QUAD_WIDTH] * weights.at[0][v];
}

/* The epilogue of one pack of columns. */
template <int V>
struct PackEpilogue {
  Tile<1, V> bias, scale, shift;
  int64_t c;

  __device__ __forceinline__ PackEpilogue(const KmConvEpilogue &e, int64_t col) : c(col) {
    bias.load(e.bias.data, e.bias.dtype, c, 0, e.bias.data != nullptr);
    scale.load(e.scale.data, e.scale.dtype, c, 0, e.scale.data != nullptr);
    shift.load(e.shift.data, e.shift.dtype, c, 0, e.shift.data != nullptr);
  }

  /* Must precede `store`. */
  __device__ __forceinline__ void decode(const KmConvEpilogue &e) {
    bias.decode(e.bias.dtype), scale.decode(e.scale.dtype), shift.decode(e.shift.dtype);
    if (!e.scale.data) EACH_ELEMENT(i, v, 1, V) scale.at[0][v] = 1;
  }

  /* Writes `count` rows of dst, row_step apart from row r on, given their sums. */
  template <int N>
  __device__ __forceinline__ void store(const KmConvArgs &args, Tile<N, V> x, int64_t r,
                                        int row_step, int count) const {
    const KmConvEpilogue &e = args.epilogue;
    EACH_ELEMENT(i, v, N, V) x.at[i][v] += bias.at[0][v];
    if (e.activation) activate_tile(x, e.activation);
    if (e.scale.data || e.shift.data || e.residual.data) {
      const Real residual_scale = e.residual.data ? (Real)e.residual_scale : 0;
      Tile<N, V> residual;
      residual.load(e.residual.data, e.residual.dtype, r * e.residual.stride + c,
                    row_step * e.residual.stride, e.residual.data ? count : 0);
      residual.decode(e.residual.dtype);
      EACH_ELEMENT(i, v, N, V) {
        x.at[i][v] = km_apply_post_activation(x.at[i][v], scale.at[0][v], shift.at[0][v],
                                              residual_scale, residual.at[i][v]);
      }
    }
    x.store(args.dst.data, args.dst.dtype, r * args.dst.stride + c, row_step * args.dst.stride,
            count);
  }
};

template <int N, int V>
KM_FORMULA void store_packs(const KmConvArgs &args, const ConvTile &tile, const Real *sums,
                            int sums_stride) {
  constexpr int PACK_COUNT = MAX_TILE_COLS / V, ROW_STEP = THREADS / PACK_COUNT;
  const int col = threadIdx.x % PACK_COUNT * V;
  if (col >= tile.cols) return;
  PackEpilogue<V> epilogue(args.epilogue, tile.c + col);
  epilogue.decode(args.epilogue);
#pragma unroll 1
  for (int row = threadIdx.x / PACK_COUNT; row < tile.rows; row += N * ROW_STEP) {
    const int count = (tile.rows - row + ROW_STEP - 1) / ROW_STEP;
    Tile<N, V> x;
    x.load(sums, REAL_DTYPE, row * sums_stride + col, ROW_STEP * sums_stride, count);
    epilogue.store(args, x, tile.top + row, ROW_STEP, count);
  }
}

/* Applies the epilogue to sums[row * sums_stride + col], and writes the tile of dst. */
KM_FORMULA void store_conv_tile(const KmConvArgs &args, const ColumnTiling &tiling,
                                const ConvTile &tile, const Real *sums, int sums_stride) {
  if (KM_BITS == 32 && tiling.has_aligned_output) {
    store_packs<4, QUAD_WIDTH>(args, tile, sums, sums_stride);
  } else {
    store_packs<1, 1>(args, tile, sums, sums_stride);
  }
}

}  // namespace

#endif
