/* The Cu mirror of <kmat/affine.h>, which describes each type and function. */
#ifndef KMAT_CU_AFFINE_H
#define KMAT_CU_AFFINE_H

#include <kmat/affine.h>
#include <kmat/cu_types.h>

KM_BEGIN_DECLS

typedef struct KmCuAffine {
  const int64_t *offsets; /* in host memory */
  int offset_count;
  const KmCuVector *bias;
  KmActivation activation;
  const KmCuVector *scale, *shift;
  const KmCuMatrix *residual;
  double residual_scale;
} KmCuAffine;

typedef struct KmCuWeights {
  KmCuMatrix plain, packed;
  int parts;
} KmCuWeights;

KmStatus km_cu_matrix_affine(KmCuMatrix *dst, const KmCuMatrix *x, const KmCuMatrix *w,
                             const KmCuAffine *steps);
KmStatus km_cu_weights_prepare(KmCuWeights *weights, const KmCuMatrix *w, int offset_count);
void km_cu_weights_free(KmCuWeights *weights);
KmStatus km_cu_matrix_affine_prepared(KmCuMatrix *dst, const KmCuMatrix *x,
                                      const KmCuWeights *weights, const KmCuAffine *steps);

KM_END_DECLS
#endif
