/* The functions that formulas/maths_sleef.h declares, under the names that the x86-64 vector ABI
 * gives them. SLEEF's own library of such names is not used: they clash with glibc's libmvec. */
#include <sleef.h>

#include "matrix/formulas/maths.h"

#define TEXT(x) #x
#define EXPANDED_TEXT(x) TEXT(x)
#define SYMBOL(prefix, name) __asm__(prefix EXPANDED_TEXT(REAL_NAME(km_sleef_##name)))

#if KM_BITS == 32
#define SCALAR_FUNCTION(name) Sleef_##name##f_u10
#define SELECT_BY_BITS(floats, doubles) floats
#else
#define SCALAR_FUNCTION(name) Sleef_##name##_u10
#define SELECT_BY_BITS(floats, doubles) doubles
#endif

/* EACH_VARIANT(F, name) calls F for each ABI variant that this instruction set provides. */
#if defined(__AVX512F__)
#define VECTOR_FUNCTION(name) \
  SELECT_BY_BITS(Sleef_##name##f16_u10avx512f, Sleef_##name##d8_u10avx512f)
#define EACH_VARIANT(F, name) \
  F(name, e, SELECT_BY_BITS(__m512, __m512d), SELECT_BY_BITS("eN16", "eN8"), VECTOR_FUNCTION(name))
#elif defined(__AVX2__)
#define VECTOR_FUNCTION(name) SELECT_BY_BITS(Sleef_##name##f8_u10avx2, Sleef_##name##d4_u10avx2)
#define EACH_VARIANT(F, name)                                                                      \
  F(name, c, SELECT_BY_BITS(__m256, __m256d), SELECT_BY_BITS("cN8", "cN4"), VECTOR_FUNCTION(name)) \
  F(name, d, SELECT_BY_BITS(__m256, __m256d), SELECT_BY_BITS("dN8", "dN4"), VECTOR_FUNCTION(name))
#elif defined(__x86_64__)
#define VECTOR_FUNCTION(name) SELECT_BY_BITS(Sleef_##name##f4_u10sse2, Sleef_##name##d2_u10sse2)
#define EACH_VARIANT(F, name)                    \
  F(name, scalar, Real, , SCALAR_FUNCTION(name)) \
  F(name, b, SELECT_BY_BITS(__m128, __m128d), SELECT_BY_BITS("bN4", "bN2"), VECTOR_FUNCTION(name))
#else
#define EACH_VARIANT(F, name) F(name, scalar, Real, , SCALAR_FUNCTION(name))
#endif

#define PREFIX_scalar(lanes, arguments) ""
#define PREFIX_b(lanes, arguments) "_ZGV" lanes arguments "_"
#define PREFIX_c PREFIX_b
#define PREFIX_d PREFIX_b
#define PREFIX_e PREFIX_b

#define UNARY(name, variant, Type, lanes, target)                           \
  Type name##_##variant(Type x) SYMBOL(PREFIX_##variant(lanes, "v"), name); \
  Type name##_##variant(Type x) { return target(x); }
#define BINARY(name, variant, Type, lanes, target)                                   \
  Type name##_##variant(Type x, Type y) SYMBOL(PREFIX_##variant(lanes, "vv"), name); \
  Type name##_##variant(Type x, Type y) { return target(x, y); }

#define X(name) EACH_VARIANT(UNARY, name)
KM_SLEEF_MATHS(X)
#if KM_BITS == 64
EACH_VARIANT(BINARY, pow)
#endif
