/* Random programs of element-wise calls and sums. */
#include "tests/fusion/program.h"

/* A GPU runs fewer programs, because it compiles a kernel for each chain. */
START_TEST(fused_maps_give_the_same_bits) {
  static const int64_t shapes[][2] = {{7, 5},    {33, 64},   {1, 40}, {9, 1},
                                      {3, 2501}, {150, 136}, {2, 2}};
  check_programs(false, shapes, 7, on_gpu() ? 7 : 700);
}

START_TEST(fused_maps_over_many_tiles_give_the_same_bits) {
  static const int64_t shapes[][2] = {{700, 776}, {20000, 27}, {70, 8200}};
  check_programs(false, shapes, 3, 3);
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, fused_maps_give_the_same_bits);
  tcase_add_test(tests, fused_maps_over_many_tiles_give_the_same_bits);
}
