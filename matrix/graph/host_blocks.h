/* The host memory that a graph for the CPU uses. */
#ifndef KM_MATRIX_GRAPH_HOST_BLOCKS_H
#define KM_MATRIX_GRAPH_HOST_BLOCKS_H

#include "matrix/graph/graph_memory.h"

/* A zeroed struct is empty and closed. */
typedef struct KmHostBlocks {
  struct KmHostBlockEntry *entries;
  int64_t count, capacity;
  bool is_repeatable; /* set on closing: no operand changed its owner while it was open */
} KmHostBlocks;

/* Until km_close_host_blocks, this thread's recording allocates its host memory for `blocks`. */
KmGraphMemory km_open_host_blocks(KmHostBlocks *blocks);
void km_close_host_blocks(KmHostBlocks *blocks);
/* Whether no operand has been freed, reallocated or swapped since its first use. */
bool km_are_host_blocks_current(const KmHostBlocks *blocks);
void km_release_host_blocks(KmHostBlocks *blocks);

#endif
