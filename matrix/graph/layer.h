/* A product that is being fused with other operations into one layer. */
#ifndef KM_MATRIX_GRAPH_LAYER_H
#define KM_MATRIX_GRAPH_LAYER_H

#include "matrix/graph/map_nodes.h"

constexpr int KM_MAX_FUSED_TAPS = 16;

/* `row_count` rows of dst from dst_row on receive those of a from a_row on, times `weights`. */
typedef struct KmTap {
  int64_t dst_row, a_row, row_count;
  KmDense weights;
} KmTap;

/* The stages of KmEpilogue. An absent operand has no data. */
typedef struct KmLayerEpilogue {
  KmDense bias, activated, scale, shift, residual;
  KmActivation activation;
  double residual_scale;
} KmLayerEpilogue;

/* gemm.dst = the epilogue of (the product of `gemm` + gemm.beta * gemm.dst). If tap_count is 0,
 * `gemm` is a recorded layer; otherwise `taps` replace its b. */
typedef struct KmLayer {
  KmGemm gemm;
  int tap_count;
  KmTap taps[KM_MAX_FUSED_TAPS];
  KmLayerEpilogue epilogue;
} KmLayer;

/* These return false if the fusion is impossible, which leaves *layer invalid. They are listed in
 * the order in which they must be applied. */
bool km_begin_layer(KmLayer *layer, const KmNode *node);
/* `next` accumulates into rows of dst. */
bool km_add_tap(KmLayer *layer, const KmNode *next);
/* `map` precedes the layer, and writes the dst that it accumulates into. */
bool km_absorb_initializer(KmLayer *layer, const KmMapNode *map);
/* Makes beta * dst the residual. It cannot fail. */
void km_end_accumulation(KmLayer *layer);
/* `map` follows the layer, and reads its dst. That is no longer written, unless keeps_dst. */
bool km_append_map(KmLayer *layer, const KmMapNode *map, bool keeps_dst);

/* Whether a product without taps computes the layer. */
bool km_is_plain_product(const KmLayer *layer);
/* Creates a node for the layer, after any of the steps above. */
KmStatus km_create_layer_node(KmOperationList *list, const KmLayer *fused, KmNode **node);

#endif
