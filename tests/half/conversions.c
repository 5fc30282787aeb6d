/* Every 16-bit value, and every rounding boundary, through each kind of copy. */
#include <float.h>

#include "tests/half/tests.h"

constexpr int VALUE_COUNT = 1 << 16;

/* The loop index selects the 16-bit dtype, the wide dtype and whether the copy transposes. */
constexpr int VARIANT_COUNT = 8;
static KmDtype get_half_dtype(int variant) { return HALF_DTYPES[variant & 1]; }
static KmDtype get_wide_dtype(int variant) { return variant & 2 ? KM_F64 : KM_F32; }
static KmTrans get_trans(int variant) { return variant & 4 ? KM_TRANS : KM_NO_TRANS; }

/* Returns src converted to `dtype` on the test's device, by a copy that may transpose. */
static KmMatrix convert_matrix(const KmMatrix *src, KmDtype dtype, KmTrans trans) {
  KmCuMatrix uploaded = {.dtype = src->dtype}, converted = {.dtype = dtype};
  KmMatrix result = {.dtype = dtype};
  ck_ok(km_cu_matrix_assign_from_host(&uploaded, src, trans));
  ck_ok(km_cu_matrix_assign(&converted, &uploaded, trans));
  ck_ok(km_matrix_resize(&result, src->rows, src->cols, KM_UNDEFINED));
  ck_ok(km_cu_matrix_copy_to_host(&converted, &result, KM_NO_TRANS));
  km_cu_matrix_free(&uploaded);
  km_cu_matrix_free(&converted);
  return result;
}

START_TEST(widening_is_exact) {
  const KmDtype dtype = get_half_dtype(_i);
  static uint16_t bits[VALUE_COUNT];
  for (int i = 0; i < VALUE_COUNT; i++) bits[i] = (uint16_t)i;
  const KmMatrix all = km_matrix_wrap(bits, dtype, 256, 256, 256);
  KmMatrix wide = convert_matrix(&all, get_wide_dtype(_i), get_trans(_i));
  for (int i = 0; i < VALUE_COUNT; i++) {
    const double expected = decode_reference(bits[i], dtype);
    if (!is_same_value(km_matrix_get(&wide, i / 256, i % 256), expected) ||
        !is_same_value(km_matrix_get(&all, i / 256, i % 256), expected))
      ck_abort_msg("bits %#06x do not read as %a", i, expected);
  }
  km_matrix_free(&wide);
}
END_TEST

/* Sets `values` to a 16-bit value, the tie between it and the next, and the tie's neighbours. */
static void make_boundary_values(double values[4], uint16_t bits, int variant) {
  const KmDtype dtype = get_half_dtype(variant);
  const double value = decode_reference(bits, dtype);
  double step = decode_reference(bits + 1, dtype) - value;
  if (isinf(step)) step = value - decode_reference(bits - 1, dtype);
  const bool is_f64 = get_wide_dtype(variant) == KM_F64;
  const double tie = value + step / 2;
  values[0] = value;
  values[1] = tie;
  values[2] = is_f64 ? nextafter(tie, INFINITY) : nextafterf((float)tie, INFINITY);
  values[3] = is_f64 ? nextafter(tie, -INFINITY) : nextafterf((float)tie, -INFINITY);
}

START_TEST(narrowing_rounds_once_to_nearest_even) {
  const KmDtype dtype = get_half_dtype(_i);
  static double values[4 * VALUE_COUNT];
  for (int64_t i = 0; i < VALUE_COUNT; i++) make_boundary_values(&values[4 * i], (uint16_t)i, _i);
  const KmMatrix exact = km_matrix_wrap(values, KM_F64, 512, 512, 512);
  KmMatrix wide = convert_matrix(&exact, get_wide_dtype(_i), KM_NO_TRANS);
  KmMatrix narrow = convert_matrix(&wide, dtype, get_trans(_i));
  for (int i = 0; i < 4 * VALUE_COUNT; i++) {
    const double actual = decode_reference(((uint16_t *)narrow.data)[i], dtype);
    const double expected = round_reference(values[i], dtype);
    if (!is_same_value(actual, expected))
      ck_abort_msg("%a became %a; expected %a", values[i], actual, expected);
  }
  km_matrix_free(&wide);
  km_matrix_free(&narrow);
}
END_TEST

