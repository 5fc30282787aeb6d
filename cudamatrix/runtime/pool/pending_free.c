/* Blocks that several queues use. While an extra queue is open, a released block stays in
 * pending_free until every queue that used it has completed an event recorded after the release.
 * Events are recorded only when an allocation misses, so a release costs no driver call.
 *
 * A block that only one queue has used can go directly to that queue's next request. If its new
 * owner then uses it on another queue, that queue first waits for the previous one. */
#include "cudamatrix/runtime/pool/state.h"

constexpr int MAX_SEARCH_COUNT =
    32; /* how many of the latest pending blocks a queue searches for one of its own */

static uint64_t get_queue_bit(int queue) { return UINT64_C(1) << queue; }

static void set_users(KmPoolRange *range, uint64_t users) {
  __atomic_store_n(&range->users, users, __ATOMIC_RELAXED);
}

static KmPoolRange *remove_pending_block(KmPool *pool, KmPoolRange **link) {
  pool->pending_bytes -= (int64_t)(*link)->size;
  return km_pop_pool_range(link);
}

static void recycle_pending_block(KmPool *pool, KmPoolRange **link) {
  KmPoolRange *range = remove_pending_block(pool, link);
  set_users(range, get_queue_bit(0));
  range->previous_owner_queue = 0;
  km_pool_cache_range(pool, range);
}

static void recycle_completed_blocks(KmPool *pool) {
  pool->awaited_queues = 0;
  for (KmPoolRange **link = &pool->pending_free; *link;) {
    uint64_t busy_queues = 0;
    for (uint64_t remaining = (*link)->users; remaining; remaining &= remaining - 1) {
      const int queue = __builtin_ctzll(remaining);
      if (pool->events[queue].completed_at < (*link)->released_at)
        busy_queues |= get_queue_bit(queue);
    }
    pool->awaited_queues |= busy_queues;
    if (busy_queues) {
      link = &(*link)->next;
    } else {
      recycle_pending_block(pool, link);
    }
  }
}

/* Recycles the blocks whose queues are complete, and records an event in each other awaited queue.
 */
static void poll_queue_events(KmPool *pool, bool should_wait) {
  bool has_progress = false;
  for (uint64_t remaining = pool->awaited_queues; remaining; remaining &= remaining - 1) {
    const int queue = __builtin_ctzll(remaining);
    KmQueueEvent *event = &pool->events[queue];
    if (event->recorded_at > event->completed_at &&
        pool->source->query_event(pool->device_id, queue, should_wait)) {
      event->completed_at = event->recorded_at;
      has_progress = true;
    }
  }
  if (has_progress) recycle_completed_blocks(pool);
  for (uint64_t remaining = pool->awaited_queues; remaining; remaining &= remaining - 1) {
    const int queue = __builtin_ctzll(remaining);
    KmQueueEvent *event = &pool->events[queue];
    if (event->recorded_at > event->completed_at) continue;
    pool->source->record_event(pool->device_id, queue);
    event->recorded_at = pool->release_count;
  }
}

void km_drain_pending_blocks(KmPool *pool) {
  while (pool->pending_free) poll_queue_events(pool, true);
}

void km_add_pending_block(KmPool *pool, KmPoolRange *range) {
  set_users(range, range->users | pool->exposed_queues);
  range->released_at = ++pool->release_count;
  pool->awaited_queues |= range->users;
  pool->pending_bytes += (int64_t)range->size;
  km_push_pool_range(&pool->pending_free, range);
  if (!range->users) recycle_pending_block(pool, &pool->pending_free);
  if (!range->arena || km_pool_should_trim(pool)) km_drain_pending_blocks(pool);
}

static KmPoolRange *reuse_own_pending_block(KmPool *pool, int queue, size_t bytes) {
  if (pool->exposed_queues & ~get_queue_bit(queue)) return nullptr;
  KmPoolRange **link = &pool->pending_free;
  for (int search_count = 0; *link && search_count < MAX_SEARCH_COUNT;
       search_count++, link = &(*link)->next) {
    const size_t size = (*link)->size;
    if ((*link)->users != get_queue_bit(queue) || size < bytes ||
        size - bytes > size / 4 + KM_GRANULE) {
      continue;
    }
    (*link)->previous_owner_queue = get_queue_bit(queue);
    return remove_pending_block(pool, link);
  }
  return nullptr;
}

