#include "matrix/graph/host_blocks.h"

#include <stdlib.h>

#include "matrix/core/operation.h"
#include "matrix/core/recording.h"

typedef struct KmHostBlockEntry {
  KmMemory memory;
  uint64_t owner_tag;
  bool is_operand; /* false for a temporary */
  bool is_reusable;
  /* Set if the body allocated the block. */
  void *data;
  size_t bytes;
} Entry;

static thread_local KmHostBlocks *open_blocks;

static Entry *find_entry(const KmHostBlocks *blocks, const KmBlock *block) {
  for (int64_t i = blocks->count - 1; i >= 0; i--) {
    if (blocks->entries[i].memory.block == block) return &blocks->entries[i];
  }
  return nullptr;
}

static KmStatus reserve_entry(KmHostBlocks *blocks) {
  if (blocks->count < blocks->capacity) return KM_OK;
  const int64_t capacity = 2 * blocks->capacity + 16;
  Entry *entries = realloc(blocks->entries, capacity * sizeof *entries);
  if (!entries)
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for the list of a graph's blocks");
  blocks->entries = entries;
  blocks->capacity = capacity;
  return KM_OK;
}

static KmStatus retain_block(void *context, KmMemory memory) {
  KmHostBlocks *blocks = context;
  KmBlock *block = memory.block;
  if (memory.device_id != KM_HOST || find_entry(blocks, block)) return KM_OK;
  KM_TRY(reserve_entry(blocks));
  if (block->kind->add_reference(block, memory.generation))
    blocks->entries[blocks->count++] = (Entry){memory, block->owner_tag, true};
  return KM_OK;
}

/* The smallest released block of at least `bytes` and at most twice that. Among equal ones, the
 * first is the most likely to be in a cache. */
static Entry *find_released_entry(const KmHostBlocks *blocks, size_t bytes) {
  Entry *best = nullptr;
  for (int64_t i = 0; i < blocks->count; i++) {
    Entry *entry = &blocks->entries[i];
    if (!entry->is_reusable || entry->bytes < bytes || entry->bytes / 2 > bytes) continue;
    if (km_memory_is_stale(entry->memory) && (!best || entry->bytes < best->bytes)) best = entry;
  }
  return best;
}

static KmStatus allocate_block(const KmHostHeap *heap, size_t bytes, KmMemory *memory,
                               void **data) {
  KmHostBlocks *blocks = open_blocks;
  Entry *entry = find_released_entry(blocks, bytes);
  if (!entry || !heap->reacquire(entry->memory.block, &entry->memory)) {
    KM_TRY(reserve_entry(blocks));
    entry = &blocks->entries[blocks->count];
    *entry = (Entry){.is_reusable = true, .bytes = bytes};
    KM_TRY(heap->allocate(KM_HOST, bytes, &entry->memory, &entry->data));
    entry->memory.block->kind->add_reference(entry->memory.block, entry->memory.generation);
    blocks->count++;
  }
  entry->owner_tag = entry->memory.block->owner_tag;
  *memory = entry->memory;
  *data = entry->data;
  return KM_OK;
}

static bool is_temporary(void *context, KmMemory memory) {
  if (!km_memory_is_stale(memory)) return false;
  const Entry *entry = find_entry(context, memory.block);
  return entry && entry->data;
}

static void end_reuse(void *context) {
  const KmHostBlocks *blocks = context;
  for (int64_t i = 0; i < blocks->count; i++)
    blocks->entries[i].is_reusable &= !km_memory_is_stale(blocks->entries[i].memory);
}

static KmStatus allocate_exclusive(void *context, size_t bytes, void **data) {
  KmHostBlocks *blocks = context;
  KmMemory memory;
  KM_TRY(km_get_backend(KM_HOST)->allocate(KM_HOST, bytes, &memory, data));
  const KmStatus status = retain_block(blocks, memory);
  if (status == KM_OK) blocks->entries[blocks->count - 1].is_operand = false;
  km_memory_release(memory);
  return status;
}

KmGraphMemory km_open_host_blocks(KmHostBlocks *blocks) {
  open_blocks = blocks;
  km_host_allocation_observer = allocate_block;
  return (KmGraphMemory){blocks, retain_block, is_temporary, end_reuse, allocate_exclusive};
}

static bool are_entries_current(const KmHostBlocks *blocks) {
  for (int64_t i = 0; i < blocks->count; i++) {
    const Entry *entry = &blocks->entries[i];
    if (entry->is_operand &&
        (km_memory_is_stale(entry->memory) || entry->memory.block->owner_tag != entry->owner_tag))
      return false;
  }
  return true;
}

void km_close_host_blocks(KmHostBlocks *blocks) {
  km_host_allocation_observer = nullptr;
  /* A block that the body allocated is an output if it still has an owner, else a temporary. */
  for (int64_t i = 0; i < blocks->count; i++) {
    Entry *entry = &blocks->entries[i];
    if (entry->data) entry->is_operand = !km_memory_is_stale(entry->memory);
  }
  blocks->is_repeatable = are_entries_current(blocks);
}

bool km_are_host_blocks_current(const KmHostBlocks *blocks) {
  return blocks->is_repeatable && are_entries_current(blocks);
}

void km_release_host_blocks(KmHostBlocks *blocks) {
  for (int64_t i = 0; i < blocks->count; i++) {
    KmBlock *block = blocks->entries[i].memory.block;
    block->kind->remove_reference(block);
  }
  free(blocks->entries);
  *blocks = (KmHostBlocks){};
}
