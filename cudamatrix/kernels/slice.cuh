/* The elements of a row that one thread processes, as many as a 16-byte pack has, at any row
 * alignment. */
#ifndef KM_CUDAMATRIX_KERNELS_SLICE_CUH
#define KM_CUDAMATRIX_KERNELS_SLICE_CUH

#include "base/divisor.h"
#include "cudamatrix/kernels/grid.cuh"
#include "cudamatrix/kernels/pack.cuh"
#include "matrix/formulas/rows.h"

namespace {

template <int N>
__device__ __forceinline__ Pack<N> &get_pack(const Real *first) {
  return *(Pack<N> *)first;
}

/* Whether every row starts on a 16-byte boundary. */
inline bool rows_are_aligned(const KmDense &d) { return is_aligned(d.data, d.stride, d.rows); }

inline KmDivisor make_slice_divisor(int64_t cols) {
  return km_make_divisor(km_ceil_div(cols, PACK_WIDTH));
}

/* One of the `count` slices of a row of `cols` elements. If rows are ALIGNED and consist of full
 * packs, a slice is a pack. Otherwise it has every count-th element, so that consecutive threads
 * still access consecutive elements. */
template <bool ALIGNED>
struct Slice {
  int64_t number, count, cols;

  __device__ __forceinline__ int64_t column(int i) const {
    return ALIGNED ? number * PACK_WIDTH + i : number + i * count;
  }
  __device__ __forceinline__ bool has(int i) const { return ALIGNED || column(i) < cols; }

  __device__ __forceinline__ Pack<PACK_WIDTH> load(const Real *row) const {
    Pack<PACK_WIDTH> values;
    if (ALIGNED) {
      values = get_pack<PACK_WIDTH>(row + column(0));
    } else {
      for (int i = 0; i < PACK_WIDTH; i++) values.at[i] = has(i) ? row[column(i)] : 0;
    }
    return values;
  }

  __device__ __forceinline__ void store(Real *row, const Pack<PACK_WIDTH> &values) const {
    if (ALIGNED) {
      get_pack<PACK_WIDTH>(row + column(0)) = values;
    } else {
      for (int i = 0; i < PACK_WIDTH; i++) {
        if (has(i)) row[column(i)] = values.at[i];
      }
    }
  }
};

/* Running sums of slices. */
struct Sums {
  double at[PACK_WIDTH];

  __device__ __forceinline__ void add(const Pack<PACK_WIDTH> &values) {
    for (int i = 0; i < PACK_WIDTH; i++) at[i] += values.at[i];
  }
  __device__ __forceinline__ void add(const Sums &other) {
    for (int i = 0; i < PACK_WIDTH; i++) at[i] += other.at[i];
  }
  /* x + alpha * the sums. */
  __device__ __forceinline__ Pack<PACK_WIDTH> add_scaled_to(Pack<PACK_WIDTH> x,
                                                            double alpha) const {
    for (int i = 0; i < PACK_WIDTH; i++) x.at[i] = (Real)(x.at[i] + alpha * at[i]);
    return x;
  }
};

}  // namespace

#endif
