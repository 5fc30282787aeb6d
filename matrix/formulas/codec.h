/* The arithmetic of the codecs. Matching Kaldi's bits requires that each operation is rounded
 * separately, so the CPU kernels are compiled without contraction, and CUDA multiplies with an
 * intrinsic that is never fused. */
#ifndef KM_MATRIX_FORMULAS_CODEC_H
#define KM_MATRIX_FORMULAS_CODEC_H

#include <math.h>

#include "matrix/core/codec.h"

#ifdef __CUDACC__
KM_FORMULA float km_multiply_unfused(float a, float b) { return __fmul_rn(a, b); }
KM_FORMULA double km_multiply_unfused_f64(double a, double b) { return __dmul_rn(a, b); }
#else
KM_FORMULA float km_multiply_unfused(float a, float b) { return a * b; }
KM_FORMULA double km_multiply_unfused_f64(double a, double b) { return a * b; }
#endif

KM_FORMULA float km_decode_linear(int code, float base, float scale) {
  return base + km_multiply_unfused((float)code, scale);
}

/* The values of a column's codes 0, 64, 192 and 255. */
typedef struct KmKnots {
  float p0, p1, p2, p3;
} KmKnots;

KM_FORMULA KmKnots km_decode_knots(const uint16_t *anchors, float min, float range) {
  const float scale = km_multiply_unfused(range, (float)(1.0 / 65535));
  const KmKnots knots = {
      km_decode_linear(anchors[0], min, scale), km_decode_linear(anchors[1], min, scale),
      km_decode_linear(anchors[2], min, scale), km_decode_linear(anchors[3], min, scale)};
  return knots;
}

KM_FORMULA float km_decode_byte(int code, KmKnots k) {
  const float b = (float)code;
  const float low = b <= 64 ? k.p0 : b <= 192 ? k.p1 : k.p2;
  const float high = b <= 64 ? k.p1 : b <= 192 ? k.p2 : k.p3;
  const float base = b <= 64 ? 0.0f : b <= 192 ? 64.0f : 192.0f;
  const double inverse = b <= 64 ? 1.0 / 64 : b <= 192 ? 1.0 / 128 : 1.0 / 63;
  return (float)(low + km_multiply_unfused_f64(km_multiply_unfused(high - low, b - base), inverse));
}

KM_FORMULA int km_encode_linear(float x, float min, float range, float max_code) {
  float fraction = (x - min) / range;
  fraction = fraction > 0 ? fraction : 0;
  fraction = fraction < 1 ? fraction : 1;
  return (int)((double)km_multiply_unfused(fraction, max_code) + 0.499);
}

KM_FORMULA int km_encode_byte(float x, KmKnots k) {
  const float low = x < k.p1 ? k.p0 : x < k.p2 ? k.p1 : k.p2;
  const float high = x < k.p1 ? k.p1 : x < k.p2 ? k.p2 : k.p3;
  const float base = x < k.p1 ? 0.0f : x < k.p2 ? 64.0f : 192.0f;
  const float width = x < k.p1 ? 64.0f : x < k.p2 ? 128.0f : 63.0f;
  float offset = km_multiply_unfused((x - low) / (high - low), width);
  /* Knots can be equal. In Kaldi, x86's conversion turns a result outside int32 into code 0. */
  offset = offset < 0x1p31f ? offset : 0;
  offset = offset > 0 ? offset : 0;
  offset = offset < width ? offset : width;
  const int integer_offset = (int)offset;
  return (int)base + integer_offset + (offset - (float)integer_offset >= 0.5f);
}

/* The parameters of km_compressed_quantize. */
typedef struct KmQuantizer {
  float scale, min_code, max_code; /* a scale of 0 keeps only the sign */
  bool saturate;
} KmQuantizer;

static inline KmQuantizer km_make_quantizer(const KmCompressedMatrix *c, bool saturate) {
  const float max_code = km_get_max_code(c->codec);

  const KmQuantizer quantizer = {c->range == 0 ? 0 : km_get_code_scale(c),
                                 km_is_signed_codec(c->codec) ? -max_code - 1 : 0, max_code,
                                 saturate};
  return quantizer;
}

/* The caller truncates the result to the width of a code. */
KM_FORMULA int km_quantize(float x, KmQuantizer q) {
  if (q.scale == 0) return x > 0;
  const float code = rintf(x / q.scale);
  const float clamped = code < q.min_code ? q.min_code : code > q.max_code ? q.max_code : code;
  const float wrapped = code - 65536 * truncf(code * (1.0f / 65536));
  const float result = q.saturate ? clamped : wrapped;
  return (int)(isnan(result) ? 0 : result);
}

#endif
