/* The wgmma instructions of attention, for m = 64 and k = 16. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_ATTENTION_WGMMA_CUH
#define KM_CUDAMATRIX_KERNELS_NN_ATTENTION_WGMMA_CUH

#include "cudamatrix/kernels/nn/attention/softmax.cuh"

#define FOUR(d, i) "+f"((d)[i]), "+f"((d)[(i) + 1]), "+f"((d)[(i) + 2]), "+f"((d)[(i) + 3])
#define SIXTEEN(d, i) FOUR(d, i), FOUR(d, (i) + 4), FOUR(d, (i) + 8), FOUR(d, (i) + 12)
#define THIRTY_TWO(d, i) SIXTEEN(d, i), SIXTEEN(d, (i) + 16)
#define REGISTERS_32                                                       \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define REGISTERS_64                                                                   \
  REGISTERS_32                                                                         \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(shape, ...)                                                               \
  if constexpr (FORMAT == KM_FLASH_BF16) {                                              \
    asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.bf16.bf16 {" __VA_ARGS__); \
  } else {                                                                              \
    asm volatile("wgmma.mma_async.sync.aligned." shape ".f32.f16.f16 {" __VA_ARGS__);   \
  }

/* NOLINTBEGIN(bugprone-branch-clone): the branches differ in their assembly text */
/* d = a b^T + ADD * d, for n = 2 COUNT, with both operands in shared memory. */
template <KmFlashFormat FORMAT, int ADD, int COUNT>
DEVICE void issue_score_mma(float (&d)[COUNT], uint64_t a, uint64_t b) {
  if constexpr (COUNT == 32) {
    WGMMA("m64n64k16", REGISTERS_32 "}, %32, %33, %34, 1, 1, 0, 0;" : THIRTY_TWO(d, 0) : "l"(a),
          "l"(b), "n"(ADD))
  } else {
    WGMMA("m64n128k16", REGISTERS_64 "}, %64, %65, %66, 1, 1, 0, 0;" : THIRTY_TWO(d, 0),
          THIRTY_TWO(d, 32) : "l"(a), "l"(b), "n"(ADD))
  }
}

/* d[0..31] = a b + ADD * d[0..31], for n = 64, where the rows of b are the k index. */
template <KmFlashFormat FORMAT, int ADD>
DEVICE void issue_value_mma(float *d, const uint32_t (&a)[4], uint64_t b) {
  WGMMA("m64n64k16",
        REGISTERS_32 "}, {%32, %33, %34, %35}, %36, %37, 1, 1, 1;" : THIRTY_TWO(d, 0) : "r"(a[0]),
        "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(ADD))
}
/* NOLINTEND(bugprone-branch-clone) */

#undef FOUR
#undef SIXTEEN
#undef THIRTY_TWO
#undef REGISTERS_32
#undef REGISTERS_64
#undef WGMMA
#endif
