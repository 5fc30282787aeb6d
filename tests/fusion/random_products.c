/* Random programs that include matrix products. */
#include "tests/fusion/program.h"

START_TEST(fused_products_agree_within_rounding) {
  static const int64_t shapes[][2] = {{7, 5}, {33, 32}, {1, 24}, {9, 1}, {2, 2}, {70, 17}, {4, 64}};
  check_programs(true, shapes, 7, on_gpu() ? 7 : 1400);
}

/* These shapes reach a GPU's tensor-core kernels. */
START_TEST(large_fused_products_agree_within_rounding) {
  static const int64_t shapes[][2] = {{700, 320}, {1101, 163}, {130, 512}};
  check_programs(true, shapes, 3, on_gpu() ? 9 : 3);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, fused_products_agree_within_rounding);
  tcase_add_test(tests, large_fused_products_agree_within_rounding);
}
