/* The pool's fast paths and its settings. */
#include <pthread.h>
#include <stdlib.h>

#include "cudamatrix/runtime/pool/host_pool.h"
#include "cudamatrix/runtime/pool/state.h"

/* Every pool is locked across a fork, so that the child can free its objects. */
static KmPool *pools;
static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_all_pools(void) {
  pthread_mutex_lock(&pools_lock);
  for (KmPool *pool = pools; pool; pool = pool->next) km_pool_lock(pool);
}

static void unlock_all_pools(void) {
  for (KmPool *pool = pools; pool; pool = pool->next) km_pool_unlock(pool);
  pthread_mutex_unlock(&pools_lock);
}

/* Registered first, so it runs last before a fork: a thread that holds another lock may need a
 * pool's. */
[[gnu::constructor(101)]] static void register_fork_handlers(void) {
  pthread_atfork(lock_all_pools, unlock_all_pools, unlock_all_pools);
}

/* Needs pools_lock. */
static KmPool *create_pool(const KmChunkSource *source, int device_id) {
  KmPool *pool = calloc(1, sizeof *pool);
  if (!pool) return nullptr;
  pool->source = source;
  pool->device_id = (uint16_t)device_id;
  pool->next = pools;
  pools = pool;
  return pool;
}

KmPool *km_create_pool(const KmChunkSource *source, int device_id) {
  pthread_mutex_lock(&pools_lock);
  KmPool *pool = create_pool(source, device_id);
  pthread_mutex_unlock(&pools_lock);
  return pool;
}

KmStatus km_ensure_host_pool(KmPool *_Atomic *pool, const KmChunkSource *source, bool is_caching) {
  if (*pool) return KM_OK;
  pthread_mutex_lock(&pools_lock);
  KmPool *created = *pool ? nullptr : create_pool(source, KM_HOST);
  if (created) {
    created->is_disabled = !is_caching;
    *pool = created;
  }
  pthread_mutex_unlock(&pools_lock);
  return *pool ? KM_OK : KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for a pool");
}

KmStatus km_pool_allocate(KmPool *pool, size_t bytes, KmMemory *memory, void **data) {
  KmPoolRange *range;
  km_pool_lock(pool);
  const KmStatus status = km_obtain_range(pool, bytes, &range);
  if (status == KM_OK) km_assign_range_owner(pool, range, bytes, memory, data);
  km_pool_unlock(pool);
  return status;
}

static inline void cache_range(KmPool *pool, KmPoolRange *range) {
  if (range->size_class) {
    km_push_pool_range(&pool->cache[range->size_class], range);
  } else if (range->arena) {
    km_free_pool_range(range, &pool->unused_descriptors);
  } else {
    km_return_chunk(pool, range);
  }
  if (__builtin_expect(km_pool_should_trim(pool), 0)) km_return_idle_chunks(pool);
}

static inline void recycle_range(KmPool *pool, KmPoolRange *range) {
  if (__builtin_expect(pool->extra_queues == 0, 1)) {
    cache_range(pool, range);
  } else {
    km_add_pending_block(pool, range);
  }
}

void km_pool_cache_range(KmPool *pool, KmPoolRange *range) { cache_range(pool, range); }
void km_pool_recycle_range(KmPool *pool, KmPoolRange *range) { recycle_range(pool, range); }

static void release_block(KmBlock *block, uint32_t generation) {
  KmPoolRange *range = (KmPoolRange *)block;
  KmPool *pool = range->pool;
  km_pool_lock(pool);
  if (block->generation == generation) {
    __atomic_store_n(&block->generation, generation + 1, __ATOMIC_RELAXED);
    pool->stats.live_blocks--;
    pool->stats.live_bytes -= (int64_t)range->requested_bytes;
    pool->slack_bytes -= (int64_t)(range->size - range->requested_bytes);
    range->requested_bytes = 0;
    if (__builtin_expect(range->ref_count == 0, 1)) {
      recycle_range(pool, range);
    } else if (range->external.deleter) {
      km_pool_unlock(pool);
      km_pool_remove_reference(block);
      return;
    } else if (range->allocating_graph && range->ref_count == 1) {
      km_push_pool_range(&range->allocating_graph->released, range);
    }
  }
  km_pool_unlock(pool);
}

const KmBlockKind km_pool_kind = {release_block, km_pool_add_reference, km_pool_remove_reference};

bool km_pool_owns(const KmPool *pool, KmMemory memory) {
  return memory.block && memory.block->kind == &km_pool_kind &&
         ((KmPoolRange *)memory.block)->pool == pool;
}

KmPoolStats km_pool_get_stats(KmPool *pool) {
  km_pool_lock(pool);
  const KmPoolStats stats = pool->stats;
  km_pool_unlock(pool);
  return stats;
}

void km_pool_reset_peak_stats(KmPool *pool) {
  km_pool_lock(pool);
  pool->stats.peak_live_bytes = pool->stats.live_bytes;
  pool->stats.peak_reserved_bytes = pool->stats.reserved_bytes;
  km_pool_unlock(pool);
}

static void trim_pool(KmPool *pool) {
  km_drain_pending_blocks(pool);
  km_return_idle_chunks(pool);
}

void km_pool_free_idle_memory(KmPool *pool) {
  km_pool_lock(pool);
  trim_pool(pool);
  km_pool_unlock(pool);
}

void km_pool_set_limit(KmPool *pool, int64_t cap) {
  km_pool_lock(pool);
  pool->cap = cap;
  if (km_pool_should_trim(pool)) trim_pool(pool);
  km_pool_unlock(pool);
}

void km_pool_set_caching(KmPool *pool, bool is_enabled) {
  km_pool_lock(pool);
  pool->is_disabled = !is_enabled;
  if (pool->is_disabled) trim_pool(pool);
  km_pool_unlock(pool);
}
