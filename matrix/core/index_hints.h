/* The KmIndexBounds that are cached when an index array is uploaded. They are only hints, because a
 * user can write through the array's data pointer. */
#ifndef KM_MATRIX_CORE_INDEX_HINTS_H
#define KM_MATRIX_CORE_INDEX_HINTS_H

#include "matrix/core/index.h"

/* Caches the hints for `values`, which were just copied to `array`. Does nothing unless `array`
 * owns GPU memory. */
void km_cache_index_hints(const KmDense *array, const int32_t *values);
/* Returns the hints for the block that contains `array`, or null. */
const KmIndexBounds *km_get_index_hints(const KmDense *array);
/* Whether every entry of `list` was valid when the hints were cached. */
bool km_are_hints_valid_for(const KmIndexBounds *hints, const KmIndexes *list);

#endif
