/* Optimizes a recorded list. Every value that the program can observe afterwards is still written.
 */
#ifndef KM_MATRIX_GRAPH_PLAN_H
#define KM_MATRIX_GRAPH_PLAN_H

#include <stdio.h>

#include "matrix/graph/graph_memory.h"
#include "matrix/graph/operation_list.h"

typedef struct KmPlanner {
  KmOperationList *list;
  const KmGraphMemory *memory;
} KmPlanner;

/* Applies to later recordings, on every thread. */
void km_set_fusion_enabled(bool is_enabled);

/* Runs the passes below, in their order, unless fusion is disabled. After a failure the list must
 * not be run. */
KmStatus km_optimize_list(const KmPlanner *planner);

/* Removes the fills and copies whose results nothing reads. */
void km_remove_dead_stores(const KmPlanner *planner);
/* Fuses each product with those that accumulate into its dst, and with the maps around them. */
KmStatus km_fuse_gemms(const KmPlanner *planner);
/* Splits off the rows of a fill that the next map does not overwrite, so that the two can fuse. */
KmStatus km_split_fills(const KmPlanner *planner);
/* Fuses maps, user kernels and reductions into chains. */
KmStatus km_fuse_chains(const KmPlanner *planner);
/* Packs weights in nodes of their own, where that saves time. */
KmStatus km_pack_shared_weights(const KmPlanner *planner);
/* Sets each node's `branch` and `predecessors`. */
KmStatus km_assign_branches(KmOperationList *list);

/* The estimated time of a node on the CPU, as the `work` of km_parallel_for. */
int64_t km_estimate_work(const KmNode *node);

/* Writes one line for each node. */
void km_print_list(FILE *out, const KmOperationList *list);

#endif
