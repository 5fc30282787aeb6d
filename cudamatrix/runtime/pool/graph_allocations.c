#include <stdlib.h>

#include "base/error.h"
#include "cudamatrix/runtime/pool/state.h"

void km_open_graph_allocations(KmGraphAllocations *allocations, KmPool *pool) {
  km_pool_lock(pool);
  *allocations = (KmGraphAllocations){.pool = pool, .serial = ++pool->graph_count};
  km_pool_unlock(pool);
}

static KmStatus reserve_entry(KmGraphAllocations *allocations) {
  if (allocations->count < allocations->capacity) return KM_OK;
  const size_t capacity = 2 * allocations->capacity + 16;
  KmGraphBlock *entries = realloc(allocations->entries, capacity * sizeof *entries);
  if (!entries)
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for the list of a graph's blocks");
  allocations->entries = entries;
  allocations->capacity = capacity;
  return KM_OK;
}

static bool is_entry_current(const KmGraphBlock *entry) {
  const KmBlock *block = &entry->range->block;
  return !entry->is_operand ||
         (__atomic_load_n(&block->generation, __ATOMIC_RELAXED) == entry->generation &&
          block->owner_tag == entry->owner_tag);
}

static void retain_range(KmGraphAllocations *allocations, KmPoolRange *range) {
  if (range->last_graph_serial == allocations->serial) return;
  range->last_graph_serial = allocations->serial;
  range->ref_count++;
  allocations->entries[allocations->count++] =
      (KmGraphBlock){range, range->block.owner_tag, range->block.generation, true};
}

/* The smallest released block of at least `bytes` and at most about twice that. */
static KmPoolRange *reuse_released_range(KmGraphAllocations *allocations, size_t bytes) {
  KmPoolRange **best = nullptr;
  for (KmPoolRange **link = &allocations->released; *link; link = &(*link)->next) {
    const size_t size = (*link)->size;
    if (size < bytes || size / 2 > bytes + KM_GRANULE) continue;
    if (!best || size < (*best)->size) best = link;
  }
  return best ? km_pop_pool_range(best) : nullptr;
}

KmStatus km_allocate_for_graph(KmGraphAllocations *allocations, size_t bytes, KmMemory *memory,
                               void **data) {
  KM_TRY(reserve_entry(allocations));
  KmPool *pool = allocations->pool;
  km_pool_lock(pool);
  KmPoolRange *range = reuse_released_range(allocations, bytes);
  const KmStatus status = range ? KM_OK : km_obtain_range_after_polling(pool, bytes, &range);
  if (status == KM_OK) {
    range->allocating_graph = allocations;
    range->block.owner_tag = 0;
    retain_range(allocations, range);
    km_assign_range_owner(pool, range, bytes, memory, data);
  }
  km_pool_unlock(pool);
  return status;
}

KmStatus km_retain_for_graph(KmGraphAllocations *allocations, KmMemory memory) {
  if (!km_pool_owns(allocations->pool, memory)) return KM_OK;
  KmPoolRange *range = (KmPoolRange *)memory.block;
  KM_TRY(reserve_entry(allocations));
  km_pool_lock(allocations->pool);
  if (range->block.generation == memory.generation) retain_range(allocations, range);
  km_pool_unlock(allocations->pool);
  return KM_OK;
}

bool km_is_graph_temporary(const KmGraphAllocations *allocations, KmMemory memory) {
  return km_pool_owns(allocations->pool, memory) && km_memory_is_stale(memory) &&
         ((const KmPoolRange *)memory.block)->allocating_graph == allocations;
}

KmPoolRange *km_exchange_released_blocks(KmGraphAllocations *allocations, KmPoolRange *released) {
  km_pool_lock(allocations->pool);
  KmPoolRange *previous = allocations->released;
  allocations->released = released;
  km_pool_unlock(allocations->pool);
  return previous;
}

static bool are_entries_current(const KmGraphAllocations *allocations) {
  for (size_t i = 0; i < allocations->count; i++) {
    if (!is_entry_current(&allocations->entries[i])) return false;
  }
  return true;
}

void km_close_graph_allocations(KmGraphAllocations *allocations) {
  km_pool_lock(allocations->pool);
  /* A block that the graph allocated is an output if it still has an owner, else a temporary. */
  for (size_t i = 0; i < allocations->count; i++) {
    KmPoolRange *range = allocations->entries[i].range;
    if (range->allocating_graph != allocations) continue;
    allocations->entries[i] =
        (KmGraphBlock){range, 0, range->block.generation, range->requested_bytes != 0};
  }
  for (size_t i = 0; i < allocations->count; i++) {
    if (allocations->entries[i].range->allocating_graph == allocations)
      allocations->entries[i].range->allocating_graph = nullptr;
  }
  allocations->released = nullptr;
  allocations->is_repeatable = are_entries_current(allocations);
  km_pool_unlock(allocations->pool);
}

bool km_are_graph_operands_current(const KmGraphAllocations *allocations) {
  return allocations->is_repeatable && are_entries_current(allocations);
}

void km_track_graph_blocks(const KmGraphAllocations *allocations, int queue) {
  for (size_t i = 0; i < allocations->count; i++) {
    KmBlock *block = &allocations->entries[i].range->block;
    km_pool_track_retained_use(block, queue);
    if (block->index_bounds.known)
      block->index_bounds.known = false; /* threads that share weights only read */
  }
}

void km_release_graph_allocations(KmGraphAllocations *allocations) {
  for (size_t i = 0; i < allocations->count; i++)
    km_pool_remove_reference(&allocations->entries[i].range->block);
  free(allocations->entries);
  *allocations = (KmGraphAllocations){0};
}
