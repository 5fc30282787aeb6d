/* The pool's slow path: when to split, evict, grow and trim. */
#include <stdlib.h>

#include "base/error.h"
#include "base/inline.h"
#include "cudamatrix/runtime/pool/state.h"

enum {
  PAGE_BYTES = 2 << 20, /* the driver's mapping granularity */
  SMALL_BYTES = 32 << 10,
  MAX_GROWTH_BYTES = 256 << 20,
  NEAR_CLASSES = 12, /* a block of up to about 1.3 times the size counts as an exact match */
  FAR_CLASSES = 128, /* 16 times */
};

/* A request needs at most two descriptors: for a new chunk and for its remainder. */
KmStatus km_reserve_descriptors(KmPool *pool) {
  if (pool->unused_descriptors && pool->unused_descriptors->next) return KM_OK;
  KmDescriptorBatch *batch = calloc(1, sizeof *batch);
  if (!batch)
    return KM_FAIL(KM_ERR_MEMORY, "cannot allocate host memory for the pool's descriptors");
  batch->next = pool->batches;
  pool->batches = batch;
  for (KmPoolRange *descriptor = batch->descriptors;
       descriptor < batch->descriptors + KM_BATCH_SIZE; descriptor++) {
    descriptor->block.kind = &km_pool_kind;
    descriptor->pool = pool;
    descriptor->users = 1;
    km_push_pool_range(&pool->unused_descriptors, descriptor);
  }
  return KM_OK;
}

static KmStatus allocate_chunk(KmPool *pool, KmArena *arena, int64_t size, KmPoolRange **chunk) {
  KmPoolStats *stats = &pool->stats;
  if (pool->cap && stats->reserved_bytes + size > pool->cap) {
    return KM_FAIL(KM_ERR_MEMORY, "the pool's cap is %" PRId64 " bytes", pool->cap);
  }
  void *data;
  KM_TRY(pool->source->allocate_chunk(pool->device_id, size, &data));
  stats->driver_allocations++;
  stats->reserved_bytes += size;
  stats->peak_reserved_bytes = km_max(stats->peak_reserved_bytes, stats->reserved_bytes);
  KmPoolRange *range = *chunk = km_pop_pool_range(&pool->unused_descriptors);
  range->data = data;
  range->size = size;
  range->arena = arena;
  range->left = range->right = nullptr;
  return KM_OK;
}

void km_return_chunk(KmPool *pool, KmPoolRange *chunk) {
  pool->source->free_chunk(pool->device_id, chunk->data);
  pool->stats.driver_frees++;
  pool->stats.reserved_bytes -= (int64_t)chunk->size;
  km_push_pool_range(&pool->unused_descriptors, chunk);
}

static void return_free_chunks(KmPool *pool, KmArena *arena) {
  for (int bin = 0; bin < KM_CLASS_COUNT; bin++) {
    for (KmPoolRange *range = arena->bins[bin], *next; range; range = next) {
      next = range->next;
      if (!km_range_is_chunk(range)) continue;
      km_claim_pool_range(range);
      km_return_chunk(pool, range);
    }
  }
}

/* Frees cached blocks of one class until a free range has `size` bytes, and returns that range. */
static KmPoolRange *evict_class(KmPool *pool, int size_class, size_t size) {
  for (KmPoolRange *range; (range = km_pop_pool_range(&pool->cache[size_class]));) {
    km_free_pool_range(range, &pool->unused_descriptors);
    if (range->size >= size) return range;
  }
  return nullptr;
}

void km_return_idle_chunks(KmPool *pool) {
  for (int c = 1; c < KM_CACHED_CLASS_COUNT; c++) evict_class(pool, c, SIZE_MAX);
  return_free_chunks(pool, &pool->small);
  return_free_chunks(pool, &pool->large);
}

