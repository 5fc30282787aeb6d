#define KM_BITS 64

#include "base/random/rng.h"

#include <kmat/scalar.h>

#include "base/random/philox.h"
#include "base/random/variates.h"

KmRng km_rng(uint64_t seed) { return (KmRng){.seed = seed}; }
KmRng km_rng_stream(uint64_t seed, uint64_t stream) { return (KmRng){seed, stream, 0}; }

static KmPhiloxBlock draw_block(KmRng *rng) {
  const KmPhiloxBlock block = km_generate_philox_block(rng, 0);
  rng->position++;
  return block;
}

double km_draw_uniform(KmRng *rng) { return convert_to_uniform(draw_block(rng).first); }

static NormalPair draw_normals(KmRng *rng) {
  const KmPhiloxBlock block = draw_block(rng);
  return convert_to_normals(block.first, block.second);
}

static KmStatus check_parameter(const KmRng *rng, const char *name, double x, double max) {
  if (x >= 0 && x <= max) return km_check_rng(rng);
  return KM_FAIL(KM_ERR_ARGUMENT, "%s is %g; expected a value in [0, %g]", name, x, max);
}

uint64_t km_rand(KmRng *rng) { return KM_RUN_VALUE(km_check_rng(rng), draw_block(rng).first, 0); }

double km_rand_uniform(KmRng *rng) {
  return KM_RUN_VALUE(km_check_rng(rng), km_draw_uniform(rng), NAN);
}

double km_rand_gauss(KmRng *rng) {
  return KM_RUN_VALUE(km_check_rng(rng), draw_normals(rng).first, NAN);
}

static KmStatus draw_two_normals(double *a, double *b, KmRng *rng) {
  KM_TRY(km_check_rng(rng));
  if (!a || !b)
    return KM_FAIL(KM_ERR_ARGUMENT, "%s is null; expected the address of a double", a ? "b" : "a");
  const NormalPair pair = draw_normals(rng);
  *a = pair.first;
  *b = pair.second;
  return KM_OK;
}

KmStatus km_rand_gauss2(double *a, double *b, KmRng *rng) {
  return KM_RUN(draw_two_normals(a, b, rng));
}

static KmStatus check_bounds(int64_t low, int64_t high, const KmRng *rng) {
  if (low <= high) return km_check_rng(rng);
  return KM_FAIL(KM_ERR_ARGUMENT, "[low, high] is [%" PRId64 ", %" PRId64 "]; expected low <= high",
                 low, high);
}

/* The high half of bits * count is uniform once the 2^64 mod count surplus products are dropped. */
static int64_t draw_integer(int64_t low, int64_t high, KmRng *rng) {
  const uint64_t count = (uint64_t)high - (uint64_t)low + 1;
  if (count == 0) return (int64_t)draw_block(rng).first;
  for (;;) {
    const __uint128_t product = (__uint128_t)draw_block(rng).first * count;
    if ((uint64_t)product >= count || (uint64_t)product >= -count % count) {
      return (int64_t)((uint64_t)low + (uint64_t)(product >> 64));
    }
  }
}

int64_t km_rand_int(int64_t low, int64_t high, KmRng *rng) {
  return KM_RUN_VALUE(check_bounds(low, high, rng), draw_integer(low, high, rng), 0);
}

bool km_with_prob(double p, KmRng *rng) {
  return KM_RUN_VALUE(check_parameter(rng, "the probability p", p, 1), km_draw_uniform(rng) < p,
                      false);
}

static double prune_value(double x, double threshold, KmRng *rng) {
  if (!(fabs(x) < threshold)) return x;
  return km_draw_uniform(rng) * threshold < fabs(x) ? copysign(threshold, x) : 0;
}

double km_rand_prune(double x, double threshold, KmRng *rng) {
  return KM_RUN_VALUE(check_parameter(rng, "threshold", threshold, DBL_MAX),
                      prune_value(x, threshold, rng), NAN);
}

/* Stirling's series, arranged so that terms as large as k log k are never subtracted. */
static double compute_poisson_log_probability(double k, double lambda) {
  if (k < 32) return k * log(lambda) - lambda - log(tgamma(k + 1));
  return k * log1p((lambda - k) / k) + (k - lambda) - 0.5 * log(KM_2PI * k) -
         (1 - 1 / (30 * k * k)) / (12 * k);
}

static int64_t draw_poisson_by_inversion(double lambda, KmRng *rng) {
  double remaining = km_draw_uniform(rng), probability = exp(-lambda);
  int64_t k = 0;
  while (remaining >= probability && probability > DBL_EPSILON / 16) {
    remaining -= probability;
    probability *= lambda / (double)++k;
  }
  return k;
}

/* Hoermann's transformed rejection with a squeeze (1993), for lambda >= 10. */
static int64_t draw_poisson_by_rejection(double lambda, KmRng *rng) {
  const double b = 0.931 + 2.53 * sqrt(lambda), a = 0.02483 * b - 0.059;
  const double hat = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
  for (;;) {
    const KmPhiloxBlock block = draw_block(rng);
    const double u = convert_to_uniform(block.first) - 0.5,
                 v = 1 - convert_to_uniform(block.second);
    const double edge = 0.5 - fabs(u);
    if (edge < 0.013 && v > edge) continue;
    const double k = floor((2 * a / edge + b) * u + lambda + 0.43);
    if (edge >= 0.07 && v <= squeeze) return (int64_t)k;
    if (k >= 0 &&
        log(v * hat / (a / (edge * edge) + b)) <= compute_poisson_log_probability(k, lambda)) {
      return (int64_t)k;
    }
  }
}

int64_t km_rand_poisson(double lambda, KmRng *rng) {
  if (KM_RUN(check_parameter(rng, "the mean lambda", lambda, 0x1p40)) != KM_OK) return 0;
  return lambda < 10 ? draw_poisson_by_inversion(lambda, rng)
                     : draw_poisson_by_rejection(lambda, rng);
}
