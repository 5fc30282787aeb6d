/* Operands and products of mma.sync. Below compute capability 8.0, only float16 is available. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FRAGMENTS_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_FRAGMENTS_CUH

#include "cudamatrix/kernels/nn/attention/softmax.cuh"

/* NOLINTBEGIN(bugprone-branch-clone): the branches differ in their assembly text */
template <KmFlashFormat FORMAT>
DEVICE uint32_t encode_pair(float x, float y) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  if constexpr (FORMAT == KM_FLASH_BF16) {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
  }
  return pair;
#else
  return km_encode_f16(x) | (uint32_t)km_encode_f16(y) << 16;
#endif
}

/* d[0..3] += a b, for m = 16, n = 8 and k = 16. */
template <KmFlashFormat FORMAT>
DEVICE void multiply_fragment(float *d, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
#define MMA(type)                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (FORMAT == KM_FLASH_BF16) {
    MMA("bf16");
  } else {
    MMA("f16");
  }
#undef MMA
#else
#pragma unroll
  for (int k = 0; k < 2; k++) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(k ? b1 : b0));
  }
#endif
}
/* NOLINTEND(bugprone-branch-clone) */

#endif
