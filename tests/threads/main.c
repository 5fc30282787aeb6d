#include "tests/threads/threads.h"

KmMatrix create_random_matrix(int64_t row_count, int64_t col_count, KmDtype dtype, uint64_t seed) {
  KmMatrix matrix = {.dtype = dtype};
  ck_ok(km_matrix_resize(&matrix, row_count, col_count, KM_UNDEFINED));
  const KmMatrix reals = dtype == KM_C64 || dtype == KM_C128 ? km_matrix_as_real(&matrix) : matrix;
  KmMatrix view = km_matrix_row_range(&reals, 0, row_count);
  KmRng rng = km_rng(seed);
  ck_ok(km_matrix_set_randn(&view, &rng));
  return matrix;
}

KmStatus run_checked_product(void) {
  KmMatrix ones = {}, product = {};
  km_matrix_resize(&ones, TILED_ORDER, TILED_ORDER, KM_UNDEFINED);
  km_matrix_resize(&product, TILED_ORDER, TILED_ORDER, KM_UNDEFINED);
  km_matrix_set(&ones, 1);
  KmStatus status = km_matrix_add_mat_mat(&product, 1, &ones, KM_NO_TRANS, &ones, KM_TRANS, 0);
  if (status == KM_OK &&
      (km_matrix_min(&product) != TILED_ORDER || km_matrix_max(&product) != TILED_ORDER)) {
    status = KM_ERR_NUMERIC;
  }
  km_matrix_free(&ones);
  km_matrix_free(&product);
  return status;
}

bool have_same_bits(const KmMatrix *a, const KmMatrix *b) {
  const int64_t element_size = (int64_t)km_dtype_size(a->dtype);
  for (int64_t row = 0; row < a->rows; row++) {
    if (memcmp((const char *)a->data + row * a->stride * element_size,
               (const char *)b->data + row * b->stride * element_size,
               a->cols * element_size) != 0) {
      return false;
    }
  }
  return true;
}

void add_tests(TCase *tests) {
  add_determinism_tests(tests);
  add_fork_tests(tests);
  add_memory_tests(tests);
  add_scheduling_tests(tests);
  add_tiling_tests(tests);
}
