/* A thread-safe pool over any source of memory.
 *
 * A released block enters the cache of its size class, and the next request of that class takes it.
 * Only a request that misses takes a larger cached block, splits a free range, evicts cached blocks
 * so that they merge with their neighbours, or allocates a new chunk from the source. Blocks are
 * reused immediately while there is only one in-order queue; pending_free.c handles several queues.
 */
#ifndef KM_CUDAMATRIX_RUNTIME_POOL_POOL_H
#define KM_CUDAMATRIX_RUNTIME_POOL_POOL_H

#include <kmat/device.h>

#include "matrix/core/block.h"

/* A queue is identified by its number. The default queue is number 0, and is always open. */
constexpr int KM_MAX_QUEUES = 64;

/* All functions except `wait_for_queues` are called with the pool locked. */
typedef struct KmChunkSource {
  /* After KM_ERR_MEMORY the pool may retry with fewer bytes; any other failure is final. */
  KmStatus (*allocate_chunk)(int device_id, size_t bytes, void **data);
  void (*free_chunk)(int device_id, void *data);
  /* The next three are needed only if an extra queue is opened. Each queue has one event, which
   * `record_event` moves to the queue's current end. With `should_wait`, `query_event` waits until
   * the event is complete. */
  void (*record_event)(int device_id, int queue);
  bool (*query_event)(int device_id, int queue, bool should_wait);
  /* Orders the later work of `queue` after the work that `earlier_queue` has now. */
  void (*order_queues)(int device_id, int queue, int earlier_queue);
  /* Waits for the queues in a bit set. NULL if the source has no queues. */
  void (*wait_for_queues)(int device_id, uint64_t queues);
} KmChunkSource;

typedef struct KmExternalMemory {
  void (*deleter)(void *context);
  void *context;
} KmExternalMemory;

typedef struct KmPool KmPool;

/* Returns NULL if host memory runs out. A pool is never destroyed, because stale structs point to
 * its blocks. */
KmPool *km_create_pool(const KmChunkSource *source, int device_id);

/* Has the contract of KmAllocateFn. */
KmStatus km_pool_allocate(KmPool *pool, size_t bytes, KmMemory *memory, void **data);

/* Whether the block behind `memory`, if there is one, came from this pool. */
bool km_pool_owns(const KmPool *pool, KmMemory memory);

KmPoolStats km_pool_get_stats(KmPool *pool);
void km_pool_reset_peak_stats(KmPool *pool);
void km_pool_free_idle_memory(KmPool *pool);
void km_pool_set_limit(KmPool *pool, int64_t cap);
void km_pool_set_caching(KmPool *pool, bool is_enabled);

/* After this call and before any work of its own, the new queue must wait for the default queue. */
void km_pool_open_queue(KmPool *pool, int queue);
/* The queue must have finished. */
void km_pool_close_queue(KmPool *pool, int queue);
/* Records that other code has this queue's stream, so the queue may use any block untracked. */
void km_pool_expose_queue(KmPool *pool, int queue);
/* While an extra queue is open, the first function replaces km_pool_allocate, and km_pool_track_use
 * must precede any other queue's work on a block. That ignores memory that is stale or not from a
 * pool. */
KmStatus km_pool_allocate_on_queue(KmPool *pool, int queue, size_t bytes, KmMemory *memory,
                                   void **data);
void km_pool_track_use(KmMemory memory, int queue);
/* km_pool_track_use for a pool's block that the caller has retained, which may have no owner. */
void km_pool_track_retained_use(KmBlock *block, int queue);

/* Creates a block for external memory, so that it is tracked like the pool's own. When it has no
 * owner and no reference, the pool waits for its queues and calls its deleter, with no lock held.
 */
KmStatus km_pool_import_memory(KmPool *pool, KmExternalMemory external, KmMemory *memory);

/* A block that a graph retains, with the state that the graph depends on. */
typedef struct KmGraphBlock {
  struct KmPoolRange *range;
  uint64_t owner_tag;
  uint32_t generation;
  bool is_operand; /* false for a temporary */
} KmGraphBlock;

/* The blocks of one graph, which no other allocation receives even after their owners release them.
 * Until it is closed, it reuses the blocks that it allocated. One thread at a time may use it. */
typedef struct KmGraphAllocations {
  KmPool *pool;
  uint64_t serial;
  KmGraphBlock *entries;
  size_t count, capacity;
  struct KmPoolRange *released; /* the blocks that it allocated and that now have no owner */
  bool is_repeatable;           /* set on closing: no operand changed its owner while it was open */
} KmGraphAllocations;

void km_open_graph_allocations(KmGraphAllocations *allocations, KmPool *pool);
KmStatus km_allocate_for_graph(KmGraphAllocations *allocations, size_t bytes, KmMemory *memory,
                               void **data);
/* Adds the block behind `memory`, if it is live and from this pool. */
KmStatus km_retain_for_graph(KmGraphAllocations *allocations, KmMemory memory);
/* Whether `allocations`, which is open, allocated `memory`, and its owner has released it. */
bool km_is_graph_temporary(const KmGraphAllocations *allocations, KmMemory memory);
/* Replaces the list of blocks that km_allocate_for_graph may reuse, and returns the old one. */
struct KmPoolRange *km_exchange_released_blocks(KmGraphAllocations *allocations,
                                                struct KmPoolRange *released);
void km_close_graph_allocations(KmGraphAllocations *allocations);
/* Whether a replay equals a call of the body: no operand has been freed, reallocated or swapped
 * since its first use. `allocations` must be closed. */
bool km_are_graph_operands_current(const KmGraphAllocations *allocations);
/* Must precede a replay on `queue`, which uses the blocks and may write to them. */
void km_track_graph_blocks(const KmGraphAllocations *allocations, int queue);
/* Releases the blocks of `allocations`, which must be closed. */
void km_release_graph_allocations(KmGraphAllocations *allocations);

#endif
