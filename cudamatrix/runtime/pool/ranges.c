#include "cudamatrix/runtime/pool/ranges.h"

static int get_bin(size_t size) { return km_get_floor_class(size / KM_GRANULE); }

static void add_to_bin(KmPoolRange *range) {
  KmArena *arena = range->arena;
  const int bin = get_bin(range->size);
  range->is_free = true;
  range->previous = nullptr;
  km_push_pool_range(&arena->bins[bin], range);
  if (range->next) range->next->previous = range;
  arena->nonempty_bins[bin / 64] |= UINT64_C(1) << bin % 64;
}

void km_claim_pool_range(KmPoolRange *range) {
  range->is_free = false;
  if (range->next) range->next->previous = range->previous;
  if (range->previous) {
    range->previous->next = range->next;
    return;
  }
  const int bin = get_bin(range->size);
  range->arena->bins[bin] = range->next;
  if (!range->next) range->arena->nonempty_bins[bin / 64] &= ~(UINT64_C(1) << bin % 64);
}

KmPoolRange *km_find_free_range(const KmArena *arena, size_t size) {
  const int own_bin = get_bin(size);
  for (KmPoolRange *range = arena->bins[own_bin]; range; range = range->next) {
    if (range->size >= size) return range;
  }
  uint64_t above = ~UINT64_C(1) << own_bin % 64;
  for (int word = own_bin / 64; word < KM_CLASS_COUNT / 64; word++, above = ~UINT64_C(0)) {
    const uint64_t nonempty_bins = arena->nonempty_bins[word] & above;
    if (nonempty_bins) return arena->bins[word * 64 + __builtin_ctzll(nonempty_bins)];
  }
  return nullptr;
}

static void link_neighbours(KmPoolRange *left, KmPoolRange *right) {
  if (left) left->right = right;
  if (right) right->left = left;
}

void km_split_pool_range(KmPoolRange *range, size_t size, KmPoolRange *remainder) {
  remainder->data = range->data + size;
  remainder->size = range->size - size;
  remainder->arena = range->arena;
  range->size = size;
  link_neighbours(remainder, range->right);
  link_neighbours(range, remainder);
  add_to_bin(remainder);
}

static void merge_neighbour(KmPoolRange *range, KmPoolRange *neighbour,
                            KmPoolRange **unused_descriptors) {
  km_claim_pool_range(neighbour);
  range->size += neighbour->size;
  km_push_pool_range(unused_descriptors, neighbour);
}

void km_free_pool_range(KmPoolRange *range, KmPoolRange **unused_descriptors) {
  KmPoolRange *left = range->left, *right = range->right;
  if (left && left->is_free) {
    range->data = left->data;
    link_neighbours(left->left, range);
    merge_neighbour(range, left, unused_descriptors);
  }
  if (right && right->is_free) {
    link_neighbours(range, right->right);
    merge_neighbour(range, right, unused_descriptors);
  }
  add_to_bin(range);
}
