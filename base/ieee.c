/* Stops a build whose flags, perhaps a parent project's, would give wrong answers: the formulas
 * rely on NaN, infinity, signed zeros and the written order of operations. */
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error \
    "kmat needs IEEE arithmetic: build it without -Ofast, -ffast-math and the flags that they imply"
#endif

#include <float.h>

static_assert(FLT_MANT_DIG == 24 && DBL_MANT_DIG == 53, "kmat needs IEEE floats and doubles");
