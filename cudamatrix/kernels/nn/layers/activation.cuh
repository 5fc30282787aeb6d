/* An activation that is known only at run time, applied to a register tile. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_ACTIVATION_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_ACTIVATION_CUH

#include "cudamatrix/kernels/nn/layers/tiles.cuh"
#include "matrix/formulas/epilogue.h"

namespace {

template <int N, int V>
KM_FORMULA void activate_tile(Tile<N, V> &tile, KmActivation activation) {
  switch (activation) {
#define X(enumerator, formula)                                                               \
  case enumerator:                                                                           \
    EACH_ELEMENT(i, v, N, V) tile.at[i][v] = km_apply_activation(enumerator, tile.at[i][v]); \
    break;
    KM_ACTIVATIONS(X)
#undef X
    default: break;
  }
}

}  // namespace

#endif
