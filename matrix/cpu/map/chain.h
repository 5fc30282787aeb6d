/* A chain on the CPU. Its steps run in their usual loops, one tile at a time, so that intermediate
 * values stay in the cache. */
#ifndef KM_MATRIX_CPU_MAP_CHAIN_H
#define KM_MATRIX_CPU_MAP_CHAIN_H

#include "matrix/core/chain.h"

constexpr int KM_CHAIN_ALIGNMENT = 64;

typedef struct KmChainPlan {
  const KmChainArgs *chain;
  int64_t rows, cols; /* of the traversal, which may be one row of all the elements */
  int64_t tile_rows, tile_cols, tiles_per_row, tile_count;
  /* A variable that is never observed, or that has a storage-only dtype, is in a thread's buffer at
   * this byte offset, in the compute dtype. For any other it is -1. */
  int64_t buffer_offsets[KM_MAX_CHAIN_VARIABLES];
  int64_t buffer_bytes;
  bool prefetches;
} KmChainPlan;

/* Runs tiles [begin, end). A reduction over columns adds to `sums` instead of its own output. */
typedef KmStatus KmRunChainTilesFn(const KmChainPlan *plan, int64_t begin, int64_t end,
                                   char *buffer, double *sums);

#endif
