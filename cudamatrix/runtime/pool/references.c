/* References that retain a block after its owner releases it, and external memory. */
#include "base/error.h"
#include "cudamatrix/runtime/pool/state.h"

bool km_pool_add_reference(KmBlock *block, uint32_t generation) {
  KmPoolRange *range = (KmPoolRange *)block;
  km_pool_lock(range->pool);
  const bool is_live = block->generation == generation;
  if (is_live) {
    range->ref_count++;
    block->index_bounds = (KmIndexBounds){.shared = true};
  }
  km_pool_unlock(range->pool);
  return is_live;
}

/* Unlocks the pool first: the wait may be long, and the deleter may call kmat. */
static void release_external_block(KmPool *pool, KmPoolRange *range) {
  const KmExternalMemory external = range->external;
  const uint64_t users = range->users | pool->exposed_queues;
  range->external = (KmExternalMemory){0};
  __atomic_store_n(&range->users, 1, __ATOMIC_RELAXED);
  km_push_pool_range(&pool->unused_descriptors, range);
  km_pool_unlock(pool);
  if (pool->source->wait_for_queues) pool->source->wait_for_queues(pool->device_id, users);
  external.deleter(external.context);
}

void km_pool_remove_reference(KmBlock *block) {
  KmPoolRange *range = (KmPoolRange *)block;
  KmPool *pool = range->pool;
  km_pool_lock(pool);
  if (--range->ref_count == 0) {
    block->index_bounds.shared = false;
    if (range->external.deleter) {
      release_external_block(pool, range);
      return;
    }
    if (!range->requested_bytes) km_pool_recycle_range(pool, range);
  }
  km_pool_unlock(pool);
}

KmStatus km_pool_import_memory(KmPool *pool, KmExternalMemory external, KmMemory *memory) {
  km_pool_lock(pool);
  const KmStatus status = km_reserve_descriptors(pool);
  if (status == KM_OK) {
    KmPoolRange *range = km_pop_pool_range(&pool->unused_descriptors);
    range->external = external;
    range->size = 0;
    range->ref_count = 1; /* the owner's reference */
    range->block.index_bounds = (KmIndexBounds){.shared = true};
    pool->stats.live_blocks++;
    *memory = (KmMemory){&range->block, range->block.generation, pool->device_id, KM_OWNER};
  }
  km_pool_unlock(pool);
  return status;
}