/* Starts with the smallest class that is large enough, then tries smaller classes. */
static KmPoolRange *evict_cached_blocks(KmPool *pool, const KmArena *arena, size_t size) {
  const int first_large = km_get_ceiling_class(SMALL_BYTES) + 1;
  const int begin = arena == &pool->small ? 1 : first_large;
  const int end = arena == &pool->small ? first_large : KM_CACHED_CLASS_COUNT;
  const int own_class = (int)km_min(km_get_ceiling_class(size), end);
  KmPoolRange *range = nullptr;
  for (int c = own_class; !range && c < end; c++) range = evict_class(pool, c, size);
  for (int c = own_class - 1; !range && c >= begin; c--) range = evict_class(pool, c, size);
  return range;
}

/* Growth is proportional to the live bytes, so that the driver is called rarely. */
static int64_t compute_chunk_size(const KmPool *pool, const KmArena *arena, int64_t size) {
  const int64_t growth_bytes =
      arena == &pool->small ? 0 : km_min(pool->stats.live_bytes / 32, MAX_GROWTH_BYTES);
  return km_round_up(km_max(size, growth_bytes), PAGE_BYTES);
}

static KmStatus allocate_chunk_with_retry(KmPool *pool, KmArena *arena, int64_t size,
                                          KmPoolRange **range) {
  const int64_t preferred_size = arena ? compute_chunk_size(pool, arena, size) : size;
  const KmStatus status = allocate_chunk(pool, arena, preferred_size, range);
  return status == KM_ERR_MEMORY && size < preferred_size ? allocate_chunk(pool, arena, size, range)
                                                          : status;
}

/* Shrinks each oversized block to the class that its owner requested, unless a queue may be using
 * the remainder. */
static KmStatus shrink_oversized_blocks(KmPool *pool) {
  for (KmDescriptorBatch *batch = pool->batches; batch; batch = batch->next) {
    for (KmPoolRange *range = batch->descriptors; range < batch->descriptors + KM_BATCH_SIZE;
         range++) {
      if (!range->requested_bytes || !range->size_class || range->ref_count ||
          range->previous_owner_queue)
        continue;
      const int size_class = km_get_ceiling_class(range->requested_bytes);
      if (size_class == range->size_class) continue;
      KmPoolRange *remainder = km_pop_pool_range(&pool->unused_descriptors);
      km_split_pool_range(range, km_get_class_size(size_class), remainder);
      range->size_class = size_class;
      pool->slack_bytes -= (int64_t)remainder->size;
      km_claim_pool_range(remainder); /* freeing it again merges it with a free neighbour */
      km_free_pool_range(remainder, &pool->unused_descriptors);
      KM_TRY(km_reserve_descriptors(pool));
    }
  }
  return KM_OK;
}

/* After the source fails: any free range of either arena, or else a new chunk after the free ones
 * are returned. */
static KmStatus allocate_after_trim(KmPool *pool, KmArena *arena, int64_t size,
                                    KmPoolRange **range) {
  KM_TRY(shrink_oversized_blocks(pool));
  km_return_idle_chunks(pool);
  if (arena) {
    *range = km_find_free_range(&pool->large, size);
    if (!*range) *range = km_find_free_range(&pool->small, size);
    if (*range) {
      km_claim_pool_range(*range);
      return KM_OK;
    }
  }
  return allocate_chunk_with_retry(pool, arena, size, range);
}

static KmStatus grow_pool(KmPool *pool, KmArena *arena, int64_t size, KmPoolRange **range) {
  const KmStatus status = allocate_chunk_with_retry(pool, arena, size, range);
  return status == KM_ERR_MEMORY ? allocate_after_trim(pool, arena, size, range) : status;
}

/* The first class in (after, last] that has a cached block, or 0. */
static int find_next_cached_class(const KmPool *pool, int after, int last) {
  last = (int)km_min(last, KM_CACHED_CLASS_COUNT - 1);
  for (int c = after + 1; c <= last; c++) {
    if (pool->cache[c]) return c;
  }
  return 0;
}

