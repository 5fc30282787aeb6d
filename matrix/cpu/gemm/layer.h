/* kmat's tiled CPU kernel, for affine layers and for products of any real dtypes. */
#ifndef KM_MATRIX_CPU_GEMM_LAYER_H
#define KM_MATRIX_CPU_GEMM_LAYER_H

#include "matrix/core/gemm.h"
#include "matrix/cpu/variants.h"

/* Up to this many rows, the kernel reads unpacked weights in place instead of transposing them. */
constexpr int KM_MAX_UNPACKED_ROWS = 32;

/* Instructions that a variant uses if the processor has them. */
typedef struct KmGemmExtensions {
  bool has_int8_dot, has_bf16_dot;
} KmGemmExtensions;

/* For the selected instruction set. */
KmGemmExtensions km_get_gemm_extensions(void);

/* Runs a real product or a layer that has neither `lower` nor input_norm. The result does not
 * depend on the thread count. On failure dst is unchanged. */
typedef KmStatus KmRunTiledGemmFn(const KmGemm *gemm);
typedef KmStatus KmRunEpilogueFn(const KmEpilogueArgs *args);
typedef int64_t KmCountPackedElementsFn(const KmPackWeightsArgs *args);
typedef KmStatus KmPackWeightsFn(const KmPackWeightsArgs *args);

#endif
