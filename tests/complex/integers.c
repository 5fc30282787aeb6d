/* Arrays of 64-bit integers, and conversions between the widths. */
#include "tests/complex/tests.h"

#define BIG ((int64_t)1 << 40)
#define EXPECT(array, ...)                                   \
  expect_array_values(array, (const int64_t[]){__VA_ARGS__}, \
                      sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static void expect_array_values(const KmCuArray *array, const int64_t *expected, int count) {
  int64_t actual[8];
  ck_assert_int_eq(array->dim, count);
  ck_ok(km_cu_array_copy_to_values_i64(array, actual, 8));
  for (int i = 0; i < count; i++) ck_assert_int_eq(actual[i], expected[i]);
}

START_TEST(i64_arrays_preserve_every_bit) {
  KmCuArray a = {.dtype = KM_I64}, b = {.dtype = KM_I64};
  ck_ok(km_cu_array_resize(&a, 3, KM_SET_ZERO));
  EXPECT(&a, 0, 0, 0);
  /* These are signalling NaNs, if taken as doubles. */
  const int64_t nan_bits = 0x7FF0000000000001;
  ck_ok(km_cu_array_sequence(&a, nan_bits));
  ck_ok(km_cu_array_resize(&a, 5, KM_COPY_DATA));
  EXPECT(&a, nan_bits, nan_bits + 1, nan_bits + 2, 0, 0);
  ck_ok(km_cu_array_set(KM_REF(km_cu_array_range(&a, 1, 3)), INT64_MAX));
  ck_ok(km_cu_array_add(&a, 1));
  ck_ok(km_cu_array_put(&a, 2, -BIG));
  ck_ok(km_cu_array_set_zero(KM_REF(km_cu_array_wrap_i64((int64_t *)a.data + 3, 1))));
  ck_ok(km_cu_array_assign(&b, &a));
  EXPECT(&b, nan_bits + 1, INT64_MIN, -BIG, 0, 1);
  ck_assert_int_eq(km_cu_array_get(&b, 0), nan_bits + 1);
  ck_assert_int_eq(km_cu_array_min(&b), INT64_MIN);
  ck_assert_int_eq(km_cu_array_max(&b), nan_bits + 1);
  ck_fails(km_cu_array_sequence(&b, INT64_MAX - 3), KM_ERR_RANGE, "do not fit in 64 bits");
  km_cu_array_free(&a);
  km_cu_array_free(&b);
  ck_assert_int_eq(a.dtype, KM_I64);
  ck_assert_int_eq(km_cu_array_min(&a), INT64_MAX);
  ck_assert_int_eq(km_cu_array_max(&a), INT64_MIN);
}
END_TEST

START_TEST(long_arrays_convert_across_devices) {
  constexpr int DIM = 300007;
  const KmDtype widths[] = {KM_I32, KM_I64};
  KmArray host = {.dtype = widths[_i & 1]}, round_trip = {.dtype = widths[_i >> 1 & 1]};
  KmCuArray first = {.dtype = widths[_i >> 2 & 1]}, second = {.dtype = widths[_i >> 3]};
  ck_ok(km_array_resize(&host, DIM, KM_UNDEFINED));
  ck_ok(km_array_sequence(&host, -1000));
  ck_ok(km_cu_array_assign_from_host(&first, &host));
  ck_ok(km_cu_array_assign(&second, &first));
  ck_ok(km_cu_array_assign_to_host(&second, &round_trip));
  ck_assert_int_eq(second.dtype, widths[_i >> 3]);
  ck_assert_int_eq(km_cu_array_min(&second), -1000);
  ck_assert_int_eq(km_cu_array_max(&second), DIM - 1001);
  int64_t mismatch_count = 0;
  for (int64_t i = 0; i < DIM; i++) mismatch_count += km_array_get(&round_trip, i) != i - 1000;
  ck_assert_int_eq(mismatch_count, 0);
  km_array_free(&host);
  km_array_free(&round_trip);
  km_cu_array_free(&first);
  km_cu_array_free(&second);
}
END_TEST

START_TEST(out_of_range_values_are_rejected) {
  KmCuArray narrow = {0}, wide = {.dtype = KM_I64};
  ck_ok(km_cu_array_assign_values_i64(&narrow, (int64_t[]){INT32_MIN, INT32_MAX}, 2));
  ck_assert_int_eq(narrow.dtype, KM_I32);
  const int64_t outside[] = {INT32_MIN - 1LL, INT32_MAX + 1LL};
  for (int i = 0; i < 2; i++) {
    const int64_t values[] = {0, outside[i], 0};
    const char *message = "does not fit in 32 bits";
    ck_ok(km_cu_array_assign_values_i64(&wide, values, 2));
    ck_fails(km_cu_array_copy_from_array(&narrow, &wide), KM_ERR_RANGE, message);
    ck_fails(km_cu_array_assign_values_i64(&narrow, values, 3), KM_ERR_RANGE, message);
    ck_fails(km_cu_array_copy_to_values(&wide, (int32_t[2]){0}, 2), KM_ERR_RANGE, message);
    ck_fails(km_cu_array_set(&narrow, outside[i]), KM_ERR_RANGE, message);
    ck_fails(km_cu_array_add(&narrow, outside[i]), KM_ERR_RANGE, message);
    ck_fails(km_cu_array_put(&narrow, 0, outside[i]), KM_ERR_RANGE, message);
    ck_fails(km_cu_array_sequence(&narrow, outside[i]), KM_ERR_RANGE, "fit in 32 bits");
    EXPECT(&narrow, INT32_MIN, INT32_MAX);
  }
  ck_ok(km_cu_array_set_zero(&wide));
  ck_fails(km_cu_array_copy_from_array(KM_REF(km_cu_array_wrap(wide.data, 2)), &wide),
           KM_ERR_OVERLAP, "overlaps");
  km_cu_array_free(&narrow);
  km_cu_array_free(&wide);
}
END_TEST

START_TEST(indexes_need_32_bits) {
  KmCuMatrix a = {0}, b = {0};
  KmCuArray wide = {.dtype = KM_I64};
  ck_ok(km_cu_matrix_resize(&a, 2, 2, KM_SET_ZERO));
  ck_ok(km_cu_matrix_resize(&b, 2, 2, KM_SET_ZERO));
  ck_fails(km_cu_matrix_find_row_max_id(&a, &wide), KM_ERR_DTYPE, "i64; expected i32");
  ck_ok(km_cu_array_resize(&wide, 2, KM_SET_ZERO));
  ck_fails(km_cu_matrix_copy_rows(&a, &b, &wide), KM_ERR_DTYPE, "i64; expected i32");
  km_cu_matrix_free(&a);
  km_cu_matrix_free(&b);
  km_cu_array_free(&wide);
}
END_TEST

void add_integer_tests(TCase *tests) {
  tcase_add_test(tests, i64_arrays_preserve_every_bit);
  tcase_add_loop_test(tests, long_arrays_convert_across_devices, 0, 16);
  tcase_add_test(tests, out_of_range_values_are_rejected);
  tcase_add_test(tests, indexes_need_32_bits);
}
