/* The maps that can be fused, and views that differ by whole rows. */
#ifndef KM_MATRIX_GRAPH_MAP_NODES_H
#define KM_MATRIX_GRAPH_MAP_NODES_H

#include "matrix/graph/operation_list.h"

/* A real map with one output, whose operands have one compute dtype. */
typedef struct KmMapNode {
  const KmMapArgs *args;
  KmDense dst;
  struct {
    KmDense view;    /* has the shape of dst if KM_DIRECT, and otherwise one row */
    KmAccess access; /* KM_DIRECT, KM_PER_COL or KM_PER_ROW */
  } in[KM_MAX_MAP_INPUTS];
} KmMapNode;

bool km_match_map(const KmNode *node, KmMapNode *map);

/* Whether `view` has the columns of `base`, and starts *shift rows after it, which may be negative.
 */
bool km_find_row_shift(const KmDense *base, const KmDense *view, int64_t *shift);

#endif
