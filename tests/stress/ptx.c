/* A newer GPU has only the embedded PTX to run. CUDA_FORCE_PTX_JIT makes any GPU do the same. */
#include "tests/support/harness.h"

START_TEST(kernels_run_from_their_ptx) {
  KmCuArray a = {0};
  ck_ok(km_cu_array_resize(&a, 1000, KM_UNDEFINED));
  ck_ok(km_cu_array_sequence(&a, 5));
  ck_assert_int_eq(km_cu_array_max(&a), 1004);
  km_cu_array_free(&a);
}
END_TEST

void add_tests(TCase *tests) { tcase_add_test(tests, kernels_run_from_their_ptx); }
