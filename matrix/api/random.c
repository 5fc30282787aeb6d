/* The functions of <kmat/random.h>. */
#include <kmat/random.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/random.h"

KmStatus km_matrix_set_rand_uniform(KmMatrix *dst, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_UNIFORM, AS_DENSE(dst), AS_DENSE(dst), 0, rng));
}

KmStatus km_vector_set_rand_uniform(KmVector *dst, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_UNIFORM, AS_DENSE(dst), AS_DENSE(dst), 0, rng));
}

KmStatus km_matrix_set_randn(KmMatrix *dst, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_NORMAL, AS_DENSE(dst), AS_DENSE(dst), 0, rng));
}

KmStatus km_vector_set_randn(KmVector *dst, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_NORMAL, AS_DENSE(dst), AS_DENSE(dst), 0, rng));
}

KmStatus km_matrix_add_gauss_noise(KmMatrix *dst, double scale, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_ADD_NORMAL, AS_DENSE(dst), AS_DENSE(dst), scale, rng));
}

KmStatus km_vector_add_gauss_noise(KmVector *dst, double scale, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_ADD_NORMAL, AS_DENSE(dst), AS_DENSE(dst), scale, rng));
}

KmStatus km_matrix_binarize_probs(KmMatrix *dst, const KmMatrix *probs, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_BINARIZE, AS_DENSE(dst), AS_DENSE(probs), 0, rng));
}

KmStatus km_vector_binarize_probs(KmVector *dst, const KmVector *probs, KmRng *rng) {
  return KM_RUN(km_fill_random(KM_FILL_BINARIZE, AS_DENSE(dst), AS_DENSE(probs), 0, rng));
}

int64_t km_vector_rand_categorical(const KmVector *weights, KmRng *rng) {
  int64_t choice = -1;
  return KM_RUN_VALUE(km_draw_categorical(AS_DENSE(weights), rng, &choice), choice, -1);
}
