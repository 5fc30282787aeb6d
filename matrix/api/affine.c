/* The functions of <kmat/affine.h>. */
#include <kmat/affine.h>

#include "matrix/api/weights_operands.h"
#include "matrix/ops/gemm/affine.h"

/* A KmAffine converted for the front end, and the operands that it points to. */
typedef struct AffineStorage {
  KmDenseAffine affine;
  KmDense bias, scale, shift, residual, norm_gain, norm_bias;
} AffineStorage;

static const KmDense *convert_vector(KmDense *storage, const KmVector *v, const char *name) {
  if (!v) return nullptr;
  *storage = from_vector(v, name);
  return storage;
}

static const KmDenseAffine *convert_affine(AffineStorage *storage, const KmAffine *options) {
  static const KmAffine empty;
  if (!options) options = &empty;
  storage->residual = from_matrix(options->residual, "options->residual");
  storage->affine = (KmDenseAffine){
      options->offsets,
      options->offset_count,
      options->row_step,
      {convert_vector(&storage->bias, options->bias, "options->bias"),
       convert_vector(&storage->scale, options->scale, "options->scale"),
       convert_vector(&storage->shift, options->shift, "options->shift"),
       options->residual ? &storage->residual : nullptr, options->residual_scale,
       options->activation},
      options->input_norm,
      {convert_vector(&storage->norm_gain, options->norm_gain, "options->norm_gain"),
       convert_vector(&storage->norm_bias, options->norm_bias, "options->norm_bias"),
       options->norm_epsilon, options->input_norm == KM_RMS_NORM}};
  return &storage->affine;
}

static KmStatus prepare_weights(KmWeights *weights, const KmMatrix *w, KmWeightsFormat format) {
  if (!weights) return KM_FAIL(KM_ERR_ARGUMENT, "weights is a null pointer");
  KmDenseWeights updated = from_weights(weights);
  KM_TRY(km_prepare_dense_weights(&updated, AS_DENSE(w), format));
  *weights = to_weights(&updated);
  return KM_OK;
}

KmStatus km_matrix_affine(KmMatrix *dst, const KmMatrix *x, const KmMatrix *w,
                          const KmAffine *options) {
  AffineStorage storage;
  return KM_RUN(
      km_run_affine(AS_DENSE(dst), AS_DENSE(x), AS_DENSE(w), convert_affine(&storage, options)));
}

KmStatus km_weights_prepare(KmWeights *weights, const KmMatrix *w, int offset_count) {
  return KM_RUN(prepare_weights(weights, w, (KmWeightsFormat){offset_count}));
}

KmStatus km_weights_prepare_quantized(KmWeights *weights, const KmMatrix *w, int offset_count,
                                      int block_size) {
  return KM_RUN(prepare_weights(weights, w, (KmWeightsFormat){offset_count, true, block_size}));
}

void km_weights_free(KmWeights *weights) {
  if (!weights) return;
  KmDenseWeights updated = from_weights(weights);
  km_free_dense_weights(&updated);
  *weights = to_weights(&updated);
}

KmStatus km_matrix_affine_prepared(KmMatrix *dst, const KmMatrix *x, const KmWeights *weights,
                                   const KmAffine *options) {
  AffineStorage storage;
  const KmDenseWeights prepared = from_weights(weights);
  return KM_RUN(km_run_prepared_affine(AS_DENSE(dst), AS_DENSE(x), &prepared,
                                       convert_affine(&storage, options)));
}

KmStatus km_matrix_backprop_affine(KmMatrix *x_deriv, KmMatrix *w_deriv, KmVector *bias_deriv,
                                   const KmMatrix *x, const KmMatrix *w, const KmMatrix *dst_deriv,
                                   const KmAffine *options) {
  AffineStorage storage;
  const KmAffineDerivs derivs = {x_deriv ? AS_DENSE(x_deriv) : nullptr,
                                 w_deriv ? AS_DENSE(w_deriv) : nullptr,
                                 bias_deriv ? AS_DENSE(bias_deriv) : nullptr};
  return KM_RUN(km_backprop_affine(&derivs, AS_DENSE(x), AS_DENSE(w), AS_DENSE(dst_deriv),
                                   convert_affine(&storage, options)));
}
