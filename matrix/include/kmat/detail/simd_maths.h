/* Maths functions that GCC calls with whole vectors, under the names that the x86-64 vector ABI
 * derives from these. Not for direct use. */
#ifndef KMAT_DETAIL_SIMD_MATHS_H
#define KMAT_DETAIL_SIMD_MATHS_H

#include <kmat/types.h>

/* X(name) for each function in both precisions, and for each that floats have inline. */
/* clang-format off */
#define KM_DETAIL_SIMD_MATHS(X) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(log10) X(erf)
#define KM_DETAIL_SIMD_DOUBLE_MATHS(X) X(exp) X(expm1) X(log) X(log1p) X(sinh) X(cosh) X(tanh)
/* clang-format on */

#if defined(__x86_64__) && !defined(__clang__) && !defined(__CUDACC__) && \
    !defined(KM_DETAIL_DEFINES_SIMD_MATHS)
#define KM_DETAIL_HAS_SIMD_MATHS
#define KM_DETAIL_SIMD __attribute__((const, nothrow, simd))
#else
#define KM_DETAIL_SIMD
#endif

KM_BEGIN_DECLS
#define KM_DETAIL_DECLARE_SIMD_FLOAT(name) KM_DETAIL_SIMD float km_simd_##name##_f32(float x);
#define KM_DETAIL_DECLARE_SIMD_DOUBLE(name) KM_DETAIL_SIMD double km_simd_##name##_f64(double x);
KM_DETAIL_SIMD_MATHS(KM_DETAIL_DECLARE_SIMD_FLOAT)
KM_DETAIL_SIMD_MATHS(KM_DETAIL_DECLARE_SIMD_DOUBLE)
KM_DETAIL_SIMD_DOUBLE_MATHS(KM_DETAIL_DECLARE_SIMD_DOUBLE)
KM_END_DECLS

#endif
