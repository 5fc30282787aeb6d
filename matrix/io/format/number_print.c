#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "matrix/io/format/numbers.h"

/* Numbers from 1e-30 to 1e30 are scaled to nine digits in double precision, with an error far below
 * TIE_MARGIN in the last digit. snprintf prints the others, and those within TIE_MARGIN of a tie.
 */
constexpr double TIE_MARGIN = 1e-5;
constexpr int MIN_POWER = -32;
constexpr int MAX_DIGITS = 9;

static double get_power_of_ten(int power) {
  static const double tens[] = {
      1e-32, 1e-31, 1e-30, 1e-29, 1e-28, 1e-27, 1e-26, 1e-25, 1e-24, 1e-23, 1e-22, 1e-21, 1e-20,
      1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10, 1e-9,  1e-8,  1e-7,
      1e-6,  1e-5,  1e-4,  1e-3,  1e-2,  1e-1,  1e0,   1e1,   1e2,   1e3,   1e4,   1e5,   1e6,
      1e7,   1e8,   1e9,   1e10,  1e11,  1e12,  1e13,  1e14,  1e15,  1e16,  1e17,  1e18,  1e19,
      1e20,  1e21,  1e22,  1e23,  1e24,  1e25,  1e26,  1e27,  1e28,  1e29,  1e30,  1e31,  1e32,
      1e33,  1e34,  1e35,  1e36,  1e37,  1e38,  1e39,  1e40};
  return tens[power - MIN_POWER];
}

char *km_print_int(char *out, int64_t value) {
  char text[20], *start = text + sizeof text;
  uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
  do {
    *--start = (char)('0' + magnitude % 10);
  } while (magnitude /= 10);
  if (value < 0) *out++ = '-';
  return mempcpy(out, start, text + sizeof text - start);
}

static char *print_with_libc(char *out, double value, KmDtype dtype, int digits) {
  const locale_t previous_locale = uselocale(km_get_c_locale());
  static const int exact_digits[KM_DTYPE_COUNT][2] = {[KM_F32] = {7, 9}, [KM_F64] = {15, 17}};
  const int max_digits = digits ? digits : exact_digits[dtype][1];
  int length;
  for (int precision = digits ? digits : exact_digits[dtype][0];; precision++) {
    length = snprintf(out, KM_MAX_NUMBER_BYTES, "%.*g", precision, value);
    if (precision == max_digits) break;
    if (dtype == KM_F32 && strtof(out, nullptr) == value) break;
    if (dtype == KM_F64 && strtod(out, nullptr) == value) break;
  }
  uselocale(previous_locale);
  return out + length;
}

/* Returns the eight decimal digits of n, one in each byte, with the first digit in the lowest byte.
 */
static uint64_t spread_digits(uint32_t n) {
  const uint64_t fours = n / 10000 | (uint64_t)(n % 10000) << 32;
  const uint64_t high = (fours * 5243 >> 19) & 0x0000007F0000007F;
  const uint64_t twos = high | (fours - high * 100) << 16;
  const uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
  return tens | (twos - tens * 10) << 8;
}

/* Prints significand * 10^(power - 8) as "%g" would at this precision. `significand` has nine
 * digits. */
static char *format_digits(char *out, uint32_t significand, int power, int precision) {
  const uint64_t tail = spread_digits(significand % 100000000),
                 characters = tail | 0x3030303030303030;
  const int count = tail ? MAX_DIGITS - __builtin_clzll(tail) / 8 : 1;
  const bool is_fixed_point = power >= -4 && power < precision;
  if (is_fixed_point && power < 0) {
    memcpy(out, "0.000", 6);
    out += 1 - power;
  }
  out[0] = (char)('0' + significand / 100000000);
  memcpy(out + 1, &characters, 8);
  if (is_fixed_point && power < 0) return out + count;

  const int integer_digits = is_fixed_point ? power + 1 : 1;
  const uint64_t fraction = characters >> (8 * (integer_digits - 1) & 63);
  out[integer_digits] = '.';
  memcpy(out + integer_digits + 1, &fraction, 8);
  out += count > integer_digits ? count + 1 : integer_digits;
  if (is_fixed_point) return out;
  const char exponent[] = {'e', power < 0 ? '-' : '+', (char)('0' + abs(power) / 10),
                           (char)('0' + abs(power) % 10)};
  return mempcpy(out, exponent, sizeof exponent);
}

/* The multiple of 10^dropped that is nearest to `scaled`. */
static double round_to_digits(double scaled, int dropped) {
  return (double)(int64_t)(scaled * get_power_of_ten(-dropped) + 0.5) * get_power_of_ten(dropped);
}

char *km_print_real(char *out, double value, KmDtype dtype, int digits) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  const double magnitude = fabs(value);
  *out = '-';
  char *after_sign = out + (bits >> 63);
  if (magnitude == 0) return mempcpy(after_sign, "0", 1);
  if (!(magnitude > 1e-30 && magnitude < 1e30) || digits > MAX_DIGITS) {
    return print_with_libc(out, value, dtype, digits);
  }
  const int64_t biased_exponent = (int64_t)(bits >> 52 & 0x7FF);
  int power = (int)((biased_exponent - 1023) * 1233 >> 12); /* 1233 / 4096 is log10(2) */
  power += magnitude >= get_power_of_ten(power + 1);
  const double scale = get_power_of_ten(8 - power), scaled = magnitude * scale;

  double significand = round_to_digits(scaled, digits ? MAX_DIGITS - digits : 0);
  if (digits) {
    if (fabs(significand - scaled) > 0.5 * get_power_of_ten(MAX_DIGITS - digits) - TIE_MARGIN) {
      return print_with_libc(out, value, dtype, digits);
    }
  } else if (dtype == KM_F64) {
    /* `scale` is exact for these powers, so the quotient is what the nine digits read back as. */
    if (power < -14 || power > 8 || significand >= 1e9 || significand / scale != magnitude) {
      return print_with_libc(out, value, dtype, digits);
    }
  } else {
    /* Half the distance to the nearest other float, which for a power of two is the one below. */
    const uint64_t half_ulp_bits = (uint64_t)(biased_exponent - 24 - !(bits << 12)) << 52;
    double half_ulp;
    memcpy(&half_ulp, &half_ulp_bits, sizeof half_ulp);
    half_ulp = half_ulp * scale - TIE_MARGIN;
    int64_t best = (int64_t)significand;
    for (int dropped = 1; dropped <= 3; dropped++) {
      const double shorter = round_to_digits(scaled, dropped);
      best += -(int64_t)(fabs(shorter - scaled) < half_ulp) & ((int64_t)shorter - best);
    }
    significand = (double)best;
  }
  if (significand >= 1e9) significand = 1e8, power++;
  return format_digits(after_sign, (uint32_t)significand, power, digits ? digits : MAX_DIGITS);
}
