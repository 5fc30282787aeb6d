/* Small helpers that compile as C and as CUDA. */
#ifndef KM_BASE_INLINE_H
#define KM_BASE_INLINE_H

#include <stdint.h>

/* KM_FORMULA: arithmetic that the CPU loops and the CUDA kernels both include. KM_INLINE: a
 * function that the host code of a .cu file also calls. */
#ifdef __CUDACC__
#define KM_FORMULA static __device__ __forceinline__
#define KM_INLINE static __host__ __device__ __forceinline__
#else
#define KM_FORMULA static inline __attribute__((always_inline))
#define KM_INLINE KM_FORMULA
#endif

KM_INLINE int64_t km_min(int64_t a, int64_t b) { return a < b ? a : b; }
KM_INLINE int64_t km_max(int64_t a, int64_t b) { return a > b ? a : b; }
KM_INLINE int64_t km_clamp(int64_t x, int64_t low, int64_t high) {
  return km_min(km_max(x, low), high);
}
KM_INLINE int64_t km_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
KM_INLINE int64_t km_round_up(int64_t a, int64_t multiple) {
  return km_ceil_div(a, multiple) * multiple;
}

#endif