START_TEST(known_floats_have_known_encodings) {
  /* The last two are NaNs whose payloads are lost by truncation, and overflow by rounding. */
  uint32_t floats[] = {0x3f808000, 0x3f818000, 0x3f80c000, 0x477fe000,
                       0x477ff000, 0x33000001, 0x7f800001, 0xffffffff};
  static const uint16_t expected[][6] = {{0x3c04, 0x3c0c, 0x3c06, 0x7bff, 0x7c00, 0x0001},
                                         {0x3f80, 0x3f82, 0x3f81, 0x4780, 0x4780, 0x3300}};
  KmMatrix narrow =
      convert_matrix(KM_REF(km_matrix_wrap(floats, KM_F32, 1, 8, 8)), HALF_DTYPES[_i], KM_NO_TRANS);
  ck_assert_mem_eq(narrow.data, expected[_i], sizeof expected[_i]);
  ck_assert(isnan(km_matrix_get(&narrow, 0, 6)) && isnan(km_matrix_get(&narrow, 0, 7)));
  km_matrix_free(&narrow);
}
END_TEST

START_TEST(doubles_round_once_in_put_set_and_sums) {
  const KmDtype dtype = HALF_DTYPES[_i];
  double values[] = {
      1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 0.1, DBL_MAX, -DBL_MIN, -INFINITY, NAN};
  constexpr int COUNT = sizeof values / sizeof *values;
  KmCuMatrix doubles = {.dtype = KM_F64};
  KmCuVector v = {.dtype = dtype}, sums = {.dtype = dtype};
  ck_ok(km_cu_matrix_assign_from_host(&doubles, KM_REF(km_matrix_wrap(values, KM_F64, COUNT, 1, 1)),
                                      KM_NO_TRANS));
  ck_ok(km_cu_vector_resize(&v, 2, KM_UNDEFINED));
  ck_ok(km_cu_vector_resize(&sums, COUNT, KM_UNDEFINED));
  ck_ok(km_cu_vector_add_col_sum_mat(&sums, 1, &doubles, 0));
  for (int i = 0; i < COUNT; i++) {
    const double expected = round_reference(values[i], dtype);
    ck_ok(km_cu_vector_set(&v, values[i]));
    ck_ok(km_cu_vector_put(&v, 1, -values[i]));
    ck_assert(is_same_value(km_cu_vector_get(&v, 0), expected));
    ck_assert(is_same_value(km_cu_vector_get(&v, 1), -expected));
    ck_assert(is_same_value(km_cu_vector_get(&sums, i), expected));
  }
  km_cu_matrix_free(&doubles);
  km_cu_vector_free(&v);
  km_cu_vector_free(&sums);
}
END_TEST

START_TEST(the_two_types_convert_to_each_other) {
  const KmDtype from = HALF_DTYPES[_i], to = HALF_DTYPES[1 - _i];
  static uint16_t bits[VALUE_COUNT];
  for (int i = 0; i < VALUE_COUNT; i++) bits[i] = (uint16_t)i;
  KmMatrix converted =
      convert_matrix(KM_REF(km_matrix_wrap(bits, from, 256, 256, 256)), to, KM_NO_TRANS);
  for (int i = 0; i < VALUE_COUNT; i++) {
    const double expected = round_reference(decode_reference(bits[i], from), to);
    if (!is_same_value(decode_reference(((uint16_t *)converted.data)[i], to), expected))
      ck_abort_msg("bits %#06x do not convert to %a", i, expected);
  }
  km_matrix_free(&converted);
}
END_TEST

void add_conversion_tests(TCase *tests) {
  tcase_add_loop_test(tests, widening_is_exact, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, narrowing_rounds_once_to_nearest_even, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, known_floats_have_known_encodings, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, doubles_round_once_in_put_set_and_sums, 0, HALF_DTYPE_COUNT);
  tcase_add_loop_test(tests, the_two_types_convert_to_each_other, 0, HALF_DTYPE_COUNT);
}
