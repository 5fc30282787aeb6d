/* Scalar maths that <math.h> lacks. */
#ifndef KMAT_SCALAR_H
#define KMAT_SCALAR_H

#include <kmat/status.h>

KM_BEGIN_DECLS

#define KM_2PI 6.283185307179586476925286766559
#define KM_LOG_2PI 1.8378770664093454835606594728112

/* log(exp(x) + exp(y)), without overflow. NaN if either is NaN. */
double km_log_add(double x, double y);
/* log(exp(x) - exp(y)). -inf if x == y; an error if y > x. */
double km_log_sub(double x, double y);
/* a == b, or |a - b| is finite and at most tol * (|a| + |b|). */
bool km_approx_equal(double a, double b, double tol);

/* The integer functions return 0 on an error. */

/* The least power of two that is at least n, for 1 <= n <= 2^62. */
int64_t km_round_up_to_nearest_power_of_two(int64_t n);
/* floor(a / b), for b != 0. */
int64_t km_divide_rounding_down(int64_t a, int64_t b);
/* The greatest common divisor of |a| and |b|; gcd(0, 0) is 0. */
int64_t km_gcd(int64_t a, int64_t b);
/* The least common multiple of positive a and b. */
int64_t km_lcm(int64_t a, int64_t b);
/* Stores the prime factors of n >= 1 in rising order, with repeats, and returns their number. */
int km_factorize(int32_t n, int32_t factors[31]);

KM_END_DECLS
#endif
