/* A Pack is the elements that a thread moves with one instruction, if alignment allows. A mask has
 * a bit for each element that exists; the others are never accessed. */
#ifndef KM_CUDAMATRIX_KERNELS_PACK_CUH
#define KM_CUDAMATRIX_KERNELS_PACK_CUH

#include "base/inline.h"
#include "base/real.h"

constexpr int PACK_WIDTH = 16 / sizeof(Real);

template <int V, typename T = Real>
struct alignas(V * sizeof(T) < 16 ? V * sizeof(T) : 16) Pack {
  T at[V];
};

template <int V, typename T>
KM_FORMULA bool is_full_and_aligned(const T *first, unsigned mask) {
  return V > 1 && mask == (1 << V) - 1 && (uintptr_t)first % alignof(Pack<V, T>) == 0;
}

template <int V, typename T>
KM_FORMULA Pack<V, T> load_pack(const T *src, unsigned mask, T fill_value = 0) {
  if (is_full_and_aligned<V>(src, mask)) return *reinterpret_cast<const Pack<V, T> *>(src);
  Pack<V, T> x;
#pragma unroll
  for (int v = 0; v < V; v++) x.at[v] = mask >> v & 1 ? src[v] : fill_value;
  return x;
}

template <int V, typename T>
KM_FORMULA void store_pack(T *dst, Pack<V, T> x, unsigned mask) {
  if constexpr (sizeof(T) != sizeof(Real)) {
    if (is_full_and_aligned<V>(dst, mask)) {
      *reinterpret_cast<Pack<V, T> *>(dst) = x;
      return;
    }
  } else if constexpr (V == PACK_WIDTH) {
    if (is_full_and_aligned<V>(dst, mask)) {
      /* The compiler would merge a plain assignment with the narrow stores below. */
#if KM_BITS == 32
      asm volatile("st.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(dst), "f"(x.at[0]),
                   "f"(x.at[1]), "f"(x.at[2]), "f"(x.at[3])
                   : "memory");
#else
      asm volatile("st.global.v2.f64 [%0], {%1, %2};" ::"l"(dst), "d"(x.at[0]), "d"(x.at[1])
                   : "memory");
#endif
      return;
    }
  }
#pragma unroll
  for (int v = 0; v < V; v++) {
    if (mask >> v & 1) dst[v] = x.at[v];
  }
}

/* The mask of a pack that starts at column c > -V, with `remaining` columns from there to the end
 * of the row. */
template <int V, typename Int>
KM_FORMULA unsigned get_pack_mask(Int c, Int remaining) {
  if (V == 1) return remaining > 0;
  const unsigned before_end = remaining >= V  ? (1 << V) - 1
                              : remaining > 0 ? (1 << (int)remaining) - 1
                                              : 0;
  return c < 0 ? before_end & ~0U << -(int)c : before_end;
}

/* The skew: a row's packs start this many elements before the row, so that all but the first and
 * last are full and aligned. */
template <int V, typename T>
KM_FORMULA int get_row_skew(const T *row) {
  return (unsigned)(uintptr_t)row / sizeof(T) % V;
}

/* A partial write of a sector takes twice as long unless the sector is in the cache. Call this
 * before storing `count` elements from column c of a row whose neighbours in memory are not
 * written. */
template <typename T>
KM_FORMULA void prefetch_row_ends(const T *row, int64_t c, int64_t count, int64_t cols) {
  constexpr int SECTOR_BYTES = 32;
  if (c <= 0 && (uintptr_t)row % SECTOR_BYTES) asm volatile("prefetch.global.L2 [%0];" ::"l"(row));
  if (c + count >= cols && (uintptr_t)(row + cols) % SECTOR_BYTES) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(row + cols - 1));
  }
}

/* Whether every row has a skew of 0. */
static inline bool is_aligned(const void *data, int64_t stride, int64_t rows) {
  return (uintptr_t)data % 16 == 0 && (rows <= 1 || stride % PACK_WIDTH == 0);
}

/* The maximum number of 16-byte packs in a row. */
static inline int64_t count_row_packs(int64_t cols, bool aligned) {
  return km_ceil_div(cols + (aligned ? 0 : PACK_WIDTH - 1), PACK_WIDTH);
}

static inline int ceil_log2(int64_t n) { return n <= 1 ? 0 : 64 - __builtin_clzll(n - 1); }

#endif
