#include "matrix/cpu/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "matrix/core/recording.h"

constexpr int ALIGNMENT = 64;
constexpr int HUGE_PAGE_BYTES = 2 << 20;

typedef struct HostBlock {
  KmBlock block;
  void *allocation;
  struct HostBlock *next_unused;
  int ref_count;
  bool has_owner;
} HostBlock;

static pthread_mutex_t block_lock = PTHREAD_MUTEX_INITIALIZER;
static HostBlock *unused_blocks;

static void lock_blocks(void) { pthread_mutex_lock(&block_lock); }
static void unlock_blocks(void) { pthread_mutex_unlock(&block_lock); }

[[gnu::constructor]] static void register_fork_handlers(void) {
  pthread_atfork(lock_blocks, unlock_blocks, unlock_blocks);
}

/* If the block has no owner and no reference, recycles it and returns the memory to free after
 * unlocking. */
static void *recycle_if_unreferenced(HostBlock *host) {
  if (host->has_owner || host->ref_count) return nullptr;
  void *allocation = host->allocation;
  host->allocation = nullptr;
  host->next_unused = unused_blocks;
  unused_blocks = host;
  return allocation;
}

static void release_block(KmBlock *block, uint32_t generation) {
  HostBlock *host = (HostBlock *)block;
  void *allocation = nullptr;
  lock_blocks();
  if (block->generation == generation) {
    __atomic_store_n(&block->generation, generation + 1, __ATOMIC_RELAXED);
    host->has_owner = false;
    allocation = recycle_if_unreferenced(host);
  }
  unlock_blocks();
  free(allocation);
}

static bool add_reference(KmBlock *block, uint32_t generation) {
  lock_blocks();
  const bool is_live = block->generation == generation;
  if (is_live) {
    ((HostBlock *)block)->ref_count++;
    block->index_bounds = (KmIndexBounds){.shared = true};
  }
  unlock_blocks();
  return is_live;
}

static void remove_reference(KmBlock *block) {
  HostBlock *host = (HostBlock *)block;
  lock_blocks();
  if (--host->ref_count == 0) block->index_bounds.shared = false;
  void *allocation = recycle_if_unreferenced(host);
  unlock_blocks();
  free(allocation);
}

static HostBlock *acquire_block(void) {
  static const KmBlockKind kind = {release_block, add_reference, remove_reference};
  lock_blocks();
  HostBlock *host = unused_blocks;
  if (host) unused_blocks = host->next_unused;
  unlock_blocks();
  if (host) return host;
  host = calloc(1, sizeof *host);
  if (host) host->block.kind = &kind;
  return host;
}

static char *align_up(char *address, uintptr_t alignment) {
  return address + (-(uintptr_t)address % alignment);
}

static KmStatus allocate_block(int, size_t bytes, KmMemory *memory, void **data) {
  /* glibc's aligned allocations are several times slower than malloc. */
  char *allocation = malloc(bytes + ALIGNMENT - 1);
  HostBlock *host = allocation ? acquire_block() : nullptr;
  if (!host) {
    free(allocation);
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu bytes: out of host memory", bytes);
  }
  if (bytes >= 2 * HUGE_PAGE_BYTES) {
    char *first = align_up(allocation, HUGE_PAGE_BYTES);
    madvise(first, (size_t)(allocation + bytes - first) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
            MADV_HUGEPAGE);
  }
  host->allocation = allocation;
  host->has_owner = true;
  host->block.index_bounds.known = false;
  *memory = (KmMemory){&host->block, host->block.generation, KM_HOST, KM_OWNER};
  *data = align_up(allocation, ALIGNMENT);
  return KM_OK;
}

static bool reacquire_block(KmBlock *block, KmMemory *memory) {
  HostBlock *host = (HostBlock *)block;
  lock_blocks();
  const bool is_available = !host->has_owner && host->ref_count == 1;
  if (is_available) {
    host->has_owner = true;
    *memory = (KmMemory){block, block->generation, KM_HOST, KM_OWNER};
  }
  unlock_blocks();
  return is_available;
}

KmStatus km_host_allocate(int device_id, size_t bytes, KmMemory *memory, void **data) {
  static const KmHostHeap heap = {allocate_block, reacquire_block};
  if (km_is_recording() && km_host_allocation_observer)
    return km_host_allocation_observer(&heap, bytes, memory, data);
  return allocate_block(device_id, bytes, memory, data);
}