KmStatus km_obtain_range_after_polling(KmPool *pool, size_t bytes, KmPoolRange **range) {
  if (!pool->cache[km_get_cache_class(bytes)]) {
    poll_queue_events(pool, false);
    /* A host that runs far ahead of its queues would otherwise fill the device. */
    while (pool->pending_bytes > 2 * pool->stats.peak_live_bytes + KM_MAX_CACHED_BYTES) {
      poll_queue_events(pool, true);
    }
  }
  const KmStatus status = km_obtain_range(pool, bytes, range);
  if (status != KM_ERR_MEMORY || !pool->pending_free) return status;
  km_drain_pending_blocks(pool);
  return km_obtain_range(pool, bytes, range);
}

KmStatus km_pool_allocate_on_queue(KmPool *pool, int queue, size_t bytes, KmMemory *memory,
                                   void **data) {
  km_pool_lock(pool);
  KmPoolRange *range = reuse_own_pending_block(pool, queue, bytes);
  const KmStatus status = range ? KM_OK : km_obtain_range_after_polling(pool, bytes, &range);
  if (status == KM_OK) {
    set_users(range, get_queue_bit(queue));
    km_assign_range_owner(pool, range, bytes, memory, data);
  }
  km_pool_unlock(pool);
  return status;
}

static void add_user(KmPool *pool, KmPoolRange *range, int queue) {
  if (range->users & get_queue_bit(queue)) return;
  if (range->previous_owner_queue) {
    pool->source->order_queues(pool->device_id, queue,
                               __builtin_ctzll(range->previous_owner_queue));
  }
  set_users(range, range->users | get_queue_bit(queue));
}

static bool has_user(const KmPoolRange *range, int queue) {
  return __atomic_load_n(&range->users, __ATOMIC_RELAXED) & get_queue_bit(queue);
}

void km_pool_track_use(KmMemory memory, int queue) {
  KmPoolRange *range = (KmPoolRange *)memory.block;
  if (!range || range->block.kind != &km_pool_kind || has_user(range, queue)) return;
  km_pool_lock(range->pool);
  if (range->block.generation == memory.generation) add_user(range->pool, range, queue);
  km_pool_unlock(range->pool);
}

void km_pool_track_retained_use(KmBlock *block, int queue) {
  KmPoolRange *range = (KmPoolRange *)block;
  if (has_user(range, queue)) return;
  km_pool_lock(range->pool);
  add_user(range->pool, range, queue);
  km_pool_unlock(range->pool);
}

void km_pool_open_queue(KmPool *pool, int queue) {
  km_pool_lock(pool);
  pool->extra_queues |= get_queue_bit(queue);
  km_pool_unlock(pool);
}

static void visit_descriptors(KmPool *pool, void (*visit)(KmPool *, KmPoolRange *, int),
                              int queue) {
  for (KmDescriptorBatch *batch = pool->batches; batch; batch = batch->next) {
    for (int i = 0; i < KM_BATCH_SIZE; i++) visit(pool, &batch->descriptors[i], queue);
  }
}

static void wait_for_previous_owner(KmPool *pool, KmPoolRange *range, int queue) {
  if (range->previous_owner_queue && (range->requested_bytes || range->ref_count))
    add_user(pool, range, queue);
}

void km_pool_expose_queue(KmPool *pool, int queue) {
  km_pool_lock(pool);
  if (!(pool->exposed_queues & get_queue_bit(queue)))
    visit_descriptors(pool, wait_for_previous_owner, queue);
  pool->exposed_queues |= get_queue_bit(queue);
  km_pool_unlock(pool);
}

static void remove_user(KmPool *pool, KmPoolRange *range, int queue) {
  set_users(range, pool->extra_queues ? range->users & ~get_queue_bit(queue) : get_queue_bit(0));
  range->previous_owner_queue &= pool->extra_queues ? ~get_queue_bit(queue) : 0;
}

void km_pool_close_queue(KmPool *pool, int queue) {
  km_pool_lock(pool);
  pool->extra_queues &= ~get_queue_bit(queue);
  pool->exposed_queues &= ~get_queue_bit(queue);
  pool->events[queue].completed_at = pool->events[queue].recorded_at = pool->release_count;
  visit_descriptors(pool, remove_user, queue);
  while (!pool->extra_queues && pool->pending_free)
    recycle_pending_block(pool, &pool->pending_free);
  recycle_completed_blocks(pool);
  km_pool_unlock(pool);
}
