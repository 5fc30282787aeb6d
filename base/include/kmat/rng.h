/* Seeded random streams, and single draws from them. */
#ifndef KMAT_RNG_H
#define KMAT_RNG_H

#include <kmat/status.h>

KM_BEGIN_DECLS

/* A position in a stream of 128-bit blocks. Block n is Philox4x32-10 of the counter (n, stream)
 * under the key `seed`, which is cuRAND's output after curand_init(seed, stream, 4 * n). A copy of
 * the struct repeats the stream. Each thread needs its own struct. */
typedef struct KmRng {
  uint64_t seed, stream;
  uint64_t position; /* the next block */
} KmRng;

/* Returns the start of stream 0. */
KmRng km_rng(uint64_t seed);
/* Returns the start of one of a seed's independent streams. */
KmRng km_rng_stream(uint64_t seed, uint64_t stream);

/* After an error, a draw returns NaN, 0 or false, and the stream does not advance. */

/* 64 random bits: the first half of the next block. */
uint64_t km_rand(KmRng *rng);
/* Uniform on low, ..., high, without bias; low <= high. */
int64_t km_rand_int(int64_t low, int64_t high, KmRng *rng);
/* Uniform on [0, 1). */
double km_rand_uniform(KmRng *rng);
/* Normal, with mean 0 and variance 1. */
double km_rand_gauss(KmRng *rng);
/* Draws two independent normal values from one block. */
KmStatus km_rand_gauss2(double *a, double *b, KmRng *rng);
/* Poisson with mean 0 <= lambda <= 2^40, in time that does not grow with lambda. */
int64_t km_rand_poisson(double lambda, KmRng *rng);
/* True with probability 0 <= p <= 1. */
bool km_with_prob(double p, KmRng *rng);
/* x if |x| >= threshold. Otherwise sign(x) * threshold with probability |x| / threshold, else 0, so
 * the mean is x; threshold >= 0. */
double km_rand_prune(double x, double threshold, KmRng *rng);

KM_END_DECLS
#endif
