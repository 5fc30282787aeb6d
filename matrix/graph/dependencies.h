/* The dependencies between the nodes of a list, from the addresses of their operands. */
#ifndef KM_MATRIX_GRAPH_DEPENDENCIES_H
#define KM_MATRIX_GRAPH_DEPENDENCIES_H

#include "matrix/graph/plan.h"

/* A pass looks this many nodes away for one to fuse with. */
constexpr int KM_FUSION_WINDOW = 32;

/* km_views_overlap, for views whose own rows may overlap. */
bool km_may_overlap(const KmDense *a, const KmDense *b);
/* Whether every byte of `inner` is a byte of `outer`. It may give a false negative. */
bool km_view_contains(const KmDense *outer, const KmDense *inner);
bool km_node_accesses(const KmNode *node, const KmDense *view);
/* Whether exchanging the two nodes could change a result. */
bool km_nodes_conflict(const KmNode *a, const KmNode *b);

/* Returns the index of the nearest node after `index` (direction 1) or before it (-1) that accesses
 * `view`, or -1 if there is none within the window. */
int km_find_access(const KmOperationList *list, int index, int direction, const KmDense *view);

/* Whether neither a later node nor the program can read what `view` holds after node `index`. */
bool km_is_dead_after(const KmPlanner *planner, int index, const KmDense *view);

/* Reorders the nodes from `first` to `second`, which are within the window, so that the two are
 * adjacent. Returns the new index of the first, or -1 if some node must stay between them. */
int km_make_adjacent(KmOperationList *list, int first, int second);

#endif
