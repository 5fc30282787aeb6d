/* Register tiles of operands whose dtype is known only at run time. A tile is N packs of V
 * consecutive elements. V is 1, or QUAD_WIDTH if every operand satisfies has_aligned_quads. Loading
 * and decoding are separate steps, so that all of a thread's loads are in flight together. */
#ifndef KM_CUDAMATRIX_KERNELS_NN_LAYERS_TILES_CUH
#define KM_CUDAMATRIX_KERNELS_NN_LAYERS_TILES_CUH

#include "cudamatrix/kernels/warp_sum.cuh"
#include "matrix/core/dense.h"
#include "matrix/formulas/convert.h"

namespace {

constexpr int QUAD_WIDTH = 16 / sizeof(Real);

/* True for an absent operand. */
inline bool has_aligned_quads(const KmDense &m) {
  return !m.data || ((uintptr_t)m.data % (QUAD_WIDTH * km_dtype_size(m.dtype)) == 0 &&
                     m.cols % QUAD_WIDTH == 0 && (m.rows == 1 || m.stride % QUAD_WIDTH == 0));
}

template <typename... Operands>
bool have_aligned_quads(const Operands &...operands) {
  return (has_aligned_quads(operands) && ...);
}

KM_FORMULA bool has_16_bits(KmDtype dtype) { return KM_BITS == 32 && dtype != KM_F32; }

/* A kernel's DTYPE argument is the dtype of all its operands, or this if they differ. */
constexpr int ANY_DTYPE = -1;

template <int DTYPE>
KM_FORMULA KmDtype get_dtype(const KmDense &m) {
  return DTYPE == ANY_DTYPE ? m.dtype : (KmDtype)DTYPE;
}

template <int DTYPE>
struct DtypeArgument {
  static constexpr int value = DTYPE;
};

/* Returns get_kernel(DtypeArgument<DTYPE>()) for the DTYPE of the operands that are present. */
template <typename GetKernel, typename... Operands>
auto select_by_dtype(GetKernel get_kernel, const KmDense &first, const Operands &...others) {
  if constexpr (KM_BITS == 32) {
    if (((!others.data || others.dtype == first.dtype) && ...)) {
      return first.dtype == KM_F32   ? get_kernel(DtypeArgument<KM_F32>())
             : first.dtype == KM_F16 ? get_kernel(DtypeArgument<KM_F16>())
                                     : get_kernel(DtypeArgument<KM_BF16>());
    }
  }
  return get_kernel(DtypeArgument<ANY_DTYPE>());
}

template <int N, int V>
struct Tile {
  Real at[N][V];

  /* Pack i is read from element offset + i * step of `data` if begin <= i < end, and is otherwise
   * zero. Until decode is called, 16-bit elements are held in pairs as raw bits. */
  __device__ __forceinline__ void load(const void *data, KmDtype dtype, int64_t offset,
                                       int64_t step, int end, int begin = 0) {
    *this = {};
    if (has_16_bits(dtype)) {
      const uint16_t *src = (const uint16_t *)data + offset;
#pragma unroll
      for (int i = 0; i < N; i++, src += step) {
        if (i < begin || i >= end) continue;
        if constexpr (V == 1) {
          at[i][0] = real_from_bits(*src);
        } else {
          const uint2 words = *(const uint2 *)src;
          at[i][0] = real_from_bits(words.x), at[i][1] = real_from_bits(words.y);
        }
      }
      return;
    }
    const Real *src = (const Real *)data + offset;
#pragma unroll
    for (int i = 0; i < N; i++, src += step) {
      if (i < begin || i >= end) continue;
      const RealPack pack = *(const RealPack *)src;
#pragma unroll
      for (int v = 0; v < V; v++) at[i][v] = pack.at[v];
    }
  }

  __device__ __forceinline__ void decode(KmDtype dtype) {
    if (!has_16_bits(dtype)) return;
    if (dtype == KM_F16) {
      decode_pairs<KM_F16>();
    } else {
      decode_pairs<KM_BF16>();
    }
  }

