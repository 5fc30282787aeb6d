/* Allocating, viewing and reshaping complex matrices. */
#include "tests/complex/tests.h"

#define INITIAL(r, c) get_initial_element(&s, KM_NO_TRANS, r, c)

START_TEST(resizing_preserves_elements) {
  const KmDtype dtype = _i ? KM_C128 : KM_C64;
  Sample s = make_sample(dtype, 4, 3, false, 1);
  KmCuMatrix m = {.dtype = dtype};
  ck_ok(km_cu_matrix_assign(&m, &s.m, KM_NO_TRANS));
  ck_assert(km_cu_matrix_equal(&m, &s.m) && km_cu_matrix_approx_equal(&m, &s.m, 0));
  ck_ok(km_cu_matrix_put_complex(&m, 3, 2, (KmC128)conjl(INITIAL(3, 2))));
  ck_assert(!km_cu_matrix_equal(&m, &s.m) && !km_cu_matrix_approx_equal(&m, &s.m, 1e-4));
  ck_ok(km_cu_matrix_put(&m, 3, 2, 7));
  ck_ok(km_cu_matrix_resize_strided(&m, 5, 4, KM_COPY_DATA, KM_STRIDE_PADDED));
  ck_assert_int_eq(m.stride * km_dtype_size(dtype), 64);
  ck_ok(km_cu_matrix_remove_row(&m, 1));
  ck_ok(km_cu_matrix_transpose(&m));
  expect_near(km_cu_matrix_get_complex(&m, 2, 1), INITIAL(2, 2), 0, "a kept element");
  expect_near(km_cu_matrix_get_complex(&m, 2, 2), 7, 0, "a real element");
  expect_near(km_cu_matrix_get_complex(&m, 3, 0), 0, 0, "a new element");
  ck_assert_int_eq(km_cu_matrix_size_in_bytes(&m), 16 * km_dtype_size(dtype));

  KmMatrix host = {0};
  ck_ok(km_cu_matrix_swap_host(&m, &host));
  ck_assert(host.dtype == dtype && !km_matrix_row_f32(&host, 0) && !km_matrix_row_f64(&host, 0));
  expect_near(_i ? km_matrix_row_c128(&host, 1)[0] : km_matrix_row_c64(&host, 1)[0], INITIAL(0, 1),
              0, "a row");
  ck_assert_ptr_null(km_matrix_row_of(&host, 4, dtype));
  km_matrix_free(&host);
  free_sample(&s);
}
END_TEST

START_TEST(access_views_and_slices) {
  const KmDtype dtype = _i ? KM_C128 : KM_C64;
  Sample s = make_sample(dtype, 4, 3, false, 1), vector = make_sample(dtype, 1, 12, true, 2);
  const KmCuMatrix odd = km_cu_matrix_row_step(&s.m, 1, 2, 2),
                   components = km_cu_matrix_as_real(&odd);
  ck_assert(components.dtype == get_real_dtype(dtype) && components.cols == 6);
  ck_assert_double_eq(km_cu_matrix_get(&components, 1, 3), (double)cimagl(INITIAL(3, 1)));
  ck_assert(km_cu_matrix_equal(KM_REF(km_cu_matrix_as_complex(&components)), &odd));
  KmCuVector flat = km_cu_matrix_as_vector(&s.m);
  flat = km_cu_vector_as_complex(KM_REF(km_cu_vector_as_real(&flat)));
  expect_near(km_cu_vector_get_complex(&flat, 7), INITIAL(2, 1), 0, "an element of a view");

  ck_ok(km_cu_vector_copy_cols_from_mat(&vector.v, &s.m));
  EXPECT_EACH(&vector, INITIAL(c % 4, c / 4), 0);
  ck_ok(km_cu_vector_put_complex(&vector.v, 0, I));
  ck_ok(km_cu_matrix_copy_col_from_vec(&s.m, KM_REF(km_cu_vector_range(&vector.v, 0, 4)), 2));
  EXPECT_EACH(&s, c < 2 ? INITIAL(r, c) : r ? INITIAL(r, 0) : I, 0);

  ck_assert_int_eq(km_cu_matrix_as_complex(KM_REF(km_cu_matrix_col_range(&components, 0, 3))).rows,
                   -1);
  ck_fails(km_error(), KM_ERR_SHAPE, "whole pairs");
  ck_assert_int_eq(km_cu_matrix_as_complex(KM_REF(km_cu_matrix_col_range(&components, 1, 2))).rows,
                   on_gpu() ? -1 : 2);
  if (on_gpu()) ck_fails(km_error(), KM_ERR_ARGUMENT, "expected an address aligned");
  ck_assert(isnan(cimag(km_cu_matrix_get_complex(&s.m, 4, 0))));
  ck_fails(km_error(), KM_ERR_RANGE, "outside m (4x3)");
  free_sample(&s);
  free_sample(&vector);
}
END_TEST

/* C aligns a float complex only as a float. */
START_TEST(host_memory_needs_only_component_alignment) {
  alignas(8) struct {
    float before;
    KmC64 values[4];
  } packed = {0, {1, 2 * I, 3, 4 * I}};
  KmMatrix m = km_matrix_wrap(packed.values, KM_C64, 2, 2, 2);
  ck_ok(km_matrix_transpose(&m));
  ck_assert(packed.values[1] == 3 && packed.values[2] == 2 * I);
}
END_TEST

void add_storage_tests(TCase *tests) {
  tcase_add_loop_test(tests, resizing_preserves_elements, 0, 2);
  tcase_add_loop_test(tests, access_views_and_slices, 0, 2);
  tcase_add_test(tests, host_memory_needs_only_component_alignment);
}
