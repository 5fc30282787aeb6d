/* Packs in the format of their operand, and their conversion to and from Real. One kernel serves
 * both 16-bit dtypes, and branches on the dtype once for all of a thread's packs. */
#ifndef KM_CUDAMATRIX_KERNELS_STORED_PACK_CUH
#define KM_CUDAMATRIX_KERNELS_STORED_PACK_CUH

#include "cudamatrix/kernels/pack.cuh"
#include "matrix/formulas/convert.h"

/* An element of either 16-bit dtype. */
typedef uint16_t HalfBits;

/* The number of elements in 16 bytes. */
template <typename T>
constexpr int WIDTH_OF = 16 / sizeof(T);

/* 16-bit elements are kept in pairs, one pair in each register. */
template <int V, typename T>
struct StoredPack {
  Pack<V, T> elements;
};

template <int V>
struct StoredPack<V, HalfBits> {
  Pack<(V + 1) / 2, uint32_t> pairs;
};

/* The elements outside `mask` become `fill_value`. */
template <int V, typename T>
KM_FORMULA StoredPack<V, T> load_stored_pack(const T *src, unsigned mask, T fill_value = 0) {
  if constexpr (sizeof(T) > 2) {
    return {load_pack<V>(src, mask, fill_value)};
  } else {
    if (is_full_and_aligned<V>(src, mask)) return *reinterpret_cast<const StoredPack<V, T> *>(src);
    StoredPack<V, T> x;
#pragma unroll
    for (int v = 0; v < V; v += 2) x.pairs.at[v / 2] = fill_value * 0x10001U;
    if (V > 1 && mask == 0) return x;
#pragma unroll
    for (int v = 0; v < V; v++) {
      uint32_t &pair = x.pairs.at[v / 2];
      if (mask >> v & 1)
        pair = V == 1 ? src[v] : __byte_perm(pair, src[v], v % 2 ? 0x5410 : 0x3254);
    }
    return x;
  }
}

template <int V, int U, typename T>
KM_FORMULA void decode_packs(const StoredPack<V, T> (&stored)[U], KmDtype dtype, Pack<V> (&x)[U]) {
  if constexpr (sizeof(T) > 2) {
#pragma unroll
    for (int i = 0; i < U * V; i++) x[i / V].at[i % V] = (Real)stored[i / V].elements.at[i % V];
  } else if (dtype == KM_BF16) {
#pragma unroll
    for (int i = 0; i < U * V; i++) {
      const uint32_t pair = stored[i / V].pairs.at[i % V / 2];
      x[i / V].at[i % V] = km_make_float(i % V % 2 ? pair & 0xffff0000 : pair << 16);
    }
  } else {
#pragma unroll
    for (int i = 0; i < U * V; i++) {
      uint16_t halves[2];
      asm("mov.b32 {%0, %1}, %2;"
          : "=h"(halves[0]), "=h"(halves[1])
          : "r"(stored[i / V].pairs.at[i % V / 2]));
      x[i / V].at[i % V] = km_decode_f16(halves[i % V % 2]);
    }
  }
}

/* load_stored_pack and decode_packs for one pack. */
template <int V, typename T>
KM_FORMULA Pack<V> load_decoded_pack(const T *src, unsigned mask, KmDtype dtype) {
  const StoredPack<V, T> stored[] = {load_stored_pack<V>(src, mask)};
  Pack<V> x[1];
  decode_packs(stored, dtype, x);
  return x[0];
}

template <KmDtype Dtype>
KM_FORMULA uint32_t encode_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  uint32_t pair;
  if constexpr (Dtype == KM_BF16) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return Dtype == KM_BF16 ? km_encode_bf16(low) | (uint32_t)km_encode_bf16(high) << 16
                          : km_encode_f16(low) | (uint32_t)km_encode_f16(high) << 16;
#endif
}

template <int V, typename T>
KM_FORMULA void store_encoded_pack(T *dst, const Pack<V> &x, unsigned mask, KmDtype dtype) {
  if constexpr (sizeof(T) > 2) {
    store_pack(dst, x, mask);
  } else {
    static_assert(V == 4 || V == 8);
    uint32_t pairs[V / 2];
    if (dtype == KM_BF16) {
#pragma unroll
      for (int v = 0; v < V; v += 2) pairs[v / 2] = encode_pair<KM_BF16>(x.at[v], x.at[v + 1]);
    } else {
#pragma unroll
      for (int v = 0; v < V; v += 2) pairs[v / 2] = encode_pair<KM_F16>(x.at[v], x.at[v + 1]);
    }
    if (!is_full_and_aligned<V>(dst, mask)) {
#pragma unroll
      for (int v = 0; v < V; v++) {
        if (mask >> v & 1) dst[v] = pairs[v / 2] >> v % 2 * 16;
      }
    } else if constexpr (V == 4) {
      /* The compiler would merge a plain assignment with the narrow stores above. */
      asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(dst), "r"(pairs[0]), "r"(pairs[1])
                   : "memory");
    } else {
      asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(dst), "r"(pairs[0]),
                   "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                   : "memory");
    }
  }
}

template <typename T>
KM_FORMULA void store_element(T *dst, Real x, KmDtype dtype) {
  if constexpr (sizeof(T) > 2) {
    *dst = x;
  } else {
    *dst = dtype == KM_BF16 ? encode_pair<KM_BF16>(x, 0) : encode_pair<KM_F16>(x, 0);
  }
}

/* Whether every row of T starts at a multiple of V elements in memory. */
template <typename T, int V = WIDTH_OF<T>>
static inline bool has_aligned_rows(const void *data, int64_t stride, int64_t rows) {
  return (uintptr_t)data % (V * sizeof(T)) == 0 && (rows <= 1 || stride % V == 0);
}

/* The maximum number of packs of V elements in a row. */
template <int V>
static inline int64_t count_packs(int64_t cols, bool is_aligned) {
  return km_ceil_div(cols + (is_aligned ? 0 : V - 1), V);
}

#endif
