#include <kmat/scalar.h>
#include <math.h>

#include "base/error.h"

#define REJECT(result, ...) \
  (km_publish_error(__func__, KM_FAIL(KM_ERR_ARGUMENT, __VA_ARGS__), true), (result))

double km_log_add(double x, double y) {
  if (x == y) return x + M_LN2;
  return x > y ? x + log1p(exp(y - x)) : y + log1p(exp(x - y));
}

double km_log_sub(double x, double y) {
  if (y > x) return REJECT(NAN, "y is %g; expected at most x, %g", y, x);
  if (y == -INFINITY) return x;
  const double difference = y - x;
  return x + (difference > -M_LN2 ? log(-expm1(difference)) : log1p(-exp(difference)));
}

bool km_approx_equal(double a, double b, double tol) {
  const double difference = fabs(a - b);
  return a == b || (isfinite(difference) && difference <= tol * fabs(a) + tol * fabs(b));
}

int64_t km_round_up_to_nearest_power_of_two(int64_t n) {
  if (n < 1 || n > INT64_C(1) << 62)
    return REJECT(0, "n is %" PRId64 "; expected a value in [1, 2^62]", n);
  return n == 1 ? 1 : INT64_C(1) << (64 - __builtin_clzll(n - 1));
}

int64_t km_divide_rounding_down(int64_t a, int64_t b) {
  if (b == 0) return REJECT(0, "b is 0; expected a non-zero divisor");
  if (a == INT64_MIN && b == -1) {
    return REJECT(0, "cannot divide a (%" PRId64 ") by b (%" PRId64 ") in 64 bits", a, b);
  }
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t km_gcd(int64_t a, int64_t b) {
  uint64_t x = a < 0 ? -(uint64_t)a : (uint64_t)a, y = b < 0 ? -(uint64_t)b : (uint64_t)b;
  while (y != 0) {
    const uint64_t remainder = x % y;
    x = y;
    y = remainder;
  }
  return x > INT64_MAX ? REJECT(0, "the result is 2^63; expected a value below 2^63") : (int64_t)x;
}

int64_t km_lcm(int64_t a, int64_t b) {
  if (a < 1) return REJECT(0, "a is %" PRId64 "; expected at least 1", a);
  if (b < 1) return REJECT(0, "b is %" PRId64 "; expected at least 1", b);
  int64_t result;
  if (!__builtin_mul_overflow(a / km_gcd(a, b), b, &result)) return result;
  return REJECT(0, "a is %" PRId64 " and b is %" PRId64 "; expected a result below 2^63", a, b);
}

int km_factorize(int32_t n, int32_t factors[31]) {
  if (n < 1) return REJECT(0, "n is %d; expected at least 1", n);
  if (!factors) return REJECT(0, "factors is a null pointer");
  int count = 0;
  for (int32_t candidate = 2; candidate <= n / candidate; candidate++) {
    for (; n % candidate == 0; n /= candidate) factors[count++] = candidate;
  }
  if (n > 1) factors[count++] = n;
  return count;
}
