/* What layer norm and its derivative share. blockDim.x threads process a row. With aligned operands
 * they keep it in registers. Otherwise, or if it is too long, V is 1 and each pass reads it again.
 */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_ROW_NORM_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_ROW_NORM_CUH

#include "cudamatrix/kernels/nn/layers/tiles.cuh"
#include "matrix/formulas/norm.h"

namespace {

/* A thread's tile of a row. Each warp has N * WARP consecutive packs, from column first_col on. */
template <int N, int V, int DTYPE = ANY_DTYPE>
struct RowTile {
  static constexpr int STEP = WARP * V;
  int64_t r, c;
  int count;

  __device__ __forceinline__ RowTile(int64_t row, int64_t first_col, int64_t cols)
      : r(row), c(first_col + (threadIdx.x / WARP * N * WARP + threadIdx.x % WARP) * V) {
    count = ((int)(V > 1 ? cols - c : km_clamp(cols - c, 0, N * STEP)) + STEP - 1) / STEP;
  }

  __device__ __forceinline__ Tile<N, V> load(const KmDense &m, bool is_vector = false) const {
    Tile<N, V> tile;
    tile.load(m.data, get_dtype<DTYPE>(m), is_vector ? c : r * m.stride + c, STEP, count);
    return tile;
  }
  __device__ __forceinline__ void store(const KmDense &m, const Tile<N, V> &tile) const {
    if (m.data) tile.store(m.data, get_dtype<DTYPE>(m), r * m.stride + c, STEP, count);
  }
};

/* Calls visit(tile) for each of the thread's tiles of row r. If V > 1 there is only one. */
template <int N, int V, int DTYPE = ANY_DTYPE, typename Visit>
KM_FORMULA void visit_tiles(int64_t r, int64_t cols, Visit visit) {
  if constexpr (V > 1) {
    visit(RowTile<N, V, DTYPE>(r, 0, cols));
  } else {
    for (int64_t c = 0; c < cols; c += N * blockDim.x) visit(RowTile<N, V, DTYPE>(r, c, cols));
  }
}

/* get_input(tile) returns the decoded input. */
template <int N, int V, int DTYPE = ANY_DTYPE, typename GetInput>
KM_FORMULA KmRowScaling compute_row_scaling(BlockSummer<Real> &summer, int64_t r, int64_t cols,
                                            Real inverse_cols, Real epsilon, bool is_centered,
                                            GetInput get_input) {
  KmRowScaling scaling = {1};
  Real sums[2];
  do {
    if (is_centered) {
      Real total[1] = {};
      visit_tiles<N, V, DTYPE>(r, cols, [&](const auto &tile) {
        const Tile<N, V> x = get_input(tile);
        Real lanes[V] = {};
        EACH_ELEMENT(i, v, N, V) lanes[v] += x.at[i][v] * scaling.prescale;
        EACH_ELEMENT(i, v, 1, V) total[0] += lanes[v];
      });
      summer.sum(total);
      scaling.center = total[0] * inverse_cols;
    }
    sums[0] = sums[1] = 0;
    visit_tiles<N, V, DTYPE>(r, cols, [&](const auto &tile) {
      const Tile<N, V> x = get_input(tile);
      Real first[V] = {}, second[V] = {};
      EACH_ELEMENT(i, v, N, V) {
        const Real deviation = km_get_deviation(&scaling, x.at[i][v]);
        if (i < tile.count) first[v] += deviation, second[v] += deviation * deviation;
      }
      EACH_ELEMENT(i, v, 1, V) sums[0] += first[v], sums[1] += second[v];
    });
    summer.sum(sums);
  } while (!km_complete_row_scaling(&scaling, is_centered ? sums[0] * inverse_cols : 0,
                                    sums[1] * inverse_cols, epsilon));
  return scaling;
}

inline int64_t count_row_threads(int64_t cols, int tile_size) {
  return km_round_up(km_ceil_div(cols, tile_size), WARP);
}

}  // namespace

#endif
