/* The vector forms of <kmat/detail/simd_maths.h>. With AVX2 and AVX-512 they are the maps'
 * formulas. Without fused multiply-adds those are no faster than libm, which the other forms call.
 */
#define KM_DETAIL_DEFINES_SIMD_MATHS
#include <kmat/detail/simd_maths.h>

#include "matrix/formulas/activations.h"
#include "matrix/formulas/lanes.h"

#ifdef __x86_64__
#define TEXT(x) #x
#define EXPANDED_TEXT(x) TEXT(x)
#if KM_BITS == 32
#define SELECT_BY_BITS(floats, doubles) floats
#else
#define SELECT_BY_BITS(floats, doubles) doubles
#endif

#define SYMBOL(name, isa, mask, lane_count) \
  "_ZGV" #isa mask EXPANDED_TEXT(lane_count) "v_" EXPANDED_TEXT(REAL_NAME(km_simd_##name))

/* The forms for the ABI's instruction set `isa`, whose vectors have `bytes` bytes. The masked form
 * is an alias, which ignores its second argument and computes every lane. */
#define DEFINE_FORM(name, isa, bytes, float_count, double_count, attributes, function)             \
  typedef Real name##_##isa##_vector __attribute__((vector_size(bytes)));                          \
  [[gnu::visibility("default")]] attributes name##_##isa##_vector name##_##isa(                    \
      name##_##isa##_vector x) __asm__(SYMBOL(name, isa, "N",                                      \
                                              SELECT_BY_BITS(float_count, double_count)));         \
  attributes name##_##isa##_vector name##_##isa(name##_##isa##_vector x) {                         \
    name##_##isa##_vector y = {0};                                                                 \
    _Pragma("omp simd") for (int l = 0; l < SELECT_BY_BITS(float_count, double_count); l++) y[l] = \
        function(x[l]);                                                                            \
    return y;                                                                                      \
  }                                                                                                \
  [[gnu::visibility("default"),                                                                    \
    gnu::alias(SYMBOL(name, isa, "N", SELECT_BY_BITS(float_count, double_count)))]]                \
  attributes name##_##isa##_vector name##_##isa##_masked(name##_##isa##_vector x) __asm__(         \
      SYMBOL(name, isa, "M", SELECT_BY_BITS(float_count, double_count)));
#define LIBM_FORM(name, isa, bytes, float_count, double_count, target_name)              \
  DEFINE_FORM(name, isa, bytes, float_count, double_count, [[gnu::target(target_name)]], \
              KM_LIBM(name))

#define real_erf compute_erf
#if defined(__AVX512F__)
#define X(name) DEFINE_FORM(name, e, 64, 16, 8, , real_##name)
#elif defined(__AVX2__)
#define X(name) DEFINE_FORM(name, d, 32, 8, 4, , real_##name)
#elif defined(KM_NO_AVX)
#define X(name)                        \
  LIBM_FORM(name, b, 16, 4, 2, "sse2") \
  LIBM_FORM(name, c, 32, 8, 4, "avx")  \
  LIBM_FORM(name, d, 32, 8, 4, "avx2") LIBM_FORM(name, e, 64, 16, 8, "avx512f")
#else
#define X(name) LIBM_FORM(name, b, 16, 4, 2, "sse2") LIBM_FORM(name, c, 32, 8, 4, "avx")
#endif

KM_DETAIL_SIMD_MATHS(X)
#if KM_BITS == 64
KM_DETAIL_SIMD_DOUBLE_MATHS(X)
#endif
#endif
