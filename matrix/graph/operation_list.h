/* The operations of a recorded graph, as copies that can be run any number of times. */
#ifndef KM_MATRIX_GRAPH_OPERATION_LIST_H
#define KM_MATRIX_GRAPH_OPERATION_LIST_H

#include "matrix/core/operation.h"

/* The maximum number of nodes that a GPU runs concurrently. */
constexpr int KM_MAX_BRANCHES = 4;

typedef struct KmNodeOperand {
  KmDense view;
  KmOperandUse use;
} KmNodeOperand;

/* A recorded operation, or the fusion of several. */
typedef struct KmNode {
  KmOperationKind kind;
  void *args;
  KmNodeOperand *operands; /* without the absent ones */
  int operand_count;
  int source_count; /* the number of recorded operations whose work it does */

  /* A chain's nodes, in order. Running them one at a time has the effect of running the chain. */
  struct KmNode **members;
  int member_count;
  bool runs_members; /* the backend cannot compile the chain */

  /* On a GPU, each branch runs its nodes in order, and a node also waits for the node of branch b
   * with index predecessors[b] - 1, unless that entry is 0. On the CPU, a node whose branch is not
   * 0 may run concurrently with the nodes before it, back to the last one whose branch is 0. */
  int branch;
  int predecessors[KM_MAX_BRANCHES];
} KmNode;

/* A zeroed struct is an empty list. */
typedef struct KmOperationList {
  int device_id;
  KmNode **nodes;
  int count, capacity;
  void **allocations; /* everything that the nodes point to */
  int allocation_count, allocation_capacity;
} KmOperationList;

/* Makes the list free `allocation` when it is cleared. Fails, after freeing it, if `allocation` is
 * null or memory is insufficient. */
KmStatus km_adopt_allocation(KmOperationList *list, void *allocation);
/* Returns zeroed memory that the list owns, or null after setting the error message. */
void *km_allocate_for_list(KmOperationList *list, size_t bytes);

/* Sets *node to a copy of the operation and of everything that its arguments point to, other than
 * elements. The list owns the copy, which is not yet one of its nodes. */
KmStatus km_create_node(KmOperationList *list, const KmOperation *operation, KmNode **node);
KmStatus km_insert_node(KmOperationList *list, int index, KmNode *node);
void km_remove_node(KmOperationList *list, int index);
void km_clear_operation_list(KmOperationList *list);

#endif
