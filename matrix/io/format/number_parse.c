#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

#include "base/inline.h"
#include "matrix/io/format/numbers.h"
#include "matrix/io/stream/buffer.h"
#include "matrix/io/stream/failure.h"

static _Atomic(locale_t) c_locale;

locale_t km_get_c_locale(void) { return atomic_load(&c_locale); }

KmStatus km_init_c_locale(void) {
  if (km_get_c_locale()) return KM_OK;
  locale_t created = newlocale(LC_ALL_MASK, "C", nullptr), expected = nullptr;
  if (!created) return KM_FAIL_ERRNO("create the C locale");
  if (!atomic_compare_exchange_strong(&c_locale, &expected, created)) freelocale(created);
  return KM_OK;
}

static const char *parse_non_finite(const char *cursor, bool negative, double *value) {
  static const char *const words[] = {"infinity", "inf", "nan"};
  for (int i = 0; i < 3; i++) {
    if (strncasecmp_l(cursor, words[i], strlen(words[i]), km_get_c_locale()) != 0) continue;
    *value = copysign(i < 2 ? INFINITY : NAN, negative ? -1.0 : 1.0);
    return cursor + strlen(words[i]);
  }
  return nullptr;
}

KM_INLINE const char *accumulate_digits(const char *cursor, uint64_t *digits) {
  for (; km_is_digit(*cursor); cursor++) *digits = *digits * 10 + (*cursor - '0');
  return cursor;
}

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Sets *magnitude to the double nearest to digits * 10^power, for digits that a double would round.
 * Returns false if the long double result is half way between two doubles. */
[[gnu::noinline]] static bool scale_long_digits(uint64_t digits, int64_t power, double *magnitude) {
  static_assert(LDBL_MANT_DIG >= 64);
  const long double exact = digits, scaled = power > 0 ? exact * powers_of_ten[power]
                                                       : exact / powers_of_ten[-power];
  *magnitude = (double)scaled;
  const long double reflected = scaled + (scaled - *magnitude);
  return reflected == scaled || (double)reflected != reflected;
}

/* Checks the syntax, and computes the nearest double if one operation on exact operands gives it.
 * Otherwise it sets *needs_libc. *last_power is the power of ten of the last digit. */
KM_INLINE const char *scan_number(const char *cursor, double *value, bool *needs_libc,
                                  int64_t *last_power) {
  static const double signs[] = {1, -1};
  const bool negative = *cursor == '-';
  cursor += negative | (*cursor == '+');
  const char *first = cursor;
  uint64_t digits = 0;
  cursor = accumulate_digits(cursor, &digits);
  int64_t count = cursor - first, power = 0;
  if (*cursor == '.') {
    const char *fraction = cursor + 1;
    cursor = accumulate_digits(fraction, &digits);
    power = fraction - cursor;
    count -= power;
  }
  *needs_libc = false;
  if (count == 0) return parse_non_finite(first, negative, value);
  if ((*cursor | 0x20) == 'e') {
    const bool is_negative_exponent = cursor[1] == '-';
    const char *start = cursor + 1 + (is_negative_exponent || cursor[1] == '+');
    uint64_t exponent = 0;
    cursor = accumulate_digits(start, &exponent);
    if (cursor == start) return nullptr;
    if (cursor - start > 4) exponent = 0, *needs_libc = true;
    power += is_negative_exponent ? -(int64_t)exponent : (int64_t)exponent;
  }
  *needs_libc |= count > 19 || power < -22 || power > 22;
  *last_power = power;
  if (*needs_libc) return cursor;
  if (digits >> 53) {
    double magnitude;
    *needs_libc = !scale_long_digits(digits, power, &magnitude);
    *value = magnitude * signs[negative];
  } else {
    const double signed_digits = (double)(int64_t)digits * signs[negative];
    *value =
        power > 0 ? signed_digits * powers_of_ten[power] : signed_digits / powers_of_ten[-power];
  }
  return cursor;
}

const char *km_parse_f64(const char *text, double *value) {
  bool needs_libc;
  const char *end = scan_number(text, value, &needs_libc, &(int64_t){0});
  if (!end || !needs_libc) return end;
  *value = strtod_l(text, nullptr, km_get_c_locale());
  return isinf(*value) ? nullptr : end;
}

/* Returns whether `as_float` differs in a digit from the number between `text` and `end`, whose
 * nearest double is `as_double`. The trailing zeros of an integer are padding: the float 123456792
 * is printed as 123456790. */
[[gnu::noinline]] static bool changes_digit(const char *text, const char *end, int64_t last_power,
                                            double as_double, float as_float) {
  if (as_float == as_double) return false;
  const char *cursor = text + (*text == '-' || *text == '+');
  while (km_is_digit(*cursor)) cursor++;
  if (cursor == end) {
    for (; cursor > text && cursor[-1] == '0'; cursor--) last_power++;
  }
  /* The margin covers the rounding error of `as_double`, up to 15 significant digits. */
  const double unit = exp10((double)last_power),
               margin = fmin(fabs(as_double) * DBL_EPSILON, unit / 8);
  return fabs(as_float - as_double) > unit / 2 + margin;
}

/* Rounding twice can only go wrong from a double that is half way between two floats. */
KM_INLINE bool is_float_midpoint(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (bits & 0x1FFFFFFF) == 0x10000000;
}

[[gnu::noinline]] static const char *convert_f32(const char *text, const char *end,
                                                 int64_t last_power, float *value,
                                                 bool *needs_double) {
  const double as_double = strtod_l(text, nullptr, km_get_c_locale());
  const bool rounds_once = fabs(as_double) >= FLT_MIN && !is_float_midpoint(as_double);
  *value = rounds_once ? (float)as_double : strtof_l(text, nullptr, km_get_c_locale());
  *needs_double = *needs_double || (*value == 0 && as_double != 0) || isinf(*value) ||
                  changes_digit(text, end, last_power, as_double, *value);
  return isinf(*value) ? nullptr : end;
}

const char *km_parse_f32(const char *text, float *value, bool *needs_double) {
  double as_double = 0;
  bool needs_libc;
  int64_t last_power = 0;
  const char *end = scan_number(text, &as_double, &needs_libc, &last_power);
  if (!end) return nullptr;
  if (needs_libc || is_float_midpoint(as_double))
    return convert_f32(text, end, last_power, value, needs_double);
  *value = (float)as_double;
  const double error_in_units =
      fabs(*value - as_double) * powers_of_ten[last_power < 0 ? -last_power : 0];
  if (__builtin_expect(error_in_units > 0.5, 0) && !*needs_double) {
    *needs_double = changes_digit(text, end, last_power, as_double, *value);
  }
  return end;
}

const char *km_parse_i32(const char *text, int32_t *value) {
  const bool negative = *text == '-';
  const char *cursor = text + (negative || *text == '+');
  if (!km_is_digit(*cursor)) return nullptr;
  int64_t magnitude = 0;
  for (; km_is_digit(*cursor); cursor++) {
    magnitude = magnitude * 10 + (*cursor - '0');
    if (magnitude > (int64_t)INT32_MAX + negative) return nullptr;
  }
  *value = (int32_t)(negative ? -magnitude : magnitude);
  return cursor;
}
