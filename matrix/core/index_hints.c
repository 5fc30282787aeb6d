#include "matrix/core/index_hints.h"

#include <stdlib.h>

#include "matrix/core/index_validation.h"

/* Also returns false if the bitmap would need more memory than the values do. */
static bool are_distinct(const int32_t *values, int64_t count, int32_t max) {
  if (max < 0) return true;
  const int64_t word_count = max / 64 + 1;
  uint64_t *seen = word_count <= count / 2 + 4096 ? calloc(word_count, sizeof *seen) : nullptr;
  bool distinct = seen != nullptr;
  for (int64_t i = 0; distinct && i < count; i++) {
    if (values[i] < 0) continue;
    const uint64_t bit = (uint64_t)1 << values[i] % 64;
    distinct = !(seen[values[i] / 64] & bit);
    seen[values[i] / 64] |= bit;
  }
  free(seen);
  return distinct;
}

static bool can_cache_hints(const KmDense *array) {
  return km_get_device_id(array) != KM_HOST && array->memory.block &&
         array->memory.role == KM_OWNER;
}

static void find_pair_bounds(KmIndexBounds *hints, const int32_t *values, int64_t pair_count) {
  hints->first_max = hints->second_max = INT32_MIN;
  for (int64_t i = 0; i < pair_count; i++) {
    const int32_t first = values[2 * i], second = values[2 * i + 1];
    hints->first_max = (int32_t)km_max(hints->first_max, first);
    hints->second_max = (int32_t)km_max(hints->second_max, second);
    hints->range_min = (int32_t)km_min(hints->range_min, first < second ? first : 0);
    hints->range_max = (int32_t)km_max(hints->range_max, first < second ? second : 0);
  }
}

void km_cache_index_hints(const KmDense *array, const int32_t *values) {
  if (!can_cache_hints(array) || array->memory.block->index_bounds.shared) return;
  KmIndexBounds hints = {.known = true};
  int64_t min, max;
  km_find_host_bounds(&(KmDense){(void *)values, 1, array->cols, array->cols, KM_I32}, &min, &max);
  hints.min = (int32_t)min;
  hints.max = (int32_t)max;
  find_pair_bounds(&hints, values, array->cols / 2);
  hints.distinct = are_distinct(values, array->cols, hints.max);
  array->memory.block->index_bounds = hints;
}

const KmIndexBounds *km_get_index_hints(const KmDense *array) {
  const KmBlock *block = array->memory.block;
  return block && block->index_bounds.known ? &block->index_bounds : nullptr;
}

bool km_are_hints_valid_for(const KmIndexBounds *hints, const KmIndexes *list) {
  if (list->stride == 1) return km_are_bounds_valid(list, hints->min, hints->max);
  /* Blocks are aligned, so this detects a view that starts in the middle of a pair. */
  if ((uintptr_t)list->data % sizeof(KmIndexEntry) != 0) return false;
  if (list->kind == KM_INDEX_RANGE) return hints->range_min >= 0 && hints->range_max <= list->rows;
  return hints->min >= 0 && hints->first_max < list->rows && hints->second_max < list->cols;
}
