#include "tests/half/tests.h"

typedef struct Format {
  int fraction_bits, bias, infinity_bits;
} Format;

static Format get_format(KmDtype dtype) {
  return dtype == KM_F16 ? (Format){10, 15, 0x7c00} : (Format){7, 127, 0x7f80};
}

double decode_reference(uint16_t bits, KmDtype dtype) {
  const Format format = get_format(dtype);
  const int magnitude = bits & 0x7fff, one = 1 << format.fraction_bits;
  const int exponent = magnitude / one, significand = magnitude % one + (exponent ? one : 0);
  const double sign = bits >> 15 ? -1 : 1;
  if (magnitude >= format.infinity_bits) return copysign(magnitude % one ? NAN : INFINITY, sign);
  return sign * ldexp(significand, (exponent ? exponent : 1) - format.bias - format.fraction_bits);
}

uint16_t encode_reference(double value, KmDtype dtype) {
  const Format format = get_format(dtype);
  const int sign = signbit(value) ? 0x8000 : 0;
  if (isnan(value)) return (uint16_t)(sign | 0x7fff);
  if (isinf(value)) return (uint16_t)(sign | format.infinity_bits);
  const double exponent = fmax(logb(value), 1 - format.bias);
  const double significand = nearbyint(ldexp(fabs(value), format.fraction_bits - (int)exponent));
  const double magnitude = ldexp(exponent + format.bias - 1, format.fraction_bits) + significand;
  return (uint16_t)(sign | (int)fmin(magnitude, format.infinity_bits));
}

double round_reference(double value, KmDtype dtype) {
  return decode_reference(encode_reference(value, dtype), dtype);
}
