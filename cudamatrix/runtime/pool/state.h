/* The pool's internal state. Unless a comment says otherwise, these functions need the pool locked.
 */
#ifndef KM_CUDAMATRIX_RUNTIME_POOL_STATE_H
#define KM_CUDAMATRIX_RUNTIME_POOL_STATE_H

#include "cudamatrix/runtime/pool/lock.h"
#include "cudamatrix/runtime/pool/pool.h"
#include "cudamatrix/runtime/pool/ranges.h"

/* Blocks of up to 64 MiB are rounded up to their size class and cached. Rounding would waste too
 * much of a larger block, so those have class 0, whose cache stays empty. */
enum {
  KM_MAX_CACHED_BYTES = 64 << 20,
  KM_CACHED_CLASS_COUNT = ((26 - 8 - KM_CLASS_BITS + 1) << KM_CLASS_BITS) + 1
};

constexpr int KM_BATCH_SIZE = 64;

typedef struct KmDescriptorBatch {
  KmPoolRange descriptors[KM_BATCH_SIZE];
  struct KmDescriptorBatch *next;
} KmDescriptorBatch;

/* The pool's release_count when a queue's event was last recorded, and at the latest recording that
 * is known to be complete. */
typedef struct KmQueueEvent {
  uint64_t recorded_at, completed_at;
} KmQueueEvent;

struct KmPool {
  KmLock lock;
  bool is_disabled;
  uint16_t device_id;
  uint64_t extra_queues; /* the bit set of those that are open */
  KmPoolStats stats;
  int64_t slack_bytes; /* the size of the live blocks minus the bytes that their owners requested */
  KmPoolRange *cache[KM_CACHED_CLASS_COUNT];
  int64_t cap;
  uint64_t graph_count;            /* the number of KmGraphAllocations opened */
  KmPoolRange *unused_descriptors; /* descriptors that are not in use */
  KmDescriptorBatch *batches;
  const KmChunkSource *source;
  KmPool *next; /* in the list of all pools */
  /* Small blocks have chunks of their own, so that one cannot keep a large chunk from being
   * trimmed. */
  KmArena small, large;
  KmPoolRange *pending_free; /* released blocks that a queue may still use, latest first */
  int64_t pending_bytes;
  uint64_t release_count;                  /* the number of blocks that have entered pending_free */
  uint64_t awaited_queues, exposed_queues; /* bit sets */
  KmQueueEvent events[KM_MAX_QUEUES];
};

static inline void km_pool_lock(KmPool *pool) { km_acquire_lock(&pool->lock); }
static inline void km_pool_unlock(KmPool *pool) { km_release_lock(&pool->lock); }

/* KmBlock.kind of every pool's blocks. Its functions lock the pool. */
extern const KmBlockKind km_pool_kind;
bool km_pool_add_reference(KmBlock *block, uint32_t generation);
void km_pool_remove_reference(KmBlock *block);

/* Whether the pool should return every unused chunk to the source. */
static inline bool km_pool_should_trim(const KmPool *pool) {
  return pool->is_disabled || (pool->cap && pool->stats.reserved_bytes > pool->cap);
}

/* Recycles a range that has no owner and no reference. */
void km_pool_recycle_range(KmPool *pool, KmPoolRange *range);
/* The same, for a range that no extra queue can be using. */
void km_pool_cache_range(KmPool *pool, KmPoolRange *range);

void km_add_pending_block(KmPool *pool, KmPoolRange *range);
/* Waits until pending_free is empty. */
void km_drain_pending_blocks(KmPool *pool);
/* km_obtain_range, after recycling the pending blocks that are complete. It waits for others if too
 * many bytes are pending or memory runs out. */
KmStatus km_obtain_range_after_polling(KmPool *pool, size_t bytes, KmPoolRange **range);

/* Ensures that two descriptors are unused. */
KmStatus km_reserve_descriptors(KmPool *pool);
/* Allocates a range of `bytes` after a miss in the cache of `size_class`. */
KmStatus km_allocate_uncached(KmPool *pool, size_t bytes, int size_class, KmPoolRange **range);
/* Returns to the source a range that spans a chunk and is in no list. */
void km_return_chunk(KmPool *pool, KmPoolRange *chunk);
/* Empties the caches and returns every free chunk to the source. */
void km_return_idle_chunks(KmPool *pool);

static inline int km_get_cache_class(size_t bytes) {
  return bytes <= KM_MAX_CACHED_BYTES ? km_get_ceiling_class(bytes) : 0;
}

static inline KmStatus km_obtain_range(KmPool *pool, size_t bytes, KmPoolRange **range) {
  const int size_class = km_get_cache_class(bytes);
  *range = km_pop_pool_range(&pool->cache[size_class]);
  return __builtin_expect(*range != nullptr, 1)
             ? KM_OK
             : km_allocate_uncached(pool, bytes, size_class, range);
}

static inline void km_assign_range_owner(KmPool *pool, KmPoolRange *range, size_t bytes,
                                         KmMemory *memory, void **data) {
  KmPoolStats *stats = &pool->stats;
  stats->live_blocks++;
  stats->live_bytes += (int64_t)bytes;
  if (stats->live_bytes > stats->peak_live_bytes) stats->peak_live_bytes = stats->live_bytes;
  pool->slack_bytes += (int64_t)(range->size - bytes);
  range->requested_bytes = bytes;
  range->block.index_bounds.known = false;
  *memory = (KmMemory){&range->block, range->block.generation, pool->device_id, KM_OWNER};
  *data = range->data;
}

#endif
