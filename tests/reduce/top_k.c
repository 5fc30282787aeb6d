/* Top-k against a full sort, on rows that mislead an estimate of the k-th value. */
#include "tests/support/guarded_matrix.h"

/* Rows, columns, k. */
static const int64_t cases[][3] = {{9, 1, 1},       {9, 7, 7},      {4300, 13, 3},
                                   {4300, 40, 10},  {18, 300, 32},  {18, 1000, 1},
                                   {18, 257, 33},   {9, 5000, 100}, {9, 2048, 2048},
                                   {9, 7000, 2048}, {9, 20011, 5},  {9, 20011, 300}};

constexpr int PATTERN_COUNT = 9;

static double get_pattern_value(int pattern, int64_t c, int64_t cols, double x) {
  const double special[] = {NAN, -INFINITY, -0.0, 0.0, INFINITY, -NAN};
  switch (pattern) {
    case 0: return x;
    case 1: return (double)c;
    case 2: return (double)-c;
    case 3: return 1;
    case 4: return round(x);
    case 5: return c % 256 == 3 ? (float)(x + 100) : x;
    case 6: return c == cols / 2 ? -INFINITY : NAN;
    case 7: return x > 2.5 ? x : special[c % 2];
    default: return special[(int)(fabs(x) * 1000) % 6];
  }
}

static int compare_ranks(const void *left, const void *right, void *row) {
  const int32_t i = *(const int32_t *)left, j = *(const int32_t *)right;
  const double a = ((double *)row)[i], b = ((double *)row)[j];
  if (!isnan(a) != !isnan(b)) return isnan(a) ? 1 : -1;
  return a > b ? -1 : a < b ? 1 : i - j;
}

START_TEST(top_k_is_the_prefix_of_a_stable_sort) {
  const int64_t *size = cases[get_case_index(_i)], rows = size[0], cols = size[1], k = size[2];
  KmMatrix values = make_random_matrix(rows, cols, 1), expected = make_zeros(rows, k);
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t c = 0; c < cols; c++)
      AT(values, r, c) = get_pattern_value(r % PATTERN_COUNT, c, cols, AT(values, r, c));
  }
  GuardedMatrix src = upload_guarded(&values, _i), best = upload_guarded(&expected, _i),
                without_ids = upload_guarded(&expected, _i);
  KmCuArray ids = {0};
  KmArray actual = {0};
  ck_ok(km_cu_matrix_top_k_per_row(&best.view, &ids, &src.view));
  ck_ok(km_cu_matrix_top_k_per_row(&without_ids.view, nullptr, &src.view));
  ck_ok(km_cu_array_assign_to_host(&ids, &actual));
  ck_assert_int_eq(actual.dim, rows * k);
  int32_t *order = malloc(cols * sizeof *order);
  for (int64_t r = 0; r < rows; r++) {
    for (int32_t c = 0; c < cols; c++) order[c] = c;
    qsort_r(order, cols, sizeof *order, compare_ranks, &AT(values, r, 0));
    for (int64_t j = 0; j < k; j++) {
      const int32_t id = ((int32_t *)actual.data)[r * k + j];
      if (id != order[j])
        ck_abort_msg("row %ld, rank %ld has index %d; expected %d", (long)r, (long)j, id, order[j]);
      AT(expected, r, j) = AT(values, r, id);
    }
  }
  KmMatrix expected_copy = {.dtype = KM_F64};
  ck_ok(km_matrix_assign(&expected_copy, &expected, KM_NO_TRANS));
  assert_and_free(&best, &expected, 0);
  assert_and_free(&without_ids, &expected_copy, 0);
  free(order);
  assert_and_free(&src, &values, 0);
  km_array_free(&actual);
  km_cu_array_free(&ids);
}
END_TEST

START_TEST(too_large_a_k_is_rejected) {
  KmCuMatrix src = {0}, best = {0};
  KmCuArray ids = {0};
  ck_ok(km_cu_matrix_resize(&src, 2, 3000, KM_SET_ZERO));
  ck_ok(km_cu_matrix_resize(&best, 2, KM_TOP_K_LIMIT + 1, KM_SET_ZERO));
  ck_fails(km_cu_matrix_top_k_per_row(&best, &ids, &src), KM_ERR_SHAPE, "2049");
  ck_fails(km_cu_matrix_top_k_per_row(KM_REF(km_cu_matrix_col_range(&best, 0, 5)), &ids,
                                      KM_REF(km_cu_matrix_col_range(&src, 0, 4))),
           KM_ERR_SHAPE, "k is 5");
  ck_assert_int_eq(ids.dim, 0);
  km_cu_matrix_free(&src);
  km_cu_matrix_free(&best);
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, top_k_is_the_prefix_of_a_stable_sort, 0,
                      VARIANT_COUNT * COUNT_OF(cases));
  tcase_add_test(tests, too_large_a_k_is_rejected);
}
