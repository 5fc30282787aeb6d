/* The split of a float into three bfloat16 components. They represent any float exactly and have
 * float's range, so nothing underflows, and a product that is exact in float stays exact. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_COMPONENTS_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_COMPONENTS_CUH

#include <cuda_bf16.h>

#include "cudamatrix/kernels/gemm/split/hopper.cuh"

constexpr int COMPONENT_COUNT = 3;

/* Inputs are multiplied by this, which makes every component of a subnormal float normal. A result
 * of 2^79 or more then counts as an overflow, and is left to float arithmetic. */
constexpr float INPUT_SCALE = 0x1p24f;

/* Sets components[c][index] to component c of x and y, largest first. */
DEVICE void split_bfloat16_pair(uint32_t (&components)[COMPONENT_COUNT][4], int index, float x,
                                float y) {
  x *= INPUT_SCALE, y *= INPUT_SCALE;
#pragma unroll
  for (auto &component : components) {
    const __nv_bfloat162 rounded = __floats2bfloat162_rn(x, y);
    const uint32_t bits = component[index] = reinterpret_cast<const uint32_t &>(rounded);
    x -= __uint_as_float(bits << 16), y -= __uint_as_float(bits & 0xffff0000);
  }
}

/* A thread's elements of one panel of a as tensor-core operands, indexed by [k / 16][component]. */
using Bfloat16Fragments = uint32_t[2][COMPONENT_COUNT][4];

/* Six of the nine cross products are computed. The small ones come first, while the sum that
 * truncates them is also small. */
constexpr int PRODUCT_COUNT = 6;
DEVICE int get_a_component(int product) { return product % 5 % 3; }
DEVICE int get_b_component(int product) {
  return (product < 3 ? 2 : product < 5 ? 1 : 0) - get_a_component(product);
}

#endif
