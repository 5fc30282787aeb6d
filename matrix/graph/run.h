/* Runs recorded operations. */
#ifndef KM_MATRIX_GRAPH_RUN_H
#define KM_MATRIX_GRAPH_RUN_H

#include "matrix/graph/operation_list.h"

/* Runs the node, or the operations into which its backend asks the front end to decompose it. */
KmStatus km_run_node(KmNode *node, int device_id);
/* Runs a list on the CPU, up to its first failure. */
KmStatus km_run_host_list(const KmOperationList *list);

#endif
