/* Arrays of integers. */
#include "tests/index/tests.h"

#define ASSERT_VALUES(array, ...) \
  assert_values(array, (const int32_t[]){__VA_ARGS__}, COUNT_OF(((int32_t[]){__VA_ARGS__})))

static void assert_values(const KmCuArray *array, const int32_t *expected, int count) {
  int32_t actual[8];
  ck_assert_int_eq(array->dim, count);
  ck_ok(km_cu_array_copy_to_values(array, actual, 8));
  for (int i = 0; i < count; i++) ck_assert_int_eq(actual[i], expected[i]);
}

START_TEST(arrays_resize_fill_and_view) {
  KmCuArray a = {0}, b = {0};
  ck_ok(km_cu_array_resize(&a, 3, KM_SET_ZERO));
  ck_assert_int_eq(a.dtype, KM_I32);
  ASSERT_VALUES(&a, 0, 0, 0);
  ck_ok(km_cu_array_sequence(&a, -1));
  ck_ok(km_cu_array_resize(&a, 5, KM_COPY_DATA));
  ASSERT_VALUES(&a, -1, 0, 1, 0, 0);
  ck_ok(km_cu_array_set(KM_REF(km_cu_array_range(&a, 3, 1)), INT32_MAX));
  ck_ok(km_cu_array_add(&a, 1));
  ck_ok(km_cu_array_put(&a, 4, 9));
  ASSERT_VALUES(&a, 0, 1, 2, INT32_MIN, 9);
  ck_assert_int_eq(km_cu_array_get(&a, 2), 2);
  ck_ok(km_cu_array_assign(&a, KM_REF(km_cu_array_range(&a, 1, 3))));
  ck_ok(km_cu_array_swap(&a, &b));
  ASSERT_VALUES(&b, 1, 2, INT32_MIN);
  ck_ok(km_cu_array_resize(&a, 3, KM_UNDEFINED));
  ck_ok(km_cu_array_copy_from_array(&a, &b));
  ck_ok(km_cu_array_set_zero(KM_REF(km_cu_array_wrap(a.data, 1))));
  ASSERT_VALUES(&a, 0, 2, INT32_MIN);
  km_cu_array_free(&a);
  km_cu_array_free(&b);
  km_cu_array_free(nullptr);
  ck_assert(a.dim == 0 && !a.data);
}
END_TEST

/* As floats, some of these are signalling NaNs and some are subnormal. */
START_TEST(transfers_preserve_every_bit_pattern) {
  int32_t values[] = {0x7f800001, -1, 1, INT32_MIN}, downloaded[4];
  KmArray host = km_array_wrap(values, 4), copy = {0};
  KmCuArray a = {0}, b = {0};
  ck_ok(km_cu_array_assign_from_host(&a, &host));
  ck_ok(km_cu_array_assign(&b, &a));
  ck_ok(km_cu_array_assign_to_host(&b, &copy));
  ck_ok(km_cu_array_set_zero(&a));
  ck_ok(km_cu_array_copy_from_host(&a, &copy));
  ck_ok(km_cu_array_copy_to_host(&a, KM_REF(km_array_wrap(downloaded, 4))));
  ck_assert_mem_eq(downloaded, values, sizeof values);
  km_array_free(&copy);
  km_cu_array_free(&a);
  km_cu_array_free(&b);
}
END_TEST

START_TEST(bounds_include_every_element) {
  KmCuArray a = {0};
  ck_assert_int_eq(km_cu_array_min(&a), INT32_MAX);
  ck_assert_int_eq(km_cu_array_max(&a), INT32_MIN);
  for (int32_t dim = 1; dim < 3000000; dim = dim * 11 + 2) {
    ck_ok(km_cu_array_resize(&a, dim, KM_UNDEFINED));
    ck_ok(km_cu_array_sequence(&a, -500));
    ck_assert_int_eq(km_cu_array_min(&a), -500);
    ck_assert_int_eq(km_cu_array_max(&a), dim - 501);
    ck_ok(km_cu_array_put(&a, dim - 1, INT32_MIN));
    ck_assert_int_eq(km_cu_array_min(&a), INT32_MIN);
  }
  ck_ok(km_error());
  km_cu_array_free(&a);
}
END_TEST

START_TEST(rejected_calls_do_not_modify_an_array) {
  int32_t buffer[2];
  KmCuArray a = upload_indexes((int32_t[]){4, 5, 6}, 3, true), view = km_cu_array_range(&a, 0, 2);
  ck_fails(km_cu_array_resize(&a, -1, KM_SET_ZERO), KM_ERR_SHAPE, "negative");
  ck_fails(km_cu_array_resize(nullptr, 1, KM_SET_ZERO), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_array_resize(&view, 1, KM_SET_ZERO), KM_ERR_ARGUMENT, "view");
  ck_fails(km_cu_array_sequence(&a, INT32_MAX - 1), KM_ERR_RANGE, "32 bits");
  ck_fails(km_cu_array_put(&a, 3, 0), KM_ERR_RANGE, "outside");
  ck_fails(km_cu_array_copy_from_array(&a, &view), KM_ERR_SHAPE, "1x2");
  ck_fails(km_cu_array_assign_values(&a, nullptr, 2), KM_ERR_ARGUMENT, "null");
  ck_fails(km_cu_array_copy_to_values(&a, buffer, 2), KM_ERR_SHAPE,
           "capacity is 2; expected at least 3");
  ck_fails(km_cu_array_set(KM_REF(km_cu_array_range(&a, 2, 2)), 0), KM_ERR_ARGUMENT, "view");
  ck_assert_int_eq(km_cu_array_get(&a, -1), INT32_MIN);
  ck_fails(km_error(), KM_ERR_RANGE, "km_cu_array_get");
  ASSERT_VALUES(&a, 4, 5, 6);
  km_cu_array_free(&a);
  ck_fails(km_cu_array_set_zero(&view), KM_ERR_ARGUMENT, "freed");
}
END_TEST

void add_array_tests(TCase *tests) {
  tcase_add_test(tests, arrays_resize_fill_and_view);
  tcase_add_test(tests, transfers_preserve_every_bit_pattern);
  tcase_add_test(tests, bounds_include_every_element);
  tcase_add_test(tests, rejected_calls_do_not_modify_an_array);
}
