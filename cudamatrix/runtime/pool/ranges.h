/* Chunks divided into ranges, with the free ranges binned by size. The descriptors are in host
 * memory, because the host cannot follow links in a GPU's. These functions do not lock. */
#ifndef KM_CUDAMATRIX_RUNTIME_POOL_RANGES_H
#define KM_CUDAMATRIX_RUNTIME_POOL_RANGES_H

#include "cudamatrix/runtime/pool/pool.h"

/* Sizes are multiples of KM_GRANULE. Each doubling of the size spans 2^KM_CLASS_BITS classes. */
enum {
  KM_GRANULE = 256,
  KM_CLASS_BITS = 5,
  KM_SIZE_BITS = 48,
  KM_CLASS_COUNT = (KM_SIZE_BITS - 8 - KM_CLASS_BITS + 1) << KM_CLASS_BITS,
};

/* The ranges of a chunk partition it and are linked by `left` and `right`. No two free ranges are
 * adjacent. */
typedef struct KmPoolRange {
  KmBlock block;
  char *data;
  struct KmPoolRange *next; /* in a bin, a cache, pending_free or unused_descriptors */
  struct KmPool *pool;
  size_t requested_bytes; /* by its owner; 0 if it has none */
  int size_class;
  int ref_count; /* from graphs, exports, and the owner of external memory */
  struct KmGraphAllocations *allocating_graph; /* the open graph that allocated it */
  uint64_t last_graph_serial;                  /* of the last graph that retained it */
  size_t size;
  struct KmPoolRange *previous; /* in a bin */
  struct KmPoolRange *left, *right;
  struct KmArena *arena; /* NULL for a chunk that is never split or reused */
  bool is_free;
  /* Bit sets of queues. For a cached, free or unused descriptor, `users` is the default queue. */
  uint64_t users;
  uint64_t previous_owner_queue; /* the one queue, if any, that may still have work of the previous
                                    owner */
  uint64_t released_at;          /* in pending_free: the pool's release_count */
  KmExternalMemory external;     /* set for external memory, which is in no chunk */
} KmPoolRange;

/* A set of chunks. bins[c] lists its free ranges of class c, and bit c of `nonempty_bins` is set if
 * that list is not empty. */
typedef struct KmArena {
  KmPoolRange *bins[KM_CLASS_COUNT];
  uint64_t nonempty_bins[KM_CLASS_COUNT / 64];
} KmArena;

/* The last class whose size is at most this many granules. */
static inline int km_get_floor_class(size_t granules) {
  const int shift = 63 - KM_CLASS_BITS - __builtin_clzll(granules | 1 << KM_CLASS_BITS);
  return (shift << KM_CLASS_BITS) + (int)(granules >> shift);
}

/* The first class whose size is at least `bytes` > 0. */
static inline int km_get_ceiling_class(size_t bytes) {
  return km_get_floor_class((bytes - 1) / KM_GRANULE) + 1;
}

static inline size_t km_get_class_size(int size_class) {
  const int doublings = size_class >> KM_CLASS_BITS, shift = doublings ? doublings - 1 : 0;
  return ((size_t)(size_class - (shift << KM_CLASS_BITS)) << shift) * KM_GRANULE;
}

static inline bool km_range_is_chunk(const KmPoolRange *range) {
  return !range->left && !range->right;
}

/* A free range of at least `size` bytes from the lowest class that has one, or NULL. */
KmPoolRange *km_find_free_range(const KmArena *arena, size_t size);
/* Removes a free range from its bin. */
void km_claim_pool_range(KmPoolRange *range);
/* Shrinks a claimed range to `size`. The descriptor `remainder` becomes the remainder, which is
 * free. */
void km_split_pool_range(KmPoolRange *range, size_t size, KmPoolRange *remainder);
/* Frees a range and merges it with free neighbours, whose descriptors go to the list
 * `unused_descriptors`. */
void km_free_pool_range(KmPoolRange *range, KmPoolRange **unused_descriptors);

static inline void km_push_pool_range(KmPoolRange **list, KmPoolRange *range) {
  range->next = *list;
  *list = range;
}

static inline KmPoolRange *km_pop_pool_range(KmPoolRange **list) {
  KmPoolRange *range = *list;
  if (range) *list = range->next;
  return range;
}

#endif
