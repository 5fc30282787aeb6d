/* Loads from the padded sequence of an utterance. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_SEQUENCE_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_SEQUENCE_CUH

#include "cudamatrix/kernels/nn/layers/tiles.cuh"
#include "matrix/formulas/conv.h"

namespace {

/* Returns the packs at column c of `count` rows, `step` apart from `position` on. They have not
 * been decoded. */
template <int N, int V>
KM_FORMULA Tile<N, V> load_sequence_rows(const KmConvSequence &sequence, int64_t position,
                                         int64_t step, int64_t c, int count) {
  const KmDense &src = sequence.input->x;
  const int64_t t = position - sequence.input->left_padding;
  Tile<N, V> x = {};
  if (sequence.input->upsampling == 1 && t >= 0 &&
      t + (count - 1) * step < sequence.segment.length) {
    x.load(src.data, src.dtype, (sequence.segment.start + t) * src.stride + c, step * src.stride,
           count);
    return x;
  }
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (i >= count) break;
    const void *address = km_get_sequence_address(&sequence, position + i * step, c);
    Tile<1, V> pack;
    pack.load(address, src.dtype, 0, 0, address != nullptr);
    EACH_ELEMENT(j, v, 1, V) x.at[i][v] = pack.at[0][v];
  }
  return x;
}

}  // namespace

#endif
