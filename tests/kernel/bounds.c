/* Indexes out of range in KM_READ and KM_WRITE operands. */
#include "tests/kernel/tests.h"

enum { ROW_COUNT = 300, COL_COUNT = 70 };

KM_KERNEL(read_shifted,
          (KM_OUT(float, y), KM_READ(float, x), KM_VALUE(int64_t, down), KM_VALUE(int64_t, right)),
          { y = KM_AT(x, row + down, col + right); });
KM_KERNEL(write_shifted,
          (KM_IN(float, x), KM_WRITE(float, y), KM_VALUE(int64_t, down), KM_VALUE(int64_t, right)),
          { KM_AT(y, row + down, col + right) += x; });
KM_KERNEL(read_next, (KM_OUT(float, y), KM_READ(float, x)), { y = KM_AT(x, row, col + 1); });
KM_KERNEL(read_previous, (KM_OUT(float, y), KM_READ(float, x)), { y = KM_AT(x, row, col - 1); });
KM_KERNEL(read_previous_if_any, (KM_INOUT(float, y), KM_READ(float, x)),
          { y += col > 0 ? KM_AT(x, row, col - 1) : 0; });
KM_KERNEL(sum_gathered, (KM_IN(int32_t, target), KM_READ(float, x), KM_SUM(float, total)),
          { total = KM_AT(x, target, 0); });
KM_KERNEL(find_nonzero, (KM_COLS, KM_READ(float, x), KM_WRITE(int32_t, found)), {
  int c = 0;
  while (KM_AT(x, col, c) == 0) c++;
  KM_AT(found, 0, col) = c;
});
KM_KERNEL(count_leading_zeros, (KM_COLS, KM_READ(float, x), KM_SUM(int, zero_count)), {
  while (KM_AT(x, col, zero_count) == 0) zero_count++;
  for (int c = 0; KM_AT(x, col, c) == 0; c++) zero_count++;
});
/* The loop's condition depends on an element only through a variable. */
KM_KERNEL(count_leading_nonzeros, (KM_OUT(int32_t, length), KM_READ(float, x)), {
  float value = 1;
  for (int c = 0; value != 0; c++) {
    value = KM_AT(x, col, c);
    length += value != 0;
  }
});
/* The second index is a value that the same position has stored. */
KM_KERNEL(write_at_stored_index, (KM_WRITE(int32_t, list), KM_VALUE(int, next)), {
  KM_AT(list, 0, 0) = next;
  KM_AT(list, 0, KM_AT(list, 0, 0)) = 9;
});
KM_KERNEL(write_subscript, (KM_WRITE(float, y), KM_READ(float, x), KM_VALUE(int64_t, offset)), {
  const float *first = x;
  y[offset] = *(x + 1) + *x + first[0] + (&KM_AT(x, 0, 0))[0];
});

START_TEST(indexed_bodies_compile) {
  ck_compiles(write_shifted);
  ck_compiles(sum_gathered);
  ck_compiles(find_nonzero);
  ck_compiles(count_leading_zeros);
  ck_compiles(write_subscript);
}
END_TEST

START_TEST(an_element_outside_a_view_is_not_accessed) {
  static const int64_t shifts[][2] = {
      {1, 0}, {-1, 0}, {0, 1}, {0, -1}, {INT64_C(1) << 42, 0}, {0, INT64_MIN}};
  const int64_t down = shifts[_i][0], right = shifts[_i][1];
  KmCuMatrix parent = create_matrix(KM_F32, ROW_COUNT + 2, COL_COUNT + 2);
  KmCuMatrix view = km_cu_matrix_range(&parent, 1, ROW_COUNT, 1, COL_COUNT);
  KmCuMatrix other = create_matrix(KM_F32, ROW_COUNT, COL_COUNT);
  ck_ok(km_cu_matrix_set(&other, 1));
  KM_CALL(write_shifted, &other, &view, down, right);
  ck_fails(km_error(), KM_ERR_RANGE, "into y is outside");
  ck_ok(km_cu_matrix_set_zero(&view));
  ck_assert_double_eq(km_cu_matrix_sum(&parent), 0);

  ck_ok(KM_CALL(write_shifted, &other, &view, 0, 0));
  ck_assert_double_eq(km_cu_matrix_sum(&parent), ROW_COUNT * COL_COUNT);
  KM_CALL(read_shifted, &other, &view, down, right);
  ck_fails(km_error(), KM_ERR_RANGE, "outside its shape 300x70");
  ck_ok(km_error());
  km_cu_matrix_free(&parent);
  km_cu_matrix_free(&other);
}
END_TEST