/* A much larger cached block, unless it is the last that a request of its own size could use. */
static KmPoolRange *take_oversized_block(KmPool *pool, int size_class) {
  const int c = find_next_cached_class(pool, size_class + NEAR_CLASSES, size_class + FAR_CLASSES);
  const bool is_surplus =
      c && (pool->cache[c]->next || find_next_cached_class(pool, c, KM_CACHED_CLASS_COUNT));
  return is_surplus ? km_pop_pool_range(&pool->cache[c]) : nullptr;
}

static void split_range(KmPool *pool, KmPoolRange *range, int64_t size, int size_class) {
  /* A block in the tail of a huge block's last page would keep the chunk from being trimmed. */
  const int64_t min_remainder = size_class ? 1 : PAGE_BYTES;
  if ((int64_t)range->size - size >= min_remainder) {
    km_split_pool_range(range, size, km_pop_pool_range(&pool->unused_descriptors));
  }
  range->size_class = size_class;
}

/* A busy pool uses a larger cached block without splitting it, because splitting would eventually
 * leave no range for the next large request. It merges cached blocks only when the reserved bytes
 * far exceed the peak of live bytes. If the pool is mostly idle, or slack_bytes is large, the
 * requested sizes have changed, and it merges much sooner. */
static KmStatus find_range(KmPool *pool, int64_t size, int size_class, KmPoolRange **result) {
  KmArena *arena = size <= SMALL_BYTES ? &pool->small : &pool->large;
  const int64_t live = pool->stats.live_bytes + size, reserved = pool->stats.reserved_bytes;
  const bool is_busy = 4 * live > reserved && 4 * pool->slack_bytes < reserved;
  KmPoolRange *range = km_find_free_range(arena, size);
  if (!range && is_busy && size_class && (*result = take_oversized_block(pool, size_class)))
    return KM_OK;
  const int64_t growth_bytes = compute_chunk_size(pool, arena, size),
                grown_bytes = reserved + growth_bytes;
  const int64_t peak = km_max(pool->stats.peak_live_bytes, live);
  if (!range && grown_bytes > peak + peak / (is_busy ? 2 : 8))
    range = evict_cached_blocks(pool, arena, size);
  if (!range && grown_bytes > 2 * peak + KM_MAX_CACHED_BYTES) km_return_idle_chunks(pool);
  /* A small block would keep a far larger chunk from being trimmed or used entirely. */
  if (range && !(km_range_is_chunk(range) && (int64_t)range->size > 16 * growth_bytes)) {
    km_claim_pool_range(range);
  } else {
    KM_TRY(grow_pool(pool, arena, size, &range));
  }
  split_range(pool, range, size, size_class);
  *result = range;
  return KM_OK;
}

static KmStatus allocate_range(KmPool *pool, size_t bytes, int size_class, KmPoolRange **range) {
  if (bytes >> (KM_SIZE_BITS - 1)) return KM_FAIL(KM_ERR_MEMORY, "the limit is 2^47 bytes");
  KM_TRY(km_reserve_descriptors(pool));
  if (pool->is_disabled) {
    KM_TRY(grow_pool(pool, nullptr, (int64_t)bytes, range));
    (*range)->size_class = 0;
    return KM_OK;
  }
  const int64_t size =
      size_class ? (int64_t)km_get_class_size(size_class) : km_round_up((int64_t)bytes, KM_GRANULE);
  return find_range(pool, size, size_class, range);
}

KmStatus km_allocate_uncached(KmPool *pool, size_t bytes, int size_class, KmPoolRange **range) {
  const int near_class =
      size_class ? find_next_cached_class(pool, size_class, size_class + NEAR_CLASSES) : 0;
  *range = km_pop_pool_range(&pool->cache[near_class]);
  if (*range) return KM_OK;
  const KmStatus status = allocate_range(pool, bytes, size_class, range);
  if (status == KM_ERR_MEMORY && pool->device_id != KM_HOST) {
    km_add_error_context(
        "cannot allocate %zu bytes on GPU %d, where %" PRId64 " are live and %" PRId64 " reserved",
        bytes, pool->device_id - 1, pool->stats.live_bytes, pool->stats.reserved_bytes);
  }
  return status;
}
