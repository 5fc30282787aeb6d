/* The Hopper instructions that the split product uses. Shared-memory addresses have 32 bits. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_HOPPER_CUH
#define KM_CUDAMATRIX_KERNELS_GEMM_SPLIT_HOPPER_CUH

#include <cuda.h>
#include <stdint.h>

#define DEVICE static __device__ __forceinline__

constexpr unsigned ALL_LANES = 0xffffffff;

DEVICE uint32_t get_shared_address(const void *p) { return (uint32_t)__cvta_generic_to_shared(p); }

DEVICE void init_mbarrier(uint64_t *barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(get_shared_address(barrier)),
               "r"(arrivals));
}
/* Orders this thread's shared-memory accesses before those of the async proxy (TMA and wgmma). */
DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
DEVICE void arrive_mbarrier(uint64_t *barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(get_shared_address(barrier))
               : "memory");
}
DEVICE void arrive_mbarrier_expecting(uint64_t *barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(get_shared_address(barrier)),
      "r"(bytes)
      : "memory");
}
/* Arrives once this thread's copy_float calls have completed. */
DEVICE void arrive_mbarrier_after_copies(uint64_t *barrier) {
  asm volatile(
      "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(get_shared_address(barrier))
      : "memory");
}
DEVICE void wait_mbarrier(uint64_t *barrier, int parity) {
  asm volatile(
      "{\n.reg .pred done;\nagain:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again;\n}" ::"r"(get_shared_address(barrier)),
      "r"(parity)
      : "memory");
}

/* Named barriers, which synchronize a subset of a block's threads. */
DEVICE void sync_barrier(int id, int thread_count) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(thread_count) : "memory");
}
DEVICE void arrive_barrier(int id, int thread_count) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(thread_count) : "memory");
}

/* Unless is_in_bounds, writes 0 and reads nothing. */
DEVICE void copy_float(uint32_t dst, const float *src, bool is_in_bounds) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(dst), "l"(src),
               "r"(is_in_bounds ? 4 : 0)
               : "memory");
}
/* Copies `count` of four aligned floats, and writes 0 for the others. */
DEVICE void copy_float4(uint32_t dst, const float *src, int count) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(dst), "l"(src), "r"(4 * count)
               : "memory");
}
DEVICE void commit_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }
/* Waits until at most the last PENDING groups of this thread's copies are incomplete. */
template <int PENDING>
DEVICE void wait_for_copy_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
DEVICE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

DEVICE void copy_bytes(uint32_t dst, const void *src, int bytes, uint64_t *barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(dst),
      "l"(src), "r"(bytes), "r"(get_shared_address(barrier))
      : "memory");
}
DEVICE void copy_box(uint32_t dst, const CUtensorMap *map, int x, int y, int z, uint64_t *barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(dst),
      "l"(map), "r"(x), "r"(y), "r"(z), "r"(get_shared_address(barrier))
      : "memory");
}
DEVICE void prefetch_tensor_map(const CUtensorMap *map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}
DEVICE void prefetch_bytes(const void *p, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(p), "r"(bytes));
}
DEVICE void prefetch_cache_line(const void *p) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(p));
}

template <int COUNT>
DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}
template <int COUNT>
DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* The wgmma descriptor of 16-bit elements in swizzled rows of 128 bytes, with `pitch` bytes between
 * groups of 8 rows. Adding n to it advances the address by 16 n bytes. */
DEVICE uint64_t make_mma_descriptor(uint32_t address, int pitch) {
  return (address & 0x3ffff) >> 4 | 1ull << 16 | (uint64_t)(pitch >> 4) << 32 | 1ull << 62;
}

DEVICE void begin_mma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_mma() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int COUNT>
DEVICE void wait_for_mma(float (&d)[COUNT]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (int i = 0; i < COUNT; i++) asm volatile("" : "+f"(d[i])::"memory");
}
/* Makes the compiler finish computing these registers before what follows. */
DEVICE void pin_registers(uint32_t (&a)[4]) {
  asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])::"memory");
}

/* Makes the compiler recompute values that depend on x, instead of keeping them in registers for a
 * rare path. */
DEVICE void make_opaque(float &x) { asm volatile("" : "+f"(x)::"memory"); }
DEVICE void make_opaque(const float *&p) { asm volatile("" : "+l"(p)); }

#define FOUR(d, i) "+f"((d)[i]), "+f"((d)[(i) + 1]), "+f"((d)[(i) + 2]), "+f"((d)[(i) + 3])
#define SIXTEEN(d, i) FOUR(d, i), FOUR(d, (i) + 4), FOUR(d, (i) + 8), FOUR(d, (i) + 12)

#define REGISTERS_32                                                       \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define REGISTERS_64                                                                   \
  REGISTERS_32                                                                         \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define REGISTERS_80 \
  REGISTERS_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"

#define WGMMA_OF_TYPE(type, shape, operands, ...)                                        \
  asm volatile("wgmma.mma_async.sync.aligned." shape ".f32." type "." type " {" operands \
               ", 1, 1, 0;"                                                              \
               : __VA_ARGS__                                                             \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(ADD))
#define WGMMA(...)                      \
  if constexpr (TYPE == MMA_F16) {      \
    WGMMA_OF_TYPE("f16", __VA_ARGS__);  \
  } else {                              \
    WGMMA_OF_TYPE("bf16", __VA_ARGS__); \
  }

enum MmaType : uint8_t { MMA_F16, MMA_BF16 };

/* NOLINTBEGIN(bugprone-branch-clone): the branches differ in their assembly text */
/* d = a b^T + ADD * d, by one warpgroup, for m = 64, k = 16 and n = 64, 80, 128 or 160. */
template <int ADD, MmaType TYPE = MMA_F16>
DEVICE void issue_mma(float (&d)[32], const uint32_t (&a)[4], uint64_t b) {
  WGMMA("m64n64k16", REGISTERS_32 "}, {%32, %33, %34, %35}, %36, %37", SIXTEEN(d, 0),
        SIXTEEN(d, 16))
}

template <int ADD, MmaType TYPE = MMA_F16>
DEVICE void issue_mma(float (&d)[40], const uint32_t (&a)[4], uint64_t b) {
  WGMMA("m64n80k16",
        REGISTERS_32 ", %32, %33, %34, %35, %36, %37, %38, %39}, {%40, %41, %42, %43}, %44, %45",
        SIXTEEN(d, 0), SIXTEEN(d, 16), FOUR(d, 32), FOUR(d, 36))
}

template <int ADD, MmaType TYPE = MMA_F16>
DEVICE void issue_mma(float (&d)[64], const uint32_t (&a)[4], uint64_t b) {
  WGMMA("m64n128k16", REGISTERS_64 "}, {%64, %65, %66, %67}, %68, %69", SIXTEEN(d, 0),
        SIXTEEN(d, 16), SIXTEEN(d, 32), SIXTEEN(d, 48))
}

template <int ADD, MmaType TYPE = MMA_F16>
DEVICE void issue_mma(float (&d)[80], const uint32_t (&a)[4], uint64_t b) {
  WGMMA("m64n160k16", REGISTERS_80 "}, {%80, %81, %82, %83}, %84, %85", SIXTEEN(d, 0),
        SIXTEEN(d, 16), SIXTEEN(d, 32), SIXTEEN(d, 48), SIXTEEN(d, 64))
}
/* NOLINTEND(bugprone-branch-clone) */

#undef REGISTERS_32
#undef REGISTERS_64
#undef REGISTERS_80
#undef WGMMA_OF_TYPE
#undef WGMMA
#undef FOUR
#undef SIXTEEN
#endif
