/* How a graph keeps the memory of its device. */
#ifndef KM_MATRIX_GRAPH_GRAPH_MEMORY_H
#define KM_MATRIX_GRAPH_GRAPH_MEMORY_H

#include "matrix/core/block.h"

/* While the body runs, the graph reuses the blocks that it has allocated and released. */
typedef struct KmGraphMemory {
  void *context;
  /* Keeps a block from reuse, and makes the graph depend on its current generation and owner. */
  KmStatus (*retain)(void *context, KmMemory memory);
  /* Whether the body both allocated and released `memory`. */
  bool (*is_temporary)(void *context, KmMemory memory);
  /* Ends the reuse of the blocks released so far, because deferred operations will use them. */
  void (*end_reuse)(void *context);
  /* Allocates memory that no other allocation shares, until the graph is freed. On the CPU it is
   * called only after the body has returned. */
  KmStatus (*allocate_exclusive)(void *context, size_t bytes, void **data);
} KmGraphMemory;

#endif
