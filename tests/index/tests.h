#ifndef KM_TESTS_INDEX_TESTS_H
#define KM_TESTS_INDEX_TESTS_H

#include "tests/support/guarded_matrix.h"

/* Returns an uploaded array. Unless `keeps_hints`, a kernel then writes it, which discards its
 * hints. */
static inline KmCuArray upload_indexes(const int32_t *values, int64_t count, bool keeps_hints) {
  KmCuArray array = {0};
  ck_ok(km_cu_array_assign_values(&array, values, count));
  if (!keeps_hints) ck_ok(km_cu_array_add(&array, 0));
  return array;
}

void add_array_tests(TCase *tests);
void add_range_tests(TCase *tests);
void add_scatter_tests(TCase *tests);
void add_validation_tests(TCase *tests);

#endif
