/* Converts random bits to uniform and normal variates, in the precision of KM_BITS. The arguments
 * of the logarithm, sine and cosine have narrow ranges here, so every device uses the same short
 * polynomials. Each interpolates its function at Chebyshev nodes, to about half an ulp. */
#ifndef KM_BASE_RANDOM_VARIATES_H
#define KM_BASE_RANDOM_VARIATES_H

#include <math.h>
#include <string.h>

#include "base/inline.h"
#include "base/real.h"

/* A GPU instruction can encode a float as an immediate, but reads a double from constant memory. */
#if defined(__CUDACC__) && KM_BITS == 64
#define VARIATE_COEFFICIENTS static __constant__ Real
#elif defined(__CUDACC__)
#define VARIATE_COEFFICIENTS static __device__ const Real
#else
#define VARIATE_COEFFICIENTS static const Real
#endif

#if KM_BITS == 32
constexpr int VARIATE_DIGITS = FLT_MANT_DIG;
/* -2 log(1 + f) / f, for 1 + f in [sqrt(1/2), sqrt(2)]. */
VARIATE_COEFFICIENTS log_coefficients[] = {-1.99999995f,  0.999999929f,  -0.666683879f,
                                           0.500026946f,  -0.399118067f, 0.331562009f,
                                           -0.299557086f, 0.285372023f,  -0.170621503f};
/* sin(pi t) / t and cos(pi t), in powers of t^2, for |t| <= 1/2. */
VARIATE_COEFFICIENTS sin_coefficients[] = {3.14159264f, -5.16771008f, 2.55007739f, -0.598290411f,
                                           0.0776559123f};
VARIATE_COEFFICIENTS cos_coefficients[] = {0.999999953f, -4.9347928f, 4.05841079f, -1.33187297f,
                                           0.219682424f};
#else
constexpr int VARIATE_DIGITS = DBL_MANT_DIG;
VARIATE_COEFFICIENTS log_coefficients[] = {-2.0,
                                           1.0000000000000009,
                                           -0.6666666666666548,
                                           0.4999999999994879,
                                           -0.4000000000030004,
                                           0.3333333334277786,
                                           -0.285714285465866,
                                           0.24999999202160425,
                                           -0.22222222848826897,
                                           0.2000003648723458,
                                           -0.18181835625197743,
                                           0.16665700409544384,
                                           -0.15383202407031257,
                                           0.14300545364954034,
                                           -0.13368545007453256,
                                           0.12379890655610282,
                                           -0.11333545851548754,
                                           0.11416578281065987,
                                           -0.13052192729001105,
                                           0.11844947708123449,
                                           -0.050947037029302145};
VARIATE_COEFFICIENTS sin_coefficients[] = {
    3.141592653589793,     -5.167712780049969,      2.5501640398773007,
    -0.5992645293189447,   0.0821458865731029,      -0.007370430505916944,
    0.0004662998161898394, -2.1903497074626018e-05, 7.697826768224191e-07};
VARIATE_COEFFICIENTS cos_coefficients[] = {1.0,
                                           -4.934802200544676,
                                           4.058712126416497,
                                           -1.335262768843447,
                                           0.23533063012953284,
                                           -0.025806888737002202,
                                           0.0019295562724817132,
                                           -0.00010456655338748738,
                                           4.149564353942586e-06};
#endif

constexpr int VARIATES_PER_BLOCK = 128 / KM_BITS;
constexpr int VARIATE_SPARE_BITS = KM_BITS - VARIATE_DIGITS;

typedef struct NormalPair {
  Real first, second;
} NormalPair;

KM_FORMULA Real evaluate_variate_polynomial(Real x, const Real *coefficients, int count) {
  Real sum = coefficients[count - 1];
#ifdef __CUDACC__
#pragma unroll
#else
#pragma GCC unroll 32
#endif
  for (int i = count - 2; i >= 0; i--) sum = sum * x + coefficients[i];
  return sum;
}

/* n / 2^VARIATE_DIGITS, exactly, for |n| <= 2^VARIATE_DIGITS. */
KM_FORMULA Real convert_to_fraction(RealBits n) {
  const Real unit = 1 / (Real)((RealBits)1 << VARIATE_DIGITS);
#if KM_BITS == 64 && defined(__x86_64__) && !defined(__AVX512DQ__) && !defined(__CUDACC__)
  /* These processors convert only 32-bit integers in vectors. */
  return ((Real)(int32_t)((RealWord)n >> 24) * 0x1p24 + (int32_t)(n & 0xFFFFFF)) * unit;
#else
  return (Real)n * unit;
#endif
}

/* Uniform on [0, 1), from the word's top bits. */
KM_FORMULA Real convert_to_uniform(RealWord word) {
  return convert_to_fraction((RealBits)(word >> VARIATE_SPARE_BITS));
}

/* sqrt(-2 log(x)), for normal x <= 1. */
KM_FORMULA Real compute_normal_radius(Real x) {
  const int point = VARIATE_DIGITS - 1;
  /* x = (1 + f) / 2^halvings. */
  const RealWord halvings =
      ((RealWord)real_bits(REAL(1.4142135623730951)) - (RealWord)real_bits(x)) >> point;
  const Real f = real_from_bits((RealWord)real_bits(x) + (halvings << point)) - 1;
  const Real square =
      (Real)(int32_t)halvings * REAL(1.3862943611198906) +
      f * evaluate_variate_polynomial(f, log_coefficients, sizeof log_coefficients / sizeof(Real));
#if KM_BITS == 64
  return sqrt(square);
#elif defined(__CUDACC__)
  float root; /* within 1 ulp, and without sqrtf's branches */
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
  return root;
#else
  return sqrtf(square);
#endif
}

/* sqrt(-2 log(1 - u)) * (cos(2 pi v), sin(2 pi v)), for the uniforms u and v of two words. */
KM_FORMULA NormalPair convert_to_normals(RealWord u, RealWord v) {
  const RealWord sign = (RealWord)1 << (KM_BITS - 1), quarter = sign >> 1;
  /* 2 v = t + an integer number of half periods, each of which flips both signs. */
  const RealWord shifted = v + quarter;
  const Real t =
      2 * convert_to_fraction((RealBits)((shifted & ~sign) >> VARIATE_SPARE_BITS)) - REAL(0.5);
  const Real radius = real_from_bits(
      (RealWord)real_bits(compute_normal_radius(1 - convert_to_uniform(u))) ^ (shifted & sign));
  const NormalPair pair = {
      radius * evaluate_variate_polynomial(t * t, cos_coefficients,
                                           sizeof cos_coefficients / sizeof(Real)),
      radius * t *
          evaluate_variate_polynomial(t * t, sin_coefficients,
                                      sizeof sin_coefficients / sizeof(Real))};
  return pair;
}

#endif