START_TEST(a_stencil_is_checked_at_both_ends_of_a_row) {
  KmCuMatrix x = create_matrix(KM_F32, ROW_COUNT, COL_COUNT),
             y = create_matrix(KM_F32, ROW_COUNT, COL_COUNT);
  ck_ok(km_cu_matrix_set(&x, 1));
  ck_ok(KM_CALL(read_previous_if_any, &y, &x));
  ck_assert_double_eq(km_cu_matrix_sum(&y), ROW_COUNT * (COL_COUNT - 1));
  KM_CALL(read_next, &y, &x);
  ck_fails(km_error(), KM_ERR_RANGE,
           on_gpu() ? "read_next: an index into x" : "index (0, 70) into x");
  KM_CALL(read_previous, &y, &x);
  ck_fails(km_error(), KM_ERR_RANGE,
           on_gpu() ? "read_previous: an index into x" : "index (0, -1) into x");
  KM_CALL(read_next, &y, &(KmCuMatrix){0});
  ck_fails(km_error(), KM_ERR_RANGE, "shape 0x0");
  km_cu_matrix_free(&x);
  km_cu_matrix_free(&y);
}
END_TEST

START_TEST(indexes_that_depend_on_data_are_checked) {
  KmCuMatrix x = create_matrix(KM_F32, 5, 3);
  KmCuArray indexes = create_array(KM_I32, 4);
  KM_CALL(find_nonzero, 4, &x, &indexes);
  ck_fails(km_error(), KM_ERR_RANGE, "into x is outside");

  double total = 0;
  ck_ok(km_cu_matrix_set(&x, 2));
  ck_ok(km_cu_array_set(&indexes, 4));
  ck_ok(KM_CALL(sum_gathered, &indexes, &x, &total));
  ck_assert_double_eq(total, 8);
  ck_ok(km_cu_array_put(&indexes, 2, 5));
  ck_fails(KM_CALL(sum_gathered, &indexes, &x, &total), KM_ERR_RANGE, "shape 5x3");

  ck_ok(km_cu_array_set_zero(&indexes));
  KM_CALL(write_at_stored_index, &indexes, 4);
  ck_fails(km_error(), KM_ERR_RANGE, "into list");
  ck_ok(KM_CALL(write_at_stored_index, &indexes, 3));
  ck_assert_int_eq(km_cu_array_get(&indexes, 3), 9);
  km_cu_array_free(&indexes);
  km_cu_matrix_free(&x);
}
END_TEST

START_TEST(a_loop_that_reads_past_the_operand_terminates) {
  KmCuMatrix x = create_matrix(KM_F32, 5, 3);
  KmCuArray lengths = create_array(KM_I32, 5);
  int64_t zero_count = 0;
  ck_fails(KM_CALL(count_leading_zeros, 5, &x, &zero_count), KM_ERR_RANGE, "into x");
  ck_ok(km_cu_matrix_set(KM_REF(km_cu_matrix_col_range(&x, 2, 1)), 1));
  ck_ok(KM_CALL(count_leading_zeros, 5, &x, &zero_count));
  ck_assert_int_eq(zero_count, 5 * (2 + 2));

  ck_ok(km_cu_matrix_set(&x, 1));
  KM_CALL(count_leading_nonzeros, &lengths, &x);
  ck_fails(km_error(), KM_ERR_RANGE, "into x");
  ck_ok(km_cu_matrix_set_zero(KM_REF(km_cu_matrix_col_range(&x, 2, 1))));
  ck_ok(KM_CALL(count_leading_nonzeros, &lengths, &x));
  ck_assert_int_eq(km_cu_array_get(&lengths, 4), 2);
  km_cu_array_free(&lengths);
  km_cu_matrix_free(&x);
}
END_TEST

START_TEST(a_gpu_checks_subscripts) {
  KmCuMatrix parent = create_matrix(KM_F32, 3, 5), x = create_matrix(KM_F32, 1, 2);
  KmCuMatrix view = km_cu_matrix_range(&parent, 0, 2, 0, 4);
  ck_ok(km_cu_matrix_set(&x, 1));
  const int64_t offsets[] = {-1, 4, 9, INT64_C(1) << 42};
  for (int i = 0; i < 4; i++) {
    ck_ok(KM_CALL(write_subscript, &view, &x, offsets[i]));
    ck_fails(km_device_synchronize(), KM_ERR_RANGE, "write_subscript: an index into y");
  }
  ck_ok(KM_CALL(write_subscript, &view, &x, 8));
  ck_assert_double_eq(km_cu_matrix_sum(&parent), 4);
  km_cu_matrix_free(&parent);
  km_cu_matrix_free(&x);
}
END_TEST

void add_bounds_tests(TCase *tests) {
  tcase_add_test(tests, indexed_bodies_compile);
  tcase_add_loop_test(tests, an_element_outside_a_view_is_not_accessed, 0, 6);
  tcase_add_test(tests, a_stencil_is_checked_at_both_ends_of_a_row);
  tcase_add_test(tests, indexes_that_depend_on_data_are_checked);
  tcase_add_test(tests, a_loop_that_reads_past_the_operand_terminates);
  if (on_gpu()) tcase_add_test(tests, a_gpu_checks_subscripts);
}
