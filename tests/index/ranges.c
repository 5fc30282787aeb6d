/* Sums of ranges and of blocks, from many short ones to a few long ones. */
#include "tests/index/tests.h"

/* The length that is summed over, the number of ranges, and the size of the other dimension. */
static const int64_t cases[][3] = {{300, 290, 9},  {2000, 40, 36}, {60000, 3, 4},
                                   {200000, 1, 1}, {90, 5, 1030},  {260, 130, 601}};

static void check_ranges(int test_index, bool rows) {
  const int64_t *size = cases[get_case_index(test_index)], count = size[1];
  KmMatrix values = make_random_matrix(rows ? size[0] : size[2], rows ? size[2] : size[0], 1);
  KmMatrix expected = make_random_matrix(rows ? count : size[2], rows ? size[2] : count, 2);
  for (int64_t i = 0; i < size[0] * size[2]; i++) AT(values, 0, i) = (float)(AT(values, 0, i) + 8);
  GuardedMatrix src = upload_guarded(&values, test_index),
                dst = upload_guarded(&expected, test_index);
  int32_t *ranges = malloc(2 * count * sizeof *ranges);
  for (int64_t i = 0; i < count; i++) {
    ranges[2 * i] = i % 4 == 1 ? INT32_MAX : (int32_t)(size[0] * i / count / 2);
    ranges[2 * i + 1] = i % 4 == 1 ? INT32_MIN : (int32_t)(size[0] * (i + 1) / count);
    for (int64_t other = 0; other < size[2]; other++) {
      long double sum = rows ? AT(expected, i, other) : 0;
      for (int64_t j = ranges[2 * i]; j < ranges[2 * i + 1]; j++)
        sum += rows ? AT(values, j, other) : AT(values, other, j);
      *(rows ? &AT(expected, i, other) : &AT(expected, other, i)) = (double)sum;
    }
  }
  KmCuArray array = upload_indexes(ranges, 2 * count, true);
  ck_ok((rows ? km_cu_matrix_add_row_ranges : km_cu_matrix_sum_column_ranges)(&dst.view, &src.view,
                                                                              &array));
  assert_and_free(&dst, &expected, 2 * get_test_epsilon(test_index));
  assert_and_free(&src, &values, 0);
  km_cu_array_free(&array);
  free(ranges);
}

START_TEST(range_sums_stay_accurate_at_any_length) {
  check_ranges(_i, true);
  check_ranges(_i, false);
}
END_TEST

/* A block's shape, and the number of block rows and block columns. */
static const int64_t block_layouts[][4] = {
    {2, 8, 5000, 2}, {3, 5, 2, 3000}, {70, 36, 3, 2}, {1030, 1024, 1, 2}};

static void check_blocks(int test_index, bool sums, KmTrans trans) {
  const int64_t *layout = block_layouts[get_case_index(test_index)], rows = layout[0] * layout[2],
                cols = layout[1] * layout[3];
  KmMatrix block = make_random_matrix(layout[0], layout[1], 3),
           tiled = make_random_matrix(rows, cols, 4), stored = {.dtype = KM_F64};
  KmMatrix *expected = sums ? &block : &tiled;
  ck_ok(km_matrix_assign(&stored, sums ? &tiled : &block, trans));
  GuardedMatrix dst = upload_guarded(expected, test_index),
                src = upload_guarded(&stored, test_index);
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0; c < cols; c++) {
      double *small = &AT(block, r % layout[0], c % layout[1]), *large = &AT(tiled, r, c);
      *(sums ? small : large) += 0.5 * *(sums ? large : small);
    }
  }
  ck_ok(km_cu_matrix_add_mat_blocks(&dst.view, 0.5, &src.view, trans));
  assert_and_free(&dst, expected, 4 * get_test_epsilon(test_index));
  free_guarded(&src);
  km_matrix_free(sums ? &tiled : &block);
  km_matrix_free(&stored);
}

START_TEST(blocks_are_summed_and_tiled) {
  for (int i = 0; i < 4; i++) check_blocks(_i, i % 2, i / 2 ? KM_TRANS : KM_NO_TRANS);
}
END_TEST

void add_range_tests(TCase *tests) {
  tcase_add_loop_test(tests, range_sums_stay_accurate_at_any_length, 0,
                      VARIANT_COUNT * COUNT_OF(cases));
  tcase_add_loop_test(tests, blocks_are_summed_and_tiled, 0,
                      VARIANT_COUNT * (COUNT_OF(block_layouts) - 1) + 1);
}
