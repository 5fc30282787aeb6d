/* Conversions between KmWeights and KmDenseWeights. */
#ifndef KM_MATRIX_API_WEIGHTS_OPERANDS_H
#define KM_MATRIX_API_WEIGHTS_OPERANDS_H

#include <kmat/affine.h>

#include "matrix/api/dense_operands.h"
#include "matrix/ops/gemm/affine.h"

/* Either matrix may be empty, which a graph must not take for a skipped operand. */
static inline KmDenseWeights from_weights(const KmWeights *w) {
  if (!w) return (KmDenseWeights){0};
  return (KmDenseWeights){w->rows,
                          w->cols,
                          w->dtype,
                          {w->tap_count, w->is_quantized, w->block_size},
                          from_resizable_matrix(&w->unpacked, "weights"),
                          from_resizable_matrix(&w->packed, "weights")};
}

static inline KmWeights to_weights(const KmDenseWeights *w) {
  return (KmWeights){w->rows,
                     w->cols,
                     w->dtype,
                     w->format.is_quantized,
                     w->format.block_size,
                     km_get_span_bytes(&w->unpacked) + km_get_span_bytes(&w->packed),
                     to_matrix(&w->unpacked),
                     to_matrix(&w->packed),
                     w->format.tap_count};
}

#endif
