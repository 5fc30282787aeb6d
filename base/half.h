/* Scalar conversions for float16 and bfloat16, whose elements are held as 16-bit patterns. They
 * round to nearest even and preserve subnormals, infinities and NaN, though not a NaN's
 * payload. They have no branches, so that loops over them vectorize with any instruction set. */
#ifndef KM_BASE_HALF_H
#define KM_BASE_HALF_H

#include "base/dtype.h"

KM_FORMULA uint32_t km_get_float_bits(float x) {
  uint32_t bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}

KM_FORMULA float km_make_float(uint32_t bits) {
  float x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

KM_FORMULA float km_decode_bf16(uint16_t x) { return km_make_float((uint32_t)x << 16); }

KM_FORMULA uint16_t km_encode_bf16(float x) {
  const uint32_t bits = km_get_float_bits(x);
  const bool is_nan = (int32_t)(bits & 0x7fffffff) > 0x7f800000;
  return (uint16_t)((is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

KM_FORMULA float km_decode_f16(uint16_t x) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x));
  return value;
#else
  const int32_t magnitude = x & 0x7fff;
  /* The exponent bias grows by 112. The exponent of an infinity or a NaN grows by twice that. */
  const uint32_t normal = (uint32_t)(magnitude << 13) + (magnitude < 0x7c00 ? 112 : 224) * 0x800000;
  const uint32_t subnormal = km_get_float_bits((float)magnitude * 0x1p-24f);
  const uint32_t subnormal_mask = -(uint32_t)(magnitude < 0x400);
  return km_make_float((uint32_t)(x & 0x8000) << 16 | (subnormal & subnormal_mask) |
                       (normal & ~subnormal_mask));
#endif
}

KM_FORMULA uint16_t km_encode_f16(float x) {
#ifdef __CUDA_ARCH__
  uint16_t encoded;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(encoded) : "f"(x));
  return encoded;
#else
  const uint32_t bits = km_get_float_bits(x), magnitude = bits & 0x7fffffff;
  const int32_t rounded = (int32_t)((magnitude + 0xfff + (bits >> 13 & 1)) >> 13) - (112 << 10);
  const uint32_t normal = (int32_t)magnitude > 0x7f800000 ? 0x7e00 | (bits >> 13 & 0x3ff)
                          : rounded < 0x7c00              ? (uint32_t)rounded
                                                          : 0x7c00;
  /* In [0.5, 1), floats have the spacing of float16 subnormals, so the addition rounds. */
  const uint32_t subnormal = km_get_float_bits(km_make_float(magnitude) + 0.5f) - 0x3f000000;
  const uint32_t subnormal_mask = -(uint32_t)((int32_t)magnitude < 113 << 23);
  return (uint16_t)((bits >> 16 & 0x8000) | (subnormal & subnormal_mask) |
                    (normal & ~subnormal_mask));
#endif
}

/* Rounds toward zero, and sets the lowest bit if the result is inexact. Encoding the result in a
 * 16-bit type gives the value nearest to x, which rounding to nearest twice does not. */
KM_FORMULA float km_round_to_odd(double x) {
  const float nearest = (float)x;
  const double excess = __builtin_fabs((double)nearest) - __builtin_fabs(x);
  const uint32_t is_inexact = __builtin_fabs(excess) > 0;
  return km_make_float((km_get_float_bits(nearest) - (excess > 0)) | is_inexact);
}

/* `dtype` is KM_F16 or KM_BF16. */
KM_FORMULA float km_decode_half(uint16_t x, KmDtype dtype) {
  return dtype == KM_F16 ? km_decode_f16(x) : km_decode_bf16(x);
}

/* Returns the value of `dtype`, KM_F16 or KM_BF16, that is nearest to x. */
KM_FORMULA float km_round_to_half(double x, KmDtype dtype) {
  const float odd = km_round_to_odd(x);
  return km_decode_half(dtype == KM_F16 ? km_encode_f16(odd) : km_encode_bf16(odd), dtype);
}

#endif