  /* Writes pack i to element offset + i * step of `data`, for i < count. */
  __device__ __forceinline__ void store(void *data, KmDtype dtype, int64_t offset, int64_t step,
                                        int count) const {
    if (!has_16_bits(dtype)) {
      Real *dst = (Real *)data + offset;
#pragma unroll
      for (int i = 0; i < N; i++, dst += step) {
        RealPack pack;
#pragma unroll
        for (int v = 0; v < V; v++) pack.at[v] = at[i][v];
        if (i < count) *(RealPack *)dst = pack;
      }
    } else if (dtype == KM_F16) {
      store_halves<KM_F16>((uint16_t *)data + offset, step, count);
    } else {
      store_halves<KM_BF16>((uint16_t *)data + offset, step, count);
    }
  }

 private:
  struct alignas(V * sizeof(Real)) RealPack {
    Real at[V];
  };

  template <KmDtype DTYPE>
  __device__ __forceinline__ void decode_pairs() {
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
      for (int v = V - 1; v >= 0; v--)
        at[i][v] =
            km_decode_half((uint16_t)((RealWord)real_bits(at[i][v / 2]) >> v % 2 * 16), DTYPE);
    }
  }

  template <KmDtype DTYPE>
  KM_FORMULA uint32_t encode_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
    uint32_t pair;
    if constexpr (DTYPE == KM_F16) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
#else
    return Storage<DTYPE>::encode(low) | (uint32_t)Storage<DTYPE>::encode(high) << 16;
#endif
  }

  template <KmDtype DTYPE>
  __device__ __forceinline__ void store_halves(uint16_t *dst, int64_t step, int count) const {
#pragma unroll
    for (int i = 0; i < N; i++, dst += step) {
      if (i >= count) continue;
      if constexpr (V == 4) {
        *(uint2 *)dst = {encode_pair<DTYPE>(at[i][0], at[i][1]),
                         encode_pair<DTYPE>(at[i][2], at[i][3])};
      } else {
        *dst = (uint16_t)encode_pair<DTYPE>(at[i][0], 0);
      }
    }
  }
};

/* A loop over the elements (i, v) of a Tile<N, V>. */
/* NOLINTBEGIN(bugprone-macro-parentheses): i and v are being declared */
#define EACH_ELEMENT(i, v, N, V) \
  _Pragma("unroll") for (int i = 0; i < (N); i++) _Pragma("unroll") for (int v = 0; v < (V); v++)
/* NOLINTEND(bugprone-macro-parentheses) */

constexpr int MAX_SUM_THREADS = 512;

/* Sums over the blockDim.x threads that have the same threadIdx.y. blockDim.x is a multiple of
 * WARP, up to MAX_SUM_THREADS, and if it exceeds WARP then blockDim.y is 1. */
template <typename T>
struct BlockSummer {
  int parity = 0;

  /* Replaces each of `values` by its sum, in every thread. */
  template <int COUNT>
  __device__ __forceinline__ void sum(T (&values)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) values[i] = sum_across_warp(values[i]);
    if (blockDim.x == WARP) return;
    /* Alternating buffers make one barrier for each call sufficient. */
    T(&warp_sums)[2][MAX_WARPS] = get_buffers()[parity ^= 1];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warp_count = blockDim.x / WARP;
    const bool is_padding = warp == 0 && lane >= warp_count && lane < MAX_WARPS;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      if (lane == 0 || is_padding) warp_sums[i][warp + lane] = is_padding ? 0 : values[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      const auto add_four = [&](int first) {
        const T *sums = warp_sums[i] + first;
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
      };
      values[i] = add_four(0);
      if (warp_count > 4) values[i] += add_four(4) + (add_four(8) + add_four(12));
    }
  }

 private:
  static constexpr int MAX_WARPS = MAX_SUM_THREADS / WARP;

  static __device__ __forceinline__ auto &get_buffers() {
    __shared__ alignas(16) T buffers[2][2][MAX_WARPS];
    return buffers;
  }
};

}  // namespace

#endif
