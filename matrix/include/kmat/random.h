/* Random fills. Elements receive values in row-major order, four floats or two doubles from each
 * block of the stream, and the stream then advances past the blocks used. A seed therefore gives
 * the same uniform values, and the same normal values up to rounding, for any device, stride and
 * thread count. A 16-bit type receives the floats, rounded. A graph cannot record a fill on a GPU,
 * because each replay would repeat its values.
 */
#ifndef KMAT_RANDOM_H
#define KMAT_RANDOM_H

#include <kmat/rng.h>
#include <kmat/types.h>

KM_BEGIN_DECLS

/* dst = u, uniform on [0, 1): the top 24 bits of a 32-bit word, or 53 of a 64-bit one. */
KmStatus km_matrix_set_rand_uniform(KmMatrix *dst, KmRng *rng);
KmStatus km_vector_set_rand_uniform(KmVector *dst, KmRng *rng);
/* dst = n, normal with mean 0 and variance 1. Each pair of uniforms u, v gives the pair
 * sqrt(-2 log(1 - u)) * (cos(2 pi v), sin(2 pi v)). */
KmStatus km_matrix_set_randn(KmMatrix *dst, KmRng *rng);
KmStatus km_vector_set_randn(KmVector *dst, KmRng *rng);
/* dst += scale * n. */
KmStatus km_matrix_add_gauss_noise(KmMatrix *dst, double scale, KmRng *rng);
KmStatus km_vector_add_gauss_noise(KmVector *dst, double scale, KmRng *rng);
/* dst = 1 where probs > u, else 0. probs may be dst. */
KmStatus km_matrix_binarize_probs(KmMatrix *dst, const KmMatrix *probs, KmRng *rng);
KmStatus km_vector_binarize_probs(KmVector *dst, const KmVector *probs, KmRng *rng);

/* Returns i with probability weights[i] / (sum of weights), or -1 after an error. No weight may be
 * negative, and their sum must be finite and positive. */
int64_t km_vector_rand_categorical(const KmVector *weights, KmRng *rng);

KM_END_DECLS
#endif
