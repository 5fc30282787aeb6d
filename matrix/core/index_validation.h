/* Validation of indexes that are in host memory, for the front end and both backends. */
#ifndef KM_MATRIX_CORE_INDEX_VALIDATION_H
#define KM_MATRIX_CORE_INDEX_VALIDATION_H

#include "matrix/core/index.h"

/* Fails for the first invalid entry of `list`. */
KmStatus km_check_host_entries(const KmIndexes *list);
/* Sets the error message for `entry`, the invalid entry i of `list`, and returns KM_ERR_RANGE. */
[[gnu::cold]] KmStatus km_reject_entry(const KmIndexes *list, int64_t i, KmIndexEntry entry);

/* Finds the minimum and maximum of an i32 or i64 array. */
void km_find_host_bounds(const KmDense *array, int64_t *min, int64_t *max);

/* Whether every single index in [min, max] is valid for `list`. */
static inline bool km_are_bounds_valid(const KmIndexes *list, int32_t min, int32_t max) {
  return km_is_entry_valid(list, (KmIndexEntry){min, min}) &&
         km_is_entry_valid(list, (KmIndexEntry){max, max});
}

#endif
