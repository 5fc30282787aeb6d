/* The Cu mirror of <kmat/random.h>, which describes each function. */
#ifndef KMAT_CU_RANDOM_H
#define KMAT_CU_RANDOM_H

#include <kmat/cu_types.h>
#include <kmat/random.h>

KM_BEGIN_DECLS

KmStatus km_cu_matrix_set_rand_uniform(KmCuMatrix *dst, KmRng *rng);
KmStatus km_cu_vector_set_rand_uniform(KmCuVector *dst, KmRng *rng);
KmStatus km_cu_matrix_set_randn(KmCuMatrix *dst, KmRng *rng);
KmStatus km_cu_vector_set_randn(KmCuVector *dst, KmRng *rng);
KmStatus km_cu_matrix_add_gauss_noise(KmCuMatrix *dst, double scale, KmRng *rng);
KmStatus km_cu_vector_add_gauss_noise(KmCuVector *dst, double scale, KmRng *rng);
KmStatus km_cu_matrix_binarize_probs(KmCuMatrix *dst, const KmCuMatrix *probs, KmRng *rng);
KmStatus km_cu_vector_binarize_probs(KmCuVector *dst, const KmCuVector *probs, KmRng *rng);
int64_t km_cu_vector_rand_categorical(const KmCuVector *weights, KmRng *rng);

KM_END_DECLS
#endif
