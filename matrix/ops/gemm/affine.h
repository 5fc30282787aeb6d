/* The front end of the affine layer. */
#ifndef KM_MATRIX_OPS_GEMM_AFFINE_H
#define KM_MATRIX_OPS_GEMM_AFFINE_H

#include "matrix/core/gemm.h"

/* KmAffine and KmWeights, for both APIs. */
typedef struct KmDenseAffine {
  const int64_t *offsets;
  int offset_count, row_step;
  KmEpilogue epilogue;
  KmNormKind norm_kind;
  KmInputNorm input_norm;
} KmDenseAffine;

typedef struct KmWeightsFormat {
  int tap_count; /* 0 for empty weights; km_prepare_dense_weights treats 0 as 1 */
  bool is_quantized;
  int block_size;
} KmWeightsFormat;

/* `unpacked` and `packed` are empty unless the backend asks for them. */
typedef struct KmDenseWeights {
  int64_t rows, cols;
  KmDtype dtype;
  KmWeightsFormat format;
  KmDense unpacked, packed;
} KmDenseWeights;

KmStatus km_count_taps(int offset_count, int *tap_count);

KmStatus km_run_affine(const KmDense *dst, const KmDense *x, const KmDense *w,
                       const KmDenseAffine *options);
KmStatus km_run_prepared_affine(const KmDense *dst, const KmDense *x, const KmDenseWeights *weights,
                                const KmDenseAffine *options);
/* Validates the shapes of dst, a and b and the rows that `options` selects, and sets the taps. */
KmStatus km_set_layer_taps(KmGemm *gemm, const KmDenseAffine *options);
/* Validates the operands of an epilogue, except `activated`. */
KmStatus km_check_epilogue(const KmDense *dst, const KmEpilogue *epilogue);
/* Runs a valid layer, and decomposes it if the backend has no kernel for it. a.cols may be 0. */
KmStatus km_run_layer(const KmGemm *gemm);

/* A null output is omitted. */
typedef struct KmAffineDerivs {
  const KmDense *x, *w, *bias;
} KmAffineDerivs;

KmStatus km_backprop_affine(const KmAffineDerivs *derivs, const KmDense *x, const KmDense *w,
                            const KmDense *dst_deriv, const KmDenseAffine *options);

KmStatus km_prepare_dense_weights(KmDenseWeights *weights, const KmDense *w,
                                  KmWeightsFormat format);
/* Checks that `weights` is prepared and live, and that a layer can combine it with dst. */
KmStatus km_check_dense_weights(const KmDense *dst, const KmDenseWeights *weights);
/* Sets the fields of a layer that describe b. The layer then points into `weights`. */
void km_set_layer_weights(KmGemm *gemm, const KmDenseWeights *weights);
void km_free_dense_weights(KmDenseWeights *weights);

#endif
