/* A row of activations in the registers of one or more warps, for normalization or quantization. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_ROW_SLICE_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_ROW_SLICE_CUH

#include "cudamatrix/kernels/gemm/output.cuh"

/* One thread's part of a row, whose length is a multiple of VECTOR_SIZE. */
template <KmDtype DTYPE>
struct RowSlice {
  static constexpr int VECTOR_COUNT = KM_GEMM_COLS_PER_WARP / 32 / VECTOR_SIZE;
  static constexpr int ELEMENT_BYTES = DTYPE == KM_F32 ? 4 : 2;

  /* 2^warp_shift consecutive warps share the row. `thread` is the index in the block. */
  int thread, warp_shift, cols;
  uint4 bits[VECTOR_COUNT][ELEMENT_BYTES / 2];
  float values[VECTOR_COUNT][VECTOR_SIZE];

  __device__ int get_col(int i) const {
    return ((i * 32 << warp_shift) + (thread & ((32 << warp_shift) - 1))) * VECTOR_SIZE;
  }

  /* Does not wait for the loads. A null row reads as zeros. */
  __device__ void start_loads(const char *row) {
#pragma unroll
    for (int i = 0; i < VECTOR_COUNT; i++) {
#pragma unroll
      for (int j = 0; j < ELEMENT_BYTES / 2; j++)
        bits[i][j] = row && get_col(i) < cols
                         ? ((const uint4 *)(row + get_col(i) * ELEMENT_BYTES))[j]
                         : uint4{};
    }
  }

  __device__ void decode() {
#pragma unroll
    for (int i = 0; i < VECTOR_COUNT; i++) load_vector(values[i], bits[i], DTYPE);
  }

  /* Combines one value from each of the row's threads. All threads of the block must call this, and
   * it synchronizes them. `scratch` has an element for each warp, in shared memory. */
  template <typename Value, typename Combine>
  __device__ Value reduce(Value value, Value *scratch, Combine combine) const {
#pragma unroll
    for (int mask = 16; mask; mask /= 2)
      value = combine(value, __shfl_xor_sync(0xffffffff, value, mask));
    if (thread % 32 == 0) scratch[thread / 32] = value;
    __syncthreads();
    scratch += thread / 32 >> warp_shift << warp_shift;
    value = scratch[0];
#pragma unroll 4
    for (int i = 1; i < 1 << warp_shift; i++) value = combine(value, scratch[i]);
    return value;
  }

  /* Gives the row a mean of 0, unless norm.is_rms, and a mean square of 1. */
  __device__ void normalize(const KmNormParams &norm, float (*scratch)[32]) {
    const auto add = [](float a, float b) { return a + b; };
    float sums[VECTOR_COUNT] = {}, squares[VECTOR_COUNT] = {}, sum = 0, square_sum = 0;
#pragma unroll
    for (int i = 0; i < VECTOR_COUNT; i++) {
#pragma unroll
      for (const float x : values[i]) sums[i] += x;
      sum += sums[i];
    }
    sum = reduce(sum, scratch[0], add);
    const float mean = norm.is_rms ? 0 : divide_by_count(sum, norm);
#pragma unroll
    for (int i = 0; i < VECTOR_COUNT; i++) {
#pragma unroll
      for (float &x : values[i]) x -= mean, squares[i] += x * x;
      square_sum += get_col(i) < cols ? squares[i] : 0;
    }
    const float factor =
        rsqrtf(divide_by_count(reduce(square_sum, scratch[1], add), norm) + norm.epsilon);
#pragma unroll
    for (int i = 0; i < VECTOR_COUNT; i++) {
#pragma unroll
      for (float &x : values[i]) x *= factor;
    }
  }
};

#endif
