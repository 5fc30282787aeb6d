/* Resizing, views and ownership. The loop index is the dtype. */
#include "tests/core/tests.h"

START_TEST(a_rejected_resize_changes_nothing) {
  KmCuMatrix m = make_sequence_matrix(2, 3, _i);
  ck_fails(km_cu_matrix_resize(&m, -1, -1, KM_SET_ZERO), KM_ERR_SHAPE, "negative");
  ck_fails(km_cu_matrix_resize(&m, 1L << 40, 1L << 40, KM_UNDEFINED), KM_ERR_SHAPE, "too large");
  ck_fails(km_cu_matrix_resize(&m, 4, 4, (KmResize)7), KM_ERR_ARGUMENT, "KmResize");
  ck_fails(km_cu_matrix_resize(KM_REF(km_cu_matrix_row_range(&m, 0, 1)), 4, 4, KM_SET_ZERO),
           KM_ERR_ARGUMENT, "view");
  ck_assert_int_eq(m.rows, 2);
  ck_assert_double_eq(km_cu_matrix_sum(&m), 21);
  km_cu_matrix_free(&m);
  ck_assert_int_eq(m.dtype, _i);
}
END_TEST

START_TEST(resizing_keeps_the_top_left_block_and_zeroes_new_elements) {
  KmCuMatrix m = make_sequence_matrix(2, 3, _i);
  ck_ok(km_cu_matrix_resize_strided(&m, 3, 5, KM_COPY_DATA, KM_STRIDE_PADDED));
  ck_assert_int_eq(m.stride * km_dtype_size(m.dtype), 64);
  ck_assert_double_eq(km_cu_matrix_get(&m, 1, 2), 6);
  ck_assert_double_eq(km_cu_matrix_sum(&m), 21);
  ck_ok(km_cu_matrix_resize(&m, 4, 2, KM_COPY_DATA));
  ck_assert_double_eq(km_cu_matrix_sum(&m), 1 + 2 + 4 + 5);
  ck_ok(km_cu_matrix_resize(&m, 4, 2, KM_SET_ZERO));
  ck_assert(km_cu_matrix_is_zero(&m, 0));
  ck_ok(km_cu_matrix_resize(&m, 0, 40, KM_UNDEFINED));
  ck_assert_int_eq(m.cols, 40);
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(an_invalid_or_stale_view_is_rejected) {
  KmCuMatrix m = make_sequence_matrix(4, 6, _i);
  KmCuMatrix outside = km_cu_matrix_col_range(&m, 4, 3),
             submatrix = km_cu_matrix_range(&m, 1, 2, 1, 2);
  ck_fails(km_error(), KM_ERR_RANGE, "outside m (4x6)");
  ck_fails(km_cu_matrix_set(&outside, 0), KM_ERR_ARGUMENT, "invalid view");
  km_cu_matrix_reshape(&submatrix, 1, 4);
  ck_fails(km_error(), KM_ERR_SHAPE, "not packed");
  km_cu_matrix_free(&submatrix);
  ck_assert_double_eq(km_cu_matrix_sum(&submatrix), 8 + 9 + 14 + 15);
  ck_assert_double_eq(km_cu_matrix_get(KM_REF(km_cu_matrix_reshape(&m, 8, 3)), 2, 0), 7);

  KmCuMatrix copy = m;
  km_cu_matrix_free(&m);
  m = make_sequence_matrix(4, 6, _i);
  km_cu_matrix_free(&copy);
  ck_fails(km_cu_matrix_set(&submatrix, 0), KM_ERR_ARGUMENT, "freed");
  ck_assert_double_eq(km_cu_matrix_sum(&m), 300);
  km_cu_matrix_free(&m);
}
END_TEST

START_TEST(invalid_memory_is_not_wrapped) {
  double data[4];
  km_matrix_wrap(data, _i, 2, 2, 1);
  ck_fails(km_error(), KM_ERR_SHAPE, "stride");
  km_matrix_wrap(nullptr, _i, 2, 2, 2);
  ck_fails(km_error(), KM_ERR_ARGUMENT, "null");
  km_vector_wrap((char *)data + 1, _i, 2);
  ck_fails(km_error(), KM_ERR_ARGUMENT, "aligned");
}
END_TEST

START_TEST(a_matrix_is_assigned_its_own_submatrix_or_transpose) {
  KmCuMatrix m = make_sequence_matrix(5, 7, _i);
  ck_ok(km_cu_matrix_assign(&m, KM_REF(km_cu_matrix_range(&m, 1, 2, 2, 3)), KM_NO_TRANS));
  ck_ok(km_cu_matrix_transpose(&m));
  ck_assert_int_eq(m.rows, 3);
  ck_assert_double_eq(km_cu_matrix_get(&m, 0, 1), 17);
  ck_assert_double_eq(km_cu_matrix_get(&m, 2, 0), 12);
  km_cu_matrix_free(&m);
}
END_TEST

/* Large enough to be staged on the GPU in several chunks. */
START_TEST(transfers_convert_and_transpose) {
  KmCuMatrix m = make_sequence_matrix(2300, 2001, _i), back = {.dtype = _i};
  KmMatrix host = {.dtype = _i == KM_F32 ? KM_F64 : KM_F32};
  ck_ok(km_cu_matrix_assign_to_host(&m, &host, KM_TRANS));
  ck_assert_double_eq(km_matrix_get(&host, 2000, 1), 2 * 2001);
  ck_ok(km_cu_matrix_assign_from_host(&back, &host, KM_TRANS));
  ck_assert(km_cu_matrix_equal(&back, &m));
  km_cu_matrix_free(&m);
  km_cu_matrix_free(&back);
  km_matrix_free(&host);
}
END_TEST

START_TEST(row_accessors_reject_freed_memory) {
  static const KmDtype dtypes[] = {KM_F32, KM_F64, KM_C64, KM_C128};
  KmMatrix owner = {.dtype = dtypes[_i]};
  ck_ok(km_matrix_resize(&owner, 4, 6, KM_SET_ZERO));
  const KmMatrix view = km_matrix_row_range(&owner, 1, 2), copy = owner;
  ck_assert_ptr_eq(km_matrix_row_of(&view, 0, owner.dtype),
                   km_matrix_row_of(&copy, 1, owner.dtype));
  ck_assert_ptr_nonnull(km_matrix_row_of(&view, 0, owner.dtype));
  const KmMatrix invalid = km_matrix_row_range(&owner, 3, 2);
  km_clear_error();
  ck_ok(km_matrix_resize(&owner, 400, 6, KM_COPY_DATA));
  const KmMatrix *const matrices[] = {&view, &copy, &invalid};
  for (int i = 0; i < 3; i++) {
    const KmMatrix *m = matrices[i];
    ck_assert(!km_matrix_row_f32(m, 0) && !km_matrix_row_f64(m, 0) && !km_matrix_row_c64(m, 0) &&
              !km_matrix_row_c128(m, 0));
    if (m != &invalid) ck_fails(km_error(), KM_ERR_ARGUMENT, "freed or resized");
  }
  ck_assert_ptr_nonnull(km_matrix_row_of(&owner, 399, owner.dtype));
  km_matrix_free(&owner);
}
END_TEST

void add_storage_tests(TCase *tests) {
  tcase_add_loop_test(tests, row_accessors_reject_freed_memory, 0, 4);
  tcase_add_loop_test(tests, a_rejected_resize_changes_nothing, 0, 2);
  tcase_add_loop_test(tests, resizing_keeps_the_top_left_block_and_zeroes_new_elements, 0, 2);
  tcase_add_loop_test(tests, an_invalid_or_stale_view_is_rejected, 0, 2);
  tcase_add_loop_test(tests, invalid_memory_is_not_wrapped, 0, 2);
  tcase_add_loop_test(tests, a_matrix_is_assigned_its_own_submatrix_or_transpose, 0, 2);
  tcase_add_loop_test(tests, transfers_convert_and_transpose, 0, 2);
}
