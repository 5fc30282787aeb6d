/* A warp's tensor-core operands and products, for one step of 32 bytes of the inner dimension.
 *
 * A float is split into two TF32 values, and three of the four products are computed. The tensor
 * cores truncate as they accumulate, so they sum only one step, and steps are added in registers.
 */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_FRAGMENTS_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_FRAGMENTS_CUH

#include "cudamatrix/kernels/nn/layers/tiles.cuh"

namespace {

/* A warp's sums are ROW_FRAGMENTS x N fragments of 16 rows and 8 columns. */
constexpr int ROW_FRAGMENTS = 4;

#if __CUDA_ARCH__ >= 800

/* Copies 16 bytes, or writes zeros if is_zero. */
KM_FORMULA void copy_async(uint32_t dst, const void *src, bool is_zero) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(dst), "l"(src),
               "r"(is_zero ? 0 : 16)
               : "memory");
}

KM_FORMULA void load_fragments(uint32_t (&x)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(address));
}

KM_FORMULA void load_transposed_fragments(uint32_t (&x)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(address));
}

#define MULTIPLY_FRAGMENTS(shape, type)                                      \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <KmDtype DTYPE>
KM_FORMULA void multiply_fragments(float (&c)[4], const uint32_t *a, const uint32_t *b) {
  if constexpr (DTYPE == KM_F16) MULTIPLY_FRAGMENTS("m16n8k16", "f16");
  if constexpr (DTYPE == KM_BF16) MULTIPLY_FRAGMENTS("m16n8k16", "bf16");
  if constexpr (DTYPE == KM_F32) MULTIPLY_FRAGMENTS("m16n8k8", "tf32");
}

/* Rounds `high` to TF32, and returns the remainder, whose low bits the tensor cores ignore. */
KM_FORMULA uint32_t split_float(uint32_t &high) {
  const float x = __uint_as_float(high);
  high = (high + 0x1000) & 0xffffe000;
  return __float_as_uint(x - __uint_as_float(high));
}

/* A warp's operands for one step. */
template <KmDtype DTYPE, int N>
struct StepFragments {
  uint32_t a[ROW_FRAGMENTS][4], b[N / 2][4];

  /* `inputs` is this lane's address for ldmatrix, and `weights` the step's first row. */
  __device__ __forceinline__ void load(uint32_t inputs, int fragment_stride, const char *weights,
                                       int lane) {
    constexpr int STRIDE = 8 * N + 8;
#pragma unroll
    for (int m = 0; m < ROW_FRAGMENTS; m++) load_fragments(a[m], inputs + m * fragment_stride);
    if constexpr (DTYPE == KM_F32) {
      const uint32_t *w = (const uint32_t *)weights + lane % 4 * STRIDE + lane / 4;
      EACH_ELEMENT(n, i, N, 2) b[n / 2][n % 2 * 2 + i] = w[8 * n + i * 4 * STRIDE];
    } else {
      const uint32_t address =
          __cvta_generic_to_shared(weights) + lane % 16 * STRIDE * 2 + lane / 16 * 16;
#pragma unroll
      for (int n = 0; n < N / 2; n++) load_transposed_fragments(b[n], address + 32 * n);
    }
  }

  __device__ __forceinline__ void multiply(float (&sums)[ROW_FRAGMENTS][N][4]) {
    if constexpr (DTYPE != KM_F32) {
      EACH_ELEMENT(n, m, N, ROW_FRAGMENTS)
      multiply_fragments<DTYPE>(sums[m][n], a[m], b[n / 2] + n % 2 * 2);
    } else {
      uint32_t a_low[ROW_FRAGMENTS][4];
      EACH_ELEMENT(m, i, ROW_FRAGMENTS, 4) a_low[m][i] = split_float(a[m][i]);
#pragma unroll
      for (int n = 0; n < N; n++) {
        uint32_t *high = b[n / 2] + n % 2 * 2;
        const uint32_t low[] = {split_float(high[0]), split_float(high[1])};
        float step[ROW_FRAGMENTS][4] = {};
        EACH_ELEMENT(term, m, 3, ROW_FRAGMENTS) {
          multiply_fragments<DTYPE>(step[m], term == 0 ? a_low[m] : a[m], term == 1 ? low : high);
        }
        EACH_ELEMENT(m, i, ROW_FRAGMENTS, 4) sums[m][n][i] += step[m][i];
      }
    }
  }
};

#endif

}  // namespace

#endif
