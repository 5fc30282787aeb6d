/* Conversions between Real, in which kernels compute, and the real dtypes in which elements are
 * stored. Each real row of KM_DTYPES has an element type and two conversion functions here; the
 * rest of this header is derived from them. */
#ifndef KM_MATRIX_FORMULAS_CONVERT_H
#define KM_MATRIX_FORMULAS_CONVERT_H

#include "base/dtype.h"
#include "base/half.h"
#include "base/real.h"

#if defined(__F16C__) && KM_BITS == 32 && !defined(__CUDACC__)
#include <immintrin.h>
#define KM_USES_F16C
#endif

/* KM_ELEMENT_TYPE(KM_F64) is the C type of a stored element. KM_DECODE(KM_F64) converts one to
 * Real, and KM_ENCODE(KM_F64) converts back. Both round to nearest even. */
#define KM_ELEMENT_TYPE(dtype) KmElement_##dtype
#define KM_DECODE(dtype) decode_##dtype
#define KM_ENCODE(dtype) encode_##dtype

typedef float KmElement_KM_F32;
KM_FORMULA Real decode_KM_F32(float x) { return (Real)x; }
KM_FORMULA float encode_KM_F32(Real x) { return (float)x; }

typedef double KmElement_KM_F64;
KM_FORMULA Real decode_KM_F64(double x) { return (Real)x; }
KM_FORMULA double encode_KM_F64(Real x) { return x; }

KM_FORMULA float narrow_for_16_bits(Real x) {
  return KM_BITS == 32 ? (float)x : km_round_to_odd(x);
}

typedef uint16_t KmElement_KM_F16;
KM_FORMULA Real decode_KM_F16(uint16_t x) { return km_decode_f16(x); }
KM_FORMULA uint16_t encode_KM_F16(Real x) { return km_encode_f16(narrow_for_16_bits(x)); }

typedef uint16_t KmElement_KM_BF16;
KM_FORMULA Real decode_KM_BF16(uint16_t x) { return km_decode_bf16(x); }
KM_FORMULA uint16_t encode_KM_BF16(Real x) { return km_encode_bf16(narrow_for_16_bits(x)); }

/* Expands the caller's X(dtype) for each real row of KM_DTYPES. */
#define KM_EACH_REAL_DTYPE KM_DTYPES(KM_REAL_DTYPE_ROW)
#define KM_REAL_DTYPE_ROW(dtype, name, bytes, dtype_class, ...) KM_IF_REAL_##dtype_class(dtype)
#define KM_IF_REAL_KM_CLASS_REAL(dtype) X(dtype)
#define KM_IF_REAL_KM_CLASS_COMPLEX(dtype)
#define KM_IF_REAL_KM_CLASS_INTEGER(dtype)

/* Returns data[offset], where `data` has the real type `dtype`. A constant dtype costs no branch.
 */
KM_FORMULA Real km_load_element(const void *data, KmDtype dtype, int64_t offset) {
  switch (dtype) {
#define X(dtype) \
  case dtype: return KM_DECODE(dtype)(((const KM_ELEMENT_TYPE(dtype) *)data)[offset]);
    KM_EACH_REAL_DTYPE
#undef X
    default: __builtin_unreachable();
  }
}

/* Sets data[offset], where `data` has the real type `dtype`. */
KM_FORMULA void km_store_element(void *data, KmDtype dtype, int64_t offset, Real value) {
  switch (dtype) {
#define X(dtype) \
  case dtype: ((KM_ELEMENT_TYPE(dtype) *)data)[offset] = KM_ENCODE(dtype)(value); break;
    KM_EACH_REAL_DTYPE
#undef X
    default: __builtin_unreachable();
  }
}

#ifdef __CUDACC__

/* A real dtype as a template argument. A kernel that writes it reads inputs with storage-only
 * dtypes only if `reads_storage_only` is set, which keeps the other kernels small. */
template <KmDtype Dtype>
struct Storage;

#define X(dtype_)                                                         \
  template <>                                                             \
  struct Storage<dtype_> {                                                \
    using Element = KM_ELEMENT_TYPE(dtype_);                              \
    static constexpr KmDtype dtype = dtype_;                              \
    static constexpr KmDtype compute_dtype =                              \
        KmDtype(KM_PACKED_COMPUTE_DTYPES >> 4 * (dtype_) & 15);           \
    static constexpr bool reads_storage_only = compute_dtype != (dtype_); \
    KM_FORMULA Real decode(Element x) { return KM_DECODE(dtype_)(x); }    \
    KM_FORMULA Element encode(Real x) { return KM_ENCODE(dtype_)(x); }    \
  };
KM_EACH_REAL_DTYPE
#undef X

/* Calls visit(Storage<dtype>()) for the real type `dtype`, so that a kernel branches once around
 * all of its loads. The compute dtype is tested first. */
template <bool ReadsStorageOnly, typename Visit>
KM_FORMULA void km_visit_storage(KmDtype dtype, Visit visit) {
  if (dtype == REAL_DTYPE) return visit(Storage<REAL_DTYPE>());
#define X(other)                                                                  \
  if constexpr ((other) != REAL_DTYPE &&                                          \
                (ReadsStorageOnly || Storage<other>::compute_dtype == (other))) { \
    if (dtype == (other)) return visit(Storage<other>());                         \
  }
  KM_EACH_REAL_DTYPE
#undef X
  __builtin_unreachable();
}

#else

/* dst[i] = src[offset + i] for i < count, where `src` has the real type `dtype`. */
KM_INLINE void km_load_elements(Real *dst, const void *src, KmDtype dtype, int64_t offset,
                                int64_t count) {
#ifdef KM_USES_F16C
  for (; dtype == KM_F16 && count >= 8; dst += 8, offset += 8, count -= 8) {
    const void *first = (const uint16_t *)src + offset;
    _mm256_storeu_ps(dst, _mm256_cvtph_ps(_mm_loadu_si128(first)));
  }
#endif
  switch (dtype) {
#define X(dtype)                                              \
  case dtype:                                                 \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) { \
      dst[i] = km_load_element(src, dtype, offset + i);       \
    }                                                         \
    break;
    KM_EACH_REAL_DTYPE /* NOLINT(bugprone-branch-clone): each case has its own dtype */
#undef X
        default : __builtin_unreachable();
  }
}

/* dst[offset + i] = src[i] for i < count, where `dst` has the real type `dtype`. */
KM_INLINE void km_store_elements(void *dst, KmDtype dtype, int64_t offset, const Real *src,
                                 int64_t count) {
#ifdef KM_USES_F16C
  for (; dtype == KM_F16 && count >= 8; src += 8, offset += 8, count -= 8) {
    void *first = (uint16_t *)dst + offset;
    _mm_storeu_si128(first, _mm256_cvtps_ph(_mm256_loadu_ps(src), _MM_FROUND_TO_NEAREST_INT));
  }
#endif
  switch (dtype) {
#define X(dtype)                                              \
  case dtype:                                                 \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) { \
      km_store_element(dst, dtype, offset + i, src[i]);       \
    }                                                         \
    break;
    KM_EACH_REAL_DTYPE /* NOLINT(bugprone-branch-clone): each case has its own dtype */
#undef X
        default : __builtin_unreachable();
  }
}

#endif
#endif
