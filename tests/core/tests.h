#ifndef KM_TESTS_CORE_TESTS_H
#define KM_TESTS_CORE_TESTS_H

#include <math.h>

#include "tests/support/harness.h"

void add_error_tests(TCase *tests);
void add_scalar_tests(TCase *tests);
void add_storage_tests(TCase *tests);
void add_value_tests(TCase *tests);

/* 1, 2, 3, ... in row order. */
static inline KmCuMatrix make_sequence_matrix(int64_t rows, int64_t cols, KmDtype dtype) {
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_set_sequence(&m, 1, 1));
  return m;
}

#endif
