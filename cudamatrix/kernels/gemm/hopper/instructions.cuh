/* The Hopper instructions that this kernel needs beyond those of split/hopper.cuh. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_INSTRUCTIONS_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_INSTRUCTIONS_CUH

#include "cudamatrix/kernels/gemm/hopper/args.h"
#include "cudamatrix/kernels/gemm/split/hopper.cuh"

DEVICE void sync_cluster() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;\n"
      "barrier.cluster.arrive.relaxed.aligned;\n"
      "barrier.cluster.wait.aligned;" ::
          : "memory");
}

/* Arrives at the barrier with the same offset in the cluster's block `rank`. */
DEVICE void arrive_cluster_mbarrier(uint64_t *barrier, int rank) {
  asm volatile(
      "{\n.reg .b32 address;\nmapa.shared::cluster.u32 address, %0, %1;\n"
      "mbarrier.arrive.shared::cluster.b64 _, [address];\n}" ::"r"(get_shared_address(barrier)),
      "r"(rank)
      : "memory");
}

DEVICE void copy_16_bytes(const void *dst, const void *src) {
  copy_float4(get_shared_address(dst), (const float *)src, 4);
}

DEVICE void store_16_bytes_if(bool should_store, void *dst, uint4 bits) {
  asm volatile(
      "{\n.reg .pred p;\nsetp.ne.b32 p, %0, 0;\n@p st.global.v4.b32 [%1], {%2, %3, %4, %5};\n}" ::
          "r"((int)should_store),
      "l"(dst), "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w)
      : "memory");
}

#define COPY_BOX(rank, multicast, coordinates)                                             \
  asm volatile("cp.async.bulk.tensor." rank                                                \
               ".shared::cluster.global.mbarrier::complete_tx::bytes" multicast            \
               " [%0], [%1, {" coordinates ";" ::"r"(dst),                                 \
               "l"(map), "r"(get_shared_address(barrier)), "r"(x), "r"(y), "r"(z), "r"(0), \
               "h"((uint16_t)3)                                                            \
               : "memory")

/* copy_box, to both blocks of a cluster if is_multicast. */
DEVICE void copy_3d_box(uint32_t dst, const CUtensorMap *map, int x, int y, int z,
                        uint64_t *barrier, bool is_multicast) {
  if (!is_multicast) return copy_box(dst, map, x, y, z, barrier);
  COPY_BOX("3d", ".multicast::cluster", "%3, %4, %5}], [%2], %7");
}

/* The same for the box at (x, z, z, z, y). */
DEVICE void copy_5d_box(uint32_t dst, const CUtensorMap *map, int x, int y, uint64_t *barrier,
                        bool is_multicast) {
  const int z = 0;
  /* NOLINTNEXTLINE(bugprone-branch-clone): the branches differ in their assembly text */
  if (is_multicast) {
    COPY_BOX("5d", ".multicast::cluster", "%3, %5, %5, %5, %4}], [%2], %7");
  } else {
    COPY_BOX("5d", "", "%3, %5, %5, %5, %4}], [%2]");
  }
}

DEVICE void prefetch_3d_box(const CUtensorMap *map, int x, int y) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(map), "r"(x),
               "r"(y), "r"(0));
}

DEVICE void prefetch_5d_box(const CUtensorMap *map, int x, int y) {
  asm volatile("cp.async.bulk.prefetch.tensor.5d.L2.global [%0, {%1, %3, %3, %3, %2}];" ::"l"(map),
               "r"(x), "r"(y), "r"(0));
}

/* Waits until at most the last PENDING committed groups of wgmma instructions are incomplete. */
template <int PENDING>
DEVICE void wait_for_mma_groups() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving accesses to the accumulators across this point. */
template <int COUNT>
DEVICE void pin_accumulators(uint32_t (&d)[COUNT]) {
#pragma unroll
  for (uint32_t &x : d) asm volatile("" : "+r"(x)::"memory");
}

/* The assembly text and the operands for the accumulators of a wgmma with n columns. They follow
 * three other operands, and precede the operand LAST_n. */
#define FOUR(i) "+r"(d[i]), "+r"(d[(i) + 1]), "+r"(d[(i) + 2]), "+r"(d[(i) + 3])
#define SIXTEEN(i) FOUR(i), FOUR((i) + 4), FOUR((i) + 8), FOUR((i) + 12)
#define TEXT_32 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define TEXT_64 \
  TEXT_32 ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define TEXT_96 \
  TEXT_64 ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define TEXT_128 \
  TEXT_96 ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define TEXT_160 \
  TEXT_128 ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define TEXT_192 \
  TEXT_160 ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define TEXT_224                                                                          \
  TEXT_192                                                                                \
  ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, " \
  "%113, %114"
#define TEXT_256                                                                           \
  TEXT_224                                                                                 \
  ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, " \
  "%129, %130"
#define LAST_64 "%35"
#define LAST_96 "%51"
#define LAST_128 "%67"
#define LAST_160 "%83"
#define LAST_192 "%99"
#define LAST_256 "%131"
#define OPERANDS_32 SIXTEEN(0)
#define OPERANDS_64 OPERANDS_32, SIXTEEN(16)
#define OPERANDS_96 OPERANDS_64, SIXTEEN(32)
#define OPERANDS_128 OPERANDS_96, SIXTEEN(48)
#define OPERANDS_160 OPERANDS_128, SIXTEEN(64)
#define OPERANDS_192 OPERANDS_160, SIXTEEN(80)
#define OPERANDS_224 OPERANDS_192, SIXTEEN(96)
#define OPERANDS_256 OPERANDS_224, SIXTEEN(112)

#define WGMMA(n, types, options)                                                            \
  asm volatile(                                                                             \
      "{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\nwgmma.mma_async.sync.aligned.m64n" #n types \
      " {" TEXT_##n "}, %0, %1, p" options ";\n}"                                           \
      : "+l"(a), "+l"(b), "+r"(should_add), OPERANDS_##n                                    \
      : "n"((int)IS_K_BY_N))
#define WGMMA_CASE(n)                                      \
  if constexpr (COLS == (n) && TYPE == KM_HOPPER_F16)      \
    WGMMA(n, "k16.f32.f16.f16", ", 1, 1, 0, " LAST_##n);   \
  if constexpr (COLS == (n) && TYPE == KM_HOPPER_BF16)     \
    WGMMA(n, "k16.f32.bf16.bf16", ", 1, 1, 0, " LAST_##n); \
  if constexpr (COLS == (n) && TYPE == KM_HOPPER_INT8) WGMMA(n, "k32.s32.s8.s8", "")

/* d = a b^T + (should_add ? d : 0), for 64 rows of a, COLS rows of b and 32 bytes along k. The
 * accumulators are int32 for int8 operands, and float32 otherwise. */
template <KmHopperType TYPE, bool IS_K_BY_N, int COLS>
DEVICE void issue_shared_mma(uint32_t *d, uint64_t a, uint64_t b, int should_add) {
  WGMMA_CASE(64);
  WGMMA_CASE(96);
  WGMMA_CASE(128);
  WGMMA_CASE(160);
  WGMMA_CASE(192);
  WGMMA_CASE(256);
}

#endif
