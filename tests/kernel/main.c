#include "tests/kernel/tests.h"

KmCuMatrix create_matrix(KmDtype dtype, int64_t rows, int64_t cols) {
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_resize(&m, rows, cols, KM_SET_ZERO));
  return m;
}

KmCuVector create_vector(KmDtype dtype, int64_t dim) {
  KmCuVector v = {.dtype = dtype};
  ck_ok(km_cu_vector_resize(&v, dim, KM_SET_ZERO));
  return v;
}

KmCuArray create_array(KmDtype dtype, int64_t dim) {
  KmCuArray a = {.dtype = dtype};
  ck_ok(km_cu_array_resize(&a, dim, KM_SET_ZERO));
  return a;
}

KmMatrix download_as_f64(const KmCuMatrix *m) {
  KmMatrix host = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&host, m->rows, m->cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_copy_to_host(m, &host, KM_NO_TRANS));
  return host;
}

void add_tests(TCase *tests) {
  add_bounds_tests(tests);
  add_index_tests(tests);
  add_language_tests(tests);
  add_maths_tests(tests);
  add_operand_tests(tests);
  add_program_tests(tests);
  add_validation_tests(tests);
  add_sum_tests(tests);
}
