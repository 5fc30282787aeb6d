/* KmBlock, the metadata of every allocation. */
#ifndef KM_MATRIX_CORE_BLOCK_H
#define KM_MATRIX_CORE_BLOCK_H

#include <kmat/types.h>

/* KmMemory.device_id of host memory. GPU n has device_id n + 1. */
constexpr int KM_HOST = 0;

/* KmMemory.role. KM_NULL represents a null pointer, so that one check can report it. */
enum { KM_OWNER = 0, KM_VIEW, KM_INVALID, KM_NULL };

/* Hints about the integers last uploaded to a block. Allocation and kmat's writes clear `known`,
 * but writes through the data pointer do not, so kernels verify every hint. */
typedef struct KmIndexBounds {
  int32_t min, max;
  int32_t first_max, second_max; /* with the integers read as pairs */
  int32_t range_min, range_max;  /* over the pairs with first < second, and 0 */
  bool known;
  bool distinct; /* no non-negative value occurs twice */
  bool shared;   /* another library may write to the block, so `known` stays false */
} KmIndexBounds;

/* The block functions of one kind of memory. */
typedef struct KmBlockKind {
  /* Does nothing unless `generation` is current. Otherwise advances it, under the same lock as the
   * comparison and with an atomic store, and frees the memory unless it is retained. */
  void (*release)(struct KmBlock *block, uint32_t generation);
  /* Retains the memory for another library until a matching `remove_reference`, even if its owner
   * frees it. Returns false unless `generation` is current. */
  bool (*add_reference)(struct KmBlock *block, uint32_t generation);
  void (*remove_reference)(struct KmBlock *block);
} KmBlockKind;

/* A KmBlock is reused but never deallocated, so a stale struct can always read it. A struct, or a
 * view of it, is live while its generation equals the block's. Each kind of memory embeds a KmBlock
 * in a larger struct. */
typedef struct KmBlock {
  uint32_t generation; /* first: km_matrix_row_of reads it from user code */
  KmIndexBounds index_bounds;
  const KmBlockKind *kind;
  /* XORed with the block's address, this identifies the struct that owns the block. A graph
   * compares it with its recorded value to detect swaps. */
  uint64_t owner_tag;
} KmBlock;

static_assert(offsetof(KmBlock, generation) == 0, "<kmat/types.h> depends on this offset");

/* Invalidates the graphs that use `block`, which may be null. */
static inline void km_invalidate_owner(KmBlock *block) {
  if (block) block->owner_tag += UINT64_C(1) << 48 | 1;
}

/* Records that the owners of two blocks, which may be null, exchange them. A sequence of swaps
 * that returns a block to its owner restores its tag. */
static inline void km_swap_owners(KmBlock *a, KmBlock *b) {
  if (a && b) {
    const uint64_t difference = (uintptr_t)a ^ (uintptr_t)b, tag = a->owner_tag;
    a->owner_tag = b->owner_tag ^ difference;
    b->owner_tag = tag ^ difference;
  } else {
    km_invalidate_owner(a ? a : b);
  }
}

/* Sets *memory to the owner of `bytes` > 0 new bytes at *data, aligned to at least 64. */
typedef KmStatus (*KmAllocateFn)(int device_id, size_t bytes, KmMemory *memory, void **data);

/* The uses of storage that no operation reports. Allocation and release need no report: the GPU
 * backend knows the thread's queue and graph, and a release advances the block's generation. */
typedef enum KmStorageUse : uint8_t {
  KM_STORAGE_REFERENCED,  /* a view, a swap, an export, or a resize that keeps the block */
  KM_STORAGE_EMPTY,       /* the call skips work because the operand is empty */
  KM_STORAGE_HOST_READ,   /* the front end reads elements in host memory */
  KM_STORAGE_HOST_WRITTEN /* it writes them, and may read them */
} KmStorageUse;

/* Null unless a graph is being recorded or an extra queue exists. */
[[gnu::visibility("hidden")]] extern void (*km_storage_observer)(KmMemory memory, KmStorageUse use);

static inline void km_report_storage_use(KmMemory memory, KmStorageUse use) {
  void (*observe)(KmMemory, KmStorageUse) = __atomic_load_n(&km_storage_observer, __ATOMIC_RELAXED);
  if (__builtin_expect(observe != nullptr, 0)) observe(memory, use);
}

static inline bool km_memory_is_stale(KmMemory memory) {
  return memory.block &&
         __atomic_load_n(&memory.block->generation, __ATOMIC_RELAXED) != memory.generation;
}

static inline void km_memory_release(KmMemory memory) {
  if (memory.role == KM_OWNER && memory.block) {
    memory.block->kind->release(memory.block, memory.generation);
  }
}

#endif
